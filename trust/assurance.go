package trust

import (
	"time"

	"github.com/a2agate/a2agate/internal/trust/check"
)

// Assurance is how much of a result was checked. Only [VerifyArtifacts] is
// ever called verified.
type Assurance string

// The levels, strictest first.
const (
	// VerifyArtifacts admits the signed card and checks each result's seal.
	VerifyArtifacts Assurance = "artifacts"
	// VerifyCard admits the signed card and waives the seal.
	VerifyCard Assurance = "card"
	// VerifyTransport trusts TLS alone.
	VerifyTransport Assurance = "transport"
)

// AtLeast reports whether a is as strict as least. Any level meets an empty
// least, and none meets a misspelt one.
func (a Assurance) AtLeast(least Assurance) bool { return check.Level(a).AtLeast(check.Level(least)) }

// Evidence is why a result was accepted. Below [VerifyArtifacts] it has only
// Assurance, Provenance, JudgedAt and Preview.
type Evidence struct {
	Assurance Assurance
	Provenance
	Issuer, KeyID      string
	Chain              []string // the links' fingerprints, leaf first
	SealHash           string   // the digest of the seal, which names this result in a lineage
	SealedAt, JudgedAt time.Time
	// RequestsUnknown reports that the task began elsewhere, and that the result
	// answers requests that this client never saw. The agent sealed it, but
	// nothing shows that the agent was asked what you think.
	RequestsUnknown bool
	// Preview says how the result would have fared at the level that its entry
	// previews, and is zero without one. It is no ground for trusting the result.
	Preview struct {
		Level Assurance
		// Result is "PASSED", a [Code], or "NO_VERDICT" where the checks could not be made.
		Result  string
		Message string // why it didn't pass
	} `json:",omitzero"`
}
