package binding

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/sse"
	"github.com/a2agate/a2agate/internal/wire"
)

type stream struct {
	*exchange
	resp   *http.Response
	events *sse.Reader
	ahead  a2a.Event // read, and not yet given
}

func (x *exchange) newStream(resp *http.Response) *stream {
	return &stream{exchange: x, resp: resp, events: sse.NewReader(resp.Body, resp.Header.Get("Content-Type"), x.endpoint.ReplyBytes)}
}

var (
	errNoEvents = errors.New("the stream ended before its first event")
	errNoTask   = errors.New("the stream ended before it named its task")
)

func (s *stream) first() (reply wire.Reply, err error) {
	err = s.next(&reply)
	if update, ok := reply.Event.(*a2a.TaskStatusUpdateEvent); ok && err == nil {
		err = s.nameTask(update)
	}
	s.silence, s.patient = s.endpoint.Timeouts.Gap(), true
	s.watch.Reset(s.silence.After)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken body
		err = &wire.NetworkError{Err: errNoEvents}
	}
	return reply, err
}

// nameTask gives an opening status that names no task the ids of the next event. Older Mastra sends such a status and is
// then silent until it has the answer. Nothing could be resumed meanwhile, so the wait is that for a first event.
func (s *stream) nameTask(update *a2a.TaskStatusUpdateEvent) error {
	if state := update.Status.State; update.TaskID != "" || state != a2a.TaskStateWorking && state != a2a.TaskStateSubmitted {
		return nil
	}
	var reply wire.Reply
	err := s.next(&reply)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken body
		return &wire.NetworkError{Err: errNoTask}
	}
	if s.ahead = reply.Event; s.ahead != nil {
		info := s.ahead.TaskInfo()
		update.TaskID, update.ContextID = info.TaskID, cmp.Or(update.ContextID, info.ContextID)
	}
	return err
}

func (s *stream) Next() (a2a.Event, error) {
	if event := s.ahead; event != nil {
		s.ahead = nil
		return event, nil
	}
	var reply wire.Reply
	err := s.next(&reply)
	return reply.Event, err
}

func (s *stream) next(reply *wire.Reply) (err error) {
	for err == nil && reply.Event == nil && reply.Tasks == nil {
		var data []byte
		if data, err = s.events.Next(); err != nil {
			return s.framingError(err)
		}
		err = s.decode(bytes.TrimSpace(data), reply)
	}
	if err != nil {
		err = explain(err, s.resp)
	}
	return err
}

func (s *stream) framingError(err error) error {
	_, marked := errors.AsType[*wire.NetworkError](err)
	switch {
	case marked:
	case errors.Is(err, sse.ErrFraming):
		return wire.Redacted(fmt.Errorf("%w: %w", a2a.ErrInvalidAgentResponse, err), s.resp)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return &wire.NetworkError{Err: fmt.Errorf("the stream ended inside an event: %w", err)}
	}
	return err
}

// decode leaves reply empty for a heartbeat, in any of its forms.
func (s *stream) decode(data []byte, reply *wire.Reply) (err error) {
	kind := s.events.Type()
	if kind == "error" {
		return wire.ParseError(data)
	}
	if len(data) == 0 || data[0] != '{' && (string(data) == "[DONE]" || kind != "" && kind != "message") {
		return nil
	}
	*reply, err = s.decoder.Decode(data)
	return err
}

// linger is how long the end of a finished stream is waited for. HTTP/1 can
// reuse a connection only after it, and some servers never send it.
const linger = 20 * time.Millisecond

func (s *stream) Close(finished bool) {
	if finished && s.resp.ProtoMajor == 1 {
		s.patient = false
		s.watch.Reset(linger)
		_, _ = io.Copy(io.Discard, s.resp.Body) // whatever stops it, the body is closed next
	}
	s.resp.Body.Close()
	s.events.Release()
}
