package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// lineReader gives a chat its messages, and io.EOF after the last. With asking, the line is to be a reply.
type lineReader interface {
	readLine(ctx context.Context, asking bool) (string, error)
}

func newLineReader(cmd *cobra.Command, maxBytes int64) lineReader {
	in, out := cmd.InOrStdin(), cmd.ErrOrStderr()
	if isTerminal(in) && isTerminal(out) && os.Getenv("TERM") != "dumb" {
		return &editor{in: in.(*os.File), out: out.(*os.File)}
	}
	lines := plainLines{Scanner: bufio.NewScanner(in), prompts: io.Discard}
	if lines.Buffer(nil, int(maxBytes)); isTerminal(in) {
		lines.prompts = out
	}
	return lines
}

func promptFor(asking bool) string {
	if asking {
		return "reply> "
	}
	return "> "
}

// plainLines reads a pipe, a file, or a terminal on which nothing can be drawn.
type plainLines struct {
	*bufio.Scanner
	prompts io.Writer
}

func (l plainLines) readLine(ctx context.Context, asking bool) (string, error) {
	fmt.Fprint(l.prompts, promptFor(asking))
	scanned := make(chan bool, 1)
	go func() { scanned <- l.Scan() }()
	select {
	case <-ctx.Done(): // which ends the chat, so there is no further Scan
		return "", ctx.Err()
	case more := <-scanned:
		if !more {
			return "", cmp.Or(l.Err(), io.EOF)
		}
	}
	if !utf8.Valid(l.Bytes()) {
		return "", usagef("standard input isn't UTF-8 text: save it as that")
	}
	return strings.TrimPrefix(l.Text(), "\uFEFF"), nil
}

// editor reads lines with term.Terminal's editing and history. The terminal is raw only
// at a prompt, so that during an answer Ctrl-C is a signal, as in any command.
type editor struct {
	in, out *os.File
	typed   chan []byte // nil unless a read is under way
	pending []byte
	history term.History

	ctx      context.Context // of the line being read
	line     []byte          // the last few bytes that were typed at this prompt
	pasting  bool
	pasted   bool
	previous byte
}

const (
	ctrlC, ctrlD         = 3, 4
	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
	// pastedBreak stands for a line break in a paste, which would otherwise send each line as a message.
	pastedBreak = "\u2424"
	// maxTyped is where term.Terminal stops taking keys, other than those of a paste.
	maxTyped = 4096
)

var errLineCut = fail(codeUsage, fmt.Errorf("the line was cut at %d characters, and nothing was sent", maxTyped), "use send for long text")

// listen has one read of the terminal under way, whose keys are nil if the terminal is lost.
func (e *editor) listen() <-chan []byte {
	if e.typed == nil {
		e.typed = make(chan []byte, 1)
		go func(typed chan<- []byte) {
			keys := make([]byte, 4096)
			switch n, err := e.in.Read(keys); {
			case errors.Is(err, io.EOF) && isTerminal(e.in): // Ctrl-D during an answer
				typed <- []byte{ctrlD}
			case err != nil:
				typed <- nil
			default:
				typed <- keys[:n]
			}
		}(e.typed)
	}
	return e.typed
}

func (e *editor) readLine(ctx context.Context, asking bool) (string, error) {
	before, err := term.MakeRaw(int(e.in.Fd()))
	if err != nil {
		return "", err
	}
	defer e.listen()                           // only a read that begins once the terminal is restored is told of a Ctrl-D
	defer term.Restore(int(e.in.Fd()), before) //nolint:errcheck // a terminal that is gone needs no restoring
	if asking {
		e.dropTypedAhead()
	}
	e.ctx, e.line, e.pasting, e.pasted = ctx, nil, false, false
	t := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{e, e.out}, promptFor(asking))
	if e.history == nil {
		e.history = t.History
	}
	t.History = e.history
	if width, height, err := term.GetSize(int(e.out.Fd())); err == nil && width > 0 {
		_ = t.SetSize(width, height) // it writes nothing before the prompt
	}
	t.SetBracketedPasteMode(true)
	defer t.SetBracketedPasteMode(false)
	line, err := t.ReadLine()
	switch {
	case errors.Is(err, term.ErrPasteIndicator):
	case err != nil && e.previous == ctrlC && len(e.line) > 1: // it drops what was typed
		fmt.Fprint(e.out, "^C\r\n")
		return "", nil
	case err != nil:
		fmt.Fprint(e.out, "\r\n")
		return "", err
	case !e.pasted && utf8.RuneCountInString(line) == maxTyped:
		return "", errLineCut
	}
	return strings.ReplaceAll(line, pastedBreak, "\n"), nil
}

// dropTypedAhead keeps what was typed before a question appeared from answering it.
func (e *editor) dropTypedAhead() {
	const quiet = 30 * time.Millisecond
	e.pending = nil
	for more := true; more; {
		select {
		case keys := <-e.listen():
			e.typed, more = nil, keys != nil
		case <-time.After(quiet):
			more = false
		}
	}
}

// Read gives term.Terminal no key beyond the one that ends a line.
func (e *editor) Read(p []byte) (int, error) {
	if len(e.pending) == 0 {
		select {
		case e.pending = <-e.listen():
			e.typed = nil
		case <-e.ctx.Done():
		}
		if len(e.pending) == 0 {
			return 0, io.EOF
		}
	}
	keys := p[:0]
	for ended := false; !ended && len(e.pending) > 0 && len(keys)+len(pastedBreak) <= len(p); {
		key := e.pending[0]
		switch isBreak := key == '\r' || key == '\n'; {
		case key == '\n' && e.previous == '\r':
		case isBreak && e.pasting:
			keys = append(keys, pastedBreak...)
		default:
			keys, ended = append(keys, key), !e.pasting && (isBreak || key == ctrlC)
		}
		e.pending, e.previous, e.line = e.pending[1:], key, append(e.line[max(len(e.line)+1-len(pasteStart), 0):], key)
		e.pasting = string(e.line) == pasteStart || e.pasting && string(e.line) != pasteEnd
		e.pasted = e.pasted || e.pasting
	}
	return len(keys), nil
}
