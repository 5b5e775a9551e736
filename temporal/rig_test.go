package temporal_test

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"maps"
	"os"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	sdk "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	sdktemporal "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/temporal"
	"github.com/a2agate/a2agate/temporal/internal/devserver"
)

var server devserver.Server

func TestMain(m *testing.M) {
	if spec := os.Getenv(workerVariable); spec != "" {
		if err := serve(spec); err != nil {
			fmt.Fprintln(os.Stderr, "worker:", err)
			os.Exit(1)
		}
		return
	}
	// The tests mostly wait on the server's timers, so more can overlap than there are cores. -parallel still overrides this.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	defer server.Stop()
	m.Run()
}

// script is the input of converse.
type script struct {
	Agent, ID, Text string
	Receipt         bool
	Heartbeat       time.Duration
}

// converse runs a task to its end, and answers each question with "re" and the
// question. Its messages' ids are ID/1, ID/2 and so on.
func converse(ctx workflow.Context, s script) (*temporal.Result, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		HeartbeatTimeout: s.Heartbeat, RetryPolicy: &sdktemporal.RetryPolicy{InitialInterval: 50 * time.Millisecond},
	})
	turn := 0
	message := func(text string) *a2a.Message {
		turn++
		m := client.Text(text)
		m.ID = fmt.Sprintf("%s/%d", s.ID, turn)
		return m
	}
	t, err := temporal.Start(ctx, temporal.Request{Agent: s.Agent, Message: message(s.Text), Receipt: s.Receipt})
	for err == nil {
		if t, err = temporal.Await(ctx, t); err != nil || t.Result != nil {
			break
		}
		t, err = temporal.Answer(ctx, t, message("re "+t.Question.Text))
	}
	return t.Result, err
}

// heartbeatHook stands between a worker and the server, for each checkpoint.
type heartbeatHook func(ctx context.Context, c client.Checkpoint, deliver func(context.Context) error) error

func dial(address string, hook heartbeatHook) (sdk.Client, error) {
	intercept := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker,
		options ...grpc.CallOption) error {
		deliver := func(ctx context.Context) error { return invoke(ctx, method, request, reply, conn, options...) }
		beat, ok := request.(*workflowservice.RecordActivityTaskHeartbeatRequest)
		if !ok || hook == nil {
			return deliver(ctx)
		}
		var c client.Checkpoint
		if err := converter.GetDefaultDataConverter().FromPayloads(beat.GetDetails(), &c); err != nil {
			return err
		}
		return hook(ctx, c, deliver)
	}
	return sdk.Dial(sdk.Options{HostPort: address, Logger: devserver.Quiet(), ConnectionOptions: sdk.ConnectionOptions{
		DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(intercept)},
	}})
}

// stage names a checkpoint by its turn, and by whether it comes before the send or after.
func stage(c client.Checkpoint) string {
	switch turn := len(c.Requests); {
	case turn == 0 || c.Lost:
		return ""
	case c.Ended != nil:
		return "the end"
	case c.Requests[turn-1].Uncertain:
		return fmt.Sprint("send ", turn)
	default:
		return fmt.Sprint("answer ", turn)
	}
}

// rig is a task queue of one test's own.
type rig struct {
	t      *testing.T
	server sdk.Client
	queue  string
}

func newRig(t *testing.T, hook heartbeatHook) *rig {
	t.Helper()
	c, err := dial(server.Address(t), hook)
	check(t, err)
	t.Cleanup(c.Close)
	return &rig{t: t, server: c, queue: rand.Text()}
}

// work starts a worker in this process. It knows converse, and any workflow given as "custom".
func (r *rig) work(config temporal.Config, custom any) *rig {
	r.worker(config, custom)
	return r
}

func (r *rig) worker(config temporal.Config, custom any) worker.Worker {
	w := worker.New(r.server, r.queue, worker.Options{DeadlockDetectionTimeout: time.Minute})
	w.RegisterWorkflow(converse)
	if custom != nil {
		w.RegisterWorkflowWithOptions(custom, workflow.RegisterOptions{Name: "custom"})
	}
	temporal.Register(w, config)
	check(r.t, w.Start())
	r.t.Cleanup(w.Stop)
	return w
}

func (r *rig) begin(workflow any, args ...any) sdk.WorkflowRun {
	r.t.Helper()
	run, err := r.server.ExecuteWorkflow(r.t.Context(), sdk.StartWorkflowOptions{
		TaskQueue: r.queue, WorkflowExecutionTimeout: 3 * time.Minute, WorkflowTaskTimeout: 5 * time.Second,
	}, workflow, args...)
	check(r.t, err)
	return run
}

func (r *rig) result(run sdk.WorkflowRun) (result *temporal.Result, _ error) {
	err := run.Get(r.t.Context(), &result)
	return result, err
}

func (r *rig) history(run sdk.WorkflowRun) (events []*history.HistoryEvent) {
	for all := r.server.GetWorkflowHistory(r.t.Context(), run.GetID(), run.GetRunID(), false,
		enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
		event, err := all.Next()
		check(r.t, err)
		events = append(events, event)
	}
	return events
}

// retried returns why each of a workflow's activities that took several attempts needed its last.
func (r *rig) retried(run sdk.WorkflowRun) (reasons []string) {
	for _, event := range r.history(run) {
		if started := event.GetActivityTaskStartedEventAttributes(); started.GetAttempt() > 1 {
			reasons = append(reasons, started.GetLastFailure().GetMessage())
		}
	}
	return reasons
}

func start(t *testing.T, options ...agenttest.Option) *agenttest.Agent {
	agent := agenttest.Start(options...)
	t.Cleanup(agent.Close)
	return agent
}

// calling returns a worker's config in which every name is agent's.
func calling(t *testing.T, agent *agenttest.Agent, options ...client.Option) temporal.Config {
	return callingAt(t, agent, agent.URL, options)
}

func callingAt(
	t *testing.T, agent *agenttest.Agent, url string, options []client.Option, callOptions ...client.CallOption,
) temporal.Config {
	c, err := client.New(agent.Policy(), options...)
	check(t, err)
	t.Cleanup(func() { c.Close() })
	return temporal.Config{Agent: func(ctx context.Context, _ string) (*client.Agent, error) { return c.Agent(ctx, url, callOptions...) }}
}

// expectRuns holds the agent's own count to these messages, once each.
func expectRuns(t *testing.T, agent *agenttest.Agent, ids ...string) {
	t.Helper()
	want := map[string]int{}
	for _, id := range ids {
		want[id] = 1
	}
	if got := agent.Executions(); !maps.Equal(got, want) {
		t.Errorf("expected the agent to run %v, found %v", want, got)
	}
}

func expectText(t *testing.T, result *temporal.Result, err error, want string) {
	t.Helper()
	if err != nil || result.Text != want {
		t.Fatalf("expected %q, found %+v, %v", want, result, err)
	}
}

func expectCode[T ~string](t *testing.T, err error, want T) {
	t.Helper()
	if got := temporal.Code(err); got != string(want) {
		t.Errorf("expected %s, found %q: %v", want, got, err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
