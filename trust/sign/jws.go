package sign

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/cryptosigner"

	"github.com/a2agate/a2agate/internal/pki"
)

// publicJWK names a key by its thumbprint.
func publicJWK(public crypto.PublicKey) (jose.JSONWebKey, error) {
	keyType, err := pki.TypeOf(public)
	if err != nil {
		return jose.JSONWebKey{}, err
	}
	jwk := jose.JSONWebKey{Key: public, Algorithm: string(keyType), Use: "sig"}
	thumbprint, err := jwk.Thumbprint(crypto.SHA256)
	jwk.KeyID = base64.RawURLEncoding.EncodeToString(thumbprint)
	return jwk, err
}

// jwsKey is a key with the algorithm that it signs with.
type jwsKey struct {
	crypto.Signer
	jwk jose.JSONWebKey
}

func newJWSKey(key crypto.Signer) (jwsKey, error) {
	jwk, err := publicJWK(key.Public())
	if public, ok := jwk.Key.(*rsa.PublicKey); ok && err == nil {
		jwk.Algorithm, err = rsaAlgorithm(key, public)
	}
	return jwsKey{key, jwk}, err
}

// signer names the key by its thumbprint.
func (k jwsKey) signer(options *jose.SignerOptions) (jose.Signer, error) {
	signing := jose.SigningKey{Algorithm: jose.SignatureAlgorithm(k.jwk.Algorithm), Key: cryptosigner.Opaque(k)}
	return jose.NewSigner(signing, options.WithHeader("kid", k.jwk.KeyID))
}

// compactSigner makes compact JWSs that all have one header, which a jose.Signer would encode twice for each.
type compactSigner struct {
	key       jose.OpaqueSigner
	algorithm jose.SignatureAlgorithm
	header    string // in base64
}

func (k jwsKey) compact(id, typ string) *compactSigner {
	header, _ := json.Marshal(map[string]string{"alg": k.jwk.Algorithm, "kid": id, "typ": typ}) // strings encode
	return &compactSigner{cryptosigner.Opaque(k), jose.SignatureAlgorithm(k.jwk.Algorithm), base64.RawURLEncoding.EncodeToString(header)}
}

func (s *compactSigner) sign(payload []byte) (string, error) {
	const signatureBytes = 64 // as most are
	encoding := base64.RawURLEncoding
	jws := make([]byte, 0, len(s.header)+encoding.EncodedLen(len(payload)+signatureBytes)+4)
	jws = encoding.AppendEncode(append(append(jws, s.header...), '.'), payload)
	signature, err := s.key.SignPayload(jws, s.algorithm)
	if err != nil {
		return "", err
	}
	return string(encoding.AppendEncode(append(jws, '.'), signature)), nil
}

// Sign corrects go-jose, which asks for the longest salt. RFC 7518, 3.5 wants one
// as long as the hash, and key services offer no other.
func (k jwsKey) Sign(random io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	if _, pss := options.(*rsa.PSSOptions); pss {
		options = ps256()
	}
	if _, local := k.Signer.(*ecdsa.PrivateKey); local {
		random = nil // for RFC 6979's nonce, as RFC 8725, 3.2 advises
	}
	return k.Signer.Sign(random, digest, options)
}

func ps256() *rsa.PSSOptions {
	return &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash, Hash: crypto.SHA256}
}

// rsaAlgorithm finds out by trial whether a key can sign RS256, or only PS256. A
// key service may refuse the padding that it lacks, or use its own regardless.
func rsaAlgorithm(key crypto.Signer, public *rsa.PublicKey) (string, error) {
	sum := sha256.Sum256([]byte("a2agate tries this key's padding"))
	tryRS256 := func() error {
		signature, err := key.Sign(rand.Reader, sum[:], crypto.SHA256)
		return cmp.Or(err, rsa.VerifyPKCS1v15(public, crypto.SHA256, sum[:], signature))
	}
	first := tryRS256()
	if first == nil {
		return string(jose.RS256), nil
	}
	signature, err := key.Sign(rand.Reader, sum[:], ps256())
	if err = cmp.Or(err, rsa.VerifyPSS(public, crypto.SHA256, sum[:], signature, ps256())); err != nil {
		return "", errors.Join(
			errors.New("the RSA key signs neither RS256 nor PS256: let it use SHA-256, with PKCS #1 v1.5 or with "+
				"PSS and a salt of 32 bytes, and check that its service signs with this key"),
			fmt.Errorf("RS256: %w", first), fmt.Errorf("PS256: %w", err))
	}
	// Clients pin the algorithm with the key, so a passing fault must not change it.
	if tryRS256() == nil {
		return string(jose.RS256), nil
	}
	return string(jose.PS256), nil
}
