package resolver

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/option"
	"github.com/a2agate/a2agate/internal/trust/admission"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/policy"
	"github.com/a2agate/a2agate/trust"
)

const (
	// cachedAgents bounds the cards, and the key sets, that a resolver holds.
	cachedAgents = 16 << 10
	// refetchSpacing is the least time between two fetches of one card that
	// seals with unknown keys can force.
	refetchSpacing = time.Second
)

// Config is a resolver's. Its zero value holds the defaults.
type Config struct {
	Limits trust.Limits
	// Skew is the allowed difference between clocks: a minute if zero, and
	// none if negative.
	Skew time.Duration
	// Now is the clock.
	Now func() time.Time
	// Logger receives the audit records. Without one, only the admission of a
	// relayed card is logged, to slog's default.
	Logger *slog.Logger
}

// Resolver fetches and admits cards, and keeps each for its window. It is safe
// for concurrent use.
type Resolver struct {
	settings check.Settings
	now      func() time.Time
	logger   *slog.Logger
	fetches  atomic.Uint64

	cards          *lru.Cache[slotKey, *cardSlot]
	keys           *lru.Cache[slotKey, *cachedKeys]
	cardFlights    flights[*Card]
	keyFlights     flights[*cachedKeys]
	previewFlights flights[*admission.Card]

	newestMu sync.Mutex
	newest   *lru.Cache[agentKey, time.Time] // step 10's: the newest issuedAt fetched directly
}

// Lookup says whose card is wanted, and how to fetch it.
type Lookup struct {
	Route *policy.Route
	// Scope parts callers that must share nothing, such as two customers.
	Scope string
	// Transport makes the requests, so it holds the TLS roots, timeouts and
	// credentials.
	Transport http.RoundTripper
	Retry     *attempt.Policy
	// Given is a card that the caller holds, taken in place of a fetch. Only the
	// transport level allows it.
	Given []byte
}

type slotKey struct {
	scope, url   string
	entry, given [sha256.Size]byte
}

type agentKey struct {
	scope   string
	agent   policy.Place
	preview bool
}

type cardSlot struct {
	card     atomic.Pointer[Card]
	held     atomic.Pointer[fetched]
	nextTurn atomic.Pointer[time.Time] // of a forced fetch
}

type cachedKeys struct {
	set    *policy.KeySet
	until  time.Time
	serial uint64
	held   *fetched
}

// New returns a resolver, which should be closed.
func New(config Config) *Resolver {
	r := &Resolver{now: config.Now, logger: config.Logger}
	r.settings = check.NewSettings(check.Limits(config.Limits).WithDefaults(), config.Skew)
	if r.now == nil {
		r.now = time.Now
	}
	// lru.New fails only for a size below one.
	r.cards, _ = lru.New[slotKey, *cardSlot](cachedAgents)
	r.keys, _ = lru.New[slotKey, *cachedKeys](cachedAgents)
	r.newest, _ = lru.New[agentKey, time.Time](4 * cachedAgents)
	return r
}

// Close stops the fetches in progress and waits for them. None begins afterwards.
func (r *Resolver) Close() {
	r.cardFlights.close()
	r.previewFlights.close()
	r.keyFlights.close()
}

func (l Lookup) validate() error {
	if l.Given != nil && l.Route.Rule.Level != check.Transport {
		return option.Errorf("verify: transport", `%s: a card can be given only under "verify: transport", `+
			"since the other levels bind it to the origin that serves it", check.Shown(l.Route.Agent))
	}
	return nil
}

// Card returns the agent's admitted card, from the cache while it is inside its
// window. Given an outdated card, it returns one that was fetched after it; such
// fetches are shared, and spaced a second apart.
//
// A card that is refused or too large gives a [*trust.Error]. Any other error means
// that it could not be fetched.
func (r *Resolver) Card(ctx context.Context, l Lookup, outdated *Card) (*Card, error) {
	if err := l.validate(); err != nil {
		return nil, err
	}
	key := slotKey{scope: l.Scope, url: l.Route.URL, entry: l.Route.Rule.Fingerprint}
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
	return outdated == nil || outdated.resolver != r || card.serial > outdated.serial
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
	if card.admitted.Route.Relayed() && card.admitted.IssuedAt.Before(r.newestOf(card.scope, card.admitted.Route)) {
		return nil
	}
	return card
}

func (r *Resolver) newestOf(scope string, route *policy.Route) time.Time {
	issuedAt, _ := r.newest.Get(agentKey{scope, route.Identity, route.Rule.IsPreview})
	return issuedAt
}

func (r *Resolver) recordNewest(scope string, card *admission.Card) {
	r.newestMu.Lock()
	defer r.newestMu.Unlock()
	if route := card.Route; !route.Relayed() && card.IssuedAt.After(r.newestOf(scope, route)) {
		r.newest.Add(agentKey{scope, route.Identity, route.Rule.IsPreview}, card.IssuedAt)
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
		if err := slot.waitTurn(ctx, r.now); err != nil {
			return nil, err
		}
	}
	var held *fetched
	if outdated == nil {
		held = slot.held.Load()
	}
	serial := r.fetches.Add(1)
	doc, err := r.fetcher(l, held, forced).fetchCard(ctx, l)
	a := r.newAdmission(l, doc.body)
	var admitted *admission.Card
	if err == nil {
		admitted, err = r.admit(ctx, l, a, serial)
	}
	if errors.As(err, new(*check.Failure)) {
		slot.held.Store(nil)
		if doc.unchanged {
			return r.renew(ctx, l, key, outdated)
		}
	}
	if err != nil {
		return nil, r.refuse(ctx, l, a, err)
	}
	card := &Card{
		Card: new(trust.Card(opaque.Wrap(admitted))), admitted: admitted, resolver: r, scope: l.Scope, serial: serial,
		cached: r.now().Add(doc.lifetime), // not a.Now: fetching the keys may have taken as long
	}
	card.preview = r.beginPreview(ctx, l, doc.body, serial)
	r.recordNewest(l.Scope, admitted)
	slot.card.Store(card)
	slot.held.Store(doc.toHold())
	r.cards.Add(key, slot)
	if l.Route.Relayed() {
		r.audit(ctx, cardRelayed, card.record)
	} else {
		r.audit(ctx, cardAdmitted, card.record)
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

// refuse audits the error that ended an admission, if it is a decision, and returns it as a user sees it.
func (r *Resolver) refuse(ctx context.Context, l Lookup, a *admission.Admission, err error) error {
	if failure, ok := errors.AsType[*check.Failure](err); ok {
		r.audit(ctx, cardRefused, func() record {
			return record{Provenance: a.Provenance(), route: l.Route, scope: l.Scope, code: trust.Code(failure.Code)}
		})
	}
	return public(err, l.Route.Agent)
}

func (r *Resolver) newAdmission(l Lookup, served []byte) *admission.Admission {
	newest := r.newestOf(l.Scope, l.Route)
	return &admission.Admission{Settings: r.settings, Route: l.Route, Served: served, Now: r.now(), Newest: newest}
}

func (r *Resolver) admit(ctx context.Context, l Lookup, a *admission.Admission, serial uint64) (card *admission.Card, err error) {
	err = r.supplyKeys(ctx, l, a, serial, func() (err error) {
		card, err = a.Admit()
		return err
	})
	return card, err
}

// supplyKeys runs a part of a's admission until it needs no more keys. The serial
// is that of the card's fetch.
func (r *Resolver) supplyKeys(ctx context.Context, l Lookup, a *admission.Admission, serial uint64, run func() error) error {
	for {
		err := run()
		need, ok := errors.AsType[*admission.NeedKeys](err)
		if !ok {
			return err
		}
		var after uint64
		if need.Newer {
			after = serial
		}
		keys, err := r.keysAt(ctx, l, need.URL, after)
		a.Supply(need, keys, err)
	}
}

// keysAt returns a key set whose fetch began after the one with a serial.
func (r *Resolver) keysAt(ctx context.Context, l Lookup, url string, after uint64) (*policy.KeySet, error) {
	key := slotKey{scope: l.Scope, url: url, entry: l.Route.Rule.Fingerprint}
	for {
		keys, err := r.keyFlights.do(ctx, key, func(ctx context.Context) (*cachedKeys, error) {
			last, ok := r.keys.Get(key)
			if ok && last.serial > after && r.now().Before(last.until) {
				return last, nil
			}
			var held *fetched
			if ok && after == 0 {
				held = last.held
			}
			serial := r.fetches.Add(1)
			set, doc, err := r.fetcher(l, held, after > 0).fetchKeys(ctx, l.Route.Rule, url, r.settings.Limits.JSONDepth)
			if err != nil {
				return nil, err
			}
			if doc.unchanged { // they are no newer, should they verify nothing
				serial = last.serial
			}
			keys := &cachedKeys{set, r.now().Add(doc.lifetime), serial, doc.toHold()}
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

// Error returns a failure as a user sees it.
func Error(f *check.Failure) *trust.Error {
	return &trust.Error{
		Code: trust.Code(f.Code), Agent: f.Agent, KeyID: f.KeyID, Message: f.Message,
		Expected: f.Expected, Found: f.Found, Hint: f.Hint, Option: f.Option, Err: f.Err,
	}
}

// public is [Error] for any error about an agent. Several agents may have met
// the same failure, in a shared fetch of keys.
func public(err error, agent string) error {
	failure, ok := errors.AsType[*check.Failure](err)
	if !ok {
		return err
	}
	named := Error(failure)
	named.Agent = agent
	return named
}

// URLOf returns the URL of the entry that has a name. Any other text is returned as it is.
func URLOf(p *trust.Policy, nameOrURL string) string {
	if rule := (*policy.Policy)(p).Named(nameOrURL); rule != nil {
		return rule.At.URL.String()
	}
	return nameOrURL
}

// Route is step 1 of admission. The error is a [*trust.Error] with AgentUnknown.
func Route(p *trust.Policy, url string) (*policy.Route, error) {
	if policy.IsName(url) {
		return nil, &trust.Error{
			Code: trust.AgentUnknown, Agent: url, Message: "the policy has no entry with this name",
			Hint: `give an entry this "name", or ask for the agent by a URL such as https://agent.example`,
		}
	}
	asked, err := policy.ParseAddress(url)
	if err != nil {
		return nil, &trust.Error{Code: trust.AgentUnknown, Message: "no policy can list this URL", Err: err}
	}
	route, failure := (*policy.Policy)(p).Route(asked)
	if failure != nil {
		return nil, Error(failure)
	}
	return route, nil
}
