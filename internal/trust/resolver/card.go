package resolver

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/admission"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/trust/policy"
	"github.com/a2agate/a2agate/trust"
)

// Card is an admitted card in a resolver's cache.
type Card struct {
	*trust.Card // what a user is shown of admitted
	admitted    *admission.Card
	resolver    *Resolver
	scope       string
	serial      uint64    // its fetch's place among the resolver's
	cached      time.Time // until when its Cache-Control lets it be used
	preview     *preview  // nil unless its entry has one
}

// Fresh reports whether the card is inside its window.
func (c *Card) Fresh() bool { return c != nil && c.resolver != nil && c.freshAt(c.resolver.now()) }

func (c *Card) freshAt(t time.Time) bool { return t.Before(c.admitted.Until) && t.Before(c.cached) }

// Capabilities returns the card's. Its extensions are shared and must not be changed.
func (c *Card) Capabilities() a2a.AgentCapabilities { return c.admitted.Capabilities }

// SealsQuestions reports whether the card promises a seal on each question.
func (c *Card) SealsQuestions() bool { return c.admitted.SealsQuestions }

// PreviewsSeals reports whether the card's entry previews the artifacts level.
func (c *Card) PreviewsSeals() bool {
	return c.preview != nil && c.preview.lookup.Route.Rule.Level == check.Artifacts
}

// Once returns the card's offer to run each keyed message once.
func (c *Card) Once() profile.Once { return c.admitted.Once }

// Uncallable says why Interfaces is empty, and is otherwise nil.
func (c *Card) Uncallable() error { return uncallable(c.admitted.Kept) }

// uncallable is no refusal: the agent is where it should be, and speaks only
// what this client doesn't.
func uncallable(kept policy.Kept) error {
	if len(kept.Callable) > 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", a2a.ErrUnsupportedOperation, kept.WhyNone)
}

// CheckKeys says whether a result could pass the gate now. It returns nil if a
// declared key passes steps 5 and 7 to 11, or the card's level waives seals, and
// otherwise a key's [*trust.Error]: that of one which lacks only a usable CRL, or else the
// first's. It does no I/O, and a card walks each chain once.
func (c *Card) CheckKeys() (first error) {
	if c.Assurance() != trust.VerifyArtifacts {
		return nil
	}
	d := diagnosis{trust.Diagnosis{Provenance: c.Provenance(), Assurance: trust.VerifyArtifacts}}
	if failure := gate.DeclaresKey(c.admitted.Keys); failure != nil {
		return public(failure, d.Agent)
	}
	for _, key := range c.admitted.Keys {
		checks := d.key(key, c.resolver.now()).Checks
		failed := slices.IndexFunc(checks, func(c trust.Check) bool { return c.Err != nil })
		if failed < 0 {
			return nil
		}
		if err := checks[failed].Err; first == nil || errors.Is(err, trust.CRLUnusable) {
			first = err
		}
	}
	return first
}

// CheckCRLs returns CRL_UNUSABLE where the entry's own CRLs keep every result from passing the gate.
// Any other fault of a chain is the agent's, and is left to the gate.
func (c *Card) CheckCRLs() error {
	if len(c.admitted.Route.Rule.CRLs) == 0 {
		return nil
	}
	if err := c.CheckKeys(); errors.Is(err, trust.CRLUnusable) {
		return err
	}
	return nil
}
