package jsonval_test

import (
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/limit"
)

var malformed = []string{
	``, ` `, `{`, `[1,`, `[1,]`, `{"a"}`, `{"a":}`, `{1:2}`, `]`, `[}`, `1 2`, `{},`, `{}x`, `nul`, `01`, `+1`, `NaN`, "\uFEFF1",
	`{"a":1,"a":2}`, `[{"a":1,"\u0061":2}]`, "\"\xff\"", "{\"\xc0\x80\":1}", `"\ud800"`, "\"\n\"",
}

func TestParseRefusesWhatIsNotStrictJSON(t *testing.T) {
	for _, text := range malformed {
		if v, err := jsonval.Parse([]byte(text), 8); err == nil {
			t.Errorf("%q was read as %v", text, v)
		}
		if v, err := jsonval.Parse([]byte(`[[1]]`), 8); err != nil || !reflect.DeepEqual(v, []any{[]any{1.0}}) {
			t.Fatalf("after %q, the next text was read as %v, %v", text, v, err)
		}
	}
}

func TestALenientReaderTakesTheLastNameAndReplacesBadText(t *testing.T) {
	r := jsonval.NewReader([]byte("{\"a\":1,\"a\":\"x\xff\\ud800\"}"), false, 8)
	if v, err := r.Value(), r.Close(); err != nil || !reflect.DeepEqual(v, map[string]any{"a": "x\uFFFD\uFFFD"}) {
		t.Errorf("found %q, %v", v, err)
	}
}

func TestDepthIsLimitedInWhatIsReadAndWhatIsSkipped(t *testing.T) {
	for name, read := range map[string]func(*jsonval.Reader){
		"read": func(r *jsonval.Reader) { r.Value() }, "skipped": (*jsonval.Reader).Skip,
	} {
		for depth, refused := range map[int]bool{3: false, 2: true} {
			r := jsonval.NewReader([]byte(`[[],{"a":[1]},[]]`), true, depth)
			read(r)
			if err := r.Close(); errors.As(err, new(*limit.Error)) != refused || (err != nil) != refused {
				t.Errorf("%s under a limit of %d: %v", name, depth, err)
			}
		}
	}
}

func TestOnlyANumberThatADoubleWouldChangeKeepsItsDigits(t *testing.T) {
	for digits, kept := range map[string]bool{
		"9007199254740992": false, "-9007199254740992": false, "100000000000000000000": false, "0.12345678901234567890": false,
		"9007199254740993": true, "-9007199254740993": true, "18446744073709551615": true, "1e999": true,
	} {
		v, err := jsonval.Parse([]byte(`{"ids":[0,`+digits+`]}`), 8)
		if err != nil {
			t.Fatal(err)
		}
		err = jsonval.Exact(v, "data")
		written, _ := jsonval.Append(nil, v)
		if (err != nil) != kept || kept && (!strings.Contains(err.Error(), "data.ids[1]") || !strings.Contains(string(written), digits)) {
			t.Errorf("%s: written as %s, and Exact says %v", digits, written, err)
		}
	}
	if b, err := jsonval.Canonical(json.Number("1e999")); err == nil {
		t.Errorf("1e999 was canonicalised as %s", b)
	}
}

func TestFromCopiesAGoValueAsJSON(t *testing.T) {
	inner := []any{"x"}
	given := map[string]any{
		"list": inner, "nil": []any(nil), "int": 3, "big": uint64(math.MaxUint64), "struct": struct{ B []byte }{[]byte{1}},
	}
	got, err := jsonval.From(given)
	frozen, frozenErr := jsonval.Freeze(given)
	inner[0] = "changed"
	want := map[string]any{
		"list": []any{"x"}, "nil": []any{}, "int": 3.0, "big": json.Number("18446744073709551615"), "struct": map[string]any{"B": "AQ=="},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("expected %v, found %v, %v", want, got, err)
	}
	if thawed := jsonval.Clone(frozen); !reflect.DeepEqual(thawed, want) || jsonval.Exact(frozen, "data") == nil {
		t.Errorf("expected %v and an inexact number, found %v frozen, %v", want, thawed, frozenErr)
	}
}

func TestFromRefusesWhatJSONWouldChange(t *testing.T) {
	cycle := map[string]any{}
	cycle["self"], cycle["again"] = cycle, cycle
	loop := []any{nil, nil}
	loop[0], loop[1] = loop, loop
	for name, v := range map[string]any{
		"NaN": []any{math.NaN(), 1.0}, "infinity": math.Inf(1), "bad text": "\xff", "a bad name": map[string]any{"\xff": nil},
		"a cycle": cycle, "a loop": loop, "bad text inside": []any{"\xff", 1}, "a channel": make(chan int), "bad digits": json.Number("1,2"),
	} {
		if _, err := jsonval.From(v); err == nil {
			t.Errorf("%s was copied", name)
		}
		if _, err := jsonval.Freeze(v); err == nil {
			t.Errorf("%s was frozen", name)
		}
	}
}

func TestIntoKeepsIntegersWhole(t *testing.T) {
	var got struct {
		Round, Big int64
		Loose      any
	}
	big := json.Number("9007199254740993")
	err := jsonval.Into(map[string]any{"Round": 1e18, "Big": big, "Loose": big}, &got)
	if err != nil || got.Round != 1e18 || got.Big != 9007199254740993 || got.Loose != big {
		t.Errorf("found %+v, %v", got, err)
	}
}
