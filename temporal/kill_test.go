package temporal_test

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	sdk "go.temporal.io/sdk/client"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/temporal"
	"github.com/a2agate/a2agate/trust"
)

// asking is an agent that asks its first message back, and echoes the answer. It
// calls working in each task's first turn.
func asking(working func(context.Context)) agenttest.Option {
	return agenttest.Executor(a2asrv.AgentExecutorFunc(func(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			text := a2a.NewTextPart(task.Text(call.Message))
			if call.StoredTask != nil {
				if yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateWorking, nil), nil) && yield(a2a.NewArtifactEvent(call, text), nil) {
					yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
				}
			} else if yield(a2a.NewSubmittedTask(call, call.Message), nil) {
				working(ctx)
				yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateInputRequired, a2a.NewMessageForTask(a2a.MessageRoleAgent, call, text)), nil)
			}
		}
	}))
}

func TestKillingOneOfTwoWorkersLosesNoTaskAndRepeatsNone(t *testing.T) {
	const workflows = 200
	r := newRig(t, nil)
	// Until the kill, every other task stays at work, so that it finds tasks at every stage.
	var begun atomic.Int32
	halfway, killed := make(chan struct{}), make(chan struct{})
	executor := asking(func(ctx context.Context) {
		n := begun.Add(1)
		if n == workflows/2 {
			close(halfway)
		}
		if n%2 == 0 {
			select {
			case <-killed:
			case <-ctx.Done():
			}
		}
	})
	agents := map[string]*agenttest.Agent{"honest": start(t, executor),
		"forger": start(t, executor, agenttest.Misbehave(agenttest.TamperedArtifact))}
	victim, survivor := r.spawn(agents, workerSpec{}), r.spawn(agents, workerSpec{})
	go func() {
		defer close(killed)
		select {
		case <-halfway:
			victim.kill()
		case <-t.Context().Done():
		}
	}()

	runs := map[script]sdk.WorkflowRun{}
	for i := range workflows {
		s := script{Agent: "honest", ID: fmt.Sprint("job-", i), Text: fmt.Sprint("subject ", i), Heartbeat: 8 * time.Second}
		if i%10 == 0 {
			s.Agent = "forger"
		}
		runs[s] = r.begin(converse, s)
	}

	var verified, refused, resumed int
	for s, run := range runs {
		switch result, err := r.result(run); {
		case s.Agent == "forger" && temporal.Code(err) == string(trust.DigestMismatch):
			refused++
		case s.Agent == "honest" && err == nil && result.Text == "re "+s.Text && result.Evidence.Assurance == trust.VerifyArtifacts:
			verified++
		default:
			t.Errorf("%s, of the %s agent: found %+v, %v", s.ID, s.Agent, result, err)
		}
		reasons := r.retried(run)
		if strings.Contains(fmt.Sprint(reasons), string(trust.DigestMismatch)) {
			t.Errorf("%s: a forged result was attempted again, after %q", s.ID, reasons)
		}
		resumed += min(len(reasons), 1)
	}
	survivor.kill()
	<-killed

	for name, agent := range agents {
		for id, n := range agent.Executions() {
			if n > 1 {
				t.Errorf("the %s agent ran %s %d times", name, id, n)
			}
		}
	}
	t.Logf("%d verified, %d refused; %d went on in a later attempt; the killed worker had recorded %d tasks",
		verified, refused, resumed, len(victim.recorded))
	if len(victim.recorded) == 0 || resumed == 0 || refused == 0 {
		t.Error("the kill interrupted no recorded task, or no forgery was met, so the run shows nothing")
	}
}

func TestAWorkerKilledAtAnyHeartbeatRepeatsNoSend(t *testing.T) {
	both := []string{"job/1", "job/2"}
	var cases sync.WaitGroup // they mostly wait for timeouts, so more overlap than -parallel allows
	defer cases.Wait()
	for _, c := range []struct {
		dieAt          string
		forge, keyless bool
		want           trust.Code
		runs           []string
	}{
		{dieAt: "before send 1", runs: both},
		{dieAt: "after send 1", runs: both},
		{dieAt: "after send 1", keyless: true, want: trust.DeliveryUnknown},
		{dieAt: "before answer 1", runs: both},
		{dieAt: "before answer 1", keyless: true, runs: both}, // by listing
		{dieAt: "after answer 1", runs: both},
		{dieAt: "before send 2", runs: both},
		{dieAt: "after send 2", runs: both},
		{dieAt: "after send 2", keyless: true, want: trust.DeliveryUnknown, runs: both[:1]},
		{dieAt: "before answer 2", runs: both},
		{dieAt: "before answer 2", keyless: true, runs: both},
		{dieAt: "after answer 2", runs: both},
		{dieAt: "before the end", forge: true, want: trust.DigestMismatch, runs: both},
		{dieAt: "after the end", forge: true, want: trust.DigestMismatch, runs: both},
	} {
		cases.Go(func() {
			t.Run(fmt.Sprint(c.dieAt, ", keyless ", c.keyless), func(t *testing.T) {
				r := newRig(t, nil)
				var options []agenttest.Option
				if c.forge {
					options = append(options, agenttest.Misbehave(agenttest.TamperedArtifact))
				}
				if c.keyless {
					options = append(options, agenttest.ResultsOnly())
				}
				agent := start(t, options...)
				victim := r.spawn(map[string]*agenttest.Agent{"": agent}, workerSpec{DieAt: c.dieAt})
				run := r.begin(converse, script{ID: "job", Text: "ask", Heartbeat: 5 * time.Second, Receipt: true})
				victim.await(t)
				reads := agent.Requests(agenttest.Get, agenttest.Subscribe)

				result, err := r.work(calling(t, agent), nil).result(run)
				if expectRuns(t, agent, c.runs...); c.want != "" {
					expectCode(t, err, c.want)
				} else {
					expectText(t, result, err, "re What else?")
					expectReceipt(t, agent, result, 2)
				}
				if again := agent.Requests(agenttest.Get, agenttest.Subscribe) - reads; c.dieAt == "after the end" && again > 0 {
					t.Errorf("expected no request after a recorded refusal, found %d", again)
				}
			})
		})
	}
}

func TestASendSoonAfterAHeartbeatIsRecordedBeforeItLeaves(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	victim := make(chan *process, 1)
	agent := start(t, agenttest.ResultsOnly(), intercept(func(_ http.ResponseWriter, n int32) bool {
		if n == 1 {
			(<-victim).kill()
		}
		return n == 1
	}))
	p := r.spawn(map[string]*agenttest.Agent{"": agent}, workerSpec{Slow: true})
	victim <- p
	run := r.begin(converse, script{ID: "job", Text: "echo", Heartbeat: 5 * time.Second})
	p.await(t)
	_, err := r.work(calling(t, agent), nil).result(run)
	expectCode(t, err, trust.DeliveryUnknown)
	expectRuns(t, agent) // the first send went no further than the kill, so any run is a second
}

func TestAnAttemptThatWakesAfterItsSuccessorSendsNothing(t *testing.T) {
	t.Parallel()
	var stalled atomic.Bool
	wake, answered := make(chan struct{}), make(chan error, 1)
	r := newRig(t, func(ctx context.Context, c client.Checkpoint, deliver func(context.Context) error) error {
		if stage(c) != "send 1" || stalled.Swap(true) {
			return deliver(ctx)
		}
		<-wake
		err := deliver(context.WithoutCancel(ctx))
		answered <- err
		return err
	})
	working := make(chan struct{})
	agent := start(t, asking(func(context.Context) { close(wake); <-working }))
	run := r.work(calling(t, agent), nil).begin(converse, script{ID: "job", Text: "this", Heartbeat: 3 * time.Second})
	if err := <-answered; err == nil {
		t.Error("the server took a heartbeat from an attempt that had timed out")
	}
	close(working)
	result, err := r.result(run)
	expectText(t, result, err, "re this")
	expectRuns(t, agent, "job/1", "job/2")
}
