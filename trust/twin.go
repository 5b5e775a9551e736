package trust

import (
	"crypto"
	"crypto/ecdsa"
	"encoding/base64"
	"math/big"
	"slices"

	"github.com/a2agate/a2agate/internal/digest"
)

// hashes returns each hash that a seal which verified under key may go by. Where
// (r, s) is an ECDSA signature, so is its twin (r, n-s), which takes no key to
// make. Signers write either, so neither can be refused.
func (s *seal) hashes(key crypto.PublicKey) []string {
	public, ok := key.(*ecdsa.PublicKey)
	if !ok {
		return []string{s.hash()}
	}
	twin := slices.Clone(s.signature)
	half := twin[len(twin)/2:]
	new(big.Int).Sub(public.Params().N, new(big.Int).SetBytes(half)).FillBytes(half)
	return []string{s.hash(), digest.Bytes([]byte(string(s.input) + "." + base64.RawURLEncoding.EncodeToString(twin)))}
}
