package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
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
	"github.com/a2agate/a2agate/internal/platform"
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
	// sessionHeader is empty unless the agent is on a platform that has sessions.
	sessionHeader string
}

func (s *selection) level() trust.Assurance { return trust.Assurance(s.lookup.Route.Rule.Level) }

func (c *conn) withCard(s selection, card *resolver.Card) *selection {
	client := c.scope.client
	s.card, s.other, s.unmet = card, nil, nil
	if client.config.Observer != nil {
		s.name = card.AgentCard().Name
	}
	if s.chosen, s.binding, s.unusable = c.choose(card, s.remote); s.unusable != nil {
		return &s
	}
	s.sessionHeader = platform.SessionHeader(s.chosen.URL)
	s.binding = redacting{s.binding, s.remote.remoteKey, &client.secrets}
	signs := card.Assurance() == trust.VerifyArtifacts
	s.endpoint = &binding.Endpoint{
		URL: s.chosen.URL, Version: s.chosen.Version,
		Decoder: wire.Decoder{
			Strict: signs, RawData: true, MaxDepth: client.limits.JSONDepth, TaskBytes: client.limits.TaskBytes, Base64Twice: c.base64Twice,
		},
		ReplyBytes: client.limits.ReplyBytes, Timeouts: client.timeouts, Retry: s.remote.retry, Network: s.network,
		Activated: func(uris []string) { c.activated.Store(&uris) },
		Prepare:   c.preparer(s.lookup.Route, card, s.chosen.Binding == a2a.TransportProtocolGRPC),
		Attempt:   c.observeAttempts(s.chosen.Binding),
	}
	if client.config.Limits.ReplyBytes <= 0 { // room for a whole task, with its files in base64
		s.endpoint.ResumedBytes = min(client.limits.TaskBytes, math.MaxInt64/2) / 2 * 3
	}
	s.endpoint.Extensions, s.unmet = c.negotiateExtensions(card)
	if !signs && c.version == "" {
		other := *s.endpoint
		if other.Version = a2a.Version; s.chosen.Version == a2a.Version {
			other.Version = binding.Version03
		}
		s.other = &other
	}
	return &s
}

// choose picks the first interface that the caller's preferences, and then the
// card's, allow. A verified task never uses 0.3, which drops signed fields.
func (c *conn) choose(card *resolver.Card, remote *remote) (none trust.Interface, _ binding.Binding, _ error) {
	if err := card.Uncallable(); err != nil {
		return none, nil, err
	}
	if c.version != "" && c.version != a2a.Version && c.version != binding.Version03 {
		return none, nil, fmt.Errorf(`%w: expected "1.0" or "0.3" for WithVersion, found %q`, a2a.ErrVersionNotSupported, c.version)
	}
	prefer := agentcard.Preference{Bindings: c.bindings, Version: c.version}
	rank := func(i trust.Interface) int { return prefer.Rank(i.Binding, i.Version) }
	interfaces := card.Interfaces()
	slices.SortStableFunc(interfaces, func(a, b trust.Interface) int { return rank(a) - rank(b) })
	var reasons []string
	kind := a2a.ErrUnsupportedOperation
	for _, i := range interfaces {
		i.Version = cmp.Or(c.version, i.Version)
		b, reason := c.scope.client.bindingFor(i.Binding, remote), "needs the option of package client/grpc"
		switch {
		case len(c.bindings) > 0 && !slices.Contains(c.bindings, i.Binding):
			reason = fmt.Sprintf("is not among the bindings asked for, %v", c.bindings)
		case i.Version != a2a.Version && card.Assurance() == trust.VerifyArtifacts:
			reason = `can't carry a verified result: set "verify: card" for this agent, or put the signing proxy before it`
			kind = a2a.ErrVersionNotSupported
		case b != nil:
			return i, b, nil
		}
		reasons = append(reasons, fmt.Sprintf("%s %s %s", i.Binding, i.Version, reason))
	}
	return none, nil, option.Errorf("verify: card", "%w: no interface of %s can be used: %.2000s",
		kind, origin.WithoutQuery(c.url), strings.Join(reasons, "; "))
}

func (c *Client) bindingFor(protocol a2a.TransportProtocol, remote *remote) binding.Binding {
	switch protocol {
	case a2a.TransportProtocolJSONRPC:
		return &c.jsonrpc
	case a2a.TransportProtocolHTTPJSON:
		return &remote.rest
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
func (c *conn) negotiateExtensions(card *resolver.Card) (uris []string, unmet error) {
	uris = slices.Clip(c.extensions)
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
func (c *conn) negotiate(ctx context.Context, s *selection, op wire.Op, try bindingCall) error {
	first, second := s.endpoints()
	err := try(ctx, s.binding, first)
	if err == nil && s.remote.spoken.Load() == nil {
		s.remote.spoken.Store(&spoken{s.chosen, first.Version})
	}
	if err == nil || second == nil || !wrongVersion(err, s, op) {
		return err
	}
	again := try(ctx, s.binding, second)
	if wrongVersion(again, s, op) {
		return err
	}
	if again == nil {
		s.remote.spoken.Store(&spoken{s.chosen, second.Version})
		if logger := c.scope.client.config.Logger; logger != nil {
			logger.WarnContext(ctx, "the agent speaks another A2A version than was tried first",
				"agent", origin.WithoutQuery(c.url), "tried", string(first.Version), "speaks", string(second.Version))
		}
	}
	return again
}

// spoken is the version in which an interface has answered.
type spoken struct {
	declared trust.Interface
	version  a2a.ProtocolVersion
}

func (s *selection) endpoints() (first, second *binding.Endpoint) {
	if last := s.remote.spoken.Load(); s.other != nil && last != nil && *last == (spoken{s.chosen, s.other.Version}) {
		return s.other, s.endpoint
	}
	return s.endpoint, s.other
}

func wrongVersion(err error, s *selection, op wire.Op) bool {
	answer, ok := errors.AsType[*wire.Error](err)
	if !ok || binding.KindOf(op) == attempt.Send && !wire.TurnedAway(err) {
		return false
	}
	// The versions' REST paths differ, so a bare 404 may mean no such path.
	unrouted := s.chosen.Binding == a2a.TransportProtocolHTTPJSON && answer.HTTPStatus == http.StatusNotFound &&
		answer.Code == 0 && s.remote.spoken.Load() == nil
	return unrouted || errors.Is(err, a2a.ErrMethodNotFound) || errors.Is(err, a2a.ErrVersionNotSupported)
}

// mayHaveMoved reports whether err is what an address gives once the agent has left it.
func (s *selection) mayHaveMoved(err error) bool {
	if answer, ok := errors.AsType[*wire.Error](err); ok {
		gone := []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone, http.StatusNotImplemented}
		return answer.Code == 0 && slices.Contains(gone, answer.HTTPStatus)
	}
	if _, redirected := errors.AsType[*origin.RedirectError](err); redirected {
		return true
	}
	// Where the card's own server can't be reached, there is no card to be had.
	at, _ := origin.Parse(s.chosen.URL)
	served, _ := origin.Parse(s.lookup.Route.URL)
	return retry.Transient(err) && at != served
}

func (c *conn) observeAttempts(protocol a2a.TransportProtocol) func(context.Context, wire.Op) (context.Context, func(int, error)) {
	observer := c.scope.client.config.Observer
	if observer == nil {
		return nil
	}
	return func(ctx context.Context, op wire.Op) (context.Context, func(int, error)) {
		step := c.step(observe.Attempt)
		step.Operation, step.Binding = op.String(), protocol
		ctx, end := observer.Begin(ctx, step)
		return ctx, func(status int, err error) { end(observe.Outcome{HTTPStatus: status, Err: err}) }
	}
}
