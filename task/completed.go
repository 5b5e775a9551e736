package task

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/opaque"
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

// Parts returns the parts of the artifacts or, without any, of the message.
func (c *Completed) Parts() []*a2a.Part { return c.view().Copies.Parts(c.judged().Parts()) }

// Evidence says who vouches for the result, and how far.
func (c *Completed) Evidence() trust.Evidence {
	g := c.judged().Grounds()
	if g.Card == nil {
		return trust.Evidence{}
	}
	e := trust.Evidence{Assurance: trust.Assurance(g.Card.Level()), JudgedAt: g.JudgedAt}
	if e.Provenance = trust.Provenance(g.Card.Provenance); g.Seal != nil {
		e.Issuer, e.KeyID, e.Chain = g.Key.Issuer, g.Key.ID, slices.Clone(g.Key.Chain().Fingerprints)
		e.SealHash, e.SealedAt, e.RequestsUnknown = g.Seal.Hash(), g.Seal.SealedAt, g.RequestsUnknown
	}
	return e
}

// Text returns the text of Parts, with a line break between artifacts. Progress
// messages are never a part of it.
func (c *Completed) Text() string {
	artifacts := c.judged().Artifacts()
	if len(artifacts) == 0 {
		return Text(c.judged().Message())
	}
	var pieces []string
	for _, a := range artifacts {
		start := len(pieces)
		pieces = appendText(pieces, a.Parts)
		if !c.view().Pieces && start > 0 && len(pieces) > start && needsBreak(pieces[start-1], pieces[start]) {
			pieces[start-1] += "\n"
		}
	}
	return strings.Join(pieces, "")
}

func needsBreak(before, after string) bool {
	const space = " \t\r\n"
	return !strings.ContainsAny(before[len(before)-1:], space) && !strings.ContainsAny(after[:1], space)
}

func appendText(pieces []string, parts []*a2a.Part) []string {
	for _, p := range parts {
		if text := p.Text(); text != "" {
			pieces = append(pieces, text)
		}
	}
	return pieces
}

// Text returns the text of a message, which may be nil.
func Text(m *a2a.Message) string {
	if m == nil {
		return ""
	}
	return strings.Join(appendText(nil, m.Parts), "")
}

// Decode stores the result's first data part in v, as encoding/json would, and
// takes 4.0 for an integer. A result with no data part is read as JSON text.
func (c *Completed) Decode(v any) error {
	for _, p := range c.judged().Parts() {
		if data, ok := p.Content.(a2a.Data); ok {
			return jsonval.Into(data.Value, v)
		}
	}
	value, err := jsonval.Parse([]byte(c.Text()), trust.Limits{}.WithDefaults().JSONDepth)
	if err != nil {
		return fmt.Errorf("expected a data part or JSON text in the result, found %.60q: %w", c.Text(), err)
	}
	return jsonval.Into(value, v)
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

// Forward returns the result's parts for the next agent's request. Each names
// the seal that it came under, so that receipts prove what was made from what.
// If the caller has changed a file's bytes, none does.
func (v *Verified) Forward() []*a2a.Part {
	if v.changed() != nil {
		return receipt.WithSource("", v.Parts()...)
	}
	return receipt.WithSource(v.Evidence().SealHash, v.Parts()...)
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
