package client

import (
	"cmp"
	"context"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/wire"
)

// keptSlot is a place under Throttle.Tasks that a task keeps while nobody waits on it.
type keptSlot struct {
	throttle *throttle
	stop     context.CancelFunc
}

// acquire takes a place, unless the task has kept one.
func (t *Task) acquire(ctx context.Context) (*throttle, error) {
	if kept := t.slot.Swap(nil); kept != nil {
		kept.stop()
		return kept.throttle, nil
	}
	throttle := t.agent.throttle()
	return throttle, throttle.acquire(ctx)
}

// keep holds a running task's place until it is waited on, or closed, or reads
// show that it has stopped. Without those reads, a caller who starts more tasks
// than there are places, and only then waits, would wait for ever.
func (t *Task) keep(ctx context.Context, throttle *throttle) {
	ctx, stop := t.agent.conn.scope.client.untilClosed(context.WithoutCancel(ctx))
	kept := &keptSlot{throttle, stop}
	if !t.slot.CompareAndSwap(nil, kept) {
		stop()
		throttle.release()
		return
	}
	go func() {
		t.watch(ctx)
		if t.slot.CompareAndSwap(kept, nil) {
			stop()
			throttle.release()
		}
	}()
}

func (t *Task) giveUpSlot() {
	if kept := t.slot.Swap(nil); kept != nil {
		kept.stop()
		kept.throttle.release()
	}
}

// watch returns once the task isn't known to be running. It shows nothing of what it reads.
func (t *Task) watch(ctx context.Context) {
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, cmp.Or(t.agent.settings.maxPoll, pollInterval)) {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		if t.state().Terminal() || t.refused() {
			return
		}
		reply, _, _ := t.agent.conn.Request(ctx, &wire.Request{Op: wire.GetTask, TaskID: t.ID(), HistoryLength: new(0)})
		copied, _ := reply.Event.(*a2a.Task)
		running := copied != nil && (copied.Status.State == a2a.TaskStateSubmitted || copied.Status.State == a2a.TaskStateWorking)
		if !running {
			return
		}
	}
}
