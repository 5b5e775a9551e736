// Package delivery follows one attempt at a send through net/http, which may write a
// request several times inside one round trip:
//
//   - on HTTP/1, when a reused connection took none of it, which is safe;
//   - on HTTP/1, when it has an idempotency key and a reused connection broke,
//     though A2A gives that header no meaning;
//   - on HTTP/2, after some resets, though the peer may have taken it whole.
//
// It stops the last two. It goes by the trace, which shows the request as it is
// written, whatever a transport's wrapper has added. It imports only the standard library.
package delivery

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// Attempt is how far one round trip has got.
type Attempt struct {
	cancel context.CancelCauseFunc // nil unless CancelWith has given one
	// A transport that traces nothing sets none of these, and so proves nothing.
	asked, connected atomic.Bool
	multiplexed      atomic.Bool
	// exposed says that net/http could now repeat a request that has arrived.
	exposed atomic.Bool
}

var errNoAnswer = errors.New("the connection or its stream was reset after the request was written")

type attemptKey struct{}

// Watch returns a copy of req whose body can't be had again for an unsafe repeat.
func Watch(req *http.Request) (*http.Request, *Attempt) {
	d := new(Attempt)
	ctx := context.WithValue(req.Context(), attemptKey{}, d)
	req = req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn:          d.getConn,
		GotConn:          d.gotConn,
		WroteHeaderField: d.wroteField,
		// net/http repeats nothing on HTTP/1 once it is answered. A wrapper may, as after a 401.
		GotFirstResponseByte: func() { d.exposed.Store(d.multiplexed.Load()) },
	}))
	if again := req.GetBody; again != nil {
		req.GetBody = func() (io.ReadCloser, error) {
			if d.exposed.Load() {
				return nil, errNoAnswer
			}
			return again()
		}
	}
	return req, d
}

// CancelWith has the attempt that ctx belongs to stop a repeat with cancel too, since
// a wrapper may give the request a body of its own. Call it before the round trip.
func CancelWith(ctx context.Context, cancel context.CancelCauseFunc) {
	if d, ok := ctx.Value(attemptKey{}).(*Attempt); ok {
		d.cancel = cancel
	}
}

// stopRepeat reports whether an unsafe repeat was about to begin.
func (d *Attempt) stopRepeat() bool {
	exposed := d.exposed.Load()
	if exposed && d.cancel != nil {
		d.cancel(errNoAnswer)
	}
	return exposed
}

func (d *Attempt) getConn(string) {
	d.asked.Store(true)
	d.stopRepeat()
}

func (d *Attempt) gotConn(got httptrace.GotConnInfo) {
	d.connected.Store(true)
	if d.stopRepeat() && !d.multiplexed.Load() { // HTTP/1 starts writing before it looks at the context
		got.Conn.Close()
	}
}

// wroteField matches names exactly, as net/http's Request.isReplayable does.
func (d *Attempt) wroteField(name string, _ []string) {
	switch name {
	case ":method":
		d.multiplexed.Store(true)
		d.exposed.Store(true)
	case "Idempotency-Key", "X-Idempotency-Key":
		d.exposed.Store(true)
	}
}

// Unsent reports whether the attempt never had a connection. A nil one proves nothing.
func (d *Attempt) Unsent() bool { return d != nil && d.asked.Load() && !d.connected.Load() }
