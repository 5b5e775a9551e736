package receipt

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/cryptosigner"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/jws"
)

const countersignatureType = "a2agate-receipt+jws"

// maxDepth is the decoder's own bound. A receipt's content meets Limits.JSONDepth too.
const maxDepth = 10000

// canonicalDigest is the same for a JSON text however it is laid out.
func canonicalDigest(text []byte) (string, error) {
	value, err := jsonval.Parse(text, maxDepth)
	if err != nil {
		return "", err
	}
	canonical, err := jsonval.Canonical(value)
	return digest.Bytes(canonical), err
}

// countersign returns a compact JWS whose payload is the record's digest.
func countersign(record []byte, key crypto.Signer) (*string, error) {
	alg, err := pki.TypeOf(key.Public())
	if err = cmp.Or(err, pki.FitsJWK(key.Public())); err != nil {
		return nil, fmt.Errorf("countersigner: %w", err)
	}
	sum, err := canonicalDigest(record)
	if err != nil {
		return nil, err
	}
	options := (&jose.SignerOptions{EmbedJWK: true}).WithType(countersignatureType)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(alg), Key: cryptosigner.Opaque(key)}, options)
	if err != nil {
		return nil, err
	}
	signed, err := signer.Sign([]byte(sum))
	if err != nil {
		return nil, fmt.Errorf("countersigner: %w", err)
	}
	compact, err := signed.CompactSerialize()
	return &compact, err
}

// recorder returns the key that countersigned a receipt, or nil. Where the
// verifier names recorders, it must be one of them.
func (f *envelope) recorder(trusted []crypto.PublicKey) (key crypto.PublicKey, _ *check.Failure) {
	if f.Countersignature != nil {
		var err error
		if key, err = countersigner(*f.Countersignature, f.Record); err != nil {
			return nil, check.CountersignatureInvalid.Because("the recorder's signature doesn't verify: " + check.Quote(err.Error())).
				Fix("the receipt was changed after it was made: ask for the original")
		}
	}
	found, _ := key.(interface{ Equal(crypto.PublicKey) bool })
	if len(trusted) > 0 && (found == nil || !slices.ContainsFunc(trusted, found.Equal)) {
		return nil, check.CountersignatureInvalid.Because("none of the recorders that were given countersigned the receipt").
			Fix("ask its recorder for a countersigned one, and for their public key")
	}
	return key, nil
}

func countersigner(compact string, record []byte) (crypto.PublicKey, error) {
	signed, err := jws.ParseCompact(compact, maxDepth)
	if err != nil {
		return nil, err
	}
	key, err := jws.PublicKey(signed.Header["jwk"])
	known := slices.Contains([]string{"ES256", "ES384", "EdDSA", "RS256"}, signed.Alg)
	if err != nil || !known || signed.Member("typ") != countersignatureType {
		return nil, errors.New("expected a header with a public jwk, its alg and the typ " + countersignatureType)
	}
	sum, err := canonicalDigest(record)
	if err != nil {
		return nil, err
	}
	if !signed.Verifies(key.Key, signed.Input) || string(signed.Payload) != sum {
		return nil, errors.New("it is not over this record")
	}
	return key.Key, nil
}
