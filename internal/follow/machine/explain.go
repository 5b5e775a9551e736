package machine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/task"
)

// explain finds the words of a question or a failure whose status has none: in this turn's last artifact,
// or in what the agent said before it stopped. With copied, the task has just been replaced by a copy.
func (m *Machine) explain(copied bool) {
	v, h, state := &m.view, &m.turn.heard, m.State()
	if h.unworded = false; !state.Interrupted() && v.Err == nil {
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
		said = answer.Turn{Request: h.request, Fingerprints: m.record.Before, Status: v.Status.Message}.In(v.History)
	}
	var parts []*a2a.Part
	switch {
	case state.Interrupted():
		parts = m.findQuestion(said, copied && said != &h.Heard)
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

// findQuestion is [answer.Asking] that remembers a question in artifacts, since those stay in the task once it has been answered.
// With fromCopy, said is from the history of a copy, which may lack it.
func (m *Machine) findQuestion(said *answer.Heard, fromCopy bool) []*a2a.Part {
	r, h := &m.record, &m.turn.heard
	last := answer.LastOf(m.artifacts.Artifacts(), r.Before, r.Asked, m.strays > 1)
	if fromCopy && !last.Asks() && m.lacksHistory(m.view.History, true) {
		h.wantsHistory, h.unworded = true, true
	} else if !r.Unanswered && !r.Lost {
		m.view.History = m.asRequested(m.view.History)
	}
	parts, asked := answer.Asking(m.view.Status.Message, last, said)
	if asked != "" && !h.unworded && !slices.Contains(r.Asked, asked) {
		r.Asked = append(slices.Clip(r.Asked), asked)
	}
	return parts
}
