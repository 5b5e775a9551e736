// Package dial decides how connections are made: with which TLS roots and client
// certificate, and to which addresses. It imports only binding, wire, wirelog and
// golang-lru.
package dial

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/wirelog"
)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Way is what connections must have in common to be shared.
type Way struct {
	Roots *x509.CertPool
	// RootsSum, unless zero, is a hash of Roots, by which pools of the same roots are one way.
	RootsSum    [sha256.Size]byte
	Certificate *tls.Certificate
	Guarded     bool
}

// Pool holds a Network for each Way in use.
type Pool struct {
	// Wrappers go around each network's transport, the first outermost, and Log below
	// them. They are set before the pool is used.
	Wrappers []func(http.RoundTripper) http.RoundTripper
	Log      *wirelog.Log

	base     http.RoundTripper
	guard    Guard
	connect  time.Duration
	networks *lru.Cache[Way, *network]
}

type network struct {
	binding.Network
	own *http.Transport // nil where the transport is the caller's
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
	p.networks, _ = lru.NewWithEvict(maxNetworks, func(_ Way, n *network) { // fails only for a size below 1
		if n.own != nil {
			n.own.CloseIdleConnections()
		}
	})
	return p
}

// Network returns the network that connects in the given way.
func (p *Pool) Network(way Way) (*binding.Network, error) {
	key := way
	if key.RootsSum != [sha256.Size]byte{} {
		key.Roots = nil
	}
	if n, ok := p.networks.Get(key); ok {
		return &n.Network, nil
	}
	built, err := p.build(way)
	if err == nil {
		built.HTTP, err = p.wrap(built.HTTP, way)
	}
	if err != nil {
		return nil, err
	}
	earlier, _, _ := p.networks.PeekOrAdd(key, built) // one that loses a race has no connection to close
	return &cmp.Or(earlier, built).Network, nil
}

func (p *Pool) wrap(t http.RoundTripper, way Way) (http.RoundTripper, error) {
	if t = p.Log.Transport(t); len(p.Wrappers) == 0 {
		return t, nil
	}
	t = inner{t}
	for _, wrap := range slices.Backward(p.Wrappers) {
		if wrap == nil {
			continue
		}
		if t = wrap(t); t == nil {
			return nil, errors.New("the wrapper of WithTransportWrapper returned no transport")
		}
	}
	if way != (Way{}) {
		t = wrapped{t}
	}
	return t, nil
}

var errOpaque = errors.New("tlsRoots, client certificates and the address guard " +
	"need an *http.Transport without a TLS dialer of its own: give WithTransport one of those, and any wrapper to WithTransportWrapper")

func (p *Pool) build(way Way) (*network, error) {
	n := &network{Network: binding.Network{HTTP: p.base, TLS: &tls.Config{}, Dial: new(net.Dialer).DialContext, Log: p.Log}}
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
	n.HTTP, n.Proxy, n.own = coalesce(t), t.Proxy, t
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
