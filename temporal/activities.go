package temporal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Config is a worker's side of its workflows' tasks.
type Config struct {
	// Agent returns the agent that workflows know by name, with its credentials.
	// Each attempt calls it; [client.Client.Agent] is cheap, as cards are cached.
	// Its error is final unless it is a transient one of the client's, or a
	// retryable ApplicationError.
	Agent func(ctx context.Context, name string) (*client.Agent, error)
	// MaxResultBytes bounds a result or a question as JSON, since Temporal would
	// turn a larger one away and could then have it fetched again. Zero is 1.5 MiB,
	// which suits the server's default limit of 2 MiB.
	MaxResultBytes int

	simulated bool
}

const defaultMaxResultBytes = 3 << 19

// Register adds the activities to a worker, or to a
// testsuite.TestWorkflowEnvironment. Like their own methods, it panics where it is misused.
func Register(w worker.ActivityRegistry, config Config) {
	if config.Agent == nil || config.MaxResultBytes < 0 {
		panic("a2agate/temporal: Register needs a Config.Agent, and a MaxResultBytes that isn't negative")
	}
	config.MaxResultBytes = cmp.Or(config.MaxResultBytes, defaultMaxResultBytes)
	// Naming the test environment's type would link its mocks into every worker.
	_, config.simulated = w.(interface{ IsWorkflowCompleted() bool })
	w.RegisterActivityWithOptions(config.activity((*attempt).send), activity.RegisterOptions{Name: sendActivity})
	w.RegisterActivityWithOptions(config.activity((*attempt).await), activity.RegisterOptions{Name: awaitActivity})
	w.RegisterActivityWithOptions(config.activity((*attempt).cancel), activity.RegisterOptions{Name: cancelActivity})
}

// attempt is one try of an activity.
type attempt struct {
	call
	agent     *client.Agent
	heartbeat *heartbeat
	task      *client.Task // nil until the task has been started or resumed
	question  *Question
}

func (c Config) activity(step func(*attempt, context.Context) error) func(context.Context, call) (progress, error) {
	return func(activityCtx context.Context, in call) (out progress, _ error) {
		ctx, heartbeat, stop, err := beginHeartbeat(activityCtx, in.Checkpoint, c.simulated)
		if err != nil {
			return out, err
		}
		defer stop()
		a := &attempt{call: in, heartbeat: heartbeat}
		if a.agent, err = c.Agent(ctx, in.Agent); err == nil {
			err = step(a, ctx)
		}
		if out, err = a.report(err); err == nil {
			err = c.fits(out)
		}
		if err != nil {
			return progress{}, failure(ctx, err, out.Checkpoint)
		}
		return out, nil
	}
}

func (c Config) fits(out progress) error {
	text, err := json.Marshal(out)
	if err != nil || len(text) <= c.MaxResultBytes {
		return err
	}
	return &trust.Error{
		Code: trust.LimitExceeded, TaskID: out.Checkpoint.TaskID, Message: "the agent's answer is too large for a workflow's history",
		Expected: fmt.Sprintf("at most %d bytes", c.MaxResultBytes), Found: fmt.Sprint(len(text)),
		Hint: "have the agent return a URL, or raise Config.MaxResultBytes and Temporal's own limit",
	}
}

// report says where the task stands after a step that met err. A verdict
// outranks the error, so that a forged result isn't fetched again for want of a heartbeat.
func (a *attempt) report(err error) (progress, error) {
	if a.task == nil {
		return progress{Checkpoint: a.heartbeat.checkpoint()}, err
	}
	a.task.Close()
	out, now := progress{Checkpoint: a.task.Checkpoint(), Question: a.question}, a.task.Snapshot()
	if done := now.Result(); done != nil {
		out.Result, err = record(done, a.Receipt)
	}
	return out, cmp.Or(now.Err(), err)
}

// send returns once the agent is known to have the message, whichever attempt sent it.
func (a *attempt) send(ctx context.Context) error {
	if a.Receipt && strings.Contains(a.agent.URL(), "?") {
		return fmt.Errorf("a receipt of %.100q would put its URL's query in the workflow's history: "+
			"give any key as a credential, or ask for no receipt", a.Agent)
	}
	m, err := client.UnmarshalMessage(a.Message)
	if err != nil {
		return err
	}
	from := a.heartbeat.checkpoint()
	if a.heartbeat.inherited && from.Check() == nil && from.Lost && from.Requests[len(from.Requests)-1].MessageID == m.ID {
		from.Lost, from.Unanswered = false, true // only the workflow may have a lost reply sent again
	}
	if from.TaskID == "" && len(from.Requests) == 0 && from.TurnedAway == "" { // a message that was turned away keeps its key
		err = a.start(ctx, m)
	} else if err = a.resume(ctx, from, from.Lost); err == nil {
		err = a.task.Reply(ctx, m) // which repeats a message that the checkpoint lists only under its key
	}
	if a.task == nil {
		return err
	}
	if err == nil {
		err = a.settleDoubt(ctx)
	}
	a.task.Close() // which waits for a send that has outlasted ctx
	c := a.task.Checkpoint()
	arrived := func(r streaming.Request) bool { return r.MessageID == m.ID && !r.Uncertain }
	switch taken := c.TaskID != "" && slices.ContainsFunc(c.Requests, arrived); {
	case err == nil && c.Lost:
		return &trust.Error{Code: trust.DeliveryUnknown, TaskID: c.TaskID, Message: "the task shows no sign of the reply"}
	case taken && (ctx.Err() != nil || transient(err)):
		return nil //nolint:nilerr // the id is safest in the history, and Await will meet the fault if it lasts
	case errors.Is(err, trust.DeliveryUnknown) && mayBeLearned(ctx, c, err):
		return unsettled{err}
	}
	return err
}

// unsettled is an unknown delivery that is worth another attempt. It hides its code, which is final.
type unsettled struct{ error }

// mayBeLearned reports whether a later attempt could find out what became of a
// message: this one was cut short, or the message's key outlasts an outage.
func mayBeLearned(ctx context.Context, c client.Checkpoint, err error) bool {
	if ctx.Err() != nil {
		return !sdk.IsCanceledError(context.Cause(ctx))
	}
	answer, answered := errors.AsType[*client.AgentError](err)
	return c.Key != "" && time.Now().Before(c.RepeatUntil) && (!answered || retry.Transient(answer))
}

func (a *attempt) start(ctx context.Context, m *a2a.Message) (err error) {
	options := []client.CallOption{client.OnCheckpoint(a.heartbeat.save), client.Require(a.Require)}
	if a.Receipt {
		options = append(options, client.Require(trust.VerifyArtifacts))
	}
	for name, value := range a.SessionHeaders {
		options = append(options, client.WithSessionHeader(name, value))
	}
	a.task, err = a.agent.Start(ctx, m, options...)
	if begun, ok := errors.AsType[*client.TaskError](err); ok {
		a.task = begun.Task
	}
	return err
}

// resume also shows the handle the messages that were sent, for the receipt. It
// withholds the last where that would send it again.
func (a *attempt) resume(ctx context.Context, from client.Checkpoint, withholdLast bool) (err error) {
	if a.task, err = a.agent.Resume(from, client.OnCheckpoint(a.heartbeat.save)); err != nil {
		return err
	}
	delivered := from.Requests
	if withholdLast && len(delivered) > 0 {
		delivered = delivered[:len(delivered)-1]
	}
	for _, text := range a.Sent {
		m, err := client.UnmarshalMessage(text)
		if err == nil && slices.ContainsFunc(delivered, func(r streaming.Request) bool { return r.MessageID == m.ID }) {
			err = a.task.Reply(ctx, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settleDoubt follows the task for as long as its last message may not have arrived.
func (a *attempt) settleDoubt(ctx context.Context) error {
	inDoubt := func() bool {
		c := a.task.Checkpoint()
		return c.TaskID == "" || c.Unanswered && c.Requests[len(c.Requests)-1].Uncertain
	}
	if !inDoubt() {
		return nil
	}
	for _, err := range a.task.Events(ctx) {
		if err != nil && questionIn(err) == nil {
			return err
		}
		if !inDoubt() {
			break
		}
	}
	return nil
}

func (a *attempt) await(ctx context.Context) error {
	from := a.heartbeat.checkpoint()
	err := a.resume(ctx, from, from.Lost)
	if err == nil {
		_, err = a.task.Wait(ctx)
	}
	if a.question = questionIn(err); a.question != nil {
		return nil
	}
	return err
}

func (a *attempt) cancel(ctx context.Context) error {
	from := a.heartbeat.checkpoint()
	err := a.resume(ctx, from, from.Lost || from.Key != "")
	if err == nil {
		_, err = a.task.Cancel(ctx)
	}
	if errors.Is(err, a2a.ErrTaskNotCancelable) && a.task.Snapshot().State().Terminal() {
		return nil
	}
	return err
}

func questionIn(err error) *Question {
	var q Question
	var m *a2a.Message
	if input, ok := errors.AsType[*client.InputRequired](err); ok {
		m, q.Verified = input.Message, input.Verified
	} else if auth, ok := errors.AsType[*client.AuthRequired](err); ok {
		m, q.Verified, q.Authorization = auth.Message, auth.Verified, true
	} else {
		return nil
	}
	if m != nil {
		q.Text, q.Parts = task.Text(m), Parts(m.Parts)
	}
	return &q
}
