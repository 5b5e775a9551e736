package gate

import (
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/trust/admission"
	"github.com/a2agate/a2agate/internal/trust/check"
)

// Preview is what a higher level would have made of a result. It is a report, and nothing rests on it.
type Preview struct {
	Level   check.Level // empty where the entry previews nothing
	Result  string      // one of the two below, or a failure's code
	Message string
}

// A preview's results, besides the codes.
const (
	PreviewPassed    = "PASSED"
	PreviewNoVerdict = "NO_VERDICT"
)

// Fails reports whether the higher level would have refused.
func (p Preview) Fails() bool {
	return p.Result != "" && p.Result != PreviewPassed && p.Result != PreviewNoVerdict
}

// Previewed is what the client would know of a task at the artifacts level. Below it, no request has a digest.
type Previewed struct {
	Sent Sent
	// Question is what came of a question that didn't pass, and is zero if all did.
	Question Preview
}

// NotePreview adds a preview to the grounds of a result that nobody else holds yet.
func (r *Result) NotePreview(p Preview) { r.grounds.Preview = p }

// Rehearse runs the gate's steps for a preview. Its verdict never has a Result, and the claim is left as it was.
func Rehearse(card *admission.Card, claim Claim, sent Sent, now time.Time) Verdict {
	g := &gate{claim: claim.unedited()}
	if g.Grounds = (Grounds{Card: card, Sent: sent, JudgedAt: now}); sent.Previewed != nil {
		g.Sent = sent.Previewed.Sent
	}
	g.Failure = g.decide()
	return g.Verdict
}

// Edits is what a client changed to find the answer in a claim, as it does only below the artifacts level.
type Edits struct {
	// Composed says that the message was put together from all that the agent said. Final is the one that it sent.
	Composed bool
	Final    *a2a.Message
	// Metadata is that which each artifact had, before it was marked as a question.
	Metadata map[a2a.ArtifactID]map[string]any
}

// unedited returns the claim as the agent made it.
func (c Claim) unedited() Claim {
	if c.Edits.Composed {
		c.Message = c.Edits.Final
	}
	if len(c.Edits.Metadata) == 0 {
		return c
	}
	artifacts := clone.Each(c.Artifacts.Artifacts(), clone.Shallow.Artifact)
	for _, artifact := range artifacts {
		if own, marked := c.Edits.Metadata[artifact.ID]; marked {
			artifact.Metadata = own
		}
	}
	c.Artifacts = new(digest.Assembly)
	c.Artifacts.Snapshot(artifacts)
	return c
}
