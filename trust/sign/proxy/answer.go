package proxy

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// hearing is what a stream has brought of its task's answer. No seal covers statuses
// or history, so an answer that came there is sealed as the final message.
type hearing struct {
	answer.Heard
	hasArtifacts, hasText, hasData, tooLarge bool
}

func (h *hearing) take(event a2a.Event, maxBytes int64) {
	said, _ := event.(*a2a.Message)
	var artifacts []*a2a.Artifact
	switch e := event.(type) {
	case *a2a.Task:
		artifacts = e.Artifacts
	case *a2a.TaskArtifactUpdateEvent:
		artifacts = []*a2a.Artifact{e.Artifact}
	}
	if status := ledger.StatusOf(event); status.State == a2a.TaskStateWorking || status.State == a2a.TaskStateSubmitted {
		said = status.Message
	}
	h.hasArtifacts, h.hasText = h.hasArtifacts || len(artifacts) > 0, h.hasText || answer.HasText(artifacts)
	if h.hasData = h.hasData || !h.hasText && answer.HasData(artifacts); !h.hasText && !h.tooLarge {
		if h.Add(said); h.Size() > maxBytes {
			h.Heard, h.tooLarge = answer.Heard{}, true
		}
	}
}

// findAnswer gives a completion whose artifacts have no text all that the agent said in
// the turn: as this stream brought it, if it brought all, or else as the history has it.
func (r *response) findAnswer(ctx context.Context, event a2a.Event, heardAll bool) error {
	h, status := &r.heard, wire.StatusOf(event)
	if h.take(event, r.config.MaxBytes); h.hasText {
		return nil
	}
	said := &h.Heard
	if task, isTask := event.(*a2a.Task); !heardAll || h.tooLarge || isTask && !said.Substantial() {
		if answer.Text(status.Message) != "" && !said.Substantial() {
			return nil
		}
		history, err := r.history(ctx, task)
		if err != nil {
			return err
		}
		last := answer.Substance(said.Last())
		said = answer.InHistory(history, "")
		if !h.hasArtifacts && answer.Text(status.Message) == "" && (h.tooLarge && !said.Substantial() || last != "" && !said.Has(last)) {
			return fmt.Errorf("%w: task %.80q doesn't keep the answer that it streamed", a2a.ErrInvalidAgentResponse, r.task.TaskID)
		}
	}
	status.Message = said.Conclude(status.Message, h.hasArtifacts, h.hasData)
	return nil
}

// history returns the task's, read again where a copy's may have been cut short.
func (r *response) history(ctx context.Context, copied *a2a.Task) ([]*a2a.Message, error) {
	read := &wire.Request{Op: wire.GetTask, TaskID: r.task.TaskID}
	if r.upstream.isOld() { // some of whose servers give no history unless they are asked
		read.HistoryLength = new(math.MaxInt32)
	}
	if copied != nil && (slices.ContainsFunc(copied.History, func(m *a2a.Message) bool { return m.Role == a2a.MessageRoleUser }) ||
		!r.cutsHistory && (read.HistoryLength == nil || len(copied.History) > 0 || r.heard.hasArtifacts)) {
		return copied.History, nil
	}
	task, err := r.upstream.task(ctx, read)
	if err != nil {
		return nil, err
	}
	return task.History, nil
}

// wholeReply makes one direct reply of a stream of messages, once it has ended in good
// order. Messages that turn out to belong to a task follow a snapshot of it.
func wholeReply(events ledger.Events, maxBytes int64) ledger.Events {
	return func(yield func(a2a.Event, error) bool) {
		var opening hearing
		begun := false
		for event, err := range events {
			if _, isMessage := event.(*a2a.Message); isMessage && !begun && err == nil {
				if opening.take(event, maxBytes); !opening.tooLarge {
					continue
				}
				event, err = nil, fmt.Errorf("%w: its reply is longer than %d bytes", a2a.ErrInvalidAgentResponse, maxBytes)
			}
			if said := opening.Message(); said != nil && !begun && err == nil {
				info := event.TaskInfo()
				working := a2a.TaskStatus{State: a2a.TaskStateWorking, Message: said}
				if !yield(&a2a.Task{ID: info.TaskID, ContextID: info.ContextID, Status: working}, nil) {
					return
				}
			}
			if begun = true; !yield(event, err) {
				return
			}
		}
		if said := opening.Message(); said != nil && !begun {
			yield(said, nil)
		}
	}
}
