package jsonval

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2agate/a2agate/internal/limit"
)

// Reader walks one JSON text, once. It passes what is plainly sound, and leaves all else
// for jsontext to accept or refuse: to have that check every text would double the time.
//
// The first error sticks, and ends every loop, so that callers check only the result
// of Close. A value of the wrong type is skipped and read as a zero.
type Reader struct {
	Budget limit.Budget

	text       []byte
	strict     bool
	checked    bool  // by jsontext, after which text is only as much as is sound
	flaw       error // what is wrong where that ends
	start, end int   // of the next token, and of the last
	name       int   // where the name that Members last gave starts
	err        error
	next       jsontext.Kind // zero at the end, and after an error
	verbatim   bool          // the last string was read just as it lay between its quotes
	depth      int
	maxDepth   int

	unquoted []byte
	names    []uint64 // a fingerprint of each, in the objects being read
	elements []any    // of the arrays being read, so that each is allocated once
	labels   [512]string
	boxed    [512]any
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

// NewReader starts reading b. A strict reader refuses duplicate member names
// and invalid UTF-8; a lenient one takes the last name and U+FFFD.
func NewReader(b []byte, strict bool, maxDepth int) *Reader {
	r := readers.Get().(*Reader)
	r.Budget, r.text, r.strict, r.maxDepth = limit.Budget{}, b, strict, min(maxDepth, MaxDepth)
	r.checked, r.flaw, r.err, r.depth, r.names = false, nil, nil, 0, r.names[:0]
	r.advance(0, 0)
	return r
}

// newChecked starts reading a text that is known to be strict JSON.
func newChecked(b []byte) *Reader {
	r := NewReader(b, true, MaxDepth)
	r.checked = true
	return r
}

// Close releases the reader, and returns its first error or an error for text
// left unread.
func (r *Reader) Close() error {
	if r.next != 0 {
		r.Fail(errMoreText)
	}
	err := cmp.Or(r.err, r.flaw)
	r.text = nil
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
// the last or an error.
func (r *Reader) Kind() jsontext.Kind { return r.next }

func (r *Reader) enter(want jsontext.Kind) bool {
	if r.Kind() != want {
		r.Skip()
		return false
	}
	r.descend()
	return r.err == nil
}

func (r *Reader) descend() {
	if r.depth >= r.maxDepth {
		r.Fail(&limit.Error{Option: "Limits.JSONDepth", Max: int64(r.maxDepth)})
		return
	}
	r.depth++
	r.advance(r.start+1, 0)
	r.spend(limit.ContainerCost)
}

func (r *Reader) spend(cost int64) {
	if !r.Budget.Spend(cost) {
		r.Fail(r.Budget.Err())
	}
}

// more reports whether the open object or array goes on, and leaves it at its closing bracket.
func (r *Reader) more(bracket jsontext.Kind) bool {
	switch r.Kind() {
	case 0:
	case bracket:
		r.depth--
		r.advance(r.start+1, ',')
	case '}', ']':
		r.refuse()
	default:
		return true
	}
	return false
}

// widest is how many names of one object are compared with each other. A wider object is left to jsontext.
const widest = 64

// fingerprint is the same for equal names, and seldom for others.
func fingerprint(name []byte) (mark uint64) {
	if n := len(name); n >= 8 {
		return binary.LittleEndian.Uint64(name)*31 + binary.LittleEndian.Uint64(name[n-8:]) + uint64(n)
	}
	for _, c := range name {
		mark = mark<<8 | uint64(c)
	}
	return mark
}

// Members ranges over an object's names. The loop's body must read or skip the
// member's value, and the name is valid until it does.
func (r *Reader) Members(yield func(name []byte) bool) {
	if !r.enter('{') {
		return
	}
	first := len(r.names)
	for r.next == '"' {
		r.name = r.start
		name := r.quoted(':')
		if r.strict && !r.checked {
			mark, earlier := fingerprint(name), r.names[first:]
			if r.names = append(r.names, mark); len(earlier) == widest || slices.Contains(earlier, mark) {
				r.doubt(r.start)
			}
		}
		if r.err != nil || !yield(name) {
			return
		}
	}
	if r.names = r.names[:first]; r.more('}') {
		r.refuse()
	}
}

// Elements ranges over an array. The loop's body must read or skip an element.
func (r *Reader) Elements(yield func() bool) {
	for ok := r.enter('['); ok && r.more(']'); {
		ok = yield()
		r.spend(limit.ContainerCost)
	}
}

// Skip passes over the next value.
func (r *Reader) Skip() {
	switch r.Kind() {
	case 0:
	case '{':
		for range r.Members {
			r.Skip()
		}
	case '[':
		for r.descend(); r.more(']'); {
			r.Skip()
		}
	case '"':
		r.skipQuoted()
	default:
		r.word()
	}
}

// Offset returns how many bytes have been read.
func (r *Reader) Offset() int { return r.end }

// Bytes returns a string's content or a number's digits, valid until the next
// read.
func (r *Reader) Bytes() []byte {
	switch r.Kind() {
	case '"':
		return r.quoted(',')
	case '0':
		return r.word()
	}
	r.Skip()
	return nil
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
		r.word()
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
		return r.box(r.quoted(','))
	case '0':
		return number(r.word())
	case 't', 'f':
		r.word()
		return k == 't'
	case '{':
		m := map[string]any{}
		for name := range r.Members {
			name := r.intern(name)
			m[name] = r.Value()
		}
		r.spend(limit.MapCost(len(m)))
		return m
	case '[':
		start := len(r.elements)
		for r.descend(); r.more(']'); {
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
