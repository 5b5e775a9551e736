package temporal_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdktemporal "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/protobuf/proto"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/temporal"
	"github.com/a2agate/a2agate/trust"
)

func expectReceipt(t *testing.T, agent *agenttest.Agent, result *temporal.Result, requests int) {
	t.Helper()
	proof, err := trust.VerifyReceipt(agent.Policy(), result.Receipt, trust.VerifyOptions{})
	check(t, err)
	if len(proof.Requests) != requests || proof.SealHash != result.Evidence.SealHash {
		t.Errorf("expected the result's receipt with %d requests, found %d under the seal %s", requests, len(proof.Requests), proof.SealHash)
	}
}

func TestATaskEndsVerifiedWithAReceiptOfAllItsRequests(t *testing.T) {
	t.Parallel()
	for mode, options := range map[string][]agenttest.Option{"streaming": nil, "polling": {agenttest.NoStreaming()}} {
		for _, c := range []struct {
			text, want string
			runs       []string
		}{
			{"chunks 3", "0 1 2 ", []string{"job/1"}},
			{"reply at once", "reply at once", []string{"job/1"}},
			{"ask", "re What else?", []string{"job/1", "job/2"}},
		} {
			t.Run(mode+"/"+c.text, func(t *testing.T) {
				agent := start(t, options...)
				r := newRig(t, nil).work(calling(t, agent), nil)
				result, err := r.result(r.begin(converse, script{ID: "job", Text: c.text, Receipt: true}))
				expectText(t, result, err, c.want)
				expectReceipt(t, agent, result, len(c.runs))
				expectRuns(t, agent, c.runs...)
			})
		}
	}
}

func TestForwardedContentKeepsItsDigestThroughTheHistory(t *testing.T) {
	t.Parallel()
	agent := start(t)
	r := newRig(t, nil).work(calling(t, agent), func(ctx workflow.Context) ([]*temporal.Result, error) {
		file := a2a.NewRawPart([]byte{0, 0xff, '<'})
		file.Filename, file.MediaType = "a b.bin", "application/octet-stream"
		first, err := temporal.Run(ctx, temporal.Request{Receipt: true, Message: client.Message(
			a2a.NewTextPart("<a>\u2028&"), a2a.NewTextPart(""), file, a2a.NewDataPart([]any{1e21, 0.1, struct{ N int }{7},
				map[string]any{"none": nil, "empty": []any{}}}),
		)})
		if err != nil {
			return nil, err
		}
		parts, err := first.Forward()
		if err != nil {
			return nil, err
		}
		second, err := temporal.Run(ctx, temporal.Request{Receipt: true, Message: client.Message(parts...)})
		return []*temporal.Result{first, second}, err
	})
	var results []*temporal.Result
	check(t, r.begin("custom").Get(t.Context(), &results))
	lineage, err := trust.VerifyLineage(agent.Policy(),
		[]trust.ReceiptFile{{Bytes: results[0].Receipt}, {Bytes: results[1].Receipt}}, trust.VerifyOptions{})
	check(t, err)
	if sources := lineage.Nodes[1].Sources; len(sources) != 1 || sources[0].Parts != 4 || !sources[0].Compared {
		t.Errorf("expected four parts that match the first seal, found %+v", sources)
	}
}

func TestAWaivedResultSaysSoAndCannotBeForwarded(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil).work(calling(t, start(t, agenttest.Unsigned())), nil)
	result, err := r.result(r.begin(converse, script{Text: "echo"}))
	if expectText(t, result, err, "echo"); result.Evidence.Assurance != trust.VerifyTransport {
		t.Errorf("expected the assurance transport, found %q", result.Evidence.Assurance)
	}
	_, err = result.Forward()
	expectCode(t, err, trust.AssuranceTooLow)
}

func TestAResultsPartsLeaveOutThoughtsAtEveryLevel(t *testing.T) {
	t.Parallel()
	for _, agent := range []*agenttest.Agent{start(t), start(t, agenttest.Unsigned())} {
		r := newRig(t, nil).work(calling(t, agent), func(ctx workflow.Context) (*temporal.Result, error) {
			thought := a2a.NewTextPart("Hmm.")
			thought.SetMeta("adk_thought", true)
			return temporal.Run(ctx, temporal.Request{Message: client.Message(a2a.NewTextPart("echo"), thought)})
		})
		result, err := r.result(r.begin("custom"))
		if expectText(t, result, err, "echo"); len(result.Parts) != 1 {
			t.Errorf("at %s, expected only the answer's part, found %d", result.Evidence.Assurance, len(result.Parts))
		}
	}
}

func TestNoSecretEntersTheHistoryOrAHeartbeat(t *testing.T) {
	t.Parallel()
	var sessions atomic.Int32
	agent := start(t, agenttest.Unsigned(), agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch session := r.Header.Get("X-Session"); {
			case r.Method == http.MethodGet:
			case r.Header.Get("X-Key") != "SECRET-header" || session == "":
				t.Errorf("expected the key and a session, found %v", r.Header)
			case session == "denied":
				http.Error(w, "bad key "+r.Header.Get("X-Key"), http.StatusForbidden)
				return
			case session == "dropped":
				panic(http.ErrAbortHandler)
			default:
				sessions.Add(1)
			}
			next.ServeHTTP(w, r)
		})
	}))
	r := newRig(t, func(ctx context.Context, c client.Checkpoint, deliver func(context.Context) error) error {
		if text := fmt.Sprint(c); strings.Contains(text, "SECRET") {
			t.Errorf("a heartbeat holds a secret: %s", text)
		}
		return deliver(ctx)
	})
	r.work(callingAt(t, agent, agent.URL+"?key=SECRET-query", nil, client.WithHeader("X-Key", "SECRET-header")),
		func(ctx workflow.Context) (codes []string, _ error) {
			for _, session := range []string{"served", "denied", "dropped", "receipt"} {
				_, err := temporal.Run(ctx, temporal.Request{Message: client.Text("echo"),
					SessionHeaders: map[string]string{"X-Session": session}, Receipt: session == "receipt"})
				codes = append(codes, temporal.Code(err))
			}
			return codes, nil
		})
	run := r.begin("custom")
	var codes []string
	check(t, run.Get(t.Context(), &codes))
	if got, want := strings.Join(codes, ","), ",CALL_FAILED,DELIVERY_UNKNOWN,CALL_FAILED"; got != want || sessions.Load() < 2 {
		t.Errorf("expected %q after a send and a read in one session, found %q after %d requests", want, got, sessions.Load())
	}
	var all []byte
	for _, event := range r.history(run) {
		text, err := proto.Marshal(event)
		check(t, err)
		all = append(all, text...)
	}
	if !bytes.Contains(all, []byte(agent.URL)) || bytes.Contains(all, []byte("SECRET")) {
		t.Errorf("expected the agent's origin in the history and no secret, found %q", all)
	}
}

func TestAHeartbeatKeepsAQuietTaskInOneAttempt(t *testing.T) {
	t.Parallel()
	agent := start(t)
	var beats atomic.Int32
	r := newRig(t, func(ctx context.Context, c client.Checkpoint, deliver func(context.Context) error) error {
		if c.TaskID != "" && beats.Add(1) == 6 { // more than a timeout's worth
			agent.Release(c.TaskID)
		}
		return deliver(ctx)
	}).work(calling(t, agent), nil)
	run := r.begin(converse, script{Text: "hold", Heartbeat: 4 * time.Second})
	result, err := r.result(run)
	expectText(t, result, err, "hold")
	if reasons := r.retried(run); len(reasons) > 0 {
		t.Errorf("expected one attempt, found another after %q", reasons)
	}
}

func TestACanceledWorkflowCanCancelItsTask(t *testing.T) {
	t.Parallel()
	agent := start(t)
	waiting := make(chan struct{}, 1)
	r := newRig(t, func(ctx context.Context, _ client.Checkpoint, deliver func(context.Context) error) error {
		if agent.Requests(agenttest.Subscribe) > 0 && len(waiting) == 0 {
			waiting <- struct{}{}
		}
		return deliver(ctx)
	}).work(calling(t, agent), func(ctx workflow.Context) (temporal.Task, error) {
		ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{HeartbeatTimeout: 4 * time.Second, WaitForCancellation: true})
		task, err := temporal.Start(ctx, temporal.Request{Message: client.Text("hold")})
		if err == nil {
			task, err = temporal.Await(ctx, task)
		}
		if !sdktemporal.IsCanceledError(err) {
			return task, errors.Join(errors.New("the wait wasn't canceled"), err)
		}
		return temporal.Cancel(ctx, task)
	})
	run := r.begin("custom")
	<-waiting
	check(t, r.server.CancelWorkflow(t.Context(), run.GetID(), ""))
	var task temporal.Task
	check(t, run.Get(t.Context(), &task))
	if ended := task.Checkpoint.Ended; ended == nil || ended.State != a2a.TaskStateCanceled || agent.Requests(agenttest.Cancel) != 1 {
		t.Errorf("expected a task canceled by one request, found %+v after %d", ended, agent.Requests(agenttest.Cancel))
	}
}
