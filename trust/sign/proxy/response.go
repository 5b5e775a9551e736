package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign"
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
}

func (p *Proxy) newResponse(tenant string, named a2a.TaskInfo) (*response, error) {
	sealer, err := p.signer.Sealer(tenant, named)
	return &response{Proxy: p, sealer: sealer, task: named}, err
}

// forward sends a user's message, and returns once the ledger knows its fate.
func (r *response) forward(ctx context.Context, request string, req *wire.Request) (a2a.Event, binding.Stream, error) {
	var turn *pendingTurn
	if r.task.TaskID != "" {
		var err error
		if turn, err = r.ledger.recordTurn(r.task.TaskID, request); err != nil {
			return nil, nil, binding.Unsent(fmt.Errorf("recording a request: %w", err))
		}
	}
	first, rest, err := r.upstream.open(ctx, req)
	switch {
	case turn == nil:
	case wire.TurnedAway(err):
		if err := r.ledger.withdraw(turn); err != nil {
			return nil, nil, fmt.Errorf("withdrawing a request: %w", err)
		}
	default: // taken, or perhaps taken: a seal that left it out could be a lie
		r.ledger.confirm(turn)
	}
	if err != nil {
		return nil, nil, err
	}

	answered := first.TaskInfo()
	_, r.direct = first.(*a2a.Message)
	switch {
	case r.task.TaskID != "" && (answered.TaskID == "" || answered.TaskID == r.task.TaskID):
	case r.direct:
		r.opening, r.task = request, answered
	case answered.TaskID == "":
		err = fmt.Errorf("%w: expected the first event to name its task", a2a.ErrInvalidAgentResponse)
	default:
		r.task = answered
		var fresh bool
		if fresh, err = r.ledger.open(answered, request); err != nil {
			err = fmt.Errorf("recording task %.80q: %w", answered.TaskID, err)
		} else if fresh {
			r.opening = request
		}
	}
	if err != nil && rest != nil {
		rest.Close(false)
	}
	return first, rest, err
}

// stream passes on events until the task is over or either side stops.
func (r *response) stream(ctx context.Context, event a2a.Event, rest binding.Stream, yield func(a2a.Event, error) bool) {
	finished := false
	defer func() { rest.Close(finished) }()
	for {
		finished = r.direct || stateOf(event).Terminal()
		served, err := r.pass(ctx, event)
		for _, event := range served {
			if !yield(callOf(ctx).chunks.swap(event), nil) {
				return
			}
		}
		if err == nil && !finished {
			event, err = rest.Next()
		}
		if err == io.EOF || err == nil && finished { //nolint:errorlint // a wrapped EOF is a broken body
			return
		}
		if err != nil {
			r.interrupt(ctx, err, yield)
			return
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
	if r.direct || stateOf(event) == a2a.TaskStateCompleted {
		if event, r.sealer.Requests, err = r.finalEvent(ctx, event); err != nil {
			return nil, err
		}
	}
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
	requests, err := r.ledger.requests(ctx, a2a.TaskInfo{TaskID: r.task.TaskID, ContextID: event.TaskInfo().ContextID})
	_, snapshot := event.(*a2a.Task)
	whole := r.direct || snapshot && !r.begun || len(requests) == 1 && requests[0] == r.opening
	if whole || len(requests) == 0 {
		return event, requests, err
	}
	// This stream joined late, and a seal over part of a result could pass for all of it.
	task, err := r.upstream.task(ctx, &wire.Request{Op: wire.GetTask, TaskID: r.task.TaskID, HistoryLength: new(0)})
	if err != nil || task.Status.State != a2a.TaskStateCompleted {
		r.config.Logger.WarnContext(ctx, "a stream ends unsealed, because its completed task can't be read", "task", r.task.TaskID, "error", err)
		return event, nil, nil
	}
	return task, requests, nil
}

func stateOf(event a2a.Event) a2a.TaskState {
	switch event := event.(type) {
	case *a2a.Task:
		return event.Status.State
	case *a2a.TaskStatusUpdateEvent:
		return event.Status.State
	}
	return a2a.TaskStateUnspecified
}
