// Package group lets a store serve the calls that are waiting in one go.
package group

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/a2agate/a2agate/trust/sign/turns"
)

// A group is closed to more calls once it has this many, or this many bytes.
const maxCalls, maxBytes = 512, 4 << 20

// crowd is a group whose callers are worth a wait.
const crowd = 16

// Queue serves one group at a time. A call that finds it idle is served at once, and
// those that come meanwhile form the next group.
type Queue[C any] struct {
	// Serve leaves each call's result in the call.
	Serve func(calls []C)
	// Work is about the processor time that a caller takes once it is served. After a crowd, the processors are busy
	// for that long anyway, so the next group may gather meanwhile until it is as large, and more calls share its cost.
	Work time.Duration

	mu      sync.Mutex
	waiting []*group[C]
	busy    bool
	// gathered, unless nil, is closed once the first group has wanted calls.
	gathered chan struct{}
	wanted   int
}

type group[C any] struct {
	calls  []C
	bytes  int
	served chan struct{}
}

// Do returns once call has been served. After an error, which is the context's, it
// may yet be served, so its result must not be read.
func (q *Queue[C]) Do(ctx context.Context, call C, bytes int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	q.mu.Lock()
	if n := len(q.waiting); n == 0 || len(q.waiting[n-1].calls) >= maxCalls || q.waiting[n-1].bytes >= maxBytes {
		q.waiting = append(q.waiting, &group[C]{served: make(chan struct{})})
	}
	g := q.waiting[len(q.waiting)-1]
	g.calls, g.bytes = append(g.calls, call), g.bytes+bytes
	if q.gathered != nil && q.hasGathered() {
		close(q.gathered)
		q.gathered = nil
	}
	if !q.busy {
		q.busy = true
		go q.serveAll()
	}
	q.mu.Unlock()
	select {
	case <-g.served:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *Queue[C]) serveAll() {
	for {
		runtime.Gosched() // on busy processors, this lets the callers that are ready to run join
		q.mu.Lock()
		if q.busy = len(q.waiting) > 0; !q.busy {
			q.mu.Unlock()
			return
		}
		g := q.waiting[0]
		q.waiting = slices.Delete(q.waiting, 0, 1)
		q.mu.Unlock()
		began := time.Now()
		q.Serve(g.calls)
		if close(g.served); len(g.calls) >= crowd {
			// The next is served, in about as long, before the processors run out of work.
			q.gather(len(g.calls), q.Work*time.Duration(len(g.calls))/time.Duration(runtime.GOMAXPROCS(0))-time.Since(began))
		}
	}
}

// gather waits until the next group has so many calls, or can take no more.
func (q *Queue[C]) gather(calls int, most time.Duration) {
	gathered := make(chan struct{})
	q.mu.Lock()
	if q.gathered, q.wanted = gathered, calls; most <= 0 || q.hasGathered() {
		q.mu.Unlock()
		return
	}
	q.mu.Unlock()
	select {
	case <-gathered:
	case <-time.After(most):
	}
}

func (q *Queue[C]) hasGathered() bool {
	return len(q.waiting) > 1 || len(q.waiting) == 1 && len(q.waiting[0].calls) >= q.wanted
}

// Bytes is the size of the values that changes write.
func Bytes(changes []turns.Change) (n int) {
	for _, c := range changes {
		n += len(c.New)
	}
	return n
}
