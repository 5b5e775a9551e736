package pki

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"fmt"
	"time"
)

// Spec describes a certificate to mint. Only Name is required.
type Spec struct {
	// Name is the common name. A delegation leaf has it as its DNS name too.
	Name string
	// Key is the subject's key. If nil, one of KeyType is generated.
	Key     crypto.Signer
	KeyType KeyType
	// NotBefore defaults to an hour ago, and NotAfter to a year after NotBefore.
	NotBefore, NotAfter time.Time
	// Alter changes the finished template just before it is signed.
	Alter func(*x509.Certificate)
}

// Identity is a certificate with its private key.
type Identity struct {
	Key  crypto.Signer
	Cert *x509.Certificate
	// Chain is Cert and then its issuers, without the root. A root's is empty.
	Chain []*x509.Certificate
}

// NewRoot mints a self-signed authority.
func NewRoot(spec Spec) (*Identity, error) {
	const usage = x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	return Mint(nil, spec, &x509.Certificate{IsCA: true, KeyUsage: usage})
}

// Leaf mints a delegation leaf under id, for the issuer spec.Name.
func (id *Identity) Leaf(spec Spec) (*Identity, error) {
	return Mint(id, spec, &x509.Certificate{KeyUsage: x509.KeyUsageDigitalSignature, DNSNames: []string{spec.Name}})
}

// Mint completes the template and has parent sign it, or the subject itself
// where parent is nil.
func Mint(parent *Identity, spec Spec, template *x509.Certificate) (_ *Identity, err error) {
	key := spec.Key
	if key == nil {
		if key, err = NewKey(spec.KeyType); err != nil {
			return nil, err
		}
	}
	template.Subject = pkix.Name{CommonName: spec.Name}
	template.BasicConstraintsValid = true
	template.NotBefore = cmp.Or(spec.NotBefore, time.Now().Add(-time.Hour))
	template.NotAfter = cmp.Or(spec.NotAfter, template.NotBefore.AddDate(1, 0, 0))
	if spec.Alter != nil {
		spec.Alter(template)
	}

	issuer, issuerKey := template, key
	if parent != nil {
		issuer, issuerKey = parent.Cert, parent.Key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	if err != nil {
		return nil, fmt.Errorf("minting a certificate for %q: %w", spec.Name, err)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("minting a certificate for %q: %w", spec.Name, err)
	}
	minted := &Identity{Key: key, Cert: cert}
	if parent != nil {
		minted.Chain = append([]*x509.Certificate{cert}, parent.Chain...)
	}
	return minted, nil
}

// Certifies reports whether cert is for key.
func Certifies(cert *x509.Certificate, key crypto.Signer) bool {
	public, ok := cert.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	return ok && public.Equal(key.Public())
}

// TLSCertificate returns id in the form that crypto/tls presents.
func (id *Identity) TLSCertificate() tls.Certificate {
	presented := tls.Certificate{PrivateKey: id.Key, Leaf: id.Cert}
	for _, cert := range id.Chain {
		presented.Certificate = append(presented.Certificate, cert.Raw)
	}
	return presented
}

// X5C encodes certificates as a card's delegationCert holds them.
func X5C(chain ...*x509.Certificate) []string {
	encoded := make([]string, len(chain))
	for i, cert := range chain {
		encoded[i] = base64.StdEncoding.EncodeToString(cert.Raw)
	}
	return encoded
}

// CSR returns a request, in DER, that asks an outside authority for a
// delegation leaf: the issuer as a DNS name, and the digitalSignature usage.
func CSR(key crypto.Signer, issuer string) ([]byte, error) {
	// x509.CertificateRequest has no field for it. RFC 5280, 4.2.1.3: bit 0.
	usage, err := asn1.Marshal(asn1.BitString{Bytes: []byte{0x80}, BitLength: 1})
	if err != nil {
		return nil, err
	}
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject:         pkix.Name{CommonName: issuer},
		DNSNames:        []string{issuer},
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 15}, Critical: true, Value: usage}},
	}, key)
}

// Must returns v, and panics on an error. It is for tests and examples.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
