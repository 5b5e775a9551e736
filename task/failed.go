package task

import (
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
)

// FailedError is a task that its agent ended without a result.
type FailedError struct {
	TaskID a2a.TaskID
	// State is StateFailed, StateCanceled or StateRejected.
	State State
	// Message is the agent's unsigned explanation, if it gave one.
	Message *a2a.Message
}

func (e *FailedError) Error() string {
	s := fmt.Sprintf("the agent ended task %.200q as %v", e.TaskID, e.State)
	if text := answer.Render(e.Message); text != "" {
		s += fmt.Sprintf(": %.1000q", text)
	}
	return s
}

// Terminal says that nothing may try the task again.
func (e *FailedError) Terminal() bool { return true }
