package catalogue

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2agate/a2agate/conformance/internal/forge"
	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// chainCases are the gate's steps 7 to 12.
func chainCases() []group {
	return []group{
		{"gate 7", accepted, cases{
			"a leaf in its last second":         leaf(valid(-day, 0)),
			"a leaf in its first second":        leaf(valid(0, day)),
			"a leaf that expired after sealing": all(leaf(valid(-day, -10*time.Second)), created(-20*time.Second), ifJoined(trust.ChainExpired)),
		}},
		{"gate 7", trust.ChainExpired, cases{
			"an expired leaf":                      leaf(valid(-day, -time.Second)),
			"a leaf not yet valid":                 leaf(valid(time.Second, day)),
			"a leaf valid now, but not at sealing": all(leaf(valid(-10*time.Second, day)), created(-20*time.Second)),
			"an expired intermediate":              intermediate(valid(-day, -time.Second)),
			"an intermediate not yet valid":        intermediate(valid(time.Hour, day)),
		}},

		{"gate 8", accepted, cases{
			"a root without digitalSignature":           plainRoot(false),
			"a root without digitalSignature, repeated": plainRoot(true),
			"a leaf with further usages":                leaf(usage(x509.KeyUsageDigitalSignature | x509.KeyUsageContentCommitment)),
		}},
		{"gate 8", trust.ChainKeyUsage, cases{
			"a leaf for key agreement":                 leaf(usage(x509.KeyUsageKeyAgreement)),
			"a leaf with no key usage":                 leaf(usage(0)),
			"an intermediate without digitalSignature": intermediate(usage(x509.KeyUsageCertSign)),
			"a leaf that is a CA":                      leaf(func(c *x509.Certificate) { c.IsCA = true }),
		}},

		{"gate 9", accepted, cases{
			"a leaf straight under the root": func(s *Scene) { s.declare(pki.Must(s.keys.root.Leaf(spec(Issuer)))) },
			"the root repeated":              chain(func(k *Keys) []*x509.Certificate { return certs(k.leaf, k.intermediate, k.root) }),
			"the second of two roots":        func(s *Scene) { s.entry.Roots = certs(newRoot(nil), s.keys.root) },
			"eight links":                    links(8),
			"a leaf for code signing":        leaf(func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning} }),
			"a name within a constraint":     intermediate(func(c *x509.Certificate) { c.PermittedDNSDomains = []string{Issuer} }),
		}},
		{"gate 9", trust.ChainUntrusted, cases{
			"a substituted issuer with a self-signed key": selfSigned,
			"a self-signed key on a direct reply":         all(selfSigned, direct),
			"another root of the same name":               func(s *Scene) { s.declare(delegate(newRoot(nil), nil)) },
			"a root that only the card supplies": func(s *Scene) {
				root := newRoot(nil)
				identity := delegate(root, nil)
				identity.Chain = append(identity.Chain, root.Cert)
				s.declare(identity)
			},
			"a self-signed leaf before the true chain": func(s *Scene) {
				identity := pki.Must(pkitest.SelfSigned(spec(Issuer)))
				identity.Chain = append(identity.Chain, s.keys.leaf.Chain...)
				s.declare(identity)
			},
			"an empty chain":         chain(func(*Keys) []*x509.Certificate { return nil }),
			"a missing intermediate": chain(func(k *Keys) []*x509.Certificate { return certs(k.leaf) }),
			"a stray link in the path": chain(func(k *Keys) []*x509.Certificate {
				return certs(k.leaf, newRoot(nil), k.intermediate)
			}),
			"intermediates out of order": all(links(3), func(s *Scene) {
				slices.Reverse(s.declaredKey()["delegationCert"].([]string)[1:])
			}),
			"a leaf issued by a leaf":                        intermediate(func(c *x509.Certificate) { c.IsCA = false }),
			"an intermediate that may not sign certificates": intermediate(usage(x509.KeyUsageDigitalSignature)),
			"a path longer than the root allows": func(s *Scene) {
				trustRoot(s, newRoot(func(c *x509.Certificate) { c.MaxPathLenZero = true }))
			},
			"an expired root":             func(s *Scene) { trustRoot(s, newRoot(valid(-30*day, -day))) },
			"a name outside a constraint": intermediate(func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"vendor-c.example"} }),
			"an unknown critical extension": leaf(func(c *x509.Certificate) {
				c.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 999, 1}, Critical: true, Value: []byte{5, 0}}}
			}),
		}},

		{"gate 10", accepted, cases{
			"the name in capitals":    leaf(names(strings.ToUpper(Issuer))),
			"the second of two names": leaf(names("vendor-b.example", Issuer)),
		}},
		{"gate 10", trust.SignerMismatch, cases{
			"another member of the root claims the issuer": leaf(names("vendor-c-signing.example")),
			"a wildcard":                leaf(names("*.example")),
			"a subdomain of the issuer": leaf(names("eu." + Issuer)),
			"the issuer as a prefix":    leaf(names(Issuer + ".vendor-c.example")),
			"only the common name":      leaf(names()),
		}},

		{"gate 11", accepted, cases{
			"another certificate on the deny list": denied(func(*Keys) *pki.Identity { return newRoot(nil) }),
			"a CRL that names nobody":              crl(func(k *Keys) (*pki.Identity, []*x509.Certificate) { return k.intermediate, nil }),
		}},
		{"gate 11", trust.KeyRevoked, cases{
			"the leaf on the deny list":         denied(func(k *Keys) *pki.Identity { return k.leaf }),
			"the intermediate on the deny list": denied(func(k *Keys) *pki.Identity { return k.intermediate }),
			"the leaf on a CRL":                 crl(func(k *Keys) (*pki.Identity, []*x509.Certificate) { return k.intermediate, certs(k.leaf) }),
			"the intermediate on a CRL":         crl(func(k *Keys) (*pki.Identity, []*x509.Certificate) { return k.root, certs(k.intermediate) }),
		}},

		{"gate 12", accepted, cases{
			"ES384": leafWithKey("ES384", newKey(pki.ES384)),
			"EdDSA": leafWithKey("EdDSA", newKey(pki.EdDSA)),
			"RS256": leafWithKey("RS256", rsaKey),
			"PS256": leafWithKey("PS256", rsaKey),
		}},
		{"gate 12", trust.SignatureInvalid, cases{
			"signed by a stranger":                func(s *Scene) { s.sealKey = s.keys.stranger },
			"signed by the intermediate":          func(s *Scene) { s.sealKey = s.keys.intermediate.Key },
			"signed by another declared key":      secondKey(Issuer),
			"a direct reply signed by a stranger": all(direct, func(s *Scene) { s.sealKey = s.keys.stranger }),
			"a signature of zeros":                segment(2, func(string) string { return forge.Base64(make([]byte, 64)) }),
			"a signature cut short":               segment(2, func(signature string) string { return signature[:84] }),
			"the claims changed": segment(1, func(payload string) string {
				claims := string(pki.Must(base64.RawURLEncoding.DecodeString(payload)))
				return forge.Base64([]byte(replacing(at(0), at(time.Second))(claims)))
			}),
			"an alg that doesn't fit the key": header("alg", "ES384"),
			"a 1024-bit RSA key":              leafWithKey("RS256", weakRSAKey),
		}},
	}
}

type alteration = func(*x509.Certificate)

func altered(name string, alter alteration) pki.Spec {
	certificate := spec(name)
	certificate.Alter = alter
	return certificate
}

func valid(from, until time.Duration) alteration {
	return func(c *x509.Certificate) { c.NotBefore, c.NotAfter = Now().Add(from), Now().Add(until) }
}

func usage(usage x509.KeyUsage) alteration { return func(c *x509.Certificate) { c.KeyUsage = usage } }

func names(names ...string) alteration { return func(c *x509.Certificate) { c.DNSNames = names } }

func leaf(alter alteration) change {
	return func(s *Scene) { s.declare(pki.Must(s.keys.intermediate.Leaf(altered(Issuer, alter)))) }
}

func intermediate(alter alteration) change {
	return func(s *Scene) { s.declare(delegate(s.keys.root, alter)) }
}

// delegate mints a leaf under a new intermediate of parent.
func delegate(parent *pki.Identity, alter alteration) *pki.Identity {
	between := pki.Must(pkitest.Intermediate(parent, altered("Vendor B delegation", alter)))
	return pki.Must(between.Leaf(spec(Issuer)))
}

func newRoot(alter alteration) *pki.Identity {
	return pki.Must(pki.NewRoot(altered("a2a-interop-root.example", alter)))
}

func trustRoot(s *Scene, root *pki.Identity) {
	s.entry.Roots = certs(root)
	s.declare(delegate(root, nil))
}

func plainRoot(repeated bool) change {
	return func(s *Scene) {
		root := newRoot(usage(x509.KeyUsageCertSign))
		trustRoot(s, root)
		if key := s.declaredKey(); repeated {
			key["delegationCert"] = append(key["delegationCert"].([]string), pki.X5C(root.Cert)...)
		}
	}
}

func selfSigned(s *Scene) { s.declare(pki.Must(pkitest.SelfSigned(spec(Issuer)))) }

func links(n int) change {
	return func(s *Scene) {
		parent := s.keys.root
		for i := range n - 1 {
			parent = pki.Must(pkitest.Intermediate(parent, spec(fmt.Sprint("Delegation ", i))))
		}
		s.declare(pki.Must(parent.Leaf(spec(Issuer))))
	}
}

func certs(identities ...*pki.Identity) []*x509.Certificate {
	var certs []*x509.Certificate
	for _, identity := range identities {
		certs = append(certs, identity.Cert)
	}
	return certs
}

func chain(of func(*Keys) []*x509.Certificate) change {
	return func(s *Scene) { s.declaredKey()["delegationCert"] = pki.X5C(of(s.keys)...) }
}

func denied(which func(*Keys) *pki.Identity) change {
	return func(s *Scene) { s.entry.Revoked = []string{trust.Fingerprint(which(s.keys).Cert)} }
}

func crl(of func(*Keys) (authority *pki.Identity, revoked []*x509.Certificate)) change {
	return func(s *Scene) {
		authority, revoked := of(s.keys)
		der := pki.Must(pkitest.CRL(authority, Now().Add(-day), Now().Add(day), revoked...))
		s.entry.CRLs = []*x509.RevocationList{pki.Must(x509.ParseRevocationList(der))}
	}
}
