package jsonval_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/limit"
)

// rawAgrees holds a text that is kept as a Raw against the same text read into maps, in all that can be asked of it.
func rawAgrees(t *testing.T, text []byte) {
	t.Helper()
	text = fmt.Appendf(nil, "[%s]", text) // since a scalar is never kept as text
	for _, strict := range []bool{true, false} {
		answers := func(read func(*jsonval.Reader) any) []any {
			buffer := bytes.Clone(text)
			r := jsonval.NewReader(buffer, strict, 64)
			v := read(r)
			spent := r.Budget
			if err := r.Close(); err != nil {
				return []any{err.Error()}
			}
			clear(buffer)
			var decoded any
			written, _ := jsonval.Append(nil, v)
			err := jsonval.Into(v, &decoded)
			all := []any{jsonval.Clone(v), string(written), decoded, err == nil, jsonval.Exact(v, "") == nil}
			if strict { // a lenient reader pays for a member that a later one replaces only where it keeps text
				all = append(all, spent)
			}
			if canonical, err := jsonval.AppendCanonical(nil, v); err == nil {
				all = append(all, string(canonical), jsonval.Clone(jsonval.Round(v)))
			}
			return all
		}
		if got, want := answers((*jsonval.Reader).Raw), answers((*jsonval.Reader).Value); !reflect.DeepEqual(got, want) {
			t.Fatalf("%q, strict: %t: expected %v, found %v", text, strict, want, got)
		}
	}
}

// respell writes the next value with other spaces, escapes, spellings of numbers and orders of members, and repeats some.
func respell(r *rand.Rand, b []byte, dec *jsontext.Decoder) []byte {
	b = append(b, " \n"[:r.IntN(3)]...)
	switch token, _ := dec.ReadToken(); token.Kind() {
	case '{', '[':
		brackets := map[jsontext.Kind]string{'{': "{}", '[': "[]"}[token.Kind()]
		var items [][]byte
		for dec.PeekKind() != jsontext.Kind(brackets[1]) {
			item := respell(r, nil, dec)
			if brackets == "{}" {
				if item = append(item, ':'); r.IntN(40) == 0 {
					items = append(items, append(bytes.Clone(item), "9007199254740993"...))
				}
				item = respell(r, item, dec)
			}
			items = append(items, item)
		}
		_, _ = dec.ReadToken()
		r.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		return fmt.Appendf(b, "%c%s%c", brackets[0], bytes.Join(items, []byte(",")), brackets[1])
	case '"':
		if r.IntN(2) == 0 {
			return jsonval.AppendString(b, token.String())
		}
		b = append(b, '"')
		for _, unit := range utf16.Encode([]rune(token.String())) {
			b = fmt.Appendf(b, `\u%04X`, unit)
		}
		return append(b, '"')
	case '0':
		f, _ := strconv.ParseFloat(token.String(), 64)
		return strconv.AppendFloat(b, f, "feEg"[r.IntN(4)], r.IntN(20)-1, 64)
	default:
		return append(b, token.String()...)
	}
}

func TestTextIsRefusedAtTheLimitsThatValuesAre(t *testing.T) {
	for option, text := range map[string]string{
		"Limits.JSONDepth": strings.Repeat("[", 9) + strings.Repeat("]", 9),
		"Limits.TaskBytes": "[" + strings.Repeat(`{"a":1},`, 5000) + "1]",
	} {
		r := jsonval.NewReader([]byte(text), true, 8)
		r.Budget.TaskBytes = 1 << 16
		r.Raw()
		if past, ok := errors.AsType[*limit.Error](r.Close()); !ok || past.Option != option {
			t.Errorf("expected a refusal that names %s, found %v", option, past)
		}
	}
}

type overwriting struct{}

func (*overwriting) UnmarshalJSON(text []byte) error {
	clear(text)
	return nil
}

func TestAnUnmarshalerCannotChangeTheText(t *testing.T) {
	r := jsonval.NewReader([]byte(`{"n":4.0}`), true, 8)
	raw := r.Raw()
	var got struct{ N json.RawMessage }
	if err := errors.Join(r.Close(), jsonval.Into(raw, new(overwriting)), jsonval.Into(raw, &got)); err != nil || string(got.N) != "4" {
		t.Errorf("expected 4, found %s, %v", got.N, err)
	}
}
