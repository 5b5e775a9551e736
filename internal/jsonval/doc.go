// Package jsonval reads, copies and canonicalises JSON values.
//
// A value is nil, a bool, a string, a float64, a []any, a map[string]any, or
// an encoding/json.Number where a double would change the number's digits. A
// [Raw] is a value that is kept as text. The package knows nothing of
// A2A, and imports only go-json-experiment, segmentio/asm, limit and lazy.
package jsonval
