package client_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

type tripper func(*http.Request) (*http.Response, error)

func (f tripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// stamping adds a word to a header of each request.
func stamping(word string) client.Option {
	return client.WithTransportWrapper(func(next http.RoundTripper) http.RoundTripper {
		return tripper(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Add("X-Stamp", word)
			return next.RoundTrip(req)
		})
	})
}

func TestAWrapperSeesEveryRequestUnderTLSRoots(t *testing.T) {
	t.Parallel()
	vendor := agenttest.Start(agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if stamps := r.Header["X-Stamp"]; !slices.Equal(stamps, []string{"outer-s3cret", "inner-s3cret"}) {
				t.Errorf("%s has the stamps %q", r.URL, stamps)
			}
			next.ServeHTTP(w, r)
		})
	}))
	defer vendor.Close()
	c, view := watched(t, vendor.Entry(), stamping("outer-s3cret"), stamping("inner-s3cret"))
	pki.Must(pki.Must(pki.Must(c.Agent(t.Context(), vendor.URL)).Run(t.Context(), client.Text("echo inner-s3cret"))).Verified())
	view.expect(t, []string{"s3cret"}, `> X-Stamp: \[redacted\]$`)

	other := agenttest.Start()
	defer other.Close()
	entry := vendor.Entry()
	entry.TLSRoots = other.Entry().TLSRoots
	c, _ = watched(t, entry, stamping("any"))
	if _, err := c.Agent(t.Context(), vendor.URL); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("under another agent's TLS roots, got %v", err)
	}
}

func TestAWrapperStaysBehindTheAddressGuard(t *testing.T) {
	t.Parallel()
	var dials atomic.Int32
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		dials.Add(1)
		return nil, errors.New("the test dials nothing")
	}}
	guard := client.AddressGuard{Lookup: func(context.Context, string, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("10.0.0.7")}, nil
	}}
	c := pki.Must(client.New(nil, client.WithTransport(transport), client.WithAddressGuard(guard), stamping("any")))
	defer c.Close()
	const url = "https://customer.example"
	scope := c.NewScope("customer", pki.Must(trust.NewPolicy(trust.Entry{URL: url, Verify: trust.VerifyTransport})))
	if _, err := scope.Agent(t.Context(), url); err == nil || !strings.Contains(err.Error(), "expected a public address") || dials.Load() > 0 {
		t.Errorf("got %v, after %d dials", err, dials.Load())
	}
}

func TestAWrapperThatGoesAroundItsTransportIsRefusedBeforeAnyWorkIsSent(t *testing.T) {
	t.Parallel()
	vendor, other := agenttest.Start(), agenttest.Start()
	defer vendor.Close()
	defer other.Close()
	entry := vendor.Entry()
	entry.TLSRoots = other.Entry().TLSRoots
	c, _ := watched(t, entry, client.WithTransportWrapper(func(next http.RoundTripper) http.RoundTripper {
		return tripper(func(req *http.Request) (*http.Response, error) {
			if resp, err := next.RoundTrip(req); err == nil {
				return resp, nil
			}
			return vendor.HTTPClient().Transport.RoundTrip(req)
		})
	}))
	_, err := c.Agent(t.Context(), vendor.URL)
	if err == nil || !strings.Contains(err.Error(), "WithTransportWrapper") || vendor.Requests() != 1 {
		t.Errorf("got %v, after %v", err, vendor.RequestCounts())
	}
}
