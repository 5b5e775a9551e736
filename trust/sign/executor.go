package sign

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/log"

	"github.com/a2agate/a2agate/internal/profile"
)

const (
	// requestsKey holds a task's request digests in its metadata, between turns.
	// Stored tasks have it, so it never changes.
	requestsKey = profile.ExtensionURI + ":requests"
	// arrivalKey carries a request's digest from the interceptor to the executor. It
	// travels in the request, which alone crosses a cluster's work queue.
	arrivalKey = profile.ExtensionURI + ":request"
)

// executor seals before a2a-go stores or broadcasts, so that every reader of a
// task, a webhook included, gets the one seal.
type executor struct {
	inner  a2asrv.AgentExecutor
	signer *Signer

	mu    sync.Mutex
	turns map[a2a.TaskID]*turn
}

// turn is shared by an execution and a Cancel that overlaps it, since a2a-go
// feeds both into one task.
type turn struct {
	users map[*a2asrv.ExecutorContext]bool // guarded by executor.mu

	mu      sync.Mutex // held while events are handed on, so that they are stored in the order hashed
	sealer  *Sealer
	unsaved bool // the task's metadata lacks a request
}

func (e *executor) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return e.run(ctx, call, e.inner.Execute)
}

func (e *executor) Cancel(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return e.run(ctx, call, e.inner.Cancel)
}

// Cleanup ends a turn. The end of the events would be too soon: some may still
// be queued, and the store behind the hashes.
func (e *executor) Cleanup(ctx context.Context, call *a2asrv.ExecutorContext, result a2a.SendMessageResult, err error) {
	e.mu.Lock()
	if t := e.turns[call.TaskID]; t != nil {
		if delete(t.users, call); len(t.users) == 0 {
			delete(e.turns, call.TaskID)
		}
	}
	e.mu.Unlock()
	if cleaner, ok := e.inner.(a2asrv.AgentExecutionCleaner); ok {
		cleaner.Cleanup(ctx, call, result, err)
	}
}

func (e *executor) run(ctx context.Context, call *a2asrv.ExecutorContext, produce a2asrv.AgentExecutorFunc) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		t := e.join(call)
		if err := t.open(e.signer, call); err != nil {
			yield(nil, err)
			return
		}
		for event, err := range produce(ctx, call) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !t.pass(ctx, event, yield) {
				return
			}
		}
	}
}

func (e *executor) join(call *a2asrv.ExecutorContext) *turn {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.turns[call.TaskID]
	if t == nil {
		t = &turn{users: map[*a2asrv.ExecutorContext]bool{}}
		e.turns[call.TaskID] = t
	}
	t.users[call] = true
	return t
}

// open takes up what earlier turns left in the store, and this turn's request.
func (t *turn) open(signer *Signer, call *a2asrv.ExecutorContext) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sealer == nil {
		if t.sealer, err = resume(signer, call); err != nil {
			return err
		}
	}
	if call.Message == nil { // a Cancel
		return nil
	}
	request, ok := call.Metadata[arrivalKey].(string)
	if !ok { // an interceptor replaced the request
		if request, err = RequestDigest(call.Message); err != nil {
			return err
		}
	}
	call.Metadata = unreserved(call.Metadata)
	t.sealer.Requests = append(t.sealer.Requests, request)
	t.unsaved = true
	return nil
}

func resume(signer *Signer, call *a2asrv.ExecutorContext) (*Sealer, error) {
	var named a2a.TaskInfo
	if call.Message != nil {
		named = call.Message.TaskInfo()
	}
	sealer, err := signer.Sealer(call.Tenant, named)
	if err != nil || call.StoredTask == nil {
		return sealer, err
	}
	if _, err := sealer.Next(call.StoredTask); err != nil {
		return nil, err
	}
	sealer.Requests = storedRequests(call.StoredTask)
	return sealer, nil
}

func storedRequests(task *a2a.Task) (requests []string) {
	stored, _ := task.Metadata[requestsKey].([]any)
	for _, request := range stored {
		if request, ok := request.(string); ok {
			requests = append(requests, request)
		}
	}
	return requests
}

// pass hands on what stands for one of the agent's events, and reports whether
// the turn goes on.
func (t *turn) pass(ctx context.Context, event a2a.Event, yield func(a2a.Event, error) bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	// a2a-go stores a first snapshot without the materializer, which restores
	// empty values. Updates go through it.
	if task, ok := event.(*a2a.Task); ok && !t.sealer.begun && holdsEmpty(task) {
		bare := &a2a.Task{ID: task.ID, ContextID: task.ContextID, History: task.History, Status: a2a.TaskStatus{State: a2a.TaskStateSubmitted}}
		if !t.emit(ctx, bare, yield) {
			return false
		}
	}
	return t.emit(ctx, event, yield)
}

func (t *turn) emit(ctx context.Context, event a2a.Event, yield func(a2a.Event, error) bool) bool {
	stored := t.sealer.begun
	events, err := t.sealer.Next(event)
	if err != nil {
		yield(t.refuse(ctx, err, stored))
		return false
	}
	for _, event := range events {
		t.save(event)
		if !yield(event, nil) {
			return false
		}
	}
	return true
}

// save writes the requests on the turn's first event whose metadata a store keeps.
func (t *turn) save(event a2a.Event) {
	switch event.(type) {
	case *a2a.Task, *a2a.TaskStatusUpdateEvent:
		if t.unsaved {
			requests := make([]any, len(t.sealer.Requests))
			for i, request := range t.sealer.Requests {
				requests[i] = request
			}
			event.SetMeta(requestsKey, requests)
			t.unsaved = false
		}
	}
}

// refuse ends a task that can't be sealed. a2a-go would fail a stored task for an
// error without telling the caller why.
func (t *turn) refuse(ctx context.Context, cause error, stored bool) (a2a.Event, error) {
	log.Error(ctx, "a result could not be sealed", cause)
	if !errors.Is(cause, a2a.ErrInvalidAgentResponse) {
		cause = ErrKeyFailed
	}
	if !stored {
		return nil, cause
	}
	reason := a2a.NewMessageForTask(a2a.MessageRoleAgent, t.sealer.task, a2a.NewTextPart(cause.Error()))
	return a2a.NewStatusUpdateEvent(t.sealer.task, a2a.TaskStateFailed, reason), nil
}
