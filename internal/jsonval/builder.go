package jsonval

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2agate/a2agate/internal/limit"
)

// Builder writes a [Raw] token by token. Its caller checks the depth, and that strings are UTF-8.
type Builder struct {
	text    []byte
	size    limit.Size // of the values
	inexact bool
	members []span // of the objects that are open
	names   []byte // of those members, unescaped
	scratch []byte
}

// span is where a member lies in a Builder's text, and its name in names.
type span struct{ start, end, nameStart, nameEnd int }

// Mark is a place in a Builder's text.
type Mark struct{ text, members, names int }

var builders limit.Pool[Builder]

// Build returns the one value that write writes.
func Build(write func(*Builder)) Raw {
	b := builders.Get()
	defer builders.Put(b)
	b.Rewind(Mark{})
	b.size, b.inexact = limit.Size{}, false
	write(b)
	b.size.Structure += max(int64(len(b.text))-b.size.Text, 0) // punctuation, numbers and escapes
	text := b.text
	if len(text) > large && len(text) > cap(text)/4*3 {
		b.text, b.scratch = nil, nil
	} else {
		text = bytes.Clone(text)
	}
	return Raw{text: text, size: b.size, inexact: b.inexact}
}

// large is the size from which a text is worth allocating once, and not copying.
const large = 1 << 20

// expect makes room at once for all that may follow, when a large text has almost none. To grow
// by append would allocate five times its size.
func (b *Builder) expect(most int) {
	if len(b.text) > large/4 && cap(b.text)-len(b.text) < min(most, large/16) {
		b.text = slices.Grow(b.text, most)
	}
}

// Mark returns the place where the next value will start.
func (b *Builder) Mark() Mark { return Mark{len(b.text), len(b.members), len(b.names)} }

// Rewind takes back what was written after m.
func (b *Builder) Rewind(m Mark) {
	b.text, b.members, b.names = b.text[:m.text], b.members[:m.members], b.names[:m.names]
}

// Number writes a finite number.
func (b *Builder) Number(f float64) { b.text = new(writer).float(b.text, f) }

// Scalar writes nil, a bool or a string.
func (b *Builder) Scalar(v any) { b.text = new(writer).value(b.text, v) }

// Quote writes a string.
func (b *Builder) Quote(s []byte) { b.quote(s, false) }

// quote takes verbatim to mean that s needs no escapes.
func (b *Builder) quote(s []byte, verbatim bool) {
	if b.size.Text += int64(len(s)); verbatim {
		b.text = append(append(append(b.text, '"'), s...), '"')
	} else {
		b.text, _ = jsontext.AppendQuote(b.text, s)
	}
}

// Open starts an object or an array, and returns the place to give Close.
func (b *Builder) Open(bracket byte) Mark {
	m := b.Mark()
	b.text = append(b.text, bracket)
	b.size.Structure += limit.ContainerCost
	return m
}

// Element comes before each value of an array.
func (b *Builder) Element() {
	b.separate()
	b.size.Structure += limit.ValueCost
}

func (b *Builder) separate() {
	if last := b.text[len(b.text)-1]; last != '{' && last != '[' {
		b.text = append(b.text, ',')
	}
}

// Name comes before each value of an object.
func (b *Builder) Name(name []byte) { b.name(name, false) }

func (b *Builder) name(name []byte, verbatim bool) {
	b.separate()
	b.members = append(b.members, span{start: len(b.text), nameStart: len(b.names), nameEnd: len(b.names) + len(name)})
	b.names = append(b.names, name...)
	b.quote(name, verbatim)
	b.text = append(b.text, ':')
}

// Close ends the object or array that was opened at m.
func (b *Builder) Close(m Mark) {
	if b.text[m.text] == '[' {
		b.text = append(b.text, ']')
		return
	}
	members, ordered := b.members[m.members:], true
	for i := 1; i < len(members); i++ {
		members[i-1].end = members[i].start - 1 // before the comma
		ordered = ordered && b.compare(members[i-1], members[i]) < 0
	}
	if !ordered {
		b.sort(members)
	}
	b.size.Structure += limit.MapCost(len(members))
	b.text, b.members, b.names = append(b.text, '}'), b.members[:m.members], b.names[:m.names]
}

func (b *Builder) compare(x, y span) int {
	return compareUTF16(b.names[x.nameStart:x.nameEnd], b.names[y.nameStart:y.nameEnd])
}

// sort rewrites the members that end the text, in order. Of two with one name, it keeps the last.
func (b *Builder) sort(members []span) {
	start := members[0].start
	members[len(members)-1].end = len(b.text)
	slices.SortFunc(members, func(x, y span) int { return cmp.Or(b.compare(x, y), y.start-x.start) })
	b.scratch = slices.Grow(b.scratch[:0], len(b.text)-start+1)
	for _, m := range slices.CompactFunc(members, func(x, y span) bool { return b.compare(x, y) == 0 }) {
		b.scratch = append(append(b.scratch, b.text[m.start:m.end]...), ',')
	}
	b.text = append(b.text[:start], b.scratch[:len(b.scratch)-1]...)
}
