package crash

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/auth"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/trust"
)

// traffic is what an agent was sent, less the bodies.
type traffic struct {
	mu       sync.Mutex
	requests []*http.Request
}

func (r *traffic) option() agenttest.Option {
	return agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			r.mu.Lock()
			r.requests = append(r.requests, req.Clone(req.Context()))
			r.mu.Unlock()
			next.ServeHTTP(w, req)
		})
	})
}

func (r *traffic) take() (requests []*http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	requests, r.requests = r.requests, nil
	return requests
}

func receiver(t *testing.T, key string) *streaming.Receiver {
	hook := httptest.NewUnstartedServer(nil)
	r, err := streaming.NewReceiver("http://"+hook.Listener.Addr().String()+"/?key="+key, []byte(key))
	check(t, err)
	hook.Config.Handler = r
	hook.Start()
	t.Cleanup(hook.Close)
	return r
}

func TestACheckpointHoldsNoSecretAndNoContent(t *testing.T) {
	var sent traffic
	// An agent's URL includes its query, so only an unsigned card can be had with one that it doesn't name.
	server := start(t, sent.option(), agenttest.Push(), agenttest.Unsigned())
	var s store
	agent, err := newClient(t, server.Entry()).Agent(t.Context(), server.URL+"?key=SECRET-query", s.option(),
		client.WithCredentials(auth.Bearer("SECRET-token")), client.WithHeader("X-Key", "SECRET-header"),
		client.WithMetadata(map[string]any{"key": "SECRET-metadata"}), client.WithPush(receiver(t, "SECRET-of-the-receiver")))
	check(t, err)
	_, err = agent.Run(t.Context(), client.Text("ask SECRET-content"))
	asking := asked(t, err)
	check(t, asking.Reply(t.Context(), client.Text("SECRET-answer")))
	_, err = asking.Wait(t.Context())
	check(t, err)

	if first := sent.take()[0]; !strings.Contains(first.URL.RawQuery, "SECRET") || first.Header.Get("X-Key") == "" ||
		first.Header.Get("Authorization") == "" {
		t.Errorf("the secrets weren't in use: %v %v", first.URL, first.Header)
	}
	if last := s.last(t); len(last.Requests) != 2 || last.PushID == "" {
		t.Errorf("expected the checkpoint of two turns with push, found %+v", last)
	}
	for _, text := range s.all() {
		if bytes.Contains(text, []byte("SECRET")) || bytes.Contains(text, []byte("What else?")) {
			t.Errorf("the checkpoint gives something away:\n%s", text)
		}
	}

	resumed, err := agent.Resume(s.lastWhere(t, sending(1)))
	check(t, err)
	err = resumed.Reply(t.Context(), client.Text("another message"))
	if !errors.Is(err, trust.DeliveryUnknown) || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("expected DELIVERY_UNKNOWN, with no sign of the query, found %v", err)
	}
}

func TestSessionHeadersAndExtensionsSurviveAndOtherHeadersDoNot(t *testing.T) {
	var sent traffic
	entry := start(t, sent.option()).Entry()
	var s store
	_, err := connect(t, entry, s.option()).Run(t.Context(), client.Text("ask"),
		client.WithSessionHeader("x-session-id", "s-17"), client.WithExtensions("urn:example:tracing"),
		client.WithHeader("X-Key", "first process"))
	asked(t, err)

	// Each of the next two processes is told nothing but the last checkpoint.
	second, third := connect(t, entry, s.option()), connect(t, entry)
	sent.take()
	resumed, err := second.Resume(s.last(t))
	check(t, err)
	check(t, resumed.Reply(t.Context(), client.Text("this")))
	resumed, err = third.Resume(s.last(t))
	check(t, err)
	_, err = resumed.Wait(t.Context())
	check(t, err)

	calls := 0
	for _, r := range sent.take() {
		if r.URL.Path != "/jsonrpc" {
			continue
		}
		if calls++; r.Header.Get("X-Session-Id") != "s-17" || r.Header.Get("A2A-Extensions") != "urn:example:tracing" ||
			r.Header.Get("X-Key") != "" {
			t.Errorf("expected the session header and the extension alone, found %v", r.Header)
		}
	}
	if calls < 2 {
		t.Errorf("expected a send and a read, found %d calls", calls)
	}
}
