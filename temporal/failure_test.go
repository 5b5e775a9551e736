package temporal_test

import (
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
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/temporal"
	"github.com/a2agate/a2agate/trust"
)

// intercept answers the agent's calls, and not its card, itself where handle returns true.
func intercept(handle func(w http.ResponseWriter, n int32) bool) agenttest.Option {
	var calls atomic.Int32
	return agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet || !handle(w, calls.Add(1)) {
				next.ServeHTTP(w, r)
			}
		})
	})
}

// refusing answers with an HTTP status from one call until before another.
func refusing(code int, from, until int32) agenttest.Option {
	return intercept(func(w http.ResponseWriter, n int32) bool {
		if n >= from && n < until {
			w.WriteHeader(code)
		}
		return n >= from && n < until
	})
}

func TestALastingFaultIsAttemptedOnce(t *testing.T) {
	t.Parallel()
	type fault struct {
		agent    agenttest.Option
		request  temporal.Request
		code     string
		failOver bool
	}
	echo := temporal.Request{Message: client.Text("echo")}
	faults := map[string]fault{
		"a failed task":      {request: temporal.Request{Message: client.Text("fail")}, code: temporal.TaskFailed, failOver: true},
		"a rejected task":    {request: temporal.Request{Message: client.Text("chunks none")}, code: temporal.TaskRejected, failOver: true},
		"a question":         {request: temporal.Request{Message: client.Text("ask")}, code: temporal.InputRequired},
		"no message":         {code: temporal.CallFailed},
		"an inexact integer": {request: temporal.Request{Message: client.Data(int64(1<<53 + 1))}, code: temporal.CallFailed, failOver: true},
		"too large a result": {request: temporal.Request{Message: client.Text(strings.Repeat("x", 900_000))}, code: string(trust.LimitExceeded)},
		"a forged reply": {agenttest.Misbehave(agenttest.TamperedArtifact), temporal.Request{Message: client.Text("reply")},
			string(trust.DigestMismatch), false},
		"a waiver": {agenttest.Unsigned(), temporal.Request{Message: echo.Message, Require: trust.VerifyCard},
			string(trust.AssuranceTooLow), true},
		"a forbidden send": {refusing(http.StatusForbidden, 1, 9), echo, temporal.CallFailed, true},
		"a forbidden read": {refusing(http.StatusForbidden, 2, 9), echo, temporal.CallFailed, false},
	}
	for _, how := range agenttest.Misbehaviors() {
		faults[string(how)] = fault{agenttest.Misbehave(how), echo, string(how.Code()), strings.HasPrefix(string(how.Code()), "CARD_")}
	}
	agents, configs := map[string]*agenttest.Agent{}, map[string]temporal.Config{}
	for name, f := range faults {
		var options []agenttest.Option
		if f.agent != nil {
			options = append(options, f.agent)
		}
		agents[name] = start(t, options...)
		configs[name] = calling(t, agents[name])
	}
	r := newRig(t, nil).work(temporal.Config{Agent: func(ctx context.Context, name string) (*client.Agent, error) {
		return configs[name].Agent(ctx, name)
	}}, func(ctx workflow.Context, name string) (*temporal.Result, error) {
		request := faults[name].request
		request.Agent = name
		return temporal.Run(ctx, request)
	})
	for name, f := range faults {
		t.Run(name, func(t *testing.T) {
			run := r.begin("custom", name)
			_, err := r.result(run)
			expectCode(t, err, f.code)
			if failed, ok := errors.AsType[*sdktemporal.ApplicationError](err); !ok || !failed.NonRetryable() || len(r.retried(run)) > 0 {
				t.Errorf("expected one attempt and a non-retryable error, found %v after %q", err, r.retried(run))
			}
			if temporal.SafeToFailOver(err) != f.failOver || strings.Contains(fmt.Sprint(err), agenttest.ForgedText) {
				t.Errorf("expected SafeToFailOver to be %v and no forged content, found %v", f.failOver, err)
			}
			if sends := agents[name].Requests(agenttest.Send, agenttest.Stream); sends > 1 {
				t.Errorf("expected one send at most, found %d", sends)
			}
		})
	}
}

func TestAPassingFaultIsAttemptedAgainWithNoSecondSend(t *testing.T) {
	t.Parallel()
	impatient := []client.Option{client.WithRetry(retry.Config{Attempts: 1}), client.WithTimeouts(client.Timeouts{Outage: time.Millisecond})}
	failOnce := func(at string, delivered bool) heartbeatHook {
		var failed atomic.Bool
		return func(ctx context.Context, c client.Checkpoint, deliver func(context.Context) error) error {
			if stage(c) != at || failed.Swap(true) {
				return deliver(ctx)
			}
			if delivered {
				_ = deliver(ctx)
			}
			return status.Error(codes.InvalidArgument, "the heartbeat failed")
		}
	}
	for name, c := range map[string]struct {
		agent     []agenttest.Option
		heartbeat heartbeatHook
		retries   int
	}{
		"a send turned away":                   {agent: []agenttest.Option{refusing(http.StatusTooManyRequests, 1, 3)}, retries: 1},
		"an outage while waiting":              {agent: []agenttest.Option{refusing(http.StatusBadGateway, 2, 4)}, retries: 1},
		"a heartbeat lost before the send":     {heartbeat: failOnce("send 1", false), retries: 1},
		"its answer lost before the send":      {heartbeat: failOnce("send 1", true), retries: 1},
		"the heartbeat of the task's id lost":  {heartbeat: failOnce("answer 1", false)},
		"a heartbeat lost before the reply":    {heartbeat: failOnce("send 2", true), retries: 1},
		"a heartbeat lost after the reply too": {heartbeat: failOnce("answer 2", false)},
	} {
		t.Run(name, func(t *testing.T) {
			agent := start(t, c.agent...)
			r := newRig(t, c.heartbeat).work(calling(t, agent, impatient...), nil)
			run := r.begin(converse, script{ID: "job", Text: "ask"})
			result, err := r.result(run)
			expectText(t, result, err, "re What else?")
			expectRuns(t, agent, "job/1", "job/2")
			if reasons := r.retried(run); len(reasons) != c.retries {
				t.Errorf("expected %d activities to be tried again, found %q", c.retries, reasons)
			}
		})
	}
}

func TestAFailedWaitLeavesATaskThatMayBeAwaitedAgain(t *testing.T) {
	t.Parallel()
	agent := start(t, refusing(http.StatusForbidden, 2, 3))
	r := newRig(t, nil).work(calling(t, agent), func(ctx workflow.Context) (*temporal.Result, error) {
		task, err := temporal.Start(ctx, temporal.Request{Message: &a2a.Message{ID: "only", Parts: client.Text("echo").Parts}})
		if err != nil {
			return nil, err
		}
		if task, err = temporal.Await(ctx, task); temporal.Code(err) != temporal.CallFailed {
			return nil, errors.Join(errors.New("the first wait didn't fail"), err)
		}
		task, err = temporal.Await(ctx, task)
		return task.Result, err
	})
	result, err := r.result(r.begin("custom"))
	expectText(t, result, err, "echo")
	expectRuns(t, agent, "only")
}

func TestAnEarlierAttemptThatSentNothingDoesNotMakeATimeoutSafeToFailOver(t *testing.T) {
	t.Parallel()
	stuck := make(chan struct{})
	defer close(stuck)
	agent := start(t, intercept(func(w http.ResponseWriter, n int32) bool {
		if n > 1 {
			<-stuck
		}
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	}))
	r := newRig(t, nil).work(calling(t, agent, client.WithRetry(retry.Config{Attempts: 1})),
		func(ctx workflow.Context) (*temporal.Result, error) {
			ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
				StartToCloseTimeout: 3 * time.Second, RetryPolicy: &sdktemporal.RetryPolicy{InitialInterval: time.Millisecond, MaximumAttempts: 2},
			})
			return temporal.Run(ctx, temporal.Request{Message: client.Text("echo")})
		})
	if _, err := r.result(r.begin("custom")); !sdktemporal.IsTimeoutError(err) || temporal.SafeToFailOver(err) || temporal.Code(err) != "" {
		t.Errorf("expected a timeout that has no code and isn't safe to fail over on, found %v", err)
	}
}
