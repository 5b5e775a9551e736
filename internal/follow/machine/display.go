package machine

import (
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
)

// display is what the listener has been shown, as against what the task holds.
// Each event has its own copy of its content, which the listener may change.
type display struct {
	queue    []streaming.Event
	status   bool // there is a status to tell
	shown    bool // there are chunks to clear
	outdated bool // the chunks so far don't add up to the task's artifacts
}

func (m *Machine) showChunk(update *a2a.TaskArtifactUpdateEvent, live bool) {
	d := &m.display
	if update.Artifact == nil {
		return
	}
	if d.outdated = d.outdated || !live || !m.config.Chunks || m.State().Terminal(); !d.outdated {
		artifact := clone.Deep.Artifact(update.Artifact)
		digest.StripArtifact(artifact)
		d.queue = append(d.queue, streaming.UnverifiedChunk{Artifact: artifact, Append: update.Append, Last: update.LastChunk})
	}
}

func (m *Machine) showMessage(c *Call, said *a2a.Message) {
	if c.listening && m.State() < task.StateUnjudged {
		m.display.queue = append(m.display.queue, m.progress(said))
	}
}

func (m *Machine) progress(said *a2a.Message) streaming.Progress {
	p := streaming.Progress{TaskID: m.ID(), ContextID: m.view.Info.ContextID, State: m.State(), Message: clone.Deep.Message(said)}
	digest.StripMessage(p.Message)
	if at := m.view.Status.Timestamp; at != nil {
		p.Timestamp = new(*at)
	}
	return p
}

// nextEvent returns the next event that brings c's listener up to date, or nil.
func (m *Machine) nextEvent(c *Call) streaming.Event {
	d := &m.display
	if len(d.queue) > 0 && !c.listening && m.leader == c && !c.over { // the task moves on unheard
		d.queue, d.outdated = nil, true
	}
	if !c.listening || c.over || m.State() == task.StateUnjudged {
		return nil
	}
	if len(d.queue) == 0 {
		m.catchUp()
	}
	if len(d.queue) == 0 {
		return nil
	}
	event := d.queue[0]
	d.queue = d.queue[1:]
	switch event.(type) {
	case streaming.UnverifiedChunk:
		d.shown = true
	case streaming.Reset:
		d.shown = false
	}
	return event
}

// stallNotice is how often a listener hears that a task hasn't changed.
const stallNotice = 30 * time.Second

func (m *Machine) catchUp() {
	d := &m.display
	if t, idle := &m.turn, m.unchanged(); idle >= stallNotice && m.at.Now.Sub(t.toldAt) >= stallNotice {
		notice := m.progress(nil)
		notice.Unchanged, t.toldAt = idle, m.at.Now
		d.queue = append(d.queue, notice)
	}
	if d.status && m.State() < task.StateInputRequired {
		d.status, d.queue = false, append(d.queue, m.progress(m.view.Status.Message))
	}
	if !m.config.Chunks || !d.outdated {
		return
	}
	if d.outdated = false; d.shown {
		d.queue = append(d.queue, streaming.Reset{})
	}
	now := m.Snapshot()
	artifacts := now.Result().Artifacts()
	if now.Result() == nil {
		artifacts = now.Unverified().Artifacts
	}
	for _, a := range artifacts {
		d.queue = append(d.queue, streaming.UnverifiedChunk{Artifact: a, Last: m.State().Terminal()})
	}
}
