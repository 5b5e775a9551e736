package trust

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
)

// Claim is an agent's word that a task is complete, with what it delivered.
// [Judge] takes its content over.
type Claim struct {
	TaskID    a2a.TaskID
	ContextID string
	Artifacts *digest.Assembly
	Message   *a2a.Message   // the final status message, or a direct reply
	Direct    bool           // the agent answered with a message, not a task
	Metadata  map[string]any // of the completing event, which holds the seal
}

// Request is one message that the client sent. A send that was turned away is
// not one.
type Request struct {
	Digest    string
	Uncertain bool         // it may not have arrived
	Message   *a2a.Message // for receipts; nil after a resume
}

// Sent is what the client knows of a task without the agent's word.
type Sent struct {
	TaskID            a2a.TaskID
	ContextID, Tenant string
	Requests          []Request // oldest first
	First             time.Time // of this client's first send; zero if none
	Joined            bool      // the task began elsewhere
	Require           Assurance // the least that the caller accepts, if set
}

// CardFunc returns an agent's admitted card, as [Resolver.Card] does.
type CardFunc func(ctx context.Context, outdated *Card) (*Card, error)

// Judge is the gate, at all three levels. It uses the clock, skew and logger of
// the resolver that admitted the card, and writes one audit record a verdict.
//
// An error either matches [ErrNoVerdict] and wraps the reason, or is a refusal,
// an [*Error]. Test for ErrNoVerdict first, since the reason may be an *Error
// too: a card's refusal, [CRLUnusable] or [AssuranceTooLow].
func Judge(ctx context.Context, cards CardFunc, claim Claim, sent Sent) (*Result, error) {
	g := &gate{claim: claim, sent: sent}
	if err := g.getCard(ctx, cards, nil); err != nil {
		return nil, err
	}
	failure := g.decide()
	if g.cardIsBehind {
		if err := g.getCard(ctx, cards, g.card); err != nil {
			return nil, err
		}
		failure = g.decide()
	}
	switch {
	case failure == nil:
	case failure.Code == AssuranceTooLow, failure.Code == CRLUnusable: // our own policy's fault, which can be mended
		return nil, fmt.Errorf("%w: %w", ErrNoVerdict, g.name(failure))
	default:
		g.audit(ctx, taskRefused, failure.Code)
		return nil, g.name(failure)
	}
	if g.card.Assurance() == VerifyArtifacts {
		g.audit(ctx, taskVerified, "")
	} else {
		g.audit(ctx, taskWaived, "")
	}
	return g.result(), nil
}

// getCard leaves g with a card that is inside its window at g.now.
func (g *gate) getCard(ctx context.Context, cards CardFunc, outdated *Card) error {
	cause := errors.New("the card's window ended as soon as it was admitted")
	for range 2 {
		card, err := cards(ctx, outdated)
		if err == nil && !card.admitted() {
			err = errors.New("the card is not one that a resolver admitted")
		}
		if err != nil {
			cause = err
			break
		}
		if now := card.config.Now(); now.Before(card.until) {
			g.card, g.now = card, now
			return nil
		}
		outdated = card
	}
	return fmt.Errorf("%w on task %s, for want of a current card: %w", ErrNoVerdict, quote(g.claim.TaskID), cause)
}

func (g *gate) decide() *Error {
	g.seal, g.key, g.cardIsBehind = nil, nil, false
	switch level := g.card.Assurance(); {
	case !level.AtLeast(g.sent.Require):
		return &Error{Code: AssuranceTooLow, Message: "the agent's entry checks less than this call requires", Expected: quote(g.sent.Require), Found: quote(level), Hint: `raise the entry's "verify", or call another agent`}
	case level == VerifyArtifacts:
		return g.verify()
	}
	g.artifacts = g.claim.Artifacts.Artifacts()
	return nil
}

// name says whose task a refusal is about.
func (g *gate) name(refusal *Error) *Error {
	refusal.Agent, refusal.TaskID = g.card.provenance.Agent, g.claim.TaskID
	if g.seal != nil {
		refusal.KeyID = g.seal.kid
	}
	return refusal
}
