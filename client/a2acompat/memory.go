package a2acompat

import (
	"context"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/task"
)

// memory stands in for the task handle, which a2a-go's callers don't have: it keeps each unfinished task's place in
// its conversation, from one call to the next. What a seal is held to is in the client's own ledger.
type memory struct {
	records *lru.Cache[a2a.TaskID, *record]
}

const (
	maxTasks = 1 << 14
	// maxNameBytes bounds a record, since the agent chooses how long its ids are.
	maxNameBytes = 4096
)

func newMemory() *memory {
	records, _ := lru.New[a2a.TaskID, *record](maxTasks) // fails only for a size below 1
	return &memory{records}
}

type record struct {
	checkpoint atomic.Pointer[client.Checkpoint] // nil until a message is sent
	// followers counts the calls that follow the task. A message is turned away while there is one.
	followers atomic.Int32
	// shown belongs to the call that is sending.
	shown chunks
}

// find returns a task's record, or a blank one that is not kept.
func (m *memory) find(id a2a.TaskID) *record {
	if r, ok := m.records.Get(id); ok {
		return r
	}
	return new(record)
}

// saving returns the option for a call that sends.
func (m *memory) saving(r *record) client.CallOption {
	return client.OnCheckpoint(func(_ context.Context, c client.Checkpoint) error {
		r.checkpoint.Store(&c)
		if c.TaskID != "" && len(c.TaskID)+len(c.ContextID) <= maxNameBytes {
			m.records.Add(c.TaskID, r)
		}
		return nil
	})
}

// forgetEnded forgets a task that has ended. A refusal outlasts this in the client's
// own memory.
func (m *memory) forgetEnded(s task.Snapshot) {
	if s.State().Terminal() {
		m.records.Remove(s.ID())
	}
}
