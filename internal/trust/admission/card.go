package admission

import (
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/chain"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/policy"
)

// Card is an admitted card, with the route that led to it. It is shared, so
// nothing in it may be changed.
type Card struct {
	check.Settings
	Route        *policy.Route
	Provenance   Provenance
	Capabilities a2a.AgentCapabilities
	Kept         policy.Kept
	IssuedAt     time.Time // zero if undated
	Until        time.Time // when step 9 would refuse it, or the longest window ends

	SealsQuestions bool
	Once           profile.Once

	CardKey jose.JSONWebKey
	Keys    []*chain.Key // those that it declares, at the artifacts level
	Served  []byte       // for receipts

	// document is the payload that verified or, at the transport level, what was
	// served. It is kept as text, which can be many times smaller than its value.
	document []byte
}

// Provenance is a trust.Provenance.
type Provenance struct {
	Agent, Provider, Peer string
	Relayed               bool
}

// LongestWindow is how long a card or a key set is used without a new fetch.
const LongestWindow = 5 * time.Minute

func newCard(a *Admission) *Card {
	c := &Card{
		Settings: a.Settings, Route: a.Route, Provenance: a.Provenance(), Capabilities: a.Card.Capabilities,
		Kept: a.Kept, IssuedAt: a.IssuedAt,
		SealsQuestions: a.Declared.Questions == profile.SealedQuestions, Once: profile.OnceOf(a.Card.Capabilities.Extensions),
	}
	c.document, _ = jsonval.Append(nil, a.document) // it can't fail on a parsed value
	ends := []time.Time{a.Now.Add(LongestWindow)}
	if a.Signer != nil {
		c.CardKey = a.Signer.Key
		if most, _ := a.ageLimit(); a.dated() {
			ends = append(ends, a.IssuedAt.Add(most).Add(1)) // step 9 allows exactly that age
		}
		if a.Declared.Expires != "" {
			ends = append(ends, a.Expires)
		}
	}
	c.Until = slices.MinFunc(ends, time.Time.Compare)
	if a.Route.Rule.Level == check.Artifacts {
		c.Served, c.Keys = a.Served, a.Keys()
	}
	return c
}

// Keys returns those that the card declares, in its order and unchecked.
func (a *Admission) Keys() (keys []*chain.Key) {
	for _, key := range a.Declared.Keys {
		keys = append(keys, chain.NewKey(key, &a.Route.Rule.Anchors))
	}
	return keys
}

// Provenance returns as much as the steps so far have found.
func (a *Admission) Provenance() Provenance {
	p := Provenance{Agent: a.Route.Agent, Peer: a.Route.Asked.Site(), Relayed: a.Route.Relayed()}
	if a.Card != nil && a.Card.Provider != nil {
		p.Provider = a.Card.Provider.URL
	}
	return p
}

// Level returns that of the entry that admitted the card, or "" for no card.
func (c *Card) Level() check.Level {
	if c == nil || c.Route == nil {
		return ""
	}
	return c.Route.Rule.Level
}

// AgentCard returns a copy of the card, with only the interfaces that were kept.
func (c *Card) AgentCard() *a2a.AgentCard {
	value, _ := jsonval.Parse(c.document, c.Limits.JSONDepth) // admission has parsed it before
	document, _ := value.(map[string]any)
	card := agentcard.Read(document)
	card.SupportedInterfaces = make([]*a2a.AgentInterface, len(c.Kept.Listed))
	for n, i := range c.Kept.Listed {
		card.SupportedInterfaces[n] = &i
	}
	return card
}
