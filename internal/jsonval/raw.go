package jsonval

import (
	"bytes"

	"github.com/a2agate/a2agate/internal/limit"
)

// MaxDepth is the deepest text that jsontext and encoding/json read.
const MaxDepth = 10_000

// Raw is a JSON value that has been checked and is kept as text, which takes a
// fraction of the memory of maps. The text is what [Append] writes for the value,
// and nothing changes it.
type Raw struct {
	text    []byte
	size    limit.Size
	inexact bool // it has a number that a double would change
}

// Size returns the memory that the text and its values take. Strings count once, as text.
func (t Raw) Size() limit.Size { return t.size }

// Text returns the value's RFC 8785 form, unless it has a number that a double would change. The caller doesn't alter it.
func (t Raw) Text() (_ []byte, canonical bool) { return t.text, !t.inexact }

// MarshalJSON keeps encoding/json from writing the value as an empty object.
func (t Raw) MarshalJSON() ([]byte, error) { return bytes.Clone(t.text), nil }

// IsObject tells an object from an array.
func (t Raw) IsObject() bool { return t.text[0] == '{' }

// Members returns the members of a JSON object, or nil for any other value. Those of a [Raw] stay raw.
func Members(v any) map[string]any {
	raw, isRaw := v.(Raw)
	if !isRaw || !raw.IsObject() {
		members, _ := v.(map[string]any)
		return members
	}
	r, members := newChecked(raw.text), map[string]any{}
	defer r.Close() // which has no error, since a Builder wrote the text
	for name := range r.Members {
		name := string(name)
		members[name] = r.Raw()
	}
	return members
}

// Read starts reading a JSON value.
func Read(v any) (*Reader, error) {
	if raw, ok := v.(Raw); ok {
		return newChecked(raw.text), nil
	}
	text, err := Append(nil, v)
	if err != nil {
		return nil, err
	}
	return newChecked(text), nil
}

// values parses the text anew.
func (t Raw) values() any {
	r := newChecked(t.text)
	defer r.Close() // which has no error, since a Builder wrote the text
	return r.Value()
}

// Raw is Value, but returns an object or an array as a [Raw]. It spends what their values would take.
func (r *Reader) Raw() any {
	if k := r.Kind(); k != '{' && k != '[' {
		return r.Value()
	}
	return Build(r.copyTo)
}

func (r *Reader) copyTo(b *Builder) {
	switch r.Kind() {
	case 0:
	case '"':
		content := r.quoted(',')
		b.quote(content, r.verbatim)
	case '0':
		r.copyNumber(b)
	case '{':
		object, members := b.Open('{'), 0
		for name := range r.Members {
			b.expect(len(r.text) - r.end)
			b.name(name, r.verbatim)
			r.copyTo(b)
			members++
		}
		b.Close(object)
		r.spend(limit.MapCost(members))
	case '[':
		list := b.Open('[')
		for r.descend(); r.more(']'); r.spend(limit.ValueCost) {
			b.expect(len(r.text) - r.end)
			b.Element()
			r.copyTo(b)
		}
		b.Close(list)
	default:
		b.text = append(b.text, r.word()...)
	}
}

func (r *Reader) copyNumber(b *Builder) {
	digits := r.word()
	if r.err != nil || plainlyCanonical(digits) {
		b.text = append(b.text, digits...)
		return
	}
	if f, ok := number(digits).(float64); ok {
		b.Number(f)
		return
	}
	b.text, b.inexact = append(b.text, digits...), true
	b.size.Text += int64(len(digits)) // as a json.Number
}

// plainlyCanonical reports, without parsing it, that a number is spelt as RFC 8785
// spells it. Any 15 digits survive a double, and exponents start below 1e-6.
func plainlyCanonical(number []byte) bool {
	point := false
	for _, c := range number {
		if point = point || c == '.'; c > '9' { // an exponent
			return false
		}
	}
	if !point {
		return len(number) <= 15 && string(number) != "-0"
	}
	return len(number) <= 15 && number[len(number)-1] != '0' && !bytes.Contains(number, []byte("0.000000"))
}
