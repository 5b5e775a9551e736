package agenttest

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/a2agate/a2agate/conformance/internal/policydoc"
	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// Entry returns a new policy entry that trusts the agent at the highest level that
// it supports, with its card key pinned.
func (a *Agent) Entry() trust.Entry {
	entry := trust.Entry{URL: a.URL, Verify: trust.VerifyTransport}
	if a.tlsRoot != nil {
		entry.TLSRoots = []*x509.Certificate{a.tlsRoot.Cert}
	}
	if a.signer == nil {
		return entry
	}
	entry.Verify, entry.CardKeys = trust.VerifyCard, a.cardKeys()
	if !a.legacyOnly() {
		entry.Verify, entry.Roots = trust.VerifyArtifacts, []*x509.Certificate{a.root.Cert}
	}
	if a.config.misbehavior == RevokedKey {
		entry.Revoked = []string{a.Fingerprint()}
	}
	return entry
}

// Fingerprint returns the SHA-256 of a signing agent's leaf certificate, as an
// entry's Revoked lists it.
func (a *Agent) Fingerprint() string { return trust.Fingerprint(a.leaf.Cert) }

// CRL returns a signing agent's root's CRL, in DER, with these dates and nothing revoked.
func (a *Agent) CRL(thisUpdate, nextUpdate time.Time) []byte {
	return pki.Must(pkitest.CRL(a.root, thisUpdate, nextUpdate))
}

// Policy returns a policy that holds the entries of this agent and any others.
func (a *Agent) Policy(others ...*Agent) *trust.Policy {
	entries := []trust.Entry{a.Entry()}
	for _, other := range others {
		entries = append(entries, other.Entry())
	}
	return pki.Must(trust.NewPolicy(entries...))
}

// WritePolicy writes trust.yaml and the files that it names into dir, which must
// exist, and returns the policy's path.
func WritePolicy(dir string, entries ...trust.Entry) (string, error) {
	agents := make([]map[string]any, len(entries))
	for i, entry := range entries {
		var err error
		agents[i], err = policydoc.Entry(entry, func(_, name string, content []byte) (any, error) {
			name = fmt.Sprintf("agent-%d-%s", i+1, name)
			return name, os.WriteFile(filepath.Join(dir, name), content, 0o600)
		})
		if err != nil {
			return "", fmt.Errorf("writing the entry for %s: %w", entry.URL, err)
		}
	}
	file, err := yaml.Marshal(map[string]any{"version": 1, "agents": agents})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "trust.yaml")
	return path, os.WriteFile(path, file, 0o600)
}
