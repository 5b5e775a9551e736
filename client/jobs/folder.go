package jobs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Folder is a client.JobStore with one file for each job, named by the SHA-256 of the
// job's name. Processes on one machine may share it. Only its owner can read it.
type Folder struct {
	path string
	// shards keep this process's goroutines from each holding a thread and a file while they wait for a lock.
	shards [256]sync.Mutex
}

// Open returns the store at path, and creates the folder if need be. It refuses
// one that other users can write to, since they could have a message sent again.
func Open(path string) (*Folder, error) {
	if path == "" {
		return nil, errors.New("the folder for jobs has no name")
	}
	path, err := filepath.Abs(path)
	if err == nil {
		err = makeFolder(path)
	}
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, fmt.Errorf("expected a folder for jobs at %q, found a file", path)
	case runtime.GOOS != "windows" && info.Mode()&0o002 != 0:
		return nil, fmt.Errorf("any user can write to %q: keep jobs in a folder of their own, with mode 700", path)
	}
	return &Folder{path: path}, nil
}

// Load returns the job's record, or nil if it has none.
func (f *Folder) Load(_ context.Context, name string) (record []byte, err error) {
	err = f.locked(name, func(file string) error {
		record, err = read(file)
		return err
	})
	return record, err
}

// Swap replaces the record with next if it is still old, and reports whether it did.
func (f *Folder) Swap(ctx context.Context, name string, old, next []byte) (swapped bool, err error) {
	err = f.locked(name, func(file string) error {
		record, err := read(file)
		if err = errors.Join(err, ctx.Err()); err != nil || (record == nil) != (old == nil) || !bytes.Equal(record, old) {
			return err
		}
		err = replace(file, next)
		swapped = err == nil
		return err
	})
	return swapped, err
}

// Delete forgets a job, so that its name starts a new task. No process may be running it.
func (f *Folder) Delete(name string) error {
	return f.locked(name, func(file string) error {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return syncFolder(f.path)
	})
}

// locked calls use with the job's file, under a lock that ends with its process.
// Readers take it too, so that none acts on a record that isn't yet durable.
func (f *Folder) locked(name string, use func(file string) error) error {
	sum := sha256.Sum256([]byte(name))
	f.shards[sum[0]].Lock()
	defer f.shards[sum[0]].Unlock()
	lock, err := lockedfile.OpenFile(filepath.Join(f.path, fmt.Sprintf(".lock-%02x", sum[0])), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	return use(filepath.Join(f.path, hex.EncodeToString(sum[:])+".json"))
}

func read(file string) ([]byte, error) {
	record, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return record, err
}

// replace reuses one temporary name, which the lock makes safe, so that crashes leave no litter.
func replace(file string, record []byte) error {
	draft, err := os.OpenFile(file+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(record)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), file)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return syncFolder(filepath.Dir(file))
}

// makeFolder is os.MkdirAll, but durable.
func makeFolder(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" { // which can't sync a folder
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
