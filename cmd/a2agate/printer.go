package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/a2agate/a2agate/internal/limit"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/opaque"
	taskview "github.com/a2agate/a2agate/internal/view"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// view holds the flags that say how a task is shown.
type view struct {
	stream, unverified, verbose, fail bool
	// chat leaves out headings, ids and states, and labels all live text as unverified.
	chat    bool
	history int // less than zero unless given
	receipt receiptFlags
}

func addViewFlags(cmd *cobra.Command) *view {
	v, f := &view{history: -1}, cmd.Flags()
	f.BoolVar(&v.stream, "stream", false, "print events as they arrive; with -o json, one a line")
	f.BoolVar(&v.unverified, "unverified-chunks", false, "show a signing agent's content before it has been verified")
	f.BoolVar(&v.verbose, "verbose", false, "in text, show each part by itself, with metadata and history")
	return v
}

func (v *view) addOutcomeFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&v.fail, "fail", false, "exit 1 if the task is failed, rejected or canceled")
	v.receipt.addFlags(cmd.Flags())
	v.addHistoryFlag(cmd)
}

func (v *view) addHistoryFlag(cmd *cobra.Command) {
	cmd.Flags().Var(count{&v.history, 0}, "history", "include this many of the latest messages")
	cmd.Flag("history").DefValue = "0"
}

// call is [connection.call] for a command that prints tasks.
func (v *view) call(cmd *cobra.Command, c *connection, work func(*printer) error) error {
	return c.call(cmd, func(s *session) error { return v.withPrinter(s, cmd.OutOrStdout(), work) })
}

// withPrinter gives work a printer whose text goes to out, and records which outcomes it has shown.
func (v *view) withPrinter(s *session, out io.Writer, work func(*printer) error) error {
	p := &printer{session: s, view: v, text: newTextWriter(out)}
	err := cmp.Or(work(p), p.text.finish())
	if f, _ := errors.AsType[*failure](err); err == nil || f != nil && f.shown {
		for _, r := range p.answered {
			r.markShown()
		}
	}
	return err
}

// printer prints the tasks of one session.
type printer struct {
	*session
	*view
	text *textWriter
	line []byte // the last line of JSON, kept for its capacity
	// wrapped puts a task under "task", as a SendMessageResponse or a
	// StreamResponse has it.
	wrapped bool
	// displayed says that the text so far holds all of the artifacts.
	displayed bool
	live      *liveText // nil unless --stream has shown text

	unsavedWarning sync.Once
	// answered has the records whose last reply's outcome is in what this run prints.
	answered   []*taskRecord
	answeredMu sync.Mutex
}

func (p *printer) callOptions() (options []client.CallOption) {
	if p.history >= 0 {
		options = append(options, client.WithHistoryLength(p.history))
	}
	if p.stream && p.showsUnverified() {
		options = append(options, client.WithUnverifiedChunks())
	}
	if p.receipt.path != "" {
		options = append(options, client.Require(trust.VerifyArtifacts))
	}
	return options
}

// showsUnverified reports whether content may be shown that has not passed the gate.
func (p *printer) showsUnverified() bool { return p.unverified || !p.signs() }

func refusalOf(s task.Snapshot) *trust.Error {
	refusal, _ := errors.AsType[*trust.Error](s.Err())
	return refusal
}

// conclude prints a task as the command's result, unless reading it met err, and
// returns what its exit status should tell.
func (p *printer) conclude(s task.Snapshot, err error) error {
	if err != nil {
		return err
	}
	p.taskID = s.ID()
	refusal := refusalOf(s)
	if refusal != nil && (s.ID() == "" || viewOf(s).Direct || !refusal.Code.Refusal()) {
		return refusal
	}
	// The receipt comes first, since a reader that closes the pipe ends the process.
	unsaved := p.receipt.write(s)
	if err := p.print(p.shown(s), s); err != nil {
		return err
	}
	switch state := s.State(); {
	case refusal != nil:
		return alreadyShown(p.cmd, refusal)
	case s.Err() != nil && p.fail:
		return alreadyShown(p.cmd, fail(codeTaskFailed, s.Err(), ""))
	case s.Err() != nil && p.cmd.Name() != "cancel":
		p.warnf("%v", s.Err())
	case state.Interrupted() && wantsJSON(p.cmd): // the text form has said so
		p.warnf("task %.200q is %v: %s", s.ID(), state, p.nextStep(s))
	}
	if unsaved != nil {
		return alreadyShown(p.cmd, unsaved)
	}
	return nil
}

// nextStep returns the command that goes on with a task, if there is one.
func (p *printer) nextStep(s task.Snapshot) string {
	switch state := s.State(); {
	case state.Terminal():
		return ""
	case state == task.StateInputRequired:
		return p.commandLine("send --task-id", s.ID()) + " --text REPLY"
	}
	return p.commandLine("task get --wait", s.ID())
}

// shown returns a task or a direct reply as it may be printed: with this
// command's verdict and no other.
func (p *printer) shown(s task.Snapshot) a2a.Event {
	s = forPrinting(s)
	v, form := viewOf(s), s.A2A()
	if t, isTask := form.(*a2a.Task); isTask && s.Result() == nil && !p.showsUnverified() && len(t.Artifacts) > 0 {
		p.warnf("task %.200q has artifacts that no seal covers; --unverified-chunks shows them", s.ID())
	}
	shown := v.Shown(form, taskview.Show{Unverified: p.unverified, History: p.history > 0})
	if t, isTask := shown.(*a2a.Task); isTask && p.history > 0 && len(t.History) < len(s.Unverified().History) {
		p.warnf("no seal covers a task's history, so a verified result is printed without it")
	}
	return shown
}

func viewOf(s task.Snapshot) taskview.Task { return opaque.Open(opaque.Value[taskview.Task](s)) }

// questionVerdict returns the library's verdict on a task that asks, and nil for any other.
func questionVerdict(s task.Snapshot) (verdict map[string]any) {
	if s.State().Interrupted() {
		verdict, _ = s.A2A().Meta()[task.VerdictKey].(map[string]any)
	}
	return verdict
}

// forPrinting spares parsing a task's data only to write it again.
func forPrinting(s task.Snapshot) task.Snapshot {
	return task.Snapshot(taskview.ForPrinting(opaque.Value[taskview.Task](s)))
}

func onlyVerdict(metadata map[string]any) map[string]any {
	return map[string]any{task.VerdictKey: metadata[task.VerdictKey]}
}

func (p *printer) print(result a2a.Event, s task.Snapshot) error {
	if s = forPrinting(s); !wantsJSON(p.cmd) {
		p.progress.stop()
		p.renderResult(result, s)
		return p.text.finish()
	}
	return p.writeLine(taskview.AppendJSON(p.room(s), result, p.wrapped))
}

// room returns an empty line that a task's text and files fit in, so that a large
// one isn't copied again and again as the line grows.
func (p *printer) room(s task.Snapshot) []byte {
	result, n := viewOf(s).Result, 0
	if result == nil {
		return p.line[:0]
	}
	for _, part := range opaque.Open(*result).Judged.Parts() {
		if part != nil {
			n += 64 + len(part.Text()) + len(part.Raw())/3*4
		}
	}
	return slices.Grow(limit.Borrow().B, n+n/16+4096) // most likely the reply's buffer, whose pages are in memory already
}

func (p *printer) writeLine(line []byte, err error) error {
	if p.line = line; err != nil {
		return fmt.Errorf("writing JSON: %w", err)
	}
	return writeJSONLine(p.stdout(), line)
}
