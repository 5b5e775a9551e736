package streaming

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

var (
	errBusy = errors.New("the task is being followed: reply once Wait or Events has returned")
	errNoID = fmt.Errorf("%w: it named no task to follow", a2a.ErrInvalidAgentResponse)
	errOver = fmt.Errorf("%w: the task has completed; start another in its context", a2a.ErrUnsupportedOperation)
	// ErrNothingSent is the outcome of a task whose first message was never taken.
	ErrNothingSent = errors.New("no message has been delivered, so there is no task")
)

func unexpected(op wire.Op, expected string) error {
	return fmt.Errorf("%w: expected %s in answer to %v", a2a.ErrInvalidAgentResponse, expected, op)
}

// Send delivers r's message, which it owns, at most once. It returns when the
// agent has answered or, where the task is known, when the answer is lost: what
// became of the message is then for Follow to find.
func (f *Follower) Send(ctx context.Context, r *wire.Request) error {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	default:
		return errBusy
	}
	m := r.Message
	entry, err := f.describe(m)
	if err != nil {
		return binding.Unsent(err)
	}
	if due, err := f.due(ctx, m, entry); !due {
		return err
	}
	m.TaskID, m.ContextID = f.machine.ID(), f.Status().ContextID()
	undo := f.enter(r, entry)
	if err := f.save(ctx); err != nil {
		undo()
		return binding.Unsent(err)
	}
	if f.machine.State().Interrupted() {
		f.drop(false)
	}
	f.lose()
	f.lastSaid.Store(nil)
	f.position = position{polls: f.position.polls, question: mark(f.Status())}
	f.naming.Store(m.TaskID == "")

	first, err := f.deliver(ctx, r)
	switch {
	case err == nil:
		f.update((*Checkpoint).arrive)
		return f.answered(ctx, r, first)
	case retry.TurnedAway(err):
		undo()
		f.position.doubted = m.TaskID != ""
		return errors.Join(err, f.save(ctx))
	}
	return f.unanswerable(ctx, first, err)
}

// unanswerable handles a send that may have arrived, and whose answer was an
// error, or was lost, or could be read only as far as partial.
func (f *Follower) unanswerable(ctx context.Context, partial a2a.Event, err error) error {
	f.gaps.Store(true)
	f.setWhole(false)
	if partial != nil && f.machine.ID() == "" {
		err = errors.Join(err, f.machine.Identify(partial.TaskInfo()), f.save(ctx))
	}
	answer, answered := errors.AsType[*wire.Error](err)
	_, network := errors.AsType[*retry.NetworkError](err)
	_, tooLarge := errors.AsType[*limit.Error](err)
	switch {
	case tooLarge, answered && (answer.Accepted() || answer.Code != 0 && !retry.Transient(err)):
		return err // it says what happened, though the work may have begun
	case f.machine.ID() == "":
		return f.deliveryUnknown(err)
	case answered || network:
		return ctx.Err()
	}
	return err
}

// describe returns what the checkpoint, and so the gate, will know a message by.
func (f *Follower) describe(m *a2a.Message) (entry Request, err error) {
	entry = Request{MessageID: m.ID, Uncertain: true}
	if f.signs() {
		if err = wire.Exact(m.Parts, m.Metadata); err == nil {
			entry.Digest, err = digest.Request(m)
		}
	}
	return entry, err
}

// due reports whether a message is to be sent. One that the task already has is
// not, and that is no error: a caller who resumes may simply say it all again.
func (f *Follower) due(ctx context.Context, m *a2a.Message, entry Request) (bool, error) {
	if f.recall(); f.Status().Err() != nil {
		return false, f.Status().Err()
	}
	c := f.Checkpoint()
	i := slices.IndexFunc(c.Requests, func(sent Request) bool { return sent.MessageID == m.ID })
	if i >= 0 && c.Requests[i].Digest != "" && entry.Digest != "" && c.Requests[i].Digest != entry.Digest {
		return false, binding.Unsent(fmt.Errorf("message %.100q was already sent with other content: give each message an id of its own", m.ID))
	}
	if entry.Digest != "" {
		f.mu.Lock()
		f.messages = append(slices.DeleteFunc(f.messages, func(held *a2a.Message) bool { return held.ID == m.ID }), m)
		f.mu.Unlock()
	}
	had := func() bool { return i >= 0 && (i < len(c.Requests)-1 || !f.Checkpoint().Lost) }
	// After a resume, only a look at the task tells what is being replied to.
	if resumed := len(c.Requests) > 0 && f.machine.State() == task.StateUnknown; resumed && c.TaskID == "" {
		return false, f.deliveryUnknown(nil)
	} else if resumed && !had() {
		if err := f.look(ctx); err != nil {
			return false, binding.Unsent(err)
		}
	}
	switch status := f.Status(); {
	case status.Err() != nil:
		return false, errors.Join(status.Err(), f.settle(ctx))
	case had():
		return false, nil
	case status.State() >= task.StateUnjudged:
		return false, errOver
	}
	return true, nil
}

// enter records a message as about to be sent, and returns how to take that back.
func (f *Follower) enter(r *wire.Request, entry Request) (undo func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m, before, c := r.Message, f.record, &f.record
	c.Requests = slices.DeleteFunc(slices.Clone(c.Requests), func(lost Request) bool { return lost.MessageID == m.ID })
	c.Requests, c.Tenant, c.Lost = append(c.Requests, entry), r.Tenant, false
	if c.FirstSent.IsZero() {
		c.FirstSent = f.Now().UTC()
	}
	if m.TaskID != "" {
		f.whole, c.Unanswered, c.Question = false, true, mark(f.machine.Status())
		c.TaskID, c.ContextID = m.TaskID, m.ContextID
	}
	if f.Receiver != nil && c.PushID == "" {
		c.PushID = rand.Text()
	}
	return func() {
		f.update(func(c *Checkpoint) { *c = before })
		f.Ledger.withdraw(f.known(), m.ID)
	}
}

func (f *Follower) deliver(ctx context.Context, r *wire.Request) (a2a.Event, error) {
	r.HistoryLength = f.HistoryLength
	if f.Receiver != nil {
		r.Push = f.Receiver.config(f.pushID())
	}
	if f.streams() {
		r.Op = wire.SendStreaming
		return f.open(ctx, r)
	}
	// Not waiting for the work is how a new task's id is learned before a fault
	// can lose it. A later turn has the id, and an early answer to it could be
	// the question that it has just answered.
	r.Op, r.ReturnImmediately = wire.Send, !f.Block && (r.Message.TaskID == "" || f.Receiver != nil)
	reply, err := f.Source.Call(ctx, r)
	if err == nil && reply.Event == nil {
		err = unexpected(r.Op, "a task or a message")
	}
	return reply.Event, err
}

// answered takes the first thing that the agent said to a message.
func (f *Follower) answered(ctx context.Context, r *wire.Request, first a2a.Event) error {
	var err error
	m, direct := first.(*a2a.Message)
	switch t, isTask := first.(*a2a.Task); {
	case direct && f.working(): // the message only acknowledges the reply
		f.update((*Checkpoint).answer)
		f.gaps.Store(true)
		err = f.refuseForeign(ctx, f.machine.Identify(m.TaskInfo()))
	case direct && (f.stream == nil || m.Role != a2a.MessageRoleUser):
		f.setWhole(true)
		err = f.refuseForeign(ctx, f.machine.Apply(m))
	case f.stream != nil:
		err = f.take(ctx, first, nil)
		// Without the id, nothing could be saved, canceled or resumed.
		for err == nil && f.stream != nil && f.machine.ID() == "" && f.machine.State() < task.StateInputRequired {
			err = f.next(ctx, nil)
		}
	case isTask:
		f.position.polled = true
		err = f.takeCopy(ctx, t, !r.ReturnImmediately)
	default:
		f.gaps.Store(true)
		f.setWhole(false)
		err = f.take(ctx, first, nil)
	}
	f.register()
	if err != nil {
		f.lose()
		return errors.Join(err, f.save(ctx))
	}
	return f.settle(ctx)
}

func (f *Follower) working() bool {
	state := f.machine.State()
	return state == task.StateSubmitted || state == task.StateWorking
}

func (f *Follower) deliveryUnknown(cause error) error {
	return &trust.Error{
		Code: trust.DeliveryUnknown, Agent: f.Source.Admitted().Provenance().Agent, Err: cause,
		Message: "the message may have arrived, and no task id came back",
		Hint:    "find out from the agent before sending it again, or the work may be done twice",
	}
}
