package agenttest

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// Release lets a task that was told to "hold" complete. It may come before the task does.
func (a *Agent) Release(id a2a.TaskID) { a.script.hold(id).release() }

// script is the default executor.
type script struct {
	holds sync.Map // a2a.TaskID to *hold
}

type hold struct {
	released chan struct{}
	release  func()
}

func (s *script) hold(id a2a.TaskID) *hold {
	released := make(chan struct{})
	held, _ := s.holds.LoadOrStore(id, &hold{released, sync.OnceFunc(func() { close(released) })})
	return held.(*hold)
}

func (s *script) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		var word, argument string
		if call.StoredTask == nil {
			word, argument, _ = strings.Cut(call.Message.Parts[0].Text(), " ")
		}
		if word == "reply" {
			reply := a2a.NewMessage(a2a.MessageRoleAgent, call.Message.Parts...)
			reply.ContextID = call.ContextID
			yield(reply, nil)
			return
		}
		if call.StoredTask == nil && !yield(a2a.NewSubmittedTask(call, call.Message), nil) {
			return
		}
		if yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateWorking, nil), nil) {
			if end := s.work(ctx, call, word, argument, yield); end != nil {
				yield(end, nil)
			}
		}
	}
}

// work yields the artifact, and returns the status that ends the turn, if it gets that far.
func (s *script) work(
	ctx context.Context, call *a2asrv.ExecutorContext, word, argument string, yield func(a2a.Event, error) bool,
) a2a.Event {
	saying := func(state a2a.TaskState, text string) a2a.Event {
		return a2a.NewStatusUpdateEvent(call, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart(text)))
	}
	emit := func(appended bool, parts ...*a2a.Part) bool {
		update := a2a.NewArtifactUpdateEvent(call, "answer", parts...)
		update.Append = appended
		return yield(update, nil)
	}
	completed := func() a2a.Event { return a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil) }

	switch word {
	case "ask":
		return saying(a2a.TaskStateInputRequired, "What else?")
	case "fail":
		return saying(a2a.TaskStateFailed, "Failed, as asked.")
	case "chunks":
		n, err := strconv.Atoi(argument)
		if err != nil {
			return saying(a2a.TaskStateRejected, fmt.Sprintf("Expected a number of chunks, found %.40q.", argument))
		}
		for i := range n {
			if !emit(i > 0, a2a.NewTextPart(strconv.Itoa(i)+" ")) {
				return nil
			}
		}
		return completed()
	case "hold":
		select {
		case <-s.hold(call.TaskID).released:
		case <-ctx.Done():
			return nil
		}
	}
	if !emit(false, call.Message.Parts...) {
		return nil
	}
	return completed()
}

func (s *script) Cancel(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return a2asrv.AgentExecutorFunc(s.Execute).Cancel(ctx, call)
}

// supervised counts an executor's runs, and ends them with the agent: a2a-go
// detaches them from the request.
type supervised struct {
	a2asrv.AgentExecutor
	lifetime context.Context
	counts   *counts
}

func (s *supervised) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		s.counts.execution(call.Message.ID)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.lifetime, cancel)()
		for event, err := range s.AgentExecutor.Execute(ctx, call) {
			if !yield(event, err) {
				return
			}
		}
		// a2a-go would wait for ever for the final event of an executor that was stopped.
		if err := s.lifetime.Err(); err != nil {
			yield(nil, err)
		}
	}
}

func (s *supervised) Cleanup(ctx context.Context, call *a2asrv.ExecutorContext, result a2a.SendMessageResult, err error) {
	if cleaner, ok := s.AgentExecutor.(a2asrv.AgentExecutionCleaner); ok {
		cleaner.Cleanup(ctx, call, result, err)
	}
}
