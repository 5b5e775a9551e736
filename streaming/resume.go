package streaming

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/task"
)

// reconnect makes one request about a task that has no open stream. Subscribing
// and polling take turns, so that neither one's faults can hide the task's end.
func (f *Follower) reconnect(ctx context.Context, emit func(Event) bool) error {
	p := &f.position
	if f.machine.ID() == "" {
		if len(f.Checkpoint().Requests) == 0 {
			return ErrNothingSent
		}
		return f.deliveryUnknown(p.failure)
	}
	if err := f.pause(ctx); err != nil {
		return err
	}
	if f.recall(); f.machine.State() >= task.StateUnjudged {
		return nil
	}
	// A subscription to a task that waits for its caller may stay silent for ever.
	if p.pollNext || p.polls || p.doubted || !f.streams() || f.unanswered() || f.machine.State() == task.StateUnknown && !p.polled {
		p.pollNext = false
		return f.poll(ctx)
	}
	p.pollNext = true
	f.gaps.Store(true)
	f.setWhole(false)
	first, err := f.open(ctx, &wire.Request{Op: wire.Subscribe, TaskID: f.machine.ID()})
	if err == nil {
		p.failing = time.Time{}
		return f.take(ctx, first, emit)
	}
	if f.afterSubscribing(err) {
		return nil
	}
	return f.endure(ctx, err)
}

// afterSubscribing reports whether a poll should settle what err means. Servers
// refuse a subscription to a finished task in many ways, "not found" among them.
func (f *Follower) afterSubscribing(err error) bool {
	p := &f.position
	_, answered := errors.AsType[*wire.Error](err)
	if !p.pollNext || retry.Transient(err) || !answered && !errors.Is(err, a2a.ErrInvalidAgentResponse) {
		return false
	}
	p.polls, p.idle = true, 0
	return true
}

func (f *Follower) poll(ctx context.Context) error {
	p, err := &f.position, f.look(ctx)
	doubted := p.doubted
	p.doubted = doubted && err != nil && !f.keepsNoTasks(err)
	switch {
	case f.keepsNoTasks(err) && doubted: // so the stream's question is all that is known
	case f.keepsNoTasks(err) && f.machine.State().Interrupted() && f.unanswered():
		f.update((*Checkpoint).answer) // so the stream's question was a new one
	case err != nil:
		return f.endure(ctx, err)
	case f.machine.State() != task.StateUnknown:
		p.unknown = time.Time{}
	case p.unknown.IsZero():
		p.unknown = time.Now()
	case time.Since(p.unknown) > f.Timeouts.Outage:
		return fmt.Errorf("%w: the task's state has been none of A2A's for %v: %.200q", a2a.ErrInvalidAgentResponse, f.Timeouts.Outage, task.Text(f.Status().Unverified().Message))
	}
	return nil
}

func (f *Follower) look(ctx context.Context) error {
	r := &wire.Request{Op: wire.GetTask, HistoryLength: f.HistoryLength}
	if c := f.Checkpoint(); c.Unanswered || c.Lost {
		r.HistoryLength = nil // history is what shows that a message arrived
	}
	t, err := f.fetch(ctx, r)
	if err != nil {
		return err
	}
	f.position.failure, f.position.failing, f.position.polled = nil, time.Time{}, true
	if question := f.position.question; question != "" && f.machine.State() == task.StateUnjudged {
		// A store that lags behind the stream may still show what was answered.
		f.update(func(c *Checkpoint) { c.Unanswered, c.Question = true, question })
	}
	if err := f.takeCopy(ctx, t, false); err != nil {
		return err
	}
	return f.save(ctx)
}

// takeCopy applies a whole copy of the task. With fresh, the agent made it in
// answer to the last message.
func (f *Follower) takeCopy(ctx context.Context, t *a2a.Task, fresh bool) error {
	before, size := f.Status(), f.machine.Size()
	if err := f.replace(ctx, t); err != nil {
		return err
	}
	f.display.outdated = f.display.outdated || f.machine.Size() != size || t.Status.State.Terminal()
	if f.machine.State() < task.StateInputRequired {
		f.gaps.Store(true)
	}
	f.noteStatus(before, fresh)
	return nil
}

// endure keeps following through transient errors, for as long as an outage may last.
func (f *Follower) endure(ctx context.Context, err error) error {
	p := &f.position
	if p.failing.IsZero() {
		p.failing = time.Now()
	}
	switch {
	case ctx.Err() != nil:
		return errors.Join(ctx.Err(), p.failure)
	case !retry.Transient(err):
		return err
	case time.Since(p.failing)+f.Retry.Backoff(0, err) > f.Timeouts.Outage:
		return &limit.Timeout{Option: "Timeouts.Outage", After: f.Timeouts.Outage, Err: err}
	}
	p.failure = err
	return nil
}

const firstWait = 20 * time.Millisecond

// pause waits before a request, the longer the longer nothing has happened.
func (f *Follower) pause(ctx context.Context) error {
	p := &f.position
	if size := f.machine.Size(); size > p.size && !p.polled {
		p.size, p.idle = size, 0
	}
	var wait, least time.Duration
	if p.idle > 0 || p.polled {
		wait = min(firstWait<<min(p.idle, 20), f.MaxPoll)
		wait -= rand.N(wait/4 + 1)
	}
	if !p.failing.IsZero() {
		least = f.Retry.Backoff(0, p.failure)
	}
	if f.Receiver != nil && p.failing.IsZero() && !f.unanswered() {
		wait, least = f.MaxPoll, min(wait, firstWait)
	}
	p.idle++
	if err := sleep(ctx, least, nil); err != nil {
		return errors.Join(err, p.failure)
	}
	if err := sleep(ctx, wait-least, f.wake); err != nil {
		return errors.Join(err, p.failure)
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-wake:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// mark identifies a status, and is empty for one with nothing to know it by.
func mark(s task.Snapshot) string {
	u := s.Unverified()
	var id string
	if u.Message != nil {
		id = u.Message.ID
	}
	if u.Timestamp != nil {
		id += "@" + strconv.FormatInt(u.Timestamp.UnixMilli(), 10)
	}
	if id == "" {
		return ""
	}
	return digest.Bytes([]byte(s.State().String() + " " + id))
}

func (f *Follower) unanswered() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.record.Unanswered
}

// inFlight is how long a message whose answer was lost gets to show up in its task.
const inFlight = 2 * time.Second

// noteStatus decides whether the status that has just been applied is news.
// After a reply, a copy of the task may still show the question that was
// answered; only an update, or a fresh copy, is sure to be about the reply.
func (f *Follower) noteStatus(before task.Snapshot, fresh bool) {
	p, now := &f.position, f.Status()
	if now.State() != task.StateAuthRequired || mark(now) != mark(before) {
		p.reported = false
	}
	if said := now.Unverified().Message; said != nil && said.Role != a2a.MessageRoleUser && now.State() < task.StateInputRequired {
		f.lastSaid.Store(said)
	}
	f.display.status = f.display.status || fresh || now.State() != before.State() || mark(now) != mark(before)
	f.mu.Lock()
	c := f.record
	f.mu.Unlock()
	if !c.Unanswered && !c.Lost {
		return
	}
	// The Python SDK moves the question into history as it takes the reply, and leaves the state.
	if fresh || !now.State().Interrupted() || c.Question != "" && mark(now) != c.Question && now.Unverified().Message != nil {
		f.update((*Checkpoint).answer)
		return
	}
	if p.waiting.IsZero() {
		p.waiting = time.Now()
	}
	last, history := c.Requests[len(c.Requests)-1], now.Unverified().History
	arrived := !last.Uncertain || slices.ContainsFunc(history, func(m *a2a.Message) bool { return m.ID == last.MessageID })
	patience := inFlight
	if (arrived || len(history) == 0) && c.Question != "" { // the agent may be at work on it
		patience = f.Timeouts.Send
	}
	waiting := time.Since(p.waiting) < patience && (arrived || !c.Lost)
	f.update(func(c *Checkpoint) {
		if c.Unanswered, c.Lost = waiting, !waiting && !arrived; arrived {
			c.arrive()
		}
	})
}
