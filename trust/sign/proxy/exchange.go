package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/sse"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// items is an answer's events, up to any error. One of a stream is valid until the next is asked for.
type items = iter.Seq2[*item, error]

// exchange is one request to the upstream, and its response.
type exchange struct {
	*call
	out  *outgoing
	ctx  context.Context
	resp *http.Response
}

// reply is one JSON text of a response.
type reply struct {
	wire.Reply
	text   []byte
	places []wire.Place
}

func (c *call) exchange(ctx context.Context, out *outgoing) (*exchange, error) {
	resp, err := c.roundTrip(ctx, out)
	if err != nil {
		return nil, err
	}
	x := &exchange{c, out, ctx, resp}
	if !out.aside {
		c.answeredWith(resp, out.native)
	}
	if resp.StatusCode/100 == 2 {
		return x, nil
	}
	defer resp.Body.Close()
	body, _ := x.readAll() // the status is the error; a body that breaks off only tells less about it
	refused := *resp
	refused.Body = io.NopCloser(bytes.NewReader(body))
	if err = wire.HTTPError(&refused); c.face.rest {
		err = binding.Interpret(err, &wire.Request{TaskID: c.TaskID})
	}
	return nil, x.failure(err, body, "")
}

// failure keeps the bytes of an answer that is an error, or that can't be understood, for a caller that speaks as the upstream does.
func (x *exchange) failure(err error, text []byte, eventType string) error {
	if answer, ok := errors.AsType[*wire.Error](err); ok {
		answer.Attach(x.resp)
	}
	if x.out.native {
		return &verbatim{err, text, eventType}
	}
	return err
}

func (x *exchange) readAll() ([]byte, error) {
	if x.resp.ContentLength > x.config.MaxBytes {
		return nil, x.tooLarge("the agent's answer")
	}
	var total int64
	body, err := readAll(x.resp.Body, x.resp.ContentLength, func(n int64) error {
		if total += n; total > x.config.MaxBytes {
			return x.tooLarge("the agent's answer")
		}
		return x.share.await(x.ctx, n)
	})
	if _, refused := errors.AsType[*refusal](err); err != nil && !refused {
		err = &wire.NetworkError{Err: err}
	}
	return bytes.TrimPrefix(body, byteOrderMark), err
}

func (x *exchange) outline(text []byte, eventType string) (r reply, err error) {
	if r.text = text; eventType == "error" {
		err = wire.ParseError(text[:min(len(text), maxCardBytes)])
	} else if len(text) > 0 && x.out.Op != wire.GetExtendedCard {
		r.Reply, r.places, err = x.decoder(x.face.speech, false).Outline(text)
	}
	if err != nil {
		err = x.failure(err, text, eventType)
	}
	return r, err
}

func (x *exchange) isStream() bool {
	kind := x.resp.Header.Get("Content-Type")
	return strings.HasPrefix(kind, "text/event-stream") || strings.HasPrefix(kind, "application/x-ndjson")
}

// ask runs an operation that has one reply.
func (c *call) ask(ctx context.Context, out *outgoing) (reply, error) {
	x, err := c.exchange(ctx, out)
	if err != nil {
		return reply{}, err
	}
	defer x.resp.Body.Close()
	if x.isStream() { // as some servers answer everything
		for r, err := range x.replies(x.resp.Body) {
			if err != nil || r.Event != nil || r.Tasks != nil {
				if r.text = bytes.Clone(r.text); !out.aside {
					c.passed.Del("Content-Type")
				}
				return r, err
			}
		}
		return reply{}, errNoEvents
	}
	text, err := x.readAll()
	if err != nil {
		return reply{}, err
	}
	return x.outline(text, "")
}

var errNoEvents = &wire.NetworkError{Err: errors.New("the stream ended before its first event")}

// replies yields a stream's texts.
func (x *exchange) replies(body io.Reader) iter.Seq2[reply, error] {
	return func(yield func(reply, error) bool) {
		events := sse.NewReader(body, x.resp.Header.Get("Content-Type"), x.config.MaxBytes)
		for {
			text, err := events.Next()
			if _, past := errors.AsType[*limit.Error](err); past {
				err = x.tooLarge("one of the agent's events")
			} else if errors.Is(err, sse.ErrFraming) {
				err = fmt.Errorf("%w: %w", a2a.ErrInvalidAgentResponse, err)
			} else if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken body
				return
			} else if err != nil {
				err = &wire.NetworkError{Err: err}
			}
			r := reply{text: bytes.TrimSpace(text)}
			if err == nil && (events.Type() == "error" || bytes.HasPrefix(r.text, []byte("{"))) {
				r, err = x.outline(r.text, events.Type())
			}
			if x.out.native {
				x.eventType, x.eventID, x.retry = events.Type(), events.ID(), events.Retry()
			}
			if !yield(r, err) || err != nil {
				return
			}
		}
	}
}

// one runs an operation that is answered with an event.
func (c *call) one(ctx context.Context, out *outgoing) (*item, error) {
	r, err := c.ask(ctx, out)
	if err != nil {
		return nil, err
	}
	if r.Event == nil {
		err = fmt.Errorf("%w: expected a task or a message, found neither", a2a.ErrInvalidAgentResponse)
		if out.native {
			err = &verbatim{error: err, text: r.text}
		}
		return nil, err
	}
	return c.newItem(r.text, r.places[0], out.native)
}

// stream runs one that is answered with several.
func (c *call) stream(ctx context.Context, out *outgoing) items {
	return func(yield func(*item, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		x, err := c.exchange(ctx, out)
		if err != nil {
			yield(nil, err)
			return
		}
		defer x.resp.Body.Close()
		c.beginStream(x.isStream(), out.native)
		begun := false
		for r, err := range x.replies(source{x}) {
			var it *item
			if err == nil && r.Event == nil {
				c.passUnknown(r.text, out.native)
				continue
			} else if err == nil {
				it, err = c.newItem(r.text, r.places[0], out.native)
			}
			if begun = true; !yield(it, err) || err != nil {
				return
			}
			if c.share.keep(c.gathered); !out.native && ledger.StatusOf(it.Event).State.Terminal() {
				// HTTP/1 can reuse a connection only after the stream's end, which some servers never send.
				defer time.AfterFunc(20*time.Millisecond, cancel).Stop()
				_, _ = io.Copy(io.Discard, source{x})
				return
			}
		}
		if !begun && !out.native {
			yield(nil, errNoEvents)
		}
	}
}

// source is a stream's body. Before each wait for more, the caller is sent all that is ready.
type source struct{ *exchange }

func (s source) Read(p []byte) (int, error) {
	s.flush()
	n, err := s.read(p)
	s.received(p[:n])
	if refusal := s.share.await(s.ctx, int64(n)); refusal != nil {
		return 0, refusal
	}
	return n, err
}

func (s source) read(p []byte) (n int, err error) {
	if s.onSilence == nil {
		return s.resp.Body.Read(p)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		n, err = s.resp.Body.Read(p)
	}()
	select {
	case <-done:
	case <-time.After(holdFor):
		s.onSilence()
		s.flush()
		<-done
	}
	return n, err
}

// readTask reads a task, with its whole history, as the caller.
func (c *call) readTask(ctx context.Context, id a2a.TaskID, aside bool) (*item, error) {
	out, err := c.written(wire.Request{Op: wire.GetTask, TaskID: id, HistoryLength: c.wholeHistory()})
	if err != nil {
		return nil, err
	}
	out.aside = aside
	it, err := c.one(ctx, out)
	if err != nil {
		return nil, err
	}
	if task, ok := it.Event.(*a2a.Task); !ok || task.ID != id && task.ID != c.TaskID {
		return nil, fmt.Errorf("%w: expected task %.80q, found something else", a2a.ErrInvalidAgentResponse, id)
	}
	it.wholeHistory = true
	return it, nil
}

// wholeHistory is the length to ask for. Some 0.3 servers give no history unless they are asked.
func (c *call) wholeHistory() *int {
	if c.face.old {
		return new(math.MaxInt32)
	}
	return nil
}
