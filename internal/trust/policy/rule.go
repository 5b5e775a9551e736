package policy

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/chain"
	"github.com/a2agate/a2agate/internal/trust/check"
)

// Rule is a trust.Entry that has been checked. It shares no slice with its author,
// and never changes once it is in a Policy.
type Rule struct {
	Name  string
	At    Address
	Level check.Level
	chain.Anchors
	TLSRoots       *chain.CertSet
	CardKeys       *KeySet // nil unless pinned
	MaxCardAge     time.Duration
	AllowUndated   bool
	Provider       string   // an origin
	Endpoints      []string // origins
	Endpoint       Address  // its URL is nil unless set
	GRPCEndpoint   bool     // Endpoint was written as host:port
	AllowPlaintext bool
	Relays         []Relay
	// Preview is this rule at a higher level, whose checks are only reported. It is nil where there is none.
	Preview   *Rule
	IsPreview bool
	// Fingerprint covers all of the above, so that what was cached under
	// another policy is never found under this one.
	Fingerprint [sha256.Size]byte
}

// Relay is a trust.Relay that has been checked.
type Relay struct {
	At     Address
	MaxAge time.Duration
	Reason string
}

// KeySet holds keys that sign cards.
type KeySet struct {
	Keys []jose.JSONWebKey
	Sum  []byte // of pinned keys
}

func (r *Rule) sum() [sha256.Size]byte {
	b := fmt.Appendf(nil, "%q %q %q %q %q %q %d %t %q %q %t %t %x %x",
		r.Name, r.At.Origin, r.At.Path, r.At.Query, r.Level, r.Issuers, r.MaxCardAge, r.AllowUndated,
		r.Provider, r.Endpoints, r.GRPCEndpoint, r.AllowPlaintext, r.Roots.Sum, r.TLSRoots.Sum)
	if r.CardKeys != nil {
		b = fmt.Appendf(b, " keys %x", r.CardKeys.Sum)
	}
	if r.Endpoint.URL != nil {
		b = fmt.Appendf(b, " endpoint %q", r.Endpoint.URL)
	}
	b = fmt.Appendf(b, " revoked %v", r.Revoked) // fmt sorts a map's keys
	for _, crl := range r.CRLs {
		b = fmt.Appendf(b, " crl %x", crl.Sum)
	}
	for _, relay := range r.Relays {
		b = fmt.Appendf(b, " relay %q %d %q", relay.At.URL, relay.MaxAge, relay.Reason)
	}
	if r.Preview != nil {
		b = fmt.Appendf(b, " preview %s", r.Preview.Level)
	}
	return sha256.Sum256(fmt.Appendf(b, " %t", r.IsPreview))
}

// SetPreview gives a rule that is otherwise complete a preview of a higher level.
func (r *Rule) SetPreview(level check.Level) {
	higher := *r
	higher.Level, higher.IsPreview = level, true
	higher.Fingerprint = higher.sum()
	r.Preview = &higher
}

// WithScheme makes a URL of host:port. It is plaintext only where the entry's
// own URL is, and may be.
func (r *Rule) WithScheme(hostPort string) string {
	plain := "http://" + hostPort
	if a, err := ParseAddress(plain); err == nil && r.At.URL.Scheme == "http" && (r.AllowPlaintext || !a.Plaintext()) {
		return plain
	}
	return "https://" + hostPort
}

// lists reports whether a is on the entry's origin or one of its endpoints.
func (r *Rule) lists(a Address) bool {
	return a.Origin == r.At.Origin || slices.Contains(r.Endpoints, a.Origin)
}

// KeyURLs lists where a signature's key may be. The empty URL stands for the pin.
func (r *Rule) KeyURLs(jku string) []string {
	if r.CardKeys != nil {
		return []string{""}
	}
	own := r.OwnKeysURL()
	if at, err := ParseAddress(jku); err == nil && r.MayHoldKeys(at) {
		return slices.Compact([]string{at.URL.String(), own})
	}
	return []string{own}
}

// OwnKeysURL is where the entry's origin publishes its card keys.
func (r *Rule) OwnKeysURL() string { return r.At.Site() + profile.JWKSPath }

// MayHoldKeys reports whether keys served at a are the agent's own.
func (r *Rule) MayHoldKeys(a Address) bool {
	underAgent := strings.HasPrefix(a.Path+"/", r.At.Agent().Path+"/") // by whole segments
	return a.Origin == r.At.Origin && (underAgent || a.Path == profile.JWKSPath)
}
