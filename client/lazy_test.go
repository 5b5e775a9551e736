package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

func named(name string, vendor *agenttest.Agent) trust.Entry {
	entry := vendor.Entry()
	entry.Name = name
	return entry
}

func TestAHandleKeepsTheAgentThatItsNameStoodFor(t *testing.T) {
	first, second := vendorOf(t), vendorOf(t)
	agents := newClient(t, policyOf(t, named("research", first), named("writer", second)))
	agent := admit(t, agents, "research", client.WithHeader("X-Key", "for-research"))
	if _, err := agents.Agent(t.Context(), "Research"); !errors.Is(err, trust.AgentUnknown) || agent.URL() != first.URL {
		t.Errorf("the handle is to %s, and another spelling gave %v", agent.URL(), err)
	}
	if _, err := agents.Agent(t.Context(), "editor", client.Lazy()); !errors.Is(err, trust.AgentUnknown) {
		t.Errorf("an unknown name gave %v", err)
	}

	agents.SetPolicy(policyOf(t, named("research", second)))
	if _, err := agent.Run(t.Context(), client.Text("hi")); !errors.Is(err, trust.AgentUnknown) || second.Requests() > 0 {
		t.Errorf("got %v, and the name's new holder had %d requests", err, second.Requests())
	}
}

// outage makes a vendor answer 503 while down is set.
func outage(down *atomic.Bool) agenttest.Option {
	return agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if down.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			next.ServeHTTP(w, r)
		})
	})
}

func TestALazyHandleOutlastsAnOutage(t *testing.T) {
	var down atomic.Bool
	vendor := vendorOf(t, outage(&down), agenttest.Tenant("acme"))
	down.Store(true)
	agents := newClient(t, policyOf(t, named("research", vendor)), client.WithRetry(retry.Config{Attempts: 1}))
	if _, err := agents.Agent(t.Context(), "research"); !retry.Transient(err) {
		t.Fatalf("without Lazy, got %v", err)
	}
	agent := admit(t, agents, "research", client.Lazy())
	if _, err := agent.Interface(); err == nil || agent.Card().Assurance() != "" {
		t.Errorf("a handle with no card has the level %q, and the interface error %v", agent.Card().Assurance(), err)
	}
	if _, err := agent.Run(t.Context(), client.Text("hi")); !retry.Transient(err) || !client.SafeToFailOver(err) {
		t.Errorf("a new task gave %v", err)
	}
	if _, err := agent.Run(t.Context(), client.Text("hi"), new(oneJob).option()); err == nil || client.SafeToFailOver(err) {
		t.Errorf("a job, which another process may have begun, gave %v", err)
	}

	down.Store(false)
	done, err := agent.Run(t.Context(), client.Text("hi"))
	if err != nil || done.Evidence().Assurance != trust.VerifyArtifacts || agent.Card().Assurance() != trust.VerifyArtifacts {
		t.Errorf("after the outage, got %v at %q", err, done.Evidence().Assurance)
	}
}

func TestALazyHandleGoesOnWithATaskFromElsewhere(t *testing.T) {
	vendor := vendorOf(t, agenttest.Tenant("acme"))
	lazy := func() *client.Agent { return admit(t, newClient(t, vendor.Policy()), vendor.URL, client.Lazy()) }
	for name, open := range map[string]func(client.Checkpoint) *client.Task{
		"Join":   func(c client.Checkpoint) *client.Task { return lazy().Join(c.TaskID) },
		"Resume": func(c client.Checkpoint) *client.Task { return pki.Must(lazy().Resume(c)) },
	} {
		held := started(t, lazy(), "hold")
		held.Close()
		for _, err := range open(held.Checkpoint()).Events(t.Context()) {
			if vendor.Release(held.ID()); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		if done, err := open(held.Checkpoint()).Wait(t.Context()); done.Evidence().Assurance != trust.VerifyArtifacts {
			t.Errorf("%s: the result is not verified: %v", name, err)
		}
	}
}

func TestNoOperationOfALazyHandleSkipsAdmission(t *testing.T) {
	vendor, ctx := vendorOf(t), t.Context()
	from := started(t, admit(t, newClient(t, vendor.Policy()), vendor.URL), "hold")
	from.Close()
	entry := vendor.Entry()
	entry.CardKeys = vendorOf(t).Entry().CardKeys
	calls := func() int { return vendor.Requests() - vendor.Requests(agenttest.FetchCard) }
	before, id, hi := calls(), from.ID(), client.Text("hi")
	resumed := func(a *client.Agent) *client.Task { return pki.Must(a.Resume(from.Checkpoint())) }
	for name, call := range map[string]func(*client.Agent) error{
		"Run":               func(a *client.Agent) error { return errorOf(a.Run(ctx, hi)) },
		"Run with a header": func(a *client.Agent) error { return errorOf(a.Run(ctx, hi, client.WithHeader("A", "b"))) },
		"Run of a job":      func(a *client.Agent) error { return errorOf(a.Run(ctx, hi, new(oneJob).option())) },
		"Run of a reply":    func(a *client.Agent) error { return errorOf(a.Run(ctx, replyTo(id, "hi"))) },
		"Start":             func(a *client.Agent) error { return errorOf(a.Start(ctx, hi)) },
		"Get":               func(a *client.Agent) error { return errorOf(a.Get(ctx, id)) },
		"Cancel":            func(a *client.Agent) error { return errorOf(a.Cancel(ctx, id)) },
		"Join and Wait":     func(a *client.Agent) error { return errorOf(a.Join(id).Wait(ctx)) },
		"Join and Reply":    func(a *client.Agent) error { return a.Join(id).Reply(ctx, hi) },
		"Resume and Wait":   func(a *client.Agent) error { return errorOf(resumed(a).Wait(ctx)) },
		"Resume and Reply":  func(a *client.Agent) error { return resumed(a).Reply(ctx, hi) },
		"ListPage":          func(a *client.Agent) error { return errorOf(a.ListPage(ctx, a2a.ListTasksRequest{})) },
		"ExtendedCard":      func(a *client.Agent) error { return errorOf(a.ExtendedCard(ctx)) },
		"CreatePushConfig":  func(a *client.Agent) error { return errorOf(a.CreatePushConfig(ctx, a2a.PushConfig{TaskID: id})) },
		"Choose":            func(a *client.Agent) error { return errorOf(client.Choose(ctx, client.Need{}, a)) },
		"Download": func(a *client.Agent) error {
			return errorOf(a.Download(ctx, filePart(vendor.URL+"/file", nil), io.Discard, client.DownloadOptions{AllowUnchecked: true}))
		},
	} {
		agent := admit(t, newClient(t, policyOf(t, entry)), vendor.URL, client.Lazy())
		if err := call(agent); !errors.Is(err, trust.CardSignatureInvalid) || calls() != before {
			t.Errorf("%s: got %v, after %d requests", name, err, calls()-before)
		}
	}
}

func TestARefusedTaskStaysSoOnALazyHandleWithNoRequest(t *testing.T) {
	vendor, ctx := vendorOf(t, agenttest.Misbehave(agenttest.TamperedArtifact)), t.Context()
	var last client.Checkpoint
	save := client.OnCheckpoint(func(_ context.Context, c client.Checkpoint) error { last = c; return nil })
	_, refusal := admit(t, newClient(t, vendor.Policy()), vendor.URL).Run(ctx, client.Text("hi"), save)
	before := vendor.Requests()
	resumed := pki.Must(admit(t, newClient(t, vendor.Policy()), vendor.URL, client.Lazy()).Resume(last))
	errs := []error{refusal, errorOf(resumed.Wait(ctx)), resumed.Reply(ctx, client.Text("again")), pki.Must(resumed.Get(ctx)).Err()}
	for _, err := range resumed.Events(ctx) {
		if err != nil {
			errs = append(errs, err)
		}
	}
	for i, err := range errs {
		if !errors.Is(err, trust.DigestMismatch) || vendor.Requests() != before || len(errs) != 5 {
			t.Errorf("call %d of %d gave %v, after %d requests", i, len(errs), err, vendor.Requests()-before)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }
