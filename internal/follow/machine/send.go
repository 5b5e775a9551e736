package machine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/limit"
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
}

type sending struct {
	Sending
	stage    stage
	entry    streaming.Request
	answered bool
	before   streaming.Checkpoint // the record without this message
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

// Send returns a call that delivers r's message, which it owns, at most once. The
// call returns when the agent has answered or, where the task is known, when the
// answer is lost: what became of the message is then for [Follow] to find.
func Send(r *wire.Request, s Sending) *Call {
	return &Call{goal: toSend, request: r, send: &sending{Sending: s}}
}

func (m *Machine) send(c *Call) Action {
	switch s := c.send; {
	case s.stage == departed && m.stream != nil && m.ID() == "" && m.State() < task.StateInputRequired:
		return ReadEvent{m.stream} // without the id, nothing could be saved, canceled or resumed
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
	}
	m.recordSend(c)
	return nil
}

// sendsNow reports whether a message is in the checkpoint whose send has yet to be answered.
func (m *Machine) sendsNow() bool {
	return m.leader != nil && m.leader.goal == toSend && m.leader.send.stage >= recorded && !m.leader.send.answered
}

// check gives a message its digest, and refuses one that must not be sent.
func (m *Machine) check(c *Call) Action {
	s, message, r := c.send, c.request.Message, &m.record
	s.stage, s.entry = checked, streaming.Request{MessageID: message.ID, Uncertain: true}
	if m.Unsent() {
		r.Assurance, r.projected = s.Assurance, nil
	}
	if m.signs() {
		err := wire.Exact(message.Parts, message.Metadata)
		if err == nil {
			s.entry.Digest, err = digest.Request(message)
		}
		if i := m.find(message.ID); err == nil && i >= 0 && differs(r.Requests[i].Digest, s.entry.Digest) {
			err = fmt.Errorf("message %.100q was already sent with other content: give each message an id of its own", message.ID)
		}
		if err != nil {
			return c.finish(unsent(err))
		}
		r.messages = append(r.messages, message)
	}
	switch resumed := len(r.Requests) > 0 && m.State() == task.StateUnknown; {
	case differs(message.TaskID, m.ID()) || differs(message.ContextID, m.view.Info.ContextID):
		return c.finish(unsent(fmt.Errorf("%w: the message names another task or context than the one that it replies to", a2a.ErrInvalidParams)))
	case resumed && m.ID() == "":
		return c.finish(m.deliveryUnknown(nil))
	case resumed && !m.has(s.entry):
		return m.poll() // only the task itself tells what is being replied to
	}
	return nil
}

func differs[T ~string](said, known T) bool { return said != "" && known != "" && said != known }

func (m *Machine) find(messageID string) int {
	return slices.IndexFunc(m.record.Requests, func(r streaming.Request) bool { return r.MessageID == messageID })
}

// has reports whether a message has been sent, and not since been found to be lost.
func (m *Machine) has(entry streaming.Request) bool {
	i := m.find(entry.MessageID)
	return i >= 0 && (i < len(m.record.Requests)-1 || !m.record.Lost)
}

// recordSend enters a message in the checkpoint, as one that may have arrived.
func (m *Machine) recordSend(c *Call) {
	s, message, r := c.send, c.request.Message, &m.record
	s.stage, s.before, c.synced = recorded, r.Checkpoint, false
	if m.find(message.ID) >= 0 { // it is the last, and was lost
		r.Requests = r.Requests[:len(r.Requests)-1]
	}
	r.Requests, r.Tenant, r.Lost = append(slices.Clip(r.Requests), s.entry), c.request.Tenant, false
	if r.FirstSent.IsZero() {
		r.FirstSent = s.Time.UTC()
	}
	if s.PushID != "" {
		r.PushID = s.PushID
	}
	if message.TaskID, message.ContextID = m.ID(), m.view.Info.ContextID; message.TaskID != "" {
		m.incomplete, r.Unanswered, r.Question = true, true, cmp.Or(m.turn.asked, m.fingerprint())
		r.TaskID, r.ContextID = message.TaskID, message.ContextID
	}
}

// rollBack takes a message that provably started no work out of the checkpoint.
func (m *Machine) rollBack(c *Call) {
	r := &m.record
	r.Checkpoint, r.unnamed, c.synced = c.send.before, false, false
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
	r := c.request
	c.send.stage, m.record.unnamed, m.turn = departed, m.ID() == "", turn{}
	if r.Op, r.HistoryLength = wire.SendStreaming, m.config.HistoryLength; !m.streams() {
		// Not waiting for the work is how a new task's id is learned before a fault
		// can lose it. A later turn has the id, and an early answer to it could be
		// the question that it has just answered.
		r.Op, r.ReturnImmediately = wire.Send, !m.config.Block && (m.ID() == "" || m.config.Push)
	}
	return Request{r}
}

func (m *Machine) observeDelivery(c *Call, seen Observation) {
	m.epoch++
	if c.send.answered = true; seen.Err == nil && seen.Event == nil {
		seen.Err = unexpected(c.request.Op, "a task or a message")
	}
	switch {
	case seen.Err == nil:
		m.stream = seen.Stream
		m.markArrived()
		m.takeAnswer(c, seen.Event)
	case wire.TurnedAway(seen.Err):
		m.rollBack(c)
		m.turn.doubted = m.ID() != ""
		c.finish(seen.Err)
	default:
		c.finish(m.afterLostAnswer(seen))
	}
}

// takeAnswer takes the first thing that the agent said to a message.
func (m *Machine) takeAnswer(c *Call, first a2a.Event) {
	message, isMessage := first.(*a2a.Message)
	whole, isTask := first.(*a2a.Task)
	switch state := m.State(); {
	case isMessage && (state == task.StateSubmitted || state == task.StateWorking): // it only acknowledges the reply
		m.markAnswered()
		m.missedEvents = true
		m.accept(c, m.Identify(message.TaskInfo()))
	case isMessage && (m.stream == nil || message.Role != a2a.MessageRoleUser): // a direct reply
		m.incomplete = false
		m.accept(c, m.Apply(message))
	case m.stream != nil:
		m.takeEvent(c, first)
	case isTask:
		m.turn.polled = true
		m.takeCopy(c, whole, !c.request.ReturnImmediately)
	default:
		m.markGap()
		m.takeEvent(c, first)
	}
}

// afterLostAnswer returns the error of a send that may have arrived. There is none
// where the task can be followed to find out.
func (m *Machine) afterLostAnswer(seen Observation) error {
	m.markGap()
	err := seen.Err
	if seen.Event != nil && m.ID() == "" {
		err = errors.Join(err, m.Identify(seen.Event.TaskInfo()))
	}
	answer, answered := errors.AsType[*wire.Error](err)
	_, network := errors.AsType[*wire.NetworkError](err)
	_, tooLarge := errors.AsType[*limit.Error](err)
	switch {
	case tooLarge, answered && (answer.Accepted() || answer.Code != 0 && !retry.Transient(err)):
		return err // it says what happened, though the work may have begun
	case m.ID() == "":
		return m.deliveryUnknown(err)
	case answered || network:
		return m.at.Stopped
	}
	return err
}

func (m *Machine) deliveryUnknown(cause error) error {
	return &trust.Error{
		Code: trust.DeliveryUnknown, Agent: m.record.Agent, Err: cause,
		Message: fmt.Sprintf("message %.100q may have arrived, and no task id came back", m.record.Requests[0].MessageID),
		Hint:    "find out from the agent before sending it again, or the work may be done twice",
	}
}

func unexpected(op wire.Op, expected string) error {
	return fmt.Errorf("%w: expected %s in answer to %v", a2a.ErrInvalidAgentResponse, expected, op)
}
