package streaming_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/streaming"
)

// pushed is a held task, whose agent's own notifications arrive only if hear is set.
type pushed struct {
	vendor   *agenttest.Agent
	receiver *streaming.Receiver
	handle   *client.Task
	config   *a2a.PushConfig
	hear     atomic.Bool
	reads    chan struct{} // gets a value as each GetTask is answered
}

func startPushed(t *testing.T, poll time.Duration) *pushed {
	p := &pushed{reads: make(chan struct{}, 1024)}
	p.vendor = agenttest.Start(agenttest.Push(), agenttest.Bindings(a2a.TransportProtocolHTTPJSON),
		agenttest.Middleware(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				next.ServeHTTP(w, r)
				if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/tasks/") && !strings.HasSuffix(r.URL.Path, "Configs") {
					p.reads <- struct{}{}
				}
			})
		}))
	t.Cleanup(p.vendor.Close)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.hear.Load() {
			p.receiver.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(hook.Close)
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	var err error
	p.receiver, err = streaming.NewReceiver(hook.URL+"/hook", nil)
	must(err)
	c, err := client.New(p.vendor.Policy())
	must(err)
	t.Cleanup(func() { c.Close() })
	agent, err := c.Agent(t.Context(), p.vendor.URL, client.WithPush(p.receiver), client.WithPollInterval(poll))
	must(err)
	p.handle, err = agent.Start(t.Context(), client.Text("hold"))
	must(err)
	for p.config, err = range agent.ListPushConfigs(t.Context(), p.handle.ID()) {
		must(err)
	}
	return p
}

// finish lets the task complete once the client has found it still working.
func (p *pushed) finish(t *testing.T) {
	go func() {
		<-p.reads
		p.vendor.Release(p.handle.ID())
	}()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if done, err := p.handle.Wait(ctx); err != nil || done.Text() != "hold" {
		t.Fatalf("got %q, %v", done.Text(), err)
	}
	if n := p.vendor.Requests(agenttest.Stream, agenttest.Subscribe); n > 0 {
		t.Errorf("%d streams were opened", n)
	}
}

func TestAPushIsTheCueToReadTheTask(t *testing.T) {
	p := startPushed(t, time.Hour)
	p.hear.Store(true)
	p.finish(t)
}

func TestAPollCoversAPushThatNeverComes(t *testing.T) {
	startPushed(t, 10*time.Millisecond).finish(t)
}

func TestAPushBeforeAnyoneWaitsIsNotLost(t *testing.T) {
	p := startPushed(t, time.Hour)
	p.vendor.Release(p.handle.ID())
	c, _ := client.New(p.vendor.Policy())
	defer c.Close()
	other, err := c.Agent(t.Context(), p.vendor.URL, client.WithoutStreaming())
	if err == nil {
		_, err = other.Join(p.handle.ID()).Wait(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	p.finish(t) // every notification has come and gone
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestTheReceiverTakesEitherSecretAndBelievesNoBody(t *testing.T) {
	p := startPushed(t, 10*time.Millisecond)
	secret := p.config.Token
	const v1 = `{"task":{"id":"t1","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"parts":[{"text":"forged"}]}]}}`
	for name, c := range map[string]struct {
		header, value, suffix string
		body                  io.Reader
		status                int
	}{
		"a bearer token": {"Authorization", "Bearer " + p.config.Auth.Credentials, "", strings.NewReader(v1), 200},
		"the token header": {"X-A2A-Notification-Token", secret, "",
			strings.NewReader(`{"kind":"task","id":"t1","status":{"state":"failed"}}`), 200},
		"a2a-go's token header":     {"A2A-Notification-Token", secret, "", strings.NewReader("not JSON"), 200},
		"neither":                   {"X-Other", secret, "", strings.NewReader(v1), 401},
		"a wrong secret":            {"Authorization", "Bearer x" + secret[1:] + "x", "", strings.NewReader(v1), 401},
		"the secret of another one": {"A2A-Notification-Token", secret, "x", strings.NewReader(v1), 401},
		"a body with no end":        {"A2A-Notification-Token", secret, "", zeros{}, 413},
	} {
		req, w := httptest.NewRequest(http.MethodPost, p.config.URL+c.suffix, c.body), httptest.NewRecorder()
		req.Header.Set(c.header, c.value)
		if p.receiver.ServeHTTP(w, req); w.Code != c.status {
			t.Errorf("%s: got %d, want %d", name, w.Code, c.status)
		}
	}
	p.finish(t)
}
