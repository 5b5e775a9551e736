package wire

import (
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// AppendEvent writes an event in its 1.0 wrapper. Like AppendTask, it
// takes content that holds only JSON values.
func AppendEvent(dst []byte, event a2a.Event) ([]byte, error) {
	return Encoder{}.object(dst, func(w *writer) {
		w.open(Wrapper(event))
		w.eventMembers(event)
		w.close()
	})
}

// Wrapper returns the member that holds an event, in the dialects that wrap it.
func Wrapper(event a2a.Event) string {
	switch event.(type) {
	case *a2a.Message:
		return "message"
	case *a2a.Task:
		return "task"
	case *a2a.TaskStatusUpdateEvent:
		return "statusUpdate"
	}
	return "artifactUpdate"
}

// Event writes an event without a wrapper.
func (e Encoder) Event(dst []byte, event a2a.Event) ([]byte, error) {
	return e.object(dst, func(w *writer) { w.eventMembers(event) })
}

func (w *writer) eventMembers(event a2a.Event) {
	switch e := event.(type) {
	case *a2a.Message:
		w.messageMembers(e)
	case *a2a.Task:
		w.taskMembers(e)
	case *a2a.TaskStatusUpdateEvent:
		w.update("status-update", e)
		w.status(e.Status)
		if state := e.Status.State; w.Dialect != V1 {
			w.value("final", state.Terminal() || state == a2a.TaskStateInputRequired)
		}
	case *a2a.TaskArtifactUpdateEvent:
		w.update("artifact-update", e)
		w.artifact("artifact", e.Artifact)
		w.flag("append", e.Append)
		w.flag("lastChunk", e.LastChunk)
	}
}

// Config writes a push configuration as an agent answers with it.
func (e Encoder) Config(c *a2a.PushConfig) ([]byte, error) {
	return e.object(nil, func(w *writer) { w.createPushConfig(string(c.TaskID), c) })
}

// AppendTask writes a task in the 1.0 form.
func AppendTask(dst []byte, t *a2a.Task) ([]byte, error) {
	return Encoder{}.object(dst, func(w *writer) { w.taskMembers(t) })
}

func (e Encoder) object(dst []byte, members func(*writer)) ([]byte, error) {
	w := writer{Encoder: e, b: append(dst, '{')}
	members(&w)
	w.close()
	return w.b, w.err
}

func (w *writer) update(kind string, e a2a.Event) {
	w.text("kind", w.pick("", kind, ""))
	w.quoted("taskId", string(e.TaskInfo().TaskID))
	w.quoted("contextId", e.TaskInfo().ContextID)
	w.metadata(e.Meta())
}

func (w *writer) taskMembers(t *a2a.Task) {
	w.text("kind", w.pick("", "task", ""))
	w.quoted("id", string(t.ID))
	w.quoted("contextId", t.ContextID)
	w.status(t.Status)
	if len(t.Artifacts) > 0 {
		list(w, "artifacts", t.Artifacts, func(a *a2a.Artifact) { w.artifact("", a) })
	}
	if len(t.History) > 0 {
		list(w, "history", t.History, func(m *a2a.Message) { w.message("", m) })
	}
	w.metadata(t.Metadata)
}

func (w *writer) status(s a2a.TaskStatus) {
	w.open("status")
	w.text("state", w.state(s.State))
	if s.Message != nil {
		w.message("message", s.Message)
	}
	w.text("timestamp", timestamp(s.Timestamp))
	w.close()
}

func (w *writer) state(state a2a.TaskState) string {
	name := state.String()
	switch {
	case w.Dialect == JSONRPC03 && state == a2a.TaskStateUnspecified:
		return "unknown"
	case w.Dialect == JSONRPC03:
		return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(name, "TASK_STATE_")), "_", "-")
	case w.Dialect == Proto03 && state == a2a.TaskStateCanceled:
		return "TASK_STATE_CANCELLED"
	}
	return name
}

func timestamp(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func (w *writer) artifact(name string, a *a2a.Artifact) {
	w.open(name)
	w.quoted("artifactId", string(a.ID))
	w.text("name", a.Name)
	w.text("description", a.Description)
	list(w, "parts", a.Parts, w.part)
	w.metadata(a.Metadata)
	texts(w, "extensions", a.Extensions)
	w.close()
}
