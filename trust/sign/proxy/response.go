package proxy

import (
	"context"
	"errors"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// response seals one answer of the upstream's, and passes it to its caller an event at a time.
type response struct {
	*Proxy
	sealer *sign.Sealer
	task   a2a.TaskInfo
	// opening is the request that began the task, where this is the answer to it.
	opening string
	// direct says that this is a direct reply to a send.
	direct, begun bool
	// request is the one that this is the answer to, if any. workedOn is that too, once
	// the task has been seen at work, so that a question which follows is a new one.
	request, workedOn string

	heard hearing
	// cutsHistory says that a copy of the task may lack some of its history.
	cutsHistory bool
}

func (p *Proxy) newResponse(tenant string, named a2a.TaskInfo) (*response, error) {
	sealer, err := p.signer.Sealer(tenant, named)
	return &response{Proxy: p, sealer: sealer, task: named}, err
}

// identify learns from a send's first event what it is an answer to.
func (r *response) identify(first a2a.Event, turn *ledger.Turn) error {
	answered := first.TaskInfo()
	_, r.direct = first.(*a2a.Message)
	r.request = turn.Request
	switch {
	case r.task.TaskID != "" && (answered.TaskID == "" || answered.TaskID == r.task.TaskID):
	case answered.TaskID == "" && !r.direct:
		return fmt.Errorf("%w: expected the first event to name its task", a2a.ErrInvalidAgentResponse)
	case r.direct || turn.Opened:
		r.opening, r.task = turn.Request, answered
	default:
		r.task = answered
	}
	return nil
}

// stream passes on events until the task is over or either side stops.
func (r *response) stream(ctx context.Context, events ledger.Events, yield func(a2a.Event, error) bool) {
	for event, err := range events {
		var served []a2a.Event
		if err == nil {
			served, err = r.pass(ctx, event)
		}
		if err != nil {
			r.interrupt(ctx, err, yield)
			return
		}
		for _, event := range served {
			if !yield(callOf(ctx).chunks.swap(event), nil) {
				return
			}
		}
	}
}

// interrupt ends a stream. One that broke is passed on as broken, so that its
// caller resumes it.
func (r *response) interrupt(ctx context.Context, err error, yield func(a2a.Event, error) bool) {
	err = r.explain(ctx, err)
	if _, fault := errors.AsType[*faultError](err); fault && r.begun {
		callOf(ctx).broken.Store(true)
	} else {
		yield(nil, err)
	}
}

// pass returns what to serve for one of the upstream's events.
func (r *response) pass(ctx context.Context, event a2a.Event) (_ []a2a.Event, err error) {
	if id := event.TaskInfo().TaskID; id != "" && id != r.task.TaskID {
		return nil, fmt.Errorf("%w: expected an event of task %.80q, found one of %.80q", a2a.ErrInvalidAgentResponse, r.task.TaskID, id)
	}
	switch status := ledger.StatusOf(event); {
	case r.direct || status.State == a2a.TaskStateCompleted:
		event, r.sealer.Requests, err = r.finalEvent(ctx, event)
	case ledger.IsQuestion(status):
		r.sealer.Requests, err = r.ledger.Asked(ctx, r.taskOf(event), status, r.workedOn)
	case status.State == a2a.TaskStateWorking:
		r.workedOn = r.request
	}
	if err != nil {
		return nil, err
	}
	r.heard.take(event, r.config.MaxBytes)
	served, err := r.sealer.Next(event)
	if err != nil {
		return nil, fmt.Errorf("task %.80q can't be sealed: %w", r.task.TaskID, err)
	}
	r.begun = true
	return served, nil
}

// finalEvent returns the event to end on, and the requests to seal it for: none,
// where it may not be sealed.
func (r *response) finalEvent(ctx context.Context, event a2a.Event) (a2a.Event, []string, error) {
	if r.direct && r.opening != "" {
		return event, []string{r.opening}, nil
	}
	requests, err := r.ledger.Requests(ctx, r.taskOf(event))
	_, snapshot := event.(*a2a.Task)
	whole := snapshot && !r.begun || len(requests) == 1 && requests[0] == r.opening
	if r.direct || len(requests) == 0 {
		return event, requests, err
	}
	if whole {
		return event, requests, r.findAnswer(ctx, event, r.begun)
	}
	// This stream joined late, and a seal over part of a result could pass for all of it.
	task, err := r.upstream.task(ctx, &wire.Request{Op: wire.GetTask, TaskID: r.task.TaskID, HistoryLength: new(0)})
	if r.cutsHistory = true; err == nil && task.Status.State == a2a.TaskStateCompleted {
		err = r.findAnswer(ctx, task, false)
	}
	if err != nil || task.Status.State != a2a.TaskStateCompleted {
		r.config.Logger.WarnContext(ctx, "a stream ends unsealed, because its completed task can't be read", "task", r.task.TaskID, "error", err)
		return event, nil, nil
	}
	return task, requests, nil
}

func (r *response) taskOf(event a2a.Event) a2a.TaskInfo {
	return a2a.TaskInfo{TaskID: r.task.TaskID, ContextID: event.TaskInfo().ContextID}
}
