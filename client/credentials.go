package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/net/http/httpguts"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/dial"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/trust/policy"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/internal/wirelog"
)

// Credentials authenticate requests to one agent, from many goroutines at once.
// Package client/auth has the usual kinds.
type Credentials interface {
	// Apply adds credentials to req, a copy that is bound for an origin that the
	// policy names. It returns the secrets that it added, which are then kept out
	// of errors and statuses. On gRPC, req has no body and its header becomes the
	// metadata.
	Apply(req *http.Request, audience Audience) (secrets []string, err error)
	// Refresh follows a 401, and reports whether Apply may now add others. It is
	// given what Apply returned for the request that was refused, or nil where
	// that was another caller's.
	Refresh(rejected []string) bool
	// Certificate returns the certificate for mutual TLS, the same one each
	// time, or nil.
	Certificate() *tls.Certificate
}

// Audience is the agent that credentials are about to be shown to.
type Audience struct {
	// Card is the admitted card, not to be changed. It is nil for the card's own fetch.
	Card *a2a.AgentCard
	// Vouches reports whether the policy, and not only the card, names a URL's origin.
	Vouches func(url string) bool
	// HTTP reaches other servers, such as a token endpoint, under the agent's
	// address guard. It follows no redirect to another origin.
	HTTP *http.Client
}

// preparer returns what adds a conn's credentials and headers to each request,
// or nil where there are none. A gRPC server never shares a card's origin, so
// for one, the host that admission has checked stands in for it.
func (c *conn) preparer(route *policy.Route, card *resolver.Card, grpc bool) func(*http.Request) (*http.Request, error) {
	observer := c.scope.client.config.Observer
	if c.credentials == nil && c.header == nil && c.sessionHeaders == nil && observer == nil {
		return nil
	}
	audience := Audience{Vouches: route.Vouches, HTTP: &http.Client{Transport: elsewhere{c, route}, CheckRedirect: origin.CheckRedirect}}
	if card != nil && c.credentials != nil {
		audience.Card = card.AgentCard()
	}
	return func(req *http.Request) (_ *http.Request, err error) {
		req = req.Clone(req.Context())
		if observer != nil {
			observer.Inject(req.Context(), req.Header)
		}
		for name, value := range c.sessionHeaders {
			req.Header.Set(name, value)
		}
		var secrets []string
		if grpc || route.Vouches(req.URL.String()) {
			if secrets, err = c.authorize(req, audience); err != nil {
				return nil, err
			}
		}
		for name, values := range req.Header {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(values, "")) {
				return nil, fmt.Errorf("the header %.80q has a character that HTTP doesn't allow, such as a line break", name)
			}
		}
		return req.WithContext(disclose(req.Context(), secrets)), nil
	}
}

func (c *conn) authorize(req *http.Request, audience Audience) (secrets []string, err error) {
	for name, values := range c.header {
		req.Header[name] = slices.Clone(values)
		secrets = append(secrets, wire.HeaderSecrets(values)...)
	}
	if c.credentials != nil {
		added, err := c.credentials.Apply(req, audience)
		if err != nil {
			return nil, fmt.Errorf("credentials: %w", err)
		}
		if shown, ok := req.Context().Value(shownKey{}).(*atomic.Pointer[[]string]); ok {
			shown.Store(&added)
		}
		secrets = append(secrets, added...)
	}
	return slices.DeleteFunc(secrets, func(s string) bool { return len(s) < wire.MinSecret }), nil
}

// network returns how to connect to the origins that a route vouches for.
func (c *conn) network(route *policy.Route) (*binding.Network, error) {
	way := c.anonymousWay(route)
	if c.credentials != nil {
		way.Certificate = c.credentials.Certificate()
	}
	return c.scope.client.networks.Network(way)
}

// anonymousWay is how route is connected to, less any client certificate.
func (c *conn) anonymousWay(route *policy.Route) dial.Way {
	way := dial.Way{Guarded: c.scope.guarded()}
	if roots := route.Rule.TLSRoots; roots.Pool != nil {
		way.Roots, way.RootsSum = roots.Pool, roots.Sum
	}
	return way
}

// elsewhere reaches any server on an agent's behalf. Only one that the policy
// names gets the agent's TLS roots and client certificate.
type elsewhere struct {
	conn  *conn
	route *policy.Route
}

func (e elsewhere) RoundTrip(req *http.Request) (*http.Response, error) {
	c := e.conn.scope.client
	network, err := c.networks.Network(dial.Way{Guarded: e.conn.scope.guarded()})
	if e.route.Vouches(req.URL.String()) {
		network, err = e.conn.network(e.route)
	}
	if err != nil {
		return nil, err
	}
	return (&binding.Endpoint{Network: network, Timeouts: c.timeouts}).Reads().RoundTrip(network.Log.Mark(req, wirelog.ForCredentials))
}

type shownKey struct{}

// refreshing runs try, and once more with new credentials after a 401 that
// repeatable accepts.
func (c *conn) refreshing(ctx context.Context, try func(context.Context) error, repeatable func(error) bool) error {
	if c.credentials == nil {
		return try(ctx)
	}
	var shown atomic.Pointer[[]string]
	shown.Store(new([]string))
	err := try(context.WithValue(ctx, shownKey{}, &shown))
	if errors.Is(err, a2a.ErrUnauthenticated) && repeatable(err) && c.credentials.Refresh(*shown.Load()) {
		return try(ctx)
	}
	return err
}
