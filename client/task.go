package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/follow"
	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/view"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Task is a handle to one task. It is safe for concurrent use.
type Task struct {
	agent        *Agent
	conversation conversation
	driver       *follow.Driver
	lease        *lease // nil unless the task is a job's

	sending atomic.Pointer[chan struct{}] // closed once a send that outlasted its call is over
	span    span

	placing      chan struct{} // held by a call that is getting its place under Throttle.Tasks
	placeHolders atomic.Int32
}

// ID returns the task's id. A direct reply may have none.
func (t *Task) ID() a2a.TaskID { return t.live().driver.ID() }

// ContextID returns the id of the conversation that the task belongs to.
func (t *Task) ContextID() string { return t.live().driver.Status().ContextID() }

// Snapshot returns the task as this handle last knew it, with no request.
func (t *Task) Snapshot() task.Snapshot { return t.agent.attribute(t.live().driver.Snapshot()) }

// attribute gives a snapshot what its JSON says of the agent.
func (a *Agent) attribute(s task.Snapshot) task.Snapshot {
	from, signs := a.Card().Provenance(), a.conn.selection.Load().level() == trust.VerifyArtifacts
	source := view.Source{Provider: from.Provider, Peer: from.Peer, Relayed: from.Relayed, Signs: signs}
	return task.Snapshot(view.From(opaque.Value[view.Task](s), source))
}

func (t *Task) state() task.State { return t.driver.State() }

func (t *Task) refused() bool { return t.agent.conn.scope.client.ledger.Refusal(t.Checkpoint()) != nil }

// Wait follows the task to its end, with the outcomes of [Agent.Run]. When ctx
// ends the waiting stops, and the task goes on.
func (t *Task) Wait(ctx context.Context) (*task.Completed, error) {
	return t.drive(ctx, plan{follow: true})
}

// Events is Wait that also yields what happens on the way. It ends with a
// [streaming.Result] or with Wait's error. Any number of readers may follow at
// once, and each begins with the task so far. One that leaves the loop early, or at a
// question, keeps its place for a later Events under the same context.
func (t *Task) Events(ctx context.Context) iter.Seq2[streaming.Event, error] {
	return func(yield func(streaming.Event, error) bool) {
		listening := true
		done, err := t.drive(ctx, plan{follow: true, emit: func(e streaming.Event) bool {
			listening = yield(e, nil)
			return listening
		}})
		if listening && err != nil {
			yield(nil, err)
		} else if listening {
			yield(streaming.Result{Completed: done}, nil)
		}
	}
}

// Reply sends the task a further message; Wait then follows it. A message with
// the id of one that the task already has is not sent again.
func (t *Task) Reply(ctx context.Context, message *a2a.Message) error {
	_, err := t.drive(ctx, plan{message: message, send: true})
	return err
}

// Get reads the task once, as [Agent.Get] does.
func (t *Task) Get(ctx context.Context) (task.Snapshot, error) { return t.once(ctx, machine.Read) }

// Cancel asks the agent to cancel the task, and returns what it then is. One
// that completed first passes the gate, as with [Agent.Get].
func (t *Task) Cancel(ctx context.Context) (task.Snapshot, error) {
	metadata, err := wire.CopyMetadata(t.agent.settings.metadata)
	if err != nil {
		return t.Snapshot(), t.wrap(err)
	}
	return t.once(ctx, func() *machine.Call { return machine.Cancel(metadata) })
}

// Close gives up the task's stream, for a task that won't be waited on soon. The
// task goes on. A stream that nobody reads also closes after Timeouts.Silence.
// Close waits for a send that has outlasted its call.
func (t *Task) Close() { t.live().release() }

func (t *Task) release() {
	if sending := t.sending.Load(); sending != nil {
		<-*sending
	}
	t.agent.throttle().giveUp(t.ID())
	t.driver.Close()
	t.finishSpan(nil)
}

func (t *Task) once(ctx context.Context, call func() *machine.Call) (task.Snapshot, error) {
	if t.lease != nil {
		return t.lease.job.once(ctx, call)
	}
	return t.request(ctx, call())
}

func (t *Task) request(ctx context.Context, call *machine.Call) (_ task.Snapshot, err error) {
	if t.ID() == "" {
		err = fmt.Errorf("%w: the task's id is empty", a2a.ErrInvalidParams)
	} else if !t.refused() {
		_, err = t.agent.ready(ctx)
	}
	if err == nil {
		err = t.driver.Once(ctx, call)
	}
	return t.Snapshot(), t.wrap(err)
}

// outcome returns what a task that has ended, or asks, amounts to.
func (t *Task) outcome(end machine.Return) (*task.Completed, error) {
	s := end.Status()
	switch s.State() {
	case task.StateInputRequired:
		return nil, t.wrap(&InputRequired{Task: t, Message: t.question(s), Verified: s.QuestionVerified()})
	case task.StateAuthRequired:
		return nil, t.wrap(&AuthRequired{Task: t, Message: t.question(s), Verified: s.QuestionVerified()})
	}
	return s.Result(), t.wrap(s.Err())
}

// question returns what a task asks, less any secret that its artifacts or tokens added up to.
func (t *Task) question(s task.Snapshot) *a2a.Message {
	asked := &a2a.TaskStatusUpdateEvent{TaskID: s.ID(), Status: a2a.TaskStatus{Message: s.Unverified().Message}}
	conn := t.agent.conn
	(&disclosure{redacting: redacting{remote: conn.selection.Load().remote.remoteKey, held: &conn.scope.client.secrets}}).redact(asked)
	return asked.Status.Message
}

// wrap gives an error the handle, wherever there is a task or a claim to go on with.
func (t *Task) wrap(err error) error {
	if err == nil {
		return nil
	}
	if errors.As(err, new(*TaskError)) || t.ID() == "" && t.state() != task.StateUnjudged && !errors.Is(err, trust.DeliveryUnknown) {
		return typed(err, "")
	}
	return &TaskError{Task: t, Err: typed(err, t.ID())}
}
