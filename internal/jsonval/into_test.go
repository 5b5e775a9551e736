package jsonval_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/a2agate/a2agate/internal/jsonval"
)

type (
	Inner  struct{ A, Shadowed int }
	hidden struct{ B []byte }
	record struct {
		*Inner
		hidden
		Shadowed string
		Small    int8      `json:"small,omitempty"`
		Ratio    float32   `json:"a_ratio"`
		Pair     [2]uint   `json:"pair"`
		At       time.Time `json:"at"`
		Wait     time.Duration
		Any      any
		Never    fmt.Stringer
		Next     *record
		List     []record
		Flags    map[string]bool
		Skipped  int `json:"-"`
	}
	// The two packages differ over these.
	numbered struct{ Any json.Number }
	tagged   struct {
		Small int     `json:"small,string"`
		Next  *record `json:"next,embed"` //nolint:staticcheck // which encoding/json ignores
	}
)

func randomRecord(r *rand.Rand, depth int) any {
	names := []string{
		"A", "a", "B", "Shadowed", "small", "SMALL", "a_ratio", "aratio", "pair", "at", "Wait", "Any", "Never", "next", "List", "Flags", "-",
	}
	scalars := []any{
		nil, nil, true, 1.0, 1.0, -1.0, 300.0, 0.5, 1e40, "", "7", "AQ==", "A\nQ==", "2026-01-02T03:04:05Z", "2026-01-02T3:04:05,5Z",
	}
	switch n := r.IntN(4); {
	case depth == 0 || depth < 3 && n < 2:
		return scalars[r.IntN(len(scalars))]
	case depth < 3 && n == 2:
		list := make([]any, r.IntN(4))
		for i := range list {
			list[i] = randomRecord(r, depth-1)
		}
		return list
	}
	object := map[string]any{}
	for range r.IntN(4) {
		object[names[r.IntN(len(names))]] = randomRecord(r, depth-1)
	}
	return object
}

func TestIntoGivesTheValuesAndErrorsOfEncodingJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		frozen, _ := jsonval.Freeze(randomRecord(r, 3))
		text, _ := jsonval.Append(nil, frozen)
		for _, like := range []any{record{}, numbered{}, tagged{}, map[string]any{}, map[string]*record{}} {
			got, want := reflect.New(reflect.TypeOf(like)).Interface(), reflect.New(reflect.TypeOf(like)).Interface()
			err, wantErr := jsonval.Into(frozen, got), json.Unmarshal(text, want)
			if !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("%s: expected %+v, %v; found %+v, %v", text, want, wantErr, got, err)
			}
		}
	}
}
