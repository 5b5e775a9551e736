package proxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
)

const (
	oldVersion = agentcard.OldVersion

	maxCardBytes = 1 << 20
	maxDepth     = 128
	cardTimeout  = 5 * time.Second
	// patience is long because callers set their own limits. It ends the wait for
	// a send whose caller has gone.
	patience  = time.Hour
	idleConns = 1024
	// idleReuse is under the five seconds after which uvicorn and Node close an
	// idle connection. A send that met that closing would be of unknown fate.
	idleReuse      = 4 * time.Second
	connectTimeout = 5 * time.Second
)

// speech is a binding in a version. The zero value is JSON-RPC in 1.0.
type speech struct{ rest, old bool }

func (s speech) binding() a2a.TransportProtocol {
	if s.rest {
		return a2a.TransportProtocolHTTPJSON
	}
	return a2a.TransportProtocolJSONRPC
}

func (s speech) version() a2a.ProtocolVersion {
	if s.old {
		return oldVersion
	}
	return a2a.Version
}

func (s speech) dialect() wire.Dialect {
	switch {
	case !s.old:
		return wire.V1
	case s.rest:
		return wire.Proto03
	}
	return wire.JSONRPC03
}

// upstream is the agent behind the proxy.
type upstream struct {
	config    Config
	base      *url.URL
	transport *http.Transport
	faces     atomic.Pointer[[]*face] // in its card's order
}

// face is one of the upstream's interfaces.
type face struct {
	speech
	*binding.Endpoint
	url    *url.URL
	tenant string
	// subscribesByGET is learned from a 405.
	subscribesByGET atomic.Bool
}

func newUpstream(config Config) (*upstream, error) {
	if _, err := origin.Parse(config.Upstream); err != nil {
		return nil, fmt.Errorf("the upstream: %w", err)
	}
	base, _ := url.Parse(config.Upstream) // origin.Parse has
	if base.User != nil {
		return nil, errors.New("the upstream's URL holds credentials, which every caller would then have: remove them")
	}
	// Nothing between here and the upstream may hold chunks back or see callers'
	// credentials: no compression, and no proxy from the environment.
	transport := &http.Transport{
		DialContext:     (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig: config.TLS.Clone(), TLSHandshakeTimeout: connectTimeout, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: idleConns, IdleConnTimeout: idleReuse, DisableCompression: true,
	}
	return &upstream{config: config, base: base, transport: transport}, nil
}

// discover reads the upstream's card, and calls its interfaces from now on.
func (u *upstream) discover(ctx context.Context, retries *attempt.Policy) (card upstreamCard, err error) {
	served := u.config.Card
	if served == nil {
		ctx, cancel := context.WithTimeout(ctx, cardTimeout)
		defer cancel()
		most := limit.Error{Option: "a card's size", Max: maxCardBytes}
		fetcher := resolver.Fetcher{Transport: u.transport, Retry: retries, Version: u.config.Version, Limit: most}
		if served, err = fetcher.Card(ctx, profile.CardURLs(u.base.String())); err != nil {
			return card, fmt.Errorf("%w at %s: %w", ErrNoCard, origin.Of(u.base), err)
		}
	}
	if card, err = readCard(served); err != nil {
		return card, err
	}
	listed := slices.DeleteFunc(slices.Clone(card.SupportedInterfaces), func(i *a2a.AgentInterface) bool { return !isCarried(i) })
	if forced := func(i *a2a.AgentInterface) bool { return i.ProtocolVersion == u.config.Version }; slices.ContainsFunc(listed, forced) {
		listed = slices.DeleteFunc(listed, func(i *a2a.AgentInterface) bool { return !forced(i) })
	}
	if len(listed) == 0 {
		return card, errors.New("expected the upstream's card to list a JSON-RPC or REST interface of A2A 1.0 or 0.3, and found none")
	}
	faces := make([]*face, len(listed))
	for i := range listed {
		if faces[i], err = u.aim(listed[i]); err != nil {
			return card, err
		}
	}
	u.faces.Store(&faces)
	return card, nil
}

func isCarried(i *a2a.AgentInterface) bool {
	return (i.ProtocolBinding == a2a.TransportProtocolJSONRPC || i.ProtocolBinding == a2a.TransportProtocolHTTPJSON) &&
		(i.ProtocolVersion == a2a.Version || i.ProtocolVersion == oldVersion)
}

func once() *attempt.Policy { return attempt.New(retry.Config{Attempts: 1}, nil) }

// upstreamCard is a card of the upstream's, as it is understood and as it was written.
type upstreamCard struct {
	*a2a.AgentCard
	written map[string]any
}

func readCard(served []byte) (upstreamCard, error) {
	reader := jsonval.NewReader(bytes.TrimPrefix(served, byteOrderMark), false, maxDepth)
	card := reader.Object()
	if err := reader.Close(); err != nil || card == nil {
		return upstreamCard{}, fmt.Errorf("expected the upstream's card to be a JSON object, found %.60q: %w",
			served, cmp.Or(err, a2a.ErrInvalidAgentResponse))
	}
	return upstreamCard{agentcard.Read(card), card}, nil
}

// aim takes only the path from an interface. A card names the agent's public
// address or its bind address, and callers' credentials must go to neither.
func (u *upstream) aim(listed *a2a.AgentInterface) (*face, error) {
	named, err := u.base.JoinPath("/").Parse(listed.URL)
	if err != nil || named.Opaque != "" {
		return nil, fmt.Errorf("expected the upstream's interface to have an http URL or a path, found %.200q", listed.URL)
	}
	named.Scheme, named.Host, named.User, named.Fragment = u.base.Scheme, u.base.Host, nil, ""
	version := cmp.Or(u.config.Version, listed.ProtocolVersion)
	return &face{
		speech: speech{rest: listed.ProtocolBinding == a2a.TransportProtocolHTTPJSON, old: version == oldVersion},
		url:    named,
		tenant: listed.Tenant,
		Endpoint: &binding.Endpoint{
			URL:      named.String(),
			Version:  version,
			Timeouts: binding.Timeouts{Headers: patience, Send: patience}.WithDefaults(),
			Network:  &binding.Network{HTTP: u.transport},
		},
	}, nil
}

// choose returns the interface for a caller: in its own speech if there is one, and at the path that it called.
func (u *upstream) choose(spoken speech, path, tenant string) *face {
	rank := func(f *face) (rank int) {
		for _, worse := range []bool{
			f.speech != spoken, f.old != spoken.old,
			f.old && f.rest, // the SDKs disagree on how that encodes a file
			f.tenant != tenant, pathOf(f.url) != path,
		} {
			if rank *= 2; worse {
				rank++
			}
		}
		return rank
	}
	return slices.MinFunc(*u.faces.Load(), func(a, b *face) int { return rank(a) - rank(b) })
}

// pathOf returns a URL's escaped path, with no slash at its end.
func pathOf(u *url.URL) string { return strings.TrimSuffix(u.EscapedPath(), "/") }
