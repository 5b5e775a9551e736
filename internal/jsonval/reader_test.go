package jsonval_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2agate/a2agate/internal/jsonval"
)

var waysToRead = map[string]func(*jsonval.Reader){
	"Value": func(r *jsonval.Reader) { r.Value() },
	"Raw":   func(r *jsonval.Reader) { r.Raw() },
	"Skip":  (*jsonval.Reader).Skip,
	"Bytes": func(r *jsonval.Reader) { r.Bytes() },
	"Elements": func(r *jsonval.Reader) {
		for range r.Elements {
			r.Bool()
		}
	},
}

func acceptsAsJSONTextDoes(t *testing.T, text []byte) {
	t.Helper()
	for _, strict := range []bool{true, false} {
		valid := jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(!strict), jsontext.AllowInvalidUTF8(!strict))
		for name, read := range waysToRead {
			r := jsonval.NewReader(text, strict, jsonval.MaxDepth)
			read(r)
			if err := r.Close(); (err == nil) != valid {
				t.Fatalf("%s of %q, strict %v: jsontext finds it valid: %v, and the reader gives %v", name, text, strict, valid, err)
			}
		}
	}
}

func TestEveryShortTextIsAcceptedOnlyIfJSONTextAcceptsIt(t *testing.T) {
	pieces := []string{"{", "}", "[", "]", ",", ":", " ", `"a"`, `"a":`, "0", "\x00"}
	var extend func(text string, left int)
	extend = func(text string, left int) {
		acceptsAsJSONTextDoes(t, []byte(text))
		for i := 0; i < len(pieces) && left > 0; i++ {
			extend(text+pieces[i], left-1)
		}
	}
	extend("", 4)
}

func samples() []string {
	var wide strings.Builder
	for i := range 70 {
		fmt.Fprintf(&wide, `"name %02d":0,`, i)
	}
	return []string{
		`{"a":1,"b":{"a":[],"c":{}},"c":[true,false,null,-0.5,10,1e+3],"\u0064":"d"}`,
		` [ { "a" : "\"\\\n\ud83d\udd0b" , "b" : [ 0 , "é" ] } ] `,
		`{"the same start, a, and the same end":1,"the same start, b, and the same end":2}`,
		`["` + strings.Repeat("long and plain ", 9) + `","` + strings.Repeat(`long, \"not\" plain\\`, 5) + `"]`,
		`{` + wide.String() + `"name 70":0}`,
	}
}

func TestEveryTextThatIsOneByteFromJSONIsAcceptedOnlyIfJSONTextAcceptsIt(t *testing.T) {
	const others = "{}[],:\"\\ \n0a6b.-e\x00\x1f\x7f\x80\xff"
	for _, sample := range samples() {
		for i := max(0, len(sample)-250); i <= len(sample); i++ {
			rest := sample[min(i+1, len(sample)):]
			acceptsAsJSONTextDoes(t, []byte(sample[:i]))
			acceptsAsJSONTextDoes(t, []byte(sample[:i]+rest))
			for _, c := range []byte(others) {
				acceptsAsJSONTextDoes(t, slices.Concat([]byte(sample[:i]), []byte{c}, []byte(sample[i:])))
				acceptsAsJSONTextDoes(t, slices.Concat([]byte(sample[:i]), []byte{c}, []byte(rest)))
			}
		}
	}
}

func TestEveryByteOfAStringIsCheckedWhereverItLies(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for at := range 80 {
		for c := range 256 {
			after := strings.Repeat("x", random.IntN(20))
			acceptsAsJSONTextDoes(t, []byte(`"`+strings.Repeat("x", at)+string([]byte{byte(c)})+after+`"`))
		}
	}
}

func TestWhatComesBeforeAFlawIsReadEvenAfterSomethingOdd(t *testing.T) {
	for odd, strict := range map[string]bool{"\"\xe9\"": false, `"\ud800"`: false, samples()[4]: true, samples()[2]: true} {
		for _, flawed := range []string{``, `,"b":"cut`, `} more`, `,"b":nul}`, `,"id":"twice",}`} {
			r, ids := jsonval.NewReader([]byte(`{"a":`+odd+`,"id":"t1"`+flawed), strict, 8), []string{}
			for name := range r.Members {
				if string(name) == "id" {
					ids = append(ids, r.Text())
				} else {
					r.Skip()
				}
			}
			if err := r.Close(); err == nil || len(ids) == 0 || ids[0] != "t1" || strict && len(ids) > 1 {
				t.Errorf("after %.20s and before %s, found the ids %q, with %v", odd, flawed, ids, err)
			}
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, text := range append(samples(), malformed...) {
		f.Add([]byte(text))
	}
	f.Fuzz(acceptsAsJSONTextDoes)
}
