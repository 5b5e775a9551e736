package pki_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
)

func TestEveryKeyTypeMakesAChainToItsRoot(t *testing.T) {
	for _, keyType := range []pki.KeyType{pki.ES256, pki.ES384, pki.EdDSA, pki.RS256} {
		t.Run(string(keyType), func(t *testing.T) {
			root := pki.Must(pki.NewRoot(pki.Spec{Name: "root", KeyType: keyType}))
			middle := pki.Must(pkitest.Intermediate(root, pki.Spec{Name: "middle"}))
			leaf := pki.Must(middle.Leaf(pki.Spec{Name: "signing.example", KeyType: keyType}))

			paths, err := leaf.Cert.Verify(x509.VerifyOptions{
				DNSName: "signing.example", Roots: pkitest.Pool(root), Intermediates: pkitest.Pool(middle),
			})
			if err != nil || len(paths[0]) != 3 || len(leaf.Chain) != 2 {
				t.Fatalf("paths %v, chain of %d, error %v", paths, len(leaf.Chain), err)
			}
			for _, link := range leaf.Chain {
				if link.KeyUsage&x509.KeyUsageDigitalSignature == 0 {
					t.Errorf("%s lacks digitalSignature", link.Subject)
				}
			}
			read := pki.Must(pki.ParseKey(pki.Must(pki.KeyPEM(leaf.Key))))
			if got, err := pki.TypeOf(read.Public()); got != keyType {
				t.Errorf("read back a %q key, error %v", got, err)
			}
		})
	}
}

func TestKeysOutsideTheProfileAreNamed(t *testing.T) {
	for want, key := range map[string]any{
		"P-521":      pki.Must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader)).Public(),
		"1024 bits":  pki.Must(rsa.GenerateKey(rand.Reader, 1024)).Public(),
		"16385 bits": &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), 16384), E: 65537},
	} {
		if _, err := pki.TypeOf(key); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mention of %s", err, want)
		}
	}
}

func TestAlterHasTheLastWord(t *testing.T) {
	leaf := pki.Must(pkitest.SelfSigned(pki.Spec{Name: "a.example", Alter: func(c *x509.Certificate) { c.IsCA = true }}))
	if !leaf.Cert.IsCA {
		t.Error("the leaf is not a CA")
	}
}

func TestRevocationListNamesTheCertificate(t *testing.T) {
	root := pki.Must(pki.NewRoot(pki.Spec{Name: "root"}))
	server := pki.Must(pkitest.TLS(root, pki.Spec{Name: "server"}))
	list := pki.Must(x509.ParseRevocationList(pki.Must(pkitest.CRL(root, time.Now(), time.Now().Add(time.Hour), server.Cert))))
	if err := list.CheckSignatureFrom(root.Cert); err != nil {
		t.Fatal(err)
	}
	if got := list.RevokedCertificateEntries[0].SerialNumber; got.Cmp(server.Cert.SerialNumber) != 0 {
		t.Errorf("revoked serial %v", got)
	}
}

func TestRequestAsksForTheIssuerName(t *testing.T) {
	request := pki.Must(x509.ParseCertificateRequest(pki.Must(pki.CSR(pki.Must(pki.NewKey("")), "signing.example"))))
	if err := request.CheckSignature(); err != nil || request.DNSNames[0] != "signing.example" {
		t.Errorf("names %v, error %v", request.DNSNames, err)
	}
}

func TestPEMAsPeopleSaveIt(t *testing.T) {
	clean := pki.CertificatePEM(pki.Must(pki.NewRoot(pki.Spec{Name: "root"})).Cert)
	windows := append([]byte("\ufeff"), bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n"))...)
	if certs, err := pki.ParseCertificates(bytes.Repeat(windows, 2)); len(certs) != 2 {
		t.Errorf("two joined Windows files gave %d certificates, error %v", len(certs), err)
	}
	if certs, err := pki.ParseCertificates(bytes.ReplaceAll(clean, []byte("\n"), []byte("\r"))); len(certs) != 1 {
		t.Errorf("a file with CR line ends gave %v", err)
	}
	if _, err := pki.ParseCertificates(append(clean, clean[:200]...)); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("a truncated file gave %v", err)
	}
	if _, err := pki.ParseKey(clean); err == nil || !strings.Contains(err.Error(), "PRIVATE KEY") {
		t.Errorf("a certificate read as a key gave %v", err)
	}
}
