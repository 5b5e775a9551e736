package jobs_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/a2agate/a2agate/client/jobs"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestAnyNameHasAPrivateFileOfItsOwn(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join(root, "state", "jobs")
	folder := must(jobs.Open(path))
	names := []string{"a", "A", "../../b", "/c", ".", "NUL", "d\x00\n", "\xff", ".lock-00", strings.Repeat("e", 5000)}
	for _, name := range names {
		if !must(folder.Swap(t.Context(), name, nil, []byte(name))) {
			t.Errorf("%.20q was taken", name)
		}
	}
	for _, name := range names {
		if got := must(must(jobs.Open(path)).Load(t.Context(), name)); string(got) != name {
			t.Errorf("%.20q holds %.20q", name, got)
		}
	}
	for _, file := range append(must(filepath.Glob(filepath.Join(path, "*"))), path) {
		if mode := must(os.Stat(file)).Mode(); mode&0o077 != 0 {
			t.Errorf("%s has mode %v", file, mode)
		}
	}
	if n := len(must(os.ReadDir(root))) + len(must(os.ReadDir(filepath.Dir(path)))); n != 2 {
		t.Errorf("%d files lie outside the folder", n-2)
	}
}

func TestNoSwapIsLost(t *testing.T) {
	path := t.TempDir()
	var all sync.WaitGroup
	for range 8 {
		folder := must(jobs.Open(path))
		all.Go(func() {
			for added := 0; added < 10; {
				old := must(folder.Load(t.Context(), "count"))
				n, _ := strconv.Atoi(string(old))
				if must(folder.Swap(t.Context(), "count", old, []byte(strconv.Itoa(n+1)))) {
					added++
				}
			}
		})
	}
	all.Wait()
	if got := string(must(must(jobs.Open(path)).Load(t.Context(), "count"))); got != "80" {
		t.Errorf("counted to %s", got)
	}
}

func TestADeletedJobsNameIsFree(t *testing.T) {
	folder := must(jobs.Open(t.TempDir()))
	for range 2 {
		if !must(folder.Swap(t.Context(), "j", nil, []byte("x"))) || folder.Delete("j") != nil || folder.Delete("j") != nil {
			t.Fatal("the name stayed in use")
		}
	}
}

func TestOpenRefusesWhatIsNoPrivateFolder(t *testing.T) {
	open, file := t.TempDir(), filepath.Join(t.TempDir(), "file")
	if os.Chmod(open, 0o777) != nil || os.WriteFile(file, nil, 0o600) != nil {
		t.Fatal("setting up")
	}
	for _, path := range []string{"", open, file, filepath.Join(file, "under")} {
		if _, err := jobs.Open(path); err == nil {
			t.Errorf("%q opened", path)
		}
	}
}
