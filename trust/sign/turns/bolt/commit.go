package bolt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/a2agate/a2agate/trust/sign/turns"
)

const (
	// Each commit drops more old records than it adds, and indexes more, so no sweeper is needed.
	prunePerChange, indexPerChange = 16, 2
	// ampleFree is where dropping them pauses, since every commit writes the list of free pages.
	ampleFree = 8 << 20
)

// call is a Swap or, with no changes, a Get.
type call struct {
	ctx     context.Context //nolint:containedctx // the caller waits for as long as it is held
	now     time.Time
	changes []turns.Change
	read    string

	value []byte
	err   error
}

func (s *store) serve(calls []*call) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.commit(calls)
	s.giveWay()
}

// commit makes the calls in one transaction. If that fails, as for want of room, it makes them one by one.
func (s *store) commit(calls []*call) {
	err := s.hold()
	if before := s.recent.journalled; err == nil {
		err = s.transact(func(t *table, room *room) error { return t.serve(calls, room) })
		// A commit that failed may have been made, and the journal then shows it.
		if err != nil && len(calls) > 1 && s.hold() == nil && s.recent.journalled == before {
			for i := range calls {
				s.commit(calls[i : i+1])
			}
			return
		}
	}
	if err != nil {
		for _, c := range calls {
			c.value, c.err = nil, err
		}
	}
}

// transact commits what edit changes, if it changes anything.
func (s *store) transact(edit func(*table, *room) error) error {
	return s.guard(func() error {
		size, err := s.checkFile()
		if err != nil {
			return err
		}
		tx, err := s.db.Begin(true)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // which does nothing after a commit
		t := &table{tx: tx, recent: &s.recent, changed: map[digest]place{}}
		if err := edit(t, s.roomIn(tx, size)); err != nil || len(t.changed) == 0 {
			return err
		}
		journalled, err := t.writeJournal()
		if err != nil {
			return err
		}
		records := t.count()
		if err := tx.Commit(); err != nil {
			s.allocated = 0
			return errors.Join(fmt.Errorf("writing the store of turns: %w", err), s.closeFile())
		}
		s.reading.Lock()
		defer s.reading.Unlock()
		s.recent.committed(t, journalled, records)
		return nil
	})
}

// serve leaves a call's own failure in the call, which has then changed nothing.
func (t *table) serve(calls []*call, room *room) error {
	changes, now := 0, calls[0].now
	for _, c := range calls {
		if changes += len(c.changes); c.now.Before(now) {
			now = c.now
		}
		if c.err = c.ctx.Err(); c.err != nil {
			continue
		}
		if len(c.changes) == 0 {
			c.value, c.err = t.get(c.now, c.read)
		} else if err := t.swap(c, room); err != nil {
			return err
		}
	}
	if room.free < ampleFree || room.short {
		if err := t.prune(now, prunePerChange*changes); err != nil {
			return err
		}
	}
	return t.index(room.pagesToSpare(indexPerChange * changes))
}

// swap writes nothing until it has compared every change.
func (t *table) swap(c *call, room *room) error {
	held := make([]located, len(c.changes))
	for i, change := range c.changes {
		var value []byte
		held[i] = t.locate(change.ID)
		if value, c.err = t.valueAt(held[i], c.now); c.err == nil && !bytes.Equal(value, change.Old) {
			c.err = turns.ErrConflict
		}
		if c.err != nil {
			return nil //nolint:nilerr // it is the call's error, and not the transaction's
		}
	}
	if !room.take(c.changes, t.count()) {
		c.err = turns.ErrFull
		return nil
	}
	for i, change := range c.changes {
		if at, again := t.changed[held[i].digest]; again { // an id that is named twice must leave no stray row
			held[i].place = at
		}
		if err := t.put(held[i], change.New, change.Expires); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) prune(now time.Time, most int) error {
	var old []located
	cursor := t.records().Cursor()
	for key, _ := cursor.First(); key != nil && len(old) < most && place(key).expired(now); key, _ = cursor.Next() {
		id, _, _ := decodeRow(place(key), t.row(place(key))) // a damaged one leaves its place in the index, where it has expired
		old = append(old, located{id: string(id), digest: digestOf(string(id)), place: place(key)})
	}
	for _, record := range old {
		if err := t.put(record, nil, now); err != nil {
			return err
		}
	}
	return nil
}

// deleteThrough deletes a bucket's keys, up to and including last.
func deleteThrough(bucket *bbolt.Bucket, last []byte) (err error) {
	var keys [][]byte
	cursor := bucket.Cursor()
	for key, _ := cursor.First(); key != nil && bytes.Compare(key, last) <= 0; key, _ = cursor.Next() {
		keys = append(keys, key)
	}
	for _, key := range slices.Backward(keys) {
		err = errors.Join(err, bucket.Delete(key))
	}
	return err
}
