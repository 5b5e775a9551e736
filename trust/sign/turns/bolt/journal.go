package bolt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"

	"go.etcd.io/bbolt"
)

const (
	pairBytes = len(digest{}) + len(place{})
	// pairsPerRow lets a page hold a few rows, so that none needs free pages that are adjacent.
	pairsPerRow = 30
)

// pairsPerRound is how many changes the journal gathers before they are indexed. More
// take more memory, and fewer leave more pages of a large index to be written for each.
var pairsPerRound = 1 << 17

// roundAfter is fewer in a small store, whose journal would otherwise outgrow its records.
func roundAfter(records uint64) int {
	return min(pairsPerRound, int(min(max(records, 1024), math.MaxInt32)))
}

// recent holds the journal in memory: the places that the index may lack.
type recent struct {
	places     map[digest]place
	journalled uint64 // the last row of the journal that places reflects
	pairs      int    // in the journal since the last round began

	// A round indexes what was recent at its start, in order and a little with each commit.
	due        []digest
	dueThrough uint64 // the last row of the journal that the round makes needless
}

func newRecent() recent { return recent{places: map[digest]place{}} }

func journalKey(serial uint64) []byte { return binary.BigEndian.AppendUint64(nil, serial) }

// replay reads the rows that it hasn't seen. If some are gone, another process has indexed them.
func (r *recent) replay(journal *bbolt.Bucket) error {
	cursor := journal.Cursor()
	if first, _ := cursor.First(); first != nil && binary.BigEndian.Uint64(first) > r.journalled+1 {
		*r = newRecent()
		r.journalled = binary.BigEndian.Uint64(first) - 1
	}
	for key, row := cursor.Seek(journalKey(r.journalled + 1)); key != nil; key, row = cursor.Next() {
		pairs, ok := withoutSum(key, row)
		if r.journalled++; !ok || binary.BigEndian.Uint64(key) != r.journalled {
			return errCorrupt
		}
		for pair := range slices.Chunk(pairs, pairBytes) {
			r.places[digest(pair)] = place(pair[len(digest{}):])
			r.pairs++
		}
	}
	if r.journalled != journal.Sequence() {
		return errCorrupt
	}
	return nil
}

// writeJournal returns the number of the last row that it wrote.
func (t *table) writeJournal() (serial uint64, err error) {
	journal := t.tx.Bucket(journalBucket)
	journal.FillPercent = 1
	pairs := make([]byte, 0, len(t.changed)*pairBytes)
	for id, at := range t.changed {
		pairs = append(append(pairs, id[:]...), at[:]...)
	}
	for some := range slices.Chunk(pairs, pairsPerRow*pairBytes) {
		serial, err = journal.NextSequence()
		key := journalKey(serial)
		if err := errors.Join(err, journal.Put(key, withSum(key, slices.Concat(make([]byte, sumBytes), some)))); err != nil {
			return 0, err
		}
	}
	return serial, nil
}

// index goes on with the round, if there is one.
func (t *table) index(most int) (err error) {
	due, index := t.recent.due, t.tx.Bucket(indexBucket)
	if t.indexed = min(most, len(due)); t.indexed == 0 {
		return nil
	}
	for _, id := range due[:t.indexed] {
		if at := t.recent.places[id]; at == (place{}) {
			err = index.Delete(id[:])
		} else {
			err = index.Put(id[:], at[:])
		}
		if err != nil {
			return err
		}
	}
	if t.indexed < len(due) {
		return nil
	}
	return deleteThrough(t.tx.Bucket(journalBucket), journalKey(t.recent.dueThrough))
}

func (r *recent) committed(t *table, journalled, records uint64) {
	for _, id := range r.due[:t.indexed] {
		delete(r.places, id)
	}
	maps.Copy(r.places, t.changed)
	r.due, r.journalled, r.pairs = r.due[t.indexed:], journalled, r.pairs+len(t.changed)
	if len(r.due) == 0 && r.pairs >= roundAfter(records) {
		r.due = slices.AppendSeq(make([]digest, 0, len(r.places)), maps.Keys(r.places))
		slices.SortFunc(r.due, func(a, b digest) int { return bytes.Compare(a[:], b[:]) })
		r.dueThrough, r.pairs = journalled, 0
	}
}
