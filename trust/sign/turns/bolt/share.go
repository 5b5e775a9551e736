package bolt

import (
	"errors"
	"fmt"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// A process keeps the file until another asks for it, by standing in the turnstile: a lock
// on a second file. It stays there until it has the store, so neither can take two turns
// while the other waits. A process that dies gives up both locks.
const (
	// The holder looks at the turnstile after each commit, and this often besides.
	pollAlone, pollShared = 50 * time.Millisecond, time.Millisecond
	// sharedFor is how long after a change of turn another is expected.
	sharedFor = 5 * time.Second
	// turnTimeout bounds the wait for a process that has stopped without ending.
	turnTimeout = 10 * time.Second
)

// hold makes sure that this process has the file.
func (s *store) hold() error {
	if err := s.usable(); err != nil || s.db != nil {
		return err
	}
	return s.guard(s.takeTurn)
}

func (s *store) takeTurn() error {
	defer s.turnstile.leave()
	for deadline := time.Now().Add(turnTimeout); time.Now().Before(deadline); time.Sleep(pollShared) {
		if !s.turnstile.enter() {
			continue
		}
		db, err := s.openFile(0, time.Nanosecond) // bbolt's own polling is too slow
		if errors.Is(err, bolterrors.ErrTimeout) {
			continue
		} else if err != nil {
			return err
		}
		s.shared = time.Now()
		return s.adopt(db, func(*bbolt.DB) error { return nil }) // its first opener checked it
	}
	return fmt.Errorf("waiting for another process to give up the store of turns: %w", bolterrors.ErrTimeout)
}

func (s *store) giveWay() {
	if s.db != nil && s.usable() == nil && s.turnstile.occupied() {
		s.shared = time.Now()
		_ = s.closeFile() // all that it holds is on disk, and the next turn meets any fault again
	}
}

func (s *store) watchTurnstile() {
	for pause := pollShared; ; {
		select {
		case <-s.closed:
			return
		case <-time.After(pause):
		}
		if s.writing.TryLock() { // or a commit is under way, which looks when it ends
			s.giveWay()
			if pause = pollAlone; time.Since(s.shared) < sharedFor {
				pause = pollShared
			}
			s.writing.Unlock()
		}
	}
}
