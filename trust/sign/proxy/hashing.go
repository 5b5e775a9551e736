package proxy

import (
	"cmp"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// take hashes an item's content, once. A twin, unless nil, is given it too.
func (s *sealing) take(it *item, twin *sign.Sealer) error {
	if s.taken == it {
		return s.refused
	}
	info, status := it.Event.TaskInfo(), ledger.StatusOf(it.Event)
	if s.events++; s.events == 1 && s.Op.Sends() {
		_, s.direct = it.Event.(*a2a.Message)
		s.task.TaskID = cmp.Or(info.TaskID, s.task.TaskID)
	}
	if info.TaskID != "" && info.TaskID != s.task.TaskID || s.task.TaskID == "" && !s.direct {
		s.doubt = cmp.Or(s.doubt, otherTask)
	}
	s.taken, s.rewritten, s.task.ContextID = it, append(s.rewritten[:0], it), cmp.Or(info.ContextID, s.task.ContextID)
	final := s.direct || status.State == a2a.TaskStateCompleted || ledger.IsQuestion(status)
	if s.doubt != "" || s.ended || !final && !s.Op.Streams() {
		return nil
	}
	if err := s.count(it); err != nil {
		return err
	}
	rewrites := twin != nil || s.needsRewriting(it, final)
	err := s.decode(it, s.decoder(s.spoken, true), rewrites && twin == nil, func(event a2a.Event) error {
		return s.hash(it, event, twin, rewrites)
	})
	if err != nil && s.ctx.Err() == nil {
		s.rewritten, err = append(s.rewritten[:0], it), s.giveUp(err)
	}
	return err
}

// giveUp leaves the task unsealed for content that can't be hashed. A sender that verifies is told why, in its place.
func (s *sealing) giveUp(cause error) error {
	if s.doubt = unhashable; s.turn != nil && s.verifies(s.turn.Key) {
		s.leave(unhashable)
		s.refused = &refusal{answer: a2a.NewError(a2a.ErrInvalidAgentResponse, "the task can't be sealed: "+cause.Error())}
	}
	return s.refused
}

// needsRewriting reports whether a verifier would read an event's own bytes in another way than the sealer does.
func (s *sealing) needsRewriting(it *item, final bool) bool {
	_, snapshot := it.Event.(*a2a.Task)
	return it.Unnamed || s.events == 1 && it.Event.TaskInfo() != s.task || final && !s.direct && it.Status.Len() == 0 ||
		s.events > 1 && snapshot && (it.Empty || !it.native)
}

func (s *sealing) hash(it *item, event a2a.Event, twin *sign.Sealer, rewrites bool) error {
	s.heard.take(event, s.messageID, s.config.MaxBytes)
	s.gathered = s.heard.Size() + int64(len(s.sizes))*512
	if s.status = ledger.StatusOf(event); s.direct {
		s.status = a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: event.(*a2a.Message)}
	}
	served, err := s.sealer.Next(event)
	if err == nil && twin != nil {
		_, err = twin.Next(event)
	}
	if err != nil || !rewrites {
		return err
	}
	s.rewritten = s.rewritten[:0]
	for i, event := range served {
		var original []byte
		if i == len(served)-1 && wire.Wrapper(event) == wire.Wrapper(it.Event) {
			original = it.Whole.Of(it.text)
		}
		written, err := s.write(event, original)
		if err != nil {
			return err
		}
		written.wholeHistory, s.rewritten = it.wholeHistory && len(served) == 1 && isWhole(event), append(s.rewritten, written)
	}
	return nil
}

// count refuses a stream whose result couldn't be read again, were the stream to be cut.
func (s *sealing) count(it *item) error {
	update, ok := it.Event.(*a2a.TaskArtifactUpdateEvent)
	if !ok {
		return nil
	}
	if s.sizes == nil {
		s.sizes = map[a2a.ArtifactID]int64{}
	}
	id, size := update.Artifact.ID, int64(it.Artifacts.Len())
	if !update.Append && id != "" {
		size -= s.sizes[id]
	}
	if s.sizes[id], s.size = s.sizes[id]+size, s.size+size; s.size > s.config.MaxBytes {
		return s.tooLarge("the agent's result")
	}
	return nil
}
