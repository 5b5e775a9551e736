package auth_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/auth"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

func everywhere() client.Credentials {
	return auth.All(auth.Bearer("s3cret"), auth.APIKeyHeader("X-Key", "s3cret"), auth.APIKeyQuery("key", "s3cret"),
		auth.APIKeyCookie("sid", "s3cret"))
}

const shownEverywhere = "Authorization: Bearer s3cret | Cookie: sid=s3cret | X-Key: s3cret | ?key=s3cret"

func start(t *testing.T, options ...agenttest.Option) *agenttest.Agent {
	vendor := agenttest.Start(options...)
	t.Cleanup(vendor.Close)
	return vendor
}

func TestAnInterfaceOnAnotherOriginGetsNothingUnlessThePolicyNamesIt(t *testing.T) {
	for _, members := range []string{
		`,"preferredTransport":"JSONRPC","additionalInterfaces":[{"transport":"JSONRPC","url":"%s/rpc"}]`,
		`,"supportedInterfaces":[{"protocolBinding":"JSONRPC","protocolVersion":"1.0","url":"%s/rpc"}]`,
	} {
		other := newSite(t, "")
		agent := newSite(t, fmt.Sprintf(members, other.URL))
		check(t, agent.run(t, everywhere()))
		for _, shown := range other.saw("/rpc") {
			equal(t, shown, "")
		}

		entry := agent.entry()
		entry.Endpoint = other.URL + "/named"
		other.routes["/named"] = answer
		check(t, run(t, entry, agent.URL, everywhere()))
		equal(t, other.saw("/named"), []string{shownEverywhere})
	}
}

func TestARedirectToAnotherOriginIsNotFollowed(t *testing.T) {
	for _, path := range []string{cardPath, "/rpc"} {
		for _, code := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
			agent, other := newSite(t, ""), newSite(t, "")
			agent.routes[path] = func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other.URL+r.URL.RequestURI(), code) }
			err := agent.run(t, everywhere())
			wantError(t, err, nil, "another origin")
			wantHidden(t, err)
			equal(t, other.requests(), 0)
		}
	}
}

func TestARedirectWithinTheOriginCarriesEachCredentialOnce(t *testing.T) {
	for _, path := range []string{cardPath, "/rpc"} {
		s := newSite(t, "")
		s.routes["/moved"] = s.routes[path]
		s.routes[path] = func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/moved?"+r.URL.RawQuery, http.StatusPermanentRedirect)
		}
		agent := must(newClient(t, s.entry()).Agent(t.Context(), s.URL, client.WithCredentials(everywhere())))
		done := must(agent.Run(t.Context(), client.Text("hi")))
		equal(t, s.saw("/moved"), []string{shownEverywhere})
		wantHidden(t, fmt.Errorf("%+v", done.Evidence()))
	}
}

func TestASignerCannotTakeARequestElsewhere(t *testing.T) {
	agent, other := newSite(t, ""), newSite(t, "")
	moving := auth.Signer(func(r *http.Request, _ []byte) error { r.URL.Host = other.Listener.Addr().String(); return nil })
	wantError(t, agent.run(t, auth.All(everywhere(), moving)), nil, "another origin")
	equal(t, other.requests(), 0)
}

func TestARelayGetsNoCredentialsAndTheAgentDoes(t *testing.T) {
	shown := make(chan string, 10)
	vendor := start(t, agenttest.PlainHTTP(), agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { shown <- credentialsOf(r); next.ServeHTTP(w, r) })
	}))
	relay := newSite(t, "")
	relay.routes["/card.json"] = func(w http.ResponseWriter, _ *http.Request) { must(w.Write(vendor.CardJSON())) }
	entry := vendor.Entry()
	entry.Relays = []trust.Relay{{URL: relay.URL + "/card.json", MaxAge: time.Hour, Reason: "a test"}}
	check(t, run(t, entry, relay.URL+"/card.json", everywhere()))
	equal(t, []string{relay.saw("/card.json")[0], <-shown}, []string{"", shownEverywhere})
}

func TestAClientCertificateIsPresentedOnEveryBinding(t *testing.T) {
	root := must(pki.NewRoot(pki.Spec{Name: "callers"}))
	caller := must(pkitest.TLS(root, pki.Spec{Name: "caller",
		Alter: func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} }}))
	certificate := auth.MutualTLS(caller.TLSCertificate())
	vendor := start(t, agenttest.Bindings(a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC),
		agenttest.TLS(func(c *tls.Config) { c.ClientAuth, c.ClientCAs = tls.RequireAndVerifyClientCert, pkitest.Pool(root) }),
		agenttest.Card(func(card *a2a.AgentCard) {
			card.SecuritySchemes = a2a.NamedSecuritySchemes{"mtls": a2a.MutualTLSSecurityScheme{}}
			card.SecurityRequirements = a2a.SecurityRequirementsOptions{{"mtls": {}}}
		}))
	agent := must(newClient(t, vendor.Entry()).Agent(t.Context(), vendor.URL,
		client.WithCredentials(auth.Schemes(map[string]client.Credentials{"mtls": certificate}))))
	for _, i := range agent.Card().Interfaces() {
		check(t, greet(t.Context(), agent, client.WithBindings(i.Binding)))
		// A call without the certificate must not ride on the connection that has it.
		wantError(t, greet(t.Context(), agent, client.WithBindings(i.Binding), client.WithCredentials(auth.All())), nil, "")
	}
	equal(t, len(vendor.Executions()), 3)
}

func TestOnGRPCCredentialsAreMetadataAndAQueryCannotBeMet(t *testing.T) {
	demand := func(ctx context.Context) error {
		if md, _ := metadata.FromIncomingContext(ctx); fmt.Sprint(md["authorization"], md["x-gate"]) != "[Bearer t2] [k1]" {
			return status.Error(codes.Unauthenticated, "no")
		}
		return nil
	}
	vendor := start(t, agenttest.Bindings(a2a.TransportProtocolGRPC),
		agenttest.GRPCOptions(grpc.StreamInterceptor(func(srv any, s grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			if err := demand(s.Context()); err != nil {
				return err
			}
			return next(srv, s)
		})),
		agenttest.Card(func(card *a2a.AgentCard) {
			card.SecuritySchemes = a2a.NamedSecuritySchemes{
				"code": a2a.APIKeySecurityScheme{Location: "query", Name: "code"},
				"gate": a2a.APIKeySecurityScheme{Location: "header", Name: "X-Gate"},
				"sso":  a2a.HTTPAuthSecurityScheme{Scheme: "bearer"},
			}
			card.SecurityRequirements = a2a.SecurityRequirementsOptions{{"code": {}}, {"gate": {}, "sso": {}}}
		}))
	tokens := new(counting) // the first of which the agent rejects
	check(t, run(t, vendor.Entry(), vendor.URL,
		auth.Schemes(map[string]client.Credentials{"code": auth.APIKey("c1"), "gate": auth.APIKey("k1"), "sso": auth.TokenSource(tokens)})))
	equal(t, tokens.n.Load(), 2)
	for _, inQuery := range []client.Credentials{
		auth.APIKeyQuery("code", "c1"),
		auth.Signer(func(r *http.Request, _ []byte) error { r.URL.RawQuery = "signature=1"; return nil }),
	} {
		wantError(t, run(t, vendor.Entry(), vendor.URL, inQuery), nil, "gRPC has no URL query")
	}
}
