package serving

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Only time spent waiting for the client counts against it, so a call may be quiet for hours.
const (
	// patience is how far a body may fall behind slowestBody, and how long a piece of an answer may wait to be taken.
	patience    = 30 * time.Second
	slowestBody = 1 << 10 // bytes a second
	piece       = 32 << 10
	// discardFor is how long net/http may read a body that the handler didn't, so that closing doesn't reset the answer.
	discardFor = 500 * time.Millisecond
)

// call is one request's http.ResponseWriter, and sets the deadlines of its reads and writes.
type call struct {
	http.ResponseWriter
	server  *Server
	control *http.ResponseController
	began   time.Time
	http2   bool

	stalledSince atomic.Pointer[time.Time] // nil unless it is waiting for its body
	arrived      atomic.Bool               // its body has been read
	answered     atomic.Bool

	// A body may be read by a goroutine that outlasts the handler, when its deadlines are no longer this call's.
	mu       sync.Mutex
	finished bool
}

func newCall(s *Server, w http.ResponseWriter, req *http.Request) *call {
	return &call{ResponseWriter: w, server: s, control: http.NewResponseController(w), began: time.Now(), http2: req.ProtoMajor == 2}
}

// start returns the request to serve. net/http needs its own to keep the body that it gave it.
func (c *call) start(req *http.Request) *http.Request {
	if req.ContentLength == 0 {
		c.arrive()
	}
	if req.Body == http.NoBody {
		return req
	}
	paced := *req
	paced.Body = &body{source: req.Body, call: c}
	return &paced
}

func (c *call) arrive() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.finished && !c.arrived.Swap(true) {
		c.server.working.Add(1)
	}
}

// finish bounds what net/http does once the handler has returned.
func (c *call) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished = true; c.arrived.Load() {
		c.server.working.Add(-1)
	} else if !c.http2 {
		_ = c.control.SetReadDeadline(time.Now().Add(discardFor))
	}
	c.answer()
	_ = c.control.SetWriteDeadline(time.Now().Add(patience))
}

// A deadline can fail to be set only on a connection that has ended, which the read or write then reports.
func (c *call) readBy(deadline time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.finished {
		_ = c.control.SetReadDeadline(deadline)
	}
}

type body struct {
	source io.Reader
	call   *call
	behind time.Duration
}

func (b *body) Read(p []byte) (int, error) {
	since := time.Now().Add(-b.behind)
	b.call.readBy(since.Add(patience))
	if !b.call.answered.Load() {
		b.call.stalledSince.Store(&since)
	}
	n, err := b.source.Read(p)
	b.call.stalledSince.Store(nil)
	b.behind = max(time.Since(since)-time.Duration(n)*time.Second/slowestBody, 0)
	if err == nil || err == io.EOF {
		b.call.readBy(time.Time{})
	}
	if err == io.EOF {
		b.call.arrive()
	}
	return n, err
}

// Close leaves the rest of the body to net/http, whose Close would wait for it.
func (*body) Close() error { return nil }

// answer asks the client not to use the connection again, where the server has reason to. In HTTP/2, that is a GOAWAY.
func (c *call) answer() {
	if !c.answered.Swap(true) && (c.server.stopping.Load() || c.server.conns.crowded.Load() || !c.http2 && !c.arrived.Load()) {
		c.Header().Set("Connection", "close")
	}
}

func (c *call) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *call) WriteHeader(status int) {
	if status >= http.StatusOK {
		c.answer()
	}
	c.ResponseWriter.WriteHeader(status)
}

func (c *call) Write(p []byte) (written int, err error) {
	defer c.wrote()
	for {
		c.willWrite()
		n, err := c.ResponseWriter.Write(p[written:min(written+piece, len(p))])
		if written += n; err != nil || written == len(p) {
			return written, err
		}
	}
}

func (c *call) FlushError() error {
	defer c.wrote()
	c.willWrite()
	return c.control.Flush()
}

func (c *call) Flush() { _ = c.FlushError() } // the next write fails too

func (c *call) willWrite() {
	c.answer()
	_ = c.control.SetWriteDeadline(time.Now().Add(patience))
}

// wrote lifts the deadline, at which HTTP/2 would end a stream that is only quiet.
func (c *call) wrote() { _ = c.control.SetWriteDeadline(time.Time{}) }
