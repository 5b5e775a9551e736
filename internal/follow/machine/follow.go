package machine

import (
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Follow returns a call that lasts until the task has ended, the verdict included,
// or waits for its caller.
func Follow() *Call { return &Call{goal: toFollow} }

// EmitFor has the call emit the events of an attached display from its next step on, or with nil, none.
func (c *Call) EmitFor(d *Display) { c.display = d }

func (m *Machine) follow(c *Call) Action {
	switch state := m.State(); {
	case state.Terminal() || m.asks():
		// Someone else may answer a question, so it is read again before it is asked again.
		m.turn.authReported, m.turn.doubted = state == task.StateAuthRequired, state == task.StateInputRequired
		return c.finish(nil)
	case state == task.StateUnjudged && !m.incomplete:
		return m.judge(c, m.Claim())
	case m.stream != nil:
		return ReadEvent{}
	case m.Unsent():
		return c.finish(streaming.ErrNothingSent)
	case m.mustRecover():
		return m.recoverAnswer(c)
	case m.repeatsQuestion() && c.fetched:
		return c.finish(m.deliveryUnknown(nil))
	case m.at.Stopped != nil:
		return c.finish(m.stopped())
	case !c.rested && (state != task.StateUnjudged || m.turn.failure != nil):
		return m.pause(c)
	case m.shouldSubscribe():
		m.turn.subscribed = true
		m.markGap()
		return Request{Request: &wire.Request{Op: wire.Subscribe, TaskID: m.ID(), Resumes: true}}
	}
	if m.State() != task.StateUnjudged {
		m.turn.subscribed = false
	}
	return m.poll()
}

// unchanged returns how long polls have found a task that is at work just as it was.
func (m *Machine) unchanged() time.Duration {
	if t := &m.turn; t.polled && t.failure == nil && !t.changedAt.IsZero() && m.State() < task.StateInputRequired {
		return m.at.Now.Sub(t.changedAt)
	}
	return 0
}

// stopped returns the error of a call whose context has ended. A server whose
// executor has crashed may leave its task working for ever, so it says for how long.
func (m *Machine) stopped() error {
	if idle := m.unchanged(); idle >= time.Second/2 {
		return fmt.Errorf("%w: the task is %v, and nothing in it has changed for %v", m.at.Stopped, m.State(), idle.Round(time.Second))
	}
	return errors.Join(m.at.Stopped, m.turn.failure)
}

// shouldSubscribe has subscribing and polling take turns, so that neither one's
// faults can hide the task's end. A subscription to a task that may be waiting
// for its caller could stay silent for ever.
func (m *Machine) shouldSubscribe() bool {
	t, state := &m.turn, m.State()
	// A subscription can corrupt a 0.3 server's copy of the task, so it is only for a caller who has
	// chosen that version and asks for the events of someone else's task. It isn't renewed.
	if m.at.Version03 && (!m.at.Pinned || len(m.displays) == 0 || len(m.record.Requests) > 0 || t.heard.broke) {
		return false
	}
	mayBeWaiting := m.record.Unanswered || m.record.Lost || t.passedOver || t.doubted || t.heard.unworded ||
		state == task.StateUnknown && !t.polled
	return m.streams() && !m.pollsOnly && !t.subscribed && !mayBeWaiting && state != task.StateUnjudged
}

const firstWait = 20 * time.Millisecond

// pause waits before a request, the longer the longer nothing has happened.
func (m *Machine) pause(c *Call) Action {
	t := &m.turn
	if size := m.Size(); size > t.largest && !t.polled {
		t.largest, t.idleRounds = size, 0
	}
	var wait Sleep
	if t.idleRounds > 0 || t.polled {
		wait.Most = min(firstWait<<min(t.idleRounds, 20), m.config.MaxPoll)
	}
	if !c.failingSince.IsZero() {
		wait.Least = t.backoff
	} else if m.config.Push && !m.record.Unanswered {
		wait = Sleep{Least: min(wait.Most, firstWait), Most: m.config.MaxPoll}
	}
	t.idleRounds++
	return wait
}

// endure keeps following through transient errors, for as long as an outage may last.
func (m *Machine) endure(c *Call, seen Observation) {
	switch {
	case m.at.Stopped != nil:
		m.fail(c, m.stopped())
	case !retry.Transient(seen.Err):
		m.fail(c, seen.Err)
	case m.outageIsOver(c, seen):
		m.fail(c, &limit.Timeout{Option: "Timeouts.Outage", After: m.config.Outage, Err: seen.Err})
	}
}

// outageIsOver notes a failure, and reports whether the call has waited long enough.
func (m *Machine) outageIsOver(c *Call, seen Observation) bool {
	if c.failingSince.IsZero() {
		c.failingSince = m.at.Now
	}
	m.turn.failure, m.turn.backoff = seen.Err, seen.Backoff
	return m.at.Now.Sub(c.failingSince)+seen.Backoff > m.config.Outage
}

// judge is the only way towards task.StateCompleted, or to a sealed question.
func (m *Machine) judge(c *Call, claim gate.Claim) Action {
	if errors.Is(m.turn.failure, trust.ErrNoVerdict) && !c.failingSince.IsZero() && !c.rested {
		return m.pause(c)
	}
	if c.question == nil {
		m.verdicts, claim.Edits = m.verdicts+1, m.turn.heard.edits
	}
	return m.caseFor(claim)
}

// caseFor adds to a claim all that the gate holds it to.
func (m *Machine) caseFor(claim gate.Claim) Judge {
	r := &m.record
	return Judge{
		Claim: claim, Checkpoint: m.Checkpoint(), Named: a2a.TaskInfo{TaskID: r.TaskID, ContextID: r.ContextID},
		Messages: r.messages, Previews: m.at.PreviewsSeals, Previewed: r.previewed,
	}
}

func (m *Machine) observeVerdict(c *Call, seen Observation) {
	question := c.question != nil
	if c.synced, c.rested = false, false; question {
		m.observeQuestion(c, seen)
	} else {
		m.verdicts--
	}
	switch err := seen.Err; {
	case err == nil && question:
	case err == nil:
		m.Complete(seen.Result)
	case !errors.Is(err, trust.ErrNoVerdict):
		m.end(err)
	case c.goal == toSend && c.send.stage == departed: // the send has succeeded, and a wait will judge
		m.dropQuestion(c)
	case c.goal == toSend:
		c.finish(unsent(err))
	case m.at.Stopped != nil && !errors.Is(err, m.at.Stopped):
		c.finish(errors.Join(m.at.Stopped, err))
	case c.goal != toFollow || m.at.Stopped != nil || !cardMayReturn(err) || m.outageIsOver(c, seen):
		c.finish(err)
	}
}

// cardMayReturn reports whether a verdict lacks only a card that couldn't be fetched.
func cardMayReturn(err error) bool {
	return !retry.Terminal(err) && !errors.Is(err, a2a.ErrUnauthenticated) && !errors.Is(err, a2a.ErrUnauthorized)
}
