//go:build unix

package main

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/trust/sign"
)

// agent answers each workload, and seals the answer. It keeps no tasks.
type agent struct {
	a2asrv.RequestHandler // no workload calls the rest
	signer                *sign.Signer
	prepared              recent[[]a2a.Event]
}

// named returns the zero workload for a name that none has.
func named(name string) workload {
	for _, w := range slices.Concat(headline, shapes, sizes, []workload{idle}) {
		if w.name == name {
			return w
		}
	}
	return workload{}
}

func (a *agent) events(w workload, request *a2a.Message) (sealed []a2a.Event) {
	now := time.Now()
	task := &a2a.Task{ID: a2a.NewTaskID(), ContextID: a2a.NewContextID(), Status: a2a.TaskStatus{State: a2a.TaskStateWorking, Timestamp: &now}}
	for range w.history {
		task.History = append(task.History, a2a.NewMessageForTask(a2a.MessageRoleUser, task, text(120)()...))
	}
	events := []a2a.Event{task}
	for i := range w.chunks {
		events = append(events, a2a.NewArtifactUpdateEvent(task, "report", a2a.NewTextPart(token(i))))
	}
	switch {
	case w.name == idle.name:
		caughtUp := a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(idle.name))
		events = append(events, a2a.NewStatusUpdateEvent(task, a2a.TaskStateWorking, caughtUp))
	case w.chunks > 0:
		events = append(events, a2a.NewStatusUpdateEvent(task, a2a.TaskStateCompleted, nil))
	default:
		task.Status.State, task.Artifacts = a2a.TaskStateCompleted, []*a2a.Artifact{{ID: "report", Parts: w.result()}}
	}
	sealer := must(a.signer.Sealer("", a2a.TaskInfo{}))
	sealer.Requests = []string{must(sign.RequestDigest(request))}
	for _, event := range events {
		sealed = append(sealed, must(sealer.Next(event))...)
	}
	return sealed
}

func (a *agent) answer(request *a2a.Message) []a2a.Event {
	return a.prepared.get(request.ID, func() []a2a.Event { return a.events(named(request.Parts[0].Text()), request) })
}

func (a *agent) SendMessage(_ context.Context, r *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	return a.answer(r.Message)[0].(*a2a.Task), nil
}

func (a *agent) SendStreamingMessage(_ context.Context, r *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for _, event := range a.answer(r.Message) {
			if !yield(event, nil) {
				return
			}
		}
	}
}

// ListTasks takes the workload's name for a context.
func (a *agent) ListTasks(_ context.Context, r *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	w, page := named(r.ContextID), new(a2a.ListTasksResponse)
	for range w.listed {
		page.Tasks = append(page.Tasks, a.events(w, w.message())[0].(*a2a.Task))
	}
	return page, nil
}
