package a2acompat

import (
	"context"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/task"
)

const (
	maxTasks = 1 << 14
	// maxNameBytes bounds a record, since the agent chooses how long its ids are.
	maxNameBytes = 4096
)

// record stands in for the task handle, which a2a-go's callers don't have: it keeps an unfinished task's place in
// its conversation, from one call to the next. What a seal is held to is in the client's own ledger.
type record struct {
	checkpoint atomic.Pointer[client.Checkpoint] // nil until a message is sent
	// followers counts the calls that follow the task. A message is turned away while there is one.
	followers atomic.Int32
	// shown belongs to the call that is sending.
	shown chunks
}

// find returns a task's record, or a blank one that is not kept.
func (t *transport) find(id a2a.TaskID) *record {
	if r, ok := t.records.Get(id); ok {
		return r
	}
	return new(record)
}

// saving returns the option for a call that sends.
func (t *transport) saving(r *record) client.CallOption {
	return client.OnCheckpoint(func(_ context.Context, c client.Checkpoint) error {
		r.checkpoint.Store(&c)
		if c.TaskID != "" && len(c.TaskID)+len(c.ContextID) <= maxNameBytes {
			t.records.Add(c.TaskID, r)
		}
		return nil
	})
}

// forgetEnded forgets a task that has ended. A refusal outlasts this in the client's
// own memory.
func (t *transport) forgetEnded(s task.Snapshot) {
	if s.State().Terminal() {
		t.records.Remove(s.ID())
	}
}
