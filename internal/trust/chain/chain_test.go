package chain

import (
	"crypto/x509"
	"sync"
	"testing"
	"time"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
)

// A walk leaves no trace outside the package, so this test is inside it.
func TestConcurrentVerdictsShareOneChainWalk(t *testing.T) {
	root := pki.Must(pki.NewRoot(pki.Spec{Name: "root"}))
	leaf := pki.Must(root.Leaf(pki.Spec{Name: "signing.example"}))
	roots := &CertSet{Certs: []*x509.Certificate{root.Cert}, Pool: x509.NewCertPool()}
	roots.Pool.AddCert(root.Cert)
	key := NewKey(profile.Key{KeyID: "k", Issuer: "signing.example", DelegationCert: pki.X5C(leaf.Chain...)}, &Anchors{Roots: roots})
	walks := make([]*walk, 1000)
	var wg sync.WaitGroup
	for i := range walks {
		wg.Go(func() { walks[i] = key.walkAt(time.Now().Add(time.Duration(i) * time.Second)) })
	}
	wg.Wait()
	for _, w := range walks {
		if w != walks[0] || w.err != nil {
			t.Fatalf("a second walk, or a failed one: %v", w.err)
		}
	}
}
