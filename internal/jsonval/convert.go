package jsonval

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"
)

// maxGoDepth stops a value that contains itself.
const maxGoDepth = 1000

var errTooDeep = errors.New("the value is nested too deeply, or contains itself")

// From returns a deep copy of a Go value as a JSON value. Types that are not
// JSON values are read as encoding/json writes them. A nil []any or
// map[string]any is an empty one, because gob, which a2a-go copies tasks with,
// can't tell the two apart.
func From(v any) (any, error) { return from(v, 0) }

func from(v any, depth int) (_ any, err error) {
	if depth > maxGoDepth {
		return nil, errTooDeep
	}
	switch typed := v.(type) {
	case nil, bool:
		return v, nil
	case Raw:
		return typed.values(), nil
	case string:
		return v, CheckText(typed)
	case float64:
		if math.IsNaN(typed) || math.IsInf(typed, 0) {
			return nil, fmt.Errorf("JSON has no number %v", typed)
		}
		return v, nil
	case []any:
		list := make([]any, len(typed))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = from(typed[i], depth+1)
		}
		return list, err
	case map[string]any:
		m := make(map[string]any, len(typed))
		for name, value := range typed {
			if err = CheckText(name); err != nil {
				break
			}
			if m[name], err = from(value, depth+1); err != nil {
				break
			}
		}
		return m, err
	}
	return reread(v, (*Reader).Value)
}

// reread reads what encoding/json writes for v.
func reread(v any, read func(*Reader) any) (any, error) {
	b, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	r := NewReader(b, true, maxGoDepth)
	v = read(r)
	return v, r.Close()
}

// Freeze is [From], but returns an object or an array as a [Raw], which takes no work to hash or to send.
func Freeze(v any) (any, error) {
	w := &writer{convert: true}
	switch v = w.converted(v); v.(type) {
	case []any, map[string]any:
		v = Build(func(b *Builder) {
			b.text = w.value(b.text, v)
			b.inexact = w.inexact
		})
	case string, float64:
		return From(v)
	}
	return v, w.err
}

// converted returns v with a type of JSON's, or nil once there is an error.
func (w *writer) converted(v any) any {
	if w.depth+w.lists > maxGoDepth {
		w.err = errTooDeep
	}
	if w.err != nil {
		return nil
	}
	switch v.(type) {
	case nil, bool, string, float64, []any, map[string]any:
		return v
	case Raw:
	default:
		v, w.err = reread(v, (*Reader).Raw)
	}
	if w.err != nil {
		return nil
	}
	_, n := inexact(v)
	w.inexact = w.inexact || n != ""
	return v
}

// Clone returns a deep copy of a JSON value, with plain values in place of a [Raw].
func Clone(v any) any { return clone(v, false) }

// Round returns a deep copy with the numbers that [AppendCanonical] writes, of a value that it has taken.
func Round(v any) any { return clone(v, true) }

func clone(v any, round bool) any {
	switch typed := v.(type) {
	case Raw:
		if !round {
			return typed.values()
		} else if typed.inexact {
			return clone(typed.values(), round)
		}
	case json.Number:
		if f, _ := typed.Float64(); round {
			return f
		}
	case float64:
		if typed == 0 && round {
			return 0.0 // without its sign
		}
	case []any:
		list := make([]any, len(typed))
		for i, element := range typed {
			list[i] = clone(element, round)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(typed))
		for name, member := range typed {
			object[name] = clone(member, round)
		}
		return object
	}
	return v
}

// CheckText refuses a string that JSON would change.
func CheckText(s string) error {
	if !utf8.ValidString(s) {
		return fmt.Errorf("expected UTF-8 text, found %.40q: send other bytes as a raw part", s)
	}
	return nil
}

// Exact refuses a JSON value with a number that would change as a double. The
// error names the number's place below path.
func Exact(v any, path string) error {
	if below, n := inexact(v); n != "" {
		return fmt.Errorf("the number %.40s at %.200s would change as an IEEE double: write it as a string", n, path+below)
	}
	return nil
}

func inexact(v any) (path string, found json.Number) {
	switch v := v.(type) {
	case json.Number:
		return "", v
	case Raw:
		if v.inexact {
			r := newChecked(v.text)
			defer r.Close() // which may leave text unread
			return r.inexact()
		}
	case []any:
		for i, element := range v {
			if below, n := inexact(element); n != "" {
				return fmt.Sprintf("[%d]%s", i, below), n
			}
		}
	case map[string]any:
		for name, value := range v {
			if below, n := inexact(value); n != "" {
				return "." + name + below, n
			}
		}
	}
	return "", ""
}

// inexact is the function of that name for the next value, which it doesn't build.
func (r *Reader) inexact() (path string, found json.Number) {
	switch i := 0; r.Kind() {
	case '[':
		for range r.Elements {
			if below, n := r.inexact(); n != "" {
				return fmt.Sprintf("[%d]%s", i, below), n
			}
			i++
		}
	case '{':
		for range r.Members {
			name := r.Name()
			if below, n := r.inexact(); n != "" {
				return "." + string(Span{name.Start + 1, name.End - 1}.Of(r.text)) + below, n
			}
		}
	case '0':
		found, _ = r.Value().(json.Number)
	default:
		r.Skip()
	}
	return "", found
}
