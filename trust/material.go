package trust

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/pki"
)

// ParseRoots reads a PEM file of certificates, for [Entry.Roots] or
// [Entry.TLSRoots].
func ParseRoots(file []byte) ([]*x509.Certificate, error) {
	return pki.ParseCertificates(asUTF8(file))
}

// ParseCRLs reads one revocation list in DER, or any number in PEM.
func ParseCRLs(file []byte) ([]*x509.RevocationList, error) {
	lists, err := pki.ParseBlocks(asUTF8(file), "X509 CRL", "CRL", x509.ParseRevocationList)
	if err != nil || len(lists) > 0 {
		return lists, err
	}
	list, err := x509.ParseRevocationList(file)
	if err != nil {
		return nil, fmt.Errorf(`expected a CRL, in DER or in PEM with a "BEGIN X509 CRL" line: %w`, err)
	}
	return []*x509.RevocationList{list}, nil
}

// Fingerprint returns a certificate's SHA-256 in hex, as [Entry.Revoked] and
// [Evidence.Chain] write it.
func Fingerprint(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.Raw)
	return hex.EncodeToString(sum[:])
}

// asUTF8 obeys a byte order mark, and changes nothing without one.
func asUTF8(file []byte) []byte {
	// The UTF-16 decoders replace what they can't read, so there is no error.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return text
}

// parseJSON reads a file strictly, and gives a fault's line.
func parseJSON(text []byte, maxDepth int) (any, error) {
	value, err := jsonval.Parse(text, maxDepth)
	if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		before := text[:min(int(fault.ByteOffset), len(text))]
		err = fmt.Errorf("line %d: %w", bytes.Count(before, []byte("\n"))+1, err)
	}
	return value, err
}

// certSet is a set of anchors. An empty one has no pool.
type certSet struct {
	certs []*x509.Certificate
	pool  *x509.CertPool
	sum   [sha256.Size]byte
}

// revocationList is a CRL with its serial numbers indexed.
type revocationList struct {
	*x509.RevocationList
	scope             crlScope
	keepsExpiredSince time.Time
	serials           map[string]bool
	sum               [sha256.Size]byte
}

// material prepares each set of certificates or keys once, however many
// entries share it.
type material struct {
	certs      map[sliceID[*x509.Certificate]]*certSet
	certsBySum map[[sha256.Size]byte]*certSet
	keys       map[sliceID[jose.JSONWebKey]]*keySet
	crls       map[*x509.RevocationList]*revocationList
}

func newMaterial() *material {
	return &material{
		certs:      map[sliceID[*x509.Certificate]]*certSet{{}: {}},
		certsBySum: map[[sha256.Size]byte]*certSet{},
		keys:       map[sliceID[jose.JSONWebKey]]*keySet{{}: nil},
		crls:       map[*x509.RevocationList]*revocationList{},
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

func (r *rule) setMaterial(e Entry, shared *material) *entryError {
	var err error
	if r.roots, err = shared.certSet(e.Roots); err != nil {
		return faultAt(err, "roots")
	}
	if r.tlsRoots, err = shared.certSet(e.TLSRoots); err != nil {
		return faultAt(err, "tlsRoots")
	}
	if r.cardKeys, err = shared.keySet(e.CardKeys); err != nil {
		return faultAt(err, "cardKeys")
	}
	for i, crl := range e.CRLs {
		if crl == nil || len(crl.Raw) == 0 {
			return faultAt(errors.New("expected a parsed CRL: use ParseCRLs"), "crls", i)
		}
		list, err := shared.revocationList(crl)
		if err != nil {
			return faultAt(fmt.Errorf("%w: get its issuer's complete CRL", err), "crls", i)
		}
		r.crls = append(r.crls, list)
	}
	return nil
}

func (m *material) certSet(certs []*x509.Certificate) (*certSet, error) {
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
		set = &certSet{certs: slices.Clone(certs), pool: x509.NewCertPool(), sum: sum}
		for _, cert := range certs {
			set.pool.AddCert(cert)
		}
	}
	m.certs[idOf(certs)], m.certsBySum[sum] = set, set
	return set, nil
}

func (m *material) keySet(keys []jose.JSONWebKey) (*keySet, error) {
	if set, ok := m.keys[idOf(keys)]; ok {
		return set, nil
	}
	hash := sha256.New()
	for _, key := range keys {
		if err := checkCardKey(key); err != nil {
			return nil, err
		}
		encoded, err := key.MarshalJSON()
		if err != nil {
			return nil, err
		}
		hash.Write(encoded)
	}
	set := &keySet{keys: slices.Clone(keys), sum: hash.Sum(nil)}
	m.keys[idOf(keys)] = set
	return set, nil
}

func (m *material) revocationList(crl *x509.RevocationList) (*revocationList, error) {
	list := m.crls[crl]
	if list == nil {
		scope, err := readCRLScope(crl)
		if err != nil {
			return nil, err
		}
		list = &revocationList{
			RevocationList:    crl,
			scope:             scope,
			keepsExpiredSince: expiredCertsOnCRL(crl),
			serials:           make(map[string]bool, len(crl.RevokedCertificateEntries)),
			sum:               sha256.Sum256(crl.Raw),
		}
		for _, entry := range crl.RevokedCertificateEntries {
			list.serials[entry.SerialNumber.Text(16)] = true
		}
		m.crls[crl] = list
	}
	return list, nil
}
