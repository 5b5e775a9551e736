package wire

import (
	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// RedactStatus removes secrets, in place, from what an agent says of a task that
// has not completed: its status message, its metadata and its side of the history.
// It leaves artifacts and direct replies, which a seal may cover. Of a completed
// task it changes only the history of earlier turns, which is no part of the result.
func RedactStatus(event a2a.Event, secrets []string) (completed bool) {
	var status a2a.TaskStatus
	var metadata map[string]any
	var history []*a2a.Message
	switch e := event.(type) {
	case *a2a.Task:
		status, metadata, history = e.Status, e.Metadata, e.History
	case *a2a.TaskStatusUpdateEvent:
		status, metadata = e.Status, e.Metadata
	}
	if completed = status.State == a2a.TaskStateCompleted; completed {
		status.Message, metadata = nil, nil
		for len(history) > 0 && history[len(history)-1].Role != a2a.MessageRoleUser {
			history = history[:len(history)-1]
		}
	}
	if len(secrets) == 0 || status.Message == nil && len(metadata) == 0 && len(history) == 0 {
		return completed
	}
	r := newRedactor(secrets)
	r.message(status.Message)
	r.value(metadata)
	for _, m := range history {
		if m.Role != a2a.MessageRoleUser {
			r.message(m)
		}
	}
	return completed
}

func (r redactor) message(m *a2a.Message) {
	if m == nil {
		return
	}
	r.value(m.Metadata)
	for _, p := range m.Parts {
		switch content := p.Content.(type) {
		case a2a.Text:
			p.Content = a2a.Text(r.text(string(content)))
		case a2a.URL:
			p.Content = a2a.URL(r.text(string(content)))
		case a2a.Raw:
			p.Content = a2a.Raw(r.text(string(content)))
		case a2a.Data:
			p.Content = a2a.Data{Value: r.value(jsonval.Clone(content.Value))}
		}
		p.Filename = r.text(p.Filename)
		r.value(p.Metadata)
	}
}
