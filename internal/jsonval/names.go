package jsonval

import (
	"strings"
	"unicode"
)

// SnakeCase returns the other spelling that ProtoJSON allows a name in camel case.
func SnakeCase(name string) string {
	for i, r := range name {
		if unicode.IsUpper(r) {
			return name[:i] + "_" + strings.ToLower(name[i:i+1]) + SnakeCase(name[i+1:])
		}
	}
	return name
}
