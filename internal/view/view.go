// Package view is what a task.Snapshot and a task.Completed hold, in a form that
// the follower can fill in and no program outside the module can. It imports
// only the gate's result and a2a-go's types.
package view

import (
	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/trust/gate"
)

// Task is a task at one moment. Its content is shared with the follower and
// never changed, so a caller is given only copies.
type Task struct {
	Info   a2a.TaskInfo
	State  int // a task.State
	Direct bool
	Result *opaque.Value[Result] // of a completed task
	Err    error                 // of one that is failed, canceled or rejected

	Status    a2a.TaskStatus
	Artifacts []*a2a.Artifact
	History   []*a2a.Message
	Metadata  map[string]any
}

// Result is content that has passed the gate.
type Result struct {
	Judged *gate.Result
	// Pieces says that the agent appended each chunk under a new artifact id.
	Pieces bool
}
