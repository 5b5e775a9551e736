package admission

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/jws"
	"github.com/a2agate/a2agate/internal/trust/policy"
)

// NeedKeys is how step 6 asks for the key set at a URL.
type NeedKeys struct {
	URL string
	// Newer says that the set that was supplied verified nothing. It may predate a
	// rotation, so one that was fetched after the card is wanted.
	Newer bool
}

func (n *NeedKeys) Error() string { return "the card needs the keys at " + check.QuoteURL(n.URL) }

// Supply answers a need with keys, or with why there are none. A failure with
// CardSignatureInvalid means that the URL holds no keys.
func (a *Admission) Supply(need *NeedKeys, keys *policy.KeySet, err error) {
	a.search.supplied[need.URL] = supply{keys, err, need.Newer}
}

// keySearch is what step 6 keeps while it waits for keys, so that it does no work twice.
type keySearch struct {
	forms    iter.Seq[agentcard.Payload]
	supplied map[string]supply // by URL
	tried    map[attempt]outcome
}

type supply struct {
	keys   *policy.KeySet
	err    error
	newest bool
}

type attempt struct {
	signature int
	keys      *policy.KeySet
}

type outcome struct {
	by  *Signer
	err error
}

// Signer is the key that verified a card, and over what.
type Signer struct {
	Key     jose.JSONWebKey
	Among   *policy.KeySet
	KeysURL string // empty for a pinned key
	payload agentcard.Payload
}

// cardSignature is one of a card's signatures. Only its protected header is used.
type cardSignature struct {
	jws.Signature
	index     int
	protected string
}

func (a *Admission) readSignature(index int) (cardSignature, error) {
	listed := a.Card.Signatures[index]
	s, err := jws.Parse(listed.Protected, listed.Signature, a.Limits.JSONDepth)
	for name := range listed.Header { // RFC 7515, 4.1.11 and step 4 of 5.2
		if _, twice := s.Header[name]; err == nil && (twice || name == "crit") {
			err = errors.New(`its unprotected header has "crit", or repeats a protected member`)
		}
	}
	return cardSignature{s, index, listed.Protected}, err
}

// findSigner returns the first of a card's signatures that verifies under
// the entry's keys, unless a later one covers the whole card and that one doesn't.
func (a *Admission) findSigner() (*Signer, error) {
	if a.search.forms == nil {
		forms, err := agentcard.Forms(a.document, check.UTF8(a.Served))
		if err != nil {
			return nil, check.Unreadable(check.CardMalformed, "the card", err, "the agent must publish numbers that fit a double")
		}
		a.search = keySearch{forms, map[string]supply{"": {keys: a.Route.Rule.CardKeys, newest: true}}, map[attempt]outcome{}}
	}
	var failures []string
	var undecided error
	var partial *Signer
	for i := range a.Card.Signatures {
		s, err := a.readSignature(i)
		if err != nil {
			failures = append(failures, fmt.Sprintf("signature %d: %v", i+1, err))
			continue
		}
		for _, url := range a.Route.Rule.KeyURLs(s.Member("jku")) {
			signer, err := a.tryKeys(url, s)
			if signer != nil && signer.payload.Form == agentcard.Raw {
				return signer, nil
			} else if signer != nil {
				partial = cmp.Or(partial, signer)
				break
			}
			if errors.As(err, new(*NeedKeys)) {
				return nil, err
			}
			if refusal, ok := errors.AsType[*check.Failure](err); ok && refusal.Code == check.CardSignatureInvalid {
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
	return nil, check.CardSignatureInvalid.Because("no signature on the card verifies (" + strings.Join(failures, "; ") + ")").
		Fix("the card was changed after signing or signed by another key: if the provider has a new key, update cardKeys")
}

func (a *Admission) tryKeys(url string, s cardSignature) (*Signer, error) {
	supplied, ok := a.search.supplied[url]
	switch {
	case !ok:
		return nil, &NeedKeys{URL: url}
	case supplied.err != nil:
		return nil, supplied.err
	}
	found, ok := a.search.tried[attempt{s.index, supplied.keys}]
	if !ok {
		found.by, found.err = s.verify(supplied.keys, url, a.search.forms)
		a.search.tried[attempt{s.index, supplied.keys}] = found
	}
	if found.err != nil && !supplied.newest {
		return nil, &NeedKeys{URL: url, Newer: true}
	}
	return found.by, found.err
}

// maxKeysTried bounds the work for a signature without a kid, or a key set that
// repeats one.
const maxKeysTried = 8

func (s cardSignature) verify(set *policy.KeySet, url string, forms iter.Seq[agentcard.Payload]) (*Signer, error) {
	var keys []jose.JSONWebKey
	for _, key := range set.Keys {
		if (key.KeyID == s.KeyID || key.KeyID == "" || s.KeyID == "") && len(keys) < maxKeysTried {
			keys = append(keys, key)
		}
	}
	source := "the pinned cardKeys"
	if url != "" {
		source = check.QuoteURL(url)
	}
	if len(keys) == 0 {
		return nil, check.CardSignatureInvalid.Becausef("its key %s is not in %s", check.Quote(s.KeyID), source)
	}
	for payload := range forms {
		input := base64.RawURLEncoding.AppendEncode([]byte(s.protected+"."), payload.Bytes)
		for _, key := range keys {
			if s.VerifiesJWK(key, input) {
				return &Signer{key, set, url, payload}, nil
			}
		}
	}
	return nil, check.CardSignatureInvalid.Becausef("it is not a %s signature over this card by the key %s in %s",
		check.Quote(s.Alg), check.Quote(s.KeyID), source)
}
