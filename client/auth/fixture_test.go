package auth_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

const cardPath = "/.well-known/agent-card.json"

// site is a server that records the credentials of each request. Unless a route
// says otherwise it is an agent, with its card at cardPath and JSON-RPC at /rpc.
type site struct {
	*httptest.Server
	routes map[string]http.HandlerFunc

	mu   sync.Mutex
	seen map[string][]string // by path
}

// newSite takes more members for the card, in which SELF stands for the site's URL.
func newSite(t *testing.T, members string) *site {
	s := &site{seen: map[string][]string{}}
	s.routes = map[string]http.HandlerFunc{
		cardPath: func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, strings.ReplaceAll(`{"name":"n","protocolVersion":"0.3.0","url":"SELF/rpc"`+members+`}`, "SELF", s.URL))
		},
		"/rpc": answer,
	}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.seen[r.URL.Path] = append(s.seen[r.URL.Path], credentialsOf(r))
		s.mu.Unlock()
		if route := s.routes[r.URL.Path]; route != nil {
			route(w, r)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func answer(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprint(w, `{"jsonrpc":"2.0","id":"1",`+
		`"result":{"kind":"message","messageId":"m2","role":"agent","parts":[{"kind":"text","text":"ok"}]}}`)
}

func credentialsOf(r *http.Request) string {
	var found []string
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if name == "Authorization" || name == "Cookie" || strings.HasPrefix(name, "X-") {
			found = append(found, name+": "+strings.Join(r.Header[name], ", "))
		}
	}
	if r.URL.RawQuery != "" {
		found = append(found, "?"+r.URL.RawQuery)
	}
	return strings.Join(found, " | ")
}

func (s *site) saw(path string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen[path])
}

func (s *site) requests() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, seen := range s.seen {
		n += len(seen)
	}
	return n
}

// demand has a route answer 401, and repeat what it was shown, unless that is accepted.
func (s *site) demand(path string, accepts func(shown string) bool) {
	next := s.routes[path]
	s.routes[path] = func(w http.ResponseWriter, r *http.Request) {
		if shown := credentialsOf(r); !accepts(shown) {
			http.Error(w, "refused "+shown, http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

func only(wanted string) func(string) bool { return func(shown string) bool { return shown == wanted } }

func (s *site) entry() trust.Entry { return trust.Entry{URL: s.URL, Verify: trust.VerifyTransport} }

func (s *site) run(t *testing.T, credentials client.Credentials) error {
	return run(t, s.entry(), s.URL, credentials)
}

func newClient(t *testing.T, entries ...trust.Entry) *client.Client {
	c := must(client.New(must(trust.NewPolicy(entries...)), grpc.Option(), client.WithRetry(retry.Config{MinWait: time.Millisecond})))
	t.Cleanup(func() { c.Close() })
	return c
}

func run(t *testing.T, entry trust.Entry, url string, credentials client.Credentials) error {
	agent, err := newClient(t, entry).Agent(t.Context(), url, client.WithCredentials(credentials))
	if err != nil {
		return err
	}
	return greet(t.Context(), agent)
}

func greet(ctx context.Context, agent *client.Agent, options ...client.CallOption) error {
	_, err := agent.Run(ctx, client.Text("hi"), options...)
	return err
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError takes a nil kind for any error.
func wantError(t *testing.T, got, kind error, naming string) {
	t.Helper()
	if got == nil || kind != nil && !errors.Is(got, kind) || !strings.Contains(got.Error(), naming) {
		t.Errorf("got the error %v, want %v naming %q", got, kind, naming)
	}
}

// wantHidden looks for s3cret in an error and all that it wraps.
func wantHidden(t *testing.T, err error) {
	t.Helper()
	if shown := fmt.Sprintf("%v %+v %#v", err, err, err); strings.Contains(shown, "s3cret") {
		t.Errorf("a secret shows in %s", shown)
		return
	}
	switch err := err.(type) { //nolint:errorlint // it walks the tree itself
	case interface{ Unwrap() error }:
		wantHidden(t, err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			wantHidden(t, inner)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
