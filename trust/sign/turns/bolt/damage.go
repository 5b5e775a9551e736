package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"
)

var (
	errCorrupt  = errors.New("the store is corrupt: restore it, or move it away to start an empty one")
	errReplaced = errors.New("the store's file has been removed or replaced since it was opened: restart the proxy")
)

// guard turns a panic or a memory fault, which is how bbolt meets a damaged page, into
// an error. Every later call gets it too, so that no more work is let in.
func (s *store) guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = s.damaged(fmt.Errorf("%w (%v)", errCorrupt, cause))
		}
	}()
	return use()
}

func (s *store) damaged(err error) error {
	s.damage.CompareAndSwap(nil, &err)
	return err
}

// checkFile returns the file's size, if it is whole and is still the one that a restart would open.
func (s *store) checkFile() (int64, error) {
	open, err := s.file.Stat()
	if err != nil {
		return 0, err
	}
	if named, err := os.Stat(s.path); err != nil || !os.SameFile(open, named) {
		return 0, errors.Join(errReplaced, err)
	}
	if open.Size() < s.allocated {
		return 0, s.damaged(fmt.Errorf("%w (it has been cut short)", errCorrupt))
	}
	return open.Size(), nil
}

// checkKeys refuses a file that is cut short or has a damaged tree. bbolt's own check, which
// it also makes on opening a file of the first format, is in a goroutine that has no guard.
func checkKeys(path string) error {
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
		return checkBucket(tx.Cursor().Bucket())
	})
}

func checkBucket(bucket *bbolt.Bucket) error {
	var last []byte
	return bucket.ForEach(func(key, _ []byte) error {
		if bytes.Compare(last, key) >= 0 {
			return errCorrupt
		}
		if last = key; bucket.Get(key) != nil {
			return nil
		} else if inner := bucket.Bucket(key); inner != nil {
			return checkBucket(inner)
		}
		return errCorrupt
	})
}

// checkPages refuses a file whose list of free pages is wrong, with which a commit would overwrite records.
func checkPages(tx *bbolt.Tx) error {
	pages := int(tx.Size()) / tx.DB().Info().PageSize
	for id := 2; id < pages; id++ { // past the two meta pages
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type == "free" {
			continue
		}
		if id += page.OverflowCount; id >= pages { // which Check would take on trust
			return errCorrupt
		}
	}
	var first error
	for err := range tx.Check(bbolt.WithKVStringer(unread{})) {
		if first == nil {
			first = fmt.Errorf("%w (%w)", errCorrupt, err)
		}
	}
	return first
}

// unread keeps Check from quoting a key, whose length may be what is damaged.
type unread struct{}

func (unread) KeyToString([]byte) string   { return "?" }
func (unread) ValueToString([]byte) string { return "?" }
