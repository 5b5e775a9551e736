package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/jobs"
	"github.com/a2agate/a2agate/internal/digest"
)

const (
	// handleLife is counted from a task's start, and again from when its end is reported.
	handleLife = 30 * 24 * time.Hour
	// repeatWindow is for how long the same request means the same task, while its end is unreported.
	repeatWindow = 24 * time.Hour
)

// request is what a task was begun with. A job can be taken up again only with its first message.
type request struct {
	Agent string `json:"agent"` // its key
	content
	// ContextID and Session are those of the task that this one continues.
	ContextID string            `json:"contextId,omitempty"`
	Session   map[string]string `json:"session,omitempty"`
}

func (r request) digest() string {
	text, _ := json.Marshal(r) // its data was read from JSON
	return digest.Bytes(text)
}

// record is what is kept of a handle, beside the job of the same name.
type record struct {
	Version int       `json:"version"`
	Handle  string    `json:"handle"`
	Request request   `json:"request"`
	Started time.Time `json:"started"`
	// Secret keys the ids of its questions, so that nobody can answer one without having been shown it.
	Secret string `json:"secret"`
	// Reported is the state in which a host was told that the task had ended. It never yields a result.
	Reported state `json:"reported,omitempty"`
	// CancelDue says that the task is to be canceled as soon as its agent has named it.
	CancelDue bool `json:"cancelDue,omitempty"`

	stored []byte
}

// records are the handles in one folder.
type records struct {
	tasksDir string
	tasks    *jobs.Folder // a record for each handle
	jobs     *jobs.Folder // a job for each handle
	latest   *jobs.Folder // for each request's digest, its latest handle
}

func openRecords(dir string) (r *records, err error) {
	r = &records{tasksDir: filepath.Join(dir, "tasks")}
	if _, err = jobs.Open(dir); err != nil { // which refuses a folder that others can write to
		return nil, err
	}
	var failed [3]error
	r.tasks, failed[0] = jobs.Open(r.tasksDir)
	r.jobs, failed[1] = jobs.Open(filepath.Join(dir, "jobs"))
	r.latest, failed[2] = jobs.Open(filepath.Join(dir, "latest"))
	return r, errors.Join(failed[:]...)
}

var errUnknownHandle = &misuse{"UNKNOWN_HANDLE", "No task has this handle, or it has expired. list_tasks gives those that there are."}

func (s *records) load(ctx context.Context, handle string) (*record, error) {
	stored, err := s.tasks.Load(ctx, strings.TrimSpace(handle))
	if err != nil {
		return nil, err
	}
	if stored == nil {
		return nil, errUnknownHandle
	}
	return parseRecord(stored)
}

func parseRecord(stored []byte) (*record, error) {
	r := &record{stored: stored}
	if json.Unmarshal(stored, r) != nil || r.Version != 1 {
		return nil, errors.New("a handle's record is damaged, or of a later version than 1")
	}
	return r, nil
}

// save stores r, unless another has changed it since it was loaded.
func (s *records) save(ctx context.Context, r record) (saved bool, _ error) {
	next, err := json.Marshal(r)
	if err != nil {
		return false, err
	}
	return s.tasks.Swap(ctx, r.Handle, r.stored, next)
}

// update changes a record as it is stored now.
func (s *records) update(ctx context.Context, handle string, change func(*record)) error {
	for {
		r, err := s.load(ctx, handle)
		if err != nil {
			return err
		}
		change(r)
		if saved, err := s.save(ctx, *r); saved || err != nil {
			return err
		}
	}
}

// claim returns the record for a request: that of the same request, if no host has been told how that
// ended, and otherwise a new one. A host that gave up on a call, and makes it again, so gets the same task.
func (s *records) claim(ctx context.Context, asked request) (*record, error) {
	for key := asked.digest(); ; {
		latest, err := s.latest.Load(ctx, key)
		if err != nil {
			return nil, err
		}
		switch earlier, err := s.load(ctx, string(latest)); {
		case errors.Is(err, errUnknownHandle):
		case err != nil:
			return nil, err
		case earlier.Reported == "" && !earlier.CancelDue && time.Since(earlier.Started) < repeatWindow:
			return earlier, nil
		}
		handle := "task_" + strings.ToLower(rand.Text())
		fresh := record{Version: 1, Handle: handle, Request: asked, Started: time.Now().UTC(), Secret: rand.Text()}
		if _, err := s.save(ctx, fresh); err != nil {
			return nil, err
		}
		if won, err := s.latest.Swap(ctx, key, latest, []byte(handle)); err != nil {
			return nil, err
		} else if won {
			return s.load(ctx, handle)
		}
		if err := s.tasks.Delete(handle); err != nil {
			return nil, err
		}
	}
}

// checkpoint returns what a handle's job has stored. It has no requests unless a message may have arrived.
func (s *records) checkpoint(ctx context.Context, handle string) (client.Checkpoint, error) {
	var job struct {
		Checkpoint client.Checkpoint `json:"checkpoint"`
	}
	stored, err := s.jobs.Load(ctx, handle)
	if stored != nil && err == nil {
		if err = json.Unmarshal(stored, &job); err != nil {
			err = fmt.Errorf("the job of %s is damaged: %w", handle, err)
		}
	}
	return job.Checkpoint, err
}

// files returns the records' files, the last written first.
func (s *records) files() (files []fs.FileInfo, _ error) {
	entries, err := os.ReadDir(s.tasksDir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == ".json" { // another process may have removed it
			files = append(files, info)
		}
	}
	slices.SortStableFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return files, err
}

func (s *records) read(file fs.FileInfo) (*record, error) {
	stored, err := os.ReadFile(filepath.Join(s.tasksDir, file.Name()))
	if err != nil {
		return nil, err
	}
	return parseRecord(stored)
}

// forget removes the handles whose records were last written before a time.
func (s *records) forget(ctx context.Context, before time.Time) error {
	files, failed := s.files()
	for _, file := range slices.Backward(files) {
		if !file.ModTime().Before(before) || ctx.Err() != nil {
			break
		}
		r, err := s.read(file)
		if err == nil {
			err = s.remove(ctx, r)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failed = errors.Join(failed, err)
		}
	}
	return failed
}

func (s *records) remove(ctx context.Context, r *record) error {
	key := r.Request.digest()
	latest, err := s.latest.Load(ctx, key)
	if string(latest) == r.Handle {
		err = s.latest.Delete(key)
	}
	// The record goes before the job, or the task would for a moment look unsent.
	return errors.Join(err, s.tasks.Delete(r.Handle), s.jobs.Delete(r.Handle))
}
