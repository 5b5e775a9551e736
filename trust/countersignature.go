package trust

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/cryptosigner"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/pki"
)

const countersignatureType = "a2agate-receipt+jws"

// receiptDepth is the decoder's own bound. A receipt's content meets Limits.JSONDepth too.
const receiptDepth = 10000

// canonicalDigest is the same for a JSON text however it is laid out.
func canonicalDigest(text []byte) (string, error) {
	value, err := jsonval.Parse(text, receiptDepth)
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
func (f *receiptEnvelope) recorder(trusted []crypto.PublicKey) (key crypto.PublicKey, _ *Error) {
	if f.Countersignature != nil {
		var err error
		if key, err = countersigner(*f.Countersignature, f.Record); err != nil {
			return nil, &Error{Code: CountersignatureInvalid, Message: "the recorder's signature doesn't verify: " + quote(err.Error()), Hint: "the receipt was changed after it was made: ask for the original"}
		}
	}
	found, _ := key.(interface{ Equal(crypto.PublicKey) bool })
	if len(trusted) > 0 && (found == nil || !slices.ContainsFunc(trusted, found.Equal)) {
		return nil, &Error{Code: CountersignatureInvalid, Message: "none of the recorders that were given countersigned the receipt", Hint: "ask its recorder for a countersigned one, and for their public key"}
	}
	return key, nil
}

func countersigner(compact string, record []byte) (crypto.PublicKey, error) {
	signed, err := jose.ParseSignedCompact(compact, []jose.SignatureAlgorithm{jose.ES256, jose.ES384, jose.EdDSA, jose.RS256})
	if err != nil {
		return nil, err
	}
	header := signed.Signatures[0].Protected
	if header.JSONWebKey == nil || header.ExtraHeaders[jose.HeaderType] != countersignatureType {
		return nil, errors.New("expected a header with a jwk and the typ " + countersignatureType)
	}
	// go-jose looks at these only in Verify, which is not called.
	if header.ExtraHeaders["crit"] != nil || header.ExtraHeaders["b64"] != nil {
		return nil, errors.New(unsupportedHeader)
	}
	dot := strings.LastIndexByte(compact, '.')
	signature, err := decodeSegment(compact[dot+1:])
	if err != nil {
		return nil, err
	}
	sum, err := canonicalDigest(record)
	if err != nil {
		return nil, err
	}
	if !verifies(header.JSONWebKey.Key, header.Algorithm, []byte(compact[:dot]), signature) || string(signed.UnsafePayloadWithoutVerification()) != sum {
		return nil, errors.New("it is not over this record")
	}
	return header.JSONWebKey.Key, nil
}
