package crash

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/task"
)

// epoch dates the interview's questions, so that a checkpoint's mark of one is the same on every run.
var epoch = time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC)

const (
	turns = 3
	// transcript is an interview's result when each question got its own answer, once.
	transcript = "1: begin; 2: re question 1; 3: re question 2; "
)

// The places in a turn where an interview calls its pause.
const (
	arrived  = "turn %d: arrived, and not answered"
	accepted = "turn %d: accepted"
	halfway  = "turn %d: the agent is halfway"
)

func artifactID(turn int) a2a.ArtifactID { return a2a.ArtifactID(fmt.Sprintf("turn-%d", turn)) }

// interview is an agent that asks two questions. Each turn streams an artifact
// that repeats the turn's message. With a nil pause its questions are dated from
// epoch, and otherwise truly, as a search by listing needs.
func interview(pause func(ctx context.Context, place string, turn int)) agenttest.Option {
	fixed := pause == nil
	if fixed {
		pause = func(context.Context, string, int) {}
	}
	return agenttest.Executor(a2asrv.AgentExecutorFunc(func(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			turn := 1
			if call.StoredTask != nil {
				turn += len(call.StoredTask.Artifacts)
			}
			chunk := func(text string, appended bool) bool {
				update := a2a.NewArtifactUpdateEvent(call, artifactID(turn), a2a.NewTextPart(text))
				update.Append = appended
				return yield(update, nil)
			}
			pause(ctx, arrived, turn)
			if turn == 1 && !yield(a2a.NewSubmittedTask(call, call.Message), nil) ||
				!yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateWorking, nil), nil) {
				return
			}
			pause(ctx, accepted, turn)
			if !chunk(fmt.Sprintf("%d: ", turn), false) {
				return
			}
			pause(ctx, halfway, turn)
			if chunk(task.Text(call.Message)+"; ", true) {
				yield(endOfTurn(call, turn, fixed), nil)
			}
		}
	}))
}

func endOfTurn(call *a2asrv.ExecutorContext, turn int, fixed bool) a2a.Event {
	if turn >= turns {
		return a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil)
	}
	question := a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart(fmt.Sprintf("question %d", turn)))
	question.ID = fmt.Sprintf("question-%d", turn)
	update := a2a.NewStatusUpdateEvent(call, a2a.TaskStateInputRequired, question)
	if fixed {
		update.Status.Timestamp = new(epoch.Add(time.Duration(turn) * time.Second))
	}
	return update
}

// afterReads calls seen with each task that the agent is about to give a reader, which it may change.
func afterReads(seen func(*a2a.Task)) agenttest.Option {
	return agenttest.WrapHandler(func(h a2asrv.RequestHandler) a2asrv.RequestHandler { return readWatcher{h, seen} })
}

type readWatcher struct {
	a2asrv.RequestHandler
	seen func(*a2a.Task)
}

func (w readWatcher) GetTask(ctx context.Context, r *a2a.GetTaskRequest) (*a2a.Task, error) {
	t, err := w.RequestHandler.GetTask(ctx, r)
	if err == nil {
		w.seen(t)
	}
	return t, err
}
