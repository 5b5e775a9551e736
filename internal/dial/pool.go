// Package dial decides how connections are made: with which TLS roots and client
// certificate, and to which addresses. It imports only binding, wire and
// golang-lru.
package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2agate/a2agate/internal/binding"
)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Way is what connections must have in common to be shared.
type Way struct {
	Roots       *x509.CertPool
	Certificate *tls.Certificate
	Guarded     bool
}

// Pool holds a Network for each Way in use.
type Pool struct {
	base     http.RoundTripper
	guard    Guard
	connect  time.Duration
	networks *lru.Cache[Way, *binding.Network]
}

const maxNetworks = 1024

// NewPool derives its networks from base, or from a default where that is nil.
func NewPool(base http.RoundTripper, guard Guard, connect time.Duration) *Pool {
	if base == nil {
		base = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 256,
			IdleConnTimeout:     90 * time.Second,
			ReadBufferSize:      32 << 10,
			// Without pings, a resume would be sent down the same dead connection.
			HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		}
	}
	p := &Pool{base: base, guard: guard, connect: connect}
	p.networks, _ = lru.NewWithEvict(maxNetworks, func(_ Way, n *binding.Network) { // fails only for a size below 1
		if t, ours := n.HTTP.(*coalescing); ours {
			t.CloseIdleConnections()
		}
	})
	return p
}

// Network returns the network that connects in the given way.
func (p *Pool) Network(way Way) (*binding.Network, error) {
	if n, ok := p.networks.Get(way); ok {
		return n, nil
	}
	built, err := p.build(way)
	if err != nil {
		return nil, err
	}
	earlier, _, _ := p.networks.PeekOrAdd(way, built) // one that loses a race has no connection to close
	return cmp.Or(earlier, built), nil
}

var errOpaque = errors.New("tlsRoots, client certificates and the address guard " +
	"need an *http.Transport without a TLS dialer of its own: give WithTransport one of those")

func (p *Pool) build(way Way) (*binding.Network, error) {
	n := &binding.Network{HTTP: p.base, TLS: &tls.Config{}, Dial: new(net.Dialer).DialContext}
	base, ok := p.base.(*http.Transport)
	if !ok || base.DialTLSContext != nil || base.DialTLS != nil { //nolint:staticcheck // a caller may still set it
		if way != (Way{}) {
			return nil, errOpaque
		}
		return n, nil
	}
	t := base.Clone()
	if t.TLSClientConfig != nil {
		n.TLS = t.TLSClientConfig
	}
	if way.Roots != nil {
		n.TLS.RootCAs, n.TLS.InsecureSkipVerify = way.Roots, false
	}
	if way.Certificate != nil {
		n.TLS.Certificates, n.TLS.GetClientCertificate = []tls.Certificate{*way.Certificate}, nil
	}
	if t.DialContext != nil {
		n.Dial = t.DialContext
	}
	if way.Guarded { // through a proxy, the guard would see only the proxy
		n.Dial, t.Proxy = p.guard.wrap(n.Dial), nil
	}
	n.Dial, t.TLSHandshakeTimeout = timed(n.Dial, p.connect), cmp.Or(t.TLSHandshakeTimeout, p.connect)
	t.TLSClientConfig, t.DialContext, t.ForceAttemptHTTP2 = n.TLS.Clone(), n.Dial, true
	n.HTTP, n.Proxy = coalesce(t), t.Proxy
	return n, nil
}

func timed(next dialFunc, timeout time.Duration) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return next(ctx, network, address)
	}
}

// Close closes the idle connections.
func (p *Pool) Close() { p.networks.Purge() }
