package turns

import (
	"bytes"
	"container/heap"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// DefaultMemoryBytes holds about 200,000 keys.
	DefaultMemoryBytes = 64 << 20

	memoryWindow = 10 * time.Minute
	rowOverhead  = 128 // a row, and its places in the map and the heap
)

var errClosed = errors.New("the store of turns is closed")

// NewMemory returns a store that keeps keys for ten minutes, and turns new work
// away while it holds maxBytes. It ends with the process.
func NewMemory(maxBytes int) Store {
	return &memory{name: NewName(), room: maxBytes, rows: map[string]*row{}}
}

type memory struct {
	name string

	mu       sync.Mutex
	room     int
	rows     map[string]*row // nil once closed
	byExpiry expiries
}

type row struct {
	id      string
	value   []byte
	expires int64
	index   int // in byExpiry
}

func (r *row) size() int { return rowOverhead + len(r.id) + len(r.value) }

func (m *memory) Name() string          { return m.name }
func (m *memory) Window() time.Duration { return memoryWindow }

func (m *memory) Get(_ context.Context, now time.Time, id string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.rows == nil {
		return nil, errClosed
	}
	return m.value(now, id), nil
}

func (m *memory) value(now time.Time, id string) []byte {
	if r := m.rows[id]; r != nil && now.Unix() < r.expires {
		return r.value
	}
	return nil
}

func (m *memory) Swap(_ context.Context, now time.Time, changes ...Change) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.rows == nil {
		return errClosed
	}
	for len(m.byExpiry) > 0 && m.byExpiry[0].expires <= now.Unix() {
		m.remove(m.byExpiry[0])
	}
	switch {
	case slices.ContainsFunc(changes, func(c Change) bool { return !bytes.Equal(m.value(now, c.ID), c.Old) }):
		return ErrConflict
	case m.room <= 0 && slices.ContainsFunc(changes, func(c Change) bool { return c.Admits }):
		return ErrFull
	}
	for _, c := range changes {
		if old := m.rows[c.ID]; old != nil {
			m.remove(old)
		}
		if c.New != nil {
			r := &row{id: c.ID, value: c.New, expires: c.Expires.Unix()}
			m.rows[c.ID], m.room = r, m.room-r.size()
			heap.Push(&m.byExpiry, r)
		}
	}
	return nil
}

func (m *memory) remove(r *row) {
	heap.Remove(&m.byExpiry, r.index)
	delete(m.rows, r.id)
	m.room += r.size()
}

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rows, m.byExpiry = nil, nil
	return nil
}

// expiries is a heap.Interface, with the first row to expire on top.
type expiries []*row

func (e expiries) Len() int           { return len(e) }
func (e expiries) Less(i, j int) bool { return e[i].expires < e[j].expires }

func (e expiries) Swap(i, j int) {
	e[i], e[j] = e[j], e[i]
	e[i].index, e[j].index = i, j
}

func (e *expiries) Push(r any) {
	r.(*row).index = len(*e)
	*e = append(*e, r.(*row))
}

func (e *expiries) Pop() any {
	last := (*e)[len(*e)-1]
	*e = slices.Delete(*e, len(*e)-1, len(*e))
	return last
}
