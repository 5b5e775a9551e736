package temporal

import (
	"runtime"
	"sync"
	"time"
	"weak"

	"go.temporal.io/sdk/workflow"
)

// batch is the inputs that a workflow has scheduled in its current workflow task. They reach
// the server in one message, and it terminates a workflow whose message is too large.
type batch struct {
	task    int // the history's length when it began
	bytes   int
	waiting bool // for a timer, which ends the workflow task
	timers  int  // that have ended
}

// batches has one for each execution in memory, a replay being another. The SDK has no
// place for what a workflow's coroutines share, short of an interceptor on the worker.
var batches sync.Map // from weak.Pointer[workflow.Info] to *batch

func batchOf(ctx workflow.Context) *batch {
	execution := workflow.GetInfo(ctx)
	key := weak.Make(execution)
	b, known := batches.LoadOrStore(key, new(batch))
	if !known {
		runtime.AddCleanup(execution, func(key weak.Pointer[workflow.Info]) { batches.Delete(key) }, key)
	}
	return b.(*batch)
}

// add waits for a workflow task that has room for an input.
func (b *batch) add(ctx workflow.Context, bytes, room int) error {
	for {
		if now := workflow.GetInfo(ctx).GetCurrentHistoryLength(); now != b.task {
			b.task, b.bytes = now, 0
		}
		// A history in which the input was scheduled without a wait must replay so.
		if b.bytes+bytes <= room || workflow.GetVersion(ctx, "a2agate-batches", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
			b.bytes += bytes
			return nil
		}
		if err := b.awaitNext(ctx); err != nil {
			return err
		}
	}
}

// awaitNext sets one timer, however many wait.
func (b *batch) awaitNext(ctx workflow.Context) error {
	if b.waiting {
		timer := b.timers
		return workflow.Await(ctx, func() bool { return b.timers != timer })
	}
	full := b.task
	b.waiting = true
	err := workflow.Sleep(ctx, time.Millisecond)
	if b.waiting, b.timers = false, b.timers+1; err == nil && b.task == full { // the SDK's test environment keeps no history
		b.bytes = 0
	}
	return err
}
