package limits_test

import (
	"context"
	"crypto"
	"crypto/x509"
	"fmt"
	"iter"
	"net/http/httptest"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
	"github.com/a2agate/a2agate/trust/sign"
)

// delegated starts a signing agent whose chain has so many links.
func delegated(t *testing.T, links int) trust.Entry {
	anyLength := func(c *x509.Certificate) { c.MaxPathLen, c.MaxPathLenZero = -1, false }
	root := pki.Must(pki.NewRoot(pki.Spec{Name: "root", Alter: anyLength}))
	issuer := root
	for i := range links - 1 {
		issuer = pki.Must(pkitest.Intermediate(issuer, pki.Spec{Name: fmt.Sprint("authority ", i), Alter: anyLength}))
	}
	leaf := pki.Must(issuer.Leaf(pki.Spec{Name: "signing.agent.example"}))

	server := httptest.NewUnstartedServer(nil)
	url := "http://" + server.Listener.Addr().String()
	card := &a2a.AgentCard{
		Name: "Delegated", Provider: &a2a.AgentProvider{Org: "Vendor", URL: url},
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(url+"/jsonrpc", a2a.TransportProtocolJSONRPC)},
	}
	greet := a2asrv.AgentExecutorFunc(func(context.Context, *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("Hello")), nil)
		}
	})
	keys := sign.Keys{Card: []crypto.Signer{pki.Must(pki.NewKey(pki.ES256))},
		Seal: []sign.SealKey{{ID: "seal", Signer: leaf.Key, Chain: leaf.Chain}}}
	server.Config.Handler = pki.Must(sign.New(card, greet, sign.Config{Keys: keys, URL: url}))
	server.Start()
	t.Cleanup(server.Close)
	return trust.Entry{URL: url, Roots: []*x509.Certificate{root.Cert}}
}

func TestAChainWithTooManyLinksIsRefused(t *testing.T) {
	for _, c := range []struct {
		name   string
		links  int
		limits trust.Limits
		option string
	}{
		{"eight", 8, trust.Limits{}, ""},
		{"nine", 9, trust.Limits{}, "Limits.ChainLinks"},
		{"nine, with the limit raised", 9, trust.Limits{ChainLinks: 9}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			entry := delegated(t, c.links)
			caller := newClient(t, entry, client.WithLimits(c.limits))
			expect(t, bounded(t, 16*mib, func(ctx context.Context) error {
				agent, err := caller.Agent(ctx, entry.URL)
				if err == nil {
					_, err = agent.Run(ctx, client.Text("Hello"), client.Require(trust.VerifyArtifacts))
				}
				return err
			}), c.option)
		})
	}
}
