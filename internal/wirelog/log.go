// Package wirelog writes requests and their replies for a person to read, without
// their secrets. It imports wire, printable, lazy, and what names a key or a session.
package wirelog

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2agate/a2agate/internal/printable"
	"github.com/a2agate/a2agate/internal/wire"
)

// MaxBody is how many bytes are shown of one body, event or header.
const MaxBody = 16 << 10

// Log numbers each exchange, and marks each line with its number and direction, so
// that no line of an agent's can pass for another. It is safe for concurrent use.
type Log struct {
	exchanges atomic.Uint64
	// recent has secrets that earlier requests carried, which a listing, say, may repeat.
	recent *lru.Cache[string, struct{}]

	mu  sync.Mutex
	out io.Writer
}

// New returns a log that writes whole lines to out, one call at a time.
func New(out io.Writer) *Log {
	recent, _ := lru.New[string, struct{}](maxRecent) // fails only for a size below 1
	return &Log{out: out, recent: recent}
}

// Purpose says what a request is for, and so what in it may be a secret.
type Purpose int

const (
	// ForAgent is an operation, a card or a key set.
	ForAgent Purpose = iota
	// ForCredentials is a token or its server's metadata. Only values that are known to be public are shown.
	ForCredentials
	// ForFile is a download. Its path may hold a signature, and so may an error page.
	ForFile
)

type purposeKey struct{}

// Mark returns req with its purpose. A nil log marks nothing.
func (l *Log) Mark(req *http.Request, purpose Purpose) *http.Request {
	if l == nil {
		return req
	}
	return req.WithContext(context.WithValue(req.Context(), purposeKey{}, purpose))
}

// Exchange is one attempt at a request.
type Exchange struct {
	log     *Log
	number  uint64
	began   time.Time
	purpose Purpose
	secrets wire.Redactor
}

// Request writes a request, whose body has size bytes and begins with head.
func (l *Log) Request(req *http.Request, head []byte, size int64) *Exchange {
	x := &Exchange{log: l, number: l.exchanges.Add(1), began: time.Now()}
	x.purpose, _ = req.Context().Value(purposeKey{}).(Purpose)
	x.secrets = l.redactor(secretsOf(req, head, x.purpose))
	lines := []string{req.Method + " " + x.url(req.URL)}
	x.write("> ", slices.Concat(lines, x.header(req.Header, publicInRequest), x.body(head, size)))
	return x
}

// Reply writes a status and the header, or gRPC's trailer, that came with it.
func (x *Exchange) Reply(status string, header http.Header) {
	lines := []string{fmt.Sprintf("%s (%v)", x.text(status), x.elapsed())}
	x.write("< ", append(lines, x.header(header, x.publicInReply)...))
}

// Content writes a reply's body, or one event of it. Nothing on the wire has passed the gate.
func (x *Exchange) Content(head []byte, size int64) { x.write("< unverified: ", x.body(head, size)) }

// Fail writes why an exchange broke off.
func (x *Exchange) Fail(err error) {
	x.write("! ", []string{fmt.Sprintf("%s (%v)", x.text(err.Error()), x.elapsed())})
}

func (x *Exchange) elapsed() time.Duration { return time.Since(x.began).Round(100 * time.Microsecond) }

func (x *Exchange) header(h http.Header, public func(name string) bool) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		for _, value := range h[name] {
			if !public(http.CanonicalHeaderKey(name)) {
				value = wire.Placeholder
			} else if strings.HasSuffix(name, "Location") {
				value = withoutQueryValues(value)
			}
			lines = append(lines, x.text(name+": "+value))
		}
	}
	return lines
}

func (x *Exchange) body(head []byte, size int64) (lines []string) {
	head = head[:min(len(head), MaxBody)]
	text, cut := string(head), size > int64(len(head))
	switch x.purpose {
	case ForFile:
		text = ""
	case ForCredentials:
		text = publicValues(text)
	}
	if text == "" && size > 0 {
		return []string{fmt.Sprintf("(%d bytes, not shown)", size)}
	}
	for line := range strings.Lines(strings.TrimRight(x.redact(text, cut), "\r\n")) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	if cut {
		lines = append(lines, fmt.Sprintf("(%d more bytes)", size-int64(len(head))))
	}
	return lines
}

func (x *Exchange) text(s string) string { return x.redact(s[:min(len(s), MaxBody)], len(s) > MaxBody) }

func (x *Exchange) write(mark string, lines []string) {
	var entry []byte
	for _, line := range lines {
		entry = fmt.Appendf(entry, "#%d %s%s\n", x.number, mark, printable.Line(line))
	}
	if entry != nil {
		x.log.mu.Lock()
		defer x.log.mu.Unlock()
		_, _ = x.log.out.Write(entry) // a log that can't be written must not fail a call
	}
}
