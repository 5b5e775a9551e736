package mcp

import (
	"context"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func (t *Tools) cancel(c *call, args handleArguments) (*sdk.CallToolResult, error) {
	r, err := t.known(c, args.Handle, toRenew)
	if err == nil {
		r, err = t.cancelAtAgent(c, r)
	}
	if err != nil {
		return nil, err
	}
	c.await(r)
	told, err := t.tell(c, r)
	if err != nil {
		return nil, err
	}
	if told.State == stateCanceled || told.State == stateNotSent { // which is what was asked for
		told.Code = ""
	} else {
		told.add("The task has not been canceled.")
	}
	return told.result(), nil
}

// cancelAtAgent returns the run that will have what then became of the task.
func (t *Tools) cancelAtAgent(c *call, r *run) (*run, error) {
	c.watched.Store(r)
	ctx, release := c.bounded()
	defer release()
	if stored, err := t.records.checkpoint(c.ctx, r.record.Handle); err == nil && stored.TaskID == "" && !r.finished() {
		if err := t.records.update(c.ctx, r.record.Handle, func(rec *record) { rec.CancelDue = true }); err != nil {
			return nil, err
		}
		if r.stopSending(); !await(ctx, r.taken) {
			c.notes = append(c.notes, "The agent has yet to name the task, and will be asked to cancel it as soon as it does.")
			return r, nil
		}
	}
	if !await(ctx, r.taken) {
		c.notes = append(c.notes, "The agent could not be reached in time, so call cancel_task again.")
		return r, nil
	}
	if r.task == nil || r.task.ID() == "" || r.task.Snapshot().State().Terminal() {
		return r, nil
	}
	seen, err := r.task.Cancel(ctx)
	switch {
	case errors.Is(err, a2a.ErrTaskNotCancelable): // it may have ended just now
		c.notes = append(c.notes, "The agent says that the task can't be canceled.")
	case err != nil:
		return nil, &misuse{t.explain(err).code, "The agent has not confirmed the cancellation, so the task may still be running."}
	case seen.State().Terminal():
		c.await(r) // which may have finished with a question from before
	}
	return t.follow(r.record, toRenew)
}

// cancelIfAsked makes a cancellation that came before the agent had named the task. It stays due until the agent has answered.
func (t *Tools) cancelIfAsked(ctx context.Context, r *run) error {
	rec, err := t.records.load(ctx, r.record.Handle)
	if err != nil || !rec.CancelDue {
		return err
	}
	if r.task.ID() != "" {
		if _, err := r.task.Cancel(ctx); err != nil && !errors.Is(err, a2a.ErrTaskNotCancelable) {
			t.config.Logger.Warn("a task could not be canceled", "agent", r.agent.name, "handle", rec.Handle, "error", err.Error())
			return nil
		}
	}
	return t.records.update(ctx, rec.Handle, func(rec *record) { rec.CancelDue = false })
}
