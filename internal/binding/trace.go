package binding

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// trace follows one round trip through net/http, which may write a request several
// times inside it:
//
//   - on HTTP/1, when a reused connection took none of it, which is safe;
//   - on HTTP/1, when it has an idempotency key and a reused connection broke,
//     though A2A gives that header no meaning;
//   - on HTTP/2, after some resets, though the peer may have taken it whole.
//
// For a send it stops the last two. It sees the request as it is written, whatever a
// transport's wrapper has added. A transport that traces nothing proves nothing.
type trace struct {
	cancel           context.CancelCauseFunc
	asked, connected atomic.Bool
	multiplexed      atomic.Bool
	// exposed says that net/http could now repeat a request that has arrived.
	exposed atomic.Bool
	writes  atomic.Int32
}

var errNoAnswer = errors.New("the connection or its stream was reset after the request was written")

// read returns a copy of req, with ctx, that net/http can repeat only a few times. It
// would go on, with no backoff, while an HTTP/2 peer resets each stream.
func (t *trace) read(ctx context.Context, req *http.Request) *http.Request {
	return req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() {
		if t.writes.Add(1) > 3 {
			t.cancel(errors.New("the server keeps resetting the request"))
		}
	}}))
}

// send returns a copy of req, with ctx, that net/http can't repeat unsafely. Withholding
// the body is not enough, since a wrapper may give the request a body of its own.
func (t *trace) send(ctx context.Context, req *http.Request) *http.Request {
	if o, ok := ctx.Value(outlastKey{}).(*outlast); ok {
		o.attempt.Store(t)
	}
	req = req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn:          t.getConn,
		GotConn:          t.gotConn,
		WroteHeaderField: t.wroteField,
		// net/http repeats nothing on HTTP/1 once it is answered. A wrapper may, as after a 401.
		GotFirstResponseByte: func() { t.exposed.Store(t.multiplexed.Load()) },
	}))
	if again := req.GetBody; again != nil {
		req.GetBody = func() (io.ReadCloser, error) {
			if t.exposed.Load() {
				return nil, errNoAnswer
			}
			return again()
		}
	}
	return req
}

// unconnected reports whether a send has asked for a connection, and has had none.
func (t *trace) unconnected() bool { return t != nil && t.asked.Load() && !t.connected.Load() }

// stopRepeat reports whether an unsafe repeat was about to begin.
func (t *trace) stopRepeat() bool {
	exposed := t.exposed.Load()
	if exposed {
		t.cancel(errNoAnswer)
	}
	return exposed
}

func (t *trace) getConn(string) {
	t.asked.Store(true)
	t.stopRepeat()
}

func (t *trace) gotConn(got httptrace.GotConnInfo) {
	t.connected.Store(true)
	if t.stopRepeat() && !t.multiplexed.Load() { // HTTP/1 starts writing before it looks at the context
		got.Conn.Close()
	}
}

// wroteField matches names exactly, as net/http's Request.isReplayable does.
func (t *trace) wroteField(name string, _ []string) {
	switch name {
	case ":method":
		t.multiplexed.Store(true)
		t.exposed.Store(true)
	case "Idempotency-Key", "X-Idempotency-Key":
		t.exposed.Store(true)
	}
}
