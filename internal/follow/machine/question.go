package machine

import (
	"cmp"
	"errors"
	"reflect"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Age is which message a question that has passed the gate follows.
type Age int

// The ages.
const (
	// Unsealed is a question of an agent that doesn't seal them, whose age is a guess.
	Unsealed Age = iota
	// Current follows the last message.
	Current
	// Old was asked before the last message ran.
	Old
)

// withheld is news with a question in it that has yet to pass the gate.
type withheld struct {
	status   *a2a.TaskStatus // inside the news
	claim    gate.Claim
	requests int      // how many had been sent when it went to the gate
	secrets  []string // to remove from the question once it has passed
	take     func()
}

// unredacted stands in for the seal of a question that has had secrets removed,
// until [Machine.screen] takes it out.
type unredacted struct {
	seal    any
	message *a2a.Message
	secrets []string
}

// Redact is [wire.RedactStatus] that keeps a sealed question, as it came, for the gate alone.
func Redact(event a2a.Event, secrets []string) (completed bool) {
	status, seal := wire.StatusOf(event), event.Meta()[profile.QuestionKey]
	if seal == nil || !claimed(status.State).Interrupted() {
		return wire.RedactStatus(event, secrets)
	}
	original := unredacted{seal, clone.Deep.Message(status.Message), secrets}
	wire.RedactStatus(event, secrets)
	if !reflect.DeepEqual(original.message, clone.Deep.Message(status.Message)) {
		event.SetMeta(profile.QuestionKey, original)
	}
	return false
}

// screen has take apply some news: at once or, if that holds a question from an
// agent that seals them, once the question has passed the gate.
func (m *Machine) screen(c *Call, event a2a.Event, take func()) {
	status := wire.StatusOf(event)
	if status == nil || !claimed(status.State).Interrupted() {
		take()
		return
	}
	said, redacted := event.Meta()[profile.QuestionKey].(unredacted)
	if redacted {
		event.SetMeta(profile.QuestionKey, said.seal)
	}
	if m.at.PreviewsSeals && !m.signs() {
		claim := &gate.Claim{ // a copy, since the task takes the news over
			Question: claimed(status.State).String(), Message: clone.Deep.Message(cmp.Or(said.message, status.Message)),
			Metadata: map[string]any{profile.QuestionKey: event.Meta()[profile.QuestionKey]},
		}
		take()
		claim.TaskID, claim.ContextID, c.rehearsal, c.synced = m.ID(), m.view.Info.ContextID, claim, false
	} else if !m.at.SealsQuestions || !m.signs() {
		take()
	} else if m.accept(c, m.Identify(event.TaskInfo())) {
		c.question = &withheld{status: status, secrets: said.secrets, take: take, claim: gate.Claim{
			TaskID: m.ID(), ContextID: m.view.Info.ContextID,
			Question: claimed(status.State).String(), Message: cmp.Or(said.message, status.Message), Metadata: event.Meta(),
		}}
	}
}

func (m *Machine) judgeQuestion(c *Call) Action {
	if c.question.requests = len(m.record.Requests); c.over || m.State().Terminal() {
		m.dropQuestion(c)
		return nil
	}
	return m.judge(c, c.question.claim)
}

// dropQuestion forgets news that couldn't be judged. The task is read again for it.
func (m *Machine) dropQuestion(c *Call) {
	if c.question = nil; m.leader == c {
		m.abandonStream(c, CloseStream{})
		m.turn.subscribed = true // so that a poll comes next
	}
}

func (m *Machine) observeQuestion(c *Call, seen Observation) {
	q, t := c.question, &m.turn
	if errors.Is(seen.Err, trust.ErrNoVerdict) {
		return // the call waits, or has ended
	}
	if c.question = nil; seen.Err != nil {
		return
	}
	t.age, t.failure, c.failingSince = seen.Age, nil, noTime
	if seen.Age != Unsealed {
		q.status.Message, _ = seen.Event.(*a2a.Message) // as the gate leaves it
		wire.RedactStatus(&a2a.TaskStatusUpdateEvent{Status: *q.status}, q.secrets)
		if q.requests != len(m.record.Requests) {
			t.age = Old
		}
	}
	verified, asked, statuses := m.view.QuestionVerified, *q.status, m.statuses
	if t.age == Old { // it is passed over: all that it tells is that the task goes on
		if *q.status = (a2a.TaskStatus{State: a2a.TaskStateWorking}); m.State().Interrupted() {
			*q.status = m.view.Status
		}
	}
	if q.take(); m.statuses != statuses {
		if t.age == Old && m.mayAskAgain() {
			m.takeStatus(asked, nil)
			verified = true
		}
		m.view.QuestionVerified = m.State().Interrupted() && (t.age == Current || t.age == Old && verified)
		m.view.RequestsUnknown = seen.RequestsUnknown
	}
	t.age = Unsealed
}

// mayAskAgain reports whether a question whose reply seems lost can safely be put
// to the caller again. A process that has resumed has the reply's key and not its
// content, and of two replies under one key only one can run.
func (m *Machine) mayAskAgain() bool { return m.record.Lost && m.unconfirmed == nil && m.keyHolds() }

// asks reports whether the task waits for its caller, with a question that the
// caller hasn't answered.
func (m *Machine) asks() bool {
	t := &m.turn
	return m.State().Interrupted() && !m.record.Unanswered && !t.doubted && !t.authReported && !t.heard.unworded && !m.repeatsQuestion()
}

// repeatsQuestion reports whether the task, for all the waiting, shows only the
// question that has been answered.
func (m *Machine) repeatsQuestion() bool {
	t, r := &m.turn, &m.record
	shown := t.passedOver || r.Lost && m.State().Interrupted()
	return shown && !r.Unanswered && !t.doubted && m.State() < task.StateUnjudged && !m.mayAskAgain()
}
