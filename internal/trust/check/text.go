package check

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/origin"
)

// Quote makes another party's text safe for a terminal or a log.
func Quote[T ~string](text T) string { return fmt.Sprintf("%.200q", string(text)) }

// Shown is a URL as a message may give it: a query is only hinted at.
func Shown(url string) string {
	if base := origin.WithoutQuery(url); base != url {
		return base + "?…"
	}
	return url
}

// QuoteURL is Quote for a URL.
func QuoteURL(url string) string { return Quote(Shown(url)) }

// Stamp writes a time for a message.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// ParseTime reads RFC 3339, and gives the zero time for an empty string.
func ParseTime(name, written string) (t time.Time, _ error) {
	if written != "" && t.UnmarshalText([]byte(strings.ToUpper(written))) != nil {
		return t, fmt.Errorf("expected %s as an RFC 3339 time with a zone, found %s", name, Quote(written))
	}
	return t, nil
}

// UTF8 obeys a byte order mark, and changes nothing without one.
func UTF8(file []byte) []byte {
	// The UTF-16 decoders replace what they can't read, so there is no error.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return text
}

// ParseJSON reads a file strictly, and gives a fault's line.
func ParseJSON(text []byte, maxDepth int) (any, error) {
	value, err := jsonval.Parse(text, maxDepth)
	if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		before := text[:min(int(fault.ByteOffset), len(text))]
		closes := len(before) < len(text) && (text[len(before)] == ']' || text[len(before)] == '}')
		if trimmed := bytes.TrimSpace(before); closes && bytes.HasSuffix(trimmed, []byte(",")) {
			before, err = before[:bytes.LastIndexByte(before, ',')], fmt.Errorf("a comma has nothing after it: %w", err)
		}
		err = fmt.Errorf("line %d: %w", bytes.Count(before, []byte("\n"))+1, err)
	}
	return value, err
}
