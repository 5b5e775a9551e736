package jsonval

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2agate/a2agate/internal/limit"
)

// Reader walks one JSON text in a single pass. Its first error sticks, and
// ends every loop, so that callers check only the result of Close. A value of
// the wrong type is skipped and read as a zero.
type Reader struct {
	Budget limit.Budget

	dec        jsontext.Decoder
	src        bytes.Buffer
	text       []byte
	start, end int // of the next token, and of the last
	err        error
	next       jsontext.Kind // zero until peeked
	strict     bool
	maxDepth   int
	unquoted   []byte
	elements   []any // of the arrays being read, so that each is allocated once
	labels     [512]string
	boxed      [512]any
}

var (
	readers = sync.Pool{New: func() any { return new(Reader) }}
	lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

// NewReader starts reading b. A strict reader refuses duplicate member names
// and invalid UTF-8; a lenient one takes the last name and U+FFFD.
func NewReader(b []byte, strict bool, maxDepth int) *Reader {
	r := readers.Get().(*Reader)
	r.src, r.err, r.next, r.strict, r.maxDepth = *bytes.NewBuffer(b), nil, 0, strict, maxDepth
	r.Budget, r.text, r.end = limit.Budget{}, b, 0
	// The decoder reads a bytes.Buffer in place.
	if strict {
		r.dec.Reset(&r.src)
	} else {
		r.dec.Reset(&r.src, lenient...)
	}
	return r
}

// Close releases the reader, and returns its first error or an error for text
// left unread.
func (r *Reader) Close() error {
	err := r.err
	switch {
	case errors.Is(err, io.EOF):
		err = io.ErrUnexpectedEOF
	case err == nil && len(bytes.TrimLeft(r.text[r.end:], " \t\r\n")) > 0:
		err = errors.New("more text follows the JSON value")
	}
	r.src, r.text = bytes.Buffer{}, nil
	r.dec.Reset(&r.src)
	readers.Put(r)
	return err
}

// Fail makes err the reader's error, unless it has one.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.next = 0
}

// Kind returns the next value's first byte, or '0' for a number, or zero after
// an error.
func (r *Reader) Kind() jsontext.Kind {
	if r.next == 0 {
		r.peek()
	}
	return r.next
}

// kinds maps the byte that a token starts with to its kind, and a byte that comes
// between tokens to a space.
var kinds = [256]jsontext.Kind{
	'{': '{', '}': '}', '[': '[', ']': ']', '"': '"', 't': 't', 'f': 'f', 'n': 'n', '-': '0',
	'0': '0', '1': '0', '2': '0', '3': '0', '4': '0', '5': '0', '6': '0', '7': '0', '8': '0', '9': '0',
	',': ' ', ':': ' ', ' ': ' ', '\t': ' ', '\r': ' ', '\n': ' ',
}

// peek only looks ahead, in a fraction of PeekKind's time. Every byte that it
// passes is still checked by the decoder, when the token is read.
func (r *Reader) peek() {
	if r.err != nil {
		return
	}
	for i := r.end; i < len(r.text); i++ {
		if kind := kinds[r.text[i]]; kind != ' ' {
			r.start, r.next = i, kind
			break
		}
	}
	if r.next == 0 {
		r.token() // for the error
	}
}

// token reads the token that Kind has found, and returns its text.
func (r *Reader) token() []byte {
	r.next = 0
	if _, err := r.dec.ReadToken(); err != nil {
		r.Fail(err)
		return nil
	}
	r.end = int(r.dec.InputOffset())
	return r.text[r.start:r.end]
}

func (r *Reader) enter(want jsontext.Kind) bool {
	if r.Kind() != want {
		r.Skip()
		return false
	}
	r.descend()
	return r.err == nil
}

func (r *Reader) descend() {
	r.token()
	if r.dec.StackDepth() > r.maxDepth {
		r.Fail(&limit.Error{Option: "Limits.JSONDepth", Max: int64(r.maxDepth)})
	}
	r.spend(limit.ContainerCost)
}

func (r *Reader) spend(cost int64) {
	if !r.Budget.Spend(cost) {
		r.Fail(r.Budget.Err())
	}
}

// more reports whether the open object or array goes on, and leaves it if not.
func (r *Reader) more() bool {
	switch r.Kind() {
	case 0:
		return false
	case '}', ']':
		r.token()
		return false
	}
	return true
}

// Members ranges over an object's names. The loop's body must read or skip the
// member's value, and the name is valid until it does.
func (r *Reader) Members(yield func(name []byte) bool) {
	for ok := r.enter('{'); ok && r.more(); {
		ok = yield(r.unquote())
	}
}

// Elements ranges over an array. The loop's body must read or skip an element.
func (r *Reader) Elements(yield func() bool) {
	for ok := r.enter('['); ok && r.more(); {
		ok = yield()
		r.spend(limit.ContainerCost)
	}
}

// Skip passes over the next value.
func (r *Reader) Skip() {
	for depth := r.dec.StackDepth(); ; {
		switch r.Kind() {
		case 0:
			return
		case '{', '[':
			r.descend()
		default:
			r.token()
		}
		if r.dec.StackDepth() <= depth {
			return
		}
	}
}

// Offset returns how many bytes have been read.
func (r *Reader) Offset() int { return r.end }

// Bytes returns a string's content or a number's digits, valid until the next
// read.
func (r *Reader) Bytes() []byte {
	switch r.Kind() {
	case '"':
		return r.unquote()
	case '0':
		return r.token()
	}
	r.Skip()
	return nil
}

func (r *Reader) unquote() []byte {
	content, _ := r.unquoteOrSlice()
	return content
}

// unquoteOrSlice also reports that the content is just what lay between the quotes.
func (r *Reader) unquoteOrSlice() (content []byte, verbatim bool) {
	v := r.token()
	if len(v) < 2 {
		return nil, true
	}
	if inner := v[1 : len(v)-1]; bytes.IndexByte(inner, '\\') < 0 && (r.strict || utf8.Valid(inner)) {
		return inner, true
	}
	// The decoder has already refused whatever its mode forbids.
	r.unquoted, _ = jsontext.AppendUnquote(r.unquoted[:0], v)
	return r.unquoted, false
}

// Text returns a string, or a number's digits.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Label is Text for short strings that recur, such as ids, which it shares.
func (r *Reader) Label() string { return r.intern(r.Bytes()) }

// slot is a cheap hash, since a collision costs only an allocation. It is
// negative for a string that is unlikely to recur.
func slot(b []byte) int {
	n := len(b)
	if n == 0 || n > 40 {
		return -1
	}
	return (n*53 + int(b[0])*31 + int(b[n/2])*17 + int(b[max(n-2, 0)])*23 + int(b[n-1])) % 512
}

func (r *Reader) intern(b []byte) string {
	i := slot(b)
	if i < 0 {
		return string(b)
	}
	if r.labels[i] != string(b) {
		r.labels[i] = string(b)
	}
	return r.labels[i]
}

// box is intern for a string that goes into an interface, which is an allocation too.
func (r *Reader) box(b []byte) any {
	i := slot(b)
	if i < 0 {
		return string(b)
	}
	if held, _ := r.boxed[i].(string); held != string(b) {
		r.boxed[i] = string(b)
	}
	return r.boxed[i]
}

// Bool reads true, also where it is quoted.
func (r *Reader) Bool() bool {
	if r.Kind() == 't' {
		r.token()
		return true
	}
	return bytes.EqualFold(r.Bytes(), []byte("true"))
}

// Object returns an object as a map, and nil for any other value.
func (r *Reader) Object() map[string]any {
	m, _ := r.Value().(map[string]any)
	return m
}

// Value returns the next value.
func (r *Reader) Value() any {
	switch k := r.Kind(); k {
	case '"':
		return r.box(r.unquote())
	case '0':
		return number(r.token())
	case 't', 'f':
		r.token()
		return k == 't'
	case '{':
		m := map[string]any{}
		for r.descend(); r.more(); {
			name := r.intern(r.unquote())
			m[name] = r.Value()
		}
		r.spend(limit.MapCost(len(m)))
		return m
	case '[':
		start := len(r.elements)
		for r.descend(); r.more(); {
			v := r.Value()
			r.elements = append(r.elements, v)
			r.spend(limit.ValueCost)
		}
		list := append(make([]any, 0, len(r.elements)-start), r.elements[start:]...)
		clear(r.elements[start:])
		r.elements = r.elements[:start]
		return list
	}
	r.Skip()
	return nil
}

// number returns a float64, unless that would overflow or change an integer's
// digits. Any integer of 15 digits survives.
func number(digits []byte) any {
	f, err := strconv.ParseFloat(string(digits), 64)
	if err != nil || (len(digits) > 15 && !bytes.ContainsAny(digits, ".eE") && strconv.FormatFloat(f, 'f', -1, 64) != string(digits)) {
		return json.Number(digits)
	}
	return f
}

// Parse reads b strictly as one value.
func Parse(b []byte, maxDepth int) (any, error) {
	r := NewReader(b, true, maxDepth)
	v := r.Value()
	if err := r.Close(); err != nil {
		return nil, err
	}
	return v, nil
}
