package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/lastreply"
)

const (
	// Records are spread over 256 shards, so that bounding one is cheap.
	maxShardRecords = 64
	maxRecordAge    = 90 * 24 * time.Hour
	maxRecordBytes  = 1 << 20
	sweepInterval   = 24 * time.Hour
	lockName        = "lock"
)

// taskStore keeps one record a task, in a file of its own. Each shard has a
// lock, which is never held across a request.
type taskStore struct {
	dir string // empty if the user has no state folder
	now func() time.Time
}

var errNoStateFolder = errors.New("there is no home folder, and XDG_STATE_HOME is not set")

// userStateDir returns the command's own folder of state, or "" if the user has none.
func userStateDir() string {
	dir := os.Getenv("XDG_STATE_HOME")
	switch {
	case filepath.IsAbs(dir): // the XDG specification says to ignore a relative path
	case runtime.GOOS == "windows":
		dir = os.Getenv("LocalAppData")
	case runtime.GOOS == "darwin":
		dir = filepath.Join(os.Getenv("HOME"), "Library", "Application Support")
	default:
		dir = filepath.Join(os.Getenv("HOME"), ".local", "state")
	}
	if !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Join(dir, "a2agate")
}

func userTaskStore() taskStore {
	if dir := userStateDir(); dir != "" {
		return taskStore{dir: filepath.Join(dir, "tasks"), now: time.Now}
	}
	return taskStore{now: time.Now}
}

// path names a task's file by a hash, since the agent chooses the id. A record with no task is its context's.
func (s taskStore) path(task client.Checkpoint) string {
	id := " " + string(task.TaskID)
	if task.TaskID == "" {
		id = "/" + task.ContextID
	}
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(task.AgentDigest+id)))
	return filepath.Join(s.dir, name[:2], name[2:]+".json")
}

// load returns the record of the task that a checkpoint names, or nil.
func (s taskStore) load(task client.Checkpoint) (*lastreply.Record, error) {
	if s.dir == "" {
		return nil, nil
	}
	// Windows can't replace a file that is being read. Elsewhere, a rename is enough.
	if lock, err := lockedfile.Open(filepath.Join(filepath.Dir(s.path(task)), lockName)); err == nil {
		defer lock.Close()
	}
	return s.read(task)
}

func (s taskStore) read(task client.Checkpoint) (*lastreply.Record, error) {
	path, record := s.path(task), new(lastreply.Record)
	file, err := readAtMost(path, maxRecordBytes, "a2agate")
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || s.behindClosedFolder(err) {
		return nil, nil
	}
	if err == nil {
		err = cmp.Or(json.Unmarshal(file, record), record.Check())
	}
	if err == nil && (record.AgentDigest != task.AgentDigest || record.TaskID != task.TaskID) {
		err = errors.New("it is another task's")
	}
	if err != nil {
		return nil, fail(codeRecordUnusable, fmt.Errorf("the record of task %.200q in %s can't be read: %s", task.TaskID, path, err.Error()),
			"restore that file, or remove it to read the task without knowing what was sent or refused")
	}
	return record, nil
}

// behindClosedFolder reports whether err came from above the store, as with
// another user's home folder, where this user can have recorded nothing.
func (s taskStore) behindClosedFolder(err error) bool {
	if !errors.Is(err, fs.ErrPermission) {
		return false
	}
	_, err = os.Stat(filepath.Dir(s.dir))
	return errors.Is(err, fs.ErrPermission)
}

// replace makes record its task's, whatever that was.
func (s taskStore) replace(record lastreply.Record) error {
	return s.locked(record.Checkpoint, func() error { return s.write(record) })
}

// update replaces a task's record with what change makes of it. Nil stands for none.
func (s taskStore) update(task client.Checkpoint, change func(*lastreply.Record) (*lastreply.Record, error)) error {
	return s.locked(task, func() error {
		stored, err := s.read(task)
		if err != nil {
			return err
		}
		switch next, err := change(stored); {
		case err != nil || next == stored:
			return err
		case next == nil:
			return os.Remove(s.path(task))
		default:
			return s.write(*next)
		}
	})
}

func (s taskStore) locked(task client.Checkpoint, work func() error) error {
	if s.dir == "" {
		return errNoStateFolder
	}
	path := s.path(task)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	s.sweepIfDue()
	lock, err := lockShard(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer lock.Close()
	return work()
}

func lockShard(shard string) (*lockedfile.File, error) {
	return lockedfile.OpenFile(filepath.Join(shard, lockName), os.O_RDWR|os.O_CREATE, 0o600)
}

// write needs the shard's lock. Only a refusal or a key waits for the disk: the loss
// of any other record shows, as unknown requests or as an unusable record.
func (s taskStore) write(record lastreply.Record) error {
	if len(record.ContextID) > maxRecordBytes/16 {
		record.ContextID = "" // or an agent could keep its refusal off the record
	}
	file, err := json.Marshal(record)
	if err != nil {
		return err
	} else if len(file) > maxRecordBytes {
		return fmt.Errorf("the record has %d bytes, and the limit is %d", len(file), maxRecordBytes)
	}
	path := s.path(record.Checkpoint)
	shard := filepath.Dir(path)
	draft, err := os.OpenFile(filepath.Join(shard, "draft"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = draft.Write(file); err == nil && (isRefused(&record) || record.Key != "") {
		err = draft.Sync()
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	if records := recordsIn(shard); len(records) > maxShardRecords {
		s.trim(shard, records)
	}
	return nil
}

// sweepIfDue removes the expired records, once a day. What it can't do is left
// for the next sweep.
func (s taskStore) sweepIfDue() {
	stamp := filepath.Join(s.dir, "swept")
	if last, err := os.Stat(stamp); err == nil && s.now().Sub(last.ModTime()).Abs() < sweepInterval {
		return
	}
	if os.WriteFile(stamp, nil, 0o600) != nil || os.Chtimes(stamp, s.now(), s.now()) != nil {
		return
	}
	shards, _ := os.ReadDir(s.dir)
	for _, entry := range shards {
		shard := filepath.Join(s.dir, entry.Name())
		if lock, err := lockShard(shard); err == nil {
			s.trim(shard, recordsIn(shard))
			_ = lock.Close()
		}
	}
}

func recordsIn(shard string) []fs.DirEntry {
	entries, _ := os.ReadDir(shard) // a shard that can't be listed can't be trimmed either
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !strings.HasSuffix(e.Name(), ".json") })
}

// trim removes a locked shard's expired records, and its oldest beyond the limit.
func (s taskStore) trim(shard string, records []fs.DirEntry) {
	var files []fs.FileInfo
	for _, record := range records {
		if info, err := record.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, file := range files {
		if i >= maxShardRecords || s.now().Sub(file.ModTime()) > maxRecordAge {
			_ = os.Remove(filepath.Join(shard, file.Name())) // the next trim tries again
		}
	}
}
