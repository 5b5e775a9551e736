package binding

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
)

// Reads returns a transport with the endpoint's network, credentials and
// timeouts, for requests that are no A2A operation, such as for a card.
func (e *Endpoint) Reads() http.RoundTripper { return reads{e} }

type reads struct{ endpoint *Endpoint }

func (r reads) RoundTrip(req *http.Request) (*http.Response, error) {
	return (&transport{endpoint: r.endpoint, op: wire.GetTask}).roundTrip(req)
}

// transport makes the attempts of one operation, one after another. It has no
// deadline for the whole of one, so that a healthy stream may last for ever.
type transport struct {
	endpoint *Endpoint
	op       wire.Op
	trace    *trace        // of the current attempt
	watch    *time.Timer   // ends the current attempt
	silence  limit.Timeout // what watch is set to
	patient  bool          // each read sets watch anew
}

// Unsent marks an error that stopped a request before it left.
func Unsent(err error) error { return &wire.NetworkError{Unsent: true, Err: unsent{err}} }

type unsent struct{ error }

func (e unsent) Unwrap() error  { return e.error }
func (e unsent) Terminal() bool { return !retry.Transient(e.error) }

func (t *transport) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	if t.endpoint.Attempt == nil {
		return t.roundTrip(req)
	}
	ctx, end := t.endpoint.Attempt(req.Context(), t.op)
	if resp, err = t.roundTrip(req.WithContext(ctx)); err != nil {
		end(0, err)
	} else {
		end(resp.StatusCode, nil)
	}
	return resp, err
}

func (t *transport) roundTrip(req *http.Request) (_ *http.Response, err error) {
	e := t.endpoint
	if e.Prepare != nil {
		if req, err = e.Prepare(req); err != nil {
			return nil, Unsent(err)
		}
	}
	ctx, traced := req.Context(), (*trace).read
	if KindOf(t.op) == attempt.Send {
		ctx, traced = AttemptContext(ctx), (*trace).send
	}
	ctx, cancel := context.WithCancelCause(ctx)
	body := &watchedBody{transport: t, ctx: ctx, cancel: cancel}
	// A subscription that only ever sends heartbeats is worth less than a poll.
	t.silence, t.patient = e.Timeouts.Patience(t.op), t.op != wire.Subscribe
	t.watch = time.AfterFunc(t.silence.After, func() { cancel(errSilent) })
	t.trace = &trace{cancel: cancel}
	resp, err := e.Network.HTTP.RoundTrip(traced(t.trace, ctx, req))
	if err != nil {
		defer body.stop()
		if wire.TurnedAway(err) {
			return nil, &wire.NetworkError{Unsent: true, Err: body.explain(err)}
		}
		return nil, e.Timeouts.Connecting(ctx, body.explain(err))
	}
	body.ReadCloser, resp.Body = resp.Body, body
	return resp, nil
}

// Unsent tells package attempt whether the latest send never had a connection.
func (t *transport) Unsent() bool { return t.trace.unconnected() }

type watchedBody struct {
	io.ReadCloser
	transport *transport
	ctx       context.Context
	cancel    context.CancelCauseFunc
}

// Read leaves the timer running, so that a stream that nobody reads is closed too.
func (b *watchedBody) Read(p []byte) (int, error) {
	if t := b.transport; t.patient {
		t.watch.Reset(t.silence.After)
	}
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken body
		err = b.explain(err)
	}
	return n, err
}

var errSilent = errors.New("silent")

// explain replaces the error of an attempt that was ended with the reason why.
func (b *watchedBody) explain(err error) error {
	cause := context.Cause(b.ctx)
	if errors.Is(cause, errSilent) {
		return new(b.transport.silence)
	}
	return cmp.Or(cause, err)
}

func (b *watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}

func (b *watchedBody) stop() {
	b.transport.watch.Stop()
	b.cancel(nil)
}
