package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// JobStore keeps one record, of opaque bytes, for each job. Package client/jobs
// has one on a folder. It must be safe for concurrent use, across processes too.
type JobStore interface {
	// Load returns the job's record, or nil if it has none.
	Load(ctx context.Context, name string) ([]byte, error)
	// Swap replaces the record with next if it is still old, which is nil for none,
	// and reports whether it did. It returns true only once next is durable.
	Swap(ctx context.Context, name string, old, next []byte) (bool, error)
}

// Job makes [Agent.Run] or [Agent.Start] durable: the same call, after a crash or
// from another process, goes on with the same task and never starts another. The
// handle's replies are part of the job. Another agent or other content under a
// name that has been used is an error.
func Job(name string, store JobStore) CallOption {
	return func(s *settings) { s.job = &jobName{name, store} }
}

type jobName struct {
	name  string
	store JobStore
}

// job is one caller's business with a stored task. When another process overtakes
// it, it goes on with a new Task, for which the earlier ones then stand.
type job struct {
	jobName
	agent   *Agent
	first   *a2a.Message
	current atomic.Pointer[Task]

	mu sync.Mutex
	// turn is how many messages the caller knows of, and so the place of its next.
	turn     int
	messages map[string]*a2a.Message // the caller's, by id
}

// begin returns the handle that a call's first message is to be sent on.
func (a *Agent) begin(message *a2a.Message) *Task {
	if a.settings.job == nil {
		return a.handle(a.checkpoint(taskOf(message)), true)
	}
	j := &job{jobName: *a.settings.job, agent: a, first: message, messages: map[string]*a2a.Message{}}
	if r, err := a.settings.request(message); err == nil { // or its send says why
		j.first = r.Message
	}
	j.current.Store(j.unsent(jobRecord{}))
	return j.current.Load()
}

// live returns the Task that t stands for.
func (t *Task) live() *Task {
	if t.lease == nil {
		return t
	}
	return t.lease.job.current.Load()
}

func (j *job) unsent(stored jobRecord) *Task {
	from := j.agent.checkpoint(taskOf(j.first))
	if j.agent.recognize(stored.Checkpoint) == nil {
		from.TurnedAway, from.TurnedAwayKey = stored.Checkpoint.TurnedAway, stored.Checkpoint.TurnedAwayKey
	}
	return j.agent.handleUnder(newLease(j, stored), from, true)
}

// drive runs a call, and begins it again whenever another process has overtaken it.
func (j *job) drive(ctx context.Context, p plan) (*task.Completed, error) {
	began, place := j.current.Load(), 0
	if p.send {
		r, err := j.agent.settings.request(p.message)
		if err != nil {
			return nil, began.unsent(err, began.driver.Unsent())
		}
		place, p.message = j.place(began.lease.record(), r.Message, p.message.ID != ""), r.Message
	}
	for {
		t, err := j.catchUp(ctx)
		var done *task.Completed
		if err == nil && p.send {
			err = j.send(ctx, t, p.message, place, t == began)
		}
		if err == nil && p.follow {
			done, err = t.attempt(ctx, plan{follow: true, emit: p.emit})
		}
		if waits := awaitsCaller(err); errors.Is(err, errOvertaken) || waits && errors.Is(t.lease.check(ctx), errOvertaken) {
			continue
		} else if waits || err == nil && p.emit != nil && t.state().Interrupted() { // a listener may leave at the question
			j.know(len(t.driver.Checkpoint().Requests))
		}
		return done, err
	}
}

// awaitsCaller reports an outcome that a caller may answer with a message.
func awaitsCaller(err error) bool {
	return errors.As(err, new(*InputRequired)) || errors.As(err, new(*AuthRequired)) || errors.Is(err, trust.DeliveryUnknown)
}

func (j *job) know(messages int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.turn = max(j.turn, messages)
}

// place returns where in the conversation the caller means a message to be.
func (j *job) place(known jobRecord, m *a2a.Message, named bool) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	last := len(known.Contents) - 1
	j.turn = min(j.turn, last+1) // a message may have been turned away
	if i := known.find(m.ID); named && i >= 0 {
		return i
	}
	if j.turn > last && (known.inFlight() || known.Checkpoint.Lost) && known.holds(last, m) {
		return last
	}
	return j.turn
}

// send delivers the message for a place, unless the job has one there. With asked,
// the caller has seen the task as t knows it, and may be repeating a lost reply.
func (j *job) send(ctx context.Context, t *Task, m *a2a.Message, place int, asked bool) (err error) {
	known := t.lease.record()
	taken := place < len(known.Contents)
	if taken && !known.holds(place, m) {
		return t.wrap(j.fault(fmt.Errorf("its message %d had other content, so this one was not sent", place+1)))
	}
	if m = new(*m); taken {
		m.ID = known.Checkpoint.Requests[place].MessageID
	} else if known.turnedAway(m) {
		m.ID = known.Checkpoint.TurnedAway
	}
	j.mu.Lock()
	j.messages[m.ID] = m
	asked = asked && j.turn > place
	j.mu.Unlock()
	if taken {
		err = j.offer(ctx, t, m, asked)
	} else {
		_, err = t.attempt(ctx, plan{message: m, send: true})
	}
	if t.lease.record().find(m.ID) == place {
		j.know(place + 1)
	}
	return err
}

// offer gives t a message that the job lists: for the receipt, and to repeat under
// its key or to look for its task by. One that is lost goes again only when asked.
func (j *job) offer(ctx context.Context, t *Task, m *a2a.Message, asked bool) error {
	known := t.lease.record()
	last := known.find(m.ID) == len(known.Contents)-1
	if last && known.Checkpoint.Lost && !asked {
		return nil
	}
	if last && known.Checkpoint.Key != "" && known.Checkpoint.Ended == nil {
		if err := t.lease.announceRepeat(ctx); err != nil {
			return t.wrap(err)
		}
	}
	_, err := t.attempt(ctx, plan{message: m, send: true})
	return err
}

// catchUp returns a Task that knows what the store does.
func (j *job) catchUp(ctx context.Context) (*Task, error) {
	old := j.current.Load()
	if err := old.lease.check(ctx); !errors.Is(err, errOvertaken) {
		return old, old.wrap(err)
	}
	stored, err := j.awaitSender(ctx)
	if err != nil {
		return old, old.wrap(err)
	}
	t, err := j.resume(stored)
	if err != nil {
		return old, old.wrap(j.fault(err))
	}
	if !j.current.CompareAndSwap(old, t) {
		return j.current.Load(), nil
	}
	old.release()
	for i, request := range stored.Checkpoint.Requests {
		m := j.message(request.MessageID)
		if m != nil && stored.holds(i, m) && stored.Checkpoint.Ended == nil && old.lease.record().find(m.ID) >= 0 {
			if err := j.offer(ctx, t, m, false); err != nil {
				return t, err
			}
		}
	}
	return t, nil
}

func (j *job) resume(stored jobRecord) (*Task, error) {
	if len(stored.Contents) == 0 {
		return j.unsent(stored), nil
	}
	return j.agent.resume(newLease(j, stored), stored.Checkpoint, nil)
}

func (j *job) message(id string) *a2a.Message {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.messages[id]
}

// awaitSender returns the record once its last message has been answered, or its
// sender has had Timeouts.Grace to store the answer, and may be dead.
func (j *job) awaitSender(ctx context.Context) (jobRecord, error) {
	grace, began := j.agent.conn.scope.client.timeouts.Grace, time.Now()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		stored, err := j.load(ctx)
		if err == nil && len(stored.Contents) > 0 {
			err = j.owns(stored)
		}
		since := slices.MinFunc([]time.Time{stored.SentAt, began}, time.Time.Compare) // the sender's clock may be ahead
		if err != nil || !stored.inFlight() || time.Since(since) >= grace {
			return stored, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return stored, j.fault(ctx.Err())
		}
	}
}

// owns refuses the record of another call that has used the job's name.
func (j *job) owns(stored jobRecord) error {
	if err := j.agent.recognize(stored.Checkpoint); err != nil {
		return j.fault(err)
	}
	if !stored.holds(0, j.first) {
		return j.fault(errors.New("it was begun with other content: give each piece of work a name of its own"))
	}
	return nil
}

// once is [Task.once] on a Task that has caught up.
func (j *job) once(ctx context.Context, call func() *machine.Call) (task.Snapshot, error) {
	for {
		t, err := j.catchUp(ctx)
		seen := t.Snapshot()
		if err == nil {
			seen, err = t.request(ctx, call())
		}
		if err == nil && seen.State().Interrupted() {
			if err = t.wrap(t.lease.check(ctx)); err == nil {
				j.know(len(t.driver.Checkpoint().Requests))
			}
		}
		if !errors.Is(err, errOvertaken) {
			return seen, err
		}
	}
}

func (n jobName) fault(err error) error { return fmt.Errorf("job %.200q: %w", n.name, err) }
