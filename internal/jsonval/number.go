package jsonval

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// CheckNumbers refuses a JSON text with a number whose exact value is not that
// of its RFC 8785 form. 1.0 and 1e21 pass. 9007199254740993 doesn't: it has the
// canonical form, and so the digest, of 9007199254740992.
func CheckNumbers(text []byte, maxDepth int) error {
	r := NewReader(text, true, maxDepth)
	r.checkNumbers()
	return r.Close()
}

func (r *Reader) checkNumbers() {
	switch r.Kind() {
	case '{':
		for range r.Members {
			r.checkNumbers()
		}
	case '[':
		for range r.Elements {
			r.checkNumbers()
		}
	case '0':
		if written := r.Text(); !isCanonicalValue(written) {
			r.Fail(fmt.Errorf("the number %.40s would change as an IEEE double", written))
		}
	default:
		r.Skip()
	}
}

// isCanonicalValue needn't compare exponents: two numbers with the same digits
// that round to one double have the same.
func isCanonicalValue(number string) bool {
	f, err := strconv.ParseFloat(number, 64)
	negativeZero := f == 0 && math.Signbit(f)
	shortest := strconv.FormatFloat(f, 'e', -1, 64)
	return err == nil && !negativeZero && significantDigits(number) == significantDigits(shortest)
}

func significantDigits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}
