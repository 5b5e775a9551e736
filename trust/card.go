package trust

import (
	"cmp"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/jsonval"
)

// Card is an admitted Agent Card, with the policy entry that admitted it. Only
// a [Resolver] makes one. It is safe for concurrent use.
type Card struct {
	route  *Route
	config *Config
	scope  string

	// document is the payload that verified or, at the transport level, what was
	// served. It is kept as text, which can be many times smaller than its value.
	document     []byte
	capabilities a2a.AgentCapabilities
	provenance   Provenance
	kept         keptInterfaces
	uncallable   error
	issuedAt     time.Time // zero if undated
	until        time.Time // the end of its window
	serial       uint64    // its fetch's place among the resolver's

	cardKey  jose.JSONWebKey
	keys     map[string]*signingKey
	declared []*signingKey // the same keys, in the card's order
	served   []byte        // for receipts
}

// Provenance tells the party that a card names from the one that served it.
type Provenance struct {
	Agent    string // the agent's URL
	Provider string // the card's provider.url, which is unchecked at the transport level
	Peer     string // the origin that served the card
	Relayed  bool
}

// longestWindow is how long a card or a key set is used without a new fetch.
const longestWindow = 5 * time.Minute

func newCard(a *admission) *Card {
	c := &Card{
		route: a.route, config: a.config,
		capabilities: a.card.Capabilities, provenance: a.provenance(), kept: a.kept, uncallable: a.kept.uncallable(a.route),
		issuedAt: a.issuedAt, until: a.now.Add(longestWindow),
	}
	c.document, _ = jsonval.Append(nil, a.document) // it can't fail on a parsed value
	c.kept.dropped = nil
	if a.route.rule.level == VerifyTransport {
		return c
	}
	c.cardKey = a.signer.key
	if most, _ := a.maxAge(); a.dated() {
		c.endBy(a.issuedAt.Add(most).Add(1)) // step 9 allows exactly that age
	}
	if a.declared.Expires != "" {
		c.endBy(a.expires)
	}
	if a.route.rule.level == VerifyArtifacts {
		c.served, c.keys = a.served, make(map[string]*signingKey, len(a.declared.Keys))
		for _, key := range a.declared.Keys {
			c.keys[key.KeyID] = newSigningKey(key, a.route.rule)
			c.declared = append(c.declared, c.keys[key.KeyID])
		}
	}
	return c
}

func (c *Card) endBy(t time.Time) {
	if t.Before(c.until) {
		c.until = t
	}
}

func (a *admission) provenance() Provenance {
	p := Provenance{Agent: a.route.agent, Peer: a.route.asked.site(), Relayed: a.route.Relayed()}
	if a.card != nil {
		p.Provider = providerURL(a.card)
	}
	return p
}

func (c *Card) admitted() bool { return c != nil && c.route != nil }

// AgentCard returns a copy of the card in the 1.0 shape, with only the
// interfaces that admission kept. Above the transport level it holds only what
// was signed, and no signatures. A security scheme of an unknown type appears as
// an [a2a.HTTPAuthSecurityScheme] whose Scheme is empty.
func (c *Card) AgentCard() *a2a.AgentCard {
	var document map[string]any
	if c.admitted() {
		value, _ := jsonval.Parse(c.document, c.config.Limits.JSONDepth) // admission has parsed it before
		document, _ = value.(map[string]any)
	}
	card := agentcard.Read(document)
	card.SupportedInterfaces = make([]*a2a.AgentInterface, len(c.kept.listed))
	for n, i := range c.kept.listed {
		card.SupportedInterfaces[n] = &i
	}
	return card
}

// Interfaces returns those that may be called, in the card's order. The slice
// is shared and must not be changed.
func (c *Card) Interfaces() []Interface { return c.kept.callable }

// Uncallable says why Interfaces is empty, as for a card with only a custom
// binding, and is otherwise nil.
func (c *Card) Uncallable() error { return c.uncallable }

// Capabilities returns the card's. Its extensions are shared and must not be
// changed.
func (c *Card) Capabilities() a2a.AgentCapabilities { return c.capabilities }

// Assurance returns the level of the entry that admitted the card.
func (c *Card) Assurance() Assurance {
	if !c.admitted() {
		return ""
	}
	return c.route.rule.level
}

// Provenance returns who the card names and who served it.
func (c *Card) Provenance() Provenance { return c.provenance }

// Fresh reports whether the card is inside its window.
func (c *Card) Fresh() bool { return c.admitted() && c.config.Now().Before(c.until) }

// CheckKeys says whether a result could pass the gate now. It returns nil if a
// declared key passes steps 5 and 7 to 11, or the card's level waives seals, and
// otherwise the first key's [*Error]. It does no I/O, and a card walks each chain
// once, so it is cheap to call before every send.
func (c *Card) CheckKeys() error {
	if c.Assurance() != VerifyArtifacts {
		return nil
	}
	d, now := &Diagnosis{Provenance: c.provenance, Assurance: VerifyArtifacts}, c.config.Now()
	if len(c.declared) == 0 {
		return d.named(undeclared())
	}
	var first error
	for _, key := range c.declared {
		err := firstFailure(d.key(key, now).Checks)
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}
