package agenttest

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/a2agate/a2agate/conformance/internal/forge"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// Relay is another party that serves an agent's signed card from its own origin.
type Relay struct {
	// URL is the card's URL at the relay, and Origin the relay's origin.
	URL, Origin string

	agent    *Agent
	web      *server
	requests atomic.Int64
}

// Relay starts a relay whose copy of the card is always of the age given: it is
// the card as the agent signed it that long ago. The agent must sign. The caller
// must close the relay.
func (a *Agent) Relay(age time.Duration) *Relay {
	if a.signer == nil {
		panic("agenttest: a relay needs an agent that signs")
	}
	listener := pki.Must(a.network.listen(nil))
	r := &Relay{agent: a, Origin: a.originOf(listener)}
	r.URL = r.Origin + "/cards/agent.json"
	r.web = serve(listener, a.tlsConfig(listener), http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.requests.Add(1)
		if r.Origin+req.URL.Path != r.URL {
			http.NotFound(w, req)
			return
		}
		writeJSON(w, a.editedCard(func(card forge.Object) { a.date(card, -age) }))
	}))
	return r
}

// Allow returns the agent's entry, with this relay allowed for cards up to maxAge old.
func (r *Relay) Allow(maxAge time.Duration) trust.Entry {
	entry := r.agent.Entry()
	entry.Relays = []trust.Relay{{URL: r.URL, MaxAge: maxAge, Reason: "cross-region latency"}}
	return entry
}

// AsAgent returns an entry that mistakes the relay for the agent. The card's
// signature verifies under it, and the card is refused with trust.CardRelayed.
func (r *Relay) AsAgent() trust.Entry {
	entry := r.agent.Entry()
	entry.URL = r.Origin
	return entry
}

// Requests counts the requests that have reached the relay.
func (r *Relay) Requests() int { return int(r.requests.Load()) }

// Close stops the relay, and not the agent.
func (r *Relay) Close() { r.web.close() }
