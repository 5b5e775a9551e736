// Package proxytest puts the signing proxy in front of a test's agent.
package proxytest

import (
	"crypto/x509"
	"net/http/httptest"
	"testing"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/trust/sign"
	"github.com/a2agate/a2agate/trust/sign/proxy"
	"github.com/a2agate/a2agate/trust/sign/turns"
)

// Start serves a proxy on loopback until the test ends, with new keys and a store in memory.
// It returns the proxy's URL, and the root of those keys.
func Start(t testing.TB, config proxy.Config) (url string, root *x509.Certificate) {
	keys, root, err := sign.GenerateKeys("signing.example")
	wiretest.Check(t, err)
	front := httptest.NewUnstartedServer(nil)
	t.Cleanup(front.Close)
	config.URL, config.Keys, config.Turns = "http://"+front.Listener.Addr().String(), keys, turns.NewMemory(1<<20)
	p, err := proxy.New(t.Context(), config)
	wiretest.Check(t, err)
	t.Cleanup(func() { p.Close() })
	front.Config.Handler = p
	front.Start()
	return config.URL, root
}
