package trust

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	_ "crypto/sha512" // for crypto.SHA384 and crypto.SHA512
	"encoding/base64"
	"errors"
	"math/big"
	"strings"

	"github.com/a2agate/a2agate/internal/pki"
)

// decodeSegment reads a part of a JWS, which has only one spelling.
func decodeSegment(segment string) ([]byte, error) {
	if strings.Contains(segment, "\r") || strings.Contains(segment, "\n") { // which the decoder skips
		return nil, errors.New("base64url has a line break")
	}
	return base64.RawURLEncoding.Strict().DecodeString(segment)
}

// isEd25519 knows both names: RFC 8037's, and RFC 9864's, which WebCrypto writes.
func isEd25519(alg string) bool { return alg == "EdDSA" || alg == "Ed25519" }

// verifies reports whether signature is key's over a JWS signing input, and alg
// one that fits the key. Callers have already read the header under the
// profile's rules, so this goes straight to the standard library: a JOSE
// library would parse the token again, and obey header members that we refuse.
func verifies(key crypto.PublicKey, alg string, input, signature []byte) bool {
	if key, ok := key.(ed25519.PublicKey); ok {
		return isEd25519(alg) && len(key) == ed25519.PublicKeySize && ed25519.Verify(key, input, signature)
	}
	var hash crypto.Hash
	var curve string
	switch alg {
	case "ES256", "RS256", "PS256":
		hash, curve = crypto.SHA256, "P-256"
	case "ES384", "RS384", "PS384":
		hash, curve = crypto.SHA384, "P-384"
	case "ES512", "RS512", "PS512":
		hash, curve = crypto.SHA512, "P-521"
	default:
		return false
	}
	h := hash.New()
	h.Write(input)
	sum := h.Sum(nil)
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		size := (key.Params().BitSize + 7) / 8
		return alg[0] == 'E' && key.Params().Name == curve && len(signature) == 2*size &&
			ecdsa.Verify(key, sum, new(big.Int).SetBytes(signature[:size]), new(big.Int).SetBytes(signature[size:]))
	case *rsa.PublicKey:
		return key.N.BitLen() >= pki.MinRSABits && key.N.BitLen() <= pki.MaxRSABits &&
			(alg[0] == 'R' && rsa.VerifyPKCS1v15(key, hash, sum, signature) == nil ||
				alg[0] == 'P' && rsa.VerifyPSS(key, hash, sum, signature, nil) == nil)
	}
	return false
}
