//go:build linux || darwin

package main

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// balancer gives each request to the next healthy replica. It tries another only if the connection is refused.
type balancer struct {
	backends []*backend
	turn     atomic.Int64

	mu    sync.Mutex
	sends map[string][]interval // by message id
}

type backend struct {
	address string
	network *http.Transport
	down    atomic.Bool
}

// interval is a time at one replica: for which it had a request, or in which it was killed.
type interval struct {
	at       *backend
	from, to time.Time
}

func (s interval) overlaps(other interval) bool {
	return s.at == other.at && s.from.Before(other.to) && other.from.Before(s.to)
}

func newBalancer(t *testing.T, replicas int) *balancer {
	b := &balancer{sends: map[string][]interval{}}
	var checks sync.WaitGroup
	t.Cleanup(checks.Wait)
	for range replicas {
		to := &backend{address: freeAddress(), network: &http.Transport{MaxIdleConnsPerHost: 64}}
		b.backends = append(b.backends, to)
		checks.Go(func() {
			for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
				to.down.Store(health(to.address) != http.StatusOK)
			}
		})
	}
	return b
}

func (b *balancer) handler() http.Handler {
	return &httputil.ReverseProxy{
		Transport: b,
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme = "http" },
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
}

var sentID = regexp.MustCompile(`"messageId":"([^"]+)"`)

func (b *balancer) RoundTrip(r *http.Request) (resp *http.Response, err error) {
	var body []byte
	if r.Body != nil {
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	err = errors.New("no replica is healthy")
	turn := int(b.turn.Add(1))
	for i := range b.backends {
		to, out := b.backends[(turn+i)%len(b.backends)], r.Clone(r.Context())
		if to.down.Load() {
			continue
		}
		if out.URL.Host = to.address; body != nil {
			out.Body = io.NopCloser(bytes.NewReader(body))
		}
		began := time.Now()
		if resp, err = to.network.RoundTrip(out); errors.Is(err, syscall.ECONNREFUSED) {
			continue
		}
		ended := func() { b.note(body, interval{to, began, time.Now()}) }
		if err != nil {
			ended()
			return nil, err
		}
		resp.Body = notedBody{resp.Body, ended}
		return resp, nil
	}
	return nil, err
}

type notedBody struct {
	io.ReadCloser
	ended func()
}

func (n notedBody) Close() error {
	n.ended()
	return n.ReadCloser.Close()
}

func (b *balancer) note(request []byte, open interval) {
	if id := sentID.FindSubmatch(request); id != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.sends[string(id[1])] = append(b.sends[string(id[1])], open)
	}
}

// inFlight returns the ids of the messages that a replica had a send of as it was killed.
func (b *balancer) inFlight(kills []interval) map[string]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	struck := map[string]bool{}
	for id, sends := range b.sends {
		if slices.ContainsFunc(sends, func(send interval) bool { return slices.ContainsFunc(kills, send.overlaps) }) {
			struck[id] = true
		}
	}
	return struck
}
