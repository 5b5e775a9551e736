package jsonval

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2agate/a2agate/internal/limit"
)

// Reader walks one JSON text, which jsontext has checked whole: that and the walk
// take less time than to ask it for each token. The first error sticks, and ends
// every loop, so that callers check only the result of Close. A value of the wrong
// type is skipped and read as a zero.
type Reader struct {
	Budget limit.Budget

	text       []byte // as far as it is sound
	flaw       error  // what is wrong where text ends
	validUTF8  bool
	start, end int // of the next token, and of the last
	name       int // where the name that Members last gave starts
	backslash  int // none lies between the last token and here
	err        error
	next       jsontext.Kind // zero at the end, and after an error
	depth      int
	maxDepth   int

	dec      jsontext.Decoder
	src      bytes.Buffer
	unquoted []byte
	elements []any // of the arrays being read, so that each is allocated once
	labels   [512]string
	boxed    [512]any
}

var (
	readers = sync.Pool{New: func() any { return new(Reader) }}
	lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

var errMoreText = errors.New("more text follows the JSON value")

// NewReader starts reading b. A strict reader refuses duplicate member names
// and invalid UTF-8; a lenient one takes the last name and U+FFFD.
func NewReader(b []byte, strict bool, maxDepth int) *Reader {
	r := readers.Get().(*Reader)
	// The decoder reads a bytes.Buffer in place.
	if r.src = *bytes.NewBuffer(b); strict {
		r.dec.Reset(&r.src)
	} else {
		r.dec.Reset(&r.src, lenient...)
	}
	sound := 0
	_, flaw := r.dec.ReadValue()
	if bad, ok := errors.AsType[*jsontext.SyntacticError](flaw); ok {
		sound = int(bad.ByteOffset) // what comes before it may still name a task
	} else if flaw != nil {
		flaw = io.ErrUnexpectedEOF
	} else if sound = int(r.dec.InputOffset()); len(bytes.TrimLeft(b[sound:], " \t\r\n")) > 0 {
		flaw = errMoreText
	}
	r.src = bytes.Buffer{}
	r.dec.Reset(&r.src) // so that it doesn't keep b
	r.begin(b[:sound], flaw, maxDepth)
	r.validUTF8 = strict || utf8.Valid(r.text)
	return r
}

// newChecked starts reading a text that is known to be strict JSON.
func newChecked(b []byte) *Reader {
	r := readers.Get().(*Reader)
	r.begin(b, nil, MaxDepth)
	return r
}

func (r *Reader) begin(text []byte, flaw error, maxDepth int) {
	r.Budget, r.text, r.flaw, r.validUTF8, r.maxDepth = limit.Budget{}, text, flaw, true, maxDepth
	r.backslash, r.err, r.depth = -1, nil, 0
	r.advance(0)
}

// Close releases the reader, and returns its first error or an error for text
// left unread.
func (r *Reader) Close() error {
	err := cmp.Or(r.err, r.flaw)
	if err == nil && r.end < len(r.text) {
		err = errMoreText
	}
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

// kinds maps the byte that a token starts with to its kind, and a byte that comes
// between tokens to a space.
var kinds = [256]jsontext.Kind{
	'{': '{', '}': '}', '[': '[', ']': ']', '"': '"', 't': 't', 'f': 'f', 'n': 'n', '-': '0',
	'0': '0', '1': '0', '2': '0', '3': '0', '4': '0', '5': '0', '6': '0', '7': '0', '8': '0', '9': '0',
	',': ' ', ':': ' ', ' ': ' ', '\t': ' ', '\r': ' ', '\n': ' ',
}

// advance ends a token, and finds the next.
func (r *Reader) advance(end int) {
	r.end = end
	for text := r.text; uint(end) < uint(len(text)); end++ {
		if kind := kinds[text[end]]; kind > ' ' {
			r.start, r.next = end, kind
			return
		}
	}
	r.next, r.err = 0, r.flaw
}

// bracket reads the bracket that Kind has found.
func (r *Reader) bracket(deeper int) {
	r.depth += deeper
	r.advance(r.start + 1)
}

// word reads the number, true, false or null that Kind has found.
func (r *Reader) word() []byte {
	text, n := r.text[r.start:], 1
	for n < len(text) && !endsWord[text[n]] {
		n++
	}
	if r.advance(r.start + n); n == len(text) && r.flaw != nil { // it may have been cut short
		return nil
	}
	return text[:n]
}

var endsWord = [256]bool{',': true, '}': true, ']': true, ' ': true, '\t': true, '\r': true, '\n': true}

// quoted reads the string that Kind has found, and returns what lies between its quotes.
func (r *Reader) quoted() (inner []byte, escapes bool) {
	start := r.start + 1
	end := r.find('"', start)
	if r.backslash < end {
		r.backslash = r.find('\\', start)
		for escapes = r.backslash < end; escapes && end < len(r.text) && isEscaped(r.text[start:end]); {
			end = r.find('"', end+1)
		}
	}
	if end == len(r.text) {
		r.advance(end)
		return nil, false
	}
	r.advance(end + 1)
	return r.text[start:end], escapes
}

// find returns the text's length where it has no c.
func (r *Reader) find(c byte, from int) int {
	if i := bytes.IndexByte(r.text[from:], c); i >= 0 {
		return from + i
	}
	return len(r.text)
}

// isEscaped reports whether the byte that follows before is.
func isEscaped(before []byte) bool { return (len(before)-len(bytes.TrimRight(before, `\`)))%2 == 1 }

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
	r.bracket(+1)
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
		r.bracket(-1)
		return false
	}
	return true
}

// Members ranges over an object's names. The loop's body must read or skip the
// member's value, and the name is valid until it does.
func (r *Reader) Members(yield func(name []byte) bool) {
	for ok := r.enter('{'); ok && r.more(); {
		r.name = r.start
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
	for depth := r.depth; ; {
		switch r.Kind() {
		case 0:
			return
		case '{', '[':
			r.descend()
		case '}', ']':
			r.bracket(-1)
		case '"':
			r.quoted()
		default:
			r.word()
		}
		if r.depth <= depth {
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
		return r.word()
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
	start := r.start
	if inner, escapes := r.quoted(); !escapes && (r.validUTF8 || utf8.Valid(inner)) {
		return inner, true
	}
	// The decoder has already refused whatever its mode forbids.
	r.unquoted, _ = jsontext.AppendUnquote(r.unquoted[:0], r.text[start:r.end])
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
		return r.box(r.unquote())
	case '0':
		return number(r.word())
	case 't', 'f':
		r.word()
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
