package jsonval_test

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2agate/a2agate/internal/jsonval"
)

func canonical(text []byte) (string, error) {
	v, err := jsonval.Parse(text, 10_000)
	if err != nil {
		return "", err
	}
	b, err := jsonval.Canonical(v)
	return string(b), err
}

var spellings = []struct{ name, text, want string }{
	{"space goes, and names sort", ` { "b" : [ 1 , { } ] , "a" : null } `, `{"a":null,"b":[1,{}]}`},
	{"names sort by UTF-16 unit", `{"\ufb33":1,"\ud83d\ude00":2,"\ud7ff":3,"\ue000":4,"":5}`,
		"{\"\":5,\"\ud7ff\":3,\"\U0001f600\":2,\"\ue000\":4,\"\ufb33\":1}"},
	{"names sort unescaped", `{"\u0062":1,"a":2,"\n":3}`, `{"\n":3,"a":2,"b":1}`},
	{"only what must be is escaped", `"\u0000\b\t\n\f\r\u001F\"\\\/<\u007f\u2028"`, `"\u0000\b\t\n\f\r\u001f\"\\/<` + "\x7f\u2028\""},
	{"zero has no sign", `[-0,-0.0,0e5,1e-999]`, `[0,0,0,0]`},
	{"exponents start at 1e21", `[1e15,999999999999999,1e20,1e21,1E30]`,
		`[1000000000000000,999999999999999,100000000000000000000,1e+21,1e+30]`},
	{"and below 1e-6", `[0.000001,0.0000001,5e-324,4.50]`, `[0.000001,1e-7,5e-324,4.5]`},
	{"short numbers are respelt too", `[1.0,0.10,10,-0.5,10.000000,0.0000010,-0.0000002]`, `[1,0.1,10,-0.5,10,0.000001,-2e-7]`},
	{"integers round to doubles", `[9007199254740993,295147905179352825856]`, `[9007199254740992,295147905179352830000]`},
}

func TestCanonicalFormIsRFC8785(t *testing.T) {
	for _, c := range spellings {
		if got, err := canonical([]byte(c.text)); got != c.want {
			t.Errorf("%s: expected %s, found %s, %v", c.name, c.want, got, err)
		}
		rawAgrees(t, []byte(c.text))
	}
}

// agree holds the package against jsontext, which differs only in clamping a
// number that no double can hold.
func agree(t *testing.T, text []byte) {
	want := jsontext.Value(text).Clone()
	theirs := want.Canonicalize()
	got, ours := canonical(text)
	rawAgrees(t, text)
	if ours != nil && theirs == nil && json.Unmarshal(text, new(any)) != nil {
		return
	}
	if (ours == nil) != (theirs == nil) || ours == nil && got != string(want) {
		t.Fatalf("%q: jsontext gives %s, %v; found %s, %v", text, want, theirs, got, ours)
	}
}

func randomValue(r *rand.Rand, depth int) any {
	text := func() string {
		edges := []rune{0, '\n', '"', 'a', 'b', 0x7f, 0x80, 0x7ff, 0x800, 0xd7ff, 0xe000, 0xefff, 0xf000, 0xffff, 0x10000, 0x40000, 0x10ffff}
		s := make([]rune, r.IntN(4))
		for i := range s {
			s[i] = edges[r.IntN(len(edges))]
		}
		return string(s)
	}
	switch r.IntN(6) + depth {
	case 0:
		return r.Int64() >> r.IntN(64)
	case 1:
		return r.NormFloat64() * math.Pow10(r.IntN(40)-12)
	case 2:
		return math.Float64frombits(r.Uint64() &^ (1 << 52)) // any but NaN and the infinities
	case 3:
		return text()
	case 4:
		return []any{randomValue(r, 0), nil, true}
	}
	object := map[string]any{}
	for range r.IntN(4 + 4*depth) {
		object[text()] = randomValue(r, 0)
	}
	return object
}

func TestRandomValuesCanonicaliseAsJSONTextDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(8785, 0))
	for range 5000 {
		text, err := json.Marshal(randomValue(r, 3))
		if err != nil {
			t.Fatal(err)
		}
		agree(t, text)
		agree(t, respell(r, nil, jsontext.NewDecoder(bytes.NewReader(text))))
	}
}

func FuzzCanonical(f *testing.F) {
	for _, c := range spellings {
		f.Add([]byte(c.text))
	}
	for _, text := range malformed {
		f.Add([]byte(text))
	}
	f.Add([]byte(`{"b":1,"a":[1e999],"b":{"y":2,"x":3,"y":4},"\u0061":5}`))
	f.Fuzz(agree)
}
