package client

import (
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/dial"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// Option configures a Client.
type Option func(*config)

// Timeouts bound waiting; the caller's context bounds a whole call. A zero field
// means its default:
//
//	Connect  10 s    dialling, and then the TLS handshake
//	Headers  30 s    the answer to a read
//	Send     10 min  the answer to a send, or its first event
//	Silence  1 min   a gap in a stream, which is then resumed
//	Outage   2 min   following a task whose agent can't be reached
//	Grace    10 s    a send that is under way when its context ends, or the client closes
type Timeouts = binding.Timeouts

// AddressGuard keeps a [Scope]'s connections, and downloads, off loopback,
// private, link-local and metadata addresses. It acts after DNS. Its Allow field
// ([]netip.Prefix) lists ranges that may be reached all the same, and its Lookup
// field replaces net.DefaultResolver.LookupNetIP.
type AddressGuard = dial.Guard

// WithLimits bounds what agents may send.
func WithLimits(limits trust.Limits) Option { return func(c *config) { c.limits = limits } }

// WithTimeouts sets how long agents may keep the client waiting.
func WithTimeouts(timeouts Timeouts) Option { return func(c *config) { c.timeouts = timeouts } }

// WithRetry sets how hard the client tries. It can't make a failed task or a
// refusal worth another try.
func WithRetry(r retry.Config) Option { return func(c *config) { c.retry = r } }

// WithThrottle limits the load on each agent.
func WithThrottle(t Throttle) Option { return func(c *config) { c.throttle = t } }

// WithAddressGuard adjusts the guard. Scopes are guarded with or without it.
func WithAddressGuard(g AddressGuard) Option { return func(c *config) { c.guard = g } }

// WithLogger receives the audit log: one record for each trust decision.
func WithLogger(logger *slog.Logger) Option { return func(c *config) { c.logger = logger } }

// WithClock replaces time.Now in trust decisions.
func WithClock(now func() time.Time) Option { return func(c *config) { c.now = now } }

// WithSkew sets how far an agent's clock may differ from this one. The default
// is a minute.
func WithSkew(skew time.Duration) Option { return func(c *config) { c.skew = skew } }

// WithTransport makes connections with t, such as an http.Client's Transport.
// An *http.Transport is cloned, so that tlsRoots, client certificates and the
// address guard apply to it; any other serves only agents that need none of them.
func WithTransport(t http.RoundTripper) Option { return func(c *config) { c.transport = t } }

// WithProvider adds a binding. Use the option of package client/grpc.
func WithProvider(p binding.Provider) Option {
	return func(c *config) { c.providers = append(c.providers, p) }
}

// WithObserver adds telemetry. Use the option of package client/otel.
func WithObserver(o observe.Observer) Option { return func(c *config) { c.observer = o } }

func (c *config) check() error {
	l, t, r := c.limits, c.timeouts, c.retry
	if min(l.CardBytes, l.ReplyBytes, l.TaskBytes) < 0 || min(l.JSONDepth, l.ChainLinks, l.CardSignatures, r.Attempts, r.Budget, c.throttle.Tasks) < 0 ||
		min(t.Connect, t.Headers, t.Send, t.Silence, t.Outage, t.Grace, r.MinWait, r.MaxWait, r.MaxRetryAfter, c.skew, c.throttle.BreakFor) < 0 || c.throttle.SendsPerSecond < 0 {
		return errors.New("a limit, timeout or retry setting is negative: leave it zero for its default")
	}
	if c.now == nil {
		return errors.New("WithClock was given no clock")
	}
	return nil
}
