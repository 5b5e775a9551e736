package sign

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
)

// Keys are what an agent signs with: ECDSA P-256 or P-384, Ed25519, or RSA of
// 2048 bits or more (up to 4096 for a card, and 16384 for a seal). An RSA key
// signs RS256, or PS256 if it can do only that. Their Sign methods are called
// from many goroutines at once.
type Keys struct {
	// Card holds the key that signs the card, or two while clients that pin it
	// move from one to the other.
	Card []crypto.Signer
	// Seal holds the keys that the card declares, oldest first. Results are
	// sealed by the last that has a Signer and whose certificate has begun.
	Seal []SealKey
}

// SealKey is a key that seals results, with its delegation.
type SealKey struct {
	// Signer may be nil for a retired key, whose earlier seals still verify.
	Signer crypto.Signer
	// Chain is the delegation chain, leaf first. The root may be left out.
	Chain []*x509.Certificate
	// ID defaults to the key's RFC 7638 thumbprint.
	ID string
	// Issuer defaults to the leaf's first DNS name.
	Issuer string
	// Until, if set, is when the key leaves the card.
	Until time.Time
}

// GenerateKeys makes throwaway ES256 keys for issuer, a DNS name, and returns
// them with the new root that clients must trust. They last a year.
func GenerateKeys(issuer string) (Keys, *x509.Certificate, error) {
	root, err := pki.NewRoot(pki.Spec{Name: issuer + " root"})
	if err != nil {
		return Keys{}, nil, err
	}
	leaf, err := root.Leaf(pki.Spec{Name: issuer})
	if err != nil {
		return Keys{}, nil, err
	}
	card, err := pki.NewKey(pki.ES256)
	if err != nil {
		return Keys{}, nil, err
	}
	return Keys{Card: []crypto.Signer{card}, Seal: []SealKey{{Signer: leaf.Key, Chain: leaf.Chain}}}, root.Cert, nil
}

// JWKS returns the public halves of the card keys, as the agent serves them and
// as a policy's cardKeys pins them.
// It has each RSA key sign once or more, to learn its algorithm.
func (k Keys) JWKS() ([]byte, error) {
	var ring keyring
	err := ring.setCardKeys(k, "")
	return ring.jwks, err
}

// Each card key signs up to three payload forms, and by default clients read
// eight signatures.
const maxCardKeys = 2

// keyring is Keys, checked and ready to sign. It never changes.
type keyring struct {
	jwks []byte
	card []cardKey
	seal []delegated
}

type cardKey struct {
	jose.Signer
	jwk jose.JSONWebKey
}

type delegated struct {
	SealKey
	declared profile.Key
	// Each kind of seal has its own "typ". Both are nil for a retired key.
	jws, questionJWS *compactSigner
}

func newKeyring(keys Keys, jku string, now time.Time) (*keyring, error) {
	if n := len(keys.Card); n == 0 || n > maxCardKeys {
		return nil, fmt.Errorf("expected one or two card keys, found %d", n)
	}
	ring := &keyring{}
	if err := ring.setCardKeys(keys, jku); err != nil {
		return nil, err
	}
	for i, key := range keys.Seal {
		ready, err := delegate(key)
		if err != nil {
			return nil, fmt.Errorf("seal key %d: %w", i+1, err)
		}
		if slices.ContainsFunc(ring.seal, func(d delegated) bool { return d.ID == ready.ID }) {
			return nil, fmt.Errorf("two seal keys have the id %q: give each its own", ready.ID)
		}
		ring.seal = append(ring.seal, ready)
	}
	if err := ring.check(now); err != nil {
		return nil, err
	}
	return ring, ring.settleAlgorithms(now)
}

func (r *keyring) setCardKeys(keys Keys, jku string) error {
	var set jose.JSONWebKeySet
	for i, key := range keys.Card {
		ready, err := newCardKey(key, jku)
		if err != nil {
			return fmt.Errorf("card key %d: %w", i+1, err)
		}
		r.card, set.Keys = append(r.card, ready), append(set.Keys, ready.jwk)
	}
	encoded, err := json.MarshalIndent(set, "", "  ")
	r.jwks = append(encoded, '\n')
	return err
}

func newCardKey(signer crypto.Signer, jku string) (cardKey, error) {
	if signer == nil {
		return cardKey{}, errors.New("it is nil")
	}
	if err := pki.FitsJWK(signer.Public()); err != nil {
		return cardKey{}, err
	}
	key, err := newJWSKey(signer)
	if err != nil {
		return cardKey{}, err
	}
	jws, err := key.signer(new(jose.SignerOptions).WithType("JOSE").WithHeader("jku", jku))
	return cardKey{jws, key.jwk}, err
}

// delegate makes a key ready to declare and to sign. Whether clients would take
// its seals is for the rehearsal to find.
func delegate(key SealKey) (delegated, error) {
	if len(key.Chain) == 0 {
		return delegated{}, errors.New("it has no certificate: give its delegation chain, leaf first")
	}
	if i := slices.IndexFunc(key.Chain, pki.CertifiesPSSKey); i >= 0 {
		return delegated{}, fmt.Errorf("the certificate %q is for a key of the type RSA-PSS, which clients can't read: "+
			"have it issued for a plain RSA key (rsaEncryption), which may still sign only PS256",
			key.Chain[i].Subject.CommonName)
	}
	leaf := key.Chain[0]
	jwk, err := publicJWK(leaf.PublicKey)
	if err != nil {
		return delegated{}, err
	}
	key.ID = cmp.Or(key.ID, jwk.KeyID)
	if key.Issuer == "" && len(leaf.DNSNames) > 0 {
		key.Issuer = leaf.DNSNames[0]
	}
	if strings.ContainsFunc(key.ID, func(r rune) bool { return r < ' ' || r > '~' }) {
		return delegated{}, fmt.Errorf("expected an id of printable ASCII, found %q", key.ID)
	}
	ready := delegated{SealKey: key, declared: profile.Key{KeyID: key.ID, Issuer: key.Issuer, DelegationCert: pki.X5C(key.Chain...)}}
	if key.Signer == nil {
		return ready, nil
	}
	if !pki.Certifies(leaf, key.Signer) {
		return delegated{}, fmt.Errorf("its first certificate, %q, is for another key: "+
			"pair each key with its own chain, and put the leaf first", leaf.Subject.CommonName)
	}
	ready.signWith(jwsKey{key.Signer, jwk})
	return ready, nil
}

func (d *delegated) signWith(key jwsKey) {
	d.jws, d.questionJWS = key.compact(d.ID, profile.SealType), key.compact(d.ID, profile.QuestionType)
}

// settleAlgorithms tries only the keys that will be used: a key service may have
// disabled the others.
func (r *keyring) settleAlgorithms(now time.Time) error {
	for i := range r.seal {
		if _, used := r.firstUse(&r.seal[i], now); !used {
			continue
		}
		key, err := newJWSKey(r.seal[i].Signer)
		if err != nil {
			return fmt.Errorf("seal key %d: %w", i+1, err)
		}
		r.seal[i].signWith(key)
	}
	return nil
}

func (d *delegated) listed(now time.Time) bool { return d.Until.IsZero() || now.Before(d.Until) }

func (r *keyring) declared(now time.Time) []profile.Key {
	var keys []profile.Key
	for _, key := range r.seal {
		if key.listed(now) {
			keys = append(keys, key.declared)
		}
	}
	return keys
}

func (r *keyring) active(now time.Time) (*delegated, error) {
	for i := range slices.Backward(r.seal) {
		if key := &r.seal[i]; key.jws != nil && key.listed(now) && !now.Before(key.Chain[0].NotBefore) {
			return key, nil
		}
	}
	return nil, fmt.Errorf("none of the %d seal keys can sign at %s: one needs a private key and a certificate that has begun",
		len(r.seal), rfc3339(now))
}

// check says why a seal made now would be refused for its date.
func (r *keyring) check(now time.Time) error {
	key, err := r.active(now)
	if err != nil {
		return err
	}
	for _, link := range key.Chain {
		if now.After(link.NotAfter) {
			return fmt.Errorf("the certificate %q expired at %s: rotate the seal key", link.Subject.CommonName, rfc3339(link.NotAfter))
		}
	}
	return nil
}

func rfc3339(t time.Time) string { return t.UTC().Format(time.RFC3339) }
