package machine

import (
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
)

// Read returns a call that reads the task once, and judges it if its agent calls it completed.
func Read() *Call { return &Call{goal: toRead, request: &wire.Request{Op: wire.GetTask}, judge: true} }

// Cancel is [Read] that asks the agent to cancel the task. One that has ended keeps its end.
func Cancel(metadata map[string]any) *Call {
	return &Call{goal: toRead, request: &wire.Request{Op: wire.CancelTask, Metadata: metadata}, judge: true}
}

// Listed is [Read] for a copy that a listing has brought. Without its artifacts, it isn't judged.
func Listed(copied *a2a.Task, hasArtifacts bool) *Call {
	return &Call{goal: toRead, listed: copied, judge: hasArtifacts}
}

// awaitsRead reports whether the call has yet to see a copy that it only wants to show.
func (c *Call) awaitsRead() bool {
	return c.goal == toRead && !c.fetched && (c.listed != nil || c.request.Op == wire.GetTask)
}

func (m *Machine) read(c *Call) Action {
	switch state, h := m.State(), &m.turn.heard; {
	case state.Terminal():
	case !c.fetched && c.listed != nil:
		c.fetched, c.synced = true, false
		m.screen(c, c.listed, func() { m.replace(c, c.listed) })
		return nil
	case !c.fetched && m.ID() == "":
		return c.finish(errNoID)
	case !c.fetched:
		c.request.TaskID, c.epoch = m.ID(), m.epoch
		if c.request.Op == wire.GetTask {
			c.request.HistoryLength = m.config.HistoryLength
		}
		return Request{Request: c.request}
	case !c.reread && (state == task.StateUnjudged && m.incomplete && c.judge && h.wantsHistory || h.unworded && c.listed == nil):
		c.reread, c.epoch, c.request = true, m.epoch, m.poll().Request
		return Request{Request: c.request}
	case state == task.StateUnjudged && !m.incomplete && c.judge:
		return m.judge(c, m.Claim())
	}
	if m.State() == task.StateCanceled {
		c.err = nil // an earlier attempt at the cancel did it, and lost its answer
	}
	if m.leader != nil && m.State() >= task.StateUnjudged {
		c.pending = Interrupt{}
	}
	return c.finish(nil)
}

func (m *Machine) observeRead(c *Call, copied *a2a.Task, err error) {
	c.fetched = true
	switch {
	case c.request.Op == wire.CancelTask && errors.Is(err, a2a.ErrTaskNotCancelable):
		c.fetched, c.err, c.request = false, err, &wire.Request{Op: wire.GetTask}
	case err != nil && (c.err != nil || c.reread && m.turn.heard.unworded): // the cancel's own error, or the first copy, says more
		c.finish(nil)
	case err != nil:
		c.finish(err)
	default:
		m.screen(c, copied, func() { m.takeRead(c, copied) })
	}
}

func (m *Machine) takeRead(c *Call, copied *a2a.Task) {
	switch {
	case c.epoch != m.epoch && !copied.Status.State.Terminal(): // a reply has overtaken it
	case m.leader == nil: // nobody follows, so the copy takes the place of any stream
		m.abandonStream(c, CloseStream{})
		m.takeCopy(c, copied, false)
	case copied.Status.State.Terminal():
		// Any other copy could be older than what the leader has heard, or is about to.
		m.replace(c, copied)
	case m.stream == nil && m.leader.goal == toFollow:
		m.takeCopy(c, copied, false)
	}
}
