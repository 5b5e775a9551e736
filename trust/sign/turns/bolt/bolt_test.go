package bolt_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust/sign/turns"
	"github.com/a2agate/a2agate/trust/sign/turns/bolt"
	"github.com/a2agate/a2agate/trust/sign/turns/turnstest"
)

func TestAFileKeepsTheContract(t *testing.T) {
	turnstest.Run(t, turnstest.Form{Durable: true, Create: func(t *testing.T) func() (turns.Store, error) {
		path := filepath.Join(t.TempDir(), "turns.db")
		return func() (turns.Store, error) { return bolt.Open(path, time.Hour) }
	}})
}

func TestAFileInUseIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "turns.db")
	defer pki.Must(bolt.Open(path, time.Hour)).Close()
	if _, err := bolt.Open(path, time.Hour); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("got %v", err)
	}
}

func TestADamagedFileIsAnErrorAndNotAnEmptyStore(t *testing.T) {
	path, now := filepath.Join(t.TempDir(), "turns.db"), time.Now()
	store := pki.Must(bolt.Open(path, time.Hour))
	var changes []turns.Change
	for i := range 500 {
		changes = append(changes, turns.Change{ID: fmt.Sprint(i), New: bytes.Repeat([]byte("value"), 40), Expires: now.Add(time.Hour)})
	}
	wiretest.Check(t, store.Swap(t.Context(), now, changes...))
	wiretest.Check(t, store.Close())
	whole, page := pki.Must(os.ReadFile(path)), os.Getpagesize()
	leaf := bytes.Index(whole, []byte("valuevalue")) / page * page

	for name, damaged := range map[string][]byte{
		"not a store":      bytes.Repeat([]byte("text"), page),
		"cut short":        whole[:4*page],
		"a changed value":  bytes.ReplaceAll(whole, []byte("value"), []byte("VALUE")),
		"a page of zeroes": bytes.Join([][]byte{whole[:leaf], make([]byte, page), whole[leaf+page:]}, nil),
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "turns.db")
			wiretest.Check(t, os.WriteFile(path, damaged, 0o600))
			store, err := bolt.Open(path, time.Hour)
			if err != nil {
				return
			}
			defer store.Close()
			for _, c := range changes {
				if got, err := store.Get(t.Context(), now, c.ID); err != nil {
					return
				} else if !bytes.Equal(got, c.New) {
					t.Fatalf("record %s reads as %.20q", c.ID, got)
				}
			}
			t.Error("the damage wasn't noticed")
		})
	}
}

func TestTheFormatIsPinned(t *testing.T) {
	bolt.IndexOften(t)
	path, now := filepath.Join(t.TempDir(), "turns.db"), time.Unix(1_800_000_000, 0)
	store := pki.Must(bolt.Open(path, time.Hour))
	var old []byte
	for range 22 { // so that some are indexed
		wiretest.Check(t, store.Swap(t.Context(), now, turns.Change{ID: "a", Old: old, New: []byte("1"), Expires: now.Add(time.Hour)}))
		old = []byte("1")
	}
	wiretest.Check(t, store.Close())
	db := pki.Must(bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true}))
	defer db.Close()
	var got strings.Builder
	wiretest.Check(t, db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
			fmt.Fprintln(&got, string(name), bucket.Sequence())
			return bucket.ForEach(func(key, value []byte) error {
				_, err := fmt.Fprintf(&got, "%x=%x\n", key, bytes.ReplaceAll(value, []byte(store.Name()), nil))
				return err
			})
		})
	}))
	if want := string(pki.Must(os.ReadFile("testdata/store.v2.golden"))); got.String() != want {
		t.Errorf("the store holds\n%s\nwant\n%s", &got, want)
	}
}

// fill gives a new store records that are named by number, some of them indexed.
func fill(t *testing.T, path string, now time.Time) (turns.Store, []turns.Change) {
	store := pki.Must(bolt.Open(path, time.Hour))
	var changes []turns.Change
	for i := range 300 {
		changes = append(changes, turns.Change{ID: fmt.Sprint(i), New: bytes.Repeat([]byte("value"), 40), Expires: now.Add(time.Hour)})
	}
	for some := range slices.Chunk(changes, 100) {
		wiretest.Check(t, store.Swap(t.Context(), now, some...))
	}
	return store, changes
}

func TestNoDamagedByteIsAPanicOrAWrongValue(t *testing.T) {
	bolt.IndexOften(t)
	path, now := filepath.Join(t.TempDir(), "turns.db"), time.Now()
	store, changes := fill(t, path, now)
	wiretest.Check(t, store.Close())
	whole, page := pki.Must(os.ReadFile(path)), os.Getpagesize()
	whole = whole[:(len(bytes.TrimRight(whole, "\x00"))/page+1)*page]
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 150 {
		damaged, path := slices.Clone(whole), fmt.Sprint(path, i)
		damaged[random.IntN(len(whole)/page)*page+random.IntN(64)] ^= 1 << random.IntN(8) // a page starts with its structure
		wiretest.Check(t, os.WriteFile(path, damaged, 0o600))
		store, err := bolt.Open(path, time.Hour)
		if err != nil {
			continue
		}
		_ = store.Swap(t.Context(), now, turns.Change{ID: "new", New: []byte("1"), Expires: now.Add(time.Hour)})
		for _, c := range changes {
			if got, _ := store.Get(t.Context(), now, c.ID); got != nil && !bytes.Equal(got, c.New) {
				t.Fatalf("record %s reads as %.20q", c.ID, got)
			}
		}
		store.Close()
	}
}
