package agenttest

import (
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/grpc"
)

// Option changes the agent that [Start] makes.
type Option func(*config)

type config struct {
	issuer, tenant        string
	executor              a2asrv.AgentExecutor
	cardChanges           []func(*a2a.AgentCard)
	extended              func(*a2a.AgentCard)
	unsigned, plain, push bool
	bindings              []a2a.TransportProtocol
	versions              []a2a.ProtocolVersion
	resultsOnly           bool
	now                   func() time.Time
	misbehavior           Misbehavior

	middleware   []func(http.Handler) http.Handler
	wrappers     []func(a2asrv.RequestHandler) a2asrv.RequestHandler
	grpcOptions  []grpc.ServerOption
	configureTLS func(*tls.Config)
	wrapListener func(net.Listener) net.Listener
}

// Executor replaces the agent's behaviour. An a2asrv.AgentExecutorFunc will do.
// Its context ends when the agent closes.
func Executor(executor a2asrv.AgentExecutor) Option {
	return func(c *config) { c.executor = executor }
}

// Misbehave makes the agent lie in one way. It needs an agent that signs.
func Misbehave(how Misbehavior) Option { return func(c *config) { c.misbehavior = how } }

// Issuer sets the DNS name that the agent seals under. The default is "signing.agent.example".
func Issuer(name string) Option { return func(c *config) { c.issuer = name } }

// Card changes the card before it is signed: its name, skills, security schemes or
// extensions, say. The agent enforces no security scheme: see [Middleware].
func Card(change func(*a2a.AgentCard)) Option {
	return func(c *config) { c.cardChanges = append(c.cardChanges, change) }
}

// ExtendedCard gives the agent an extended card: the public one, unsigned, with a change.
func ExtendedCard(change func(*a2a.AgentCard)) Option { return func(c *config) { c.extended = change } }

// NoStreaming turns streaming off, in the card and in the server.
func NoStreaming() Option {
	return Card(func(card *a2a.AgentCard) { card.Capabilities.Streaming = false })
}

// Tenant names a tenant in each of the card's interfaces.
func Tenant(name string) Option { return func(c *config) { c.tenant = name } }

// Push turns push notifications on, and lets them go to loopback.
func Push() Option { return func(c *config) { c.push = true } }

// Unsigned makes an agent that signs nothing. Its entry is at the transport level.
func Unsigned() Option { return func(c *config) { c.unsigned = true } }

// ResultsOnly makes an agent that seals its results, and declares neither keyed
// messages nor sealed questions.
func ResultsOnly() Option { return func(c *config) { c.resultsOnly = true } }

// PlainHTTP turns TLS off, for gRPC too.
func PlainHTTP() Option { return func(c *config) { c.plain = true } }

// Bindings sets the card's bindings, in order. The default is JSON-RPC, then HTTP+JSON.
func Bindings(bindings ...a2a.TransportProtocol) Option {
	return func(c *config) { c.bindings = bindings }
}

// Versions sets the versions that each binding is offered in, "1.0" (the default)
// or "0.3", in order. With 0.3 alone, an unsigned agent's card has the 0.3 shape,
// and a signing agent's entry is at the card level, since 0.3 can't carry a seal.
func Versions(versions ...a2a.ProtocolVersion) Option {
	return func(c *config) { c.versions = versions }
}

// Clock sets the clock that dates cards, seals and delegations. TLS keeps the real one.
func Clock(now func() time.Time) Option { return func(c *config) { c.now = now } }

// Middleware wraps all that the agent serves over HTTP, the card included. The
// first given is outermost. A request that it answers itself is not counted.
func Middleware(wrap func(http.Handler) http.Handler) Option {
	return func(c *config) { c.middleware = append(c.middleware, wrap) }
}

// WrapHandler wraps the agent's request handler, on every binding. The wrapper sees
// results after they are sealed, and requests after they are counted.
func WrapHandler(wrap func(a2asrv.RequestHandler) a2asrv.RequestHandler) Option {
	return func(c *config) { c.wrappers = append(c.wrappers, wrap) }
}

// GRPCOptions configures the gRPC server, with interceptors, say.
func GRPCOptions(options ...grpc.ServerOption) Option {
	return func(c *config) { c.grpcOptions = append(c.grpcOptions, options...) }
}

// TLS changes the servers' TLS configuration: to ask for client certificates, say,
// or to set NextProtos to "http/1.1" alone.
func TLS(change func(*tls.Config)) Option { return func(c *config) { c.configureTLS = change } }

// WrapListener wraps each of the agent's listeners, below TLS. The card names the
// wrapper's Addr, so a proxy can stand in front of the agent.
func WrapListener(wrap func(net.Listener) net.Listener) Option {
	return func(c *config) { c.wrapListener = wrap }
}
