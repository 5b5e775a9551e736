package trust_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

// signEd25519 writes the JWS by hand, since go-jose knows only the name EdDSA.
func signEd25519(key ed25519.PrivateKey, header object, payload []byte) []string {
	segment := base64.RawURLEncoding.EncodeToString
	parts := []string{segment(encode(header)), segment(payload)}
	return append(parts, segment(ed25519.Sign(key, []byte(strings.Join(parts, ".")))))
}

// Node 20's WebCrypto exported the key and made the signature.
func TestACardSignedWithWebCryptoIsAdmitted(t *testing.T) {
	jwks, card := must(os.ReadFile("testdata/webcrypto/jwks.json")), must(os.ReadFile("testdata/webcrypto/card.json"))
	_, err := admitUnder(t, jwks, card)
	wantCode(t, err, ok)
}

func TestEd25519AndEdDSAAreOneAlgorithmForACard(t *testing.T) {
	key := must(pki.NewKey(pki.EdDSA)).(ed25519.PrivateKey)
	for _, c := range []struct {
		key, header string
		want        trust.Code
	}{
		{"Ed25519", "Ed25519", ok}, {"Ed25519", "EdDSA", ok}, {"EdDSA", "Ed25519", ok}, {"", "Ed25519", ok},
		{"ES256", "Ed25519", trust.CardSignatureInvalid},
		{"Ed448", "EdDSA", trust.CardSignatureInvalid},
		{"", "Ed448", trust.CardSignatureInvalid},
	} {
		for _, source := range []string{"pinned", "fetched"} {
			t.Run(c.key+"/"+c.header+"/"+source, func(t *testing.T) {
				v := newVendor(t)
				jwk := decode(encode(jose.JSONWebKey{Key: key.Public(), Algorithm: c.key}))
				jwk["key_ops"], jwk["ext"] = []string{"verify"}, true
				if v.entry.CardKeys = nil; source == "pinned" {
					v.entry.CardKeys = must(trust.ParseCardKeys(encode(jwk)))
				} else {
					v.serve(keysURL, encode(object{"keys": []any{jwk}}))
				}
				card := decode(encode(v.card))
				parts := signEd25519(key, object{"alg": c.header}, must(jsonval.Canonical(card)))
				card["signatures"] = []any{object{"protected": parts[0], "signature": parts[2]}}
				v.post(card)
				_, err := v.admit()
				wantCode(t, err, c.want)
			})
		}
	}
}

func TestASealMayNameEd25519OnlyForSuchAKey(t *testing.T) {
	key := must(pki.NewKey(pki.EdDSA)).(ed25519.PrivateKey)
	for certified, want := range map[bool]trust.Code{true: ok, false: trust.SignatureInvalid} {
		v := newVendor(t)
		if leaf := spec(issuer, nil); certified {
			leaf.Key = key
			v.delegate(must(v.ca.Leaf(leaf)))
		}
		v.publish()
		d := v.deliver("t-1", "Sulfide cells lead.")
		d.spoil = func(string) any {
			header := object{"alg": "Ed25519", "kid": "k1", "typ": profile.SealType}
			return strings.Join(signEd25519(key, header, encode(d.claims)), ".")
		}
		_, err := v.judge(d)
		wantCode(t, err, want)
	}
}
