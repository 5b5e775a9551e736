package sign

import (
	"cmp"
	"encoding/json"
	"fmt"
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

type servedCard struct {
	json   []byte
	issued time.Time
	// failure is why the last try to date it again, at the time failed, didn't work.
	failure error
	failed  time.Time
}

// Card returns the signed card, dated within the last minute. While the card
// key fails, it returns the last card until that expires.
func (s *Signer) Card() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.config.Now()
	age := now.Sub(s.served.issued)
	due := age < 0 || age >= min(redateAfter, s.config.CardLifetime/2)
	// Anyone may fetch the card, so a key that fails isn't asked for each of them.
	if due && (s.served.failure == nil || now.Sub(s.served.failed).Abs() >= failureBackoff) {
		if err := s.publish(s.unsigned, s.keys.Load()); err != nil {
			s.served.failure, s.served.failed = err, now
		}
	}
	if s.served.failure != nil && age >= s.config.CardLifetime {
		return nil, s.served.failure
	}
	return slices.Clone(s.served.json), nil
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

// publish dates and signs a card, and serves it from now on. The caller holds mu.
func (s *Signer) publish(unsigned []byte, keys *keyring) error {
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
	s.unsigned, s.served = unsigned, servedCard{json: served, issued: now}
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
	card := parsed.(map[string]any)
	params := profile.Params{
		AgentURL:  s.site.agentURL,
		IssuedAt:  stamp(now),
		Expires:   stamp(now.Add(s.config.CardLifetime)),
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
	capabilities := card["capabilities"].(map[string]any)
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
