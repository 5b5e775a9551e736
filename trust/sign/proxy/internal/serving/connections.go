package serving

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// How long a client may keep the server waiting, once another wants its place.
const idleGrace, bodyGrace = time.Second, 250 * time.Millisecond

type connections struct {
	most    int
	crowded atomic.Bool // a connection is waiting for a place

	mu       sync.Mutex
	open     map[net.Conn]*connection
	lastUsed time.Time
}

type connection struct {
	net.Conn // as net/http has it
	state    http.ConnState
	since    time.Time // when its state last changed, or a call ended
	calls    []*call
	http2    bool
	closed   bool
}

type connectionKey struct{}

func (cs *connections) add(ctx context.Context, conn net.Conn) context.Context {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.open[conn] = &connection{Conn: conn}
	return context.WithValue(ctx, connectionKey{}, cs.open[conn])
}

func (cs *connections) changed(conn net.Conn, state http.ConnState) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if state == http.StateClosed || state == http.StateHijacked {
		delete(cs.open, conn)
	} else if c := cs.open[conn]; c != nil {
		c.state, c.since = state, time.Now()
		cs.lastUsed = c.since
	}
}

func (cs *connections) begin(conn *connection, c *call) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	conn.calls, conn.http2 = append(conn.calls, c), c.http2
	return !conn.closed
}

func (cs *connections) end(conn *connection, c *call) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	conn.calls = slices.DeleteFunc(conn.calls, func(other *call) bool { return other == c })
	conn.since = time.Now()
}

func (cs *connections) anyCall(test func(*call) bool) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, conn := range cs.open {
		if slices.ContainsFunc(conn.calls, test) {
			return true
		}
	}
	return false
}

// drop closes a connection beneath its TLS, whose farewell could block.
func (cs *connections) drop(c *connection) {
	raw := c.Conn
	if secure, ok := raw.(*tls.Conn); ok {
		raw = secure.NetConn()
	}
	raw.Close()
	c.closed = true
	delete(cs.open, c.Conn)
}

// closeIdle closes the idle connections if none has been used for a time, and reports whether
// those that remain can be closed without racing a request. HTTP/2 has its own way to.
func (cs *connections) closeIdle(quiet time.Duration) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.open {
		if c.http2 || len(c.calls) > 0 {
			continue
		} else if time.Since(cs.lastUsed) < quiet || c.state == http.StateActive {
			return false
		}
		cs.drop(c)
	}
	return true
}

// makeRoom reports whether there is a place for one more connection. For that, it
// closes the one whose client has kept the server waiting for longest, if any has.
func (cs *connections) makeRoom() bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if len(cs.open) < cs.most {
		return true
	}
	var worst *connection
	earliest := time.Now()
	for _, c := range cs.open {
		if due, waiting := c.graceEnds(); waiting && due.Before(earliest) {
			worst, earliest = c, due
		}
	}
	if worst != nil {
		cs.drop(worst)
	}
	return worst != nil
}

// graceEnds is false for a connection with a call that may have run, whose answer must not be lost.
func (c *connection) graceEnds() (due time.Time, waiting bool) {
	if len(c.calls) == 0 {
		return c.since.Add(idleGrace), c.state != http.StateActive
	}
	for _, call := range c.calls {
		stalled := call.stalledSince.Load()
		if stalled == nil {
			return due, false
		} else if ends := stalled.Add(bodyGrace); ends.After(due) {
			due = ends
		}
	}
	return due, true
}

// cappedListener holds a connection until there is a place for it. Later ones wait in the system's queue.
type cappedListener struct {
	net.Listener
	server *Server
	closed atomic.Bool
}

func (l *cappedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conns := &l.server.conns
	for !conns.makeRoom() && !l.closed.Load() {
		conns.crowded.Store(true)
		time.Sleep(time.Millisecond)
	}
	conns.crowded.Store(false)
	limitUnsent(conn)
	return conn, nil
}

func (l *cappedListener) Close() error {
	l.closed.Store(true)
	return l.Listener.Close()
}
