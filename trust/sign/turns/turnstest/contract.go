// Package turnstest is the contract that every form of [turns.Store] must pass.
package turnstest

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust/sign/turns"
)

// Form is a kind of store.
type Form struct {
	// Create makes the place for a new, empty store, such as a folder or a schema,
	// and returns the way to open it. The contract closes what it opens.
	Create func(t *testing.T) (open func() (turns.Store, error))
	// Durable says that the store can be closed and opened again, and Shared that it
	// can be open several times at once.
	Durable, Shared bool
}

// Run holds a form of store to the contract.
func Run(t *testing.T, form Form) {
	for name, test := range map[string]func(*trial){
		"a record is created, replaced and removed":       createReplaceRemove,
		"a swap with a stale change makes no change":      allOrNothing,
		"a record is absent from its expiry, not before":  expiry,
		"a value is any bytes":                            anyBytes,
		"racing swaps lose no update":                     racingSwaps,
		"a swap that fails doesn't fail those beside it":  failingAmongOthers,
		"each store has its own name, fit for a card":     names,
		"a closed store fails, and a durable one reopens": closing,
	} {
		t.Run(name, func(t *testing.T) {
			tr := &trial{T: t, form: form, opener: form.Create(t), now: time.Unix(1_800_000_000, 0)}
			tr.store = tr.open()
			test(tr)
		})
	}
}

type trial struct {
	*testing.T
	form   Form
	opener func() (turns.Store, error)
	store  turns.Store
	now    time.Time
}

func (t *trial) open() turns.Store {
	store, err := t.opener()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() }) // it may be closed already
	return store
}

// change lasts an hour. An empty string stands for an absent record.
func (t *trial) change(id, from, to string) turns.Change {
	return turns.Change{ID: id, Old: append([]byte(nil), from...), New: append([]byte(nil), to...), Expires: t.now.Add(time.Hour)}
}

func (t *trial) swap(want error, changes ...turns.Change) {
	t.Helper()
	if err := t.store.Swap(t.Context(), t.now, changes...); !errors.Is(err, want) {
		t.Fatalf("the swap gave %v, want %v", err, want)
	}
}

func (t *trial) holds(id, want string) {
	t.Helper()
	if got, err := t.store.Get(t.Context(), t.now, id); err != nil || string(got) != want || (got == nil) != (want == "") {
		t.Fatalf("%s holds %.40q (%v), want %.40q", id, got, err, want)
	}
}

func createReplaceRemove(t *trial) {
	t.holds("a", "")
	t.swap(nil, t.change("a", "", ""))
	t.swap(turns.ErrConflict, t.change("a", "1", "2"))
	t.swap(nil, t.change("a", "", "1"))
	for _, stale := range [][2]string{{"", "2"}, {"", ""}, {"0", "2"}, {"0", ""}} {
		t.swap(turns.ErrConflict, t.change("a", stale[0], stale[1]))
	}
	t.holds("a", "1")
	t.holds("A", "")
	t.swap(nil, t.change("a", "1", "2"))
	t.holds("a", "2")
	t.swap(nil, t.change("a", "2", ""))
	t.holds("a", "")
}

func allOrNothing(t *trial) {
	t.swap(nil, t.change("a", "", "1"), t.change("c", "", "1"))
	t.swap(turns.ErrConflict, t.change("a", "1", ""), t.change("b", "", "2"), t.change("c", "0", "2"))
	t.holds("a", "1")
	t.holds("b", "")
	t.holds("c", "1")
}

func expiry(t *trial) {
	t.swap(nil, t.change("a", "", "1"), t.change("renewed", "", "1"))
	t.now = t.now.Add(time.Hour - time.Second)
	t.swap(nil, t.change("renewed", "1", "1"))
	t.holds("a", "1")
	t.now = t.now.Add(time.Second)
	t.holds("a", "")
	t.swap(turns.ErrConflict, t.change("a", "1", "2"))
	t.swap(nil, t.change("a", "", "3"))
	for i := range 20 { // which is when a store prunes
		t.swap(nil, t.change(strconv.Itoa(i), "", "1"))
	}
	t.holds("a", "3")
	t.holds("renewed", "1")
}

func anyBytes(t *trial) {
	id, value := strings.Repeat(`'%_\`, 32), strings.Repeat("\x00\xff'\\", 2<<20/4)
	t.swap(nil, t.change(id, "", value))
	t.holds(id, value)
}

// racingSwaps counts in two records at once, which half of the callers name in the other order.
func racingSwaps(t *trial) {
	const callers, each = 6, 8
	var group sync.WaitGroup
	for i := range callers {
		store := t.store
		if t.form.Shared && i%3 == 0 {
			store = t.open()
		}
		group.Go(func() {
			for done := 0; done < each; {
				old, err := store.Get(t.Context(), t.now, "a")
				changes := []turns.Change{t.change("a", string(old), string(old)+"x"), t.change("b", string(old), string(old)+"x")}
				if i%2 == 0 {
					slices.Reverse(changes)
				}
				if err == nil {
					err = store.Swap(t.Context(), t.now, changes...)
				}
				if err == nil {
					done++
				} else if !errors.Is(err, turns.ErrConflict) {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	t.holds("b", string(bytes.Repeat([]byte("x"), callers*each)))
}

// failingAmongOthers has swaps that conflict, or that no store need take, wait with good ones.
func failingAmongOthers(t *trial) {
	const callers = 60
	t.swap(nil, t.change("taken", "", "1"))
	errs := make([]error, callers)
	var group sync.WaitGroup
	for i := range callers {
		other := []string{"other" + strconv.Itoa(i), "taken", strings.Repeat("\x00", 40_000)}[i%3]
		group.Go(func() {
			errs[i] = t.store.Swap(t.Context(), t.now, t.change(strconv.Itoa(i), "", "1"), t.change(other, "", "2"))
		})
	}
	group.Wait()
	for i, err := range errs {
		if i%3 == 0 && err != nil || i%3 == 1 && !errors.Is(err, turns.ErrConflict) {
			t.Errorf("swap %d gave %v", i, err)
		} else if err == nil {
			t.holds(strconv.Itoa(i), "1")
		} else {
			t.holds(strconv.Itoa(i), "")
		}
	}
}

func names(t *trial) {
	name := t.store.Name()
	if _, ok := profile.StoreOf(profile.Once{Store: name}.NewKey()); !ok || t.store.Window() < time.Minute {
		t.Errorf("the store is named %q, with a window of %v", name, t.store.Window())
	}
	if t.form.Shared && t.open().Name() != name {
		t.Error("a replica has another name")
	}
	if t.opener = t.form.Create(t.T); t.open().Name() == name {
		t.Errorf("two stores are named %q", name)
	}
}

func closing(t *trial) {
	name := t.store.Name()
	t.swap(nil, t.change("a", "", "1"))
	if err := t.store.Close(); err != nil {
		t.Fatal(err)
	}
	_, getErr := t.store.Get(t.Context(), t.now, "a")
	swapErr := t.store.Swap(t.Context(), t.now, t.change("b", "", "1"))
	if getErr == nil || swapErr == nil || errors.Is(swapErr, turns.ErrConflict) {
		t.Errorf("a closed store gave %v and %v", getErr, swapErr)
	}
	if t.form.Durable {
		if t.store = t.open(); t.store.Name() != name {
			t.Errorf("the store %q opened as %q", name, t.store.Name())
		}
		t.holds("a", "1")
	}
}
