package catalogue

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"time"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
)

// Names that the honest vendor signs under.
const (
	Issuer    = "vendor-b-signing.example"
	KeyID     = "vb-art-2026"
	cardKeyID = "card-1"
)

const day = 24 * time.Hour

// Keys is the PKI that all cases share. Nothing changes it, so it may be shared
// between goroutines.
type Keys struct {
	root, intermediate, leaf     *pki.Identity
	card, stranger, rsa, weakRSA crypto.Signer
}

// NewKeys mints the PKI.
func NewKeys() *Keys {
	root := pki.Must(pki.NewRoot(spec("a2a-interop-root.example")))
	intermediate := pki.Must(pkitest.Intermediate(root, spec("Vendor B delegation")))
	return &Keys{
		root:         root,
		intermediate: intermediate,
		leaf:         pki.Must(intermediate.Leaf(spec(Issuer))),
		card:         pki.Must(pki.NewKey(pki.ES256)),
		stranger:     pki.Must(pki.NewKey(pki.ES256)),
		rsa:          pki.Must(pki.NewKey(pki.RS256)),
		weakRSA:      pki.Must(rsa.GenerateKey(rand.Reader, 1024)),
	}
}

func spec(name string) pki.Spec {
	return pki.Spec{Name: name, NotBefore: Now().Add(-30 * day), NotAfter: Now().Add(30 * day)}
}
