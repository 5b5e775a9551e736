// Package attempt makes the attempts of one request, in go-retryablehttp's loop. To
// package retry's rules it adds an agent's retry budget, and the rule that a send
// that may have arrived is never repeated. Of this module it imports retry and wire.
package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
)

// Kind says whether repeating a request can repeat work.
type Kind int

const (
	// Read is any request that is safe to repeat, a cancel included.
	Read Kind = iota
	// Send may start work each time that it arrives.
	Send
	// Subscribe is tried once, because its caller has a better second try: a poll.
	Subscribe
)

// Policy applies a retry.Config to one agent, whose budget it holds. A nil *Policy
// makes requests under the defaults, with a budget for each.
type Policy struct {
	config retry.Config
	budget *rate.Limiter
	notify func(context.Context, error)
}

// New returns a policy that calls onRetry, unless nil, before each retry.
func New(c retry.Config, onRetry func(ctx context.Context, cause error)) *Policy {
	budget := cmp.Or(c.Budget, 10)
	return &Policy{config: c, budget: rate.NewLimiter(rate.Limit(budget), 10*budget), notify: onRetry}
}

// Backoff returns the wait after a request's nth failure in a row, from zero.
func (p *Policy) Backoff(n int, err error) time.Duration {
	wait, _ := p.config.Backoff(n, err)
	return wait
}

// Spend waits for a place in the budget, for a repeat that its caller has decided on.
func (p *Policy) Spend(ctx context.Context) {
	if p.budget.Wait(ctx) == nil && p.notify != nil {
		p.notify(ctx, nil)
	}
}

// again decides whether, and after how long, to repeat a request whose nth try
// met err.
func (p *Policy) again(ctx context.Context, kind Kind, n int, err error) (time.Duration, bool) {
	wait, ok := p.config.Backoff(n, err)
	if !ok || kind == Subscribe || kind == Send && !wire.TurnedAway(err) && !p.config.ResendUnknown {
		return 0, false
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait || !p.budget.Allow() {
		return 0, false
	}
	if p.notify != nil {
		p.notify(ctx, err)
	}
	return wait, true
}

// Get is HTTP for a read that has no body.
func (p *Policy) Get(client *http.Client, req *http.Request, handle func(*http.Response) error) error {
	return p.HTTP(client, req, nil, Read, handle)
}

// Do is HTTP for a binding that makes its own requests, in try. The errors of try
// are *wire.NetworkErrors or the agent's own.
func (p *Policy) Do(ctx context.Context, kind Kind, try func() error) error {
	first := try() // outside the library's loop, which most calls never need
	if first == nil {
		return nil
	}
	req := (&http.Request{URL: new(url.URL)}).WithContext(ctx)
	return p.HTTP(&http.Client{Transport: noTransport{}}, req, nil, kind, func(*http.Response) (err error) {
		if err, first = first, nil; err == nil {
			err = try()
		}
		return err
	})
}

// noTransport sends nothing, which leaves the whole attempt to the response's handler.
type noTransport struct{}

func (noTransport) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: http.NoBody}, nil
}

// HTTP sends req with body, unless nil, until handle accepts a response or the request
// may not be repeated, and returns the last attempt's error. handle owns each response.
// A transport may have a method Unsent() bool, to vouch that its last request never left.
func (p *Policy) HTTP(client *http.Client, req *http.Request, body []byte, kind Kind, handle func(*http.Response) error) error {
	if p == nil {
		p = New(retry.Config{}, nil)
	}
	x := &tries{policy: p, kind: kind, RoundTripper: cmp.Or(client.Transport, http.DefaultTransport), client: *client}
	x.client.Transport = x
	request := &retryablehttp.Request{Request: req}
	if body != nil {
		_ = request.SetBody(body) // it fails only for a type that it doesn't know
	}
	request.SetResponseHandler(func(resp *http.Response) error {
		resp.Body = markedBody{resp.Body}
		err := handle(resp)
		if err != nil {
			resp.Body = http.NoBody // nothing is left for the library to drain
		}
		return err
	})
	loop := retryablehttp.Client{
		HTTPClient: &x.client,
		RetryMax:   math.MaxInt, // the policy counts, so that a last failure costs no budget
		CheckRetry: x.check,
		Backoff:    func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return x.wait },
	}
	if _, err := loop.Do(request); err != nil { //nolint:bodyclose // handle has it
		return x.err(req.Context()) // the library's own error names the URL
	}
	return nil
}

// tries follows one request through its attempts. As the client's transport it also
// hides CloseIdleConnections, which go-retryablehttp calls after every failure, and
// which would cost all other requests their connections.
type tries struct {
	http.RoundTripper
	policy *Policy
	kind   Kind
	client http.Client

	failures int
	last     error
	wait     time.Duration // before the next attempt
	arrived  bool          // an attempt may have started work
}

// check is called with the error of the exchange and, if there was none, again with the handler's.
func (x *tries) check(ctx context.Context, resp *http.Response, err error) (again bool, _ error) {
	if err == nil {
		return false, nil
	}
	// The library rules out an ended context, and faults such as a bad header or scheme.
	again, _ = retryablehttp.DefaultRetryPolicy(ctx, resp, err)
	if failed, ok := err.(*url.Error); ok { //nolint:errorlint // only http.Client's own is unwrapped
		err = markNetwork(failed.Err, x.unsent(resp)) // without the URL, whose query may be a secret
	}
	if again {
		x.wait, again = x.policy.again(ctx, x.kind, x.failures, err)
	}
	x.failures, x.last, x.arrived = x.failures+1, err, x.arrived || !wire.TurnedAway(err)
	return again, nil
}

// unsent reports whether an exchange that failed provably started no work. With a
// response, it was a refused redirect, and only a 302 or a 303 can answer a POST
// that was acted on.
func (x *tries) unsent(resp *http.Response) bool {
	if resp != nil {
		return resp.StatusCode != http.StatusFound && resp.StatusCode != http.StatusSeeOther
	}
	transport, ok := x.RoundTripper.(interface{ Unsent() bool })
	return ok && x.kind == Send && transport.Unsent()
}

// err keeps a last attempt that was turned away from hiding an earlier one that
// may have arrived.
func (x *tries) err(ctx context.Context) error {
	err := x.last
	if ended := ctx.Err(); ended != nil && retry.Transient(err) && !errors.Is(err, ended) {
		err = fmt.Errorf("%w, after %w", ended, err)
	}
	if x.kind == Send && x.arrived && wire.TurnedAway(err) {
		return &wire.NetworkError{Err: err}
	}
	return err
}

func markNetwork(err error, unsent bool) error {
	if _, marked := errors.AsType[*wire.NetworkError](err); marked {
		return err
	}
	return &wire.NetworkError{Unsent: unsent, Err: err}
}

// markedBody tells a body that broke off from one that its reader refused.
type markedBody struct{ io.ReadCloser }

func (b markedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken body
		err = markNetwork(err, false)
	}
	return n, err
}
