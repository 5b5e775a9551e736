package agenttest

import (
	"context"
	"crypto"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/push"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"
	"google.golang.org/grpc"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust/sign"
)

// Agent is a running agent. Its methods are safe for concurrent use.
type Agent struct {
	// URL is the agent's origin, such as https://127.0.0.1:41234. JSON-RPC is at
	// /jsonrpc and HTTP+JSON at /rest; their 0.3 forms are under /v03.
	URL string
	// GRPCAddr is the gRPC server's host:port, where it has one.
	GRPCAddr string
	// Issuer and KeyID are what a signing agent's seals name.
	Issuer, KeyID string

	config  config
	network *Network       // nil for an agent with sockets
	card    *a2a.AgentCard // unsigned
	tlsRoot *pki.Identity
	counts  counts
	script  *script

	// These are nil where the agent doesn't sign.
	signer                   *sign.Agent
	root, intermediate, leaf *pki.Identity
	cardKey                  crypto.Signer

	stop context.CancelFunc
	web  *server
	grpc *grpc.Server
}

// Start starts an agent. The caller must close it.
func Start(options ...Option) *Agent { return start(nil, options) }

func start(network *Network, options []Option) *Agent {
	a := &Agent{network: network, script: &script{}, config: config{
		issuer:   "signing.agent.example",
		bindings: []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON},
		versions: []a2a.ProtocolVersion{a2a.Version},
		now:      time.Now,
	}}
	a.config.executor = a.script
	for _, option := range options {
		option(&a.config)
	}
	if how := a.config.misbehavior; how != "" && (a.config.unsigned || how.Code() == "" || a.config.resultsOnly && how.inQuestion()) {
		panic(fmt.Sprintf("agenttest: Misbehave(%q) needs a known name, and an agent that signs what it lies about", how))
	}
	if !a.config.plain {
		a.tlsRoot = pki.Must(pki.NewRoot(pki.Spec{Name: "agenttest TLS root"}))
	}

	webListener := a.listen(nil)
	a.URL = a.originOf(webListener)
	var grpcListener net.Listener
	if slices.Contains(a.config.bindings, a2a.TransportProtocolGRPC) {
		grpcListener = a.listen(webListener)
		a.GRPCAddr = grpcListener.Addr().String()
	}
	a.card = a.describe()

	handler := a.newHandler()
	routes := a.routes(handler)
	for _, wrap := range slices.Backward(a.config.middleware) {
		routes = wrap(routes)
	}
	a.web = serve(webListener, a.tlsConfig(webListener), routes)
	if grpcListener != nil {
		a.serveGRPC(grpcListener, handler)
	}
	return a
}

// Close ends the agent's tasks and connections. It may be called more than once.
func (a *Agent) Close() {
	a.web.close()
	if a.grpc != nil {
		a.grpc.Stop()
	}
	a.stop()
}

// HTTPClient returns a plain client that trusts the agent's TLS certificate. It
// keeps no connection open.
func (a *Agent) HTTPClient() *http.Client {
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: a.ClientTLS()}
	if a.network != nil {
		transport.DialContext = a.network.dial
	}
	return &http.Client{Transport: transport}
}

// Signer returns the agent's signer, to change its card while it runs, or nil if it doesn't sign.
func (a *Agent) Signer() *sign.Signer {
	if a.signer == nil {
		return nil
	}
	return a.signer.Signer
}

func (a *Agent) newHandler() a2asrv.RequestHandler {
	quiet := slog.New(slog.DiscardHandler)
	// a2a-go lists tasks only for a caller with a name.
	everyone := func(context.Context) (string, error) { return "agenttest", nil }
	options := []a2asrv.RequestHandlerOption{
		a2asrv.WithLogger(quiet),
		a2asrv.WithTaskStore(taskstore.NewInMemory(&taskstore.InMemoryStoreConfig{Authenticator: everyone})),
		// Only the capabilities: checking credentials is left to Middleware.
		a2asrv.WithCallInterceptors(pki.Must(a2asrv.NewAgentCardEnforcer(&a2a.AgentCard{Capabilities: a.card.Capabilities}))),
	}
	if a.card.Capabilities.PushNotifications {
		sender := push.NewHTTPPushSender(&push.HTTPSenderConfig{AllowPrivateNetworks: true})
		options = append(options, a2asrv.WithPushNotifications(push.NewInMemoryStore(), sender))
	}
	if a.config.extended != nil {
		var extended a2a.AgentCard
		if err := json.Unmarshal(pki.Must(json.Marshal(a.card)), &extended); err != nil {
			panic(err)
		}
		a.config.extended(&extended)
		options = append(options, a2asrv.WithExtendedAgentCard(&extended))
	}

	lifetime, stop := context.WithCancel(context.Background())
	a.stop = stop
	executor := &supervised{AgentExecutor: a.config.executor, lifetime: lifetime, counts: &a.counts}
	var handler a2asrv.RequestHandler
	if a.config.unsigned {
		handler = a2asrv.NewHandler(executor, options...)
	} else {
		config := sign.Config{Keys: a.mintKeys(), URL: a.URL, Now: a.config.now}
		a.signer = pki.Must(sign.New(a.signable(), executor, config, options...))
		handler = a.signer.RequestHandler()
	}
	for _, wrap := range a.config.wrappers {
		handler = wrap(handler)
	}
	return &a2asrv.InterceptedHandler{Handler: handler, Logger: quiet, Interceptors: []a2asrv.CallInterceptor{observer{a}}}
}

func (a *Agent) mintKeys() sign.Keys {
	a.Issuer, a.KeyID = a.config.issuer, "seal-1"
	a.root = pki.Must(pki.NewRoot(a.delegation("agenttest delegation root")))
	a.intermediate = pki.Must(pkitest.Intermediate(a.root, a.delegation("agenttest intermediate")))
	a.leaf = pki.Must(a.intermediate.Leaf(a.delegation(a.Issuer)))
	a.cardKey = pki.Must(pki.NewKey(pki.ES256))
	return sign.Keys{
		Card: []crypto.Signer{a.cardKey},
		Seal: []sign.SealKey{{ID: a.KeyID, Signer: a.leaf.Key, Chain: a.leaf.Chain}},
	}
}

// delegation is valid from a month ago for a year.
func (a *Agent) delegation(name string) pki.Spec {
	return pki.Spec{Name: name, NotBefore: a.config.now().AddDate(0, -1, 0)}
}

// observer counts each call, and then falsifies its result if the agent misbehaves.
type observer struct{ agent *Agent }

func (o observer) Before(ctx context.Context, call *a2asrv.CallContext, _ *a2asrv.Request) (context.Context, any, error) {
	o.agent.counts.request(Operation(call.Method()))
	return ctx, nil, nil
}

func (o observer) After(_ context.Context, _ *a2asrv.CallContext, response *a2asrv.Response) error {
	if response.Err == nil && o.agent.config.misbehavior != "" {
		response.Payload = o.agent.falsify(response.Payload)
	}
	return nil
}
