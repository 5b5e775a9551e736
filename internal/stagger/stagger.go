// Package stagger paces the requests of one program to many agents. It imports only the standard library.
package stagger

import (
	"context"
	"sync"
	"time"
)

// Queue has a few slots, and takes each back after a while, so that silent agents hold up no others.
type Queue struct {
	slots chan struct{}
	hold  time.Duration
}

// New returns a queue whose slots are held for hold at most.
func New(slots int, hold time.Duration) Queue { return Queue{make(chan struct{}, slots), hold} }

// Enter waits for a slot, or until ctx ends. The caller calls leave when its work is done.
func (q Queue) Enter(ctx context.Context) (leave func()) {
	select {
	case q.slots <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-q.slots })
	timer := time.AfterFunc(q.hold, free)
	return func() {
		timer.Stop()
		free()
	}
}
