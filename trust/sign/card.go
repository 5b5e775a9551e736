package sign

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/profile"
)

const (
	// redateAfter is well under any relay's maxAge, yet costs a KMS little.
	redateAfter    = time.Minute
	failureBackoff = 5 * time.Second
	maxDepth       = 128
)

// Card is one of an agent's cards, which is dated and signed when it is asked for. As an
// http.Handler it serves that, with an ETag.
type Card struct {
	signer   *Signer
	unsigned []byte

	// The signer's lock guards these.
	signed []byte
	issued time.Time
	keys   *keyring
}

// Card returns the signed card, dated within the last minute. While the card
// key fails, it returns the last card until that expires.
func (s *Signer) Card() ([]byte, error) { return s.card.Bytes() }

// NewCard returns a further card of this agent's, such as an extended one. It takes the JSON
// of what [Signer.Describe] returned, with any other members, and keeps it.
func (s *Signer) NewCard(described []byte) *Card { return &Card{signer: s, unsigned: described} }

// Bytes is [Signer.Card] for this card.
func (c *Card) Bytes() ([]byte, error) {
	signed, _, err := c.current()
	return slices.Clone(signed), err
}

func (c *Card) current() (signed []byte, issued time.Time, _ error) {
	s := c.signer
	s.mu.Lock()
	defer s.mu.Unlock()
	now, keys := s.config.Now(), s.keys.Load()
	age := now.Sub(c.issued)
	due := c.keys != keys || age < 0 || age >= min(redateAfter, s.config.CardLifetime/2)
	// Anyone may fetch the card, so a key that fails isn't asked for each of them.
	if due && (s.failure == nil || now.Sub(s.failed).Abs() >= failureBackoff) {
		if err := c.publish(c.unsigned, keys); err != nil {
			s.failure, s.failed = err, now
		}
	}
	if s.failure != nil && age >= s.config.CardLifetime {
		return nil, now, s.failure
	}
	return c.signed, c.issued, nil
}

func (c *Card) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	document(c.current).ServeHTTP(w, req)
}

// Describe returns an unsigned copy of card as this agent publishes it: with
// its own interfaces, and with itself as the provider where card names none.
// An extended card should pass through it.
func (s *Signer) Describe(card *a2a.AgentCard) *a2a.AgentCard {
	described := *card
	described.Signatures, described.SupportedInterfaces = nil, nil
	for _, iface := range s.site.interfaces {
		described.SupportedInterfaces = append(described.SupportedInterfaces, &iface)
	}
	provider := cmp.Or(card.Provider, new(a2a.AgentProvider))
	described.Provider = &a2a.AgentProvider{Org: cmp.Or(provider.Org, card.Name), URL: cmp.Or(provider.URL, s.site.root)}
	described.Capabilities.Extensions = slices.DeleteFunc(slices.Clone(card.Capabilities.Extensions),
		func(e a2a.AgentExtension) bool {
			return e.URI == profile.ExtensionURI || e.URI == profile.OnceURI && s.once.Store != ""
		})
	if s.once.Store != "" {
		described.Capabilities.Extensions = append(described.Capabilities.Extensions, s.once.Extension())
	}

	// a2a-go writes a nil list as null, which the schema doesn't allow.
	described.DefaultInputModes = append([]string{}, card.DefaultInputModes...)
	described.DefaultOutputModes = append([]string{}, card.DefaultOutputModes...)
	described.Skills = append([]a2a.AgentSkill{}, card.Skills...)
	for i, skill := range described.Skills {
		described.Skills[i].Tags = append([]string{}, skill.Tags...)
	}
	return &described
}

// publish dates and signs a card, and serves it from now on. The caller holds the signer's lock.
func (c *Card) publish(unsigned []byte, keys *keyring) error {
	s := c.signer
	now := s.config.Now()
	card, err := s.declare(unsigned, keys, now)
	if err != nil {
		return fmt.Errorf("preparing the card: %w", err)
	}
	if card["signatures"], err = signatures(card, keys); err != nil {
		return fmt.Errorf("signing the card: %w", err)
	}
	served, err := json.Marshal(card)
	if err != nil {
		return fmt.Errorf("encoding the card: %w", err)
	}
	c.unsigned, c.signed, c.issued, c.keys, s.failure = unsigned, served, now, keys, nil
	return nil
}

// declare returns the card as a JSON value, with the profile's extension.
func (s *Signer) declare(unsigned []byte, keys *keyring, now time.Time) (map[string]any, error) {
	parsed, err := jsonval.Parse(unsigned, maxDepth)
	if err == nil {
		err = jsonval.Exact(parsed, "card")
	}
	if err != nil {
		return nil, err
	}
	card, _ := parsed.(map[string]any)
	capabilities, ok := card["capabilities"].(map[string]any)
	if !ok {
		return nil, errors.New("expected an object with capabilities")
	}
	params := profile.Params{
		AgentURL:  s.site.agentURL,
		IssuedAt:  rfc3339(now),
		Expires:   rfc3339(now.Add(s.config.CardLifetime)),
		Keys:      keys.declared(now),
		Questions: profile.SealedQuestions,
	}
	if params.SecurityDigest, err = profile.SecurityDigest(card); err != nil {
		return nil, err
	}
	extension, err := jsonval.From(map[string]any{"uri": profile.ExtensionURI, "params": params})
	if err != nil {
		return nil, err
	}
	others, _ := capabilities["extensions"].([]any)
	capabilities["extensions"] = append(others, extension)
	return card, nil
}

// signatures signs each distinct payload that an official SDK derives from the
// card. Each SDK accepts a card on which any one signature verifies.
func signatures(card map[string]any, keys *keyring) ([]a2a.AgentCardSignature, error) {
	payloads, err := agentcard.Payloads(card)
	if err != nil {
		return nil, err
	}
	var signatures []a2a.AgentCardSignature
	for _, payload := range payloads {
		for _, key := range keys.card {
			signed, err := key.Sign(payload.Bytes)
			if err != nil {
				return nil, err
			}
			detached, err := signed.DetachedCompactSerialize()
			if err != nil {
				return nil, err
			}
			protected, signature, _ := strings.Cut(detached, "..")
			signatures = append(signatures, a2a.AgentCardSignature{Protected: protected, Signature: signature})
		}
	}
	return signatures, nil
}
