package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// stateName is the CLI specification's short form, such as INPUT_REQUIRED.
func stateName(state a2a.TaskState) string { return strings.TrimPrefix(state.String(), "TASK_STATE_") }

// unverifiedLabel marks a signing agent's content that no seal covers.
func (p *printer) unverifiedLabel(label string) string {
	if p.signs() {
		return "Unverified " + strings.ToLower(label)
	}
	return label
}

// renderResult writes the content first, so that the ids, the state and the
// verdict are what a terminal is left showing.
func (p *printer) renderResult(result a2a.Event, s task.Snapshot) {
	p.renderContent(result, s)
	p.renderState(s)
	p.text.field("Next", p.nextStep(s))
}

func (p *printer) renderContent(result a2a.Event, s task.Snapshot) {
	label := p.unverifiedLabel
	if s.Result() != nil {
		label = func(label string) string { return label }
	}
	switch r := result.(type) {
	case *a2a.Message:
		p.renderAnswer("", "Message", nil, r, s)
	case *a2a.Task:
		if p.verbose || p.history > 0 {
			for _, m := range r.History {
				p.renderMessage(p.unverifiedLabel("History"), m)
			}
		}
		messageLabel := label("Message")
		if s.QuestionVerified() {
			messageLabel = "Message"
		}
		p.renderAnswer(label("Artifact"), messageLabel, r.Artifacts, r.Status.Message, s)
		p.renderMetadata(r.Metadata)
	}
}

func (p *printer) renderState(s task.Snapshot) {
	w := p.text
	w.field("Task", string(s.ID()))
	w.field("Context", s.ContextID())
	if s.State() == task.StateUnjudged {
		w.field("State", "UNJUDGED")
	} else {
		w.field("State", stateName(s.State().A2A()))
	}
	if at := s.Unverified().Timestamp; at != nil && p.verbose {
		w.field("Updated", stamp(*at))
	}
	if refusal := refusalOf(s); refusal != nil {
		w.field("Refused", string(refusal.Code))
	}
	if s.QuestionVerified() {
		w.field("Question", "verified")
	} else if s.State().Interrupted() {
		w.field("Question", "unverified (no seal was checked)")
	}
	if questionVerdict(s)["requestsUnknown"] == true {
		w.field("Requests", "unknown (the question may follow something other than what was sent)")
	}
	if done := s.Result(); done != nil {
		e := done.Evidence()
		w.field("Assurance", assuranceName(e.Assurance))
		w.field("Preview", previewOf(e))
		w.field("Issuer", e.Issuer)
		w.field("Key", e.KeyID)
		if e.RequestsUnknown {
			w.field("Requests", "unknown (the result may answer something other than what was sent)")
		}
		renderProvenance(w, e.Provenance)
	}
}

// previewOf is empty where nothing was previewed.
func previewOf(e trust.Evidence) string {
	if e.Preview.Level == "" {
		return ""
	}
	return fmt.Sprintf("%s, not enforced: %s", e.Preview.Level, cmp.Or(e.Preview.Message, e.Preview.Result))
}

func assuranceName(level trust.Assurance) string {
	switch level {
	case trust.VerifyArtifacts:
		return "artifacts (verified)"
	case trust.VerifyCard:
		return "card (the card is signed; the result is unchecked)"
	}
	return "transport (no signature was checked)"
}

func renderProvenance(w *textWriter, from trust.Provenance) {
	w.field("Provider", from.Provider)
	w.field("Peer", from.Peer)
	if from.Relayed {
		w.field("Relayed", "true")
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (p *printer) renderMessage(label string, m *a2a.Message) {
	if m != nil {
		p.renderMessageHeading(label, m)
		p.renderParts(&a2a.Artifact{Parts: m.Parts, Metadata: m.Metadata}, false)
	}
}

func (p *printer) renderMessageHeading(label string, m *a2a.Message) {
	if p.chat {
		return
	}
	p.text.field(label, strings.ToLower(strings.TrimPrefix(cmp.Or(string(m.Role), "agent"), "ROLE_"))+" "+m.ID)
	p.renderMetadata(m.Metadata)
}

func (p *printer) renderArtifact(label string, a *a2a.Artifact) {
	p.renderArtifactHeading(label, a)
	p.renderParts(a, false)
}

func (p *printer) renderArtifactHeading(label string, a *a2a.Artifact) {
	if p.chat {
		return
	}
	p.text.field(label, cmp.Or(a.Name, string(a.ID), "unnamed"))
	p.text.field("Description", a.Description)
	p.renderMetadata(a.Metadata)
}

// renderParts writes an artifact's parts. With unverified, an aside's label says that no seal covers it.
func (p *printer) renderParts(a *a2a.Artifact, unverified bool) {
	for _, part := range a.Parts {
		if part != nil {
			p.renderPart(part, answer.RoleIn(part, a), unverified)
		}
	}
}

// renderPart joins text parts of one role that follow one another, and leaves their
// block open for the next chunk.
func (p *printer) renderPart(part *a2a.Part, role answer.Role, unverified bool) {
	w := p.text
	switch content := part.Content.(type) {
	case a2a.Text:
		if label := p.blockLabel(role, "Text", unverified); !w.inBlock || w.label != label || p.verbose {
			w.beginBlock(label)
		}
		w.addToBlock(string(content))
	case a2a.Raw:
		w.field(p.blockLabel(role, "File", unverified), fmt.Sprintf("%s, %d bytes", fileTitle(part), len(content)))
	case a2a.URL:
		w.field(p.blockLabel(role, "File", unverified), fmt.Sprintf("%s, at %s", fileTitle(part), content))
	default:
		w.block(p.blockLabel(role, "Data", unverified), string(indented(part.Data())))
	}
	if p.verbose {
		w.field("Media type", part.MediaType)
	}
	p.renderMetadata(part.Metadata)
}

func fileTitle(part *a2a.Part) string {
	return cmp.Or(part.Filename, "unnamed") + ", " + cmp.Or(part.MediaType, "of no stated type")
}

func (p *printer) renderMetadata(metadata map[string]any) {
	if p.verbose && len(metadata) > 0 {
		p.text.block("Metadata", string(indented(metadata)))
	}
}

// indented formats a value that was read from JSON, and so can be written as it.
func indented(value any) []byte {
	compact, _ := jsonval.Append(nil, value)
	var out bytes.Buffer
	_ = json.Indent(&out, compact, "", "  ")
	return out.Bytes()
}
