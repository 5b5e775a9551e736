package a2acompat

import (
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// present returns as much of a task, or a direct reply, as a caller may see who
// will act on all of it.
func (t *transport) present(s task.Snapshot) a2a.SendMessageResult {
	result := s.A2A()
	shown, isTask := result.(*a2a.Task)
	if !isTask || s.Result() != nil {
		return result
	}
	if t.signs() {
		verdict := shown.Metadata[task.VerdictKey]
		shown.Artifacts, shown.History, shown.Metadata = nil, nil, nil
		if verdict != nil {
			shown.SetMeta(task.VerdictKey, verdict)
		}
		shown.Status.Message = withoutMetadata(shown.Status.Message)
	}
	// Only the code: callers hand this text to a model, and the error quotes the agent.
	if refusal, ok := errors.AsType[*trust.Error](s.Err()); ok {
		reason := a2a.NewTextPart("a2agate refused the result: " + string(refusal.Code))
		shown.Status.Message = a2a.NewMessageForTask(a2a.MessageRoleAgent, shown, reason)
	}
	return shown
}

// presentTask is present where only a task will do, as when a later turn ends
// in a direct reply.
func (t *transport) presentTask(s task.Snapshot) *a2a.Task {
	result := t.present(s)
	if shown, isTask := result.(*a2a.Task); isTask {
		return shown
	}
	return &a2a.Task{
		ID: s.ID(), ContextID: s.ContextID(), Metadata: map[string]any{task.VerdictKey: result.Meta()[task.VerdictKey]},
		Status: a2a.TaskStatus{State: s.State().A2A(), Message: s.Result().Message()},
	}
}

func withoutMetadata(m *a2a.Message) *a2a.Message {
	if m == nil {
		return nil
	}
	bare := &a2a.Message{ID: m.ID, Role: m.Role, TaskID: m.TaskID, ContextID: m.ContextID}
	for _, part := range m.Parts {
		bare.Parts = append(bare.Parts, &a2a.Part{Content: part.Content, Filename: part.Filename, MediaType: part.MediaType})
	}
	return bare
}
