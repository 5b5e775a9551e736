package temporal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.temporal.io/sdk/workflow"

	"github.com/a2agate/a2agate/client"
)

// These apply where the context's activity options leave them unset. Reaching
// either begins another attempt, which resumes.
const (
	defaultHeartbeatTimeout = 30 * time.Second
	defaultAttemptTimeout   = 24 * time.Hour
)

// Run is [Start] and [Await] for a task that asks no questions. One that does
// gives an [InputRequired] error.
func Run(ctx workflow.Context, r Request) (*Result, error) {
	t, err := Start(ctx, r)
	if err == nil {
		t, err = Await(ctx, t)
	}
	if err == nil && t.Question != nil {
		err = final(InputRequired, fmt.Sprintf("task %.200q asks %.1000q: use Start, Await and Answer for an agent that asks questions",
			t.Checkpoint.TaskID, t.Question.Text))
	}
	return t.Result, err
}

// Start sends a task's first message, at most once, and returns when the agent
// has taken it. Like the functions below, it runs under ctx's activity options,
// and even with an error it returns the task as last known.
func Start(ctx workflow.Context, r Request) (Task, error) {
	t := Task{Agent: r.Agent, Receipt: r.Receipt, MaxInputBytes: r.MaxInputBytes}
	return send(ctx, call{Task: t, Require: r.Require, SessionHeaders: r.SessionHeaders}, r.Message)
}

// Await returns when the task has a Result or a Question. Canceling ctx stops
// the waiting, and not the task.
func Await(ctx workflow.Context, t Task) (Task, error) {
	if t.Result != nil {
		return t, nil
	}
	return follow(ctx, awaitActivity, t)
}

// Answer sends the task a further message, and returns when the agent has taken it.
func Answer(ctx workflow.Context, t Task, m *a2a.Message) (Task, error) {
	if t.Result != nil || t.Checkpoint.TaskID == "" {
		return t, final(CallFailed, "only a task that has started and not completed can be answered: use Start for a new one")
	}
	return send(ctx, call{Task: t}, m)
}

// Cancel asks the agent to cancel the task. It works in a workflow that has
// itself been canceled. A task that the agent cancels gives no error.
func Cancel(ctx workflow.Context, t Task) (Task, error) {
	if t.Result != nil {
		return t, nil
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	options := workflow.GetActivityOptions(ctx)
	// Nothing can cancel this activity, so it must give up by itself.
	ctx = workflow.WithScheduleToCloseTimeout(ctx, cmp.Or(options.ScheduleToCloseTimeout, cancelTimeout))
	t, err := follow(ctx, cancelActivity, t)
	if Code(err) == TaskCanceled {
		err = nil
	}
	return t, err
}

const cancelTimeout = 10 * time.Minute

func send(ctx workflow.Context, in call, m *a2a.Message) (_ Task, err error) {
	if in.Message, err = encodeRequest(ctx, m); err != nil {
		return in.Task, err
	}
	if err := makeRoom(ctx, in, roomToGrow); err != nil {
		return in.Task, err
	}
	// A send that is under way when the workflow is canceled still reports its task.
	t, err := execute(workflow.WithWaitForCancellation(ctx, true), sendActivity, in)
	if t.Receipt {
		t.Sent = append(slices.Clip(t.Sent), in.Message)
	}
	return t, err
}

// encodeRequest gives a message its id in the history, so that every attempt has the same.
func encodeRequest(ctx workflow.Context, m *a2a.Message) (json.RawMessage, error) {
	if m == nil || len(m.Parts) == 0 {
		return nil, final(CallFailed, "a message needs at least one part")
	}
	named := *m
	named.Role = cmp.Or(m.Role, a2a.MessageRoleUser)
	text, err := client.MarshalMessage(&named) // so that a message that can't be sent leaves no side effect
	if err != nil {
		return nil, final(CallFailed, "the message can't be sent: "+err.Error())
	} else if m.ID != "" {
		return text, nil
	}
	if err := workflow.SideEffect(ctx, func(workflow.Context) any { return a2a.NewMessageID() }).Get(&named.ID); err != nil {
		return nil, err
	}
	return client.MarshalMessage(&named)
}

// follow runs an activity that has no message to send.
func follow(ctx workflow.Context, activity string, t Task) (Task, error) {
	if err := makeRoom(ctx, call{Task: t}, payloadOverhead); err != nil {
		return t, err
	}
	return execute(ctx, activity, call{Task: t})
}

func execute(ctx workflow.Context, activity string, in call) (Task, error) {
	options := workflow.GetActivityOptions(ctx)
	ctx = workflow.WithHeartbeatTimeout(ctx, cmp.Or(options.HeartbeatTimeout, defaultHeartbeatTimeout))
	ctx = workflow.WithStartToCloseTimeout(ctx, cmp.Or(options.StartToCloseTimeout, defaultAttemptTimeout))
	in.Question = nil
	var out progress
	err := workflow.ExecuteActivity(ctx, activity, in).Get(ctx, &out)
	if err != nil {
		out.Checkpoint = detailsOf(err).Checkpoint
	}
	t := in.Task
	if t.Question, t.Result = out.Question, out.Result; out.Checkpoint.Version != 0 {
		t.Checkpoint = out.Checkpoint
	}
	return t, err
}
