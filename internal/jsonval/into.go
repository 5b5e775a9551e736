package jsonval

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/a2agate/a2agate/internal/lazy"
)

// Into stores a JSON value in dst as encoding/json would, and accepts a whole
// float for an integer. Where v holds a number that a double would change,
// numbers that land in an interface are json.Numbers.
func Into(v, dst any) error {
	if raw, ok := v.(Raw); ok && !raw.inexact && intoPlain(raw.text, dst) {
		return nil
	}
	b, err := Append(nil, v) // a copy even of a Raw, since an UnmarshalJSON method may change its input
	if err != nil {
		return err
	}
	if _, n := inexact(v); n == "" {
		return json.Unmarshal(b, dst)
	}
	dec := json.NewDecoder(bytes.NewReader(b))
	dec.UseNumber()
	return dec.Decode(dst)
}

// asVersion1 is encoding/json's rules, less the pass that checks the text before it is read.
var asVersion1 = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// intoPlain fills an empty dst in half of encoding/json's time, if its type is plain.
// It leaves dst empty where there is an error, which is for encoding/json to word.
func intoPlain(text []byte, dst any) bool {
	target := reflect.ValueOf(dst)
	if target.Kind() != reflect.Pointer || target.IsNil() || !target.Elem().IsZero() {
		return false
	}
	plain, known := plainTypes.Load(target.Type())
	if !known {
		plain = isPlain(target.Type(), map[reflect.Type]bool{})
		plainTypes.Store(target.Type(), plain)
	}
	if plain == true && jsonv2.Unmarshal(text, dst, asVersion1) == nil {
		return true
	}
	target.Elem().SetZero()
	return false
}

var (
	plainTypes   sync.Map
	unmarshalers = []reflect.Type{
		reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[encoding.TextUnmarshaler](), reflect.TypeFor[jsonv2.UnmarshalerFrom](),
	}
)

// isPlain reports that the two packages read t alike, and show the text to no code of its
// author's: it has no method that unmarshals, no json.Number, and no tag with a say in the matter.
func isPlain(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] || t == reflect.TypeFor[time.Time]() {
		return true
	}
	if seen[t] = true; t == reflect.TypeFor[json.Number]() || slices.ContainsFunc(unmarshalers, reflect.PointerTo(t).Implements) {
		return false
	}
	switch t.Kind() {
	case reflect.Map:
		return t.Key().Kind() == reflect.String && isPlain(t.Key(), seen) && isPlain(t.Elem(), seen)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return isPlain(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if !plainTag().MatchString(field.Tag.Get("json")) || !isPlain(field.Type, seen) {
				return false
			}
		}
	}
	return true
}

var plainTag = lazy.Regexp(`^[\w.$@-]*(,omitempty|,omitzero)*$`)
