package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"
)

// writeJSON writes v on one line, as encoding/json would. It is for small
// values: tasks and messages go through package wire.
func writeJSON(w io.Writer, v any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	return writeJSONLine(w, bytes.TrimSpace(line.Bytes()))
}

// writeJSONLine writes a compact JSON text and a line break, in one piece.
func writeJSONLine(w io.Writer, text []byte) error {
	_, err := w.Write(append(escapeControls(text), '\n'))
	return err
}

// escapeControls escapes what JSON allows in a string and a terminal obeys.
func escapeControls(text []byte) []byte {
	// Each such character begins with one of these bytes, which are quick to seek.
	if bytes.IndexByte(text, 0x7f) < 0 && bytes.IndexByte(text, 0xc2) < 0 && bytes.IndexByte(text, 0xe2) < 0 {
		return text
	}
	var out []byte
	for i := bytes.IndexFunc(text, steers); i >= 0; i = bytes.IndexFunc(text, steers) {
		r, size := utf8.DecodeRune(text[i:])
		out, text = fmt.Appendf(append(out, text[:i]...), `\u%04x`, r), text[i+size:]
	}
	if out == nil {
		return text
	}
	return append(out, text...)
}

// orNull has a zero value written as null.
func orNull[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}
