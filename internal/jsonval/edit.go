package jsonval

import (
	"bytes"
	"slices"
)

// Span is where a value lies in a JSON text. The zero value is that of an absent one.
type Span struct{ Start, End int }

// Len is zero for an absent value.
func (s Span) Len() int { return s.End - s.Start }

// Of returns the value's bytes.
func (s Span) Of(text []byte) []byte { return text[s.Start:s.End] }

// Span passes over the next value, and returns where it lay.
func (r *Reader) Span() Span {
	start := r.Start()
	r.Skip()
	return r.Since(start)
}

// Start returns where the next value starts.
func (r *Reader) Start() int { return r.start }

// Since returns the span of all that has been read from start on.
func (r *Reader) Since(start int) Span { return Span{start, max(start, r.end)} }

// Name returns where the name that Members has just given lies, with its quotes.
func (r *Reader) Name() Span { return Span{r.name, r.end} }

// Edit replaces a span of a text. An empty span is a place to insert at.
type Edit struct {
	Span
	With [][]byte
}

// Replace returns the edit that gives a span other text.
func (s Span) Replace(with ...[]byte) Edit { return Edit{s, with} }

// Set returns the edit that gives a member a value, in the object at s. Old is the value that it has, if any.
func (s Span) Set(text []byte, name string, old Span, value []byte) Edit {
	if old.Len() > 0 {
		return old.Replace(value)
	}
	label := append(AppendString(nil, name), ':')
	if len(bytes.TrimSpace(text[s.Start+1:s.End-1])) > 0 {
		label = append([]byte{','}, label...)
	}
	return Span{s.End - 1, s.End - 1}.Replace(label, value)
}

// Edited returns the text in s, in pieces that share its memory, with edits that lie apart within s.
func (s Span) Edited(text []byte, edits []Edit) (pieces [][]byte) {
	slices.SortStableFunc(edits, func(a, b Edit) int { return a.Start - b.Start })
	pieces, from := make([][]byte, 0, 3*len(edits)+1), s.Start
	for _, edit := range edits {
		pieces, from = append(append(pieces, text[from:edit.Start]), edit.With...), edit.End
	}
	return append(pieces, text[from:s.End])
}

// Without returns a copy of an object less the members that drop names. Any other value gives an empty object.
func Without(object []byte, drop func(name []byte) bool) []byte {
	r, kept := NewReader(object, false, MaxDepth), append(make([]byte, 0, len(object)+2), '{')
	defer r.Close() // a text that breaks off keeps the members before that
	for name := range r.Members {
		start, dropped := r.Name().Start, drop(name)
		if r.Skip(); !dropped && r.err == nil {
			if len(kept) > 1 {
				kept = append(kept, ',')
			}
			kept = append(kept, r.Since(start).Of(object)...)
		}
	}
	return append(kept, '}')
}
