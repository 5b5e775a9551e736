package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/dial"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/wirelog"
)

// fileHops carries one download's requests. It decides afresh for each, so that
// a redirect gains nothing from the origin that it came from.
type fileHops struct {
	conn      *conn
	selection *selection
	// strangers connects to origins that the policy doesn't name.
	strangers *dial.Pool

	origin  string // of the latest request
	vouched bool   // for the latest request
}

func (h *fileHops) RoundTrip(req *http.Request) (*http.Response, error) {
	route, target := h.selection.lookup.Route, req.URL
	if target.Scheme != "https" && target.Scheme != "http" || target.Hostname() == "" {
		return nil, binding.Unsent(fmt.Errorf("expected an absolute http or https URL, found the scheme %.40q and the host %.200q",
			target.Scheme, target.Hostname()))
	}
	h.origin = origin.Of(target)
	h.vouched = route.Vouches(h.origin)
	endpoint := &binding.Endpoint{Timeouts: h.conn.scope.client.timeouts, Network: h.selection.network}
	var err error
	switch {
	case h.vouched:
		endpoint.Prepare = h.conn.preparer(route, h.selection.card, false)
	case target.Scheme == "http" && !origin.Loopback(target.Hostname()) && !strings.HasPrefix(route.Agent, "http:"):
		err = errors.New(`expected https, as the agent uses, found http: to allow it, list the origin under "endpoints" and set "allowPlaintext"`)
	default:
		endpoint.Network, err = h.guarded(req.Context())
	}
	if err != nil {
		return nil, binding.Unsent(err)
	}
	resp, err := endpoint.Reads().RoundTrip(endpoint.Network.Log.Mark(req, wirelog.ForFile))
	if err != nil {
		return nil, err
	}
	// net/http would quote it in its error, signed query and all.
	if _, err := url.Parse(resp.Header.Get("Location")); err != nil && resp.StatusCode/100 == 3 {
		resp.Body.Close()
		return nil, binding.Unsent(errors.New("it redirected to a malformed URL"))
	}
	return resp, nil
}

const maxFileRedirects = 10

// followToStorage differs from the rule for A2A requests in leaving the origin,
// as a file's URL commonly does.
func followToStorage(next *http.Request, via []*http.Request) error {
	next.Header.Del("Referer") // it holds the last URL's query
	switch {
	case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme == "http":
		return binding.Unsent(fmt.Errorf("it redirected to %.200q, and a download never goes from https to http", origin.Of(next.URL)))
	case len(via) >= maxFileRedirects:
		return binding.Unsent(fmt.Errorf("it redirected %d times in a row", maxFileRedirects))
	}
	return nil
}

// guarded returns the network for an origin that the policy doesn't name: one
// with neither the agent's TLS roots nor its client certificate.
func (h *fileHops) guarded(ctx context.Context) (*binding.Network, error) {
	c := h.conn.scope.client
	if h.strangers == nil {
		h.strangers = c.networks
		if addr, ok := h.privateAddress(ctx); ok {
			guard := c.config.Guard
			guard.Allow = slices.Concat(guard.Allow, neighbourhood(addr))
			h.strangers = c.newPool(guard)
		}
	}
	return h.strangers.Network(dial.Way{Guarded: true})
}

func (h *fileHops) close() {
	if h.strangers != nil && h.strangers != h.conn.scope.client.networks {
		h.strangers.Close()
	}
}

// privateAddress returns a private address that the agent is on. The agent's
// own DNS can claim one at will, so an https agent must also answer there.
func (h *fileHops) privateAddress(ctx context.Context) (netip.Addr, bool) {
	c := h.conn.scope.client
	site, _ := origin.Parse(h.selection.lookup.Route.Agent)
	agent, err := url.Parse(site)
	if err != nil || h.conn.scope.guarded() {
		return netip.Addr{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeouts.Connect)
	defer cancel()
	addrs, err := c.config.Guard.Resolve(ctx, agent.Hostname())
	if err != nil || slices.ContainsFunc(addrs, dial.Public) {
		return netip.Addr{}, false
	}
	for _, addr := range addrs {
		if addr = addr.Unmap(); agent.Scheme == "http" || addr.String() == agent.Hostname() || h.answersAt(ctx, agent, addr) {
			return addr, true
		}
	}
	return netip.Addr{}, false
}

func (h *fileHops) answersAt(ctx context.Context, agent *url.URL, addr netip.Addr) bool {
	dialed, err := h.selection.network.Dial(ctx, "tcp", net.JoinHostPort(addr.String(), agent.Port()))
	if err != nil {
		return false
	}
	config := h.selection.network.TLS.Clone()
	config.ServerName = agent.Hostname()
	secure := tls.Client(dialed, config)
	defer secure.Close()
	return secure.HandshakeContext(ctx) == nil
}

// neighbourhood returns the ranges in which an agent at a private address may
// keep files. This machine, and the ranges where clouds put their metadata
// services, are in it only for an agent that is there itself.
func neighbourhood(agent netip.Addr) []netip.Prefix {
	prefix := netip.MustParsePrefix
	ranges := []netip.Prefix{prefix("10.0.0.0/8"), prefix("172.16.0.0/12"), prefix("192.168.0.0/16")}
	if agent.IsLoopback() {
		return append(ranges, prefix("127.0.0.0/8"), prefix("::1/128"))
	}
	for _, own := range []netip.Prefix{prefix("100.64.0.0/10"), prefix("fc00::/7")} {
		if own.Contains(agent) {
			ranges = append(ranges, own)
		}
	}
	return ranges
}
