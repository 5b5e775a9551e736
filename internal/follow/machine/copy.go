package machine

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/option"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/task"
)

var noTime time.Time

// poll asks for a whole copy of the task, on behalf of the call that leads.
func (m *Machine) poll() Request {
	r := &wire.Request{Op: wire.GetTask, TaskID: m.ID(), HistoryLength: m.config.HistoryLength, Resumes: m.streams()}
	if m.turn.heard.wantsHistory && m.at.Version03 {
		r.HistoryLength = new(math.MaxInt32)
	} else if m.record.Unanswered || m.record.Lost || m.turn.heard.wantsHistory {
		r.HistoryLength = nil // history is what shows that a message arrived, and may hold the answer
	}
	return Request{Request: r}
}

func (m *Machine) observeCopy(c *Call, r *wire.Request, seen Observation) {
	copied, ok := seen.Event.(*a2a.Task)
	if seen.Err == nil && !ok {
		seen.Err = unexpected(r.Op, "a task")
	}
	if seen.Err == nil && len(m.record.Requests) == 0 {
		m.record.Tenant = r.Tenant // the one that was in fact called
	}
	switch {
	case c.goal == toRead:
		m.observeRead(c, copied, seen.Err)
	case c.crash != nil && (seen.Err != nil || !copied.Status.State.Terminal()):
		m.fail(c, c.crash)
	case c.crash != nil:
		if answer, ok := errors.AsType[*wire.Error](c.crash); ok && copied.Status.State == a2a.TaskStateFailed {
			copied.Status.Message = cmp.Or(copied.Status.Message, agentMessage(answer.Message))
		}
		c.crash = nil
		m.takePoll(c, copied)
	case seen.Err == nil:
		c.fetched, c.missingSince = true, noTime
		m.screen(c, copied, func() { m.takePoll(c, copied) })
	case m.turn.heard.unworded && !retry.Transient(seen.Err) && m.at.Stopped == nil: // so the question stands as it is
		m.turn.heard.unworded, m.turn.heard.wantsHistory = false, false
	case c.goal == toSend && len(m.record.Requests) == 0 && (KeepsNoTask(seen.Err) || errors.Is(seen.Err, a2a.ErrInvalidAgentResponse)):
		// The read was only for the task's context, and the reply goes without one.
	case c.goal == toSend:
		c.finish(unsent(seen.Err))
	case m.settleByStream(seen.Err):
		c.fetched = true
	case errors.Is(seen.Err, a2a.ErrTaskNotFound) && len(m.record.Requests) > 0 && !m.record.Joined:
		m.lookAgain(c, seen.Err)
	default:
		m.endure(c, seen)
	}
}

// replicaSearch is how long a task that this client began is read again when it isn't found.
const replicaSearch = 10 * time.Second

// lookAgain allows for an agent whose replicas each keep their own tasks in memory.
func (m *Machine) lookAgain(c *Call, notFound error) {
	if c.missingSince.IsZero() {
		c.missingSince = m.at.Now
	}
	m.turn.idleRounds, m.turn.polled = min(m.turn.idleRounds, 4), true // each read is another draw, so they don't slow down
	if missing := m.at.Now.Sub(c.missingSince); missing >= min(replicaSearch, m.config.Outage) {
		m.fail(c, option.Errorf("Blocking", "%w, in every read for %v: if the agent's replicas don't share their tasks, use Blocking",
			notFound, missing.Round(time.Second)))
	}
}

// KeepsNoTask reports whether a read's error says that the task can't be read at all.
func KeepsNoTask(err error) bool {
	return errors.Is(err, a2a.ErrTaskNotFound) || errors.Is(err, a2a.ErrUnsupportedOperation) || errors.Is(err, a2a.ErrMethodNotFound)
}

// settleByStream reports whether a read's error is that of an agent that neither
// signs nor keeps tasks, and whose stream has said all that is needed.
func (m *Machine) settleByStream(err error) bool {
	switch {
	case m.signs() || !KeepsNoTask(err):
		return false
	case m.State() == task.StateUnjudged && !m.missedEvents && !m.turn.heard.tooLarge && !m.cutShort():
		m.incomplete = false
	case m.State().Interrupted() && m.inDoubt():
		m.record.Unanswered, m.record.Lost, m.turn.doubted = false, true, false
	case m.State().Interrupted() && (m.record.Unanswered || m.turn.doubted): // so the stream's question stands
		m.turn.doubted = false
		m.markAnswered()
	default:
		return false
	}
	return true
}

func (m *Machine) takePoll(c *Call, copied *a2a.Task) {
	t := &m.turn
	t.failure, t.polled, c.failingSince = nil, true, noTime
	if m.record.Question != "" && m.State() == task.StateUnjudged {
		m.record.Unanswered = true // a store that lags behind the stream may still show what was answered
	}
	m.takeCopy(c, copied, false)
	switch {
	case m.State() != task.StateUnknown:
		c.unknownSince = noTime
	case c.unknownSince.IsZero():
		c.unknownSince = m.at.Now
	case m.at.Now.Sub(c.unknownSince) > m.config.Outage:
		m.fail(c, fmt.Errorf("%w: the task's state has been none of A2A's for %v: %.200q",
			a2a.ErrInvalidAgentResponse, m.config.Outage, task.Text(m.view.Status.Message)))
	}
}

// takeCopy puts a whole copy in place of what is held. With fresh, the agent made
// it in answer to the last message.
func (m *Machine) takeCopy(c *Call, copied *a2a.Task, fresh bool) {
	before, size := m.status(), m.Size()
	if !m.replace(c, copied) {
		return
	}
	if m.State() < task.StateInputRequired {
		m.missedEvents, m.turn.heard.gap = true, true
	}
	if m.turn.changedAt.IsZero() || m.Size() != size || m.status() != before {
		m.turn.changedAt = m.at.Now
	}
	m.noteStatus(before, fresh)
}

// replace reports whether the copy was taken. An agent that doesn't sign may keep
// no artifacts, and then what it streamed stands, if all of that was heard.
func (m *Machine) replace(c *Call, copied *a2a.Task) bool {
	completed, keep := copied.Status.State == a2a.TaskStateCompleted, !m.signs()
	switch {
	case m.verdicts > 0 || m.State().Terminal():
		return false
	case keep && completed && len(copied.Artifacts) == 0 && m.Size() > 0 && (m.missedEvents || m.stream != nil):
		return m.accept(c, errTorn)
	}
	found, err := m.findAnswer(copied)
	if err == nil {
		err = m.Replace(copied, keep)
		m.explain(true)
		m.markOutdated()
	}
	m.incomplete = err != nil || !completed || !found
	return m.accept(c, err)
}
