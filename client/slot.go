package client

import (
	"cmp"
	"context"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/wire"
)

// takePlace takes the task's place under Throttle.Tasks, which the calls on one handle share.
func (t *Task) takePlace(ctx context.Context, throttle *throttle) error {
	if throttle.tasks == nil {
		return nil
	}
	select {
	case t.placing <- struct{}{}:
	default:
		select {
		case t.placing <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() { <-t.placing }()
	if t.placeHolders.Add(1) > 1 {
		return nil
	}
	err := throttle.acquire(ctx, t.ID())
	if err != nil {
		t.placeHolders.Add(-1)
	}
	return err
}

// keep holds a running task's place under Throttle.Tasks until it is waited on, or
// closed, or reads show that it has stopped. Without those reads, a caller who
// starts more tasks than there are places, and only then waits, would wait for ever.
func (t *Task) keep(ctx context.Context, throttle *throttle) {
	ctx, stop := t.agent.conn.scope.client.untilClosed(context.WithoutCancel(ctx))
	if _, has := throttle.kept.LoadOrStore(t.ID(), &stop); has {
		stop()
		throttle.release()
		return
	}
	go func() {
		defer stop()
		if t.watch(ctx); throttle.kept.CompareAndDelete(t.ID(), &stop) {
			throttle.release()
		}
	}()
}

// takeOver reports whether a task had kept a place, which is then the caller's.
func (t *throttle) takeOver(id a2a.TaskID) bool {
	stop, had := t.kept.LoadAndDelete(id)
	if had {
		(*stop.(*func()))()
	}
	return had
}

func (t *throttle) giveUp(id a2a.TaskID) {
	if t.tasks != nil && t.takeOver(id) {
		t.release()
	}
}

// watch returns once the task has stopped, or can't be read for a whole outage. It
// shows nothing of what it reads.
func (t *Task) watch(ctx context.Context) {
	seen, longest := time.Now(), cmp.Or(t.agent.settings.maxPoll, pollInterval)
	for wait := 50 * time.Millisecond; time.Since(seen) < t.agent.conn.scope.client.timeouts.Outage; wait = min(2*wait, longest) {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		if t.state().Terminal() || t.refused() {
			return
		}
		reply, _, err := t.agent.conn.Request(ctx, &wire.Request{Op: wire.GetTask, TaskID: t.ID(), HistoryLength: new(0)})
		switch copied, read := reply.Event.(*a2a.Task); {
		case read && (copied.Status.State == a2a.TaskStateSubmitted || copied.Status.State == a2a.TaskStateWorking):
			seen = time.Now()
		case read || machine.KeepsNoTask(err):
			return
		}
	}
}
