package sign

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust/sign/turns"
)

// Config says who an agent is and what it signs with. Only Keys is required.
type Config struct {
	Keys Keys
	// URL is the agent's public URL, as clients' policies name it. It defaults
	// to the origin of the card's first JSON-RPC or REST interface. A card with
	// no interface gets JSON-RPC at URL/jsonrpc and REST at URL/rest.
	URL string
	// CardLifetime is how long a served card stays valid. The default is 24 hours.
	CardLifetime time.Duration
	// MaxRequestBytes bounds a request's body. The default is 64 MiB.
	MaxRequestBytes int64
	// Transport configures a2a-go's JSON-RPC and REST handlers.
	Transport []a2asrv.TransportOption
	// Turns is where [New] records keyed messages. The default is in memory, and
	// replicas should share one. Its owner closes it.
	Turns turns.Store
	// Now is the clock that dates cards and seals. The default is time.Now.
	Now func() time.Time
}

const (
	defaultCardLifetime = 24 * time.Hour
	defaultRequestBytes = 64 << 20
)

// Signer holds an agent's card and keys. It is safe for concurrent use.
type Signer struct {
	config Config
	site   *site
	once   profile.Once // what New adds to the card
	keys   atomic.Pointer[keyring]

	mu   sync.Mutex // held while a card is signed, so that a burst of fetches signs once
	card Card
	// failure is why the last try to date a card again, at the time failed, didn't work.
	failure error
	failed  time.Time
}

// NewSigner signs the card, and tries the keys as [Keys.Check] does, so that one
// that clients would refuse is an error here. It leaves the card that it is given
// as it is.
func NewSigner(card *a2a.AgentCard, config Config) (*Signer, error) {
	if config.Turns != nil {
		return nil, errors.New("a Signer runs no message, so it has no use for Config.Turns: use New")
	}
	return newSigner(card, config, profile.Once{})
}

func newSigner(card *a2a.AgentCard, config Config, once profile.Once) (*Signer, error) {
	if card == nil {
		return nil, errors.New("expected the agent's card, found nil")
	}
	if config.CardLifetime < 0 || config.MaxRequestBytes < 0 {
		return nil, errors.New("expected a CardLifetime and MaxRequestBytes of zero (the default) or more")
	}
	config.CardLifetime = cmp.Or(config.CardLifetime, defaultCardLifetime)
	config.MaxRequestBytes = cmp.Or(config.MaxRequestBytes, defaultRequestBytes)
	if config.Now == nil {
		config.Now = time.Now
	}
	site, err := newSite(config.URL, card.SupportedInterfaces)
	if err != nil {
		return nil, err
	}
	s := &Signer{config: config, site: site, once: once}
	s.card.signer = s
	if s.card.unsigned, err = json.Marshal(s.Describe(card)); err != nil {
		return nil, fmt.Errorf("encoding the card: %w", err)
	}
	if err := s.SetKeys(config.Keys); err != nil {
		return nil, err
	}
	return s, nil
}

// SetKeys replaces the keys, or changes nothing and returns an error. Tasks
// under way go on, and are sealed with the key of the moment that they complete.
func (s *Signer) SetKeys(keys Keys) error {
	now := s.config.Now()
	ring, err := newKeyring(keys, s.site.jku, now)
	if err == nil {
		err = ring.rehearse(now, nil)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// The card comes first: no seal may name a key that it doesn't yet declare.
	if err := s.card.publish(s.card.unsigned, ring); err != nil {
		return err
	}
	s.keys.Store(ring)
	return nil
}

// SetCard replaces the card, but for its interfaces, which are fixed.
func (s *Signer) SetCard(card *a2a.AgentCard) error {
	unsigned, err := json.Marshal(s.Describe(card))
	if err != nil {
		return fmt.Errorf("encoding the card: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.card.publish(unsigned, s.keys.Load())
}

// Expiry returns when the first certificate in the chain of the key that now seals expires.
func (s *Signer) Expiry() (time.Time, error) {
	key, err := s.keys.Load().active(s.config.Now())
	if err != nil {
		return time.Time{}, err
	}
	return slices.MinFunc(key.Chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter, nil
}

// Check says why clients would refuse a seal made now for its certificates'
// dates, or why the card could not last be signed. It suits a health endpoint.
func (s *Signer) Check() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.keys.Load().check(s.config.Now()), s.failure)
}
