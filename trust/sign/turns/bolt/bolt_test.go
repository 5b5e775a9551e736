package bolt_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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
