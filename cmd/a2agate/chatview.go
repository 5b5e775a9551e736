package main

import (
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// draftWriter writes a chat's live text, which on a terminal is faint as well as labelled.
type draftWriter struct {
	*session
	faint bool
}

func newDraftWriter(s *session) draftWriter {
	return draftWriter{s, isTerminal(s.cmd.OutOrStdout()) && os.Getenv("TERM") != "dumb" && os.Getenv("NO_COLOR") == ""}
}

// Write leaves the terminal's style as it was, unless text ends inside a character, whose rest follows at once.
func (w draftWriter) Write(text []byte) (int, error) {
	styled := string(text)
	if w.faint && len(text) > 0 && utf8.RuneStart(text[0]) {
		styled = "\x1b[2m" + styled
	}
	if last, size := utf8.DecodeLastRune(text); w.faint && (last != utf8.RuneError || size > 1) {
		styled += "\x1b[0m"
	}
	_, err := io.WriteString(w.stdout(), styled)
	return len(text), err
}

// renderTurn ends a chat's live text, and writes the outcome with its verdict.
func (p *printer) renderTurn(s task.Snapshot) error {
	done := s.Result()
	said := done.Render()
	repeats := done != nil && p.live.endsWith(said) && (p.text.blocks == 1 || !p.signs())
	if err := p.text.finish(); err != nil {
		return err
	}
	w, asked := newTextWriter(p.stdout()), answer.Render(s.Unverified().Message)
	switch state := s.State(); {
	case refusalOf(s) != nil && p.text.blocks > 0:
		w.field("Verdict", "REFUSED, so disregard the text above")
	case refusalOf(s) != nil:
		w.field("Verdict", "REFUSED")
	case repeats:
		w.field("Verdict", "the text above is "+verdictOn(done.Evidence()))
	case done != nil:
		w.block("Answer", said)
		w.field("Verdict", verdictOn(done.Evidence()))
	case s.QuestionVerified():
		w.block("Question", asked)
		w.field("Verdict", "the question is verified"+requestsNote(viewOf(s).RequestsUnknown))
	case state.Interrupted():
		w.block("Unverified question", asked)
		w.field("Verdict", "the question is not verified: no seal was checked")
	default:
		if asked != "" {
			w.block("Unverified message", asked)
		}
		w.field("State", stateName(state.A2A()))
	}
	w.field("Preview", previewOf(done.Evidence()))
	if s.State() == task.StateAuthRequired {
		w.field("Next", "authorize as the agent says, and then /wait or reply")
	}
	isFile := func(part *a2a.Part) bool { return part != nil && (part.Raw() != nil || part.URL() != "") }
	if !done.Direct() && slices.ContainsFunc(forPrinting(s).Result().Parts(), isFile) {
		w.field("Files", p.commandLine("task download", s.ID()))
	}
	if refusalOf(s) == nil { // whose error follows
		w.line("")
	}
	return w.finish()
}

// endsWith reports whether the last block on show is the text, and nothing else.
func (l *liveText) endsWith(text string) bool {
	return l != nil && l.isOpen(l.open) && l.text.label == l.blockLabel(answer.Said, "Text", true) &&
		strings.TrimRight(l.open.String(), "\r\n") == text
}

func verdictOn(e trust.Evidence) string {
	verdict := "not verified: " + assuranceName(e.Assurance)
	if e.Assurance == trust.VerifyArtifacts {
		verdict = "verified, signed by " + e.Issuer + requestsNote(e.RequestsUnknown)
	}
	if e.Relayed {
		verdict += "; the card was relayed by " + e.Peer
	}
	return verdict
}

func requestsNote(unknown bool) string {
	if unknown {
		return "; it may follow something other than what was sent"
	}
	return ""
}
