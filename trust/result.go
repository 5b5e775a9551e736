package trust

import (
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
)

// Result is content that has passed the gate. Only [Judge] makes one, and the
// zero value holds nothing and has no assurance. Its methods return the very
// content that was hashed, not copies.
type Result struct {
	taskID    a2a.TaskID
	contextID string
	artifacts []*a2a.Artifact
	message   *a2a.Message
	direct    bool

	card     *Card
	sent     Sent
	judgedAt time.Time
	seal     *seal // nil where it was waived
	key      *signingKey

	requestsUnknown bool
}

// Evidence is why a result was accepted. Below [VerifyArtifacts] it has only
// Assurance, Provenance and JudgedAt.
type Evidence struct {
	Assurance Assurance
	Provenance
	Issuer, KeyID      string
	Chain              []string // the links' fingerprints, leaf first
	SealHash           string   // the digest of the seal, which names this result in a lineage
	SealedAt, JudgedAt time.Time
	// RequestsUnknown reports that the task began elsewhere, and that the result
	// answers requests that this client never saw. The agent sealed it, but
	// nothing shows that the agent was asked what you think.
	RequestsUnknown bool
}

func (g *gate) result() *Result {
	r := &Result{
		taskID: g.claim.TaskID, contextID: g.claim.ContextID, artifacts: g.artifacts, message: g.claim.Message, direct: g.claim.Direct,
		card: g.card, sent: g.sent, judgedAt: g.now, seal: g.seal, key: g.key, requestsUnknown: g.requestsUnknown,
	}
	if m := r.message; m != nil {
		// A copy, since the claim's metadata may be this message's own.
		r.message = new(*m)
		digest.StripMessage(r.message)
		if g.seal != nil { // no digest covers these, so they are the seal's or nothing
			r.message.Role, r.message.ReferenceTasks = a2a.MessageRoleAgent, nil
			r.message.TaskID, r.message.ContextID = r.taskID, r.contextID
		}
	}
	return r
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

// Parts returns the artifacts' parts or, where there are none, the message's.
func (r *Result) Parts() []*a2a.Part { return partsOf(r.artifacts, r.message) }

func partsOf(artifacts []*a2a.Artifact, message *a2a.Message) []*a2a.Part {
	var parts []*a2a.Part
	for _, artifact := range artifacts {
		parts = append(parts, artifact.Parts...)
	}
	if len(parts) == 0 && message != nil {
		return slices.Clone(message.Parts)
	}
	return parts
}

// Evidence returns why the result was accepted.
func (r *Result) Evidence() Evidence {
	if r.card == nil {
		return Evidence{}
	}
	e := Evidence{Assurance: r.card.Assurance(), Provenance: r.card.provenance, JudgedAt: r.judgedAt}
	if r.seal != nil {
		e.Issuer, e.KeyID, e.Chain = r.key.issuer, r.key.id, slices.Clone(r.key.chain().fingerprints)
		e.SealHash, e.SealedAt, e.RequestsUnknown = r.seal.hash(), r.seal.createdAt, r.requestsUnknown
	}
	return e
}

func (s *seal) hash() string { return digest.Bytes([]byte(s.compact)) }
