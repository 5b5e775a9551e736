package retry

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/a2agate/a2agate/internal/delivery"
)

// HTTP sends req until handle accepts a response or the request may not be
// repeated, and returns the last attempt's error. A body needs req.GetBody.
// handle owns each response that it is given.
func (p *Policy) HTTP(client *http.Client, req *http.Request, kind Kind, handle func(*http.Response) error) error {
	p = p.orDefault()
	x := &exchange{policy: p, kind: kind, handle: handle, next: client.Transport}
	if x.next == nil {
		x.next = http.DefaultTransport
	}
	x.client = *client
	x.client.Transport = x
	retrier := retryablehttp.Client{
		HTTPClient:   &x.client,
		RetryMax:     p.config.Attempts,
		CheckRetry:   x.check,
		Backoff:      func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return x.wait },
		PrepareRetry: rewind,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	_, err := retrier.Do(&retryablehttp.Request{Request: req}) //nolint:bodyclose // handle has it
	if err == nil && x.done {
		return nil
	}
	return x.err(req.Context(), kind)
}

// exchange is one request's state. As the client's transport it also hides
// CloseIdleConnections, which go-retryablehttp calls after every failure, and
// which would cost all other requests their connections.
type exchange struct {
	tries
	policy *Policy
	kind   Kind
	handle func(*http.Response) error
	client http.Client
	next   http.RoundTripper
	wait   time.Duration
	done   bool
	// attempt is the latest, for a send.
	attempt *delivery.Attempt
}

func (x *exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	if x.kind == Send {
		req, x.attempt = delivery.Watch(req)
	}
	return x.next.RoundTrip(req)
}

func (x *exchange) check(ctx context.Context, resp *http.Response, err error) (bool, error) {
	if err != nil {
		// With a response, the error is a refused redirect. Only a 302 or a 303
		// can answer a POST that was acted on.
		redirected := resp != nil && resp.StatusCode != http.StatusFound && resp.StatusCode != http.StatusSeeOther
		err = network(err, redirected || x.attempt.Unsent())
	} else {
		resp.Body = &markedBody{resp.Body}
		if err = x.handle(resp); err == nil {
			x.done = true
			return false, nil
		}
		resp.Body = http.NoBody // nothing is left for the library to drain
	}
	wait, ok := x.policy.again(ctx, x.kind, x.n, err)
	x.wait = wait
	x.failed(err)
	return ok, nil
}

func rewind(req *http.Request) (err error) {
	if req.GetBody != nil {
		req.Body, err = req.GetBody()
	}
	return err
}

// markedBody tells a body that broke off from one that its reader refused.
type markedBody struct{ io.ReadCloser }

func (b *markedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken body
		err = network(err, false)
	}
	return n, err
}
