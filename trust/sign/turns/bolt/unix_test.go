//go:build linux || darwin

package bolt_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust/sign/turns"
	"github.com/a2agate/a2agate/trust/sign/turns/bolt"
	"github.com/a2agate/a2agate/trust/sign/turns/turnstest"
)

func TestTwoProcessesInARestartKeepTheContract(t *testing.T) {
	bolt.IndexOften(t)
	turnstest.Run(t, turnstest.Form{Durable: true, Shared: true, Create: func(t *testing.T) func() (turns.Store, error) {
		path := filepath.Join(t.TempDir(), "turns.db")
		wiretest.Check(t, pki.Must(bolt.Open(path, time.Hour)).Close())
		return func() (turns.Store, error) { return bolt.Join(path) }
	}})
}

// Two stores take turns at one file, are reopened, and index and prune it, and each must agree with one in memory.
func TestAFileAgreesWithMemory(t *testing.T) {
	bolt.IndexOften(t)
	path, now, random := filepath.Join(t.TempDir(), "turns.db"), time.Now(), rand.New(rand.NewPCG(1, 2))
	model := turns.NewMemory(turns.DefaultMemoryBytes)
	stores := []turns.Store{pki.Must(bolt.Open(path, time.Hour)), pki.Must(bolt.Join(path))}
	defer func() { wiretest.Check(t, errors.Join(stores[0].Close(), stores[1].Close())) }()
	for step, turn := 0, 0; step < 1000; step++ {
		if now = now.Add(time.Second); random.IntN(15) == 0 {
			turn = 1 - turn
		} else if random.IntN(100) == 0 {
			wiretest.Check(t, stores[turn].Close())
			stores[turn] = pki.Must(bolt.Join(path))
		}
		var changes []turns.Change
		for _, id := range random.Perm(100)[:1+random.IntN(3)] {
			c := turns.Change{ID: fmt.Sprint(id), Expires: now.Add(time.Duration(random.IntN(200)) * time.Second)}
			if c.Old = pki.Must(model.Get(t.Context(), now, c.ID)); random.IntN(5) > 0 {
				c.New = bytes.Repeat(fmt.Append(nil, step), 1+step%4*600)
			}
			if got, err := stores[turn].Get(t.Context(), now, c.ID); err != nil || !bytes.Equal(got, c.Old) {
				t.Fatalf("at step %d, record %s holds %.20q (%v), want %.20q", step, c.ID, got, err, c.Old)
			}
			changes = append(changes, c)
		}
		wiretest.Check(t, errors.Join(model.Swap(t.Context(), now, changes...), stores[turn].Swap(t.Context(), now, changes...)))
	}
}

func TestDamageUnderARunningStoreTurnsWorkAway(t *testing.T) {
	page := int64(os.Getpagesize())
	overwrite := func(from int64) func(*os.File) error {
		return func(f *os.File) error { _, err := f.WriteAt(make([]byte, 1<<19), from); return err }
	}
	for name, damage := range map[string]func(*os.File) error{
		"emptied":            func(f *os.File) error { return f.Truncate(0) },
		"cut short":          func(f *os.File) error { return f.Truncate(4 * page) },
		"removed":            func(f *os.File) error { return os.Remove(f.Name()) },
		"zeroed":             overwrite(0),
		"zeroed past a page": overwrite(2 * page),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path, now := filepath.Join(t.TempDir(), "turns.db"), time.Now()
			store, _ := fill(t, path, now)
			defer store.Close()
			file := pki.Must(os.OpenFile(path, os.O_WRONLY, 0))
			wiretest.Check(t, errors.Join(damage(file), file.Close()))
			for i := range 3 {
				if got, err := store.Get(t.Context(), now, "1"); got == nil && err == nil {
					t.Error("a record reads as absent")
				}
				if store.Swap(t.Context(), now, turns.Change{ID: fmt.Sprint("new", i), New: []byte("1"), Expires: now, Admits: true}) == nil {
					t.Error("new work was let in")
				}
			}
		})
	}
}

// limitFiles bounds the size of every file of this process, until lift is called or the test ends.
func limitFiles(t *testing.T, size uint64) (lift func()) {
	var usual syscall.Rlimit
	wiretest.Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	wiretest.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: usual.Max}))
	lift = func() { wiretest.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }
	t.Cleanup(lift)
	return lift
}

func TestAFullFileRecordsAllThatItLetIn(t *testing.T) {
	bolt.IndexOften(t)
	path, now, lease := filepath.Join(t.TempDir(), "turns.db"), time.Now(), make([]byte, 100)
	lift := limitFiles(t, 3<<20)
	store := pki.Must(bolt.Open(path, time.Hour))
	defer func() { store.Close() }()
	admit := func(id string) error {
		return store.Swap(t.Context(), now, turns.Change{ID: id, New: lease, Expires: now.Add(time.Hour), Admits: true})
	}
	// All 900 are running before any is recorded.
	fillUp := func(round string) {
		var admitted, recorded sync.WaitGroup
		var ran atomic.Int32
		admitted.Add(900)
		for i := range 900 {
			recorded.Go(func() {
				id := fmt.Sprint(round, i)
				err := admit(id)
				admitted.Done()
				if admitted.Wait(); errors.Is(err, turns.ErrFull) {
					return
				}
				ran.Add(1)
				if err := errors.Join(err, store.Swap(t.Context(), now,
					turns.Change{ID: id, Old: lease, New: make([]byte, 200), Expires: now.Add(time.Hour)},
					turns.Change{ID: "task" + id, New: make([]byte, 1000), Expires: now.Add(time.Hour)})); err != nil {
					t.Errorf("a send ran and was lost: %v", err)
				}
				if i%100 == 0 { // a large reply may be refused, but mustn't take the others' room
					_ = store.Swap(t.Context(), now, turns.Change{ID: "reply" + id, New: make([]byte, 1<<20), Expires: now.Add(time.Hour)})
				}
			})
		}
		recorded.Wait()
		if err := admit("probe"); ran.Load() < 300 || ran.Load() == 900 || !errors.Is(err, turns.ErrFull) {
			t.Fatalf("%d sends ran, and then a probe gave %v", ran.Load(), err)
		}
	}
	fillUp("first")

	wiretest.Check(t, store.Close())
	store = pki.Must(bolt.Open(path, time.Hour))
	if err := admit("probe"); !errors.Is(err, turns.ErrFull) {
		t.Fatalf("after a restart, a probe gave %v", err)
	}
	now = now.Add(time.Hour)
	for range 100 { // each of which drops some that have expired
		_ = store.Swap(t.Context(), now, turns.Change{ID: "probe", Admits: true})
	}
	fillUp("second")

	lift()
	wiretest.Check(t, admit("probe"))
}

func TestAProbeFailsWheneverASendWould(t *testing.T) {
	limitFiles(t, 1<<20)
	store, now := pki.Must(bolt.Open(filepath.Join(t.TempDir(), "turns.db"), time.Hour)), time.Now()
	defer store.Close()
	var err error
	for i := 0; err == nil; i++ {
		err = store.Swap(t.Context(), now, turns.Change{ID: fmt.Sprint(i), New: make([]byte, 100), Expires: now.Add(time.Hour), Admits: true})
	}
	probe := store.Swap(t.Context(), now, turns.Change{ID: "probe", Admits: true})
	if !errors.Is(err, turns.ErrFull) || !errors.Is(probe, turns.ErrFull) {
		t.Errorf("a send gave %v, and then a probe %v", err, probe)
	}
}

func TestALargeReplyLeavesRoomToRecordItsNeighbors(t *testing.T) {
	limitFiles(t, 2<<20)
	store, now := pki.Must(bolt.Open(filepath.Join(t.TempDir(), "turns.db"), time.Hour)), time.Now()
	defer store.Close()
	for i, size := range []int{100, 1400 << 10, 100, 100} {
		wiretest.Check(t, store.Swap(t.Context(), now, turns.Change{ID: fmt.Sprint(i), New: make([]byte, size), Expires: now.Add(time.Hour)}))
	}
}

func TestASmallDiskLastsWhileRecordsExpire(t *testing.T) {
	limitFiles(t, 2<<20)
	store, now := pki.Must(bolt.Open(filepath.Join(t.TempDir(), "turns.db"), time.Hour)), time.Now()
	defer store.Close()
	for round := range 300 {
		now = now.Add(time.Second)
		var changes []turns.Change
		for i := range 100 {
			changes = append(changes, turns.Change{ID: fmt.Sprint(round, "/", i), New: []byte("1"), Expires: now.Add(time.Second), Admits: true})
		}
		wiretest.Check(t, store.Swap(t.Context(), now, changes...))
	}
}
