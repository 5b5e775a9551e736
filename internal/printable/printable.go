// Package printable keeps text from anyone as text on a terminal. It imports nothing of this module.
package printable

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Steers reports whether r can move a terminal's cursor, or reorder its text.
func Steers(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\t' || r == 0x7f
	}
	return r <= 0x9f || r >= 0x2028 && r <= 0x202e || r >= 0x2066 && r <= 0x2069
}

// Line spells out line breaks and control characters, as Go would.
func Line(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return Steers(r) || r == unicode.ReplacementChar }) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if Steers(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
