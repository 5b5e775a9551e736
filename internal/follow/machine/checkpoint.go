package machine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// record is what the client knows of the task without the agent's word.
type record struct {
	// Checkpoint has only those ids that the client gave. Its Requests are shared
	// with earlier checkpoints, so they are replaced and never changed.
	streaming.Checkpoint
	roomy     []streaming.Request // see [record.addRequest]
	messages  []*a2a.Message      // for a receipt
	previewed []streaming.Request // for a preview; only appended to
	first     *a2a.Message        // until its task is known
	unnamed   bool                // the first message has left, and the ledger is yet to hear the task's id
	withdrawn string              // the ledger is yet to hear that this message was turned away

	projected                *streaming.Checkpoint
	summary                  summary // of projected
	revision, synced, stored int
}

// summary differs between any two checkpoints of one task that differ.
type summary struct {
	info                           a2a.TaskInfo
	tenant, question, key, away    string
	requests, asked                int
	last                           streaming.Request
	unanswered, lost, heard, ended bool
}

func (m *Machine) restore(from streaming.Checkpoint) {
	ended := from.Ended
	from.Ended = nil
	m.record = record{Checkpoint: from, synced: -1}
	switch {
	case ended == nil:
	case ended.Code != "":
		m.End(&trust.Error{
			Code: ended.Code, Agent: from.Agent, TaskID: from.TaskID,
			Message: "an earlier run refused the task, and that is final",
		})
	default:
		m.End(&task.FailedError{TaskID: from.TaskID, State: max(claimed(ended.State), task.StateFailed)})
	}
	m.record.summary = m.summarize()
}

func (m *Machine) summarize() summary {
	r := &m.record
	s := summary{
		info: m.view.Info, tenant: r.Tenant, question: r.Question, requests: len(r.Requests), asked: len(r.Asked),
		unanswered: r.Unanswered, lost: r.Lost, heard: m.State() != task.StateUnknown, ended: m.view.Err != nil,
	}
	if s.key, s.away = r.Key, r.TurnedAway; s.requests > 0 {
		s.last = r.Requests[s.requests-1]
	}
	return s
}

// revise notices a change to the checkpoint.
func (m *Machine) revise() {
	if r, now := &m.record, m.summarize(); now != r.summary {
		// To have heard of the task is worth a save, though it changes nothing that is saved.
		if r.summary.heard = now.heard; now != r.summary {
			r.summary, r.projected = now, nil
		}
		r.revision++
	}
}

// Checkpoint returns the projection of the state that another process needs to
// go on with the task. It must not be changed.
func (m *Machine) Checkpoint() *streaming.Checkpoint {
	if m.revise(); m.record.projected != nil {
		return m.record.projected
	}
	c := m.record.Checkpoint
	c.TaskID, c.ContextID = m.view.Info.TaskID, m.view.Info.ContextID
	if c.TaskID != "" {
		c.Content = ""
	}
	if c.Key == "" || !m.inDoubt() && (c.TaskID != "" || m.Err() != nil) { // a direct reply can be had again by its key
		c.Key, c.RepeatUntil = "", noTime
	}
	if m.Err() != nil {
		c.Ended = &streaming.Ending{State: m.State().A2A()}
		if refusal, ok := errors.AsType[*trust.Error](m.Err()); ok {
			c.Ended.Code = refusal.Code
		}
	}
	if m.spare == nil {
		m.spare = new(streaming.Checkpoint)
	}
	*m.spare = c
	m.record.projected, m.spare = m.spare, nil
	return m.record.projected
}

// Unsent reports whether there is no task yet, and no message that may have begun one.
func (m *Machine) Unsent() bool { return len(m.record.Requests) == 0 && m.record.TaskID == "" }

func (m *Machine) unsaved() bool {
	if !m.config.Saves {
		return false
	}
	m.revise()
	return m.record.stored < m.record.revision
}

func (m *Machine) observeSave(c *Call, saved Save, err error) {
	if err == nil {
		m.record.stored = max(m.record.stored, saved.Revision)
		return
	}
	c.saveFailed, err = true, fmt.Errorf("saving the checkpoint: %w", err)
	if c.goal == toSend && c.send.stage == recorded {
		m.rollBack(c)
		c.finish(unsent(err))
	} else {
		m.fail(c, err)
	}
}

func (m *Machine) sync(c *Call) Action {
	if c.synced = true; m.ID() == "" {
		return nil
	}
	r := &m.record
	if m.State() == task.StateCompleted && !r.unnamed && r.withdrawn == "" {
		if m.revise(); r.synced == r.revision { // it has nothing to tell, and nothing could change it
			return nil
		}
	}
	action := Sync{Checkpoint: m.Checkpoint(), Outcome: m.Err(), Began: r.unnamed, Withdrawn: r.withdrawn, Previewed: r.previewed}
	if action.Changed = r.synced < r.revision; m.sendsNow() {
		action.Sending = m.leader.send.entry.MessageID
	}
	r.synced, r.unnamed, r.withdrawn = r.revision, false, ""
	return action
}

// Learn takes in what came of a [Sync]. Without anyEnd, a task takes only a
// refusal: a read is still made of one that its agent ended, to show the reasons.
func (m *Machine) Learn(seen Observation, anyEnd bool) {
	if r, known := &m.record, seen.Known; known != nil && !m.sendsNow() && !m.State().Terminal() {
		// Another handle has replied, so what this one holds is out of date.
		if len(known.Requests) != len(r.Requests) {
			m.turn, r.Key = turn{doubted: m.State().Interrupted()}, ""
			m.incomplete = m.incomplete || m.State() < task.StateUnjudged
		}
		r.Assurance, r.Tenant, r.Joined, r.FirstSent = known.Assurance, known.Tenant, known.Joined, known.FirstSent
		if !shared(r.Requests, known.Requests) && !slices.Equal(r.Requests, known.Requests) {
			r.Requests, r.Unanswered, r.Question, r.Lost = known.Requests, known.Unanswered, known.Question, known.Lost
		}
	}
	if _, refused := errors.AsType[*trust.Error](seen.Err); refused || anyEnd && seen.Err != nil {
		m.end(seen.Err)
	}
}
