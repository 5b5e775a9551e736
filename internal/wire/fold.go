package wire

import (
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// view is a text as it is searched.
type view struct {
	text string
	// starts has where each byte of text, and its end, lie in the source. It is nil if no byte has moved.
	starts []int
}

func (v view) source(i int) int {
	if v.starts == nil {
		return i
	}
	return v.starts[i]
}

// aliases folds a control character as its JSON escape folds, and a plus sign to the space that it may stand for.
var aliases = strings.NewReplacer("\b", "b", "\f", "f", "\n", "n", "\r", "r", "\t", "t", "+", " ")

// fold gives one spelling to a text and to whatever URL and JSON escapes make of it, in any
// order and to any depth. The result is for comparing: it isn't the decoded text. Each
// escape that is undone shortens the text, so the time is linear.
func fold(s string) view {
	if !strings.Contains(s, "%") && !strings.Contains(s, `\`) {
		return view{text: aliases.Replace(s)}
	}
	text, starts := make([]byte, 0, len(s)), make([]int, 0, len(s)+1)
	for i := range len(s) {
		text, starts = append(text, s[i]), append(starts, i)
		for n, meant := lastEscape(text); n > 0; n, meant = lastEscape(text) {
			at := len(text) - n
			text, starts = append(text[:at], meant...), starts[:at+1]
			for len(starts) < len(text) {
				starts = append(starts, starts[at])
			}
		}
	}
	return view{aliases.Replace(string(text)), append(starts, len(s))}
}

// lastEscape returns the length and the meaning of the escape that text ends with, if any.
func lastEscape(text []byte) (n int, meant string) {
	if n := len(text); n >= 2 && text[n-2] == '\\' && text[n-1] != 'u' {
		return 2, string(text[n-1:])
	}
	if c := lastNumber(text, "%", 2); c >= 0 {
		return 3, string([]byte{byte(c)})
	}
	c := lastNumber(text, `\u`, 4)
	if c < 0 {
		return 0, ""
	} else if !utf16.IsSurrogate(c) {
		return 6, string(c)
	} else if c = utf16.DecodeRune(lastNumber(text[:len(text)-6], `\u`, 4), c); c != utf8.RuneError {
		return 12, string(c)
	}
	return 0, ""
}

// lastNumber returns the number with which text ends, as prefix and so many hex digits, or -1.
func lastNumber(text []byte, prefix string, digits int) rune {
	var number [2]byte
	at := len(text) - digits
	if at < len(prefix) || text[at-len(prefix)] != prefix[0] || string(text[at-len(prefix):at]) != prefix {
		return -1
	}
	if _, err := hex.Decode(number[2-digits/2:], text[at:]); err != nil {
		return -1
	}
	return rune(number[0])<<8 | rune(number[1])
}
