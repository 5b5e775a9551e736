package trust

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2agate/a2agate/internal/attempt"
)

const (
	// cachedAgents bounds the cards, and the key sets, that a resolver holds.
	cachedAgents = 16 << 10
	// refetchSpacing is the least time between two fetches of one card that
	// seals with unknown keys can force.
	refetchSpacing = time.Second
)

// Resolver fetches and admits cards, and keeps each for its window. It is safe
// for concurrent use.
type Resolver struct {
	config  *Config
	fetches atomic.Uint64

	cards       *lru.Cache[slotKey, *cardSlot]
	keys        *lru.Cache[slotKey, *cachedKeys]
	cardFlights flights[*Card]
	keyFlights  flights[*cachedKeys]

	marksMu sync.Mutex
	marks   *lru.Cache[markKey, time.Time] // step 10's: the newest issuedAt fetched directly
}

// Lookup says whose card is wanted, and how to fetch it.
type Lookup struct {
	Route *Route
	// Scope parts callers that must share nothing, such as two customers.
	Scope string
	// Transport makes the requests, so it holds the TLS roots, timeouts and
	// credentials. If nil, a plain one with the entry's TLS roots is used.
	Transport http.RoundTripper
	Retry     *attempt.Policy
	// Given is a card that the caller holds, taken in place of a fetch. Only the
	// transport level allows it.
	Given []byte

	held *heldCopy // what the fetch in hand may find unchanged
}

type slotKey struct {
	scope, url   string
	entry, given [sha256.Size]byte
}

type markKey struct {
	scope string
	agent place
}

type cardSlot struct {
	card     atomic.Pointer[Card]
	held     atomic.Pointer[heldCopy]
	nextTurn atomic.Pointer[time.Time] // of a forced fetch
}

type cachedKeys struct {
	set    *keySet
	until  time.Time
	serial uint64
	held   *heldCopy
}

// NewResolver returns a resolver, which should be closed.
func NewResolver(config Config) *Resolver {
	r := &Resolver{config: config.withDefaults()}
	// lru.New fails only for a size below one.
	r.cards, _ = lru.New[slotKey, *cardSlot](cachedAgents)
	r.keys, _ = lru.New[slotKey, *cachedKeys](cachedAgents)
	r.marks, _ = lru.New[markKey, time.Time](4 * cachedAgents)
	return r
}

// Close stops the fetches in progress and waits for them. None begins afterwards.
func (r *Resolver) Close() {
	r.cardFlights.close()
	r.keyFlights.close()
}

func (l Lookup) check() error {
	switch {
	case l.Route == nil || l.Route.rule == nil:
		return &Error{Code: AgentUnknown, Message: "the lookup has no route", Hint: "get one from Policy.Route"}
	case l.Given != nil && l.Route.rule.level != VerifyTransport:
		return fmt.Errorf(`%s: a card can be given only under "verify: transport", since the other levels bind it to the origin that serves it`, shown(l.Route.agent))
	}
	return nil
}

// Card returns the agent's admitted card, from the cache while it is inside its
// window. Given an outdated card, it returns one that was fetched after it; such
// fetches are shared, and spaced a second apart.
//
// A card that is refused or too large gives an [*Error]. Any other error means
// that it could not be fetched.
func (r *Resolver) Card(ctx context.Context, l Lookup, outdated *Card) (*Card, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	key := slotKey{scope: l.Scope, url: l.Route.url, entry: l.Route.rule.fingerprint}
	if l.Given != nil {
		key.given = sha256.Sum256(l.Given)
	}
	if card := r.cached(key, outdated); card != nil {
		return card, nil
	}
	return r.share(ctx, l, key, outdated)
}

func (r *Resolver) share(ctx context.Context, l Lookup, key slotKey, outdated *Card) (*Card, error) {
	l.Given = bytes.Clone(l.Given) // the fetch may outlast this call
	for {
		card, err := r.cardFlights.do(ctx, key, func(ctx context.Context) (*Card, error) {
			if card := r.cached(key, outdated); card != nil {
				return card, nil
			}
			return r.renew(ctx, l, key, outdated)
		})
		// A flight that this call only joined may have ended with the same card.
		if err != nil || r.newer(card, outdated) {
			return card, err
		}
	}
}

func (r *Resolver) newer(card, outdated *Card) bool {
	return outdated == nil || outdated.config != r.config || card.serial > outdated.serial
}

func (r *Resolver) cached(key slotKey, outdated *Card) *Card {
	slot, ok := r.cards.Get(key)
	if !ok {
		return nil
	}
	card := slot.card.Load()
	if !card.Fresh() || !r.newer(card, outdated) {
		return nil
	}
	// A direct fetch may since have shown that the relay's copy is behind.
	if card.provenance.Relayed && card.issuedAt.Before(r.mark(card.scope, card.route)) {
		return nil
	}
	return card
}

func (r *Resolver) mark(scope string, route *Route) time.Time {
	newest, _ := r.marks.Get(markKey{scope, route.identity})
	return newest
}

func (r *Resolver) raiseMark(card *Card) {
	r.marksMu.Lock()
	defer r.marksMu.Unlock()
	if !card.provenance.Relayed && card.issuedAt.After(r.mark(card.scope, card.route)) {
		r.marks.Add(markKey{card.scope, card.route.identity}, card.issuedAt)
	}
}

// renew fetches and admits a card.
//
// An ETag may come from the card's version alone, and so miss a new date or key.
// It is therefore not sent for an outdated card, nor believed if the held copy
// is refused.
func (r *Resolver) renew(ctx context.Context, l Lookup, key slotKey, outdated *Card) (*Card, error) {
	slot, ok := r.cards.Peek(key)
	if !ok {
		slot = &cardSlot{}
	}
	forced := outdated != nil && outdated.Fresh()
	if forced {
		if err := slot.waitTurn(ctx, r.config.Now); err != nil {
			return nil, err
		}
	}
	if outdated == nil {
		l.held = slot.held.Load()
	}
	serial := r.fetches.Add(1)
	doc, err := l.fetchCard(ctx, r.config.Limits.CardBytes, forced)
	a := r.newAdmission(ctx, l, doc.body, serial)
	var card *Card
	if err == nil {
		card, err = a.admit()
	}
	if errors.As(err, new(*Error)) {
		slot.held.Store(nil)
		if doc.unchanged {
			l.held = nil
			return r.renew(ctx, l, key, outdated)
		}
	}
	if err != nil {
		return nil, r.refuse(ctx, l, a, err)
	}
	card.scope, card.serial = l.Scope, serial
	card.endBy(r.config.Now().Add(doc.lifetime)) // not a.now: fetching the keys may have taken as long
	r.raiseMark(card)
	slot.card.Store(card)
	slot.held.Store(doc.held)
	r.cards.Add(key, slot)
	if l.Route.Relayed() {
		r.config.audit(ctx, cardRelayed, card.record)
	} else {
		r.config.audit(ctx, cardAdmitted, card.record)
	}
	return card, nil
}

func (s *cardSlot) waitTurn(ctx context.Context, now func() time.Time) error {
	if turn := s.nextTurn.Load(); turn != nil {
		select {
		case <-time.After(min(turn.Sub(now()), refetchSpacing)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	s.nextTurn.Store(new(now().Add(refetchSpacing)))
	return nil
}

// refuse names and audits the error that ended an admission, if it is a decision.
func (r *Resolver) refuse(ctx context.Context, l Lookup, a *admission, err error) error {
	shared, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	refusal := *shared // other agents may have met the same one in a key set's flight
	refusal.Agent = l.Route.agent
	r.config.audit(ctx, cardRefused, func() record {
		described := l.Route.record(l.Scope, a.provenance())
		described.code = refusal.Code
		return described
	})
	return &refusal
}

// newAdmission prepares the checks for bytes whose fetch had this serial.
func (r *Resolver) newAdmission(ctx context.Context, l Lookup, served []byte, serial uint64) *admission {
	// Signatures may name one URL again and again, and its failure isn't cached.
	failures := map[string]error{}
	return &admission{
		route: l.Route, config: r.config, now: r.config.Now(), served: served, newest: r.mark(l.Scope, l.Route),
		keysAt: func(url string, failed *keySet) (*keySet, error) {
			if failures[url] != nil {
				return nil, failures[url]
			}
			var after uint64
			if failed != nil { // keys older than the card may predate a rotation
				after = serial
			}
			set, err := r.keysAt(ctx, l, url, after)
			failures[url] = err
			return set, err
		},
	}
}

// keysAt returns a key set whose fetch began after the one with a serial.
func (r *Resolver) keysAt(ctx context.Context, l Lookup, url string, after uint64) (*keySet, error) {
	key := slotKey{scope: l.Scope, url: url, entry: l.Route.rule.fingerprint}
	for {
		keys, err := r.keyFlights.do(ctx, key, func(ctx context.Context) (*cachedKeys, error) {
			last, ok := r.keys.Get(key)
			if ok && last.serial > after && r.config.Now().Before(last.until) {
				return last, nil
			}
			l := l
			if l.held = nil; ok && after == 0 {
				l.held = last.held
			}
			serial := r.fetches.Add(1)
			set, doc, err := l.fetchKeys(ctx, url, r.config.Limits, after > 0)
			if err != nil {
				return nil, err
			}
			if doc.unchanged { // they are no newer, should they verify nothing
				serial = last.serial
			}
			keys := &cachedKeys{set, r.config.Now().Add(doc.lifetime), serial, doc.held}
			r.keys.Add(key, keys)
			return keys, nil
		})
		if err != nil {
			return nil, err
		}
		if keys.serial > after {
			return keys.set, nil
		}
	}
}
