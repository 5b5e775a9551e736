package client

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/dial"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// line reaches one agent with one set of credentials and preferences. It is the
// streaming.Source of the agent's tasks.
type line struct {
	lineSettings
	scope     *Scope
	url       string
	link      atomic.Pointer[link]
	activated *atomic.Pointer[[]string] // shared with the lines derived from this one
}

// admit returns the link for the current policy and a card inside its window.
func (l *line) admit(ctx context.Context, outdated *trust.Card) (_ *link, err error) {
	c := l.scope.client
	if c.life.Err() != nil {
		return nil, ErrClosed
	}
	ctx, end := l.Begin(ctx, observe.Card)
	defer func() { end(observe.Outcome{Err: err}) }()
	policy, current := l.scope.policy.Load(), l.link.Load()
	if current == nil || current.policy != policy {
		if current, err = l.newLink(policy); err != nil {
			if refusal, ok := errors.AsType[*trust.Error](err); ok {
				c.resolver.Refuse(ctx, l.scope.name, refusal)
			}
			return nil, err
		}
	}
	var card *trust.Card
	fetch := func(ctx context.Context) (err error) {
		card, err = c.resolver.Card(ctx, current.lookup, outdated)
		return err
	}
	err = l.refreshing(ctx, fetch, func(error) bool { return !current.lookup.Route.Relayed() })
	if err != nil {
		return nil, err
	}
	if card != current.card {
		current = l.withCard(*current, card)
		l.link.Store(current)
	}
	return current, nil
}

// newLink returns a link that can fetch the card, and nothing else yet.
func (l *line) newLink(policy *trust.Policy) (*link, error) {
	c := l.scope.client
	route, err := policy.Route(l.url)
	if err != nil {
		return nil, err
	}
	network, err := l.network(route)
	if err != nil {
		return nil, err
	}
	fetcher := &binding.Endpoint{Timeouts: c.timeouts, Network: network, Prepare: l.preparer(route, nil, false)}
	if route.Relayed() {
		fetcher.Prepare = nil
		if fetcher.Network, err = c.networks.Network(dial.Way{Roots: route.TLSRoots(), Guarded: l.scope.guarded()}); err != nil {
			return nil, err
		}
	}
	peer := c.peer(peerKey{l.scope.name, route.Agent()})
	return &link{policy: policy, peer: peer, network: network, lookup: trust.Lookup{
		Route: route, Scope: l.scope.name, Transport: fetcher.Reads(), Retry: peer.retry, Given: l.card,
	}}, nil
}

// current returns the link for a request that needs no fresh card, such as a
// poll. Only a change of policy makes it fetch one.
func (l *line) current(ctx context.Context) (*link, error) {
	link := l.link.Load()
	if link.policy != l.scope.policy.Load() || l.scope.client.life.Err() != nil {
		var err error
		if link, err = l.admit(ctx, nil); err != nil {
			return nil, err
		}
	}
	return link, link.unusable
}

func (l *line) Card(ctx context.Context, outdated *trust.Card) (*trust.Card, error) {
	link, err := l.admit(ctx, outdated)
	if err != nil {
		return nil, err
	}
	return link.card, nil
}

func (l *line) Admitted() *trust.Card { return l.link.Load().card }

// bound returns a request's context, which also ends when the client is closed.
func (l *line) bound(ctx context.Context, op wire.Op) (_ context.Context, answered, release func()) {
	c := l.scope.client
	ctx, unbind := c.untilClosed(ctx)
	if binding.KindOf(op) != retry.Send {
		return ctx, func() {}, unbind
	}
	ctx, answered, end := binding.Outlast(ctx, c.timeouts.Grace)
	stop := context.AfterFunc(c.life, func() { end(ErrClosed) })
	return ctx, answered, func() { stop(); end(nil); unbind() }
}

func (l *line) Call(ctx context.Context, r *wire.Request) (reply wire.Reply, err error) {
	ctx, answered, release := l.bound(ctx, r.Op)
	defer release()
	defer answered()
	err = l.do(ctx, r, func(ctx context.Context, b binding.Binding, e *binding.Endpoint) (err error) {
		reply, err = b.Call(ctx, e, r)
		return err
	})
	return reply, err
}

func (l *line) Open(ctx context.Context, r *wire.Request) (first a2a.Event, stream binding.Stream, err error) {
	ctx, answered, release := l.bound(ctx, r.Op)
	defer answered()
	s := &ownedStream{release: release}
	err = l.do(ctx, r, func(ctx context.Context, b binding.Binding, e *binding.Endpoint) (err error) {
		first, s.Stream, err = b.Open(ctx, e, r)
		return err
	})
	if err != nil {
		s.release()
		return first, nil, err
	}
	return first, s, nil
}

type ownedStream struct {
	binding.Stream
	release func()
}

func (s *ownedStream) Close(finished bool) {
	s.Stream.Close(finished)
	s.release()
}

type attempt func(context.Context, binding.Binding, *binding.Endpoint) error

func (l *line) do(ctx context.Context, r *wire.Request, try attempt) error {
	link, err := l.current(ctx)
	if err != nil {
		return binding.Unsent(err)
	}
	r.Tenant = link.chosen.Tenant
	repeatable := func(err error) bool { return binding.KindOf(r.Op) != retry.Send || retry.TurnedAway(err) }
	request := func(ctx context.Context) error {
		if err := ctx.Err(); err != nil {
			return binding.Unsent(context.Cause(ctx))
		}
		return l.negotiate(ctx, link, r.Op, try)
	}
	err = l.refreshing(ctx, request, repeatable)
	if err == nil || !repeatable(err) || !link.mayHaveMoved(err) {
		return err
	}
	newer, failed := l.admit(ctx, link.card)
	if failed != nil || newer.unusable != nil || newer.chosen == link.chosen || newer.chosen.Tenant != r.Tenant || newer.policy != link.policy {
		return err
	}
	link = newer
	return l.refreshing(ctx, request, repeatable)
}

func (l *line) step(kind observe.Kind) observe.Step {
	step := observe.Step{Kind: kind, Agent: withoutQuery(l.url)}
	if link := l.link.Load(); link != nil {
		step.Name = link.name
	}
	return step
}

func (l *line) Begin(ctx context.Context, kind observe.Kind) (context.Context, func(observe.Outcome)) {
	if observer := l.scope.client.observer; observer != nil {
		return observer.Begin(ctx, l.step(kind))
	}
	return ctx, func(observe.Outcome) {}
}

func (l *line) Count(ctx context.Context, kind observe.Kind) {
	if observer := l.scope.client.observer; observer != nil {
		observer.Count(ctx, l.step(kind))
	}
}

// withoutQuery drops the part of a URL that may hold a secret.
func withoutQuery(url string) string {
	url, _, _ = strings.Cut(url, "?")
	return url
}
