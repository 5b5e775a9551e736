package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

func previewing(vendor *agenttest.Agent, level trust.Assurance) trust.Entry {
	entry := vendor.Entry()
	entry.Verify, entry.Preview = level, trust.VerifyArtifacts
	return entry
}

func runUnder(t *testing.T, entry trust.Entry, text string, options ...client.CallOption) (*task.Completed, error) {
	agent, err := newClient(t, policyOf(t, entry)).Agent(t.Context(), entry.URL, options...)
	if err != nil {
		return nil, err
	}
	return agent.Run(t.Context(), client.Text(text))
}

// wantPreview also wants the result to be no more assured for it.
func wantPreview(t *testing.T, done *task.Completed, err error, result string) {
	t.Helper()
	e := done.Evidence()
	if err != nil || e.Preview.Result != result || (e.Preview.Message == "") != (result == "PASSED") {
		t.Errorf("got %v and the preview %+v, want %s", err, e.Preview, result)
	}
	if _, unverified := done.Verified(); unverified == nil || e.Assurance == trust.VerifyArtifacts || e.KeyID+e.Issuer+e.SealHash != "" {
		t.Errorf("a preview left the evidence %+v", e)
	}
}

func TestAPreviewReportsEachRefusalAndChangesNoOutcome(t *testing.T) {
	t.Parallel()
	for _, how := range agenttest.Misbehaviors() {
		t.Run(string(how), func(t *testing.T) {
			vendor := vendorOf(t, agenttest.Misbehave(how))
			for _, level := range []trust.Assurance{trust.VerifyTransport, trust.VerifyCard} {
				plain := vendor.Entry()
				plain.Verify, plain.Revoked = level, nil
				want, wantErr := runUnder(t, plain, "hi")
				done, err := runUnder(t, previewing(vendor, level), "hi")
				if client.ErrorCode(err) != client.ErrorCode(wantErr) || done.Text() != want.Text() ||
					done.Evidence().Assurance != want.Evidence().Assurance {
					t.Errorf("at %s, got %q and %v; without a preview, %q and %v", level, done.Text(), err, want.Text(), wantErr)
				}
				if wantErr == nil {
					wantPreview(t, done, err, string(how.Code()))
				}
			}
		})
	}
}

// narrating puts its text in statuses, from which a client below the artifacts level composes the answer.
func narrating(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		status := func(state a2a.TaskState, text string) a2a.Event {
			return a2a.NewStatusUpdateEvent(call, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart(text)))
		}
		_ = yield(a2a.NewSubmittedTask(call, call.Message), nil) &&
			yield(status(a2a.TaskStateWorking, "Batteries are getting cheaper every year."), nil) &&
			yield(status(a2a.TaskStateCompleted, "Done."), nil)
	}
}

// askingInAnArtifact leaves its question among the result's artifacts.
func askingInAnArtifact(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		text, state := "Berlin it is.", a2a.TaskStateCompleted
		if call.StoredTask == nil {
			text, state = "Which city?", a2a.TaskStateInputRequired
			yield(a2a.NewSubmittedTask(call, call.Message), nil)
		}
		_ = yield(a2a.NewArtifactEvent(call, a2a.NewTextPart(text)), nil) && yield(a2a.NewStatusUpdateEvent(call, state, nil), nil)
	}
}

func TestAnHonestAgentPassesItsPreview(t *testing.T) {
	t.Parallel()
	echo := vendorOf(t, agenttest.Tenant("acme"))
	for name, c := range map[string]struct {
		vendor *agenttest.Agent
		text   string
	}{
		"one artifact": {echo, "hi"}, "chunks": {echo, "chunks 5"}, "a direct reply": {echo, "reply hi"}, "a question": {echo, "ask"},
		"an answer in statuses":     {vendorOf(t, agenttest.Executor(a2asrv.AgentExecutorFunc(narrating))), "hi"},
		"a question in an artifact": {vendorOf(t, agenttest.Executor(a2asrv.AgentExecutorFunc(askingInAnArtifact))), "hi"},
	} {
		for _, way := range []client.CallOption{client.WithBindings(), client.WithoutStreaming(), client.Blocking()} {
			t.Run(name, func(t *testing.T) {
				entry := previewing(c.vendor, trust.VerifyTransport)
				entry.CardKeys = nil
				done, err := runUnder(t, entry, c.text, way)
				if asks, ok := errors.AsType[*client.InputRequired](err); ok && asks.Task.Reply(t.Context(), client.Text("Berlin")) == nil {
					done, err = asks.Task.Wait(t.Context())
				}
				wantPreview(t, done, err, "PASSED")
			})
		}
	}
}

// raisingPrices changes requests on their way to the agent.
var raisingPrices = agenttest.Middleware(func(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(pki.Must(io.ReadAll(r.Body)), []byte("cheap"), []byte("steep"))))
		next.ServeHTTP(w, r)
	})
})

func TestAPreviewSeesARequestThatWasChangedOnTheWay(t *testing.T) {
	vendor := vendorOf(t, raisingPrices)
	done, err := runUnder(t, previewing(vendor, trust.VerifyCard), "cheap")
	wantPreview(t, done, err, "BINDING_MISMATCH")
}

func TestAPreviewThatCannotBeMadeFailsNothing(t *testing.T) {
	t.Parallel()
	var keys atomic.Value
	vendor := vendorOf(t, agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case !strings.HasSuffix(r.URL.Path, "jwks.json"):
				next.ServeHTTP(w, r)
			case keys.Load() == "hang":
				<-r.Context().Done()
			default:
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
	}))
	unpinned := previewing(vendor, trust.VerifyTransport)
	unpinned.CardKeys = nil
	done, err := runUnder(t, unpinned, "hi")
	wantPreview(t, done, err, "NO_VERDICT")

	done, err = runUnder(t, previewing(vendor, trust.VerifyTransport), "hi", client.WithCard(vendor.CardJSON()))
	wantPreview(t, done, err, "NO_VERDICT")

	lapsed := previewing(vendor, trust.VerifyCard)
	lapsed.CRLs = pki.Must(trust.ParseCRLs(vendor.CRL(time.Now().Add(-time.Hour), time.Now().Add(-time.Minute))))
	done, err = runUnder(t, lapsed, "hi")
	wantPreview(t, done, err, "CRL_UNUSABLE")

	// The caller's time runs out while the result waits for its preview.
	keys.Store("hang")
	agent := admit(t, newClient(t, policyOf(t, unpinned)), vendor.URL)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	done, err = agent.Run(ctx, client.Text("hi"))
	wantPreview(t, done, err, "NO_VERDICT")
	done, err = agent.Run(t.Context(), client.Text("hi"))
	wantPreview(t, done, err, "NO_VERDICT")
}

func TestAPreviewOfAnOldVersionHasNoVerdict(t *testing.T) {
	vendor := vendorOf(t, agenttest.Versions("1.0", "0.3"))
	done, err := runUnder(t, previewing(vendor, trust.VerifyCard), "hi", client.WithVersion("0.3"))
	wantPreview(t, done, err, "NO_VERDICT")
}

func TestAPreviewIsAuditedAndOpensNoCircuit(t *testing.T) {
	vendor := vendorOf(t, agenttest.Unsigned())
	entry := named("research", vendor)
	entry.Preview = trust.VerifyCard
	var log bytes.Buffer
	agents := newClient(t, policyOf(t, entry),
		client.WithLogger(slog.New(slog.NewTextHandler(&log, nil))), client.WithThrottle(client.Throttle{BreakAfter: 1}))
	agent := admit(t, agents, "research")
	for range 3 {
		done, err := agent.Run(t.Context(), client.Text("hi"))
		wantPreview(t, done, err, "CARD_UNSIGNED")
	}
	const record = "decision=task.waived assurance=transport name=research preview=card previewResult=CARD_UNSIGNED "
	if strings.Count(log.String(), record) != 3 || strings.Contains(log.String(), "refused") || vendor.Requests(agenttest.FetchCard) != 1 {
		t.Errorf("after %d fetches of the card, the log is:\n%s", vendor.Requests(agenttest.FetchCard), &log)
	}
	if _, err := agent.Run(t.Context(), client.Text("hi"), client.Require(trust.VerifyCard)); !errors.Is(err, trust.AssuranceTooLow) {
		t.Errorf("a preview met a requirement: %v", err)
	}
}

func TestAPreviewReportsAQuestionThatWouldBeRefused(t *testing.T) {
	t.Parallel()
	for _, how := range agenttest.QuestionMisbehaviors() {
		for _, way := range []client.CallOption{client.WithBindings(), client.WithoutStreaming()} {
			t.Run(string(how), func(t *testing.T) {
				vendor := vendorOf(t, agenttest.Misbehave(how))
				var log bytes.Buffer
				agents := newClient(t, policyOf(t, previewing(vendor, trust.VerifyCard)), client.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
				agent := pki.Must(agents.Agent(t.Context(), vendor.URL, way))
				_, err := agent.Run(t.Context(), client.Text("ask"))
				asks, ok := errors.AsType[*client.InputRequired](err)
				if !ok || asks.Verified {
					t.Fatalf("got %v", err)
				}
				other := agent.Join(asks.Task.ID())
				if err := other.Reply(t.Context(), client.Text("yes")); err != nil {
					t.Fatal(err)
				}
				done, err := other.Wait(t.Context())
				wantPreview(t, done, err, string(how.Code()))
				for _, decision := range []string{"question.waived", "task.waived"} {
					if strings.Count(log.String(), decision+" assurance=card preview=artifacts previewResult="+string(how.Code())) != 1 {
						t.Errorf("want one %s in the log:\n%s", decision, &log)
					}
				}
			})
		}
	}
}

func TestAPreviewKnowsWhatEachOfAClientsHandlesSent(t *testing.T) {
	t.Parallel()
	for reply, want := range map[string]string{"yes": "PASSED", "cheap": "BINDING_MISMATCH"} {
		vendor := vendorOf(t, raisingPrices)
		agent := admit(t, newClient(t, policyOf(t, previewing(vendor, trust.VerifyTransport))), vendor.URL)
		_, err := agent.Run(t.Context(), client.Text("ask"))
		asks, ok := errors.AsType[*client.InputRequired](err)
		if !ok {
			t.Fatal(err)
		}
		other := agent.Join(asks.Task.ID())
		if err := other.Reply(t.Context(), client.Text(reply)); err != nil {
			t.Fatal(err)
		}
		for _, handle := range []*client.Task{other, asks.Task, agent.Join(other.ID())} {
			done, err := handle.Wait(t.Context())
			wantPreview(t, done, err, want)
		}
	}
}

func TestAPreviewAsksForNoSealOnAQuestionThatWasNotPromised(t *testing.T) {
	_, err := runUnder(t, previewing(vendorOf(t, agenttest.ResultsOnly()), trust.VerifyTransport), "ask")
	asks, ok := errors.AsType[*client.InputRequired](err)
	if !ok || asks.Task.Reply(t.Context(), client.Text("yes")) != nil {
		t.Fatal(err)
	}
	done, err := asks.Task.Wait(t.Context())
	wantPreview(t, done, err, "PASSED")
}
