package trust_test

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"testing"
	"time"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// utf8Name spells a common name as a UTF8String, where crypto/x509 would write a PrintableString.
func utf8Name(name string) []byte {
	value := asn1.RawValue{Tag: asn1.TagUTF8String, Bytes: []byte(name)}
	return must(asn1.Marshal(pkix.RDNSequence{{{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: value}}}))
}

// signsAs is the leaf's issuer, under a name in UTF-8.
func (v *vendor) signsAs(name string) *pki.Identity {
	cert := *v.ca.Cert
	cert.RawSubject = utf8Name(name)
	return &pki.Identity{Key: v.ca.Key, Cert: &cert}
}

func TestACRLAppliesHoweverItSpellsItsIssuer(t *testing.T) {
	add := func(v *vendor, by *pki.Identity, lasts time.Duration, revoked ...*x509.Certificate) {
		der := must(pkitest.CRL(by, start.Add(-time.Hour), start.Add(lasts), revoked...))
		v.entry.CRLs = append(v.entry.CRLs, must(trust.ParseCRLs(der))...)
	}
	for _, c := range []struct {
		name    string
		want    trust.Code
		arrange func(*vendor)
	}{
		{"it lists the leaf", trust.KeyRevoked, func(v *vendor) {
			add(v, v.signsAs("delegation"), time.Hour, v.leaf.Cert)
		}},
		{"it lists the leaf, under another name", trust.KeyRevoked, func(v *vendor) {
			add(v, v.ca, time.Hour)
			add(v, v.signsAs("renamed"), time.Hour, v.leaf.Cert)
		}},
		{"it lists nobody", ok, func(v *vendor) { add(v, v.signsAs("delegation"), time.Hour) }},
		{"it ran out", trust.CRLUnusable, func(v *vendor) { add(v, v.signsAs("renamed"), -time.Second) }},
		{"it follows one that ran out", ok, func(v *vendor) {
			add(v, v.ca, -time.Second)
			add(v, v.signsAs(" Delegation"), time.Hour)
		}},
		{"it is for the key's other authority, beside one that ran out", trust.CRLUnusable, func(v *vendor) {
			add(v, v.ca, -time.Second)
			add(v, v.signsAs("another"), time.Hour)
		}},
		{"another key signed it", trust.CRLUnusable, func(v *vendor) {
			impostor := v.signsAs("delegation")
			impostor.Key = must(pki.NewKey(pki.ES256))
			add(v, impostor, time.Hour)
		}},
		{"its partition is the issuer's name", ok, func(v *vendor) {
			name := must(asn1.Marshal(tagged(4, true, utf8Name("delegation"))))
			v.addCRL(nil, scoped(tagged(0, true, must(asn1.Marshal(tagged(0, true, name))))))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := newVendor(t)
			c.arrange(v)
			v.publish()
			_, err := v.judge(v.deliver("t-1", "Sulfide cells lead."))
			wantCode(t, err, c.want)
		})
	}
}

func TestACRLIssuedAfterACertificateExpiredDoesNotClearIt(t *testing.T) {
	expiry := spec(issuer, nil).NotAfter
	late := expiry.Add(time.Second)
	issue := func(v *vendor, at time.Time, extensions ...pkix.Extension) {
		list := &x509.RevocationList{
			Number: big.NewInt(1), ThisUpdate: at, NextUpdate: at.Add(time.Hour), ExtraExtensions: extensions,
		}
		der := must(x509.CreateRevocationList(rand.Reader, list, v.ca.Cert, v.ca.Key))
		v.entry.CRLs = append(v.entry.CRLs, must(trust.ParseCRLs(der))...)
	}
	keepsSince := func(t time.Time) pkix.Extension {
		since := must(asn1.MarshalWithParams(t, "generalized"))
		return pkix.Extension{Id: asn1.ObjectIdentifier{2, 5, 29, 60}, Value: since}
	}
	for _, c := range []struct {
		name    string
		want    trust.Code
		arrange func(*vendor)
	}{
		{"only a late CRL", trust.KeyRevoked, func(v *vendor) { issue(v, late) }},
		{"a CRL from the certificate's last second", ok, func(v *vendor) { issue(v, expiry) }},
		{"a late CRL beside the last one before", ok, func(v *vendor) { issue(v, late); issue(v, expiry) }},
		{"a late CRL beside one that ran out before the verdict", trust.KeyRevoked, func(v *vendor) {
			issue(v, start.Add(-2*time.Hour))
			issue(v, late)
		}},
		{"a late CRL that lists it, beside one that doesn't", trust.KeyRevoked, func(v *vendor) {
			v.entry.CRLs = must(trust.ParseCRLs(must(pkitest.CRL(v.ca, late, late.Add(time.Hour), v.leaf.Cert))))
			issue(v, expiry)
		}},
		{"a late CRL that keeps expired certificates", ok, func(v *vendor) { issue(v, late, keepsSince(expiry)) }},
		{"a late CRL that keeps only later ones", trust.KeyRevoked, func(v *vendor) {
			issue(v, late, keepsSince(late))
		}},
		{"a late CRL of the root", trust.KeyRevoked, func(v *vendor) {
			v.entry.CRLs = must(trust.ParseCRLs(must(pkitest.CRL(v.root, late, late.Add(time.Hour)))))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := newVendor(t)
			v.publish()
			receipt := v.receipt(v.deliver("t-1", "Sulfide cells lead."), trust.ReceiptOptions{})
			c.arrange(v)
			_, err := trust.VerifyReceipt(v.policy(), receipt, yearsLater())
			wantCode(t, err, c.want)
		})
	}
}

func TestATaskSealedJustBeforeExpiryWaitsForACRLThatCanClearIt(t *testing.T) {
	v := newVendor(t)
	v.delegate(must(v.ca.Leaf(spec(issuer, expired))))
	v.addCRL(nil)
	v.publish()
	d := v.deliver("t-1", "Sulfide cells lead.")
	d.claims["createdAt"] = stamp(-time.Minute)
	_, err := v.judge(d)
	wantCode(t, err, trust.CRLUnusable)
	wantText(t, err, "no verdict", "last CRL", stamp(-time.Minute))
}
