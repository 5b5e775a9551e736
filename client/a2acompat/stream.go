package a2acompat

import (
	"context"
	"iter"
	"reflect"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/lastreply"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
)

func (t *transport) SendStreamingMessage(ctx context.Context, p params, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return t.stream(ctx, func(options ...client.CallOption) (*turn, error) { return t.send(ctx, p, req, options...) })
}

func (t *transport) SubscribeToTask(ctx context.Context, p params, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return t.stream(ctx, func(more ...client.CallOption) (*turn, error) {
		options, err := t.options(p, req.Tenant)
		if err != nil {
			return nil, err
		}
		r := t.find(req.ID)
		r.followers.Add(1)
		handle, err := t.join(req.ID, r.kept.Load(), append(options, more...))
		if err == nil {
			_, err = handle.Get(ctx)
		}
		if err != nil {
			r.followers.Add(-1)
			return nil, err
		}
		return t.newTurn(handle, r, new(chunks)), nil
	})
}

// stream yields a turn in the order of an A2A stream: the task, its updates, and
// the status that ends the turn. A turn that is over at once is its task alone.
func (t *transport) stream(ctx context.Context, begin func(...client.CallOption) (*turn, error)) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		var options []client.CallOption
		live := !t.signs()
		if live {
			options = append(options, client.WithUnverifiedChunks())
		}
		turn, err := begin(options...)
		if err != nil {
			yield(nil, err)
			return
		}
		defer turn.release()

		first, err := turn.outcome(nil)
		switch state := first.State(); {
		case err != nil:
			yield(nil, err)
		case state.Terminal() || state.Interrupted() && lastreply.Answered(turn.Checkpoint()):
			turn.release()
			yield(t.present(first), nil)
		default:
			opening := t.presentTask(first)
			// The artifacts follow as chunks.
			opening.Status, opening.Artifacts = t.underWay(state, opening.Status), nil
			if state.Interrupted() {
				opening.Status.Message = nil // the question that has just been answered
			}
			if yield(opening, nil) {
				t.follow(ctx, turn, first, live, yield)
			}
		}
	}
}

// follow yields what comes after first.
func (t *transport) follow(ctx context.Context, turn *turn, first task.Snapshot, live bool, yield func(a2a.Event, error) bool) {
	var err error
	said := first.Unverified()
	told := streaming.Progress{
		TaskID: first.ID(), ContextID: first.ContextID(), State: first.State(), Message: said.Message, Timestamp: said.Timestamp,
	}
	for event, failure := range turn.Events(ctx) {
		var update a2a.Event
		switch e := event.(type) {
		case streaming.Progress:
			if e.Unchanged == 0 && !reflect.DeepEqual(e, told) {
				status := a2a.TaskStatus{Message: e.Message, Timestamp: e.Timestamp}
				update = &a2a.TaskStatusUpdateEvent{TaskID: e.TaskID, ContextID: e.ContextID, Status: t.underWay(e.State, status)}
			}
		case streaming.Reset:
			turn.shown.reset()
		case streaming.UnverifiedChunk:
			// A new policy may demand seals while the task runs.
			if live = live && !t.signs(); live {
				if e, news := turn.shown.add(e); news {
					update = turn.artifactUpdate(e)
				}
			}
		}
		if err = failure; update != nil && !yield(update, nil) {
			return
		}
	}
	last, err := turn.outcome(err)
	turn.release()
	if err != nil {
		yield(nil, err)
		return
	}
	final := t.presentTask(last)
	for _, artifact := range final.Artifacts {
		if !live && !yield(turn.artifactUpdate(streaming.UnverifiedChunk{Artifact: artifact, Last: true}), nil) {
			return
		}
	}
	yield(&a2a.TaskStatusUpdateEvent{TaskID: final.ID, ContextID: final.ContextID, Status: final.Status, Metadata: final.Metadata}, nil)
}

// underWay returns the status of a turn that goes on, in a state that no caller
// takes for its end.
func (t *transport) underWay(state task.State, status a2a.TaskStatus) a2a.TaskStatus {
	if status.State = a2a.TaskStateWorking; state == task.StateSubmitted {
		status.State = a2a.TaskStateSubmitted
	}
	if t.signs() {
		status.Message = withoutMetadata(status.Message)
	}
	return status
}

func (t *turn) artifactUpdate(e streaming.UnverifiedChunk) a2a.Event {
	return &a2a.TaskArtifactUpdateEvent{TaskID: t.ID(), ContextID: t.ContextID(), Artifact: e.Artifact, Append: e.Append, LastChunk: e.Last}
}
