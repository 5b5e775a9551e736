package jws

import (
	"cmp"
	"crypto/rsa"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/trust/check"
)

// ParseKeys reads a JWKS, or a single JWK, and wants at least one usable key.
func ParseKeys(file []byte, maxDepth int) ([]jose.JSONWebKey, error) {
	const expected = `expected a JWKS, {"keys": [...]}`
	value, err := check.ParseJSON(check.UTF8(file), maxDepth)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", expected, err)
	}
	set, _ := value.(map[string]any)
	listed, _ := set["keys"].([]any)
	if set["kty"] != nil {
		listed = []any{set}
	}
	var keys []jose.JSONWebKey
	var unusable error
	for i, member := range listed {
		key, err := PublicKey(member)
		if err != nil {
			err = fmt.Errorf("key %d: %w", i+1, err)
		} else if !mayVerify(member) {
			err = fmt.Errorf(`the key %s is not for signatures: give one whose "key_ops" has "verify"`, check.Quote(key.KeyID))
		} else if err = CheckKey(key); err == nil {
			keys = append(keys, key)
		}
		unusable = cmp.Or(unusable, err)
	}
	if len(keys) == 0 {
		return nil, cmp.Or(unusable, errors.New(expected+", and found no key"))
	}
	return keys, nil
}

// PublicKey reads a JWK from its JSON value.
func PublicKey(jwk any) (key jose.JSONWebKey, _ error) {
	// go-jose's reading of private keys is not meant for untrusted input.
	if members, _ := jwk.(map[string]any); members["d"] != nil || members["priv"] != nil {
		return key, errors.New("it is private: give a public key")
	}
	switch err := jsonval.Into(jwk, &key); {
	case errors.Is(err, jose.ErrUnsupportedKeyType):
		return key, fmt.Errorf("its type or size is not supported: use P-256, P-384, P-521, Ed25519, or RSA of %d to %d bits",
			pki.MinRSABits, pki.MaxJWKBits)
	case err != nil:
		return key, errors.New(check.Quote(err.Error()))
	}
	return key, nil
}

// mayVerify reads a JWK's key_ops, which go-jose drops. A public key that was
// made from a private JWK often still says "sign".
func mayVerify(jwk any) bool {
	members, _ := jwk.(map[string]any)
	operations, _ := members["key_ops"].([]any)
	return len(operations) == 0 || slices.Contains(operations, "verify") || slices.Contains(operations, "sign")
}

// CheckKey says why a key can't verify cards.
func CheckKey(key jose.JSONWebKey) error {
	var problem string
	switch public, isRSA := key.Key.(*rsa.PublicKey); {
	case !key.IsPublic():
		problem = "is private, secret or empty: give a public key"
	case !key.Valid():
		problem = "is incomplete: copy it again"
	case key.Use != "" && key.Use != "sig":
		problem = `is not for signatures: give one whose "use" is "sig"`
	case isRSA && (public.N.BitLen() < pki.MinRSABits || pki.FitsJWK(public) != nil):
		problem = fmt.Sprintf("has %d bits: use %d to %d", public.N.BitLen(), pki.MinRSABits, pki.MaxJWKBits)
	default:
		return nil
	}
	return fmt.Errorf("the key %s %s", check.Quote(key.KeyID), problem)
}
