package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/a2agate/a2agate/internal/printable"
)

// textWriter writes the specification's text form: "Label: value" fields, and
// blocks. Values may be hostile. An error in writing is Flush's.
type textWriter struct {
	*bufio.Writer
	inBlock, inLine bool
	label           string // of the last block
	blocks          int    // how many have begun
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
	w.inBlock, w.label, w.blocks = true, label, w.blocks+1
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

// oneLine spells out line breaks and control characters.
func oneLine(s string) string { return printable.Line(s) }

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
	for i := bytes.IndexFunc(text, printable.Steers); i >= 0; i = bytes.IndexFunc(text, printable.Steers) {
		r, size := utf8.DecodeRune(text[i:])
		out, text = fmt.Appendf(append(out, text[:i]...), `\u%04x`, r), text[i+size:]
	}
	if out == nil {
		return text
	}
	return append(out, text...)
}

func warnf(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln("Warning:", oneLine(fmt.Sprintf(format, args...)))
}

// progress keeps one line on a terminal up to date, once a wait has grown long.
// Until it is started, it shows nothing.
type progress struct {
	mu       sync.Mutex
	terminal *os.File
	began    time.Time
	timer    *time.Timer // nil unless it is running
	text     string
	drawn    bool
}

const (
	progressDelay = 700 * time.Millisecond
	progressTick  = 200 * time.Millisecond
	eraseLine     = "\r\x1b[K"
)

// start does nothing unless w is a terminal that can erase a line.
func (p *progress) start(w io.Writer, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isTerminal(w) && os.Getenv("TERM") != "dumb" {
		p.terminal, p.began, p.text = w.(*os.File), time.Now(), text
		p.timer = time.AfterFunc(progressDelay, p.draw)
	}
}

func (p *progress) setf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text = fmt.Sprintf(format, args...)
}

func (p *progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	width, _, err := term.GetSize(int(p.terminal.Fd()))
	if err != nil || width == 0 {
		width = 80
	}
	// A line that wraps can't be erased. No character is wider than it has bytes.
	line := fmt.Sprintf("[%v] %s", time.Since(p.began).Round(time.Second), oneLine(p.text))
	fmt.Fprint(p.terminal, eraseLine, strings.ToValidUTF8(line[:min(len(line), width-1)], ""))
	p.drawn = true
	p.timer.Reset(progressTick)
}

// erase makes room for other text, until the next tick.
func (p *progress) erase() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drawn {
		fmt.Fprint(p.terminal, eraseLine)
	}
	p.drawn = false
}

// stop erases the line until the next start. It may be called more than once.
func (p *progress) stop() {
	p.mu.Lock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
	p.mu.Unlock()
	p.erase()
}
