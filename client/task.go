package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Task is a handle to one task. It is safe for concurrent use.
type Task struct {
	agent    *Agent
	follower *streaming.Follower

	slot    atomic.Pointer[keptSlot]
	sending atomic.Pointer[chan struct{}] // closed once a send that outlasted its call is over
	begun   atomic.Bool                   // this handle began the task, and the circuit awaits its verdict

	mu      sync.Mutex
	span    context.Context // carries the task's trace from call to call
	endSpan func(observe.Outcome)
}

// ID returns the task's id. A direct reply may have none.
func (t *Task) ID() a2a.TaskID { return t.follower.ID() }

// ContextID returns the id of the conversation that the task belongs to.
func (t *Task) ContextID() string { return t.follower.Status().ContextID() }

// Snapshot returns the task as this handle last knew it, with no request.
func (t *Task) Snapshot() task.Snapshot { return t.follower.Snapshot() }

// Wait follows the task to its end, with the outcomes of [Agent.Run]. When ctx
// ends the waiting stops, and the task goes on.
func (t *Task) Wait(ctx context.Context) (*task.Completed, error) {
	return t.drive(ctx, plan{follow: true})
}

// Events is Wait that also yields what happens on the way. It ends with a
// [streaming.Result] or with Wait's error. Leaving the loop early keeps the
// task's place, for a later Wait or Events.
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

// Get reads the task once, as [Agent.Get] does, and holds its result to the
// messages that this handle sent.
func (t *Task) Get(ctx context.Context) (task.Snapshot, error) { return t.once(ctx, t.follower.Read) }

// Cancel asks the agent to cancel the task, and returns what it then is. One
// that completed first passes the gate, as with [Agent.Get].
func (t *Task) Cancel(ctx context.Context) (task.Snapshot, error) {
	return t.once(ctx, t.cancel)
}

func (t *Task) cancel(ctx context.Context) error {
	metadata, err := wire.CopyMetadata(t.agent.settings.metadata)
	if err != nil {
		return err
	}
	return t.follower.Cancel(ctx, metadata)
}

// Close gives up the task's stream, for a task that won't be waited on soon. The
// task goes on. A stream that nobody reads also closes after Timeouts.Silence.
// Close waits for a send that has outlasted its call.
func (t *Task) Close() {
	if sending := t.sending.Load(); sending != nil {
		<-*sending
	}
	t.giveUpSlot()
	t.follower.Close()
	t.finishSpan(nil)
}

func (t *Task) once(ctx context.Context, request func(context.Context) error) (task.Snapshot, error) {
	var err error
	id := t.ID()
	if id == "" {
		err = fmt.Errorf("%w: the task's id is empty", a2a.ErrInvalidParams)
	} else if !t.follower.Refused() {
		_, err = t.agent.ready(ctx)
	}
	if err == nil {
		err = request(ctx)
	}
	t.reportVerdict()
	return t.Snapshot(), t.wrap(err)
}

// reportVerdict tells the circuit, once, what the gate made of a task that was just begun.
func (t *Task) reportVerdict() {
	s := t.follower.Status()
	refused := errors.As(s.Err(), new(*trust.Error))
	if (refused || s.Result() != nil) && t.begun.CompareAndSwap(true, false) {
		t.agent.line.link.Load().peer.throttle.recordVerdict(refused)
	}
}

// plan is what one call does with a task.
type plan struct {
	message      *a2a.Message
	send, follow bool
	emit         func(streaming.Event) bool
}

func (t *Task) drive(ctx context.Context, p plan) (done *task.Completed, err error) {
	fresh := p.send && t.follower.Unsent()
	if fresh {
		if err := t.agent.line.link.Load().peer.throttle.admit(false); err != nil {
			return nil, t.unsent(err, fresh)
		}
	}
	if t.agent.settings.cancelRemote {
		finish, _ := t.agent.line.scope.client.unfinished.add(func() bool { return ctx.Err() != nil })
		defer finish()
	}
	throttle, err := t.acquire(ctx)
	if err != nil {
		return nil, t.unsent(t.cancelIfAsked(ctx, err), fresh)
	}
	defer func() {
		if state := t.follower.State(); throttle.tasks != nil && err == nil && state < task.StateUnjudged && (!state.Interrupted() || p.send) {
			t.keep(ctx, throttle)
		} else {
			throttle.release()
		}
	}()

	traced := t.joinSpan(ctx)
	if p.send {
		err = t.sendPastContext(traced, p.message, fresh)
	}
	if err == nil && t.agent.settings.cancelRemote && t.follower.State() < task.StateUnjudged {
		err = ctx.Err()
	}
	var end *task.Snapshot
	// An answer that ends the task is judged at once, so that a snapshot shows it.
	if err == nil && (p.follow || t.follower.State() >= task.StateUnjudged) {
		end, err = t.follower.Follow(traced, p.emit)
	}
	t.reportVerdict()
	if err = t.cancelIfAsked(traced, err); err != nil || p.follow || t.follower.State().Terminal() {
		t.finishSpan(err)
	}
	if err != nil || !p.follow || end == nil {
		return nil, t.wrap(err)
	}
	return t.outcome(end)
}

// sendPastContext returns soon after ctx ends, though the send may go on.
func (t *Task) sendPastContext(ctx context.Context, message *a2a.Message, fresh bool) error {
	if err := t.follower.Status().Err(); err != nil {
		return err
	}
	finish, err := t.agent.line.scope.client.unfinished.add(nil)
	var r *wire.Request
	if err == nil {
		r, err = t.agent.settings.request(message)
	}
	if err != nil {
		finish()
		return t.unsent(err, fresh)
	}
	if ctx.Done() == nil || t.agent.line.scope.client.timeouts.Grace <= binding.Linger {
		defer finish()
		return t.send(ctx, r, fresh)
	}
	outcome, abandoned, over := make(chan error), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(over)
		defer finish()
		err := t.send(ctx, r, fresh)
		select {
		case outcome <- err:
		case <-abandoned:
			_ = t.cancelIfAsked(ctx, ctx.Err()) // nobody is left to tell
		}
	}()
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-outcome:
		return err
	case <-time.After(binding.Linger):
	}
	close(abandoned)
	t.sending.Store(&over)
	if t.ID() != "" {
		return &TaskError{Task: t, Err: stillSending{ctx.Err()}}
	}
	return &TaskError{Task: t, Err: &trust.Error{
		Code: trust.DeliveryUnknown, Agent: t.agent.Card().Provenance().Agent, Err: stillSending{ctx.Err()},
		Message: "the message may have arrived, and no task id has come back yet",
		Hint:    "wait on the task's handle, or resume its checkpoint, before sending it again, or the work may be done twice",
	}}
}

// stillSending marks the end of a context whose send goes on.
type stillSending struct{ error }

func (e stillSending) Unwrap() error { return e.error }

func (t *Task) send(ctx context.Context, r *wire.Request, fresh bool) (err error) {
	throttle, message := t.agent.line.link.Load().peer.throttle, r.Message
	if fresh {
		t.begun.Store(true)
		defer func() { throttle.record(err) }()
	}
	if err = throttle.pace(ctx); err == nil && fresh {
		err = throttle.admit(true) // the circuit may have opened while the task was queued
	}
	var link *link
	if err == nil {
		link, err = t.agent.ready(ctx)
	}
	if err == nil {
		err = link.unmet
	}
	if err == nil && fresh {
		t.follower.SetAssurance(link.card.Assurance())
	} else if err == nil {
		err = belowTask(link.card.Assurance(), t.Checkpoint())
	}
	if err == nil && (differs(message.TaskID, t.ID()) || differs(message.ContextID, t.ContextID())) {
		err = fmt.Errorf("%w: the message names another task or context than the one that it replies to", a2a.ErrInvalidParams)
	}
	if err != nil {
		return t.unsent(err, fresh)
	}
	r.Tenant = link.chosen.Tenant
	if err = t.follower.Send(ctx, r); retry.TurnedAway(err) && t.follower.Unsent() {
		return t.unsent(err, fresh)
	}
	return err
}

func differs[T ~string](said, known T) bool { return said != "" && known != "" && said != known }

func (t *Task) unsent(err error, fresh bool) error {
	if fresh {
		return notStarted{typed(err, "")}
	}
	return t.wrap(err)
}

func (t *Task) outcome(s *task.Snapshot) (*task.Completed, error) {
	switch s.State() {
	case task.StateInputRequired:
		return nil, t.wrap(&InputRequired{Task: t, Message: s.Unverified().Message})
	case task.StateAuthRequired:
		return nil, t.wrap(&AuthRequired{Task: t, Message: s.Unverified().Message})
	default:
		return s.Result(), t.wrap(s.Err())
	}
}

func (t *Task) wrap(err error) error {
	if err == nil {
		return nil
	}
	if _, wrapped := errors.AsType[*TaskError](err); wrapped || t.ID() == "" && t.follower.State() != task.StateUnjudged {
		return typed(err, "")
	}
	return &TaskError{Task: t, Err: typed(err, t.ID())}
}

// cancelGrace bounds the request that follows the end of the caller's context.
const cancelGrace = 10 * time.Second

// cancelIfAsked cancels the task at its agent, under CancelWithContext, once ctx has ended a call.
func (t *Task) cancelIfAsked(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil || !t.agent.settings.cancelRemote || t.ID() == "" || errors.As(err, new(stillSending)) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelGrace)
	defer cancel()
	if failed := t.cancel(ctx); failed != nil {
		return errors.Join(err, fmt.Errorf("canceling the task: %w", failed))
	}
	return err
}

// joinSpan returns ctx within the task's span, which lasts until the task ends
// or asks. A further turn's span is a child of the one before.
func (t *Task) joinSpan(ctx context.Context) context.Context {
	observer := t.agent.line.scope.client.observer
	if observer == nil {
		return ctx
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.span != nil {
		ctx = observer.Continue(ctx, t.span)
	}
	if t.endSpan == nil && !t.follower.State().Terminal() {
		ctx, t.endSpan = t.agent.line.Begin(ctx, observe.Task)
		t.span = ctx
	}
	return ctx
}

func (t *Task) finishSpan(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.endSpan != nil {
		t.endSpan(t.follower.Outcome(typed(err, "")))
		t.endSpan = nil
	}
}
