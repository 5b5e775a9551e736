package proxy

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// withHistory returns a copy of the task with all the history that the upstream keeps: this item, or one that is read.
func (s *sealing) withHistory(it *item) (_ *item, err error) {
	if it.wholeHistory || s.HistoryLength == nil && it.History.Len() > len("[ ]") {
		return it, nil
	}
	if s.whole == nil {
		s.whole, err = s.readTask(s.ctx, s.task.TaskID, true)
	}
	// Some agents keep no tasks. Where one has just been read, though, it is another replica that doesn't.
	if isFinalRefusal(err) && (s.Op.Sends() || s.Op.Streams() || !errors.Is(err, a2a.ErrTaskNotFound)) {
		s.whole, err = it, nil
	}
	return cmp.Or(s.whole, it), err
}

// isFinalRefusal reports whether the upstream has said that it won't give a task to this caller.
func isFinalRefusal(err error) bool {
	refused, ok := errors.AsType[*wire.Error](err)
	return ok && !refused.Transient() && (refused.Specific() || refused.HTTPStatus/100 == 4)
}

// marks returns the user's messages in a task's history. It decodes one at a time, and only their parts.
func (c *call) marks(it *item) (history ledger.History) {
	d := c.decoder(c.spoken, false)
	for _, at := range it.history() {
		text := at.Of(it.text)
		said, place := outlineMessage(d, text)
		if said == nil || said.Role != a2a.MessageRoleUser {
			continue
		}
		entry, written := ledger.Entry{}, place.Parts.Of(text)
		if c.turn != nil && said.ID == c.messageID && sha256.Sum256(written) == c.writtenParts { // so it needn't be decoded again
			entry.Mark = c.turn.Mark
		} else if weight := weigh(d, written); weight <= 2*structureBytes {
			_ = c.budget.decode(c.ctx, weight+int64(len(written)), func() error { // what can't be read is known by its id
				parts, err := d.Parts(written)
				if err == nil {
					entry.Mark = ledger.MarkOf(said.ID, parts)
					entry.Aside = !slices.ContainsFunc(parts, func(p *a2a.Part) bool { return !answer.RoleOf(p, nil).Aside() })
				}
				return err
			})
		}
		if entry.Mark == "" {
			entry.Mark = ledger.MarkOf(said.ID, nil)
		}
		history = append(history, entry)
	}
	return history
}

func outlineMessage(d wire.Decoder, text []byte) (*a2a.Message, wire.Place) {
	reply, places, err := d.Outline(text)
	if said, ok := reply.Event.(*a2a.Message); ok && err == nil {
		return said, places[0]
	}
	return nil, wire.Place{}
}

// countTurns returns how many messages of the user's a task's history has.
func (c *call) countTurns(it *item) (n int) {
	d := c.decoder(c.spoken, false)
	for _, at := range it.history() {
		if said, _ := outlineMessage(d, at.Of(it.text)); said != nil && said.Role == a2a.MessageRoleUser {
			n++
		}
	}
	return n
}

// lastTurn is [answer.Turn.In] for a history that has yet to be decoded.
func (c *call) lastTurn(it *item, turn answer.Turn) (*answer.Heard, error) {
	d, messages := c.decoder(c.spoken, false), it.history()
	start := len(messages)
	for ; start > 0; start-- {
		if said, _ := outlineMessage(d, messages[start-1].Of(it.text)); said != nil && said.Role == a2a.MessageRoleUser {
			turn.Request = said.ID
			break
		}
	}
	heard := new(answer.Heard)
	for i, at := range messages[start:] {
		if weigh(d, at.Of(it.text)) > decodingBytes {
			return nil, errTorn
		}
		said, err := d.Message(at.Of(it.text))
		if err != nil {
			return nil, errTorn
		}
		if turn.Has(said, i, len(messages)-start) {
			heard.Add(said)
		}
	}
	return heard, nil
}
