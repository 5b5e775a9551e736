package task

import (
	"cmp"
	"errors"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/trust/receipt"
	"github.com/a2agate/a2agate/internal/view"
	"github.com/a2agate/a2agate/trust"
)

// Completed is a result that has passed the gate, at the assurance that its
// Evidence gives. Only the gate makes one, and the zero value holds nothing.
// Its methods return the caller's own copies, which share only a file's bytes.
// Each call builds its data's values anew; [Completed.Decode] needs none.
type Completed opaque.Value[view.Result]

func (c *Completed) view() view.Result {
	if c == nil {
		return view.Result{}
	}
	return opaque.Open(opaque.Value[view.Result](*c))
}

func (c *Completed) judged() *gate.Result { return cmp.Or(c.view().Judged, &noResult) }

var noResult gate.Result

// ID returns the task's id. A direct reply may have none.
func (c *Completed) ID() a2a.TaskID { return c.judged().TaskID() }

// ContextID returns the id to put in a message that continues the conversation.
func (c *Completed) ContextID() string { return c.judged().ContextID() }

// Artifacts returns the result's artifacts.
func (c *Completed) Artifacts() []*a2a.Artifact {
	return clone.Each(c.judged().Artifacts(), c.view().Copies.Artifact)
}

// Message returns the final status message or the direct reply, if any.
func (c *Completed) Message() *a2a.Message { return c.view().Copies.Message(c.judged().Message()) }

// Direct reports whether the agent replied with a message, and ran no task.
func (c *Completed) Direct() bool { return c.judged().Direct() }

// Parts returns all the parts of the artifacts or, without any, of the message, thoughts included.
func (c *Completed) Parts() []*a2a.Part { return c.view().Copies.Parts(c.judged().Parts()) }

// AnswerParts returns the parts that Text and Render draw on: without thoughts, calls of tools or repeated drafts.
func (c *Completed) AnswerParts() []*a2a.Part { return c.view().Copies.Parts(c.answer().Parts()) }

// Evidence says who vouches for the result, and how far.
func (c *Completed) Evidence() trust.Evidence {
	g := c.judged().Grounds()
	if g.Card == nil {
		return trust.Evidence{}
	}
	e := trust.Evidence{Assurance: trust.Assurance(g.Card.Level()), JudgedAt: g.JudgedAt}
	e.Preview.Level, e.Preview.Result, e.Preview.Message = trust.Assurance(g.Preview.Level), g.Preview.Result, g.Preview.Message
	if e.Provenance = trust.Provenance(g.Card.Provenance); g.Seal != nil {
		e.Issuer, e.KeyID, e.Chain = g.Key.Issuer, g.Key.ID, slices.Clone(g.Key.Chain().Fingerprints)
		e.SealHash, e.SealedAt, e.RequestsUnknown = g.Seal.Hash(), g.Seal.SealedAt, g.RequestsUnknown
	}
	return e
}

func (c *Completed) answer() answer.Answer {
	return answer.Of(c.judged().Artifacts(), c.judged().Message(), c.view().Pieces)
}

// Text returns the answer's text, whole and once: that of the artifacts or, where they have none,
// of the message. It leaves out what a framework marks as a thought or a call of a tool.
func (c *Completed) Text() string { return c.answer().Text() }

// Render returns the whole answer for a person or a model: the message, the text,
// data as JSON, and files by name. It leaves out what Text does.
func (c *Completed) Render() string { return c.answer().Render() }

// Text returns the text of a message, which may be nil, less its thoughts and calls of tools.
// A question that is only a call for its caller to answer is given as JSON.
func Text(m *a2a.Message) string { return answer.Text(m) }

// Decode stores in v the first value of the answer that suits it, as encoding/json would, and
// takes 4.0 for an integer. It tries each data part, then the text as JSON, then each Markdown
// fence in the text. An object none of whose members is a field of v's struct doesn't suit.
func (c *Completed) Decode(v any) error {
	return c.answer().Decode(v, check.Limits{}.WithDefaults().JSONDepth)
}

// Verified is a result whose seal verified. A function that must have verified
// content takes one, so that a waived result doesn't compile there. The zero
// value holds nothing.
type Verified struct {
	completed
}

// completed lends Verified its methods under a name that no caller can assign to.
type completed = Completed

// Verified returns the result as a verified one, or an ASSURANCE_TOO_LOW error
// where the policy waived its seal. It is a DIGEST_MISMATCH error once the caller
// has changed the bytes of one of the result's files.
func (c *Completed) Verified() (*Verified, error) {
	e := c.Evidence()
	if e.Assurance != trust.VerifyArtifacts {
		return nil, &trust.Error{
			Code: trust.AssuranceTooLow, Agent: e.Agent, TaskID: c.ID(), Message: "the result is not verified",
			Expected: string(trust.VerifyArtifacts), Found: string(e.Assurance), Hint: `set "verify: artifacts" for this agent`,
		}
	}
	if err := c.changed(); err != nil {
		return nil, err
	}
	return &Verified{*c}, nil
}

func (c *Completed) changed() error {
	if c.judged().Intact() {
		return nil
	}
	return &trust.Error{
		Code: trust.DigestMismatch, Agent: c.Evidence().Agent, TaskID: c.ID(),
		Message: "a file in the result was changed after its verdict", Hint: "change a copy of its bytes",
	}
}

// Forward returns the answer's parts for the next agent's request. Each names
// the seal that it came under, so that receipts prove what was made from what.
// If the caller has changed a file's bytes, none does.
func (v *Verified) Forward() []*a2a.Part {
	parts := v.AnswerParts()
	if v.changed() != nil {
		return receipt.WithSource("", parts...)
	}
	return receipt.WithSource(v.Evidence().SealHash, parts...)
}

// Receipt returns a file from which the verdict can be checked again, offline.
func (v *Verified) Receipt(options trust.ReceiptOptions) ([]byte, error) {
	if v.view().Judged == nil {
		return nil, errors.New("only the gate makes a result that has a receipt")
	}
	if err := v.changed(); err != nil {
		return nil, err
	}
	return receipt.Write(v.judged(), options.DigestsOnly, options.Countersigner)
}
