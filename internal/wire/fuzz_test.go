package wire_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
)

func addSeeds(f *testing.F) {
	texts := slices.Clone(events)
	for _, c := range dialects {
		texts = append(texts, c.text)
	}
	for _, c := range invalid {
		texts = append(texts, c.text)
	}
	for _, c := range failures {
		texts = append(texts, c.body)
	}
	for _, text := range texts {
		f.Add([]byte(text))
	}
}

func FuzzDecode(f *testing.F) {
	addSeeds(f)
	f.Add([]byte(`{"configs":[{"name":"tasks/t/pushNotificationConfigs/p",` +
		`"pushNotificationConfig":{"url":"u","authentication":{"schemes":["a"]}}}]}`))
	f.Add([]byte(`{"content":[{"data":{"data":{"value":1}},"metadata":{"data_part_compat":true}},{"file":{"fileWithBytes":"WVE9PQ=="}}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		harmless(t, wire.ParseError(text))
		_, _ = lenient.Payload(text) // it must only return
		for _, d := range []wire.Decoder{strict, lenient, {MaxDepth: 128, Dialect: wire.Proto03, Base64Twice: true}} {
			buffer := bytes.Clone(text)
			reply, err := d.Decode(buffer)
			if err != nil {
				harmless(t, err)
				continue
			}
			value := jsontext.Value(bytes.TrimPrefix(text, []byte("\uFEFF")))
			if !value.IsValid(jsontext.AllowDuplicateNames(!d.Strict), jsontext.AllowInvalidUTF8(!d.Strict)) {
				t.Fatalf("%+v took what isn't JSON", d)
			}
			clear(buffer)
			if again, _ := d.Decode(text); !reflect.DeepEqual(again, reply) {
				t.Fatal("the reply refers to its buffer, or to an earlier one")
			}
			if update, ok := reply.Event.(*a2a.TaskArtifactUpdateEvent); d.Strict || reply.Event == nil || ok && update.Artifact == nil {
				continue // such an event may have nothing that could be written
			}
			once, err := wire.AppendEvent(nil, reply.Event)
			if err != nil {
				t.Fatal(err)
			}
			d.RawData = true
			if fromText, err := rewritten(d, string(text)); fromText != string(once) {
				t.Fatalf("%s\nbecame %s with its data kept as text, %v", once, fromText, err)
			}
			// Wrappers add to the depth.
			if twice, err := rewritten(wire.Decoder{Strict: true, MaxDepth: 256}, string(once)); twice != string(once) {
				t.Fatalf("%s\nbecame %s, %v", once, twice, err)
			}
		}
	})
}

// harmless wants an error of a known kind, that is fit for a terminal.
func harmless(t *testing.T, err error) {
	if !errors.Is(err, a2a.ErrInvalidAgentResponse) && !errors.As(err, new(*a2a.Error)) && !errors.As(err, new(*limit.Error)) {
		t.Fatalf("an error of no known kind: %v", err)
	}
	if strings.ContainsFunc(err.Error(), unicode.IsControl) {
		t.Fatalf("control characters in %q", err)
	}
}

// FuzzAgainstA2AGo reads what a2a-go writes and, where a2a-go took all of the
// input as it stood, the input too. Both decoders must hold the same event.
func FuzzAgainstA2AGo(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		var theirs a2a.StreamResponse
		if json.Unmarshal(text, &theirs) != nil {
			return
		}
		written, want, err := asA2AGoWrites(theirs.Event)
		if err != nil || !wellFormed(want) {
			return
		}
		inputs := [][]byte{written}
		if given := new(any); jsontext.Value(text).IsValid() && json.Unmarshal(text, given) == nil && within(*given, want) {
			inputs = append(inputs, text)
		}
		for _, input := range inputs {
			for _, isStrict := range []bool{true, false} {
				reply, err := wire.Decoder{Strict: isStrict, MaxDepth: 10_000}.Decode(input)
				if err != nil {
					t.Fatalf("a2a-go reads %s, and we fail: %v", input, err)
				}
				if ours, got, err := asA2AGoWrites(reply.Event); !reflect.DeepEqual(got, want) {
					t.Fatalf("of %s\na2a-go makes %s\nand we make  %s, %v", input, written, ours, err)
				}
			}
		}
	})
}

func asA2AGoWrites(event a2a.Event) (text []byte, value any, err error) {
	if text, err = json.Marshal(a2a.StreamResponse{Event: event}); err == nil {
		// It spells a list of no parts in two ways.
		err = json.Unmarshal(bytes.ReplaceAll(text, []byte(`"parts":null`), []byte(`"parts":[]`)), &value)
	}
	return text, value, err
}

// wellFormed leaves out what a2a-go keeps and the protocol doesn't have: a null
// in a list of objects, and a role of another name.
func wellFormed(v any) bool {
	switch v := v.(type) {
	case []any:
		return !slices.ContainsFunc(v, func(element any) bool { return element == nil || !wellFormed(element) })
	case map[string]any:
		for name, member := range v {
			if name == "role" && !slices.Contains([]any{"ROLE_USER", "ROLE_AGENT", "ROLE_UNSPECIFIED"}, member) ||
				name != "data" && name != "metadata" && !wellFormed(member) {
				return false
			}
		}
	}
	return true
}

// within reports whether all of part is in whole.
func within(part, whole any) bool {
	switch part := part.(type) {
	case []any:
		list, ok := whole.([]any)
		return ok && slices.EqualFunc(part, list, within)
	case map[string]any:
		object, ok := whole.(map[string]any)
		for name, member := range part {
			other, has := object[name]
			ok = ok && has && within(member, other)
		}
		return ok
	}
	return part == whole
}
