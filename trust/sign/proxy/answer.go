package proxy

import (
	"cmp"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

var errTorn = fmt.Errorf("%w: the finished task doesn't keep the answer that was streamed", a2a.ErrInvalidAgentResponse)

// hearing is what a stream has brought of its task's answer. No seal covers statuses
// or history, so an answer that came there is sealed as the final message.
type hearing struct {
	answer.Heard
	hasArtifacts, hasText, hasData, tooLarge bool
	// tail is the last artifacts, as many as are small enough to be a question, and fresh says that one came as an update.
	tail     []*a2a.Artifact
	tailSize int
	fresh    bool
}

// take is given the id of the call's own message, if any, which some agents echo.
func (h *hearing) take(event a2a.Event, request string, maxBytes int64) {
	said, _ := event.(*a2a.Message)
	var artifacts []*a2a.Artifact
	switch e := event.(type) {
	case *a2a.Task:
		if artifacts = e.Artifacts; len(artifacts) > 0 {
			h.tail, h.tailSize = nil, 0
		}
		for _, artifact := range artifacts {
			h.keep(artifact, false)
		}
	case *a2a.TaskArtifactUpdateEvent:
		artifacts, h.fresh = []*a2a.Artifact{e.Artifact}, true
		h.keep(e.Artifact, e.Append)
	}
	if status := ledger.StatusOf(event); status.State == a2a.TaskStateWorking || status.State == a2a.TaskStateSubmitted {
		said = status.Message
	}
	h.hasArtifacts, h.hasText = h.hasArtifacts || len(artifacts) > 0, h.hasText || answer.HasText(artifacts)
	if h.hasData = h.hasData || !h.hasText && answer.HasData(artifacts); !h.hasText && !h.tooLarge && said != nil {
		if request != "" && said.ID == request {
			return
		}
		if h.Add(said); h.Size() > maxBytes {
			h.Heard, h.tooLarge = answer.Heard{}, true
		}
	}
}

func (h *hearing) keep(artifact *a2a.Artifact, appended bool) {
	n := len(h.tail)
	same := n > 0 && h.tail[n-1].ID == artifact.ID
	if appended && !same { // what it adds to is gone
		h.tail, h.tailSize = nil, 0
		return
	}
	if !appended {
		if same {
			n--
		}
		h.tail, n = append(h.tail[:n], &a2a.Artifact{ID: artifact.ID, Name: artifact.Name, Metadata: artifact.Metadata}), n+1
	}
	last := h.tail[n-1]
	last.Parts = append(last.Parts, artifact.Parts...)
	if h.tailSize += 1 + digest.Size(artifact.Parts, artifact.Metadata); h.tailSize > smallBytes {
		if h.tail, h.tailSize = []*a2a.Artifact{last}, digest.Size(last.Parts, last.Metadata); h.tailSize > smallBytes {
			h.tail, h.tailSize = nil, 0
		}
	}
}

// findAnswer returns a completion's message. Where its artifacts have no text, that is all that the agent
// said in the turn: as this stream brought it, if it brought all, or else as the history has it.
func (s *sealing) findAnswer(it *item, heardAll bool) (*a2a.Message, error) {
	h, final := &s.heard, s.status.Message
	if h.hasText {
		return final, nil
	}
	said := &h.Heard
	if _, isTask := it.Event.(*a2a.Task); !heardAll || h.tooLarge || isTask && !said.Substantial() {
		whole, err := s.withHistory(it)
		if err != nil {
			return nil, err
		}
		inHistory, err := s.lastTurn(whole)
		if err != nil {
			return nil, err
		}
		last := answer.Substance(said.Last())
		if !h.hasArtifacts && !answer.Stands(final) && (h.tooLarge && !inHistory.Substantial() || last != "" && !inHistory.Has(last)) {
			return nil, errTorn
		}
		if inHistory.Last() != nil || !heardAll {
			said = inHistory
		}
	}
	return said.Conclude(final, h.hasArtifacts, h.hasData), nil
}

// explain returns a question's status with its words, wherever the agent put them, and what tells it from another asking.
func (s *sealing) explain(it *item) (id string, status a2a.TaskStatus) {
	status, said := s.status, &s.heard.Heard
	if answer.Render(status.Message) == "" && !said.Substantial() && !s.heard.fresh {
		if whole, err := s.withHistory(it); err == nil { // without it, the question is sealed as it came
			inHistory, _ := s.lastTurn(whole)
			said = cmp.Or(inHistory, said)
		}
	}
	// In a copy, an artifact is this turn's if there has been no other turn, or if the status only echoes the reply.
	echoes := status.Message != nil && status.Message.Role == a2a.MessageRoleUser
	last, _ := answer.Last(s.heard.tail, 0, false)
	fresh := s.heard.fresh || last != nil && (echoes || len(s.marks(it)) == 1)
	parts, _ := answer.Asking(status.Message, last, fresh, said)
	if parts == nil {
		return ledger.QuestionID(status), status
	}
	explained := *cmp.Or(status.Message, &a2a.Message{ID: "question", Role: a2a.MessageRoleAgent})
	explained.Parts = parts
	// A stream and a copy may cut the words up differently, and must still give one id.
	known := status
	if answer.Render(status.Message) == "" {
		known.Message = &a2a.Message{Parts: a2a.ContentParts{a2a.NewTextPart(answer.Text(&explained))}}
	}
	status.Message = &explained
	return ledger.QuestionID(known), status
}
