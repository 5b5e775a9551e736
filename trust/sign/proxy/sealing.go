package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// reason is why a result or a question is left unsealed: one of these, or a ledger.Doubt.
type reason string

const (
	oldCaller    reason = "caller_0_3"
	otherTenant  reason = "unlisted_tenant"
	otherTask    reason = "other_task"
	unhashable   reason = "unhashable_result"
	partial      reason = "partial_result"
	sealerFailed reason = "store_or_key_failed"
)

// sealingError is a failure that may pass, so a caller that can ask again is told to, and not given a result without its seal.
type sealingError struct{ error }

func (e *sealingError) Unwrap() error { return e.error }

// sealing follows one task through one answer, and seals its questions and its result.
type sealing struct {
	*call
	sealer *sign.Sealer
	task   a2a.TaskInfo
	// doubt, once it is set, keeps all that follows unsealed.
	doubt   reason
	refused error

	// taken is the last item that was hashed, status is that item's, and rewritten is what to serve for it.
	taken     *item
	status    a2a.TaskStatus
	rewritten []*item
	events    int
	direct    bool // the answer is a direct reply
	// served says that the caller has had an event, and ended that it has had the result.
	served, ended bool
	// workedOn is the call's request once the task has been seen at work, so that a question which follows is a new one.
	workedOn string

	heard hearing
	sizes map[a2a.ArtifactID]int64 // of a stream's artifacts, as they were written
	size  int64
	// whole is a copy of the task with its whole history, once one has been read.
	whole *item
}

func (c *call) newSealing(id a2a.TaskID) *sealing {
	s := &sealing{call: c, task: a2a.TaskInfo{TaskID: id}}
	if c.turn != nil {
		s.task.ContextID = c.turn.Task.ContextID
	}
	var err error
	if c.spoken.old {
		s.doubt = oldCaller
	} else if c.turn != nil && c.turn.Request == "" {
		s.doubt = reason(ledger.Unhashed)
	} else if s.sealer, err = c.signer.Sealer(c.Tenant, s.task); err != nil {
		s.doubt = otherTenant
	}
	return s
}

// pass returns what to serve for one of the upstream's events.
func (s *sealing) pass(it *item) ([]*item, error) {
	if err := s.take(it, nil); err != nil {
		return nil, err
	}
	var err error
	switch last, state := s.rewritten[len(s.rewritten)-1], ledger.StatusOf(it.Event).State; {
	case s.ended:
	case s.direct || state == a2a.TaskStateCompleted:
		s.ended, err = true, s.finish(last)
	case state == a2a.TaskStateInputRequired || state == a2a.TaskStateAuthRequired:
		err = s.question(last)
	case state == a2a.TaskStateWorking && s.turn != nil && !s.turn.Repeated:
		s.workedOn = s.turn.Request
	}
	if _, refused := errors.AsType[*refusal](err); err == nil || refused || errors.Is(err, errTorn) {
		return s.rewritten, err
	}
	if s.turn != nil && s.turn.Key == "" { // the message can't be sent again, so this is its caller's only answer
		s.config.Logger.Error("a result can't be sealed", "error", loggable(err))
		s.leave(sealerFailed)
		return s.rewritten, nil
	}
	return nil, &sealingError{err}
}

// leave notes that a result or a question goes unsealed.
func (s *sealing) leave(why reason) {
	if s.metrics.unsealed(why); why != oldCaller {
		s.config.Logger.Warn("leaving a task unsealed", "task", fmt.Sprintf("%.200s", s.task.TaskID), "reason", string(why))
	}
}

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
	// A direct reply to a first message needs no record, which only shows a reused id and keeps the seal the same.
	seen.TaskInfo, seen.History = ledger.ReplyTask(s.turn.Mark, s.status.Message), func() (ledger.History, error) { return nil, nil }
	doubt, err := s.ledger.Seal(s.ctx, seen, result)
	if (err != nil || doubt == ledger.Changed || doubt == ledger.Unrecorded) && s.turn.Request != "" {
		_, err = result.Sign([]string{s.turn.Request}, "")
		return "", err
	}
	return doubt, err
}

func (s *sealing) sighting(it *item) ledger.Sighting {
	return ledger.Sighting{TaskInfo: s.task, Tenant: s.Tenant, Turn: s.turn, History: func() (ledger.History, error) {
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
	return signedOn(last, claim, streamed), nil
}

func signedOn(last *item, claim *sign.Claim, streamed bool) *ledger.Result {
	return &ledger.Result{Content: claim.Content(), Streamed: streamed, Sign: signOn(last, claim)}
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
		return signedOn(last, stored, false), nil
	}
	return signedOn(last, all, true), nil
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

// question seals a question for the requests that it followed.
func (s *sealing) question(it *item) (err error) {
	doubt := ledger.Doubt(s.doubt)
	if doubt == "" {
		id, status := s.explain(it)
		if claim := s.claimOf(it, s.sealer, status); claim == nil {
			doubt = ledger.Doubt(s.doubt)
		} else {
			seen := s.sighting(it)
			seen.SignQuestion = signOn(it, claim)
			_, doubt, err = s.ledger.Asked(s.ctx, seen, id, s.workedOn)
		}
	}
	if err != nil || doubt != "" {
		it.seal = ""
	}
	switch s.whole = nil; {
	case err != nil:
	case doubt != "":
		it.message = nil
		s.leave(reason(doubt))
	default:
		s.metrics.questions.Inc()
	}
	return err
}
