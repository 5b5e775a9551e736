// Package view is what a task.Snapshot and a task.Completed hold, in a form that
// the follower can fill in and no program outside the module can. It imports
// only clone, wire, profile, the gate's result and a2a-go's types.
package view

import (
	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/trust/gate"
)

// Task is a task at one moment. Its content is shared with the follower and
// never changed, and its data may be a jsonval.Raw, so a user gets only deep copies.
type Task struct {
	Info             a2a.TaskInfo
	State            int // a task.State
	Source           Source
	Direct           bool
	QuestionVerified bool
	RequestsUnknown  bool                  // a verified question follows messages that this client never saw
	Result           *opaque.Value[Result] // of a completed task
	Err              error                 // of one that is failed, canceled or rejected

	// Explanation is the words of a question or a failure, where its status has none.
	Explanation *a2a.Message

	Status    a2a.TaskStatus
	Artifacts []*a2a.Artifact
	History   []*a2a.Message
	Metadata  map[string]any

	Copies clone.Mode // what accessors return
}

// Result is content that has passed the gate.
type Result struct {
	Judged *gate.Result
	// Pieces says that the agent appended each chunk under a new artifact id.
	Pieces bool
	// Task is the rest of the task that it came from, without a Result.
	Task   Task
	Copies clone.Mode // what accessors return
}

// From returns a task with its source.
func From(task opaque.Value[Task], source Source) opaque.Value[Task] {
	t := opaque.Open(task)
	t.Source = source
	return opaque.Wrap(t)
}

// ForPrinting returns a task whose accessors share its JSON values and leave its
// data as text, for a caller that only writes them with jsonval.Append.
func ForPrinting(task opaque.Value[Task]) opaque.Value[Task] {
	t := opaque.Open(task)
	if t.Copies = clone.Shallow; t.Result != nil {
		result := opaque.Open(*t.Result)
		result.Copies = clone.Shallow
		t.Result = new(opaque.Wrap(result))
	}
	return opaque.Wrap(t)
}
