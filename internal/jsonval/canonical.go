package jsonval

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Append writes v in the order and spelling of RFC 8785, but keeps the digits
// of a number that a double would change.
func Append(dst []byte, v any) ([]byte, error) { return write(dst, v, false) }

// AppendCanonical writes the RFC 8785 form of a JSON value.
func AppendCanonical(dst []byte, v any) ([]byte, error) { return write(dst, v, true) }

// Canonical returns the RFC 8785 form of any Go value that [From] takes.
func Canonical(v any) ([]byte, error) {
	v, err := From(v)
	if err != nil {
		return nil, err
	}
	return AppendCanonical(nil, v)
}

type member struct {
	name  string
	value any
}

type writer struct {
	shapes [][]member // at each depth, those of the object last written, in order
	depth  int
	round  bool // every number is written as a double
	// convert takes any Go value that [From] does, and inexact says that one held a number that a double would change.
	convert, inexact bool
	lists            int
	err              error
}

var writers = sync.Pool{New: func() any { return new(writer) }}

func write(dst []byte, v any, round bool) ([]byte, error) {
	w := writers.Get().(*writer)
	defer writers.Put(w)
	w.round, w.err = round, nil
	dst = w.value(dst, v)
	return dst, w.err
}

func (w *writer) value(b []byte, v any) []byte {
	if cap(b)-len(b) < 256 {
		b = slices.Grow(b, len(b)+256) // append alone grows a large buffer by only a quarter
	}
	if w.convert {
		v = w.converted(v)
	}
	switch v := v.(type) {
	case nil:
		return append(b, "null"...)
	case bool:
		return strconv.AppendBool(b, v)
	case string:
		return w.quote(b, v)
	case float64:
		return w.float(b, v)
	case json.Number:
		if !w.round {
			return append(b, v...)
		}
		f, err := v.Float64()
		if err != nil {
			w.err = fmt.Errorf("the number %.40s is not an IEEE double", v)
			return b
		}
		return w.float(b, f)
	case Raw:
		if w.round && v.inexact { // which no signer sends
			return w.value(b, v.values())
		}
		return append(b, v.text...)
	case []any:
		b = append(b, '[')
		w.lists++
		for i, element := range v {
			if i > 0 {
				b = append(b, ',')
			}
			b = w.value(b, element)
		}
		w.lists--
		return append(b, ']')
	case map[string]any:
		return w.object(b, v)
	}
	w.err = fmt.Errorf("expected a JSON value, found a %T", v)
	return b
}

func (w *writer) quote(b []byte, s string) []byte {
	b, invalid := jsontext.AppendQuote(b, s)
	if invalid != nil && w.convert {
		w.err = CheckText(s)
	}
	return b
}

func (w *writer) float(b []byte, f float64) []byte {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		w.err = fmt.Errorf("JSON has no number %v", f)
		return b
	case math.Abs(f) < 1e15 && f == math.Trunc(f):
		return strconv.AppendInt(b, int64(f), 10)
	case math.Abs(f) >= 1e-6 && math.Abs(f) < 1e21:
		return strconv.AppendFloat(b, f, 'f', -1, 64)
	}
	// jsontext.AppendFloat does this, but is missing under GOEXPERIMENT=jsonv2.
	b = strconv.AppendFloat(b, f, 'e', -1, 64)
	if n := len(b); string(b[n-4:n-1]) == "e-0" {
		return append(b[:n-2], b[n-1])
	}
	return b
}

func (w *writer) object(b []byte, m map[string]any) []byte {
	if w.depth == len(w.shapes) {
		w.shapes = append(w.shapes, nil)
	}
	members := w.shapes[w.depth]
	if !refill(members, m) {
		members = members[:0]
		for name, value := range m {
			members = append(members, member{name: name, value: value})
		}
		slices.SortFunc(members, func(x, y member) int { return compareUTF16(x.name, y.name) })
		w.shapes[w.depth] = members
	}
	w.depth++
	b = append(b, '{')
	for i := range members {
		if i > 0 {
			b = append(b, ',')
		}
		b = w.value(append(w.quote(b, members[i].name), ':'), members[i].value)
		members[i].value = nil
	}
	w.depth--
	return append(b, '}')
}

// refill takes m's values where it has exactly these members, as the rows of a
// table do, which spares ranging over it and sorting.
func refill(members []member, m map[string]any) bool {
	ok := len(members) == len(m)
	for i := 0; ok && i < len(members); i++ {
		members[i].value, ok = m[members[i].name]
	}
	return ok
}

// compareUTF16 orders UTF-8 strings by their UTF-16 code units. That is byte
// order, except that U+10000 and up (lead bytes from 0xF0) come before U+E000
// to U+FFFF (0xEE and 0xEF).
func compareUTF16[T string | []byte](a, b T) int {
	for i := range min(len(a), len(b)) {
		if x, y := a[i], b[i]; x != y {
			if x >= 0xEE && y >= 0xEE && (x >= 0xF0) != (y >= 0xF0) {
				x, y = y, x
			}
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(len(a), len(b))
}

// AppendString writes s as a JSON string, with U+FFFD for invalid UTF-8.
func AppendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s)
	return dst
}
