// Package bolt is the store of turns in a bbolt file, which belongs to one process.
package bolt

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/a2agate/a2agate/trust/sign/turns"
)

// The names of the buckets hold the format's version. Times are Unix seconds, big-endian.
var (
	// recordsBucket maps an id to a CRC-32 of the rest, its record's expiry, and its value.
	recordsBucket = []byte("records.v2")
	// expiriesBucket's keys are a record's expiry and then its id.
	expiriesBucket = []byte("expiries.v2")
	storeBucket    = []byte("store.v2")
	nameKey        = []byte("name")
)

const (
	// Each swap drops more old records than it adds, so no sweeper is needed.
	prunePerChange = 16
	lockTimeout    = time.Second

	sumBytes, timeBytes = 4, 8
)

var errCorrupt = errors.New("the store is corrupt: restore it, or move it away to start an empty one")

type store struct {
	db   *bbolt.DB
	name string
}

// Open opens the store at path, or creates it. A file in the first format, which
// has only when each task last changed, is converted, and keeps those for retention.
func Open(path string, retention time.Duration) (turns.Store, error) {
	s := new(store)
	err := guard(func() (err error) {
		options := &bbolt.Options{Timeout: lockTimeout, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType}
		if err = checkPages(path); err == nil {
			s.db, err = bbolt.Open(path, 0o600, options)
		}
		if err == nil {
			err = s.db.Update(s.prepare)
		}
		if err == nil {
			err = migrate(s.db, retention)
		}
		return err
	})
	if err == nil {
		return s, nil
	}
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another process is using the store %q: give each proxy its own, or share one in PostgreSQL", path)
	}
	return nil, fmt.Errorf("opening the store %q: %w", path, err)
}

// checkPages refuses a file that is cut short or has a damaged page. Opened for writing,
// bbolt would walk it in a goroutine of its own, where a panic ends the process.
func checkPages(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return nil // it is yet to be created, or bbolt says what is wrong
	}
	db, err := bbolt.Open(path, 0, &bbolt.Options{Timeout: lockTimeout, ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return errCorrupt
		}
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
}

// guard turns a panic or a memory fault, which is how bbolt meets a damaged page, into an error.
func guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w (%v)", errCorrupt, cause)
		}
	}()
	return use()
}

func (s *store) prepare(tx *bbolt.Tx) error {
	for _, name := range [][]byte{recordsBucket, expiriesBucket, storeBucket} {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	if s.name = string(tx.Bucket(storeBucket).Get(nameKey)); s.name != "" {
		return nil
	}
	s.name = turns.NewName()
	return tx.Bucket(storeBucket).Put(nameKey, []byte(s.name))
}

func (s *store) Name() string          { return s.name }
func (s *store) Window() time.Duration { return turns.DurableWindow }
func (s *store) Close() error          { return s.db.Close() }

func (s *store) Get(_ context.Context, now time.Time, id string) (value []byte, _ error) {
	err := guard(func() error {
		return s.db.View(func(tx *bbolt.Tx) error {
			live, err := tableOf(tx).get(now, id)
			value = slices.Clone(live)
			return err
		})
	})
	return value, err
}

func (s *store) Swap(_ context.Context, now time.Time, changes ...turns.Change) error {
	return guard(func() error { return s.db.Update(func(tx *bbolt.Tx) error { return tableOf(tx).swap(now, changes) }) })
}

// table is the store within one transaction.
type table struct{ records, expiries *bbolt.Bucket }

func tableOf(tx *bbolt.Tx) table { return table{tx.Bucket(recordsBucket), tx.Bucket(expiriesBucket)} }

func (t table) get(now time.Time, id string) ([]byte, error) {
	switch row := t.records.Get([]byte(id)); {
	case row == nil:
		return nil, nil
	case len(row) <= sumBytes+timeBytes || binary.BigEndian.Uint32(row) != crc32.ChecksumIEEE(row[sumBytes:]):
		return nil, errCorrupt
	case expired(row[sumBytes:], now):
		return nil, nil
	default:
		return row[sumBytes+timeBytes:], nil
	}
}

// swap writes nothing until it has compared every change.
func (t table) swap(now time.Time, changes []turns.Change) error {
	for _, c := range changes {
		if held, err := t.get(now, c.ID); err != nil {
			return err
		} else if !bytes.Equal(held, c.Old) {
			return turns.ErrConflict
		}
	}
	for _, c := range changes {
		if err := t.put(c.ID, c.New, c.Expires); err != nil {
			return err
		}
	}
	for range prunePerChange * len(changes) {
		oldest, _ := t.expiries.Cursor().First()
		if oldest == nil || !expired(oldest, now) {
			break
		}
		oldest = slices.Clone(oldest)
		if err := errors.Join(t.records.Delete(oldest[timeBytes:]), t.expiries.Delete(oldest)); err != nil {
			return err
		}
	}
	return nil
}

func (t table) put(id string, value []byte, expires time.Time) error {
	if row := t.records.Get([]byte(id)); row != nil {
		if err := t.expiries.Delete(slices.Concat(row[sumBytes:][:timeBytes], []byte(id))); err != nil {
			return err
		}
	}
	if value == nil {
		return t.records.Delete([]byte(id))
	}
	expiry := binary.BigEndian.AppendUint64(nil, uint64(expires.Unix()))
	row := slices.Concat(make([]byte, sumBytes), expiry, value)
	binary.BigEndian.PutUint32(row, crc32.ChecksumIEEE(row[sumBytes:]))
	return errors.Join(t.records.Put([]byte(id), row), t.expiries.Put(append(expiry, id...), nil))
}

func expired(expiry []byte, now time.Time) bool {
	return int64(binary.BigEndian.Uint64(expiry)) <= now.Unix()
}
