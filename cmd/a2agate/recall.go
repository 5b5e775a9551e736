package main

import (
	"errors"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/lastreply"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// recall loads what earlier runs have recorded of a task. An empty id stands for
// a task that this run is about to begin.
func (p *printer) recall(id a2a.TaskID) (r *taskRecord, err error) {
	r = &taskRecord{store: userTaskStore(), begins: id == "", unsaved: p.warnUnsaved}
	if id != "" {
		r.seen, err = r.store.load(p.agent.Join(id).Checkpoint())
	}
	return r, err
}

func (p *printer) warnUnsaved(err error) {
	if p.signs() {
		p.unsavedWarning.Do(func() {
			p.warnf("this run leaves no record, so later ones won't know what it sent or refused: %v", err)
		})
	}
}

// resume returns a handle that holds a task to its record, if it has one.
func resume(agent *client.Agent, id a2a.TaskID, r *taskRecord, options ...client.CallOption) (*client.Task, error) {
	if r.seen == nil {
		return agent.Join(id, options...), nil
	}
	from, level := *r.seen, agent.Card().Assurance()
	if isRefused(&from) {
		from.Assurance = level // a refusal is the answer at any level
	} else if !level.AtLeast(from.Assurance) {
		return nil, &trust.Error{
			Code: trust.AssuranceTooLow, TaskID: id,
			Message: fmt.Sprintf("it was begun at %q, and this command would take it at %q", from.Assurance, level),
			Hint:    "a task keeps the level that it was begun at: give a --policy that asks as much of the agent",
		}
	}
	t, err := agent.Resume(from.Checkpoint, options...)
	if err == nil && r.failed() {
		// The client now knows that it failed. A new handle still reads the agent's reason.
		return agent.Join(id, options...), nil
	}
	return t, err
}

// failed reports whether the record says that the agent ended the task with no result.
func (r *taskRecord) failed() bool { return r.seen != nil && r.seen.Ended != nil && !isRefused(r.seen) }

// reader is what a command does with a task's handle.
type reader func(*client.Task, *taskRecord) (task.Snapshot, error)

func (p *printer) readOnce(t *client.Task, _ *taskRecord) (task.Snapshot, error) { return t.Get(p.ctx) }

func (p *printer) cancel(t *client.Task, _ *taskRecord) (task.Snapshot, error) {
	return t.Cancel(p.ctx)
}

func (p *printer) readToEnd(t *client.Task, r *taskRecord) (task.Snapshot, error) {
	if r.failed() {
		return t.Get(p.ctx)
	}
	return p.await(t)
}

// judged is the one way to read a task by its id: against its record.
func (p *printer) judged(id a2a.TaskID, read reader, options ...client.CallOption) (task.Snapshot, error) {
	r, err := p.recall(id)
	if err != nil {
		return task.Snapshot{}, err
	}
	s, err := p.readWith(p.agent, id, r, read, options...)
	if err != nil {
		return s, err
	}
	return p.settle(s, r)
}

func (p *printer) readWith(a *client.Agent, id a2a.TaskID, r *taskRecord, read reader, more ...client.CallOption) (task.Snapshot, error) {
	t, err := resume(a, id, r, append(p.callOptions(), more...)...)
	if err != nil {
		return task.Snapshot{}, err
	}
	defer t.Close()
	defer p.noteAnswer(t, r)
	return read(t, r)
}

// noteAnswer notes a task that is about to be printed as its last reply left it.
func (p *printer) noteAnswer(t *client.Task, r *taskRecord) {
	if r.seen != nil && r.seen.Unshown != "" && lastreply.Answered(t.Checkpoint()) {
		p.answeredMu.Lock()
		defer p.answeredMu.Unlock()
		p.answered = append(p.answered, r)
	}
}

// settle records how a task ended. If another run has changed the record in a way
// that bears on the verdict, it judges the task again.
func (p *printer) settle(s task.Snapshot, r *taskRecord) (task.Snapshot, error) {
	for s.ID() != "" && s.State().Terminal() && !r.begins {
		key, refusal := p.agent.Join(s.ID()).Checkpoint(), refusalOf(s)
		if refusal != nil && !refusal.Code.Refusal() {
			break // no verdict
		}
		if s.Err() != nil && (r.seen != nil || refusal != nil) {
			if err := r.end(key, s); err != nil {
				return s, err
			}
		}
		stored, err := r.store.load(key)
		if err != nil || !r.outdates(stored, refusal != nil) {
			return s, err
		}
		r.seen = stored
		if s, err = p.judgeAfresh(s.ID(), r); err != nil {
			return s, err
		}
	}
	return s, nil
}

// end saves the ending of a task that has no result. A task with no record starts from blank.
func (r *taskRecord) end(blank client.Checkpoint, s task.Snapshot) error {
	ended, ending := lastreply.Record{Checkpoint: blank}, &streaming.Ending{State: s.State().A2A()}
	if r.seen != nil {
		ended = *r.seen
	}
	if refusal := refusalOf(s); refusal != nil {
		ending.Code = refusal.Code
	}
	if r.seen != nil && ended.Ended != nil && *ended.Ended == *ending {
		return nil
	}
	ended.Ended = ending
	return r.save(ended)
}

// judgeAfresh reads a task with a new client, since the session's own would
// repeat any refusal that it has met.
func (p *printer) judgeAfresh(id a2a.TaskID, r *taskRecord) (task.Snapshot, error) {
	clients, err := p.newClient(p.cmd, p.trusted)
	if err != nil {
		return task.Snapshot{}, err
	}
	defer clients.Close()
	options := p.options
	if chosen, err := p.agent.Interface(); err == nil {
		options = append([]client.CallOption{client.WithBindings(chosen.Binding)}, options...)
	}
	agent, err := clients.Agent(p.ctx, p.agent.URL(), options...)
	if err != nil {
		return task.Snapshot{}, err
	}
	return p.readWith(agent, id, r, p.readOnce)
}

// judgeListed holds each task of a listing, which was judged with no record, to its own.
func (p *printer) judgeListed(tasks []task.Snapshot) error {
	var group errgroup.Group
	group.SetLimit(8)
	for i, s := range tasks {
		group.Go(func() error {
			r, err := p.recall(s.ID())
			if err == nil && r.bearsOn(s) {
				tasks[i], err = p.judged(s.ID(), p.readOnce)
			} else if err == nil {
				tasks[i], err = p.settle(s, r)
			}
			return err
		})
	}
	return group.Wait()
}

// bearsOn reports whether the record could change a verdict that was reached without it.
func (r *taskRecord) bearsOn(s task.Snapshot) bool {
	switch {
	case r.seen == nil:
		return false
	case isRefused(r.seen):
		return true
	case s.QuestionVerified() || s.State().Interrupted() && r.seen.Unshown != "":
		return true
	case s.Result() == nil:
		// A certificate may have expired only since the task was sent.
		return errors.Is(s.Err(), trust.ChainExpired)
	}
	level := s.Result().Evidence().Assurance
	return r.failed() || level == trust.VerifyArtifacts || !level.AtLeast(r.seen.Assurance)
}
