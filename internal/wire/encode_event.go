package wire

import (
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// AppendEvent writes an event in its 1.0 wrapper. Like AppendTask, it
// takes content that holds only JSON values.
func AppendEvent(dst []byte, event a2a.Event) ([]byte, error) {
	return Encoder{}.object(dst, func(w *writer) {
		switch e := event.(type) {
		case *a2a.Message:
			w.open("message")
			w.messageMembers(e)
		case *a2a.Task:
			w.open("task")
			w.taskMembers(e)
		case *a2a.TaskStatusUpdateEvent:
			w.update("statusUpdate", e)
			w.status(e.Status)
		case *a2a.TaskArtifactUpdateEvent:
			w.update("artifactUpdate", e)
			w.artifact("artifact", e.Artifact)
			w.flag("append", e.Append)
			w.flag("lastChunk", e.LastChunk)
		}
		w.close()
	})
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

func (w *writer) update(name string, e a2a.Event) {
	w.open(name)
	w.quoted("taskId", string(e.TaskInfo().TaskID))
	w.quoted("contextId", e.TaskInfo().ContextID)
	w.metadata(e.Meta())
}

func (w *writer) taskMembers(t *a2a.Task) {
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
	w.text("state", s.State.String())
	if s.Message != nil {
		w.message("message", s.Message)
	}
	w.text("timestamp", timestamp(s.Timestamp))
	w.close()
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
