package jsonval_test

import (
	"testing"

	"github.com/a2agate/a2agate/internal/jsonval"
)

func TestANumberMustHaveTheValueOfItsCanonicalForm(t *testing.T) {
	for number, exact := range map[string]bool{
		"0": true, "0.00e7": true, "1": true, "1.0": true, "100": true, "1e2": true, "-0.1": true,
		"1e21": true, "1E+21": true,
		"5e-324": true, "0.30000000000000004": true, "9007199254740992": true, "9223372036854776000": true,
		`"9007199254740993"`: true,

		"-0": false, "-0.0": false, "1e-400": false, "1e400": false, "4e-324": false, "9007199254740993": false,
		"0.10000000000000001": false, "9223372036854775808": false, "1.00000000000000000001": false, "1 2": false,
	} {
		if err := jsonval.CheckNumbers([]byte(`{"a":[{"b":`+number+`}],"c":2}`), 8); (err == nil) != exact {
			t.Errorf("%s: want it to pass: %t, got %v", number, exact, err)
		}
	}
}
