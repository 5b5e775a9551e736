package proxy

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// smallBytes is what each call may hold without waiting, which the cap on connections bounds.
	smallBytes = 32 << 10
	// decodingBytes bounds the memory of the large messages that are being decoded at one time.
	decodingBytes = 32 << 20
	// overTurn is how long a call that is over the limit keeps others waiting, since its caller or the upstream may be slow.
	overTurn = 5 * time.Second
)

var errBusy = errors.New("the signing proxy has too many bytes in flight")

// budget counts the bytes that all calls hold. Past its limit a new call is refused. The answer to one
// that has run can't be, so it waits, and one at a time goes over, so that some call always finishes.
type budget struct {
	most     int64
	decoding *semaphore.Weighted

	mu        sync.Mutex
	used      int64
	over      *share
	overSince time.Time
	freed     chan struct{} // closed when bytes are given back, if any call waits
}

func newBudget(most int64) *budget {
	return &budget{most: most, decoding: semaphore.NewWeighted(decodingBytes)}
}

func (b *budget) inUse() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// share is what one call holds of the budget.
type share struct {
	*budget
	held int64
}

// take adds a request's bytes, or refuses them. A call that is alone may have any number.
func (s *share) take(n int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used+n > s.most && s.used > s.held {
		return errBusy
	}
	s.used, s.held = s.used+n, s.held+n
	return nil
}

// await adds an answer's bytes, when there is room.
func (s *share) await(ctx context.Context, n int64) error {
	for {
		s.mu.Lock()
		fits := s.used+n <= s.most || s.held+n <= smallBytes
		if !fits && (s.over == nil || time.Since(s.overSince) >= overTurn && s.over != s) {
			s.over, s.overSince = s, time.Now()
		}
		if fits || s.over == s {
			s.used, s.held = s.used+n, s.held+n
			s.mu.Unlock()
			return nil
		}
		if s.freed == nil {
			s.freed = make(chan struct{})
		}
		freed := s.freed
		s.mu.Unlock()
		select {
		case <-freed:
		case <-time.After(overTurn):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// keep gives back all but n bytes.
func (s *share) keep(n int64) {
	if n == s.held {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used, s.held = s.used-s.held+n, n
	if s.over == s && (s.used <= s.most || n <= smallBytes) {
		s.over = nil
	}
	if s.freed != nil {
		close(s.freed)
		s.freed = nil
	}
}

// decode runs work that takes so much memory for a moment, when the like work of other calls leaves room.
func (b *budget) decode(ctx context.Context, bytes int64, work func() error) error {
	if bytes > smallBytes {
		bytes = min(bytes, decodingBytes)
		if err := b.decoding.Acquire(ctx, bytes); err != nil {
			return err
		}
		defer b.decoding.Release(bytes)
	}
	return work()
}

// readAll reads a body whose length may be known, and has charge pay for each byte before it is held.
// It allocates only as bytes arrive, since a length is only a promise.
func readAll(body io.Reader, length int64, charge func(n int64) error) ([]byte, error) {
	if length < 0 {
		return io.ReadAll(charged{body, charge})
	}
	const growth = 8
	var read []byte
	for int64(len(read)) < length {
		size := length
		for size > smallBytes && size/growth > int64(len(read)) {
			size /= growth
		}
		if err := charge(size - int64(len(read))); err != nil {
			return nil, err
		}
		grown := append(make([]byte, 0, size), read...)
		if _, err := io.ReadFull(body, grown[len(read):size]); err != nil {
			return nil, err
		}
		read = grown[:size]
	}
	return read, nil
}

type charged struct {
	io.Reader
	charge func(n int64) error
}

func (c charged) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if refusal := c.charge(int64(n)); refusal != nil {
		return 0, refusal
	}
	return n, err
}
