package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// plan is what one call does with a task.
type plan struct {
	message      *a2a.Message
	send, follow bool
	emit         func(streaming.Event) bool
}

func (t *Task) drive(ctx context.Context, p plan) (*task.Completed, error) {
	if t.lease != nil {
		return t.lease.job.drive(ctx, p)
	}
	return t.attempt(ctx, p)
}

// attempt runs a call within what a client adds to following: the throttle, the
// circuit, the trace, and what is owed once the context has ended.
func (t *Task) attempt(ctx context.Context, p plan) (_ *task.Completed, err error) {
	if t.agent.conn.admitted() == nil && !t.state().Terminal() { // how to follow a task depends on the card
		if _, err := t.agent.conn.admit(ctx, nil); err != nil {
			return nil, t.wrap(err)
		}
	}
	first := p.send && t.driver.Unsent()
	if first {
		if err := t.agent.throttle().admit(false); err != nil {
			return nil, t.unsent(err, first)
		}
	}
	if t.agent.settings.cancelRemote {
		finish, _ := t.agent.conn.scope.client.unfinished.add(func() bool { return ctx.Err() != nil })
		defer finish()
	}
	throttle := t.agent.throttle()
	if err := t.takePlace(ctx, throttle); err != nil {
		return nil, t.unsent(t.cancelIfAsked(ctx, err), first)
	}
	defer func() {
		if throttle.tasks == nil || t.placeHolders.Add(-1) > 0 {
			return
		}
		if err == nil && t.state() < task.StateUnjudged {
			t.keep(ctx, throttle)
		} else {
			throttle.release()
		}
	}()

	traced := t.joinSpan(ctx)
	if p.send {
		err = t.sendPastContext(traced, p.message, first)
	}
	if err == nil && t.agent.settings.cancelRemote && t.state() < task.StateUnjudged {
		err = ctx.Err()
	}
	var end machine.Return
	// An answer that ends the task is judged at once, so that a snapshot shows it.
	if err == nil && (p.follow || t.state() >= task.StateUnjudged) {
		if end = t.driver.Follow(traced, p.emit); !errors.Is(end.Err, machine.ErrStopped) {
			err = end.Err
		} else {
			end = machine.Return{}
		}
	}
	if err = t.cancelIfAsked(traced, err); err != nil || p.follow || end.State.Terminal() {
		t.finishSpan(err)
	}
	if err != nil || !p.follow {
		return nil, t.wrap(err)
	}
	return t.outcome(end)
}

// sendPastContext returns soon after ctx ends, though the send may go on.
func (t *Task) sendPastContext(ctx context.Context, message *a2a.Message, first bool) error {
	if err := t.driver.Status().Err(); err != nil {
		return err
	}
	c := t.agent.conn.scope.client
	r, err := t.agent.settings.request(message)
	if err != nil {
		return t.unsent(err, first)
	}
	finish, err := c.unfinished.add(nil)
	if err != nil {
		return t.unsent(err, first)
	}
	if ctx.Done() == nil || c.timeouts.Grace <= binding.Linger {
		defer finish()
		return t.send(ctx, r, first)
	}
	outcome, abandoned, over := make(chan error), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(over)
		defer finish()
		select {
		case outcome <- t.send(ctx, r, first):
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
	if err = (stillSending{ctx.Err()}); t.ID() == "" {
		err = &trust.Error{
			Code: trust.DeliveryUnknown, Agent: t.agent.Card().Provenance().Agent, Err: err,
			Message: "the message may have arrived, and no task id has come back yet",
			Hint:    "wait on the task's handle, or resume its checkpoint, before sending it again, or the work may be done twice",
		}
	}
	return &TaskError{Task: t, Err: err}
}

// stillSending marks the end of a context whose send goes on.
type stillSending struct{ error }

func (e stillSending) Unwrap() error { return e.error }

func (t *Task) send(ctx context.Context, r *wire.Request, first bool) (err error) {
	if first {
		defer func() { t.agent.throttle().record(err) }()
	}
	selected, err := t.clearToSend(ctx, first)
	if err != nil {
		return t.unsent(err, first)
	}
	r.Tenant = selected.chosen.Tenant
	once := selected.card.Once()
	sending := machine.Sending{
		Time: t.agent.conn.scope.client.config.Now(), Assurance: selected.card.Assurance(), Key: once.NewKey(), Window: once.Window,
	}
	if err = t.driver.Send(ctx, r, sending); wire.TurnedAway(err) && t.driver.Unsent() {
		return t.unsent(err, first)
	}
	return err
}

// clearToSend waits for the message's turn, and returns where it is to go.
func (t *Task) clearToSend(ctx context.Context, first bool) (*selection, error) {
	err := t.agent.throttle().pace(ctx)
	if err == nil && first {
		err = t.agent.throttle().admit(true) // the circuit may have opened while the task was queued
	}
	if err != nil {
		return nil, err
	}
	selected, err := t.agent.ready(ctx)
	if err == nil && !first {
		err = belowTask(selected.card.Assurance(), *t.driver.Peek())
	} else if err == nil {
		err = selected.card.CheckCRLs()
	}
	if err != nil {
		return nil, err
	}
	return selected, selected.unmet
}

func (t *Task) unsent(err error, first bool) error {
	if first {
		return notStarted{typed(err, "")}
	}
	return t.wrap(err)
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
	metadata, failed := wire.CopyMetadata(t.agent.settings.metadata)
	if failed == nil {
		failed = t.driver.Once(ctx, machine.Cancel(metadata))
	}
	if failed != nil {
		return errors.Join(err, fmt.Errorf("canceling the task: %w", failed))
	}
	return err
}
