package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/lastreply"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/trust"
)

func recordOf(id string, messages ...string) lastreply.Record {
	c := client.Checkpoint{
		Version: 1, AgentDigest: "agent", Assurance: trust.VerifyArtifacts,
		TaskID: a2a.TaskID(id),
	}
	for _, m := range messages {
		c.Requests = append(c.Requests, streaming.Request{MessageID: m, Digest: m})
	}
	return lastreply.Record{Checkpoint: c}
}

func storeWith(t *testing.T, records ...lastreply.Record) taskStore {
	store := taskStore{dir: filepath.Join(t.TempDir(), "tasks"), now: time.Now}
	for _, record := range records {
		if err := store.replace(record); err != nil {
			t.Fatal(err)
		}
	}
	return store
}

func TestRecordsArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	store := storeWith(t, recordOf("../t", "m"))
	err := filepath.Walk(store.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnExpiredRecordIsDropped(t *testing.T) {
	for age, kept := range map[time.Duration]bool{maxRecordAge - time.Hour: true, maxRecordAge + time.Hour: false} {
		old := recordOf("old", "m")
		store := storeWith(t, old)
		store.now = func() time.Time { return time.Now().Add(age) }
		if err := store.replace(recordOf("new", "m")); err != nil {
			t.Fatal(err)
		}
		if found := pki.Must(store.load(old.Checkpoint)) != nil; found != kept {
			t.Errorf("after %v, found is %v", age, found)
		}
	}
}

func TestAFullShardDropsItsOldestRecord(t *testing.T) {
	oldest := recordOf("oldest", "m")
	store := storeWith(t, oldest)
	shard, earlier := filepath.Dir(store.path(oldest.Checkpoint)), time.Now().Add(-time.Hour)
	if err := os.Chtimes(store.path(oldest.Checkpoint), earlier, earlier); err != nil {
		t.Fatal(err)
	}
	for i, added := 0, 0; added < maxShardRecords; i++ {
		if c := recordOf(strconv.Itoa(i), "m"); filepath.Dir(store.path(c.Checkpoint)) == shard {
			if err := store.replace(c); err != nil {
				t.Fatal(err)
			}
			added++
		}
	}
	if n := len(recordsIn(shard)); n != maxShardRecords || pki.Must(store.load(oldest.Checkpoint)) != nil {
		t.Errorf("%d records remain, want the newest %d", n, maxShardRecords)
	}
}

func TestOfRepliesToOneRecordOnlyOneIsSent(t *testing.T) {
	begun := recordOf("t", "first")
	store := storeWith(t, begun)
	var runs sync.WaitGroup
	var allowed atomic.Int32
	for i := range 8 {
		runs.Go(func() {
			r := taskRecord{store: store, seen: &begun}
			if err := r.save(recordOf("t", "first", strconv.Itoa(i))); err == nil {
				allowed.Add(1)
			} else if !errors.Is(err, errOvertaken) {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	if stored := pki.Must(store.load(begun.Checkpoint)); allowed.Load() != 1 || len(stored.Requests) != 2 {
		t.Errorf("%d replies were allowed, and the record has %v", allowed.Load(), stored.Requests)
	}
}

func TestASaveKeepsWhatAnotherRunRecorded(t *testing.T) {
	refused := func(c lastreply.Record) lastreply.Record {
		c.Ended = &streaming.Ending{State: a2a.TaskStateFailed, Code: trust.BindingMismatch}
		return c
	}
	a, ab, abc := recordOf("t", "a"), recordOf("t", "a", "b"), recordOf("t", "a", "b", "c")
	for name, c := range map[string]struct{ stored, seen, now, want lastreply.Record }{
		"a refusal":                      {refused(a), a, a, refused(a)},
		"a reply, over a stale refusal":  {ab, a, refused(a), ab},
		"a reply, after one turned away": {abc, ab, a, recordOf("t", "a", "c")},
		"a newer task with the id":       {recordOf("t", "z"), a, refused(a), recordOf("t", "z")},
	} {
		t.Run(name, func(t *testing.T) {
			r := taskRecord{store: storeWith(t, c.stored), seen: &c.seen}
			if err := r.save(c.now); err != nil {
				t.Fatal(err)
			}
			if got := pki.Must(r.store.load(a.Checkpoint)); !sameRequests(got, &c.want) || isRefused(got) != isRefused(&c.want) {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}
