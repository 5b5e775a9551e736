package turnstest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2agate/a2agate/trust/sign/turns"
)

// Benchmark times what a keyed send asks of a store, from one caller and from 256, once it has been given records.
func Benchmark(b *testing.B, store turns.Store, records int) {
	ctx := b.Context()
	newID := func() string { return "record/" + rand.Text() + rand.Text() }
	lease, settled, task := make([]byte, 100), make([]byte, 110), make([]byte, 600)
	for ; records > 0; records -= 1000 {
		now, changes := time.Now(), []turns.Change(nil)
		for range 500 {
			changes = append(changes,
				turns.Change{ID: newID(), New: settled, Expires: now.Add(store.Window())},
				turns.Change{ID: newID(), New: task, Expires: now.Add(30 * store.Window())})
		}
		if err := store.Swap(ctx, now, changes...); err != nil {
			b.Fatal(err)
		}
	}
	send := func() error {
		now, key, id := time.Now(), newID(), newID()
		get := func(id string) error { _, err := store.Get(ctx, now, id); return err }
		return errors.Join(
			get(key), store.Swap(ctx, now, turns.Change{ID: key, New: lease, Expires: now.Add(store.Window()), Admits: true}),
			get(key), get(id), store.Swap(ctx, now,
				turns.Change{ID: key, Old: lease, New: settled, Expires: now.Add(store.Window())},
				turns.Change{ID: id, New: task, Expires: now.Add(30 * store.Window())}))
	}
	for _, callers := range []int{1, 256} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			var sent atomic.Int64
			var group sync.WaitGroup
			for range callers {
				group.Go(func() {
					for sent.Add(1) <= int64(b.N) {
						if err := send(); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			group.Wait()
		})
	}
}
