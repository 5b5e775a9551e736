package machine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
)

// hearing is what an agent has said in this turn's messages and statuses, where
// many put their answer. No seal covers those, so of a signing agent's only the last two are
// kept, to explain a failure.
type hearing struct {
	answer.Heard
	unsealed [2]*a2a.Message
	// gap says that some of it may be missing, and broke that a stream was the cause.
	gap, broke, tooLarge bool
	// substance is the last text that was more than a note of progress, which a history must hold.
	substance string
	pieces    int // how many such there have been
	// wantsHistory says that the caller's history length has cut off what may be the answer.
	wantsHistory bool
	// The artifacts' size and number when the turn began, and the id of the message that began it.
	sizeBefore      int64
	artifactsBefore int
	request         string
	edits           gate.Edits
}

var errTorn = fmt.Errorf("%w: some of the task's stream was missed, and the finished task doesn't hold what was streamed",
	a2a.ErrInvalidAgentResponse)

// hear takes a message of a task that is still working.
func (m *Machine) hear(said *a2a.Message) {
	h := &m.turn.heard
	if said == nil || said.ID != "" && said.ID == h.request {
		return
	}
	if m.signs() {
		h.unsealed = [2]*a2a.Message{h.unsealed[1], said}
		return
	}
	if text := answer.Substance(said); text != "" {
		h.substance, h.pieces = text, h.pieces+1
	}
	if h.gap || h.tooLarge {
		return
	}
	// Past the limit the task goes on, since all of this may be progress and no answer.
	if h.Add(said); h.Size() > m.config.MaxBytes {
		h.Heard, h.tooLarge = answer.Heard{}, true
	}
}

// findAnswer gives a completion whose artifacts have no text all that the agent said in
// the turn: as it was heard or, after a gap, as the task's history has it. It reports
// whether the answer can be had from this event, or only from a copy of the task.
func (m *Machine) findAnswer(event a2a.Event) (found bool, _ error) {
	status, h := wire.StatusOf(event), &m.turn.heard
	if status.State != a2a.TaskStateCompleted || m.signs() {
		return true, nil
	}
	h.edits.Composed = false
	whole, isCopy := event.(*a2a.Task)
	artifacts := m.artifacts.Artifacts()
	if isCopy && len(whole.Artifacts) > 0 {
		artifacts = whole.Artifacts
	}
	questions, _ := answer.Answered(artifacts, m.record.Asked)
	for _, question := range questions {
		h.retire(question)
	}
	if answer.HasText(artifacts) {
		return true, nil
	}
	said, stands := &h.Heard, answer.Stands(status.Message)
	switch {
	case !h.gap && !h.tooLarge && (h.substance != "" || !isCopy):
	case !isCopy:
		return stands, nil
	case !stands && m.lacksHistory(whole):
		h.wantsHistory = true
		return false, nil
	default:
		var err error
		if said, err = m.fromHistory(whole, stands && !strings.HasPrefix(answer.Text(status.Message), " ") || len(artifacts) > 0); err != nil {
			return false, err
		}
	}
	if composed := said.Conclude(status.Message, len(artifacts) > 0, answer.HasData(artifacts)); composed != status.Message {
		h.edits.Composed, h.edits.Final, status.Message = true, status.Message, composed
	}
	if said == &h.Heard {
		h.Heard = answer.Heard{} // which a later copy of the task must not add to again
		h.Add(status.Message)
	}
	return true, nil
}

func (h *hearing) retire(question *a2a.Artifact) {
	if h.edits.Metadata == nil {
		h.edits.Metadata = map[a2a.ArtifactID]map[string]any{}
	}
	if _, marked := h.edits.Metadata[question.ID]; !marked {
		h.edits.Metadata[question.ID] = question.Metadata
	}
	answer.Retire(question)
}

// lacksHistory reports whether a copy's history may have been cut off within the last turn:
// at the caller's length, or by a 0.3 server that gives none unless it is asked.
func (m *Machine) lacksHistory(copied *a2a.Task) bool {
	if m.turn.heard.wantsHistory || slices.ContainsFunc(copied.History, isUsers) {
		return false
	}
	if most := m.config.HistoryLength; most != nil {
		return len(copied.History) >= *most
	}
	return m.at.Version03 && len(copied.History) == 0 && len(copied.Artifacts) == 0
}

// cutShort reports whether a completion holds the end of a history that is known to be longer.
func (m *Machine) cutShort() bool { return m.turn.heard.wantsHistory && m.config.HistoryLength != nil }

func agentMessage(text string) *a2a.Message {
	return &a2a.Message{Role: a2a.MessageRoleAgent, Parts: a2a.ContentParts{a2a.NewTextPart(text)}}
}

func isUsers(said *a2a.Message) bool { return said.Role == a2a.MessageRoleUser }

// fromHistory returns what a finished task's history has of the last turn. Unless the
// task has other content, that must hold what was last heard.
func (m *Machine) fromHistory(copied *a2a.Task, hasOther bool) (*answer.Heard, error) {
	h := &m.turn.heard
	said := answer.InHistory(copied.History, h.request)
	if most := m.config.HistoryLength; h.wantsHistory && most != nil {
		copied.History = copied.History[len(copied.History)-min(max(*most, 0), len(copied.History)):]
	}
	switch {
	case said.Last() == nil && !h.gap && !h.tooLarge:
		return &h.Heard, nil
	case hasOther || h.substance == "" || said.Has(h.substance):
	case h.tooLarge:
		return nil, (&limit.Budget{TaskBytes: m.config.MaxBytes}).Err()
	case !answer.IsSentence(h.substance) || said.Substantial() || h.broke && (h.Substantial() || h.pieces > 1):
		return nil, errTorn
	default: // the agent keeps no statuses, and its last was caught whole
		said.Add(agentMessage(h.substance))
	}
	return said, nil
}

// explain finds the words of a question or a failure whose status has none: in this
// turn's last artifact, or in what the agent said before it stopped.
func (m *Machine) explain() {
	v, h, state := &m.view, &m.turn.heard, m.State()
	if !state.Interrupted() && v.Err == nil {
		return
	}
	if m.signs() {
		if _, byAgent := errors.AsType[*task.FailedError](v.Err); !byAgent {
			return
		}
		h.Add(h.unsealed[0])
		h.Add(h.unsealed[1])
	}
	said, silent := &h.Heard, answer.Render(v.Status.Message) == ""
	if silent && (h.gap || !said.Substantial()) {
		said = answer.InHistory(v.History, h.request)
	}
	var parts []*a2a.Part
	switch {
	case state.Interrupted():
		artifacts := m.artifacts.Artifacts()
		last, n := answer.Last(artifacts, m.earlierArtifacts(artifacts), m.strays > 1)
		var inArtifact bool
		if parts, inArtifact = answer.Asking(v.Status.Message, last, m.Size() != h.sizeBefore, said); inArtifact {
			m.noteQuestion(artifacts[len(artifacts)-n:])
		}
	case silent && said.Substantial() && answer.Substance(said.Last()) != "" && !said.EndsInTokens(): // tokens are half an answer
		parts = said.Last().Parts
	}
	if parts == nil {
		return
	}
	explanation := *cmp.Or(v.Status.Message, &a2a.Message{Role: a2a.MessageRoleAgent})
	explanation.Parts = clone.Shallow.Parts(parts)
	digest.StripMessage(&explanation)
	if v.Explanation = &explanation; v.Err != nil {
		v.Err = &task.FailedError{TaskID: m.ID(), State: state, Message: clone.Deep.Message(&explanation)}
	}
}

// earlierArtifacts returns how many of the task's artifacts are known to be of a turn before the last one's.
func (m *Machine) earlierArtifacts(all []*a2a.Artifact) int {
	if before := m.turn.heard.artifactsBefore; len(all) == 0 || 0 < before && before < len(all) {
		return before
	}
	_, end := answer.Answered(all[:len(all)-1], m.record.Asked)
	return end
}

// noteQuestion remembers artifacts that plainly ask, which stay in the task once they have been answered.
func (m *Machine) noteQuestion(run []*a2a.Artifact) {
	if r, id := &m.record, answer.Fingerprint(run); id != "" && !m.signs() && !slices.Contains(r.Asked, id) {
		r.Asked = append(slices.Clip(r.Asked), id)
	}
}
