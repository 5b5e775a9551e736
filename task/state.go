package task

import "github.com/a2aproject/a2a-go/v2/a2a"

// State is where a task stands, in the client's view.
type State int

// A2A's states, and one more.
const (
	// StateUnknown is a task that the agent has said nothing known about yet.
	StateUnknown State = iota
	StateSubmitted
	StateWorking
	StateInputRequired
	StateAuthRequired
	// StateUnjudged is a task that its agent calls completed, and that the gate
	// has not judged. Its content is withheld.
	StateUnjudged
	StateCompleted
	StateFailed
	StateCanceled
	StateRejected
)

var states = [...]struct {
	name string
	wire a2a.TaskState
}{
	StateUnknown:       {"unknown", a2a.TaskStateUnspecified},
	StateSubmitted:     {"submitted", a2a.TaskStateSubmitted},
	StateWorking:       {"working", a2a.TaskStateWorking},
	StateInputRequired: {"input-required", a2a.TaskStateInputRequired},
	StateAuthRequired:  {"auth-required", a2a.TaskStateAuthRequired},
	StateUnjudged:      {"unjudged", a2a.TaskStateUnspecified},
	StateCompleted:     {"completed", a2a.TaskStateCompleted},
	StateFailed:        {"failed", a2a.TaskStateFailed},
	StateCanceled:      {"canceled", a2a.TaskStateCanceled},
	StateRejected:      {"rejected", a2a.TaskStateRejected},
}

func (s State) String() string { return states[s].name }

// A2A returns the state's name in the protocol, which has none for unjudged.
func (s State) A2A() a2a.TaskState { return states[s].wire }

// Terminal reports whether the task can't change any more.
func (s State) Terminal() bool { return s >= StateCompleted }

// Interrupted reports whether the agent waits for the caller.
func (s State) Interrupted() bool { return s == StateInputRequired || s == StateAuthRequired }
