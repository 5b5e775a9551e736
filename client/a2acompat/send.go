package a2acompat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/lastreply"
	"github.com/a2agate/a2agate/task"
)

// turn is one call's hold on a task, until the task ends or asks.
type turn struct {
	*client.Task
	record *record
	shown  *chunks
	// release comes before the caller gets the last word, to which it may reply.
	release func()
}

var errFollowed = fmt.Errorf("%w: another call is following the task: send once that has ended", a2a.ErrUnsupportedOperation)

func (t *transport) SendMessage(ctx context.Context, p params, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	config := configOf(req)
	// Only a copy of the task has its history, which a stream leaves behind.
	wantsHistory := config.HistoryLength != nil && *config.HistoryLength > 0 && !t.signs()
	// A later message returns early only on a stream.
	first := req.Message != nil && req.Message.TaskID == ""
	var more []client.CallOption
	if config.ReturnImmediately && first || !config.ReturnImmediately && wantsHistory {
		more = append(more, client.WithoutStreaming())
	}
	turn, err := t.send(ctx, p, req, more...)
	if err != nil {
		return nil, err
	}
	defer turn.release()
	switch {
	case !config.ReturnImmediately:
		_, err = turn.Wait(ctx)
	case !lastreply.Answered(turn.Checkpoint()): // the task still shows the question
		for _, err = range turn.Events(ctx) {
			break
		}
	}
	s, err := turn.outcome(err)
	if err != nil {
		return nil, err
	}
	result := t.present(s)
	// a2a-go's server ignores the length on a send.
	if shown, isTask := result.(*a2a.Task); isTask && config.HistoryLength != nil {
		shown.History = shown.History[max(len(shown.History)-max(*config.HistoryLength, 0), 0):]
	}
	return result, nil
}

func configOf(req *a2a.SendMessageRequest) *a2a.SendMessageConfig {
	return cmp.Or(req.Config, new(a2a.SendMessageConfig))
}

// send returns once the agent has taken the message.
func (t *transport) send(ctx context.Context, p params, req *a2a.SendMessageRequest, more ...client.CallOption) (*turn, error) {
	options, err := t.options(p, req.Tenant)
	if err != nil {
		return nil, err
	}
	if req.Message == nil {
		return nil, fmt.Errorf("%w: the request has no message", a2a.ErrInvalidParams)
	}
	config := configOf(req)
	options = withHistory(append(options, more...), config.HistoryLength)
	if config.AcceptedOutputModes != nil {
		options = append(options, client.WithOutputModes(config.AcceptedOutputModes...))
	}
	if config.PushConfig != nil {
		options = append(options, client.WithPushConfig(config.PushConfig))
	}
	if req.Metadata != nil {
		options = append(options, client.WithMetadata(req.Metadata))
	}

	r := t.find(req.Message.TaskID)
	if !r.followers.CompareAndSwap(0, 1) {
		return nil, errFollowed
	}
	handle, err := t.deliver(ctx, r, req.Message, options)
	if err != nil {
		r.followers.Add(-1)
		return nil, err
	}
	return t.newTurn(handle, r, &r.shown), nil
}

// deliver sends a message, unless a call that was cut short has delivered the same reply.
func (t *transport) deliver(ctx context.Context, r *record, message *a2a.Message, options []client.CallOption) (*client.Task, error) {
	from := r.kept.Load()
	reply := lastreply.New(message, from)
	if options = append(options, t.saving(r, reply)); from == nil {
		return t.agent.Start(ctx, reply.Message(), options...)
	}
	handle, err := t.agent.Resume(from.Checkpoint, options...)
	if err != nil {
		return nil, err
	}
	// A caller who sends after being told that a reply is lost asks for that risk.
	if err = reply.Next(ctx, handle, from.Lost); err == nil {
		return handle, handle.Reply(ctx, reply.Message())
	}
	switch handle.Close(); {
	case errors.Is(err, lastreply.ErrMovedOn):
		err = fmt.Errorf("%w: %w: get the task first", a2a.ErrUnsupportedOperation, err)
	case errors.Is(err, lastreply.ErrDelivered): // a new handle has yet to report any question
		if handle, err = t.join(message.TaskID, from, options); err == nil {
			_, err = handle.Get(ctx)
		}
	}
	return handle, err
}

// newTurn takes over one count of the record's followers.
func (t *transport) newTurn(handle *client.Task, r *record, shown *chunks) *turn {
	return &turn{Task: handle, record: r, shown: shown, release: sync.OnceFunc(func() {
		handle.Close()
		t.forgetEnded(handle.Snapshot())
		shown.endTurn()
		r.followers.Add(-1)
	})}
}

// outcome turns back into states the errors that A2A has states for. A refused
// direct reply stays an error, having no task to fail.
func (t *turn) outcome(err error) (task.Snapshot, error) {
	s := t.Snapshot()
	switch {
	case s.Err() != nil && s.ID() == "":
		return s, s.Err()
	case s.State().Terminal() || errors.As(err, new(*client.InputRequired)) || errors.As(err, new(*client.AuthRequired)):
		err = nil
	}
	if err == nil {
		t.record.markShown(t.record.kept.Load(), t.Task) // no other call sends while this one follows
	}
	return s, err
}
