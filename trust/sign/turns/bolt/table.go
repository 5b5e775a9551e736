package bolt

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/a2agate/a2agate/trust/sign/turns"
)

// The names of the buckets hold the format's version. Numbers are big-endian.
//
// Ids are random, so a tree in their order would have a page written for each change. Records
// are in order of expiry instead, which puts those of one commit side by side. Their places
// are appended to a journal, and are moved to the index many at a time, in its order.
var (
	// recordsBucket maps a place to a checksum, the length of an id in one byte, the id, and its value.
	recordsBucket = []byte("records.v2")
	// journalBucket maps a serial number to a checksum, and pairs of a digest and its new place.
	journalBucket = []byte("journal.v2")
	// indexBucket maps a digest to its place, unless the journal has a later one.
	indexBucket = []byte("index.v2")
	// storeBucket has the store's name. Its sequence is the number of records.
	storeBucket = []byte("store.v2")
	nameKey     = []byte("name")
)

const (
	maxID    = math.MaxUint8
	sumBytes = 4
	largeRow = 3 << 10
)

// errMissing is damage, unless a commit is under way.
var errMissing = fmt.Errorf("%w (a record is missing)", errCorrupt)

// digest is the start of an id's SHA-256.
type digest [16]byte

func digestOf(id string) digest {
	sum := sha256.Sum256(append(make([]byte, 0, maxID), id...)) // which stays on the stack
	return digest(sum[:])
}

// place is a record's expiry in Unix seconds, and then a serial number. Zero stands for none.
type place [16]byte

func (p place) expired(now time.Time) bool {
	return p == place{} || int64(binary.BigEndian.Uint64(p[:])) <= now.Unix() //nolint:gosec // it was an int64
}

// located is an id, and where its record is.
type located struct {
	id     string
	digest digest
	place  place
}

func createBuckets(tx *bbolt.Tx) error {
	for _, name := range [][]byte{recordsBucket, journalBucket, indexBucket, storeBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return tx.Bucket(storeBucket).Put(nameKey, []byte(turns.NewName()))
}

// table is the store within one transaction.
type table struct {
	tx      *bbolt.Tx
	recent  *recent          // as of the last commit
	changed map[digest]place // by this one
	indexed int              // how many of recent.due this one has indexed
}

func (t *table) records() *bbolt.Bucket {
	bucket := t.tx.Bucket(recordsBucket)
	bucket.FillPercent = 1 // they are appended
	return bucket
}

func (t *table) count() uint64 { return t.tx.Bucket(storeBucket).Sequence() }

func (t *table) locate(id string) located {
	record := located{id: id, digest: digestOf(id)}
	var known bool
	if record.place, known = t.changed[record.digest]; known {
		return record
	}
	if record.place, known = t.recent.places[record.digest]; !known {
		copy(record.place[:], t.tx.Bucket(indexBucket).Get(record.digest[:]))
	}
	return record
}

// get returns a value that outlasts the transaction.
func (t *table) get(now time.Time, id string) ([]byte, error) {
	value, err := t.valueAt(t.locate(id), now)
	return slices.Clone(value), err
}

func (t *table) valueAt(record located, now time.Time) ([]byte, error) {
	if record.place.expired(now) {
		return nil, nil
	}
	row := t.row(record.place)
	if row == nil {
		return nil, errMissing
	}
	id, value, ok := decodeRow(record.place, row)
	if !ok || string(id) != record.id {
		return nil, errCorrupt
	}
	return value, nil
}

// put replaces a record, or removes it if value is nil.
func (t *table) put(record located, value []byte, expires time.Time) error {
	records, count := t.records(), t.count()
	if record.place != (place{}) {
		if err := t.deleteRow(record.place); err != nil {
			return err
		}
		t.changed[record.digest], count = place{}, max(count, 1)-1
	}
	if value != nil {
		var next place
		serial, err := records.NextSequence()
		binary.BigEndian.PutUint64(next[:], uint64(max(expires.Unix(), 0)))
		binary.BigEndian.PutUint64(next[8:], serial)
		row := make([]byte, sumBytes, sumBytes+1+len(record.id)+len(value))
		row = append(append(append(row, byte(len(record.id))), record.id...), value...) //nolint:gosec // at most maxID
		if err := errors.Join(err, t.putRow(next, withSum(next[:], row))); err != nil {
			return err
		}
		t.changed[record.digest], count = next, count+1
	}
	return t.tx.Bucket(storeBucket).SetSequence(count)
}

func (t *table) row(at place) []byte {
	if row := t.records().Get(at[:]); row != nil {
		return row
	} else if own := t.records().Bucket(at[:]); own != nil {
		return own.Get(at[:])
	}
	return nil
}

// putRow gives a large row a bucket of its own. Otherwise each change to a neighbor would need room to copy it.
func (t *table) putRow(at place, row []byte) (err error) {
	bucket := t.records()
	if len(row) > largeRow {
		if bucket, err = bucket.CreateBucket(at[:]); err != nil {
			return err
		}
	}
	return bucket.Put(at[:], row)
}

func (t *table) deleteRow(at place) error {
	err := t.records().Delete(at[:])
	if errors.Is(err, bolterrors.ErrIncompatibleValue) {
		return t.records().DeleteBucket(at[:])
	}
	return err
}

func decodeRow(at place, row []byte) (id, value []byte, ok bool) {
	rest, ok := withoutSum(at[:], row)
	if !ok || len(rest) == 0 || len(rest) <= int(rest[0]) {
		return nil, nil, false
	}
	return rest[1:][:rest[0]], rest[1:][rest[0]:], true
}

// withSum puts the CRC-32 of a key and the rest of its row at the row's start.
func withSum(key, row []byte) []byte {
	binary.BigEndian.PutUint32(row, checksum(key, row[sumBytes:]))
	return row
}

func withoutSum(key, row []byte) ([]byte, bool) {
	if len(row) < sumBytes {
		return nil, false
	}
	return row[sumBytes:], binary.BigEndian.Uint32(row) == checksum(key, row[sumBytes:])
}

func checksum(key, rest []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, rest)
}
