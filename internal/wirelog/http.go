package wirelog

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"
)

// Transport returns next with each of its exchanges logged. A nil log returns next itself.
func (l *Log) Transport(next http.RoundTripper) http.RoundTripper {
	if l == nil {
		return next
	}
	return transport{l, next}
}

type transport struct {
	log  *Log
	next http.RoundTripper
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	var head []byte
	if body := req.Body; body != nil && body != http.NoBody {
		var err error
		if head, err = io.ReadAll(io.LimitReader(body, MaxBody+1)); err != nil {
			body.Close()
			return nil, err
		}
		req = req.WithContext(req.Context())
		req.Body = rejoined{io.MultiReader(bytes.NewReader(head), body), body}
	}
	x := t.log.Request(req, head, max(req.ContentLength, int64(len(head))))
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		x.Fail(err)
		return nil, err
	}
	x.Reply(strings.TrimSpace(resp.Proto+" "+resp.Status), resp.Header)
	body := &loggedBody{ReadCloser: resp.Body, exchange: x}
	switch kind := strings.ToLower(resp.Header.Get("Content-Type")); {
	case x.purpose != ForAgent:
	case strings.HasPrefix(kind, "text/event-stream"):
		body.breaksPerEvent = 2
	case strings.HasPrefix(kind, "application/x-ndjson"):
		body.breaksPerEvent = 1
	}
	resp.Body = body
	return resp, nil
}

type rejoined struct {
	io.Reader
	io.Closer
}

// loggedBody logs a body as far as it is read: a stream's events as each one ends, and any other at its end.
type loggedBody struct {
	io.ReadCloser
	exchange       *Exchange
	breaksPerEvent int // how many line breaks in a row end an event, in a stream

	mu       sync.Mutex
	head     []byte
	size     int64
	breaks   int
	previous byte
}

func (b *loggedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.take(p[:n]); err != nil {
		b.flush()
	}
	if err != nil && err != io.EOF {
		b.exchange.Fail(err)
	}
	return n, err
}

func (b *loggedBody) take(p []byte) {
	start := 0
	for i := 0; b.breaksPerEvent > 0 && i < len(p); i++ {
		switch c := p[i]; {
		case c == '\n' && b.previous == '\r':
		case c != '\n' && c != '\r':
			b.breaks = 0
		default:
			b.breaks++
		}
		if b.previous = p[i]; b.breaks >= b.breaksPerEvent {
			b.add(p[start:i])
			b.flush()
			start = i + 1
		}
	}
	b.add(p[start:])
}

func (b *loggedBody) add(p []byte) {
	b.head, b.size = append(b.head, p[:min(len(p), MaxBody-len(b.head))]...), b.size+int64(len(p))
}

func (b *loggedBody) flush() {
	b.exchange.Content(b.head, b.size)
	b.head, b.size = b.head[:0], 0
}

func (b *loggedBody) Close() error {
	b.mu.Lock()
	b.flush()
	b.mu.Unlock()
	return b.ReadCloser.Close()
}
