package limit

import (
	"sync"
	"weak"
)

// Pool is a sync.Pool for things that are large. That keeps one for each processor, which no
// other can take, so a caller whose goroutine has moved allocates anew. The zero value is empty.
type Pool[T any] struct {
	mu   sync.Mutex
	free []weak.Pointer[T]
	// alive is never read. It holds what is free for two collections.
	alive sync.Pool
}

// Get returns what was last put, or else a zero T.
func (p *Pool[T]) Get() (x *T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for n := len(p.free); n > 0; n-- {
		if x, p.free = p.free[n-1].Value(), p.free[:n-1]; x != nil {
			return x
		}
	}
	return new(T)
}

// Put gives x up.
func (p *Pool[T]) Put(x *T) {
	p.alive.Put(x)
	free := weak.Make(x)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, free)
}
