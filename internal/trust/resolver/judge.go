package resolver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/trust"
)

// CardFunc returns an agent's admitted card, as [Resolver.Card] does.
type CardFunc func(ctx context.Context, outdated *Card) (*Card, error)

// Judge gets a current card and runs the gate, once more if that asks for a newer
// card. It writes one audit record a verdict.
//
// An error either matches [trust.ErrNoVerdict] and wraps the reason, or is a
// refusal, a [*trust.Error]. Test for ErrNoVerdict first, since the reason may be
// a *trust.Error too: a card's refusal, CRLUnusable or AssuranceTooLow.
func Judge(ctx context.Context, cards CardFunc, claim gate.Claim, sent gate.Sent) (*gate.Result, error) {
	var card *Card
	var verdict gate.Verdict
	for range 2 {
		current, now, err := currentCard(ctx, cards, card)
		if err != nil {
			return nil, fmt.Errorf("%w on task %s, for want of a current card: %w", trust.ErrNoVerdict, check.Quote(claim.TaskID), err)
		}
		if card, verdict = current, gate.Judge(current.admitted, claim, sent, now); !verdict.NeedsNewerCard {
			break
		}
	}
	if verdict.Failure == nil {
		if card.preview != nil && claim.Question == "" {
			verdict.Preview = card.preview.judge(ctx, claim, sent)
			verdict.Result.NotePreview(verdict.Preview)
		}
		card.auditVerdict(ctx, claim, verdict)
		return verdict.Result, nil
	}
	refusal := Error(verdict.Failure)
	refusal.TaskID = claim.TaskID
	if refusal.Code == trust.AssuranceTooLow || refusal.Code == trust.CRLUnusable { // our own policy's fault, which can be mended
		return nil, fmt.Errorf("%w: %w", trust.ErrNoVerdict, refusal)
	}
	card.auditVerdict(ctx, claim, verdict)
	return nil, refusal
}

// currentCard returns a card, and a time that is inside its window.
func currentCard(ctx context.Context, cards CardFunc, outdated *Card) (_ *Card, now time.Time, _ error) {
	for range 2 {
		card, err := cards(ctx, outdated)
		if err != nil {
			return nil, now, err
		}
		if card == nil || card.resolver == nil {
			return nil, now, errors.New("the card is not one that a resolver admitted")
		}
		if now = card.resolver.now(); card.freshAt(now) {
			return card, now, nil
		}
		outdated = card
	}
	return nil, now, errors.New("the card's window ended as soon as it was admitted")
}
