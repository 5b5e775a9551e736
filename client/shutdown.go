package client

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// unfinished is the work that Close waits for: sends that are under way, and
// cancels that a context's end has made due.
type unfinished struct {
	mu      sync.Mutex
	closing bool
	work    map[*work]bool
}

type work struct {
	due  func() bool // nil for always
	done chan struct{}
}

// add returns ErrClosed once Close has begun.
func (u *unfinished) add(due func() bool) (finish func(), _ error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.closing {
		return func() {}, ErrClosed
	}
	if u.work == nil {
		u.work = map[*work]bool{}
	}
	w := &work{due, make(chan struct{})}
	u.work[w] = true
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.work, w)
		close(w.done)
	}, nil
}

func (u *unfinished) wait(most time.Duration) {
	u.mu.Lock()
	u.closing = true
	all := slices.Collect(maps.Keys(u.work))
	u.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), most)
	defer cancel()
	for _, w := range all {
		if w.due == nil || w.due() {
			select {
			case <-w.done:
			case <-ctx.Done():
			}
		}
	}
}
