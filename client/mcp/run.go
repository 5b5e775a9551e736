package mcp

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

const (
	// idleLife is for how long a run goes on, or keeps its outcome, after the last call about it.
	idleLife = time.Hour
	// Outcomes are kept in memory up to these bounds. One that is dropped is read and judged again.
	maxKept      = 1024
	maxKeptBytes = 256 << 20
)

// run follows one task until it ends or asks, or the following fails. It belongs to no call, so a
// host that gives up on one loses neither a send that is under way nor an answer that can't be read twice.
type run struct {
	record *record
	agent  *agent
	// replyID is that of the reply that the run begins with, if any.
	replyID string
	// repeat is an earlier run's reply, made again, to be sent if the task turns out to lack it.
	repeat atomic.Pointer[a2a.Message]
	// form has the run's question, from when it is opened until a call has learned what the user did.
	form atomic.Pointer[form]

	life context.Context
	stop context.CancelFunc
	// stopSending ends the attempts at the first message. One that is under way has Timeouts.Grace to be answered.
	stopSending context.CancelFunc

	idle  *time.Timer
	taken chan struct{} // closed once task is set, or won't be
	done  chan struct{} // closed once outcome is set

	task     *client.Task
	outcome  *outcome
	reported atomic.Bool
	passedOn atomic.Bool // the next run has taken task over
	used     time.Time   // under Tools.mu
}

// purpose is what a call wants of a task's run.
type purpose int

const (
	toWait  purpose = iota // any outcome that is final, or that no host has had
	toStart                // the same, and the first message may be sent
	toKnow                 // the outcome as it was last reported
	toRenew                // a final outcome, or one that is yet to come
)

func (r *run) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *run) serves(p purpose) bool {
	switch {
	case !r.finished() || r.outcome.final:
		return true
	case p == toRenew, p == toStart && r.outcome.unsent:
		return false
	}
	return !r.reported.Load() || r.form.Load() != nil || p == toKnow && r.outcome.questionID != ""
}

// follow returns the task's run, which it begins unless there is one that serves.
func (t *Tools) follow(rec *record, p purpose) (*run, error) {
	a := t.agents[rec.Request.Agent]
	if a == nil {
		return nil, &misuse{string(trust.AgentUnknown), "The policy no longer lists this task's agent. Tell the user."}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	last := t.runs[rec.Handle]
	if last == nil || !last.serves(p) {
		return t.begin(rec, a, last, p == toStart, nil)
	}
	last.used = time.Now()
	last.idle.Reset(idleLife)
	return last, nil
}

// followReply returns a run that sends a reply to asked's question, or nil if another has taken asked's place.
func (t *Tools) followReply(asked *run, reply *a2a.Message) (*run, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.runs[asked.record.Handle] != asked {
		return nil, nil
	}
	return t.begin(asked.record, asked.agent, asked, false, reply)
}

// begin starts a run in the place of last, which is nil or has finished. The caller holds t.mu.
func (t *Tools) begin(rec *record, a *agent, last *run, mayStart bool, reply *a2a.Message) (*run, error) {
	if t.life.Err() != nil {
		return nil, client.ErrClosed
	}
	ctx, stop := context.WithCancel(t.life)
	sending, stopSending := context.WithCancel(ctx)
	r := &run{
		record: rec, agent: a, life: ctx, stop: stop, stopSending: stopSending,
		taken: make(chan struct{}), done: make(chan struct{}), used: time.Now(),
	}
	r.idle = time.AfterFunc(idleLife, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.drop(r)
	})
	if reply != nil {
		r.replyID = reply.ID
	}
	if last != nil {
		// A handle that has reported a need for authorization listens on in silence. A new one reports it again.
		// A task with no id is taken up anew too, so that it can be canceled as soon as it has one.
		if r.task = last.task; r.task == nil || reply == nil && (last.outcome.state == stateAuthRequired || r.task.ID() == "") {
			r.task = nil
		} else {
			last.passedOn.Store(true)
		}
		t.drop(last)
	}
	t.runs[rec.Handle] = r
	t.work.Go(func() {
		done, err := t.drive(ctx, sending, r, mayStart, reply)
		r.outcome = t.outcomeOf(r, done, err)
		close(r.done)
		t.trim()
		<-ctx.Done()
		if r.idle.Stop(); r.task != nil && !r.passedOn.Load() {
			r.task.Close()
		}
	})
	return r, nil
}

// drop ends a run and forgets it. The caller holds t.mu.
func (t *Tools) drop(r *run) {
	if r.stop(); t.runs[r.record.Handle] == r {
		delete(t.runs, r.record.Handle)
	}
}

// trim drops outcomes past the bounds: first those that a host has had, and of those the longest unused.
func (t *Tools) trim() {
	t.mu.Lock()
	defer t.mu.Unlock()
	kept := slices.DeleteFunc(slices.Collect(maps.Values(t.runs)), func(r *run) bool { return !r.finished() })
	size := 0
	for _, r := range kept {
		size += r.outcome.size
	}
	for len(kept) > maxKept || size > maxKeptBytes && len(kept) > 1 {
		least := slices.MinFunc(kept, func(a, b *run) int {
			if had := a.reported.Load(); had == b.reported.Load() {
				return a.used.Compare(b.used)
			} else if had {
				return -1
			}
			return 1
		})
		t.drop(least)
		kept, size = slices.DeleteFunc(kept, func(r *run) bool { return r == least }), size-least.outcome.size
	}
}

func (t *Tools) drive(ctx, sending context.Context, r *run, mayStart bool, reply *a2a.Message) (_ *task.Completed, err error) {
	if r.task == nil {
		r.task, err = t.takeUp(sending, r, mayStart)
	}
	if err != nil && sending.Err() != nil && ctx.Err() == nil { // a message that may have arrived has a task to cancel
		if r.task != nil {
			r.task.Close()
		}
		r.task, err = t.takeUp(ctx, r, false)
	}
	if close(r.taken); err != nil {
		return nil, err
	}
	if err := t.cancelIfAsked(ctx, r); err != nil {
		return nil, err
	}
	done, err := r.replyAndWait(ctx, reply)
	if again := r.repeat.Load(); again != nil && errors.As(err, new(*client.InputRequired)) && mayRepeat(r.task.Checkpoint(), again.ID) {
		return r.replyAndWait(ctx, again)
	}
	return done, err
}

func (r *run) replyAndWait(ctx context.Context, reply *a2a.Message) (*task.Completed, error) {
	if reply != nil {
		if err := r.task.Reply(ctx, reply); err != nil {
			return nil, replyError{err}
		}
	}
	return r.task.Wait(ctx)
}

// replyError marks the failure of a reply's send.
type replyError struct{ error }

func (e replyError) Unwrap() error { return e.error }

var (
	errUnsent  = errors.New("the task's message was never delivered")
	errNotKept = errors.New("the agent's direct reply was reported, and is not kept")
)

// takeUp returns the handle of a run's job. The job sends its message only if it has none that may have arrived.
func (t *Tools) takeUp(ctx context.Context, r *run, mayStart bool) (*client.Task, error) {
	handle, asked := r.record.Handle, r.record.Request
	switch stored, err := t.records.checkpoint(ctx, handle); {
	case err != nil:
		return nil, err
	case len(stored.Requests) == 0 && !mayStart:
		return nil, errUnsent
	case r.record.Reported == stateCompleted && stored.TaskID == "" && stored.Key == "":
		return nil, errNotKept
	case stored.Ended != nil && stored.Ended.Code != "": // the job would say so too, but only once it had a card
		return nil, &trust.Error{Code: stored.Ended.Code, Agent: r.agent.url, Message: "the task was refused earlier"}
	}
	agent, err := t.admit(ctx, r.agent)
	if err != nil {
		return nil, err
	}
	first, options := asked.message(handle), []client.CallOption{client.Job(handle, t.records.jobs)}
	first.ContextID = asked.ContextID
	for name, value := range asked.Session {
		options = append(options, client.WithSessionHeader(name, value))
	}
	started, err := agent.Start(ctx, first, options...)
	if unfinished, ok := errors.AsType[*client.TaskError](err); ok {
		started = unfinished.Task
	}
	return started, err
}

// state returns where a task stands whose run has not finished.
func (r *run) state() state {
	select {
	case <-r.taken:
		return stateWorking
	default:
		return stateSending
	}
}
