package jsonval

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/segmentio/asm/ascii"
)

var errMoreText = errors.New("more text follows the JSON value")

// doubt has jsontext check the whole text, once, and fails the reader if there is a flaw up to
// this offset. A later flaw ends the text, since what comes before it may still name a task.
func (r *Reader) doubt(upTo int) {
	if !r.checked && r.err == nil {
		var sound int
		sound, r.flaw = check(r.text, r.strict)
		r.checked, r.text = true, r.text[:sound]
	}
	if r.flaw != nil && upTo >= len(r.text) {
		r.Fail(r.flaw)
	}
}

// refuse fails the reader with jsontext's error.
func (r *Reader) refuse() { r.doubt(len(r.text)) }

// check returns how far a text is sound, and what is wrong there.
func check(text []byte, strict bool) (sound int, flaw error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), // which it reads in place
		jsontext.AllowDuplicateNames(!strict), jsontext.AllowInvalidUTF8(!strict))
	_, flaw = dec.ReadValue()
	if bad, ok := errors.AsType[*jsontext.SyntacticError](flaw); ok {
		return int(bad.ByteOffset), flaw
	} else if flaw != nil {
		return 0, io.ErrUnexpectedEOF
	}
	if sound = int(dec.InputOffset()); len(bytes.TrimLeft(text[sound:], " \t\r\n")) > 0 {
		return sound, errMoreText
	}
	return len(text), nil
}

// kinds maps the byte that a token starts with to its kind, and white space to a space.
var kinds = [256]jsontext.Kind{
	'{': '{', '}': '}', '[': '[', ']': ']', '"': '"', 't': 't', 'f': 'f', 'n': 'n', '-': '0',
	'0': '0', '1': '0', '2': '0', '3': '0', '4': '0', '5': '0', '6': '0', '7': '0', '8': '0', '9': '0',
	' ': ' ', '\t': ' ', '\r': ' ', '\n': ' ',
}

// advance ends a token, and finds the next. Between them belongs the separator, unless
// that is zero, or is a comma and a closing bracket comes.
func (r *Reader) advance(end int, separator byte) {
	r.end = end
	text, separated := r.text, false
	for ; uint(end) < uint(len(text)); end++ {
		c := text[end]
		if c == separator && c != 0 && !separated {
			separated = true
			continue
		}
		kind := kinds[c]
		if kind == ' ' {
			continue
		}
		r.start, r.next = end, kind
		if closes := kind == '}' || kind == ']'; kind == 0 || closes && separator == ':' || separated != (separator != 0 && !closes) {
			r.refuse()
		}
		return
	}
	if r.next = 0; separated || separator != ',' || r.depth > 0 {
		r.refuse()
	}
}

// word reads the number, true, false or null that Kind has found.
func (r *Reader) word() []byte {
	text, n := r.text[r.start:], 1
	for n < len(text) && !endsWord[text[n]] {
		n++
	}
	word := text[:n]
	if !plainWord(word) && !jsontext.Value(word).IsValid() || n == len(text) && r.depth > 0 { // it may have been cut short
		if r.refuse(); r.err != nil {
			return nil
		}
	}
	r.advance(r.start+n, ',')
	return word
}

var endsWord = [256]bool{',': true, '}': true, ']': true, ' ': true, '\t': true, '\r': true, '\n': true}

// plainWord reports a literal, or a number with no exponent.
func plainWord(word []byte) bool {
	switch string(word) {
	case "true", "false", "null":
		return true
	}
	if word[0] == '-' {
		word = word[1:]
	}
	whole := digits(word)
	fraction := word[whole:]
	return (whole == 1 || whole > 1 && word[0] != '0') &&
		(len(fraction) == 0 || len(fraction) > 1 && fraction[0] == '.' && digits(fraction[1:]) == len(fraction)-1)
}

// digits counts those that b starts with.
func digits(b []byte) (n int) {
	for n < len(b) && '0' <= b[n] && b[n] <= '9' {
		n++
	}
	return n
}

// quoted reads the string that Kind has found. Its content is valid until the next read.
func (r *Reader) quoted(separator byte) []byte {
	end, plain := r.stringEnd()
	token := r.text[r.start:end]
	if r.verbatim = plain || bytes.IndexByte(token, '\\') < 0 && jsontext.Value(token).IsValid(); r.verbatim {
		r.advance(end, separator)
		return token[1 : len(token)-1]
	}
	var err error
	if r.unquoted, err = jsontext.AppendUnquote(r.unquoted[:0], token); err != nil {
		if r.doubt(end); r.err != nil {
			return nil
		}
	}
	r.advance(end, separator)
	return r.unquoted
}

// skipQuoted is quoted, with no copy of the content.
func (r *Reader) skipQuoted() {
	end, plain := r.stringEnd()
	if !plain && !r.checked && !jsontext.Value(r.text[r.start:end]).IsValid() {
		r.doubt(end)
	}
	if r.err == nil {
		r.advance(end, ',')
	}
}

// stringEnd finds the end of the string that Kind has found, or else of the text. A
// plain string is printable ASCII with no escapes.
func (r *Reader) stringEnd() (end int, plain bool) {
	text, start := r.text, r.start+1
	// Most strings end within a few words, sooner than a call would return.
	for i := start; i < start+short && i+8 <= len(text); i += 8 {
		if found := unplain(binary.LittleEndian.Uint64(text[i:])); found != 0 {
			if i += bits.TrailingZeros64(found) / 8; text[i] == '"' {
				return i + 1, true
			}
			break
		}
	}
	for end = start; ; {
		n := bytes.IndexByte(text[end:], '"')
		if n < 0 {
			return len(text), false
		}
		piece := text[end : end+n]
		plain = end == start && bytes.IndexByte(piece, '\\') < 0 && ascii.ValidPrint(piece)
		if end += n + 1; plain || (n-len(bytes.TrimRight(piece, `\`)))%2 == 0 { // the quote isn't escaped
			return end, plain
		}
	}
}

const short = 48

// unplain marks the first of eight bytes that is a quote, a backslash, a control
// character or beyond ASCII, by its top bit. It may mark later ones too.
func unplain(word uint64) uint64 {
	const each = 0x0101010101010101
	return (word | (word - each*' ') | ((word ^ each*'"') - each) | ((word ^ each*'\\') - each)) & (each * 0x80)
}
