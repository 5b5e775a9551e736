package proxy

import (
	"cmp"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/trust/sign"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// opening returns the result in a first message's first event, if it has one, for the ledger to seal as it records the task.
func (s *sealing) opening(first *item) *ledger.Result {
	if s.take(first, nil) != nil || s.doubt != "" || s.status.State != a2a.TaskStateCompleted {
		return nil
	}
	result, _ := s.claim(s.rewritten[len(s.rewritten)-1], s.sealer, false) // what fails is tried again, and reported, in finish
	return result
}

// finish seals the event that completes the task.
func (s *sealing) finish(last *item) (err error) {
	var result *ledger.Result
	switch _, snapshot := last.Event.(*a2a.Task); {
	case s.doubt != "":
	case s.turn != nil && s.turn.Sealed && s.events == 1:
		s.metrics.results.Inc()
		return nil
	case s.turn != nil && s.turn.Result != nil && s.events == 1:
		result = s.turn.Result
	case s.direct || snapshot && s.events == 1 || s.turn != nil && s.turn.Opened:
		result, err = s.claim(last, s.sealer, s.events > 1)
	default:
		result, err = s.catchUp(last)
	}
	doubt := ledger.Doubt(s.doubt)
	if err == nil && doubt == "" {
		doubt, err = s.vouch(last, result)
	}
	if err != nil || doubt != "" {
		last.seal, last.message = "", nil
	}
	if err == nil && doubt != "" {
		s.leave(reason(doubt))
	} else if err == nil {
		s.metrics.results.Inc()
	}
	return err
}

func (s *sealing) vouch(last *item, result *ledger.Result) (ledger.Doubt, error) {
	seen := s.sighting(last)
	if !s.direct || s.turn.Task.TaskID != "" {
		return s.ledger.Seal(s.ctx, seen, result)
	}
	// A direct reply to a first message with a random id needs no record, which only shows a copied id and keeps the seal the same.
	seen.TaskInfo, seen.History = ledger.ReplyTask(s.turn.Mark, s.status.Message), func() (ledger.History, error) { return nil, nil }
	doubt, err := s.ledger.Seal(s.ctx, seen, result)
	unchecked := err != nil || doubt == ledger.Unrecorded
	if (doubt == ledger.Changed || unchecked && !s.turn.ChosenID) && s.turn.Request != "" {
		_, err = result.Sign([]string{s.turn.Request}, "")
		return "", err
	}
	return doubt, err
}

func (s *sealing) sighting(it *item) ledger.Sighting {
	return ledger.Sighting{TaskInfo: s.task, Tenant: s.Tenant, Turn: s.turn, Page: s.page, History: func() (ledger.History, error) {
		whole, err := s.withHistory(it)
		return s.marks(whole), err
	}}
}

// claim finds the answer in all that a sealer has been given, and returns it ready to be sealed on the last item.
func (s *sealing) claim(last *item, sealer *sign.Sealer, streamed bool) (*ledger.Result, error) {
	status := s.status
	if !s.direct {
		var err error
		if status.Message, err = s.findAnswer(last, streamed); err != nil {
			return nil, err
		}
	}
	claim := s.claimOf(last, sealer, status)
	if claim == nil {
		return nil, nil
	}
	return s.signedOn(last, claim, streamed), nil
}

func (s *sealing) signedOn(last *item, claim *sign.Claim, streamed bool) *ledger.Result {
	empty := !s.heard.hasArtifacts && last.message == nil && !answer.Stands(s.status.Message)
	return &ledger.Result{Content: claim.Content(), Streamed: streamed, Empty: empty, Sign: signOn(last, claim)}
}

func signOn(it *item, claim *sign.Claim) func(requests []string, earlier string) (string, error) {
	return func(requests []string, earlier string) (stamp string, err error) {
		it.member = claim.Member()
		it.seal, stamp, err = claim.Sign(requests, earlier)
		return stamp, err
	}
}

// claimOf gives an item a status's message, if that isn't its own, and returns the claim, or nil if there can be none.
func (s *sealing) claimOf(it *item, sealer *sign.Sealer, status a2a.TaskStatus) *sign.Claim {
	claim, err := sealer.Claim(status)
	if err == nil && status.Message != s.status.Message {
		it.message, err = s.encoder(s.spoken).Event(nil, status.Message)
	}
	if err != nil {
		s.doubt, it.message = unhashable, nil
		return nil
	}
	return claim
}

// catchUp seals a stream that joined late by the finished task, since a seal over part of a result could pass for all of it.
// What the stream lacked is sent first, unless that would be news to a customer who has simply sent a further turn.
func (s *sealing) catchUp(last *item) (*ledger.Result, error) {
	copied, err := s.readCompleted()
	if copied == nil {
		s.doubt = partial
		return nil, err
	}
	own, before := s.status, slices.Clone(s.rewritten[:len(s.rewritten)-1])
	twin, _ := s.signer.Sealer(s.Tenant, s.task) // as the first was made
	s.ended, s.whole = false, copied
	err = s.take(copied, twin)
	if s.doubt == "" && (s.turn == nil || s.verifies(s.turn.Key)) {
		before = append(before, s.rewritten[:len(s.rewritten)-1]...)
	}
	s.ended, s.rewritten = true, append(before, last)
	if err != nil || s.doubt != "" {
		return nil, err
	}
	s.status.Message = cmp.Or(own.Message, s.status.Message)
	status := s.status
	if status.Message, err = s.findAnswer(copied, false); err != nil {
		return nil, err
	}
	s.status = own
	all, stored := s.claimOf(last, s.sealer, status), s.claimOf(last, twin, status)
	switch {
	case all == nil || stored == nil:
		return nil, nil
	case all.Content() == stored.Content(): // and so has the order, and the seal, that a read has
		return s.signedOn(last, stored, false), nil
	}
	return s.signedOn(last, all, true), nil
}

// readCompleted allows a moment for a store that is behind its stream. It returns nil if the task can't be had.
func (s *sealing) readCompleted() (*item, error) {
	for wait := firstPoll; wait < maxPoll; wait *= 3 {
		copied, err := s.readTask(s.ctx, s.task.TaskID, true)
		if isFinalRefusal(err) {
			break
		}
		if err != nil || ledger.StatusOf(copied.Event).State == a2a.TaskStateCompleted {
			return copied, err
		}
		time.Sleep(wait)
	}
	return nil, nil
}
