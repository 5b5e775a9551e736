package answer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/lazy"
)

// Decode stores in v the first of the answer's values that suits v's type: a data
// part, the text as JSON, or a fenced block in the text.
func (a Answer) Decode(v any, maxDepth int) error {
	target := reflect.ValueOf(v)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return &json.InvalidUnmarshalError{Type: reflect.TypeOf(v)}
	}
	var first error
	for value := range a.values(maxDepth) {
		// An empty target is a trial, which can be undone. Any other is tried on a new one first.
		empty := target.Elem().IsZero()
		err := matches(value, target.Type().Elem())
		if err == nil && !empty {
			err = jsonval.Into(value, reflect.New(target.Type().Elem()).Interface())
		}
		if err == nil {
			if err = jsonval.Into(value, v); err == nil {
				return nil
			}
		}
		if first = cmp.Or(first, err); empty {
			target.Elem().SetZero()
		}
	}
	return cmp.Or(first, fmt.Errorf("expected a data part or JSON text in the result, found %.60q", a.Text()))
}

// fence finds Markdown's fenced blocks. No line of JSON starts with a fence's characters.
var fence = lazy.Regexp("(?s)(?:```|~~~)[`~]*[ \t]*([A-Za-z][\\w+-]*)?(.*?)(?:\n[ \t]*(?:```|~~~)[`~]*|```[ \t\r]*(?:\n|$))")

func (a Answer) values(maxDepth int) iter.Seq[any] {
	return func(yield func(any) bool) {
		var lastResorts []any // data that later messages followed, and an empty object
		defer func() {
			for _, value := range lastResorts {
				if !yield(value) {
					return
				}
			}
		}()
		offer := func(value any, doubtful bool) bool {
			if doubtful || isEmpty(value) {
				lastResorts = append(lastResorts, value)
			} else if !yield(value) {
				lastResorts = nil
				return false
			}
			return true
		}
		for _, s := range append(slices.Clip(a.artifacts), a.message) {
			for _, p := range s.parts {
				if data, ok := p.Content.(a2a.Data); ok && !offer(data.Value, marked(p.Metadata) == Draft) {
					return
				}
			}
		}
		parsed := func(text string) bool {
			value, err := jsonval.Parse([]byte(text), maxDepth)
			return err != nil || offer(value, false)
		}
		text := a.Text()
		if !parsed(text) {
			return
		}
		for _, s := range a.sections() {
			if s.text != text && !parsed(s.text) {
				return
			}
		}
		for _, p := range slices.Backward(a.message.parts) { // each of which may be a message that was gathered
			if own := p.Text(); own != "" && own != text && !parsed(own) {
				return
			}
		}
		for _, block := range fence().FindAllStringSubmatch(text, -1) {
			if language := strings.ToLower(block[1]); (language == "" || strings.HasPrefix(language, "json")) && !parsed(block[2]) {
				return
			}
		}
	}
}

func isEmpty(value any) bool {
	if raw, ok := value.(jsonval.Raw); ok && raw.Size().Text == 0 {
		value = jsonval.Clone(raw)
	}
	object, ok := value.(map[string]any)
	return ok && len(object) == 0
}

// matches refuses a value that would leave a struct of type t, or a list of them, all
// zeros: null, or an object that has members and none of t's fields. It asks encoding/json
// about each name, so that the rules for tags and embedded structs are that package's own.
func matches(value any, t reflect.Type) error {
	r, err := jsonval.Read(value)
	if err != nil {
		return err
	}
	defer r.Close() // which is left unread
	inner, null := t, r.Kind() == 'n'
	for inner.Kind() == reflect.Pointer || (inner.Kind() == reflect.Slice || inner.Kind() == reflect.Array) && r.Kind() == '[' {
		if inner.Kind() != reflect.Pointer {
			r.Elements(func() bool { return false }) // as far as the first
		}
		inner = inner.Elem()
	}
	if inner.Kind() != reflect.Struct || reflect.PointerTo(inner).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return nil
	}
	matched := !null
	for name := range r.Members {
		probe := json.NewDecoder(bytes.NewReader(append(jsonval.AppendString([]byte("{"), string(name)), ":null}"...)))
		probe.DisallowUnknownFields()
		if matched = probe.Decode(reflect.New(inner).Interface()) == nil; matched {
			break
		}
		r.Skip()
	}
	if !matched {
		text, _ := jsonval.Append(nil, value) // as Read has
		return fmt.Errorf("expected JSON with a field of %v in the result, found %.100q", inner, text)
	}
	return nil
}
