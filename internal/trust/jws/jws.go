package jws

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	_ "crypto/sha512" // for crypto.SHA384 and crypto.SHA512
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/pki"
)

// Signature is a JWS without its payload.
type Signature struct {
	Header     map[string]any // the protected one
	Alg, KeyID string
	Bytes      []byte
}

// maxHeaderBytes bounds the memory that a header's values can take.
const maxHeaderBytes = 1 << 20

// Parse reads a protected header and a signature, each in base64url.
func Parse(protected, signature string, maxDepth int) (s Signature, _ error) {
	if len(protected) > maxHeaderBytes {
		return s, fmt.Errorf("its protected header is longer than %d bytes", maxHeaderBytes)
	}
	header, err := decodeSegment(protected)
	if err != nil {
		return s, fmt.Errorf("its protected header is not base64url: %w", err)
	}
	value, err := jsonval.Parse(header, maxDepth)
	if err != nil {
		return s, fmt.Errorf("its protected header is not JSON: %w", err)
	}
	s.Header, _ = value.(map[string]any)
	s.Alg, s.KeyID = s.Member("alg"), s.Member("kid")
	if s.Header["crit"] != nil || s.Header["b64"] != nil {
		return s, errors.New(`its header has "crit" or "b64", which are not supported`)
	}
	if s.Bytes, err = decodeSegment(signature); err != nil {
		return s, fmt.Errorf("its signature is not base64url: %w", err)
	}
	return s, nil
}

// Member returns a string of the header, or "".
func (s Signature) Member(name string) string {
	text, _ := s.Header[name].(string)
	return text
}

// Compact is a JWS in the compact form.
type Compact struct {
	Signature
	Payload []byte
	Input   []byte // what was signed
}

// ParseCompact reads the three parts of a compact JWS.
func ParseCompact(text string, maxDepth int) (c Compact, err error) {
	parts := strings.SplitN(text, ".", 3)
	if len(parts) < 3 {
		return c, errors.New("expected a compact JWS, with three parts")
	}
	if c.Signature, err = Parse(parts[0], parts[2], maxDepth); err != nil {
		return c, err
	}
	if c.Payload, err = decodeSegment(parts[1]); err != nil {
		return c, fmt.Errorf("its payload is not base64url: %w", err)
	}
	c.Input = []byte(text[:len(parts[0])+1+len(parts[1])])
	return c, nil
}

// Twin returns the other text of a JWS that verified under an ECDSA key, or "".
// Where (r, s) is a signature, so is (r, n-s), which takes no key to make.
// Signers write either, so neither can be refused.
func (c Compact) Twin(key crypto.PublicKey) string {
	public, ok := key.(*ecdsa.PublicKey)
	if !ok {
		return ""
	}
	twin := slices.Clone(c.Bytes)
	half := twin[len(twin)/2:]
	new(big.Int).Sub(public.Params().N, new(big.Int).SetBytes(half)).FillBytes(half)
	return string(c.Input) + "." + base64.RawURLEncoding.EncodeToString(twin)
}

// decodeSegment reads a part of a JWS, which has only one spelling.
func decodeSegment(segment string) ([]byte, error) {
	if strings.Contains(segment, "\r") || strings.Contains(segment, "\n") { // which the decoder skips
		return nil, errors.New("base64url has a line break")
	}
	return base64.RawURLEncoding.Strict().DecodeString(segment)
}

// isEd25519 knows both names: RFC 8037's, and RFC 9864's, which WebCrypto writes.
func isEd25519(alg string) bool { return alg == "EdDSA" || alg == "Ed25519" }

// Verifies reports whether s is key's signature over a signing input, with an alg
// that fits the key. It goes straight to the standard library: a JOSE library
// would parse the header again, and obey members that Parse refuses.
func (s Signature) Verifies(key crypto.PublicKey, input []byte) bool {
	alg, signature := s.Alg, s.Bytes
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

// VerifiesJWK is Verifies for a key that may be meant for one algorithm alone.
func (s Signature) VerifiesJWK(key jose.JSONWebKey, input []byte) bool {
	fits := key.Algorithm == "" || key.Algorithm == s.Alg || isEd25519(key.Algorithm) && isEd25519(s.Alg)
	return fits && s.Verifies(key.Key, input)
}
