package trust

import (
	"cmp"
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-jose/go-jose/v4"
)

// Check is one step of the profile.
type Check struct {
	Step int    // its number in the table of admission, or of the gate
	Name string // what holds if it passes
	// Skipped says that the entry's level leaves it out, or that it needs what an
	// earlier one failed to give. Otherwise it passed, unless Err is set.
	Skipped bool
	// Err is why it failed: an [*Error], whose Hint is the fix, unless something
	// could not be fetched, or no interface has a binding that this client speaks.
	Err error
}

// Diagnosis reports every check that can be made without sending work. It is
// for people: nothing in it is an admitted card.
type Diagnosis struct {
	Provenance
	Assurance Assurance
	CardURL   string              // the one that answered
	TLSChain  []*x509.Certificate // of the server that answered, leaf first, as TLS verified it
	Admission []Check             // steps 1 to 11
	Gate      []Check             // step 1; the others are each key's, or need a result
	// Unverified is nil where no card could be read.
	Unverified *Declaration
}

// Declaration is what a card says of itself. Even with a good signature it is
// the agent's own word, and its text may be hostile.
type Declaration struct {
	Card              *a2a.AgentCard // with all of its interfaces
	Interfaces        []Interface    // those that the entry lets be called
	AgentURL          string
	IssuedAt, Expires time.Time // zero where absent
	// CardKey is the key that the card's signature verified under, or nil.
	// CardKeysURL served it, and is empty for a pinned key. CardKeys is the
	// whole set.
	CardKey     *jose.JSONWebKey
	CardKeysURL string
	CardKeys    []jose.JSONWebKey
	Keys        []DeclaredKey
}

// DeclaredKey is a key that a card says may seal results.
type DeclaredKey struct {
	KeyID, Issuer string
	Chain         []*x509.Certificate // as the card gives it, leaf first
	Root          *x509.Certificate   // the entry's root that it leads to, or nil
	Checks        []Check             // the gate's steps 5 and 7 to 11, as of now
	Expired       bool                // one of its links has
}

// Err returns the first failure, or nil. The agent may seal with any key that it
// declares, so each key's failure counts. The exception is a key that has merely
// expired while another can sign, as at the end of a rotation.
func (d *Diagnosis) Err() error {
	for _, c := range slices.Concat(d.Admission, d.Gate) {
		if c.Err != nil {
			return c.Err
		}
	}
	if d.Unverified == nil {
		return nil
	}
	var expiry error
	var canSign bool
	for _, key := range d.Unverified.Keys {
		for _, c := range key.Checks {
			if key.Expired && errors.Is(c.Err, ChainExpired) {
				expiry = cmp.Or(expiry, c.Err)
			} else if c.Err != nil {
				return c.Err
			}
		}
		canSign = canSign || !key.Expired
	}
	if canSign {
		return nil
	}
	return expiry
}
