package streaming

import (
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/task"
)

// Event is a [Progress], an [UnverifiedChunk], a [Reset] or a [Result].
type Event interface{ event() }

// Progress is an agent's unsigned word on a task that it is still working on.
type Progress struct {
	TaskID    a2a.TaskID
	ContextID string
	State     task.State
	// Message and Timestamp may be nil.
	Message   *a2a.Message
	Timestamp *time.Time
	// Unchanged is set in a notice, given every 30 seconds, of how long polls have found
	// nothing new. An agent that has crashed may leave its task working for ever.
	Unchanged time.Duration
}

// UnverifiedChunk is a piece of an artifact that the gate has not judged: fit
// for a display, and for nothing that acts on it.
type UnverifiedChunk struct {
	Artifact *a2a.Artifact
	// Append adds the parts to the artifact with the same id, and without it
	// they replace it.
	Append, Last bool
}

// Reset tells a display to clear every chunk so far. The chunks that follow give
// the content from its start. Content that has only grown needs none. After a refusal, none follow.
type Reset struct{}

// Result is the last event of a task that completed.
type Result struct{ *task.Completed }

func (Progress) event()        {}
func (UnverifiedChunk) event() {}
func (Reset) event()           {}
func (Result) event()          {}
