package temporal_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/temporal"
	"github.com/a2agate/a2agate/temporal/internal/devserver"
	"github.com/a2agate/a2agate/trust"
)

func padded(text string, bytes int) *a2a.Message {
	return client.Message(a2a.NewTextPart(text), a2a.NewTextPart(strings.Repeat("x", bytes)))
}

func TestForwardingMoreThanAnActivityTakesIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	agent := start(t)
	r := newRig(t, nil).work(calling(t, agent), func(ctx workflow.Context) (*temporal.Result, error) {
		result, err := temporal.Run(ctx, temporal.Request{Message: padded("echo", 400_000)})
		if err != nil {
			return nil, err
		}
		parts, err := result.Forward()
		if err != nil {
			return nil, err
		}
		return temporal.Run(ctx, temporal.Request{Message: client.Message(slices.Repeat(parts, 7)...)})
	})
	_, err := r.result(r.begin("custom"))
	if expectCode(t, err, trust.LimitExceeded); !temporal.SafeToFailOver(err) || len(agent.Executions()) != 1 {
		t.Errorf("expected an error that is safe to fail over on, after one run, found %v after %v", err, agent.Executions())
	}
}

func TestEarlierMessagesCountAndARefusedReplyLeavesTheTaskAsItWas(t *testing.T) {
	t.Parallel()
	agent := start(t)
	r := newRig(t, nil).work(calling(t, agent), func(ctx workflow.Context) (*temporal.Result, error) {
		task, err := temporal.Start(ctx, temporal.Request{Message: padded("ask", 150_000), Receipt: true, MaxInputBytes: 300_000})
		if err == nil {
			task, err = temporal.Await(ctx, task)
		}
		if err != nil {
			return nil, err
		}
		task, err = temporal.Answer(ctx, task, padded("long", 150_000))
		if temporal.Code(err) != string(trust.LimitExceeded) || temporal.SafeToFailOver(err) || task.Question == nil {
			return nil, errors.Join(errors.New("the long reply wasn't simply refused"), err)
		}
		if task, err = temporal.Answer(ctx, task, client.Text("short")); err == nil {
			task, err = temporal.Await(ctx, task)
		}
		return task.Result, err
	})
	result, err := r.result(r.begin("custom"))
	expectText(t, result, err, "short")
	expectReceipt(t, agent, result, 2)
}

func TestLargeTasksThatBeginTogetherAreSpreadOverWorkflowTasks(t *testing.T) {
	t.Parallel()
	const tasks = 7
	agent := start(t)
	fanOut := func(ctx workflow.Context) (failed error) {
		all := workflow.NewWaitGroup(ctx)
		for range tasks {
			all.Go(ctx, func(ctx workflow.Context) {
				_, err := temporal.Start(ctx, temporal.Request{Message: padded("hold", 1_200_000)})
				failed = errors.Join(failed, err)
			})
		}
		all.Wait(ctx)
		return failed
	}
	r := newRig(t, nil).work(calling(t, agent), fanOut)
	run := r.begin("custom")
	if check(t, run.Get(t.Context(), nil)); len(agent.Executions()) != tasks {
		t.Errorf("expected %d runs, found %v", tasks, agent.Executions())
	}
	replayer := worker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(fanOut, workflow.RegisterOptions{Name: "custom"})
	check(t, replayer.ReplayWorkflowHistory(devserver.Quiet(), &history.History{Events: r.history(run)}))
}
