package trust

import (
	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/trust/admission"
)

// Card is an admitted Agent Card. Only a client makes one, and the zero value
// holds nothing. It is safe for concurrent use.
type Card opaque.Value[*admission.Card]

func (c *Card) admitted() *admission.Card {
	if c == nil || *c == (Card{}) {
		return new(admission.Card)
	}
	return opaque.Open(opaque.Value[*admission.Card](*c))
}

// Provenance tells the party that a card names from the one that served it.
type Provenance struct {
	Agent    string // the agent's URL
	Provider string // the card's provider.url, which is unchecked at the transport level
	Peer     string // the origin that served the card
	Relayed  bool
}

// Interface is a way to call an agent.
type Interface struct {
	// URL is where to call, which the policy may make differ from what the card
	// says. For gRPC it is https://host:port or http://host:port.
	URL     string
	Binding a2a.TransportProtocol
	Version a2a.ProtocolVersion // "1.0" or "0.3"
	Tenant  string
}

// AgentCard returns a copy of the card in the 1.0 shape, with only the
// interfaces that admission kept. Above the transport level it holds only what
// was signed, and no signatures. A security scheme of an unknown type appears as
// an [a2a.HTTPAuthSecurityScheme] whose Scheme is empty.
func (c *Card) AgentCard() *a2a.AgentCard { return c.admitted().AgentCard() }

// Interfaces returns those that may be called, in the card's order.
func (c *Card) Interfaces() (callable []Interface) {
	for _, i := range c.admitted().Kept.Callable {
		callable = append(callable, Interface(i))
	}
	return callable
}

// Assurance returns the level of the entry that admitted the card.
func (c *Card) Assurance() Assurance { return Assurance(c.admitted().Level()) }

// Provenance returns who the card names and who served it.
func (c *Card) Provenance() Provenance { return Provenance(c.admitted().Provenance) }
