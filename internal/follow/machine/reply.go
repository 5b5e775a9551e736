package machine

import (
	"slices"
	"strconv"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
)

// status tells one of a task's statuses from another.
type status struct {
	state task.State
	// stamp is the message's id and the time, as far as the status has them.
	stamp string
}

func (m *Machine) status() status {
	s := status{state: m.State()}
	if s.state == task.StateUnjudged || s.state == task.StateCompleted {
		return s
	}
	if said := m.view.Status.Message; said != nil {
		s.stamp = said.ID
	}
	if at := m.view.Status.Timestamp; at != nil {
		s.stamp += "@" + strconv.FormatInt(at.UnixMilli(), 10)
	}
	return s
}

// fingerprint is the status as a checkpoint names it, and is empty for one with
// nothing to know it by.
func (m *Machine) fingerprint() string {
	if s := m.status(); s.stamp != "" {
		return digest.Bytes([]byte(s.state.String() + " " + s.stamp))
	}
	return ""
}

// markAnswered notes that the agent has reacted to the last message.
func (m *Machine) markAnswered() {
	m.record.Unanswered, m.record.Lost, m.turn.passedOver, m.turn.waitingSince = false, false, false, noTime
}

// inFlight is how long a message whose answer was lost gets to show up in its task.
const inFlight = 2 * time.Second

// noteStatus decides whether the status that has just been applied is news. After
// a reply, a copy of the task may still show the question that was answered: only
// an update, or a fresh copy, is sure to be about the reply.
func (m *Machine) noteStatus(before status, fresh bool) {
	t, r, now, said := &m.turn, &m.record, m.status(), m.view.Status.Message
	t.authReported = t.authReported && now == before
	if fresh || now != before {
		m.showStatus()
	}
	if now.state < task.StateInputRequired && (fresh || now != before || now.stamp == "") {
		m.hear(said)
	}
	if t.age != Unsealed {
		m.noteSealedQuestion()
		return
	}
	behind := !fresh && m.lacksLastMessage()
	m.doubtQuestion(!fresh && (now != before || !t.doubtedSince.IsZero()), behind)
	if now.state.Interrupted() && !t.doubted {
		t.asked = m.fingerprint()
	}
	switch {
	case !r.Unanswered && !r.Lost || t.doubted:
	case !now.state.Interrupted() && behind && now.state < task.StateUnjudged: // it may be of the turn before
	case fresh || !now.state.Interrupted():
		m.markAnswered()
	// The Python SDK moves the question into history as it takes the reply, and leaves the state.
	case r.Question != "" && m.fingerprint() != r.Question && said != nil:
		m.markAnswered()
	default:
		m.waitForSign()
	}
}

// noteSealedQuestion needs no guesses, since the seal says which messages had run.
func (m *Machine) noteSealedQuestion() {
	t, r := &m.turn, &m.record
	switch t.doubted = false; {
	case t.age == Current:
		if t.sawCurrent, t.asked = true, m.fingerprint(); len(r.Requests) > 0 {
			m.markArrived()
		}
		m.markAnswered()
	case !t.sawCurrent:
		r.Unanswered, t.passedOver = r.Unanswered || !r.Lost && !t.passedOver, true
		m.waitForSign()
	}
}

func (m *Machine) inHistory(r streaming.Request) bool {
	return slices.ContainsFunc(m.view.History, func(said *a2a.Message) bool { return said.ID == r.MessageID })
}

// lacksLastMessage reports whether the task's history has the first message and
// not the last, as a copy from before the last would.
func (m *Machine) lacksLastMessage() bool {
	sent := m.record.Requests
	return len(sent) > 1 && m.inHistory(sent[0]) && !m.inHistory(sent[len(sent)-1])
}

// doubtQuestion withholds, for a while, a question that a lagging replica may have
// kept from before the last reply. One that goes on being shown is believed.
func (m *Machine) doubtQuestion(copied, behind bool) {
	t, r := &m.turn, &m.record
	old := copied && m.State().Interrupted()
	if old && r.Question != "" && m.fingerprint() == r.Question {
		old = !r.Unanswered && !r.Lost // which are waitForSign's
	} else {
		old = old && behind
	}
	if !old {
		t.doubted, t.doubtedSince = false, noTime
		return
	}
	if t.doubtedSince.IsZero() {
		t.doubtedSince, t.idleRounds = m.at.Now, 0 // so that several reads must agree
	}
	t.doubted = m.at.Now.Sub(t.doubtedSince) < inFlight
}

// waitForSign handles a task that still shows the question that was answered. The
// reply is lost if it stays out of the task's history for too long.
func (m *Machine) waitForSign() {
	t, r, history := &m.turn, &m.record, m.view.History
	if t.waitingSince.IsZero() {
		t.waitingSince = m.at.Now
	}
	last := r.Requests[len(r.Requests)-1]
	arrived := !last.Uncertain || m.inHistory(last)
	patience := inFlight
	if (arrived || len(history) == 0) && (r.Question != "" || t.passedOver) && (arrived || !m.keyHolds()) { // the agent may be at work on it
		patience = m.config.SendTimeout
	}
	waiting := m.at.Now.Sub(t.waitingSince) < patience && (arrived || !r.Lost)
	if r.Unanswered, r.Lost = waiting, !waiting && !arrived; arrived {
		m.markArrived()
	}
}
