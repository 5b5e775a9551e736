package trust_test

import (
	"crypto/x509"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

func expired(c *x509.Certificate) { c.NotAfter = start.Add(-time.Minute) }

// publishWith declares another key before the one that signs.
func (v *vendor) publishWith(old *pki.Identity) {
	v.params["keys"] = []any{object{"keyId": "old", "issuer": issuer, "delegationCert": pki.X5C(old.Chain...)}, v.key}
	v.publish()
}

func TestDiagnosisReportsEveryStep(t *testing.T) {
	for _, c := range []struct {
		name    string
		arrange func(*vendor)
		want    string // admission, the gate's first step, and each key: pass, fail or skipped
		code    trust.Code
	}{
		{"an honest agent", func(v *vendor) { v.publish() }, "ppppppppppp p pppppp", ok},
		{"a redirect", func(v *vendor) { v.redirect(cardURL, relayURL) }, "pfsssssssss s", trust.CardRelayed},
		{"no card", func(v *vendor) { v.serve(cardURL, []byte("[]")) }, "ppfssssssss s", trust.CardMalformed},
		{"an unsigned card", func(v *vendor) { v.post(decode([]byte(`{"url":"` + home + `"}`))) }, "pppffsfpppp f", trust.CardUnsigned},
		{"the transport level", func(v *vendor) { v.entry.Verify = trust.VerifyTransport; v.publish() }, "pppsssssssp s ssssss", ok},
		{"several faults", func(v *vendor) {
			v.params["issuedAt"] = stamp(-48 * time.Hour)
			v.delegate(must(pkitest.SelfSigned(spec("other.example", nil))))
			v.publish()
		}, "ppppppppfpp p pppffs", trust.CardStale},
		{"a revoked key", func(v *vendor) {
			v.entry.Revoked = []string{trust.Fingerprint(v.leaf.Cert)}
			v.publish()
		}, "ppppppppppp p pppppf", trust.KeyRevoked},
		{"an expired key beside a good one", func(v *vendor) {
			v.publishWith(must(v.ca.Leaf(spec(issuer, expired))))
		}, "ppppppppppp p pfpsps pppppp", ok},
		{"an expired key beside a good one, under a CRL issued since", func(v *vendor) {
			v.addCRL(nil)
			v.publishWith(must(v.ca.Leaf(spec(issuer, expired))))
		}, "ppppppppppp p pfpsps pppppp", ok},
		{"only expired keys", func(v *vendor) {
			v.delegate(must(v.ca.Leaf(spec(issuer, expired))))
			v.publishWith(v.leaf)
		}, "ppppppppppp p pfpsps pfpsps", trust.ChainExpired},
		{"a revoked key beside a good one", func(v *vendor) {
			v.entry.Revoked = []string{trust.Fingerprint(v.leaf.Cert)}
			v.publishWith(must(v.ca.Leaf(spec(issuer, nil))))
		}, "ppppppppppp p pppppp pppppf", trust.KeyRevoked},
		{"an expired and revoked key beside a good one", func(v *vendor) {
			old := must(v.ca.Leaf(spec(issuer, expired)))
			v.entry.Revoked = []string{trust.Fingerprint(old.Cert)}
			v.publishWith(old)
		}, "ppppppppppp p pfpspf pppppp", trust.KeyRevoked},
		{"an expired key of no root beside a good one", func(v *vendor) {
			v.publishWith(must(pkitest.SelfSigned(spec(issuer, expired))))
		}, "ppppppppppp p pfpfps pppppp", trust.ChainUntrusted},
		{"a key that is not yet valid beside a good one", func(v *vendor) {
			v.publishWith(must(v.ca.Leaf(spec(issuer, func(c *x509.Certificate) {
				c.NotBefore = start.Add(time.Hour)
			}))))
		}, "ppppppppppp p pfpsps pppppp", trust.ChainExpired},
		{"a CRL that ran out", func(v *vendor) {
			v.addCRL(nil)
			v.advance(2 * time.Hour)
			v.publish()
		}, "ppppppppppp p pppppf", trust.CRLUnusable},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := newVendor(t)
			c.arrange(v)
			d := v.resolver().Diagnose(t.Context(), v.lookup())
			lists := [][]trust.Check{d.Admission, d.Gate}
			if d.Unverified != nil {
				for _, key := range d.Unverified.Keys {
					lists = append(lists, key.Checks)
				}
			}
			var got strings.Builder
			for _, checks := range lists {
				for _, check := range checks {
					switch {
					case check.Skipped:
						got.WriteByte('s')
					case check.Err != nil:
						got.WriteByte('f')
					default:
						got.WriteByte('p')
					}
				}
				got.WriteByte(' ')
			}
			if wantCode(t, d.Err(), c.code); got.String() != c.want+" " {
				t.Fatalf("want %s, got %s", c.want, &got)
			}
		})
	}
}

func TestDiagnosisDrawsTheChainOfCustody(t *testing.T) {
	v := newVendor(t)
	v.entry.CardKeys = nil
	v.serve(keysURL, v.jwks())
	v.publish()
	d := v.resolver().Diagnose(t.Context(), v.lookup())
	declared := d.Unverified
	if d.CardURL != cardURL || d.Provider != home || declared.CardKeysURL != keysURL || declared.CardKey.KeyID != "card-1" ||
		len(declared.CardKeys) != 1 {
		t.Errorf("the card: %+v, %+v", d, declared)
	}
	if key := declared.Keys[0]; key.Issuer != issuer || !slices.EqualFunc(key.Chain, v.leaf.Chain, (*x509.Certificate).Equal) ||
		!key.Root.Equal(v.root.Cert) {
		t.Errorf("the key: %+v", key)
	}
}
