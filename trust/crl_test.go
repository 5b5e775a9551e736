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
	"github.com/a2agate/a2agate/trust"
)

func tagged(tag int, compound bool, content []byte) asn1.RawValue {
	return asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: tag, IsCompound: compound, Bytes: content}
}

func critical(arc int, value any) pkix.Extension {
	return pkix.Extension{Id: asn1.ObjectIdentifier{2, 5, 29, arc}, Critical: true, Value: must(asn1.Marshal(value))}
}

// scoped is an issuing distribution point.
func scoped(fields ...asn1.RawValue) pkix.Extension { return critical(28, fields) }

func flagged(tag int) asn1.RawValue { return tagged(tag, false, []byte{0xff}) }

// addCRL gives the entry a current CRL of the leaf's issuer.
func (v *vendor) addCRL(entries []x509.RevocationListEntry, extensions ...pkix.Extension) {
	signer := *v.ca.Cert
	signer.KeyUsage |= x509.KeyUsageCRLSign // or crypto/x509 would not sign
	v.entry.CRLs = append(v.entry.CRLs, must(trust.ParseCRLs(must(x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number: big.NewInt(2), ThisUpdate: start, NextUpdate: start.Add(time.Hour), RevokedCertificateEntries: entries,
		ExtraExtensions: extensions,
	}, &signer, v.ca.Key))))...)
}

func TestACRLClearsOnlyTheLinksInItsScope(t *testing.T) {
	const own, other = "http://ca.example/1.crl", "http://ca.example/2.crl"
	point := func(url string) asn1.RawValue {
		name := must(asn1.Marshal(tagged(6, false, []byte(url))))
		return tagged(0, true, must(asn1.Marshal(tagged(0, true, name))))
	}
	for _, c := range []struct {
		name  string
		want  trust.Code
		lists []pkix.Extension // one CRL each
	}{
		{"the leaf's partition", ok, []pkix.Extension{scoped(point(own))}},
		{"another partition", trust.CRLUnusable, []pkix.Extension{scoped(point(other))}},
		{"both partitions", ok, []pkix.Extension{scoped(point(other)), scoped(point(own))}},
		{"only leaves", ok, []pkix.Extension{scoped(flagged(1))}},
		{"only authorities", trust.CRLUnusable, []pkix.Extension{scoped(point(own), flagged(2))}},
		{"an unknown extension that is not critical", ok, []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 99}, Value: asn1.NullBytes}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := newVendor(t)
			v.delegate(must(v.ca.Leaf(spec(issuer, func(c *x509.Certificate) { c.CRLDistributionPoints = []string{own} }))))
			for _, extension := range c.lists {
				v.addCRL(nil, extension)
			}
			v.publish()
			_, err := v.judge(v.deliver("t-1", "Sulfide cells lead."))
			if wantCode(t, err, c.want); c.want != ok {
				wantText(t, err, "covers")
			}
		})
	}
}

func TestAPolicyRefusesACRLThatCanClearNothing(t *testing.T) {
	entry := x509.RevocationListEntry{SerialNumber: big.NewInt(1), RevocationTime: start, ExtraExtensions: []pkix.Extension{critical(98, 1)}}
	for want, add := range map[string]func(*vendor){
		"delta":        func(v *vendor) { v.addCRL(nil, critical(27, 1)) },
		"2.5.29.99":    func(v *vendor) { v.addCRL(nil, critical(99, 1)) },
		"2.5.29.98":    func(v *vendor) { v.addCRL([]x509.RevocationListEntry{entry}) },
		"some reasons": func(v *vendor) { v.addCRL(nil, scoped(tagged(3, false, []byte{6, 0x40}))) },
		"indirect":     func(v *vendor) { v.addCRL(nil, scoped(flagged(4))) },
		"attribute":    func(v *vendor) { v.addCRL(nil, scoped(flagged(5))) },
		"malformed":    func(v *vendor) { v.addCRL(nil, critical(28, 1)) },
	} {
		t.Run(want, func(t *testing.T) {
			v := newVendor(t)
			add(v)
			_, err := trust.NewPolicy(v.entry)
			wantText(t, err, "crls", want, "complete CRL")
		})
	}
}

func TestACRLNeedsAnIssuerThatMaySignOne(t *testing.T) {
	v := newVendor(t)
	v.ca = must(pkitest.Intermediate(v.root, spec("delegation", func(c *x509.Certificate) { c.KeyUsage &^= x509.KeyUsageCRLSign })))
	v.delegate(must(v.ca.Leaf(spec(issuer, nil))))
	v.addCRL(nil)
	v.publish()
	_, err := v.judge(v.deliver("t-1", "Sulfide cells lead."))
	wantCode(t, err, trust.CRLUnusable)
	wantText(t, err, "cRLSign")
}
