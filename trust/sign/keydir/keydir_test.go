package keydir_test

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
	"github.com/a2agate/a2agate/trust/sign/keydir"
)

const issuer = "signing.example"

func initialised(t *testing.T, algorithm string) string {
	dir := filepath.Join(t.TempDir(), "keys")
	files, err := keydir.Init(dir, keydir.Options{Issuer: "Signing.Example", Algorithm: algorithm})
	wiretest.Check(t, err)
	for _, file := range files {
		private := bytes.Contains(pki.Must(os.ReadFile(file.Path)), []byte("PRIVATE KEY"))
		if mode := pki.Must(os.Stat(file.Path)).Mode(); private != file.Private || private && mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v, and Private is %v", file.Path, mode, file.Private)
		}
	}
	return dir
}

func content(dir, name string) []byte { return pki.Must(os.ReadFile(filepath.Join(dir, name))) }

func save(t *testing.T, dir, name string, content []byte) {
	wiretest.Check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
}

func TestRotationKeepsTheRootTheAlgorithmAndTheOldKey(t *testing.T) {
	dir := initialised(t, "EdDSA")
	pki.Must(keydir.Rotate(dir, keydir.Options{}, keydir.Rotation{After: time.Hour, Keep: 2 * time.Hour}))
	wiretest.Check(t, os.Remove(filepath.Join(dir, "seal-1.key")))
	seal := pki.Must(keydir.Load(dir)).Seal

	leaf, root := seal[1].Chain[0], pki.Must(trust.ParseRoots(content(dir, "root.pem")))[0]
	if err := leaf.CheckSignatureFrom(root); err != nil || leaf.DNSNames[0] != issuer || leaf.PublicKeyAlgorithm != x509.Ed25519 {
		t.Errorf("the new leaf is a %v for %v: %v", leaf.PublicKeyAlgorithm, leaf.DNSNames, err)
	}
	if overlap := seal[0].Until.Sub(leaf.NotBefore); overlap != 2*time.Hour || !leaf.NotBefore.After(time.Now()) || !seal[1].Until.IsZero() {
		t.Errorf("the new key begins at %v, and the old one stays for %v", leaf.NotBefore, overlap)
	}
}

func TestTwoCardKeysOverlap(t *testing.T) {
	dir := initialised(t, "")
	pki.Must(keydir.RotateCard(dir, keydir.Options{}))
	keys := pki.Must(keydir.Load(dir))
	if pinned := pki.Must(trust.ParseCardKeys(content(dir, "jwks.json"))); len(pinned) != 2 ||
		!bytes.Equal(content(dir, "jwks.json"), pki.Must(keys.JWKS())) {
		t.Errorf("jwks.json is %s", content(dir, "jwks.json"))
	}
	if _, err := keydir.RotateCard(dir, keydir.Options{}); err == nil || !strings.Contains(err.Error(), "card-1.key") {
		t.Errorf("a third card key gave %v", err)
	}
}

func TestARequestedKeyWaitsForItsChain(t *testing.T) {
	dir := initialised(t, "")
	pki.Must(keydir.Request(dir, keydir.Options{}))
	if n := len(pki.Must(keydir.Load(dir)).Seal); n != 1 {
		t.Errorf("%d keys are in use before the authority has answered", n)
	}

	block, _ := pem.Decode(content(dir, "seal-2.csr"))
	request, key := pki.Must(x509.ParseCertificateRequest(block.Bytes)), pki.Must(pki.ParseKey(content(dir, "seal-2.key")))
	leaf := pki.Must(pki.Must(pki.NewRoot(pki.Spec{Name: "industry"})).Leaf(pki.Spec{Name: request.DNSNames[0], Key: key}))
	if !bytes.Equal(request.RawSubjectPublicKeyInfo, leaf.Cert.RawSubjectPublicKeyInfo) {
		t.Error("the request is for another key")
	}
	save(t, dir, "seal-2.pem", append([]byte("\ufeff"), bytes.ReplaceAll(pki.CertificatePEM(leaf.Chain...), []byte("\n"), []byte("\r\n"))...))
	if seal := pki.Must(keydir.Load(dir)).Seal; len(seal) != 2 || !seal[0].Until.Equal(leaf.Cert.NotBefore.Add(keydir.DefaultKeep)) {
		t.Errorf("got %d keys, the first until %v", len(seal), seal[0].Until)
	}
}

func TestADamagedFolderIsReportedByFile(t *testing.T) {
	for name, want := range map[string]string{"card-1.key": "PRIVATE KEY", "seal-1.key": "PRIVATE KEY",
		"seal-1.pem": "CERTIFICATE", "seal-1.until": "a time like"} {
		dir := initialised(t, "")
		save(t, dir, name, []byte("next week"))
		if _, err := keydir.Load(dir); err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), want) {
			t.Errorf("a damaged %s gave %v", name, err)
		}
	}
}

func TestARefusedInitWritesNothing(t *testing.T) {
	for want, options := range map[string]keydir.Options{
		"DNS name":         {Issuer: "https://signing.example"},
		"unknown key type": {Issuer: issuer, Algorithm: "HS256"},
		"outlast its root": {Issuer: issuer, Lifetime: 20 * 365 * 24 * time.Hour},
		"lifetime of more": {Issuer: issuer, Lifetime: -time.Hour},
		"root.pem":         {Issuer: issuer},
	} {
		dir := t.TempDir()
		save(t, dir, "root.pem", []byte("someone else's"))
		if _, err := keydir.Init(dir, options); err == nil || !strings.Contains(err.Error(), want) || len(pki.Must(os.ReadDir(dir))) != 1 {
			t.Errorf("got %v, want a mention of %q and no new file", err, want)
		}
	}
}

func TestARotationThatClientsWouldRefuseWritesNothing(t *testing.T) {
	dir := initialised(t, "")
	root := pki.Must(pki.NewRoot(pki.Spec{Name: "root", Alter: func(c *x509.Certificate) {
		c.PermittedDNSDomains = []string{issuer}
	}}))
	save(t, dir, "root.pem", pki.CertificatePEM(root.Cert))
	save(t, dir, "root.key", pki.Must(pki.KeyPEM(root.Key)))
	before := len(pki.Must(os.ReadDir(dir)))
	_, err := keydir.Rotate(dir, keydir.Options{Issuer: "other.example", Lifetime: time.Hour}, keydir.Rotation{})
	if !errors.Is(err, trust.ChainUntrusted) || len(pki.Must(os.ReadDir(dir))) != before {
		t.Errorf("got %v, want a refusal and no new file", err)
	}
	pki.Must(keydir.Rotate(dir, keydir.Options{Lifetime: time.Hour}, keydir.Rotation{}))
}
