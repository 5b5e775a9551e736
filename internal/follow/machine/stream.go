package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/task"
)

// OpenStream returns the stream that is open, or nil.
func (m *Machine) OpenStream() Stream { return m.stream }

func (m *Machine) closeStream(c *Call, action CloseStream) {
	if m.stream != nil && c.pending == nil {
		action.Stream, m.stream = m.stream, nil
		c.pending = action
	}
}

// abandonStream gives up a stream that had more to say.
func (m *Machine) abandonStream(c *Call, action CloseStream) {
	if m.stream != nil && m.State() < task.StateUnjudged {
		m.markGap()
	}
	m.closeStream(c, action)
}

// markGap notes that some of the task's events may not have been heard.
func (m *Machine) markGap() {
	m.incomplete, m.missedEvents, m.turn.heard.gap, m.turn.heard.broke = true, true, true, true
}

// onlyMessages reports whether all that the turn's stream has brought is messages, which are then a direct reply.
func (m *Machine) onlyMessages() bool {
	return m.turn.lastEvent != nil && !m.signs() && (m.State() == task.StateUnknown || m.State().Interrupted()) && !m.turn.subscribed
}

func (m *Machine) observeSubscription(c *Call, seen Observation) {
	switch {
	case seen.Err == nil:
		m.stream, c.failingSince = seen.Stream, noTime
		m.takeEvent(c, seen.Event)
	case !m.refusesSubscription(seen.Err):
		m.endure(c, seen)
	}
}

// refusesSubscription leaves it to polls to settle what err means. Servers refuse
// a subscription to a finished task in many ways, "not found" among them.
func (m *Machine) refusesSubscription(err error) bool {
	_, answered := errors.AsType[*wire.Error](err)
	if !m.turn.subscribed || retry.Transient(err) || !answered && !errors.Is(err, a2a.ErrInvalidAgentResponse) {
		return false
	}
	m.pollsOnly, m.turn.idleRounds = true, 0
	return true
}

func (m *Machine) observeStream(c *Call, seen Observation) {
	err, ended := seen.Err, seen.Err == io.EOF //nolint:errorlint // a wrapped EOF is a broken stream
	switch last := m.turn.lastEvent; {
	case err == nil:
		m.takeEvent(c, seen.Event)
	case m.State() >= task.StateUnjudged: // another call has ended it
	case m.onlyMessages() && (ended || m.saidAll(err)),
		// Some agents answer with messages, and never end the task that they began.
		ended && last != nil && !m.missedEvents && m.Size() == 0 && (!m.signs() || last.Metadata[profile.SealKey] != nil):
		m.takeMessages(c)
	case m.at.Stopped != nil && m.ID() == "":
		m.fail(c, m.deliveryUnknown(m.at.Stopped))
	case m.at.Stopped != nil:
		m.fail(c, m.at.Stopped)
	case m.onlyMessages() && m.record.Key == "": // no task holds the rest
		if err = fmt.Errorf("the agent's stream of messages broke before its end: %w", err); m.ID() == "" {
			err = m.deliveryUnknown(err)
		}
		m.fail(c, err)
	case ended || retry.Transient(err) || errors.Is(err, context.Canceled) || m.refusesSubscription(err):
		if m.abandonStream(c, CloseStream{Broken: true}); !ended {
			m.turn.failure, c.lostBy = err, err
		}
	case errors.Is(err, a2a.ErrInternalError) && m.ID() != "" && c.goal == toFollow: // the task may have failed with it
		m.abandonStream(c, CloseStream{})
		c.crash, c.rested, m.turn.subscribed = err, true, true
	default:
		m.fail(c, err)
	}
}

// saidAll reports whether a stream of messages that is open and silent may be taken for ended: it
// has brought the one message that A2A expects, or an empty one has followed its text.
func (m *Machine) saidAll(err error) bool {
	t := &m.turn
	_, silent := errors.AsType[*limit.Timeout](err)
	empty := len(t.lastEvent.Parts) == 0
	return silent && m.at.Stopped == nil && (t.messages == 1 && !empty || empty && t.heard.Substantial())
}

// takeMessages takes the messages of a stream that has ended in good order as the result.
func (m *Machine) takeMessages(c *Call) {
	if m.turn.heard.tooLarge {
		m.fail(c, (&limit.Budget{TaskBytes: m.config.MaxBytes}).Err())
		return
	}
	m.incomplete, c.synced = false, false
	m.accept(c, m.Apply(cmp.Or(m.turn.heard.Message(), m.turn.lastEvent)))
}

// takeEvent applies an event that came on a stream.
func (m *Machine) takeEvent(c *Call, event a2a.Event) {
	t := &m.turn
	t.lastEvent, t.failure, t.polled = nil, nil, false
	switch e := event.(type) {
	case nil:
	case *a2a.Message:
		if e.Role != a2a.MessageRoleUser && m.accept(c, m.Identify(e.TaskInfo())) { // a user's is an echo
			t.lastEvent, t.messages = e, t.messages+1
			m.hear(e)
			m.showMessage(e)
		}
	case *a2a.TaskArtifactUpdateEvent:
		if m.accept(c, m.Apply(e)) {
			m.showChunk(e, true)
		}
	default:
		m.claimFailure(event)
		m.screen(c, event, func() { m.takeStatusEvent(c, event) })
	}
}

// claimFailure takes a failure on the task's own stream as the task's, whatever id it
// has. A server whose executor throws may make one up, and leave the real task working.
func (m *Machine) claimFailure(event a2a.Event) {
	if m.signs() || m.ID() == "" || wire.StatusOf(event).State != a2a.TaskStateFailed {
		return
	}
	switch e := event.(type) {
	case *a2a.Task:
		e.ID, e.ContextID = m.ID(), m.view.Info.ContextID
	case *a2a.TaskStatusUpdateEvent:
		e.TaskID, e.ContextID = m.ID(), m.view.Info.ContextID
	}
}

// takeStatusEvent applies a status update, or a snapshot of the task.
func (m *Machine) takeStatusEvent(c *Call, event a2a.Event) {
	before := m.status()
	snapshot, isSnapshot := event.(*a2a.Task)
	found, err := m.findAnswer(event)
	if c.synced = false; !m.accept(c, m.Apply(event)) {
		return
	}
	m.incomplete = m.incomplete || !found || err != nil // which a copy of the task settles
	m.explain(false)
	if m.noteStatus(before, !isSnapshot); !isSnapshot {
		return
	}
	for _, a := range snapshot.Artifacts {
		// A snapshot that follows a gap repeats chunks, and a last one goes to the gate first.
		m.showChunk(&a2a.TaskArtifactUpdateEvent{Artifact: a}, !m.missedEvents && !snapshot.Status.State.Terminal())
	}
}
