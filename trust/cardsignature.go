package trust

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/profile"
)

// keySource returns the key set at a URL. Given one that verified nothing, it
// returns a newer one if there may be any, and otherwise the same. An [*Error]
// with CardSignatureInvalid means that the URL holds no keys; any other error
// leaves the card undecided.
type keySource func(url string, failed *keySet) (*keySet, error)

// cardSignature is one of a card's signatures. Only its protected header is used.
type cardSignature struct {
	protected, alg, kid, jku string
	bytes                    []byte
}

// cardSigner is the key that verified a card, and over what.
type cardSigner struct {
	key     jose.JSONWebKey
	among   *keySet
	keysURL string // empty for a pinned key
	payload agentcard.Payload
}

// maxKeysTried bounds the work for a signature without a kid, or a key set that
// repeats one.
const maxKeysTried = 8

const unsupportedHeader = `its header has "crit" or "b64", which are not supported`

func readCardSignature(s a2a.AgentCardSignature, maxDepth int) (cardSignature, error) {
	read := cardSignature{protected: s.Protected}
	header, err := decodeSegment(s.Protected)
	if err != nil {
		return read, fmt.Errorf("its protected header is not base64url: %w", err)
	}
	value, err := jsonval.Parse(header, maxDepth)
	if err != nil {
		return read, fmt.Errorf("its protected header is not JSON: %w", err)
	}
	members, _ := value.(map[string]any)
	read.alg, _ = members["alg"].(string)
	read.kid, _ = members["kid"].(string)
	read.jku, _ = members["jku"].(string)
	if members["crit"] != nil || members["b64"] != nil {
		return read, errors.New(unsupportedHeader)
	}
	for name := range s.Header { // RFC 7515, 4.1.11 and step 4 of 5.2
		if _, twice := members[name]; twice || name == "crit" {
			return read, errors.New(`its unprotected header has "crit", or repeats a protected member`)
		}
	}
	if read.bytes, err = decodeSegment(s.Signature); err != nil {
		return read, fmt.Errorf("it is not base64url: %w", err)
	}
	return read, nil
}

// findCardSigner returns the first of a card's signatures that verifies under
// the entry's keys, unless a later one covers the whole card and that one doesn't.
func (a *admission) findCardSigner() (*cardSigner, error) {
	forms, err := agentcard.NewForms(a.document, asUTF8(a.served))
	if err != nil {
		return nil, unreadable(CardMalformed, "the card", err, "the agent must publish numbers that fit a double")
	}
	var failures []string
	var undecided error
	var partial *cardSigner
	for i, listed := range a.card.Signatures {
		s, err := readCardSignature(listed, a.config.Limits.JSONDepth)
		if err != nil {
			failures = append(failures, fmt.Sprintf("signature %d: %v", i+1, err))
			continue
		}
		for _, url := range a.route.rule.keyURLs(s.jku) {
			signer, err := a.tryKeys(url, s, forms)
			if signer != nil && signer.payload.Form == agentcard.Raw {
				return signer, nil
			} else if signer != nil {
				partial = cmp.Or(partial, signer)
				break
			}
			if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == CardSignatureInvalid {
				failures = append(failures, fmt.Sprintf("signature %d: %s", i+1, refusal.Message))
			} else {
				undecided = err
			}
		}
	}
	if partial != nil {
		return partial, nil
	}
	if undecided != nil {
		return nil, undecided
	}
	return nil, &Error{
		Code: CardSignatureInvalid, Message: "no signature on the card verifies (" + strings.Join(failures, "; ") + ")",
		Hint: "the card was changed after signing or signed by another key: if the provider has a new key, update cardKeys",
	}
}

// keyURLs lists where a signature's key may be. The empty URL stands for the pin.
func (r *rule) keyURLs(jku string) []string {
	if r.cardKeys != nil {
		return []string{""}
	}
	own := r.ownKeysURL()
	if at, err := parseAddress(jku); err == nil && r.mayHoldKeys(at) {
		return slices.Compact([]string{at.url.String(), own})
	}
	return []string{own}
}

func (r *rule) ownKeysURL() string { return r.at.site() + profile.JWKSPath }

func (r *rule) mayHoldKeys(a address) bool {
	return a.under(r.at.agent()) || a.origin == r.at.origin && a.path == profile.JWKSPath
}

func (a *admission) tryKeys(url string, s cardSignature, forms *agentcard.Forms) (*cardSigner, error) {
	if url == "" {
		return s.verify(a.route.rule.cardKeys, url, forms)
	}
	keys, err := a.keysAt(url, nil)
	if err != nil {
		return nil, err
	}
	signer, refusal := s.verify(keys, url, forms)
	if signer != nil {
		return signer, nil
	}
	newer, err := a.keysAt(url, keys)
	switch {
	case err != nil:
		return nil, err
	case newer == keys:
		return nil, refusal
	}
	return s.verify(newer, url, forms)
}

func (s cardSignature) verify(set *keySet, url string, forms *agentcard.Forms) (*cardSigner, error) {
	var keys []jose.JSONWebKey
	for _, key := range set.keys {
		if (key.KeyID == s.kid || key.KeyID == "" || s.kid == "") && len(keys) < maxKeysTried {
			keys = append(keys, key)
		}
	}
	source := "the pinned cardKeys"
	if url != "" {
		source = quoteURL(url)
	}
	if len(keys) == 0 {
		return nil, &Error{Code: CardSignatureInvalid, Message: fmt.Sprintf("its key %s is not in %s", quote(s.kid), source)}
	}
	for payload := range forms.All {
		input := base64.RawURLEncoding.AppendEncode([]byte(s.protected+"."), payload.Bytes)
		for _, key := range keys {
			fits := key.Algorithm == "" || key.Algorithm == s.alg || isEd25519(key.Algorithm) && isEd25519(s.alg)
			if fits && verifies(key.Key, s.alg, input, s.bytes) {
				return &cardSigner{key, set, url, payload}, nil
			}
		}
	}
	return nil, &Error{Code: CardSignatureInvalid, Message: fmt.Sprintf("it is not a %s signature over this card by the key %s in %s", quote(s.alg), quote(s.kid), source)}
}
