package resolver

import (
	"context"
	"errors"
	"sync"
)

var errClosed = errors.New("the resolver is closed")

// flights lets concurrent callers share one fetch. It differs from
// x/sync/singleflight in who owns the work: a fetch goes on while anyone waits
// for it, and stops when no one does or the owner closes.
type flights[V any] struct {
	mu      sync.Mutex
	running map[slotKey]*flight[V]
	closed  bool
	wg      sync.WaitGroup
}

type flight[V any] struct {
	done    chan struct{}
	cancel  context.CancelCauseFunc
	waiters int
	value   V
	err     error
}

// do runs fetch with ctx's values, unless one is already running for key.
func (g *flights[V]) do(ctx context.Context, key slotKey, fetch func(context.Context) (V, error)) (none V, _ error) {
	f, err := g.join(ctx, key, fetch)
	if err != nil {
		return none, err
	}
	select {
	case <-f.done:
		return f.value, f.err
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if f.waiters--; f.waiters == 0 {
		g.end(key, f)
	}
	return none, ctx.Err()
}

func (g *flights[V]) join(ctx context.Context, key slotKey, fetch func(context.Context) (V, error)) (*flight[V], error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, errClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if f := g.running[key]; f != nil {
		f.waiters++
		return f, nil
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	f := &flight[V]{done: make(chan struct{}), cancel: cancel, waiters: 1}
	if g.running == nil {
		g.running = map[slotKey]*flight[V]{}
	}
	g.running[key] = f
	g.wg.Go(func() {
		if f.value, f.err = fetch(ctx); f.err != nil && ctx.Err() != nil {
			f.err = context.Cause(ctx)
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.end(key, f)
		close(f.done)
	})
	return f, nil
}

// end needs g.mu held.
func (g *flights[V]) end(key slotKey, f *flight[V]) {
	f.cancel(nil)
	if g.running[key] == f {
		delete(g.running, key)
	}
}

// close stops every fetch, and waits until they have returned.
func (g *flights[V]) close() {
	g.mu.Lock()
	g.closed = true
	for _, f := range g.running {
		f.cancel(errClosed)
	}
	g.mu.Unlock()
	g.wg.Wait()
}
