package resolver

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/trust/admission"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/retry"
)

// previewPatience bounds each of a preview's admissions, and so how long one can hold up a result.
const previewPatience = 2 * time.Second

// preview is a card's admission at the level that its entry previews. It runs beside the calls, and
// shares with them no cached card or key, no retry budget and no error.
type preview struct {
	resolver *Resolver
	lookup   Lookup

	mu      sync.Mutex
	latest  *flight[*admission.Card] // nil if the resolver was closed
	renewed time.Time
}

// beginPreview returns nil for an entry that previews nothing.
func (r *Resolver) beginPreview(ctx context.Context, l Lookup, served []byte, serial uint64) *preview {
	if l.Route.Rule.Preview == nil {
		return nil
	}
	l.Route, l.Retry = new(*l.Route), attempt.New(retry.Config{Attempts: 1}, nil)
	l.Route.Rule = l.Route.Rule.Preview
	p := &preview{resolver: r, lookup: l}
	p.begin(ctx, func(ctx context.Context) (*admission.Card, error) { return p.admit(ctx, served, serial) })
	return p
}

func (p *preview) begin(ctx context.Context, admit func(context.Context) (*admission.Card, error)) {
	key := slotKey{scope: p.lookup.Scope, url: p.lookup.Route.URL, entry: p.lookup.Route.Rule.Fingerprint}
	p.latest, _ = p.resolver.previewFlights.join(context.WithoutCancel(ctx), key, func(ctx context.Context) (*admission.Card, error) {
		ctx, cancel := context.WithTimeout(ctx, previewPatience)
		defer cancel()
		return admit(ctx)
	})
}

func (p *preview) admit(ctx context.Context, served []byte, serial uint64) (*admission.Card, error) {
	if err := p.lookup.validate(); err != nil {
		return nil, err
	}
	card, err := p.resolver.admit(ctx, p.lookup, p.resolver.newAdmission(p.lookup, served), serial)
	if err != nil {
		return nil, err
	}
	p.resolver.recordNewest(p.lookup.Scope, card)
	return card, uncallable(card.Kept)
}

// card waits for the latest admission. If that is the outdated one, it first begins another, on
// a card of its own, unless it has just done so.
func (p *preview) card(ctx context.Context, outdated *admission.Card) (*admission.Card, error) {
	p.mu.Lock()
	if now := p.resolver.now(); outdated != nil && now.Sub(p.renewed) >= refetchSpacing {
		p.renewed = now
		p.begin(ctx, func(ctx context.Context) (*admission.Card, error) {
			serial := p.resolver.fetches.Add(1)
			doc, err := p.resolver.fetcher(p.lookup, nil, true).fetchCard(ctx, p.lookup)
			if err != nil {
				return nil, err
			}
			return p.admit(ctx, doc.body, serial)
		})
	}
	latest := p.latest
	p.mu.Unlock()
	if latest == nil {
		return nil, errClosed
	}
	select {
	case <-latest.done:
	case <-ctx.Done():
	}
	select {
	case <-latest.done:
		return latest.value, latest.err
	default:
		return nil, ctx.Err()
	}
}

// Rehearse previews a question, and writes an audit record of one that would have been refused.
func (c *Card) Rehearse(ctx context.Context, claim gate.Claim, sent gate.Sent) (found gate.Preview) {
	if c == nil || !c.PreviewsSeals() {
		return found
	}
	if found = c.preview.rehearse(ctx, claim, sent); found.Fails() {
		c.resolver.audit(ctx, questionWaived, func() record {
			r := c.record()
			r.taskID, r.contextID, r.preview = string(claim.TaskID), claim.ContextID, found
			return r
		})
	}
	return found
}

// judge says what would have become of a task whose result has passed at its entry's own level: its first failure.
func (p *preview) judge(ctx context.Context, claim gate.Claim, sent gate.Sent) gate.Preview {
	var question gate.Preview
	if sent.Previewed != nil {
		question = sent.Previewed.Question
	}
	if question.Fails() {
		return question
	}
	if found := p.rehearse(ctx, claim, sent); found.Fails() || question.Result == "" {
		return found
	}
	return question
}

func (p *preview) rehearse(ctx context.Context, claim gate.Claim, sent gate.Sent) gate.Preview {
	found := gate.Preview{Level: p.lookup.Route.Rule.Level, Result: gate.PreviewPassed}
	err := p.refusal(ctx, claim, sent)
	if err == nil {
		return found
	}
	found.Result, found.Message = gate.PreviewNoVerdict, public(err, p.lookup.Route.Agent).Error()
	if failure, ok := errors.AsType[*check.Failure](err); ok {
		found.Result = string(failure.Code)
	}
	if claim.Question != "" {
		found.Message += " (at a question)"
	}
	return found
}

func (p *preview) refusal(ctx context.Context, claim gate.Claim, sent gate.Sent) error {
	card, err := p.card(ctx, nil)
	if err == nil && !p.resolver.now().Before(card.Until) {
		card, err = p.card(ctx, card)
	}
	switch {
	case err != nil || card.Level() != check.Artifacts:
		return err
	case sent.Version03:
		return errors.New("the task ran in A2A 0.3, which can't carry a seal: to preview it, pin the version to 1.0")
	}
	verdict := gate.Rehearse(card, claim, sent, p.resolver.now())
	if verdict.NeedsNewerCard {
		if card, err = p.card(ctx, card); err != nil {
			return err
		}
		verdict = gate.Rehearse(card, claim, sent, p.resolver.now())
	}
	if verdict.Failure != nil {
		return verdict.Failure
	}
	return nil
}
