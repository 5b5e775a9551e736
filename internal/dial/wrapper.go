package dial

import (
	"context"
	"net/http"
	"sync/atomic"
)

// wrapped is a user's wrapper over a transport whose TLS roots, client certificate
// or guard must apply. It takes no response that the wrapper got some other way.
type wrapped struct{ outer http.RoundTripper }

type answeredKey struct{}

func (w wrapped) RoundTrip(req *http.Request) (*http.Response, error) {
	var answered atomic.Bool
	resp, err := w.outer.RoundTrip(req.WithContext(context.WithValue(req.Context(), answeredKey{}, &answered)))
	if err == nil && !answered.Load() {
		if resp != nil && resp.Body != nil {
			resp.Body.Close()
		}
		return nil, bypassError{}
	}
	return resp, err
}

// inner is what a wrapper is given. It offers no way to change the transport below.
type inner struct{ next http.RoundTripper }

func (i inner) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := i.next.RoundTrip(req)
	if answered, ok := req.Context().Value(answeredKey{}).(*atomic.Bool); ok && err == nil {
		answered.Store(true)
	}
	return resp, err
}

type bypassError struct{}

func (bypassError) Error() string {
	return "the wrapper of WithTransportWrapper answered without the transport that it was given, which has the " +
		"TLS roots, client certificate and address guard: pass each request to that one, with the request's context"
}

func (bypassError) Terminal() bool { return true }
