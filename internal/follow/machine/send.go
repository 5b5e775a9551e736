package machine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Sending is what a send needs from outside the machine.
type Sending struct {
	// Time is by the clock of trust decisions.
	Time time.Time
	// Assurance is the agent's level, which a first message fixes for the task.
	Assurance trust.Assurance
	// PushID names the request's push configuration, if it has the receiver's.
	PushID string
	// Key is a new key for the message, if its agent keeps them, and Window for how long it does.
	Key    string
	Window time.Duration
}

type sending struct {
	Sending
	request  *wire.Request
	stage    stage
	entry    streaming.Request
	before   streaming.Checkpoint // the record without this message
	answered bool                 // its latest attempt has been
	attempts int                  // that may have arrived
	// inherited says that its key is that of an earlier reply, which may have arrived.
	inherited bool
	// offeredBefore says that it keeps the key with which a gateway turned it away.
	offeredBefore bool
}

// stage is how far a message has come.
type stage int

const (
	offered  stage = iota
	checked        // it can be sent, and the task may have been read to see if it should be
	recorded       // it is in the checkpoint, which is saved before it leaves
	departed
)

var (
	errOver = fmt.Errorf("%w: the task has completed; start another in its context", a2a.ErrUnsupportedOperation)
	unsent  = binding.Unsent
)

// Send returns a call that delivers r's message, which it owns, so that it runs at
// most once. The call returns when the agent has answered or, for a reply without a
// key, when the answer is lost: what became of it is then for [Follow] to find.
func Send(r *wire.Request, s Sending) *Call {
	return &Call{goal: toSend, send: &sending{Sending: s, request: r}}
}

func (m *Machine) send(c *Call) Action {
	switch s := c.send; {
	case s.stage == departed && m.stream != nil && m.ID() == "" && m.State() < task.StateInputRequired:
		return ReadEvent{} // without the id, nothing could be saved, canceled or resumed
	case s.stage == departed && m.stream != nil && m.onlyMessages():
		return ReadEvent{} // a direct reply is whole only at the stream's end
	case s.stage == departed && m.mustRecover():
		return m.recoverAnswer(c)
	case s.stage == departed:
		return c.finish(nil)
	case m.Err() != nil:
		if s.stage == recorded {
			m.rollBack(c)
		}
		return c.finish(m.Err())
	case s.stage == offered:
		return m.check(c)
	case s.stage == recorded:
		return m.deliver(c)
	case m.has(s.entry): // no error: a caller who resumes may simply say it all again
		return c.finish(nil)
	case m.State() >= task.StateUnjudged:
		return c.finish(errOver)
	case m.turn.heard.unworded:
		return m.poll()
	}
	m.recordSend(c)
	return nil
}

// sendsNow reports whether a message is in the checkpoint whose send has yet to be answered.
func (m *Machine) sendsNow() bool {
	return m.leader != nil && m.leader.send != nil && m.leader.send.stage >= recorded && !m.leader.send.answered
}

// check gives a message its digest, and refuses one that must not be sent.
func (m *Machine) check(c *Call) Action {
	s, message, r := c.send, c.send.request.Message, &m.record
	s.stage, s.entry = checked, streaming.Request{MessageID: message.ID, Uncertain: true}
	if m.Unsent() {
		r.Assurance, r.projected = s.Assurance, nil
	}
	if err := m.describe(s); err != nil {
		return c.finish(unsent(err))
	}
	switch resumed := len(r.Requests) > 0 && m.State() == task.StateUnknown; {
	case resumed && m.ID() == "" && m.find(message.ID) < 0:
		return c.finish(m.deliveryUnknown(nil))
	case resumed && m.ID() == "": // the first message, offered again
		s.stage, s.answered, s.attempts, m.unconfirmed, r.first = departed, true, 1, s, message
	case resumed && !m.has(s.entry) && !m.mayHaveRun(message):
		return m.poll() // only the task itself tells what is being replied to
	case m.ID() != "" && m.view.Info.ContextID == "" && m.State() == task.StateUnknown && !m.has(s.entry):
		return m.poll() // servers give a reply that names no context a new one, or refuse it
	}
	return nil
}

// mayHaveRun reports whether a message was turned away by a gateway that may have passed it on.
// The task isn't read first, since its seal could list the message before the checkpoint does.
func (m *Machine) mayHaveRun(message *a2a.Message) bool { return m.record.TurnedAway == message.ID }

func (m *Machine) describe(s *sending) (err error) {
	message, r := s.request.Message, &m.record
	if differs(message.TaskID, m.ID()) || differs(message.ContextID, m.view.Info.ContextID) {
		return fmt.Errorf("%w: the message names another task or context than the one that it replies to", a2a.ErrInvalidParams)
	}
	if m.signs() {
		if err = wire.Exact(message.Parts, message.Metadata); err == nil {
			s.entry.Digest, err = digest.Request(message)
		}
	}
	i := m.find(message.ID)
	otherFirst := i == 0 && m.ID() == "" && m.firstContent() != "" && !m.isFirstMessage(message)
	if otherFirst || i >= 0 && differs(r.Requests[i].Digest, s.entry.Digest) {
		return fmt.Errorf("message %.100q was already sent with other content: give each message an id of its own", message.ID)
	}
	if err == nil && m.signs() {
		r.messages = append(r.messages, message)
	} else if err == nil && m.at.PreviewsSeals {
		sum, _ := digest.Request(message) // one that can't be hashed counts as unknown
		r.previewed = append(r.previewed, streaming.Request{MessageID: message.ID, Digest: sum})
	}
	return err
}

func differs[T ~string](said, known T) bool { return said != "" && known != "" && said != known }

// has reports whether a message is not to be sent, because it has been. The last
// one may be sent again once it is found to be lost, or while its key holds.
func (m *Machine) has(entry streaming.Request) bool {
	i := m.find(entry.MessageID)
	return i >= 0 && (i < len(m.record.Requests)-1 || !m.record.Lost && !m.keyHolds())
}

// recordSend enters a message in the checkpoint, as one that may have arrived.
func (m *Machine) recordSend(c *Call) {
	s, message, r := c.send, c.send.request.Message, &m.record
	again := m.find(message.ID) >= 0
	s.stage, s.before, s.inherited, c.synced = recorded, r.Checkpoint, m.keyHolds(), false
	if !s.inherited {
		r.Key, r.RepeatUntil = s.Key, m.at.Now.Add(s.Window/2).UTC()
	}
	if s.offeredBefore = !s.inherited && r.TurnedAway == message.ID && sameStore(r.TurnedAwayKey, s.Key); s.offeredBefore {
		r.Key = r.TurnedAwayKey
	}
	r.TurnedAway, r.TurnedAwayKey = "", ""
	if again {
		r.Requests = r.Requests[:len(r.Requests)-1]
	}
	r.addRequest(s.entry)
	r.Tenant, r.Lost = s.request.Tenant, false
	if r.FirstSent.IsZero() {
		r.FirstSent = s.Time.UTC()
	}
	if s.PushID != "" {
		r.PushID = s.PushID
	}
	if message.TaskID, message.ContextID = m.ID(), m.view.Info.ContextID; message.TaskID != "" {
		if !s.inherited {
			r.Question = cmp.Or(m.turn.asked, m.fingerprint())
		}
		if r.Before = nil; !m.signs() && m.State() != task.StateUnknown {
			r.Before = answer.Fingerprints(m.view.Status.Message, m.artifacts.Artifacts())
		}
		m.incomplete, r.Unanswered, r.TaskID, r.ContextID = true, true, message.TaskID, message.ContextID
	} else if r.first = message; m.config.Saves {
		m.firstContent() // for a process that resumes, to look for the task by
	}
}

func sameStore(key, other string) bool {
	store, ok := profile.StoreOf(key)
	otherStore, _ := profile.StoreOf(other)
	return ok && store == otherStore
}

// rollBack takes a message that provably started no work out of the checkpoint.
func (m *Machine) rollBack(c *Call) {
	r := &m.record
	r.Checkpoint, r.unnamed, m.unconfirmed, c.synced = c.send.before, false, nil, false
	if c.send.stage = checked; m.find(c.send.entry.MessageID) < 0 {
		r.withdrawn = c.send.entry.MessageID
	}
}

func (m *Machine) deliver(c *Call) Action {
	if m.stream != nil { // a stream of the turn before
		if m.State().Interrupted() {
			m.closeStream(c, CloseStream{})
		}
		m.abandonStream(c, CloseStream{})
		return nil
	}
	s, r := c.send, new(*c.send.request)
	s.stage, s.answered, m.record.unnamed, m.unconfirmed = departed, false, m.ID() == "", s
	m.turn = turn{heard: hearing{request: s.entry.MessageID}}
	if r.Op, r.HistoryLength = wire.SendStreaming, m.config.HistoryLength; !m.streams() {
		// Not waiting for the work is how a new task's id is learned before a fault
		// can lose it. A later turn has the id, and an early answer to it could be
		// the question that it has just answered.
		r.Op, r.ReturnImmediately = wire.Send, !m.config.Block && (m.ID() == "" || m.config.Push)
	}
	if key := m.record.Key; key != "" {
		r.Message = new(*r.Message)
		r.Message.Metadata = maps.Clone(r.Message.Metadata)
		r.Message.SetMeta(profile.KeyMember, key)
	}
	return Request{Request: r, Repeat: s.attempts}
}

func (m *Machine) observeDelivery(c *Call, r *wire.Request, seen Observation) {
	s, record := c.send, &m.record
	m.epoch++
	if s.answered = true; seen.Err == nil && seen.Event == nil {
		seen.Err = unexpected(r.Op, "a task or a message")
	}
	var fault profile.KeyFault
	if record.Key != "" {
		fault = profile.KeyFaultOf(seen.Err)
	}
	repeated, turnedAway := s.attempts > 0 || s.inherited, wire.TurnedAway(seen.Err)
	switch {
	case seen.Err == nil:
		if m.stream, c.failingSince, s.attempts = seen.Stream, noTime, s.attempts+1; repeated || s.offeredBefore {
			m.markGap()
		}
		m.markArrived()
		m.takeAnswer(c, seen.Event, !r.ReturnImmediately && !repeated && !s.offeredBefore)
	case fault == profile.KeyUnavailable && turnedAway && !repeated: // nothing has run, so it goes without a key
		record.Key, s.stage, s.answered, c.pending = "", recorded, false, RefreshCard{}
	case fault == profile.KeyUnavailable || fault == profile.KeyUnknown: // it is looked for as one without a key is
		if m.ID() != "" { // a first message keeps its key, which another replica or credential may yet settle
			record.Key = ""
		}
		m.unconfirmed, c.lostBy = nil, seen.Err
		m.markGap()
	case turnedAway && s.attempts == 0:
		m.withdraw(c, seen.Err, fault)
	case turnedAway && !retry.Transient(seen.Err): // which says nothing of the attempts before it
		m.unconfirmed, c.lostBy = nil, seen.Err
	case turnedAway:
		c.lostBy, c.repeatsOver = seen.Err, m.outageIsOver(c, seen)
	default:
		s.attempts++
		m.afterLostAnswer(c, seen)
	}
}

// withdraw ends a send that was turned away.
func (m *Machine) withdraw(c *Call, err error, fault profile.KeyFault) {
	s, r, key := c.send, &m.record, m.record.Key
	m.rollBack(c)
	m.turn.doubted = m.ID() != ""
	switch _, answered := errors.AsType[*wire.Error](err); {
	case fault == profile.KeyReused && s.inherited:
		r.Unanswered, r.Lost = true, false
		m.markArrived()
		err = fmt.Errorf("the earlier reply arrived late and has run, so this one didn't; wait on the task: %w", err)
	case key != "" && !s.inherited && answered && retry.Transient(err):
		r.TurnedAway, r.TurnedAwayKey = s.entry.MessageID, key
	}
	c.finish(err)
}

// takeAnswer takes the first thing that the agent said to a message. With fresh, a
// copy of the task was made after the message had run.
func (m *Machine) takeAnswer(c *Call, first a2a.Event, fresh bool) {
	message, isMessage := first.(*a2a.Message)
	whole, isTask := first.(*a2a.Task)
	if m.stream != nil && !isMessage && wire.StatusOf(first) != nil {
		m.claimFailure(first)
	}
	m.followSuccessor(first.TaskInfo())
	switch state := m.State(); {
	case isMessage && (state == task.StateSubmitted || state == task.StateWorking): // it only acknowledges the reply
		m.markAnswered()
		m.missedEvents = true
		m.accept(c, m.Identify(message.TaskInfo()))
	case isMessage && (m.stream == nil || m.signs() && message.Role != a2a.MessageRoleUser): // a direct reply, whole
		m.incomplete = false
		m.accept(c, m.Apply(message))
	case m.stream != nil:
		m.takeEvent(c, first)
	case isTask:
		m.turn.polled = true
		m.screen(c, whole, func() { m.takeCopy(c, whole, fresh) })
	default:
		m.markGap()
		m.takeEvent(c, first)
	}
}

// followSuccessor goes on with the task that an agent has answered a reply with, if
// that is another in the same context. A signing agent's seal would be refused for it.
func (m *Machine) followSuccessor(said a2a.TaskInfo) {
	if info := m.view.Info; !m.signs() && differs(said.TaskID, info.TaskID) && said.ContextID == info.ContextID && !m.State().Terminal() {
		m.Task, m.record.TaskID, m.record.unnamed = NewTask(said, m.config.MaxBytes), said.TaskID, true
		m.incomplete, m.missedEvents, m.record.Before = false, false, nil
		m.markOutdated()
		m.markAnswered()
	}
}

// afterLostAnswer handles a send that may have arrived. Unless its error says what
// happened, the call goes on to find that out.
func (m *Machine) afterLostAnswer(c *Call, seen Observation) {
	m.markGap()
	err := seen.Err
	if seen.Event != nil && m.ID() == "" {
		err = errors.Join(err, m.Identify(seen.Event.TaskInfo()))
	}
	answer, answered := errors.AsType[*wire.Error](err)
	_, network := errors.AsType[*wire.NetworkError](err)
	_, tooLarge := errors.AsType[*limit.Error](err)
	c.lostBy, c.repeatsOver = err, m.outageIsOver(c, seen) || retry.Terminal(err)
	switch {
	case tooLarge, answered && (answer.Accepted() || answer.Code != 0 && !retry.Transient(err)):
		m.unconfirmed = nil
		c.finish(err)
	case m.mustRecover():
	case !answered && !network:
		c.finish(err)
	case m.at.Stopped != nil:
		c.finish(m.at.Stopped)
	}
}

func unexpected(op wire.Op, expected string) error {
	return fmt.Errorf("%w: expected %s in answer to %v", a2a.ErrInvalidAgentResponse, expected, op)
}
