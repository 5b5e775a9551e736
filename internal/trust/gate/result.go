package gate

import (
	"cmp"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/admission"
	"github.com/a2agate/a2agate/internal/trust/chain"
	"github.com/a2agate/a2agate/internal/trust/check"
)

// Verdict is the gate's answer: a Result, or else a Failure.
type Verdict struct {
	Grounds
	Result  *Result
	Failure *check.Failure
	// NeedsNewerCard says that the card lacks the seal's key or interface. The
	// failure stands only once the claim was judged under a newer one.
	NeedsNewerCard bool
}

// Grounds is what a verdict rests on.
type Grounds struct {
	Card            *admission.Card
	Sent            Sent
	JudgedAt        time.Time
	Seal            *Seal // nil where it was waived, or couldn't be read
	Key             *chain.Key
	OldQuestion     bool // it was asked before the last message ran
	RequestsUnknown bool // see trust.Evidence
	Preview         Preview
}

// Result is content that has passed the gate. Only the gate makes one, and the
// zero value holds nothing. Its methods return the very content that was hashed.
type Result struct {
	taskID    a2a.TaskID
	contextID string
	artifacts []*a2a.Artifact
	message   *a2a.Message
	direct    bool
	grounds   Grounds
}

func (g *gate) conclude(failure *check.Failure) Verdict {
	if g.Failure = failure; failure != nil {
		failure.Agent = g.Card.Provenance.Agent
		if g.Seal != nil {
			failure.KeyID = g.Seal.JWS.KeyID
		}
		return g.Verdict
	}
	r := &Result{g.claim.TaskID, g.claim.ContextID, g.artifacts, g.claim.Message, g.claim.Direct, g.Grounds}
	if g.Seal != nil { // a digest covers each number as a double
		r.artifacts, r.message = clone.Each(r.artifacts, clone.Rounded.Artifact), clone.Rounded.Message(r.message)
	}
	if m := r.message; m != nil {
		// A copy, since the claim's metadata may be this message's own.
		r.message = new(*m)
		digest.StripMessage(r.message)
		if g.Seal != nil { // no digest covers these, so they are the seal's or nothing
			r.message.Role, r.message.ReferenceTasks = a2a.MessageRoleAgent, nil
			r.message.TaskID, r.message.ContextID = r.taskID, r.contextID
		}
	}
	g.Result = r
	return g.Verdict
}

// Replay judges what a receipt records, but for [chain.Key.IsCleared], which its
// caller runs last. A verifier sent nothing, so the ids and the tenant are whatever
// the seal says. Without content it leaves out step 14, and the result is empty.
func Replay(card *admission.Card, seal string, content *Claim, firstSent, judgedAt time.Time) Verdict {
	g := &gate{claim: *cmp.Or(content, &Claim{})}
	g.Card, g.JudgedAt, g.claim.Metadata = card, judgedAt, map[string]any{profile.SealKey: seal}
	failure := g.sealParses()
	if failure == nil {
		g.claim.TaskID, g.claim.ContextID = a2a.TaskID(g.Seal.TaskID), g.Seal.ContextID
		g.Sent = Sent{Tenant: g.Seal.Tenant, First: firstSent, Joined: true}
		failure = g.verifySeal()
	}
	if failure == nil && content != nil {
		failure = g.contentIsSealed()
	}
	return g.conclude(failure)
}

// TaskID returns the task's id, which a direct reply may lack.
func (r *Result) TaskID() a2a.TaskID { return r.taskID }

// ContextID returns the id of the task's conversation.
func (r *Result) ContextID() string { return r.contextID }

// Artifacts returns the artifacts, in the seal's order where there is one.
func (r *Result) Artifacts() []*a2a.Artifact { return r.artifacts }

// Message returns the final status message or the direct reply, or nil.
func (r *Result) Message() *a2a.Message { return r.message }

// Direct reports whether the agent answered with a message and no task.
func (r *Result) Direct() bool { return r.direct }

// Grounds returns why the result was accepted.
func (r *Result) Grounds() Grounds { return r.grounds }

// Parts returns the artifacts' parts or, where there are none, the message's.
func (r *Result) Parts() []*a2a.Part { return PartsOf(r.artifacts, r.message) }

// PartsOf is [Result.Parts] for any content.
func PartsOf(artifacts []*a2a.Artifact, message *a2a.Message) []*a2a.Part {
	var parts []*a2a.Part
	for _, artifact := range artifacts {
		parts = append(parts, artifact.Parts...)
	}
	if len(parts) == 0 && message != nil {
		return slices.Clone(message.Parts)
	}
	return parts
}

// Intact reports whether the result is sealed, and still what was sealed. A file's
// bytes are all that a user can change, so only content with a file is hashed again.
func (r *Result) Intact() bool {
	seal := r.grounds.Seal
	if seal == nil {
		return false
	}
	for i, artifact := range r.artifacts {
		if slices.ContainsFunc(artifact.Parts, isFile) {
			if sum, _ := digest.Artifact(artifact); sum != seal.Artifacts[i].Digest {
				return false
			}
		}
	}
	if r.message == nil || !slices.ContainsFunc(r.message.Parts, isFile) {
		return true
	}
	sum, _ := digest.Message(r.message)
	return sum == seal.Message
}

func isFile(part *a2a.Part) bool { return len(part.Raw()) > 0 }
