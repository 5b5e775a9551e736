package main

import (
	"errors"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
)

// await returns a task once it has ended or asks. With --stream it prints the
// events on the way.
func (p *printer) await(t *client.Task) (task.Snapshot, error) {
	p.taskID = t.ID()
	p.progress.setf("task %s", t.ID())
	events := eventPrinter{printer: p, task: t}
	for event, err := range t.Events(p.ctx) {
		if err != nil {
			if s := t.Snapshot(); isOutcome(err) || refusalOf(s) != nil {
				return s, nil
			}
			p.live.close()
			return task.Snapshot{}, err
		}
		if status, ok := event.(streaming.Progress); ok && status.Unchanged > 0 {
			p.noteUnchanged(status)
			continue
		} else if ok {
			p.progress.setf("task %s is %v", status.TaskID, status.State)
		}
		if p.stream {
			if err := events.print(event); err != nil {
				return task.Snapshot{}, err
			}
		}
	}
	return t.Snapshot(), nil
}

// noteUnchanged tells of a task whose agent may have crashed. It is no event of the task's.
func (p *printer) noteUnchanged(notice streaming.Progress) {
	idle := notice.Unchanged.Round(time.Second)
	p.progress.setf("task %s is %v, unchanged for %v", notice.TaskID, notice.State, idle)
	p.warnf("task %.200q is %v, and nothing in it has changed for %v", notice.TaskID, notice.State, idle)
}

// isOutcome tells what the agent decided from what went wrong.
func isOutcome(err error) bool {
	return errors.As(err, new(*task.FailedError)) || errors.As(err, new(*client.InputRequired)) || errors.As(err, new(*client.AuthRequired))
}

// eventPrinter prints the lines before a stream's last. It is never given a
// completed state, and prints no verdict.
type eventPrinter struct {
	*printer
	task *client.Task

	introduced bool
	working    bool // the text has said so, and needn't again
	// looked says that over is known for this run of chunks. Those of a task that
	// is over would only repeat the last line.
	looked, over bool
	artifact     *a2a.ArtifactID // the one whose text is being written
}

func (p *eventPrinter) print(event streaming.Event) error {
	switch e := event.(type) {
	case streaming.Progress:
		status := a2a.TaskStatus{State: e.State.A2A(), Timestamp: e.Timestamp}
		if p.showsUnverified() {
			status.Message = e.Message
		}
		return p.status(status)
	case streaming.Reset:
		if p.live != nil && !p.signs() {
			p.live.replayed = true // and only what is new will be shown
		} else if p.displayed && !wantsJSON(p.cmd) {
			p.withdraw()
		}
		// In JSON, what follows replaces each artifact, as the last line does all.
		p.looked, p.displayed, p.artifact = false, false, nil
	case streaming.UnverifiedChunk:
		if !p.looked {
			p.looked, p.over = true, p.task.Snapshot().State().Terminal()
		}
		if !p.over {
			return p.chunk(e)
		}
	}
	return nil
}

func (p *printer) withdraw() {
	p.live.close()
	p.text.field("Reset", "the content above is withdrawn")
	p.live = nil
}

func (p *printer) liveText() *liveText {
	if p.live == nil || p.live.full() {
		p.live.close()
		p.live = newLiveText(p)
	}
	return p.live
}

// status prints the first as a task, which the protocol begins a stream with.
func (p *eventPrinter) status(status a2a.TaskStatus) error {
	first := !p.introduced
	p.introduced, p.artifact = true, nil
	id, contextID := p.task.ID(), p.task.ContextID()
	switch {
	case wantsJSON(p.cmd) && id == "": // the pieces of a direct reply, which the last line has whole
		p.introduced = false
		return nil
	case wantsJSON(p.cmd) && first:
		return p.event(&a2a.Task{ID: id, ContextID: contextID, Status: status})
	case wantsJSON(p.cmd):
		return p.event(&a2a.TaskStatusUpdateEvent{TaskID: id, ContextID: contextID, Status: status})
	case first && !p.chat:
		p.progress.stop()
		p.text.field("Task", string(id))
		p.text.field("Context", contextID)
	}
	if id != "" && !p.chat && (!p.working || p.verbose) {
		p.text.field("State", stateName(status.State))
	}
	if p.working = p.working || status.State == a2a.TaskStateWorking; p.verbose {
		p.renderMessage(p.unverifiedLabel("Message"), status.Message)
		return p.text.finish()
	}
	p.liveText().message(status.Message)
	return p.text.Flush()
}

func (p *eventPrinter) chunk(chunk streaming.UnverifiedChunk) error {
	if !p.introduced {
		if err := p.status(a2a.TaskStatus{State: a2a.TaskStateWorking}); err != nil {
			return err
		}
	}
	a := chunk.Artifact
	p.displayed = true
	if wantsJSON(p.cmd) {
		id, contextID := p.task.ID(), p.task.ContextID()
		return p.event(&a2a.TaskArtifactUpdateEvent{TaskID: id, ContextID: contextID, Artifact: a, Append: chunk.Append, LastChunk: chunk.Last})
	}
	switch {
	case !p.verbose:
		p.liveText().chunk(a, chunk.Append)
	case chunk.Append && p.artifact != nil && *p.artifact == a.ID:
		p.renderParts(a, false)
	default:
		p.renderArtifact(p.unverifiedLabel("Artifact"), a)
	}
	p.artifact = &a.ID
	return p.text.Flush()
}

func (p *eventPrinter) event(e a2a.Event) error { return p.writeLine(wire.AppendEvent(p.line[:0], e)) }
