package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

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
