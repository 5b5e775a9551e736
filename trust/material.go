package trust

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/trust/chain"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/jws"
	"github.com/a2agate/a2agate/internal/trust/policy"
)

// ParseRoots reads a PEM file of certificates, for [Entry.Roots] or
// [Entry.TLSRoots].
func ParseRoots(file []byte) ([]*x509.Certificate, error) {
	return pki.ParseCertificates(check.UTF8(file))
}

// ParseCRLs reads one revocation list in DER, or any number in PEM.
func ParseCRLs(file []byte) ([]*x509.RevocationList, error) {
	lists, err := pki.ParseBlocks(check.UTF8(file), "X509 CRL", "CRL", x509.ParseRevocationList)
	if err != nil || len(lists) > 0 {
		return lists, err
	}
	list, err := x509.ParseRevocationList(file)
	if err != nil {
		return nil, fmt.Errorf(`expected a CRL, in DER or in PEM with a "BEGIN X509 CRL" line: %w`, err)
	}
	return []*x509.RevocationList{list}, nil
}

// ParseCardKeys reads a JWKS, or a single JWK, for [Entry.CardKeys]. As RFC 7517
// asks, it passes over keys that it can't use, but it wants at least one.
func ParseCardKeys(file []byte) ([]jose.JSONWebKey, error) {
	return jws.ParseKeys(file, check.Limits{}.WithDefaults().JSONDepth)
}

// Fingerprint returns a certificate's SHA-256 in hex, as [Entry.Revoked] and
// [Evidence.Chain] write it.
func Fingerprint(cert *x509.Certificate) string { return chain.Fingerprint(cert) }

// material prepares each set of certificates or keys once, however many
// entries share it.
type material struct {
	certs      map[sliceID[*x509.Certificate]]*chain.CertSet
	certsBySum map[[sha256.Size]byte]*chain.CertSet
	keys       map[sliceID[jose.JSONWebKey]]*policy.KeySet
	lists      map[*x509.RevocationList]*chain.CRL
}

func newMaterial() *material {
	return &material{
		certs:      map[sliceID[*x509.Certificate]]*chain.CertSet{{}: {}},
		certsBySum: map[[sha256.Size]byte]*chain.CertSet{},
		keys:       map[sliceID[jose.JSONWebKey]]*policy.KeySet{{}: nil},
		lists:      map[*x509.RevocationList]*chain.CRL{},
	}
}

// sliceID recognises a slice without reading it. Empty slices have the zero id.
type sliceID[T any] struct {
	first *T
	n     int
}

func idOf[T any](s []T) sliceID[T] {
	if len(s) == 0 {
		return sliceID[T]{}
	}
	return sliceID[T]{&s[0], len(s)}
}

func (r rule) setMaterial(e Entry, shared *material) *entryError {
	var err error
	if r.Roots, err = shared.certSet(e.Roots); err != nil {
		return faultAt(err, "roots")
	}
	if r.TLSRoots, err = shared.certSet(e.TLSRoots); err != nil {
		return faultAt(err, "tlsRoots")
	}
	if r.CardKeys, err = shared.keySet(e.CardKeys); err != nil {
		return faultAt(err, "cardKeys")
	}
	for i, crl := range e.CRLs {
		if crl == nil || len(crl.Raw) == 0 {
			return faultAt(errors.New("expected a parsed CRL: use ParseCRLs"), "crls", i)
		}
		if shared.lists[crl] == nil {
			if shared.lists[crl], err = chain.NewCRL(crl); err != nil {
				return faultAt(fmt.Errorf("%w: get its issuer's complete CRL", err), "crls", i)
			}
		}
		r.CRLs = append(r.CRLs, shared.lists[crl])
	}
	return nil
}

func (m *material) certSet(certs []*x509.Certificate) (*chain.CertSet, error) {
	if set, ok := m.certs[idOf(certs)]; ok {
		return set, nil
	}
	hash := sha256.New()
	for i, cert := range certs {
		if cert == nil || len(cert.Raw) == 0 {
			return nil, fmt.Errorf("certificate %d is not a parsed one: use ParseRoots", i+1)
		}
		hash.Write(cert.Raw)
	}
	sum := [sha256.Size]byte(hash.Sum(nil))
	set := m.certsBySum[sum]
	if set == nil {
		set = &chain.CertSet{Certs: slices.Clone(certs), Pool: x509.NewCertPool(), Sum: sum}
		for _, cert := range certs {
			set.Pool.AddCert(cert)
		}
	}
	m.certs[idOf(certs)], m.certsBySum[sum] = set, set
	return set, nil
}

func (m *material) keySet(keys []jose.JSONWebKey) (*policy.KeySet, error) {
	if set, ok := m.keys[idOf(keys)]; ok {
		return set, nil
	}
	hash := sha256.New()
	for _, key := range keys {
		if err := jws.CheckKey(key); err != nil {
			return nil, err
		}
		encoded, err := key.MarshalJSON()
		if err != nil {
			return nil, err
		}
		hash.Write(encoded)
	}
	set := &policy.KeySet{Keys: slices.Clone(keys), Sum: hash.Sum(nil)}
	m.keys[idOf(keys)] = set
	return set, nil
}
