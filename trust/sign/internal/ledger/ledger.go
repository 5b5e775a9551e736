package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust/sign/turns"
)

const (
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
	// Ended, unless nil, returns an error once its server is closing. No repeat then waits for another replica.
	Ended func() error

	// idsRecur is set once the agent has given two tasks one id. Until then, a new task is expected to have no record.
	idsRecur atomic.Bool
	deadline atomic.Pointer[deadline]
	flights  flights
	held     sync.Map // a record's id, to a channel that closes when this process is done with it
}

// Offer returns what the agent's card declares.
func (l *Ledger) Offer() profile.Once {
	return profile.Once{Store: l.Store.Name(), Window: l.Store.Window()}
}

// Probe reports whether the store would admit a message now.
func (l *Ledger) Probe(ctx context.Context) error {
	return l.update(ctx, func(t *transaction) {
		id := "probe/" + turns.NewName()
		t.admits = true
		read[keyRecord](t, id)
		t.write(id, keyRecord{}, t.now.Add(time.Second))
	})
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
	ctx   context.Context //nolint:containedctx // it lasts for one call
	store turns.Store
	// guesses says that a record may be taken for what it is expected to be.
	guesses bool
	now     time.Time
	admits  bool
	seen    []seenRecord
	changes []turns.Change
	err     error
}

// seenRecord is a record's value as it was read, or guessed.
type seenRecord struct {
	id      string
	value   []byte
	guessed bool
}

// errUnread wraps a failure before anything was written.
var errUnread = errors.New("reading the store of turns")

// update runs edit, and makes its changes, over again until no one else's come between.
func (l *Ledger) update(ctx context.Context, edit func(*transaction)) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return l.transact(ctx, edit)
}

func (l *Ledger) transact(ctx context.Context, edit func(*transaction)) error {
	for first := true; ; first = false {
		t := &transaction{ctx: ctx, store: l.Store, guesses: first, now: l.Now()}
		if edit(t); t.err != nil {
			return fmt.Errorf("%w: %w", errUnread, t.err)
		}
		if !t.checksGuesses() {
			continue
		}
		if len(t.changes) == 0 {
			return nil
		}
		if err := l.Store.Swap(ctx, t.now, t.changes...); !errors.Is(err, turns.ErrConflict) || ctx.Err() != nil {
			return err
		}
	}
}

// expect spares the first try a read, by taking a record to hold this value. If it doesn't, the swap conflicts.
func (t *transaction) expect(id string, value []byte) {
	if t.guesses {
		t.seen = append(t.seen, seenRecord{id, value, true})
	}
}

// checksGuesses reports whether the swap would compare each record that was guessed.
func (t *transaction) checksGuesses() bool {
	for _, r := range t.seen {
		if r.guessed && !slices.ContainsFunc(t.changes, func(c turns.Change) bool { return c.ID == r.id }) {
			return false
		}
	}
	return true
}

// read returns a record, or the zero value if it is absent or the transaction has failed.
func read[R keyRecord | taskRecord | lossRecord | orphanRecord | idRecord | replyNotes | reports](t *transaction, id string) *R {
	record := new(R)
	if value := t.old(id); t.err == nil && value != nil {
		t.err = json.Unmarshal(value, record)
	}
	return record
}

// old returns a record's value before the transaction, which reads it once.
func (t *transaction) old(id string) (value []byte) {
	if i := slices.IndexFunc(t.seen, func(r seenRecord) bool { return r.id == id }); i >= 0 {
		return t.seen[i].value
	}
	if t.err == nil {
		value, t.err = t.store.Get(t.ctx, t.now, id)
		t.seen = append(t.seen, seenRecord{id: id, value: value})
	}
	return value
}

// write replaces a record that has been read, or removes it if record is nil.
func (t *transaction) write(id string, record any, expires time.Time) (value []byte) {
	if record != nil {
		value, _ = json.Marshal(record) // it holds only strings, bytes and numbers
	}
	if old := t.old(id); !bytes.Equal(value, old) {
		t.changes = append(t.changes, turns.Change{ID: id, Old: old, New: value, Expires: expires, Admits: t.admits})
	}
	return value
}
