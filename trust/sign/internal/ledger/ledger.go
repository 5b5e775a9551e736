package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust/sign/turns"
)

const (
	// settleWait bounds how long a seal waits to learn a request's fate. An agent
	// answers promptly about a task that is over, or that is waiting.
	settleWait = 5 * time.Second
	// storeTimeout bounds each use of the store.
	storeTimeout        = 10 * time.Second
	firstPoll, lastPoll = 2 * time.Millisecond, 250 * time.Millisecond
)

// Ledger is safe for concurrent use. Its fields don't change once it is used.
type Ledger struct {
	Store turns.Store
	Now   func() time.Time
	// Retention is how long after its last request a task's runs are kept. At zero
	// only keys are, for an agent that keeps the runs in its tasks.
	Retention time.Duration

	held sync.Map // a key's record id, to a channel that closes when this process is done with it
}

// Offer returns what the agent's card declares.
func (l *Ledger) Offer() profile.Once {
	return profile.Once{Store: l.Store.Name(), Window: l.Store.Window()}
}

// Requests lists what a task that has completed was asked, or nothing if it isn't known.
func (l *Ledger) Requests(ctx context.Context, task a2a.TaskInfo) ([]string, error) {
	runs, err := l.settledRuns(ctx, task, "")
	return requestsOf(runs), err
}

// Asked lists the requests that had run when a task asked a question, or nothing
// if the task isn't known. Agents go on showing a question that has been answered,
// so one that was seen before keeps its list. The exception is one that comes in the
// stream of the last request, after work on it: workedOn is then that request.
func (l *Ledger) Asked(ctx context.Context, task a2a.TaskInfo, status a2a.TaskStatus, workedOn string) ([]string, error) {
	question := questionID(status)
	runs, err := l.settledRuns(ctx, task, question)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	var requests []string
	err = l.update(ctx, func(t *transaction) {
		r := read[taskRecord](t, taskRecordID(task.TaskID))
		before := r.still(runs)
		if seen := askedAfter(before, question); len(seen) > 0 && before[len(before)-1].Request != workedOn {
			before = seen
		} else if len(before) > 0 {
			before[len(before)-1].ask(question)
			r.Unwatched = false
			t.write(taskRecordID(task.TaskID), r, time.Unix(r.Expires, 0))
		}
		requests = requestsOf(before)
	})
	return requests, err
}

// settledRuns returns a task's runs. One that is pending may be the one that led to the
// task's state, so it is waited for, unless that state is a question that is known.
func (l *Ledger) settledRuns(ctx context.Context, task a2a.TaskInfo, question string) (runs []run, _ error) {
	deadline := time.Now().Add(settleWait)
	for pause := firstPoll; ; pause = min(2*pause, lastPoll) {
		err := l.update(ctx, func(t *transaction) {
			switch r := read[taskRecord](t, taskRecordID(task.TaskID)); {
			case !r.describes(task):
				runs = nil
			case runs == nil:
				runs = r.Runs
			default:
				runs = r.still(runs)
			}
		})
		if err != nil || !anyPending(runs, l.Now()) || len(askedAfter(runs, question)) > 0 || time.Now().After(deadline) {
			return runs, err
		}
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// transaction gathers changes to records that it has read.
type transaction struct {
	get     func(id string) ([]byte, error)
	now     time.Time
	admits  bool
	old     map[string][]byte
	changes []turns.Change
	err     error
}

// errUnread wraps a failure before anything was written.
var errUnread = errors.New("reading the store of turns")

// update runs edit, and makes its changes, over again until no one else's come between.
func (l *Ledger) update(ctx context.Context, edit func(*transaction)) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	for {
		t := &transaction{now: l.Now(), old: map[string][]byte{}}
		t.get = func(id string) ([]byte, error) { return l.Store.Get(ctx, t.now, id) }
		if edit(t); t.err != nil {
			return fmt.Errorf("%w: %w", errUnread, t.err)
		}
		if len(t.changes) == 0 {
			return nil
		}
		if err := l.Store.Swap(ctx, t.now, t.changes...); !errors.Is(err, turns.ErrConflict) || ctx.Err() != nil {
			return err
		}
	}
}

// read returns a record, or the zero value if it is absent or the transaction has failed.
func read[R keyRecord | taskRecord](t *transaction, id string) *R {
	record := new(R)
	if t.err == nil {
		t.old[id], t.err = t.get(id)
	}
	if t.err == nil && t.old[id] != nil {
		t.err = json.Unmarshal(t.old[id], record)
	}
	return record
}

// write replaces a record that has been read, or removes it if record is nil.
func (t *transaction) write(id string, record any, expires time.Time) {
	var value []byte
	if record != nil {
		value, _ = json.Marshal(record) // it holds only strings, bytes and numbers
	}
	if !bytes.Equal(value, t.old[id]) {
		t.changes = append(t.changes, turns.Change{ID: id, Old: t.old[id], New: value, Expires: expires, Admits: t.admits})
	}
}
