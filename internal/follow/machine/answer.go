package machine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/wire"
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
	// unworded says that the task asks, and must be read with its history for the question's words.
	unworded bool
	// request is the id of the message that began the turn.
	request string
	// conclusion is the final message that has been made of what was heard.
	conclusion *a2a.Message
	edits      gate.Edits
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
	artifacts, history := m.artifacts.Artifacts(), m.view.History
	if isCopy {
		if history = whole.History; len(whole.Artifacts) > 0 {
			artifacts = whole.Artifacts
		}
	}
	turn := answer.Turn{Request: h.request, Fingerprints: m.earlierTurns(history, artifacts), Status: status.Message}
	earlier := answer.Recall(artifacts, turn.Fingerprints)
	for _, question := range earlier.Questions {
		h.retire(question)
	}
	if answer.HasText(artifacts[earlier.Asked:]) {
		return true, nil
	}
	said, alone := &h.Heard, answer.StandsAlone(status.Message)
	switch {
	case !h.gap && !h.tooLarge && (h.substance != "" || !isCopy):
	case !isCopy:
		return alone, nil
	case !alone && m.lacksHistory(whole.History, len(whole.Artifacts) == 0 || h.substance != "" || earlier.Asked > 0):
		h.wantsHistory = true
		return false, nil
	default:
		var err error
		hasOther := answer.Stands(status.Message) && !strings.HasPrefix(answer.Text(status.Message), " ") || len(artifacts) > earlier.Asked
		if said, err = m.fromHistory(whole, turn, hasOther); err != nil {
			return false, err
		}
	}
	composed := h.conclusion
	if said != &h.Heard || composed == nil {
		composed = said.Conclude(status.Message, len(artifacts) > 0, answer.HasData(artifacts))
	}
	if said == &h.Heard && composed != status.Message {
		h.conclusion = composed // which a later copy of the task must not add to again
	}
	if composed = earlier.Before(composed); composed != status.Message {
		h.edits.Composed, h.edits.Final, status.Message = true, status.Message, composed
	}
	return true, nil
}

// earlierTurns returns the fingerprints of what a completed task had before its last turn: as this client saw it, or as a guess.
func (m *Machine) earlierTurns(history []*a2a.Message, artifacts []*a2a.Artifact) []string {
	if r := &m.record; len(r.Before) > 0 || len(r.Requests) == 1 && !r.Joined {
		return slices.Concat(r.Asked, r.Before)
	}
	return append(answer.GuessFingerprints(history, artifacts), m.record.Asked...)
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

// lacksHistory reports whether a copy's history may have been cut off within the last turn: at the caller's
// length, or by a 0.3 server that gives none unless it is asked, which is worth a read only where words are expected.
func (m *Machine) lacksHistory(history []*a2a.Message, expected bool) bool {
	if m.turn.heard.wantsHistory || slices.ContainsFunc(history, isUsers) {
		return false
	}
	if most := m.config.HistoryLength; most != nil {
		return len(history) >= *most
	}
	return m.at.Version03 && len(history) == 0 && expected
}

// asRequested cuts a history that was read in full to the caller's length.
func (m *Machine) asRequested(history []*a2a.Message) []*a2a.Message {
	if most := m.config.HistoryLength; m.turn.heard.wantsHistory && most != nil {
		return history[len(history)-min(max(*most, 0), len(history)):]
	}
	return history
}

// cutShort reports whether a completion holds the end of a history that is known to be longer.
func (m *Machine) cutShort() bool { return m.turn.heard.wantsHistory && m.config.HistoryLength != nil }

func agentMessage(text string) *a2a.Message {
	return &a2a.Message{Role: a2a.MessageRoleAgent, Parts: a2a.ContentParts{a2a.NewTextPart(text)}}
}

func isUsers(said *a2a.Message) bool { return said.Role == a2a.MessageRoleUser }

// fromHistory returns what a finished task's history has of the last turn. Unless the
// task has other content, that must hold what was last heard.
func (m *Machine) fromHistory(copied *a2a.Task, turn answer.Turn, hasOther bool) (*answer.Heard, error) {
	h, said := &m.turn.heard, turn.In(copied.History)
	copied.History = m.asRequested(copied.History)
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
