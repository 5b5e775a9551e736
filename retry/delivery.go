package retry

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// delivery follows one attempt at a send through net/http, which may write a
// request several times inside one round trip:
//
//   - on HTTP/1, when a reused connection took none of it, which is safe;
//   - on HTTP/1, when it has an idempotency key and a reused connection broke,
//     though A2A gives that header no meaning;
//   - on HTTP/2, after some resets, though the peer may have taken it whole.
//
// delivery stops the last two. It goes by the trace, which shows the request as it
// is written, whatever a transport's wrapper has done to its header and body.
type delivery struct {
	cancel context.CancelCauseFunc
	// A transport that traces nothing sets none of these, and so proves nothing.
	asked, connected atomic.Bool
	multiplexed      atomic.Bool
	// exposed says that net/http could now repeat a request that has arrived.
	exposed atomic.Bool
}

var errNoAnswer = errors.New("the connection or its stream was reset after the request was written")

// watch returns req under d's watch. d.cancel releases its context.
func (d *delivery) watch(req *http.Request) *http.Request {
	var ctx context.Context
	ctx, d.cancel = context.WithCancelCause(req.Context())
	return req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn:          d.getConn,
		GotConn:          d.gotConn,
		WroteHeaderField: d.wroteField,
		// net/http repeats nothing on HTTP/1 once it is answered. A wrapper may, as after a 401.
		GotFirstResponseByte: func() { d.exposed.Store(d.multiplexed.Load()) },
	}))
}

func (d *delivery) getConn(string) {
	d.asked.Store(true)
	if d.exposed.Load() {
		d.cancel(errNoAnswer)
	}
}

func (d *delivery) gotConn(got httptrace.GotConnInfo) {
	d.connected.Store(true)
	if !d.exposed.Load() {
		return
	}
	d.cancel(errNoAnswer)
	if !d.multiplexed.Load() { // HTTP/1 starts writing before it looks at the context
		got.Conn.Close()
	}
}

// wroteField matches names exactly, as net/http's Request.isReplayable does.
func (d *delivery) wroteField(name string, _ []string) {
	switch name {
	case ":method":
		d.multiplexed.Store(true)
		d.exposed.Store(true)
	case "Idempotency-Key", "X-Idempotency-Key":
		d.exposed.Store(true)
	}
}

// unsent reports whether the attempt never had a connection. A nil one proves nothing.
func (d *delivery) unsent() bool { return d != nil && d.asked.Load() && !d.connected.Load() }
