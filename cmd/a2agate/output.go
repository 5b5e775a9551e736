package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// textWriter writes the specification's text form: "Label: value" fields, and
// blocks. Values may be hostile. An error in writing is Flush's.
type textWriter struct {
	*bufio.Writer
	inBlock, inLine bool
}

func newTextWriter(w io.Writer) *textWriter {
	return &textWriter{Writer: bufio.NewWriterSize(w, 64<<10)}
}

// field writes one line, unless value is empty.
func (w *textWriter) field(label, value string) {
	if value != "" {
		w.line(label + ": " + value)
	}
}

func (w *textWriter) line(text string) {
	w.endBlock()
	w.put(oneLine(text), "\n")
}

func (w *textWriter) put(pieces ...string) {
	for _, piece := range pieces {
		_, _ = w.WriteString(piece)
	}
}

// block writes content of any number of lines.
func (w *textWriter) block(label, content string) {
	w.beginBlock(label)
	w.addToBlock(content)
	w.endBlock()
}

func (w *textWriter) beginBlock(label string) {
	w.line(label + ":")
	w.inBlock = true
}

// addToBlock indents each line, an empty one too, so that none can pass for a
// field or for the blank line that ends a block.
func (w *textWriter) addToBlock(content string) {
	for line := range strings.Lines(content) {
		if !w.inLine {
			w.put("  ")
		}
		if text, ended := strings.CutSuffix(line, "\n"); ended {
			w.put(oneLine(strings.TrimSuffix(text, "\r")), "\n")
			w.inLine = false
		} else {
			w.put(oneLine(text))
			w.inLine = true
		}
	}
}

func (w *textWriter) endBlock() {
	if w.inLine {
		w.put("\n")
	}
	if w.inBlock {
		w.put("\n")
	}
	w.inBlock, w.inLine = false, false
}

// finish ends any block, and flushes.
func (w *textWriter) finish() error {
	w.endBlock()
	return w.Flush()
}

// steers reports whether r can move a terminal's cursor, or reorder its text.
func steers(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\t' || r == 0x7f
	}
	return r <= 0x9f || r >= 0x2028 && r <= 0x202e || r >= 0x2066 && r <= 0x2069
}

// oneLine spells out line breaks and control characters, as Go would.
func oneLine(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return steers(r) || r == unicode.ReplacementChar }) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if steers(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// report prints value as JSON, or what render makes of it, as -o asks.
func report(cmd *cobra.Command, value any, render func(*textWriter)) error {
	if wantsJSON(cmd) {
		return writeJSON(cmd.OutOrStdout(), value)
	}
	w := newTextWriter(cmd.OutOrStdout())
	render(w)
	return w.finish()
}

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
