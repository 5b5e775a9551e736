package turns

import (
	"context"
	"crypto/rand"
	"errors"
	"time"
)

// Store is a table of records, each with an id, a value and a time at which it
// expires. From that time on, a record is absent to every call. Until then,
// nothing but a Swap removes it. A store has no clock, and is told the time.
//
// It is safe for concurrent use, and no error of its own holds a credential.
type Store interface {
	// Name is drawn by [NewName] when the table is created, and lasts as long as
	// its records do. Clients learn from another name that those are gone.
	Name() string
	// Window is how long a key is to be kept: [DurableWindow], unless the store is small.
	Window() time.Duration
	// Get returns a record's value as of the last Swap to return, on any replica,
	// or nil if it is absent. The caller doesn't alter it.
	Get(ctx context.Context, now time.Time, id string) ([]byte, error)
	// Swap makes all of the changes or none, and returns once they are durable.
	// They have distinct ids. If a record doesn't hold its change's Old, the error
	// is ErrConflict. After any error but that and ErrFull, they may have been made.
	//
	// Swap also frees the room of expired records, faster than it adds new ones.
	Swap(ctx context.Context, now time.Time, changes ...Change) error
	// Close releases the store. Get and Swap then fail.
	Close() error
}

// Change replaces one record.
type Change struct {
	// ID is at most 128 characters of printable ASCII.
	ID string
	// Old is the value that the record must hold, and New the one that it is given.
	// Nil stands for an absent record, on either side. Neither is otherwise empty, and
	// neither is altered later. A value is any bytes, up to 2 MiB.
	Old, New []byte
	// Expires is when New becomes absent. A store keeps it to the second, rounded down.
	Expires time.Time
	// Admits marks a change that lets new work start. A store with a bound refuses
	// these, so that work which has run is recorded. It refuses another only for a value
	// so large that it would take the room kept for the rest of that work.
	Admits bool
}

var (
	// ErrConflict says that a record has changed since it was read.
	ErrConflict = errors.New("the record of turns has changed")
	// ErrFull says that a store has no room for new work.
	ErrFull = errors.New("the store of turns is full")
)

// DurableWindow is how long a store on disk keeps a key.
const DurableWindow = 24 * time.Hour

// NewName draws the name of a new store.
func NewName() string { return rand.Text()[:16] }
