package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/option"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// selection is the interface and credentials chosen from the current card, under
// the current policy. It never changes.
type selection struct {
	policy  *trust.Policy
	lookup  resolver.Lookup
	remote  *remote
	network *binding.Network

	card     *resolver.Card
	name     string // the card's, where telemetry wants it
	chosen   trust.Interface
	binding  binding.Binding
	endpoint *binding.Endpoint
	other    *binding.Endpoint // in the other version, where that may be tried
	unusable error             // why no request can be made
	unmet    error             // why no message can be sent
}

func (l *conn) withCard(k selection, card *resolver.Card) *selection {
	c := l.scope.client
	k.card, k.other, k.unmet = card, nil, nil
	if c.config.Observer != nil {
		k.name = card.AgentCard().Name
	}
	if k.chosen, k.binding, k.unusable = l.choose(card, k.remote); k.unusable != nil {
		return &k
	}
	k.binding = redacting{k.binding, k.remote.remoteKey, &c.secrets}
	signs := card.Assurance() == trust.VerifyArtifacts
	k.endpoint = &binding.Endpoint{
		URL: k.chosen.URL, Version: k.chosen.Version,
		Decoder: wire.Decoder{
			Strict: signs, RawData: true, MaxDepth: c.limits.JSONDepth, TaskBytes: c.limits.TaskBytes, Base64Twice: l.base64Twice,
		},
		ReplyBytes: c.limits.ReplyBytes, Timeouts: c.timeouts, Retry: k.remote.retry,
		Activated: func(uris []string) { l.activated.Store(&uris) },
		Network:   k.network, Prepare: l.preparer(k.lookup.Route, card, k.chosen.Binding == a2a.TransportProtocolGRPC), Attempt: l.observeAttempts(k.chosen.Binding),
	}
	k.endpoint.Extensions, k.unmet = l.negotiateExtensions(card)
	if !signs && l.version == "" {
		other := *k.endpoint
		if other.Version = a2a.Version; k.chosen.Version == a2a.Version {
			other.Version = binding.Version03
		}
		k.other = &other
	}
	return &k
}

// choose picks the first interface that the caller's preferences, and then the
// card's, allow. A verified task never uses 0.3, which drops signed fields.
func (l *conn) choose(card *resolver.Card, p *remote) (trust.Interface, binding.Binding, error) {
	if err := card.Uncallable(); err != nil {
		return trust.Interface{}, nil, err
	}
	if l.version != "" && l.version != a2a.Version && l.version != binding.Version03 {
		return trust.Interface{}, nil, fmt.Errorf(`%w: expected "1.0" or "0.3" for WithVersion, found %q`, a2a.ErrVersionNotSupported, l.version)
	}
	prefer := agentcard.Preference{Bindings: l.bindings, Version: l.version}
	rank := func(i trust.Interface) int { return prefer.Rank(i.Binding, i.Version) }
	interfaces := slices.Clone(card.Interfaces())
	slices.SortStableFunc(interfaces, func(a, b trust.Interface) int { return rank(a) - rank(b) })
	var reasons []string
	kind := a2a.ErrUnsupportedOperation
	for _, i := range interfaces {
		i.Version = cmp.Or(l.version, i.Version)
		b, reason := l.scope.client.bindingFor(i.Binding, p), "needs the option of package client/grpc"
		switch {
		case len(l.bindings) > 0 && !slices.Contains(l.bindings, i.Binding):
			reason = fmt.Sprintf("is not among the bindings asked for, %v", l.bindings)
		case i.Version != a2a.Version && card.Assurance() == trust.VerifyArtifacts:
			reason, kind = `can't carry a verified result: set "verify: card" for this agent, or put the signing proxy before it`, a2a.ErrVersionNotSupported
		case b != nil:
			return i, b, nil
		}
		reasons = append(reasons, fmt.Sprintf("%s %s %s", i.Binding, i.Version, reason))
	}
	return trust.Interface{}, nil, option.Errorf("verify: card", "%w: no interface of %s can be used: %.2000s",
		kind, origin.WithoutQuery(l.url), strings.Join(reasons, "; "))
}

func (c *Client) bindingFor(protocol a2a.TransportProtocol, p *remote) binding.Binding {
	switch protocol {
	case a2a.TransportProtocolJSONRPC:
		return &c.jsonrpc
	case a2a.TransportProtocolHTTPJSON:
		return &p.rest
	}
	for _, provider := range c.config.Providers {
		if provider.Protocol() == protocol {
			return provider
		}
	}
	return nil
}

// negotiateExtensions returns the extensions to ask for, and an error if the
// agent requires others.
func (l *conn) negotiateExtensions(card *resolver.Card) (uris []string, unmet error) {
	uris = slices.Clip(l.extensions)
	var missing []string
	for _, e := range card.Capabilities().Extensions {
		switch {
		case !e.Required || slices.Contains(uris, e.URI):
		case e.URI == profile.ExtensionURI || e.URI == profile.OnceURI:
			uris = append(uris, e.URI)
		default:
			missing = append(missing, e.URI)
		}
	}
	if len(missing) > 0 {
		unmet = option.Errorf("WithExtensions", "%w: the agent requires %.200q: enable each that the program implements, with WithExtensions",
			a2a.ErrExtensionSupportRequired, missing)
	}
	return uris, unmet
}

// negotiate makes a request in the version that the agent is known to speak, and
// once in the other if it says that it doesn't.
func (l *conn) negotiate(ctx context.Context, k *selection, op wire.Op, try bindingCall) error {
	first, second := k.endpoints()
	err := try(ctx, k.binding, first)
	if err == nil || second == nil || !wrongVersion(err, k, op) {
		if err == nil && k.remote.spoken.Load() == nil {
			k.remote.spoken.Store(&spoken{k.chosen, first.Version})
		}
		return err
	}
	again := try(ctx, k.binding, second)
	if again != nil && wrongVersion(again, k, op) {
		return err
	}
	if again == nil {
		k.remote.spoken.Store(&spoken{k.chosen, second.Version})
		if logger := l.scope.client.config.Logger; logger != nil {
			logger.WarnContext(ctx, "the agent speaks another A2A version than was tried first",
				slog.String("agent", origin.WithoutQuery(l.url)), slog.String("tried", string(first.Version)), slog.String("speaks", string(second.Version)))
		}
	}
	return again
}

// spoken is the version in which an interface has answered.
type spoken struct {
	declared trust.Interface
	version  a2a.ProtocolVersion
}

func (k *selection) endpoints() (first, second *binding.Endpoint) {
	if s := k.remote.spoken.Load(); k.other != nil && s != nil && *s == (spoken{k.chosen, k.other.Version}) {
		return k.other, k.endpoint
	}
	return k.endpoint, k.other
}

func wrongVersion(err error, k *selection, op wire.Op) bool {
	answer, ok := errors.AsType[*wire.Error](err)
	if !ok || binding.KindOf(op) == attempt.Send && !wire.TurnedAway(err) {
		return false
	}
	// The versions' REST paths differ, so a bare 404 may mean no such path.
	unrouted := k.chosen.Binding == a2a.TransportProtocolHTTPJSON && answer.HTTPStatus == http.StatusNotFound && answer.Code == 0 && k.remote.spoken.Load() == nil
	return unrouted || errors.Is(err, a2a.ErrMethodNotFound) || errors.Is(err, a2a.ErrVersionNotSupported)
}

// mayHaveMoved reports whether err is what an address gives once the agent has left it.
func (k *selection) mayHaveMoved(err error) bool {
	if answer, ok := errors.AsType[*wire.Error](err); ok {
		gone := []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone, http.StatusNotImplemented}
		return answer.Code == 0 && slices.Contains(gone, answer.HTTPStatus)
	}
	if _, redirected := errors.AsType[*origin.RedirectError](err); redirected {
		return true
	}
	// Where the card's own server can't be reached, there is no card to be had.
	at, _ := origin.Parse(k.chosen.URL)
	served, _ := origin.Parse(k.lookup.Route.URL)
	return retry.Transient(err) && at != served
}

func (l *conn) observeAttempts(protocol a2a.TransportProtocol) func(context.Context, wire.Op) (context.Context, func(int, error)) {
	observer := l.scope.client.config.Observer
	if observer == nil {
		return nil
	}
	return func(ctx context.Context, op wire.Op) (context.Context, func(int, error)) {
		step := l.step(observe.Attempt)
		step.Operation, step.Binding = op.String(), protocol
		ctx, end := observer.Begin(ctx, step)
		return ctx, func(status int, err error) { end(observe.Outcome{HTTPStatus: status, Err: err}) }
	}
}
