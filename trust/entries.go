package trust

import (
	"maps"
	"slices"
	"strings"

	"github.com/a2agate/a2agate/internal/trust/policy"
)

// Entries returns the policy's entries in their order, with defaults filled in.
// [NewPolicy] makes the same policy of them. Their certificates, keys and CRLs
// are shared, and must not be changed.
func (p *Policy) Entries() []Entry {
	rules := (*policy.Policy)(p).Rules()
	entries := make([]Entry, len(rules))
	for i, r := range rules {
		entries[i] = rule{r}.entry()
	}
	return entries
}

func (r rule) entry() Entry {
	e := Entry{
		Name:             r.Name,
		URL:              r.At.URL.String(),
		Verify:           Assurance(r.Level),
		Roots:            slices.Clone(r.Roots.Certs),
		Issuers:          slices.Clone(r.Issuers),
		MaxCardAge:       r.MaxCardAge,
		AllowUndatedCard: r.AllowUndated,
		Provider:         r.Provider,
		Endpoints:        slices.Clone(r.Endpoints),
		TLSRoots:         slices.Clone(r.TLSRoots.Certs),
		AllowPlaintext:   r.AllowPlaintext,
		Revoked:          slices.Sorted(maps.Keys(r.Revoked)),
	}
	if r.Preview != nil {
		e.Preview = Assurance(r.Preview.Level)
	}
	if r.CardKeys != nil {
		e.CardKeys = slices.Clone(r.CardKeys.Keys)
	}
	if r.GRPCEndpoint {
		_, e.Endpoint, _ = strings.Cut(r.Endpoint.Origin, "://")
	} else if r.Endpoint.URL != nil {
		e.Endpoint = r.Endpoint.URL.String()
	}
	for _, crl := range r.CRLs {
		e.CRLs = append(e.CRLs, crl.RevocationList)
	}
	for _, relay := range r.Relays {
		e.Relays = append(e.Relays, Relay{URL: relay.At.URL.String(), MaxAge: relay.MaxAge, Reason: relay.Reason})
	}
	return e
}
