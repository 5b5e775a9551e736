// Package sse splits a streamed body into the payloads of its events. It reads
// server-sent events by the WHATWG rules, and the JSON sequences that some
// servers send in their place. It knows nothing of A2A, and imports only
// jsontext and limit.
package sse

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2agate/a2agate/internal/limit"
)

// ErrFraming matches a body that is neither an event stream nor JSON.
var ErrFraming = errors.New("expected an event stream or JSON")

// Reader yields a body's events, each as soon as its last byte has arrived.
type Reader struct {
	lines
	contentType string
	started     bool
	eventType   string
	id          []byte
	retry       string
	values      *jsontext.Decoder // set where the body is JSON
}

// NewReader reads body, and refuses an event of more than maxEventBytes.
func NewReader(body io.Reader, contentType string, maxEventBytes int64) *Reader {
	r := &Reader{contentType: contentType}
	r.src, r.most, r.buf = body, maxEventBytes, r.small[:]
	return r
}

// Type returns the last event's type, which is empty by default.
func (r *Reader) Type() string { return r.eventType }

// ID returns the id that the last event itself had, if any. It is valid until Next is called.
func (r *Reader) ID() []byte { return r.id }

// Retry returns the last time to wait before reconnecting that the stream has named, as it was written.
func (r *Reader) Retry() string { return r.retry }

// Next returns the next event's data, valid until the next call. It returns
// io.EOF only where the body ends between events.
func (r *Reader) Next() ([]byte, error) {
	if !r.started {
		r.started = true
		if err := r.chooseFraming(); err != nil {
			return nil, err
		}
	}
	if r.values != nil {
		return r.nextValue()
	}
	return r.nextEvent()
}

// chooseFraming goes by the first bytes, since servers mislabel their streams.
func (r *Reader) chooseFraming() error {
	if bom, err := r.startsWith(0, "\uFEFF"); err != nil {
		return err
	} else if bom {
		r.pos = len("\uFEFF")
	}
	first, err := r.firstNonBlank()
	if err != nil {
		return err
	}
	if c := r.buf[r.pos+first]; c == '{' || c == '[' {
		r.values = jsontext.NewDecoder((*valueSource)(r), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		if c == '[' { // how HTTP transcoders stream a gRPC call
			_, err = r.values.ReadToken()
		}
		return err
	}
	known := strings.HasPrefix(strings.ToLower(r.contentType), "text/event-stream")
	for _, field := range []string{"data:", "event:", "id:", "retry:", ":"} {
		if !known && err == nil {
			known, err = r.startsWith(first, field)
		}
	}
	if !known && err == nil {
		return fmt.Errorf("%w, found %.80q that begins %.40q", ErrFraming, r.contentType, r.buf[r.pos+first:r.end])
	}
	return err
}

// firstNonBlank drops blank lines, and returns how far into the next one its text starts.
func (r *Reader) firstNonBlank() (int, error) {
	for n := 0; ; n++ {
		for r.pos+n == r.end {
			if err := r.more(); err != nil {
				return 0, err
			}
		}
		switch r.buf[r.pos+n] {
		case '\r', '\n':
			r.pos, n = r.pos+n+1, -1
		case ' ', '\t', recordSeparator:
		default:
			return n, nil
		}
	}
}

// startsWith reads only as far as it must to tell whether prefix comes after skip bytes.
func (r *Reader) startsWith(skip int, prefix string) (bool, error) {
	for {
		head := r.buf[r.pos+skip : r.end]
		if n := min(len(head), len(prefix)); string(head[:n]) != prefix[:n] || n == len(prefix) {
			return string(head[:n]) == prefix, nil
		}
		if err := r.more(); err != nil {
			return false, err
		}
	}
}

func (r *Reader) more() error {
	r.keep = r.pos
	err := r.fill()
	if errors.Is(err, io.EOF) && r.pos < r.end {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (r *Reader) nextEvent() ([]byte, error) {
	r.eventType, r.id = "", r.id[:0]
	for size := -1; ; { // of the data so far, which sits at r.keep
		line, err := r.line(size)
		if err != nil {
			if errors.Is(err, io.EOF) && (size >= 0 || r.pos < r.end) {
				err = io.ErrUnexpectedEOF // an unfinished event is never dispatched
			}
			return nil, err
		}
		if len(line) == 0 {
			if int64(size) > r.most {
				return nil, r.tooLarge()
			}
			if size >= 0 {
				return r.buf[r.keep : r.keep+size], nil
			}
			r.eventType = ""
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch {
		case string(field) == "event":
			r.eventType = string(value)
		case string(field) == "id" && len(value) < framing:
			r.id = append(r.id[:0], value...)
		case string(field) == "retry" && len(value) < framing:
			r.retry = string(value)
		case string(field) != "data":
		case size < 0:
			r.keep, size = r.pos-1-len(value), len(value)
		default:
			r.buf[r.keep+size] = '\n'
			size += 1 + copy(r.buf[r.keep+size+1:], value)
		}
	}
}

// jsontextDepth is how deep jsontext lets a value nest.
const jsontextDepth = 10_000

func (r *Reader) nextValue() ([]byte, error) {
	r.pulled = 0
	if r.values.PeekKind() == ']' {
		return nil, io.EOF
	}
	v, err := r.values.ReadValue()
	if _, past := errors.AsType[*limit.Error](err); past || int64(len(v)) > r.most {
		return nil, r.tooLarge()
	}
	if r.err != nil && r.err != io.EOF && errors.Is(err, r.err) { //nolint:errorlint // only a bare EOF is an orderly end
		return nil, r.err
	}
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("%w: %w", ErrFraming, err)
		if strings.Count(string(bad.JSONPointer), "/") >= jsontextDepth-1 {
			// Its decoder, whose limit is lower, is the one to refuse it.
			v, r.values, r.err, r.pos = r.values.UnreadBuffer(), nil, err, r.end
			return v, nil
		}
	}
	return v, err
}

// recordSeparator begins each value in RFC 7464's sequences, and ends each in
// older Mastra's. No JSON value may hold one.
const recordSeparator = 0x1E

// valueSource feeds the JSON decoder what has been read already and then the
// body, up to the limit for one value. Each record separator becomes a line end.
type valueSource Reader

func (s *valueSource) Read(p []byte) (n int, err error) {
	switch {
	case s.pulled-framing > s.most:
		return 0, s.tooLarge()
	case s.pos < s.end:
		n = copy(p, s.buf[s.pos:s.end])
		s.pos += n
	case s.err != nil:
		return 0, s.err
	default:
		n, s.err = s.src.Read(p)
	}
	s.pulled += int64(n)
	for rest := p[:n]; ; {
		i := bytes.IndexByte(rest, recordSeparator)
		if i < 0 {
			return n, nil
		}
		rest[i], rest = '\n', rest[i+1:]
	}
}
