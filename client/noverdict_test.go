package client_test

import (
	"crypto/x509"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// unjudged returns the handle in an error that leaves a claim without a verdict.
func unjudged(t *testing.T, err error) *client.Task {
	t.Helper()
	held, ok := errors.AsType[*client.TaskError](err)
	if !ok || !errors.Is(err, trust.ErrNoVerdict) || held.Task.Snapshot().State() != task.StateUnjudged || client.SafeToFailOver(err) {
		t.Fatalf("got %v, want no verdict, with a handle", err)
	}
	return held.Task
}

func TestADirectReplyOutlastsAnOutageOfItsCard(t *testing.T) {
	const work = 6 * time.Minute // longer than a card is kept
	for name, c := range map[string]struct {
		status int
		outage time.Duration
		waits  int
	}{
		"a 503 for 4 s":        {http.StatusServiceUnavailable, 4 * time.Second, 0},
		"a 500 for a minute":   {http.StatusInternalServerError, time.Minute, 0},
		"a 404 for a minute":   {http.StatusNotFound, time.Minute, 0},
		"past Timeouts.Outage": {http.StatusServiceUnavailable, 3 * time.Minute, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n, message := newNotary(t), numbered("m1")
				s := n.script(result(send, n.directReply("ok", message)).After(work))
				agent, card := n.agent(s), s.card
				s.SetCard(card, c.status)
				time.AfterFunc(work+c.outage, func() { s.SetCard(card, 0) })
				done, err := agent.Run(t.Context(), message)
				for range c.waits {
					done, err = unjudged(t, err).Wait(t.Context())
				}
				if done.Text() != "ok" {
					t.Errorf("got %q, %v", done.Text(), err)
				}
			})
		})
	}
}

func TestALapsedCRLGivesNoVerdictUntilItIsReplaced(t *testing.T) {
	for name, direct := range map[string]bool{"a task": false, "a direct reply": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n, message := newNotary(t), numbered("m1")
				until := func(end time.Time) trust.Entry {
					crl := pki.Must(x509.ParseRevocationList(pki.Must(pkitest.CRL(n.root, end.Add(-time.Hour), end))))
					n.entry.CRLs = []*x509.RevocationList{crl}
					return n.entry
				}
				answer := n.task("ok", message)
				if direct {
					answer = n.directReply("ok", message)
				}
				until(time.Now().Add(time.Second))
				c := n.client(n.script(result(send, answer).After(time.Minute)))
				_, err := admit(t, c, scriptedURL).Run(t.Context(), message)
				handle := unjudged(t, err)
				if ended := handle.Checkpoint().Ended; ended != nil {
					t.Errorf("the checkpoint ends in %+v", ended)
				}
				c.SetPolicy(policyOf(t, until(time.Now().Add(time.Minute))))
				if done, err := handle.Wait(t.Context()); done.Text() != "ok" {
					t.Errorf("under a fresh CRL, got %v", err)
				}
			})
		})
	}
}

func TestNoTaskIsBegunUnderALapsedCRL(t *testing.T) {
	vendor := vendorOf(t)
	until := func(end time.Duration) *trust.Policy {
		entry := vendor.Entry()
		entry.CRLs = pki.Must(trust.ParseCRLs(vendor.CRL(time.Now().Add(-time.Hour), time.Now().Add(end))))
		return policyOf(t, entry)
	}
	c := newClient(t, until(-time.Minute))
	agent := admit(t, c, vendor.URL)
	_, err := agent.Run(t.Context(), client.Text("hi"))
	if !errors.Is(err, trust.CRLUnusable) || !client.SafeToFailOver(err) || len(vendor.Executions()) > 0 {
		t.Errorf("got %v, after the runs %v", err, vendor.Executions())
	}
	c.SetPolicy(until(time.Hour))
	if done, err := agent.Run(t.Context(), client.Text("hi")); done.Text() != "hi" {
		t.Errorf("under a fresh CRL, got %v", err)
	}
}

func lowered(vendor *agenttest.Agent) trust.Entry {
	entry := vendor.Entry()
	entry.Verify, entry.Roots = trust.VerifyCard, nil
	return entry
}

func TestATaskWaitsForAPolicyThatWasLoweredToBeRestored(t *testing.T) {
	vendor := vendorOf(t)
	c := newClient(t, vendor.Policy())
	agent := admit(t, c, vendor.URL)
	running, asking := started(t, agent, "hold"), started(t, agent, "ask")
	if _, err := asking.Wait(t.Context()); !errors.As(err, new(*client.InputRequired)) {
		t.Fatal(err)
	}

	c.SetPolicy(policyOf(t, lowered(vendor)))
	vendor.Release(running.ID())
	_, err := running.Wait(t.Context())
	if unjudged(t, err); !errors.Is(err, trust.AssuranceTooLow) {
		t.Errorf("got %v", err)
	}
	if s, err := agent.Get(t.Context(), running.ID()); !errors.Is(err, trust.ErrNoVerdict) || s.Result() != nil {
		t.Errorf("a read by id gave %q, %v", s.Result().Text(), err)
	}
	if err := asking.Reply(t.Context(), client.Text("yes")); !errors.Is(err, trust.AssuranceTooLow) {
		t.Errorf("a reply gave %v", err)
	}

	c.SetPolicy(vendor.Policy())
	resumed, err := agent.Resume(running.Checkpoint())
	if err = errors.Join(err, asking.Reply(t.Context(), client.Text("yes"))); err != nil {
		t.Fatal(err)
	}
	for _, handle := range []*client.Task{running, resumed, asking} {
		if done, err := handle.Wait(t.Context()); done.Evidence().Assurance != trust.VerifyArtifacts {
			t.Errorf("under the restored policy, got %v", err)
		}
	}
}

func TestWhatBeginsAfterAPolicyIsLoweredIsJudgedAtTheNewLevel(t *testing.T) {
	vendor := vendorOf(t)
	elsewhere := started(t, admit(t, newClient(t, vendor.Policy()), vendor.URL), "hold")
	finish(t, vendor, elsewhere.ID())
	ways := readsByID(t)
	ways["run"] = func(a *client.Agent, _ a2a.TaskID) (*task.Completed, error) {
		return a.Run(t.Context(), client.Text("hi"))
	}
	for way, first := range ways {
		c := newClient(t, vendor.Policy())
		agent := admit(t, c, vendor.URL)
		c.SetPolicy(policyOf(t, lowered(vendor)))
		if done, err := first(agent, elsewhere.ID()); done.Evidence().Assurance != trust.VerifyCard {
			t.Errorf("%s: got %v", way, err)
		}
	}
}
