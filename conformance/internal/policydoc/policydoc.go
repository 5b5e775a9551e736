// Package policydoc writes a policy entry in the policy file's form.
package policydoc

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"

	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// Entry returns the JSON object for e, without the keys that are at their
// defaults. Where the file form names a file, place is given the key, a suitable
// file name and the content, and returns the key's value.
func Entry(e trust.Entry, place func(key, name string, content []byte) (any, error)) (map[string]any, error) {
	entry := map[string]any{}
	put := func(key string, value any, present bool) {
		if present {
			entry[key] = value
		}
	}
	put("name", e.Name, e.Name != "")
	put("url", e.URL, true)
	put("verify", e.Verify, e.Verify != "")
	put("preview", e.Preview, e.Preview != "")
	put("issuers", e.Issuers, len(e.Issuers) > 0)
	put("maxCardAge", e.MaxCardAge.String(), e.MaxCardAge != 0)
	put("allowUndatedCard", true, e.AllowUndatedCard)
	put("provider", e.Provider, e.Provider != "")
	put("endpoints", e.Endpoints, len(e.Endpoints) > 0)
	put("endpoint", e.Endpoint, e.Endpoint != "")
	put("allowPlaintext", true, e.AllowPlaintext)
	put("revoked", e.Revoked, len(e.Revoked) > 0)
	var relays []any
	for _, relay := range e.Relays {
		relays = append(relays, map[string]any{"url": relay.URL, "maxAge": relay.MaxAge.String(), "reason": relay.Reason})
	}
	put("relays", relays, relays != nil)

	var jwks []byte
	var err error
	if len(e.CardKeys) > 0 {
		if jwks, err = json.Marshal(jose.JSONWebKeySet{Keys: e.CardKeys}); err != nil {
			return nil, fmt.Errorf("cardKeys: %w", err)
		}
	}
	for _, file := range []struct {
		key, name string
		content   []byte
	}{
		{"roots", "roots.pem", pki.CertificatePEM(e.Roots...)},
		{"tlsRoots", "tls-roots.pem", pki.CertificatePEM(e.TLSRoots...)},
		{"cardKeys", "card-keys.json", jwks},
		{"crls", "crls.pem", crlPEM(e.CRLs)},
	} {
		if len(file.content) == 0 {
			continue
		}
		if entry[file.key], err = place(file.key, file.name, file.content); err != nil {
			return nil, fmt.Errorf("%s: %w", file.key, err)
		}
	}
	return entry, nil
}

func crlPEM(crls []*x509.RevocationList) []byte {
	var blocks [][]byte
	for _, crl := range crls {
		blocks = append(blocks, pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: crl.Raw}))
	}
	return bytes.Join(blocks, nil)
}
