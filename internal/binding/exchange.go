package binding

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/platform"
	"github.com/a2agate/a2agate/internal/wire"
)

// exchange is one operation over HTTP, which is all that the two JSON bindings
// don't differ in.
type exchange struct {
	transport
	decoder     wire.Decoder
	method, url string
	body        []byte
	unwritable  error // why there is no body, where there should be one
}

// newExchange takes the dialect that the binding speaks in 0.3.
func newExchange(e *Endpoint, op wire.Op, old wire.Dialect) *exchange {
	x := &exchange{transport: transport{endpoint: e, op: op}, decoder: e.Decoder}
	if e.Version == Version03 {
		x.decoder.Dialect = old
	}
	return x
}

func (x *exchange) encoder() wire.Encoder {
	return wire.Encoder{Dialect: x.decoder.Dialect, Base64Twice: x.decoder.Base64Twice}
}

// do gives handle each successful response.
func (x *exchange) do(ctx context.Context, accept string, handle func(*http.Response) error) error {
	if x.unwritable != nil {
		return x.unwritable
	}
	req, err := http.NewRequestWithContext(ctx, x.method, x.url, nil)
	if err != nil {
		return Unsent(fmt.Errorf("the agent's interface: %w", errors.Unwrap(err)))
	}
	req.Header = x.endpoint.Header()
	req.Header["Accept"] = []string{accept}
	session := platform.KeeperOf(ctx)
	session.Route(req.Header)
	if x.body != nil {
		// Some servers refuse application/a2a+json, and all take this.
		req.Header["Content-Type"] = []string{"application/json"}
	}
	client := &http.Client{Transport: &x.transport, CheckRedirect: origin.CheckRedirect}
	return x.endpoint.Retry.HTTP(client, req, x.body, KindOf(x.op), func(resp *http.Response) error {
		if resp.StatusCode/100 != 2 {
			defer resp.Body.Close()
			return wire.HTTPError(resp)
		}
		x.endpoint.Confirm(resp.Header)
		session.Learn(resp.Header)
		return handle(resp)
	})
}

func (x *exchange) call(ctx context.Context) (reply wire.Reply, err error) {
	err = x.do(ctx, "application/json", func(resp *http.Response) (err error) {
		defer resp.Body.Close()
		kind := resp.Header.Get("Content-Type")
		if strings.HasPrefix(kind, "text/event-stream") || strings.HasPrefix(kind, "application/x-ndjson") {
			reply, err = x.newStream(resp).first() // some servers stream every answer
			return err
		}
		reply, err = x.read(resp)
		return err
	})
	return reply, err
}

func (x *exchange) read(resp *http.Response) (reply wire.Reply, err error) {
	const option = "Limits.ReplyBytes"
	if resp.ContentLength > x.endpoint.ReplyBytes {
		return reply, &limit.Error{Option: option, Max: x.endpoint.ReplyBytes}
	}
	buf := limit.Borrow()
	defer buf.Return()
	buf.B = slices.Grow(buf.B, int(resp.ContentLength)+1)
	if err := buf.ReadAll(resp.Body, x.endpoint.ReplyBytes, option); err != nil {
		return reply, err
	}
	switch {
	case x.op == wire.DeletePushConfig && len(buf.B) == 0:
	case x.op == wire.GetExtendedCard:
		reply.Card, err = x.decoder.Payload(buf.B)
	default:
		reply, err = x.decoder.Decode(buf.B)
	}
	return reply, explain(err, resp)
}

// explain adds what the response tells about an error in its body.
func explain(err error, resp *http.Response) error {
	if answer, ok := errors.AsType[*wire.Error](err); ok {
		answer.Attach(resp)
	} else if errors.Is(err, a2a.ErrInvalidAgentResponse) {
		return wire.Redacted(fmt.Errorf("%w (Content-Type %.80q)", err, resp.Header.Get("Content-Type")), resp)
	}
	return err
}

func (x *exchange) open(ctx context.Context) (a2a.Event, Stream, error) {
	var s *stream
	var reply wire.Reply
	err := x.do(ctx, "text/event-stream", func(resp *http.Response) (err error) {
		s = x.newStream(resp)
		if reply, err = s.first(); err != nil {
			s.Close(false)
		}
		return err
	})
	if err != nil {
		return reply.Event, nil, err
	}
	x.body = nil
	return reply.Event, s, nil
}
