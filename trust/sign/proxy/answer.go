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
	if h.hasData = h.hasData || !h.hasText && answer.HasData(artifacts); !h.tooLarge && said != nil {
		if h.hasText { // beside which it can only be a question
			maxBytes = smallBytes
		}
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

// earlierTurns returns the fingerprints of what the task held before the turn that an item is of.
func (s *sealing) earlierTurns(it *item) ([]string, error) {
	if s.turn != nil && s.turn.Task.TaskID == "" && !s.turn.Repeated {
		return nil, nil
	}
	turn := 0
	if it.wholeHistory || s.HistoryLength == nil {
		if turn = s.countTurns(it); turn == 1 && s.turn == nil {
			return nil, nil
		}
	}
	if s.status.State == a2a.TaskStateCompleted || s.turn != nil && !s.turn.Repeated { // only a copy of a question may lag
		turn = 0
	}
	return s.ledger.Earlier(s.ctx, s.task, turn)
}

// findAnswer returns a completion's message. Where the last turn's artifacts have no text, that is all that the
// agent said in the turn: as this stream brought it, if it brought all, or else as the history has it.
func (s *sealing) findAnswer(it *item, heardAll bool) (*a2a.Message, error) {
	h, final := &s.heard, s.status.Message
	if h.hasText && len(h.tail) == 0 {
		return final, nil
	}
	fingerprints, err := s.earlierTurns(it)
	if err != nil {
		return nil, err
	}
	earlier := answer.Recall(h.tail, fingerprints)
	if h.hasText && (earlier.Asked == 0 || answer.HasText(h.tail[earlier.Asked:])) {
		return final, nil
	}
	said := &h.Heard
	if _, isTask := it.Event.(*a2a.Task); !heardAll || h.tooLarge || isTask && !said.Substantial() {
		whole, err := s.withHistory(it)
		if err != nil {
			return nil, err
		}
		inHistory, err := s.lastTurn(whole, answer.Turn{Fingerprints: fingerprints, Status: final})
		if err != nil {
			return nil, err
		}
		last, hasOther := answer.Substance(said.Last()), h.hasArtifacts && (earlier.Asked == 0 || earlier.Asked < len(h.tail))
		if !hasOther && !answer.Stands(final) && (h.tooLarge && !inHistory.Substantial() || last != "" && !inHistory.Has(last)) {
			return nil, errTorn
		}
		if inHistory.Last() != nil || !heardAll {
			said = inHistory
		}
	}
	return earlier.Before(said.Conclude(final, h.hasArtifacts, h.hasData)), nil
}

// explain returns a question's status with its words, wherever the agent put them, and how the ledger is to know it.
func (s *sealing) explain(it *item) (status a2a.TaskStatus, asked ledger.Question, err error) {
	status, h := s.status, &s.heard
	silent, said := answer.Render(status.Message) == "", &h.Heard
	var fingerprints []string
	if silent || len(h.tail) > 0 {
		if fingerprints, err = s.earlierTurns(it); err != nil {
			return status, asked, err
		}
	}
	if silent && !said.Substantial() && !h.fresh {
		if whole, err := s.withHistory(it); err == nil { // without it, the question is sealed as it came
			inHistory, _ := s.lastTurn(whole, answer.Turn{Fingerprints: fingerprints, Status: status.Message})
			said = cmp.Or(inHistory, said)
		}
	}
	last := answer.LastOf(h.tail, fingerprints, nil, false)
	if last.Fresh && len(fingerprints) == 0 && !h.fresh {
		// In a copy, an artifact is then this turn's if there has been no other turn, or if the status only echoes the reply.
		last.Fresh = status.Message != nil && status.Message.Role == a2a.MessageRoleUser || s.countTurns(cmp.Or(s.whole, it)) <= 1
	}
	parts, inArtifact := answer.Asking(status.Message, last, said)
	if asked.Fingerprints = answer.Fingerprints(status.Message, h.tail); inArtifact != "" {
		asked.Fingerprints = append(asked.Fingerprints, inArtifact)
	}
	known := status
	if parts != nil {
		status.Message = new(*cmp.Or(status.Message, &a2a.Message{ID: "question", Role: a2a.MessageRoleAgent}))
		if status.Message.Parts = parts; silent { // a stream and a copy may cut the words up differently, and must still give one id
			known.Message = &a2a.Message{Parts: a2a.ContentParts{a2a.NewTextPart(answer.Text(status.Message))}}
		}
	}
	asked.ID = ledger.QuestionID(known)
	return status, asked, nil
}
