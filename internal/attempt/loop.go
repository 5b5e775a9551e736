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

	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
)

// Get is HTTP for a read that has no body.
func (p *Policy) Get(client *http.Client, req *http.Request, handle func(*http.Response) error) error {
	return p.HTTP(client, req, nil, Read, handle)
}

// Do is HTTP for a binding that makes its own requests, in try. The errors of try
// are *wire.NetworkErrors or the agent's own.
func (p *Policy) Do(ctx context.Context, kind Kind, try func() error) error {
	req := (&http.Request{URL: new(url.URL)}).WithContext(ctx)
	return p.HTTP(&http.Client{Transport: noTransport{}}, req, nil, kind, func(*http.Response) error { return try() })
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
	x := &tries{policy: p.orDefault(), kind: kind, RoundTripper: cmp.Or(client.Transport, http.DefaultTransport), client: *client}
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
