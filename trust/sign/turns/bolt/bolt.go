package bolt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/a2agate/a2agate/trust/sign/turns"
	"github.com/a2agate/a2agate/trust/sign/turns/internal/group"
)

// lockTimeout is how long Open waits for a process that may be about to close the file.
const lockTimeout = time.Second

// callerWork is about what it takes to forward a message, or to answer one.
const callerWork = 70 * time.Microsecond

var errClosed = errors.New("the store of turns is closed")

type store struct {
	path, name string
	calls      group.Queue[*call]
	turnstile  *turnstile
	damage     atomic.Pointer[error] // once it is set, the file is left alone
	closed     chan struct{}
	close      func() error
	watching   sync.WaitGroup

	// writing is held for a commit, and to open or close the file.
	writing   sync.Mutex
	file      *os.File // db's
	allocated int64    // how much of the file is known to have its blocks
	shared    time.Time

	// reading is held for a read, and with writing to change what follows.
	reading sync.Mutex
	db      *bbolt.DB // nil while another process has its turn
	recent  recent
}

// Open opens the store at path, or creates it. A file in the first format, which
// has only when each task last changed, is converted, and keeps those for retention.
// It refuses a file that another process has open.
func Open(path string, retention time.Duration) (turns.Store, error) {
	return start(path, func(s *store) error {
		defer s.turnstile.leave()
		if !s.turnstile.enterQuietly() {
			return bolterrors.ErrTimeout
		}
		if err := checkKeys(path); err != nil {
			return err
		}
		db, err := s.openFile(os.O_CREATE, lockTimeout)
		if err != nil {
			return err
		}
		if err := s.adopt(db, prepare); err != nil {
			return err
		}
		return s.migrate(retention)
	})
}

// Join opens a store that the process which this one replaces may still have open. The
// two take turns at the file, and each sees what the other wrote, until one closes it.
// On Windows it waits for the other to close it.
func Join(path string) (turns.Store, error) {
	return start(path, func(s *store) error {
		if err := s.takeTurn(); err != nil {
			return err
		}
		info, err := s.file.Stat()
		if err == nil {
			s.allocated = info.Size()
		}
		return err
	})
}

func start(path string, open func(*store) error) (turns.Store, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &store{path: absolute, turnstile: openTurnstile(path + ".lock"), closed: make(chan struct{}), recent: newRecent()}
	s.calls.Serve, s.calls.Work, s.close = s.serve, callerWork, sync.OnceValue(s.shut)
	if err = s.guard(func() error { return open(s) }); err == nil {
		s.watching.Go(s.watchTurnstile)
		return s, nil
	}
	_ = s.Close() // the first error says more
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another process is using the store %q: give each proxy its own, or share one in PostgreSQL", path)
	}
	return nil, fmt.Errorf("opening the store %q: %w", path, err)
}

// openFile leaves bbolt to keep its list of free pages in the file. Without one, it would
// walk every page at each opening and each failed commit, where a panic can't be recovered.
func (s *store) openFile(create int, timeout time.Duration) (*bbolt.DB, error) {
	db, err := bbolt.Open(s.path, 0o600, &bbolt.Options{
		Timeout: timeout,
		OpenFile: func(path string, flag int, mode os.FileMode) (_ *os.File, err error) {
			s.file, err = os.OpenFile(path, flag&^os.O_CREATE|create, mode)
			return s.file, err
		},
	})
	if err == nil {
		db.AllocSize = 0 // its own growth is sparse, and so reserves nothing
	}
	return db, err
}

// adopt takes db into use if it passes check, and otherwise closes it.
func (s *store) adopt(db *bbolt.DB, check func(*bbolt.DB) error) error {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.db = db // for Close, should it panic
	err := check(db)
	if err == nil {
		err = db.View(s.catchUp)
	}
	if err != nil {
		s.db, s.recent = nil, newRecent()
		return errors.Join(err, db.Close())
	}
	return nil
}

func (s *store) closeFile() error {
	s.reading.Lock()
	db := s.db
	s.db = nil
	s.reading.Unlock()
	if db == nil {
		return nil
	}
	return db.Close()
}

// prepare writes nothing to a store that exists, so that a full one opens.
func prepare(db *bbolt.DB) error {
	var exists bool
	err := db.View(func(tx *bbolt.Tx) error {
		exists = tx.Bucket(storeBucket) != nil
		return checkPages(tx)
	})
	if err != nil || exists {
		return err
	}
	return db.Update(createBuckets)
}

// catchUp learns what has been written since this process last had the file.
func (s *store) catchUp(tx *bbolt.Tx) error {
	if tx.Bucket(storeBucket) == nil || tx.Bucket(journalBucket) == nil {
		return errCorrupt
	}
	if name := string(tx.Bucket(storeBucket).Get(nameKey)); s.name == "" {
		s.name = name
	} else if name != s.name {
		return errReplaced
	}
	return s.recent.replay(tx.Bucket(journalBucket))
}

func (s *store) Name() string          { return s.name }
func (s *store) Window() time.Duration { return turns.DurableWindow }
func (s *store) Close() error          { return s.close() }

func (s *store) shut() error {
	close(s.closed)
	done := make(chan error, 1)
	go func() {
		s.watching.Wait()
		s.writing.Lock()
		defer s.writing.Unlock()
		done <- errors.Join(s.closeFile(), s.turnstile.close())
	}()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(lockTimeout):
			if s.damage.Load() != nil { // bbolt may have panicked with one of its locks held
				return nil
			}
		}
	}
}

// usable returns why the store can't be used, if it can't.
func (s *store) usable() error {
	select {
	case <-s.closed:
		return errClosed
	default:
	}
	if damage := s.damage.Load(); damage != nil {
		return *damage
	}
	return nil
}

func (s *store) Get(ctx context.Context, now time.Time, id string) ([]byte, error) {
	value, err := s.read(now, id)
	if !errors.Is(err, errMissing) {
		return value, err
	}
	// A commit under way has moved the record, or another process has the file.
	c := &call{ctx: ctx, now: now, read: id}
	if err := s.calls.Do(ctx, c, 0); err != nil {
		return nil, err
	}
	return c.value, c.err
}

func (s *store) read(now time.Time, id string) (value []byte, err error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if err := s.usable(); err != nil {
		return nil, err
	} else if s.db == nil {
		return nil, errMissing
	}
	err = s.guard(func() error {
		return s.db.View(func(tx *bbolt.Tx) (err error) {
			value, err = (&table{tx: tx, recent: &s.recent}).get(now, id)
			return err
		})
	})
	return value, err
}

func (s *store) Swap(ctx context.Context, now time.Time, changes ...turns.Change) error {
	for _, c := range changes {
		if len(c.ID) > maxID {
			return fmt.Errorf("expected an id of %d bytes at most, found %d", maxID, len(c.ID))
		}
	}
	if len(changes) == 0 {
		return s.usable()
	}
	c := &call{ctx: ctx, now: now, changes: changes}
	if err := s.calls.Do(ctx, c, group.Bytes(changes)); err != nil {
		return err
	}
	return c.err
}
