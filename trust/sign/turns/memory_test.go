package turns_test

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/a2agate/a2agate/trust/sign/turns"
	"github.com/a2agate/a2agate/trust/sign/turns/turnstest"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	turnstest.Run(t, turnstest.Form{Create: func(*testing.T) func() (turns.Store, error) {
		return func() (turns.Store, error) { return turns.NewMemory(turns.DefaultMemoryBytes), nil }
	}})
}

func BenchmarkKeyedSend(b *testing.B) {
	for _, records := range []int{0, 1_000_000} {
		b.Run(fmt.Sprint("records=", records), func(b *testing.B) { turnstest.Benchmark(b, turns.NewMemory(math.MaxInt), records) })
	}
}

func TestFullMemoryRefusesOnlyNewWorkAndEvictsNothing(t *testing.T) {
	store, now := turns.NewMemory(1000), time.Unix(0, 0)
	create := func(id string, admits bool) error {
		return store.Swap(t.Context(), now, turns.Change{ID: id, New: make([]byte, 1000), Expires: now.Add(time.Minute), Admits: admits})
	}
	if err := errors.Join(create("first", true), create("outcome", false)); err != nil {
		t.Fatal(err)
	}
	if err := create("second", true); !errors.Is(err, turns.ErrFull) {
		t.Errorf("new work got %v", err)
	}
	if kept, _ := store.Get(t.Context(), now, "first"); kept == nil {
		t.Error("a live record was evicted")
	}
	now = now.Add(time.Minute)
	if err := create("second", true); err != nil {
		t.Errorf("once the records had expired, new work got %v", err)
	}
}
