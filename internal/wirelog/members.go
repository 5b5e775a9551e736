package wirelog

import (
	"regexp"
	"strings"

	"github.com/a2agate/a2agate/internal/lazy"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
)

// secretMember finds what another process may have given the agent: a webhook's secrets, and a message's key.
// Its group is the name's closing quote, which is escaped where the JSON is itself inside a string.
var secretMember = lazy.Regexp(`(?:"|\\u0022)(?:token|credentials|` + strings.ReplaceAll(regexp.QuoteMeta(profile.KeyMember), "/", `\\*/`) +
	`)(\\*"|\\+u0022)(?:\s|\\+[nrt])*:(?:\s|\\+[nrt])*`)

func withoutSecretMembers(text string) string {
	var out strings.Builder
	for {
		at := secretMember().FindStringSubmatchIndex(text)
		if at == nil {
			return out.String() + text
		}
		quote, rest := text[at[2]:at[3]], text[at[1]:]
		value := rest[:valueLength(rest, quote)]
		out.WriteString(text[:at[1]])
		if text = rest[len(value):]; value != "" && value != "null" && value != quote+quote {
			value = quote + wire.Placeholder + quote
		}
		out.WriteString(value)
	}
}

// valueLength measures the JSON value that text begins with, whose strings are delimited by quote.
// A value that was cut short ends with the text, or with the string that holds it.
func valueLength(text, quote string) int {
	mark := strings.TrimLeft(quote, `\`)
	unit := len(quote) - len(mark) + 1 // how many backslashes in text spell one of the value's own
	depth, backslashes, inString := 0, 0, false
	for i := 0; i < len(text); i++ {
		c, before := text[i], backslashes
		if backslashes++; c != '\\' {
			backslashes = 0
		}
		switch {
		case strings.HasPrefix(text[i:], mark) && before%(2*unit) == unit-1:
			if inString = !inString; !inString && depth == 0 {
				return i + len(mark)
			}
		case c == '"' && before%unit != unit-1:
			return i - before
		case inString:
		case c == '{' || c == '[':
			depth++
		case depth == 0 && strings.IndexByte(",}]\r\n", c) >= 0:
			return i
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}
