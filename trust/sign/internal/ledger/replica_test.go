package ledger_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
	"github.com/a2agate/a2agate/trust/sign/turns"
)

var errRefused = errors.New("refused")

var someQuestion = ledger.Question{ID: "q"}

func replica(store turns.Store) *ledger.Ledger {
	return &ledger.Ledger{Store: store, Now: time.Now, Retention: 24 * time.Hour}
}

// deliver sends a turn to an agent that takes a while to answer with task t, or to fail.
func deliver(ctx context.Context, l *ledger.Ledger, turn ledger.Turn, takes time.Duration, failure error) (ran bool, err error) {
	task := &a2a.Task{ID: "t"}
	l.Send(ctx, &turn, ledger.Agent{
		Run:        func(yield func(a2a.Event, error) bool) { ran = true; time.Sleep(takes); yield(task, failure) },
		TurnedAway: func(err error) bool { return errors.Is(err, errRefused) },
		Read:       func(a2a.TaskID) (*a2a.Task, error) { return task, nil },
	})(func(_ a2a.Event, answer error) bool { err = answer; return true })
	return ran, err
}

func TestAReplicaWaitsForAnothersFirstAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		failure   error
		cutOff    bool // the first replica loses the store
		caller    string
		runsAgain bool
		fault     profile.KeyFault
	}{
		"that is answered":       {},
		"that is turned away":    {failure: errRefused, runsAgain: true},
		"that breaks off":        {failure: errors.New("reset"), fault: profile.KeyUnknown},
		"whose replica is lost":  {cutOff: true, fault: profile.KeyUnknown},
		"unless it is another's": {caller: "another", fault: profile.KeyReused},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := turns.NewMemory(turns.DefaultMemoryBytes)
				own := &watchedStore{Store: store, rows: map[string][]byte{}}
				turn := ledger.Turn{Key: ledger.Key(replica(store).Offer().NewKey()), Request: "r"}
				ended := make(chan error)
				go func(turn ledger.Turn) {
					_, err := deliver(t.Context(), replica(own), turn, 3*store.Window(), c.failure)
					ended <- err
				}(turn)
				if synctest.Wait(); c.cutOff {
					own.fail(context.Canceled, context.Canceled)
				}
				turn.Caller = c.caller
				ran, err := deliver(t.Context(), replica(store), turn, 0, nil)
				if ran != c.runsAgain || profile.KeyFaultOf(err) != c.fault || (err == nil) != (c.fault == "") {
					t.Errorf("the repeat ran: %t, and got %v", ran, err)
				}
				<-ended
			})
		})
	}
}

func TestAReplyWhoseReplicaIsLostDelaysNoSealOnceItIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, task := turns.NewMemory(turns.DefaultMemoryBytes), a2a.TaskInfo{TaskID: "t"}
		l, own := replica(store), &watchedStore{Store: store, rows: map[string][]byte{}}
		pki.Must(deliver(t.Context(), l, ledger.Turn{Request: "r1"}, 0, nil))
		reply := ledger.Turn{Key: ledger.Key(l.Offer().NewKey()), Request: "r2", Task: task}
		var lost sync.WaitGroup
		defer lost.Wait()
		lost.Go(func() { _, _ = deliver(t.Context(), replica(own), reply, time.Hour, nil) })
		synctest.Wait()
		own.fail(context.Canceled, context.Canceled)
		if _, err := deliver(t.Context(), l, reply, 0, nil); profile.KeyFaultOf(err) != profile.KeyUnknown {
			t.Fatalf("the repeat got %v", err)
		}
		began, seen := time.Now(), ledger.Sighting{TaskInfo: task, History: func() (ledger.History, error) { return nil, nil }}
		if got, _, err := l.Asked(t.Context(), seen, someQuestion, ""); !slices.Equal(got, []string{"r1", "r2"}) || time.Since(began) > 0 {
			t.Errorf("after %v, the question follows %v, with %v", time.Since(began), got, err)
		}
	})
}

func TestAKeyIsKeptForItsWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := replica(turns.NewMemory(1)) // which its first record fills
		turn := ledger.Turn{Key: ledger.Key(l.Offer().NewKey()), Request: "r"}
		pki.Must(deliver(t.Context(), l, turn, 0, nil))
		time.Sleep(l.Offer().Window - time.Second)
		for _, other := range []ledger.Turn{{Key: ledger.Key(l.Offer().NewKey())}, {}} {
			if ran, err := deliver(t.Context(), l, other, 0, nil); ran || err == nil {
				t.Errorf("a full store ran new work: %t, with %v", ran, err)
			}
		}
		if pki.Must(deliver(t.Context(), l, turn, 0, nil)) {
			t.Error("the key was forgotten")
		}
	})
}

func TestAQuestionKeepsTheRequestsThatItFollowed(t *testing.T) {
	l, task := replica(turns.NewMemory(turns.DefaultMemoryBytes)), a2a.TaskInfo{TaskID: "t"}
	seen := ledger.Sighting{TaskInfo: task, History: func() (ledger.History, error) { return nil, nil }}
	want := func(question string, workedOn string, requests ...string) {
		t.Helper()
		if got, _, err := l.Asked(t.Context(), seen, ledger.Question{ID: question}, workedOn); err != nil || !slices.Equal(got, requests) {
			t.Errorf("%s follows %v, want %v", question, got, requests)
		}
	}
	want("q1", "")
	pki.Must(deliver(t.Context(), l, ledger.Turn{Request: "r1"}, 0, nil))
	want("q1", "", "r1")
	pki.Must(deliver(t.Context(), l, ledger.Turn{Request: "r2", Task: task}, 0, nil))
	want("q1", "", "r1")
	want("q2", "", "r1", "r2")
	want("q1", "", "r1")   // a slow read
	want("q1", "r1", "r1") // a slow stream
	pki.Must(deliver(t.Context(), l, ledger.Turn{Request: "r3", Task: task}, 0, nil))
	want("q2", "r3", "r1", "r2", "r3")
	want("q2", "", "r1", "r2", "r3")
}

// countedStore counts its calls, and reports the swap that is named as failed, having made it.
type countedStore struct {
	turns.Store
	gets, swaps, doubted atomic.Int32
}

func (s *countedStore) Get(ctx context.Context, now time.Time, id string) ([]byte, error) {
	if id != "flights/wanted" { // which a timer reads, however many sends there are
		s.gets.Add(1)
	}
	return s.Store.Get(ctx, now, id)
}

func (s *countedStore) Swap(ctx context.Context, now time.Time, changes ...turns.Change) error {
	err := s.Store.Swap(ctx, now, changes...)
	if s.swaps.Add(1) == s.doubted.Load() {
		return errors.New("the connection broke after the commit")
	}
	return err
}

func TestASendWithARandomTaskIDTakesTwoSwapsAndNoRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &countedStore{Store: turns.NewMemory(turns.DefaultMemoryBytes)}
		l := replica(store)
		send := func() {
			run := func(yield func(a2a.Event, error) bool) { yield(&a2a.Task{ID: a2a.NewTaskID()}, nil) }
			for _, err := range l.Send(t.Context(), &ledger.Turn{Key: ledger.Key(l.Offer().NewKey()), Request: "r"}, ledger.Agent{Run: run}) {
				wiretest.Check(t, err)
			}
			time.Sleep(400 * time.Millisecond)
		}
		for range 5 { // in which it learns what kind of ids the agent gives
			send()
		}
		store.gets.Store(0)
		store.swaps.Store(0)
		for range 100 {
			send()
		}
		if gets, swaps := store.gets.Load(), store.swaps.Load(); gets != 0 || swaps != 200 {
			t.Errorf("100 sends took %d reads and %d swaps", gets, swaps)
		}
	})
}

func TestAReplyWhoseAdmissionIsInDoubtRunsAndIsListedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, task := &countedStore{Store: turns.NewMemory(turns.DefaultMemoryBytes)}, a2a.TaskInfo{TaskID: "t"}
		l := replica(store)
		pki.Must(deliver(t.Context(), l, ledger.Turn{Request: "r1"}, 0, nil))
		store.doubted.Store(store.swaps.Load() + 1)
		ran := pki.Must(deliver(t.Context(), l, ledger.Turn{Key: ledger.Key(l.Offer().NewKey()), Request: "r2", Task: task}, 0, nil))
		seen := ledger.Sighting{TaskInfo: task, History: func() (ledger.History, error) { return nil, nil }}
		if got, _, err := l.Asked(t.Context(), seen, someQuestion, ""); !ran || !slices.Equal(got, []string{"r1", "r2"}) {
			t.Errorf("it ran: %t, and the question follows %v, with %v", ran, got, err)
		}
	})
}

func TestAReplicaThatHasClosedLeavesNoDoubtOnCountedTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := turns.NewMemory(turns.DefaultMemoryBytes)
		old := replica(store)
		pki.Must(deliver(t.Context(), old, ledger.Turn{Request: "r1"}, 0, nil))
		old.Close()
		began := time.Now()
		seen := ledger.Sighting{TaskInfo: a2a.TaskInfo{TaskID: "t"}, History: func() (ledger.History, error) { return nil, nil }}
		if _, doubt, err := replica(store).Asked(t.Context(), seen, someQuestion, ""); doubt != "" || err != nil || time.Since(began) > 0 {
			t.Errorf("after %v, got the doubt %q, with %v", time.Since(began), doubt, err)
		}
	})
}
