package agentcard

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// python writes a cleaned value as Python's json.dumps does with sorted keys and
// no spaces.
type python struct {
	// integers keeps a json.Number that is written as one. Any other number is a float.
	integers bool
}

func (p python) append(b []byte, v any) []byte {
	switch v := v.(type) {
	case bool:
		return strconv.AppendBool(b, v)
	case string:
		return appendASCII(b, v)
	case json.Number:
		if p.integers && !strings.ContainsAny(string(v), ".eE") {
			return append(b, v...)
		}
		f, _ := v.Float64() // the raw form has already refused one that overflows
		return p.append(b, f)
	case float64:
		if size := math.Abs(v); size != 0 && (size < 1e-4 || size >= 1e16) {
			return strconv.AppendFloat(b, v, 'e', -1, 64)
		}
		if v == math.Trunc(v) {
			return strconv.AppendFloat(b, v, 'f', 1, 64)
		}
		return strconv.AppendFloat(b, v, 'f', -1, 64)
	case []any:
		b = append(b, '[')
		for i, element := range v {
			if i > 0 {
				b = append(b, ',')
			}
			b = p.append(b, element)
		}
		return append(b, ']')
	}
	members := asObject(v)
	b = append(b, '{')
	for i, name := range slices.Sorted(maps.Keys(members)) {
		if i > 0 {
			b = append(b, ',')
		}
		b = p.append(append(appendASCII(b, name), ':'), members[name])
	}
	return append(b, '}')
}

func appendASCII(b []byte, s string) []byte {
	for _, r := range string(jsonval.AppendString(nil, s)) {
		if r < 0x7f {
			b = append(b, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			b = fmt.Appendf(b, `\u%04x`, unit)
		}
	}
	return b
}
