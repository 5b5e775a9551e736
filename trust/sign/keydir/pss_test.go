package keydir_test

import (
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
	"github.com/a2agate/a2agate/trust/sign/keydir"
)

// pssAlgorithm is the key type RSASSA-PSS with the limits that a certificate has
// when it is signed with this algorithm, or with none.
func pssAlgorithm(t *testing.T, key *rsa.PrivateKey, limitedTo x509.SignatureAlgorithm) pkix.AlgorithmIdentifier {
	if limitedTo == 0 {
		return pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 10}}
	}
	limit := func(c *x509.Certificate) { c.SignatureAlgorithm = limitedTo }
	signed := pki.Must(pki.NewRoot(pki.Spec{Key: key, Alter: limit}))
	var cert struct {
		Body      asn1.RawValue
		Algorithm pkix.AlgorithmIdentifier
	}
	_, err := asn1.Unmarshal(signed.Cert.Raw, &cert)
	wiretest.Check(t, err)
	return cert.Algorithm
}

func TestAKeyFileOfTheTypeRSAPSSSignsPS256IfItsLimitsAllow(t *testing.T) {
	key := pki.Must(pki.NewKey(pki.RS256)).(*rsa.PrivateKey)
	for limitedTo, allowed := range map[x509.SignatureAlgorithm]bool{
		0: true, x509.SHA256WithRSAPSS: true, x509.SHA384WithRSAPSS: false,
	} {
		dir := initialised(t, "")
		der := pki.Must(asn1.Marshal(struct {
			Version   int
			Algorithm pkix.AlgorithmIdentifier
			Key       []byte
		}{0, pssAlgorithm(t, key, limitedTo), x509.MarshalPKCS1PrivateKey(key)}))
		save(t, dir, "card-1.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
		keys, err := keydir.Load(dir)
		if !allowed {
			if err == nil || !strings.Contains(err.Error(), "rule out PS256") {
				t.Errorf("limited to %v, the key gave %v", limitedTo, err)
			}
			continue
		}
		wiretest.Check(t, err)
		wiretest.Check(t, keys.Check(time.Now()))
		if alg := pki.Must(trust.ParseCardKeys(pki.Must(keys.JWKS())))[0].Algorithm; alg != "PS256" {
			t.Errorf("limited to %v, the key signs %s", limitedTo, alg)
		}
	}
}

// OpenSSL made the certificate, for a key from "genpkey -algorithm RSA-PSS".
func TestACertificateForAKeyOfTheTypeRSAPSSIsRefusedByName(t *testing.T) {
	dir := initialised(t, "")
	save(t, dir, "seal-1.pem", content("testdata", "pss.pem"))
	if err := pki.Must(keydir.Load(dir)).Check(time.Now()); err == nil || !strings.Contains(err.Error(), "RSA-PSS") {
		t.Errorf("got %v", err)
	}
}
