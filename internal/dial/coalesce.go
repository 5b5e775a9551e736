package dial

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2agate/a2agate/internal/wire"
)

// coalescing has the requests to an HTTP/2 host get their connections one at a
// time. Once a connection's streams are all taken, net/http dials for every
// request that is waiting, so a burst of a thousand costs a thousand handshakes.
type coalescing struct {
	*http.Transport
	hosts *lru.Cache[string, *queue] // those whose last answer was in HTTP/2
}

type queue struct {
	turn chan struct{}
	// A failure disbands the queue, so that nobody waits out another's timeout.
	disbanded context.Context
	disband   context.CancelFunc
}

const maxHosts = 4096

func coalesce(t *http.Transport) *coalescing {
	hosts, _ := lru.NewWithEvict(maxHosts, func(_ string, q *queue) { q.disband() }) // fails only for a size below 1
	return &coalescing{t, hosts}
}

func (c *coalescing) RoundTrip(req *http.Request) (*http.Response, error) {
	q, queued := c.hosts.Get(req.URL.Host)
	if queued {
		select {
		case q.turn <- struct{}{}:
			next := sync.OnceFunc(func() { <-q.turn })
			defer next()
			req = req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { next() }}))
			req.GetBody = nil // so that net/http says why it would have repeated the request
		case <-q.disbanded.Done():
		case <-req.Context().Done():
			return nil, &wire.NetworkError{Unsent: true, Err: context.Cause(req.Context())}
		}
	}
	resp, err := c.Transport.RoundTrip(withPlainKeys(req))
	switch multiplexed := err == nil && resp.ProtoMajor == 2; {
	case err != nil && unprocessed(err):
		return nil, &wire.NetworkError{Unsent: true, Err: err}
	case multiplexed && !queued:
		q = &queue{turn: make(chan struct{}, 1)}
		q.disbanded, q.disband = context.WithCancel(context.Background())
		c.hosts.ContainsOrAdd(req.URL.Host, q)
	case !multiplexed && queued && req.Context().Err() == nil:
		c.hosts.Remove(req.URL.Host)
	}
	return resp, err
}

// unprocessed reports one of the two ways in which HTTP/2 promises that a request
// was not acted on (RFC 9113, section 8.7). net/http gives them only as text.
func unprocessed(err error) bool {
	text, ok := strings.CutPrefix(err.Error(), "http2: Transport: cannot retry err [")
	goAway := strings.HasPrefix(text, "http2: Transport received Server's graceful shutdown GOAWAY")
	return ok && (goAway || strings.Contains(text, "; REFUSED_STREAM"))
}

// withPlainKeys spells an idempotency key's name in lower case, which means the same
// to a server. net/http looks only for the canonical spelling, and so goes back to
// repeating a request only where none of it was written. Otherwise package binding,
// which can't tell that repeat from the other kind, would have to stop both.
func withPlainKeys(req *http.Request) *http.Request {
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := req.Header[name]; ok {
			req = req.Clone(req.Context())
			delete(req.Header, name)
			plain := strings.ToLower(name)
			req.Header[plain] = append(req.Header[plain], values...)
		}
	}
	return req
}
