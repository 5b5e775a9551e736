package machine

import (
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/view"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
)

// Display is what one listener has been shown, as against what the task holds. Its
// events share their content with the task, so a user gets copies. The zero value is blank.
type Display struct {
	queue  []streaming.Event
	queued int64 // about how much memory the queue has taken since it was empty
	// drawn is what the chunks so far add up to, those in the queue included.
	drawn    digest.Assembly
	unknown  bool // it shows something other than drawn
	outdated bool // drawn may differ from the task's artifacts
	shown    bool // there are chunks to clear
	cleared  bool // it has nothing queued of a task whose content is withheld
	statuses int  // how many of the task's it has been told of
	toldAt   time.Time
}

// Replacing returns a display whose listener may still show the chunks of another.
func Replacing() *Display { return &Display{unknown: true, shown: true} }

// Shown reports whether the listener has chunks on display.
func (d *Display) Shown() bool { return d.shown }

// Attach has a display take the task's events from now on, after what it has missed.
func (m *Machine) Attach(d *Display) { m.displays, d.outdated = append(m.displays, d), true }

// Detach undoes Attach. The display keeps its place.
func (m *Machine) Detach(d *Display) {
	m.displays = slices.DeleteFunc(m.displays, func(attached *Display) bool { return attached == d })
}

func (d *Display) dropQueue() {
	d.queue, d.queued, d.drawn, d.unknown, d.outdated, d.statuses = nil, 0, digest.Assembly{}, true, true, 0
}

// enqueue holds no more for a slow listener than a task may weigh. One that falls
// further behind skips to the task as it then is.
func (m *Machine) enqueue(d *Display, event streaming.Event, size int64) {
	if d.queued += limit.MessageCost + size; d.queued > m.config.MaxBytes && len(d.queue) > 0 {
		d.dropQueue()
	} else {
		d.queue = append(d.queue, event)
	}
}

// markOutdated notes that the task's artifacts may have changed other than by a chunk.
func (m *Machine) markOutdated() {
	for _, d := range m.displays {
		d.outdated = true
	}
}

func (m *Machine) showChunk(update *a2a.TaskArtifactUpdateEvent, live bool) {
	a := update.Artifact
	if a == nil || !m.config.Chunks {
		return
	}
	for _, d := range m.displays {
		if d.outdated = d.outdated || !live || m.State().Terminal(); !d.outdated {
			before := d.drawn.Size()
			d.drawn.Add(a, update.Append)
			size := max(d.drawn.Size().Minus(before).Total(), int64(digest.Size(a.Parts, a.Metadata)))
			m.enqueue(d, streaming.UnverifiedChunk{Artifact: a, Append: update.Append, Last: update.LastChunk}, size)
		}
	}
}

func (m *Machine) showMessage(said *a2a.Message) {
	if len(m.displays) == 0 || m.State() >= task.StateUnjudged {
		return
	}
	said = clone.Shallow.Message(said) // which may yet become the result, and be stripped
	for _, d := range m.displays {
		m.enqueue(d, m.progress(said), digest.MessageSize(said).Total())
	}
}

// showStatus tells of a status that is news.
func (m *Machine) showStatus() {
	m.newStatuses++
	for _, d := range m.displays {
		m.tellStatus(d)
	}
}

func (m *Machine) tellStatus(d *Display) {
	if d.statuses != m.newStatuses && m.State() < task.StateInputRequired {
		d.statuses = m.newStatuses
		m.enqueue(d, m.progress(m.view.Status.Message), m.sizes.message.Total())
	}
}

func (m *Machine) progress(said *a2a.Message) streaming.Progress {
	return streaming.Progress{
		TaskID: m.ID(), ContextID: m.view.Info.ContextID, State: m.State(), Message: said, Timestamp: m.view.Status.Timestamp,
	}
}

// NextEvent returns the next event that brings a display up to date, or nil.
func (m *Machine) NextEvent(d *Display) streaming.Event {
	if d == nil || m.State() == task.StateUnjudged {
		return nil
	}
	if m.withheld && !d.cleared {
		d.dropQueue()
		d.cleared = true
	}
	if len(d.queue) == 0 {
		d.queued = 0
		m.catchUp(d)
	}
	if len(d.queue) == 0 {
		return nil
	}
	event := d.queue[0]
	d.queue[0], d.queue = nil, d.queue[1:]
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

func (m *Machine) catchUp(d *Display) {
	m.tellStatus(d)
	if idle := m.unchanged(); idle >= stallNotice && m.at.Now.Sub(d.toldAt) >= stallNotice {
		notice := m.progress(nil)
		notice.Unchanged, d.toldAt = idle, m.at.Now
		d.queue = append(d.queue, notice)
	}
	if !m.config.Chunks || !d.outdated {
		return
	}
	now := opaque.Open(opaque.Value[view.Task](m.Snapshot()))
	if now.Result != nil {
		now.Artifacts = opaque.Open(*now.Result).Judged.Artifacts()
	}
	chunks, extends := additions(d.drawn.Artifacts(), now.Artifacts)
	if d.unknown || !extends {
		if chunks, _ = additions(nil, now.Artifacts); d.shown {
			d.queue = append(d.queue, streaming.Reset{})
		}
	}
	for _, chunk := range chunks {
		chunk.Last = m.State().Terminal()
		d.queue = append(d.queue, chunk)
	}
	d.drawn, d.unknown, d.outdated = digest.Assembly{}, false, false
	d.drawn.Snapshot(now.Artifacts)
}
