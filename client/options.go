package client

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/dial"
	"github.com/a2agate/a2agate/internal/setup"
	"github.com/a2agate/a2agate/internal/wirelog"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// Option configures a Client.
type Option func(*setup.Config)

// Timeouts bound waiting; the caller's context bounds a whole call. A zero field
// means its default.
type Timeouts struct {
	// Connect bounds dialling, and then the TLS handshake: 10 s.
	Connect time.Duration
	// Headers bounds the wait for a read to be answered: 30 s.
	Headers time.Duration
	// Send bounds the wait for a send's answer or first event: 10 minutes. Some
	// agents answer only when the work is done, and giving up leaves the delivery unknown.
	Send time.Duration
	// Silence bounds a gap in a stream, which is then resumed: 1 minute.
	Silence time.Duration
	// Outage bounds following a task whose agent, or its card, can't be reached: 2 minutes.
	Outage time.Duration
	// Grace bounds a send that is under way when its context ends, or the client closes: 10 s.
	Grace time.Duration
}

// AddressGuard keeps a [Scope]'s connections, and downloads, off loopback,
// private, link-local and metadata addresses. It acts after DNS.
type AddressGuard struct {
	// Allow lists ranges that may be reached all the same.
	Allow []netip.Prefix
	// Lookup resolves a host. The default is net.DefaultResolver's.
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// WithLimits bounds what agents may send.
func WithLimits(limits trust.Limits) Option { return func(c *setup.Config) { c.Limits = limits } }

// WithTimeouts sets how long agents may keep the client waiting.
func WithTimeouts(timeouts Timeouts) Option {
	return func(c *setup.Config) { c.Timeouts = binding.Timeouts(timeouts) }
}

// WithRetry sets how hard the client tries. It can't make a failed task or a
// refusal worth another try.
func WithRetry(r retry.Config) Option { return func(c *setup.Config) { c.Retry = r } }

// WithThrottle limits the load on each agent.
func WithThrottle(t Throttle) Option { return func(c *setup.Config) { c.Throttle = setup.Throttle(t) } }

// WithAddressGuard adjusts the guard. Scopes are guarded with or without it.
func WithAddressGuard(g AddressGuard) Option {
	return func(c *setup.Config) { c.Guard = dial.Guard(g) }
}

// WithLogger receives the audit log: one record for each trust decision.
func WithLogger(logger *slog.Logger) Option { return func(c *setup.Config) { c.Logger = logger } }

// WithClock replaces time.Now in trust decisions.
func WithClock(now func() time.Time) Option { return func(c *setup.Config) { c.Now = now } }

// WithSkew sets how far an agent's clock may differ from this one. The default
// is a minute.
func WithSkew(skew time.Duration) Option { return func(c *setup.Config) { c.Skew = skew } }

// WithTransport makes connections with t, such as an http.Client's Transport.
// An *http.Transport is cloned, so that tlsRoots, client certificates and the
// address guard apply to it; any other serves only agents that need none of them.
// For a wrapper, use [WithTransportWrapper].
func WithTransport(t http.RoundTripper) Option { return func(c *setup.Config) { c.Transport = t } }

// WithTransportWrapper puts a RoundTripper of your own, such as one that traces or
// signs, around each HTTP transport that the client makes, the first given outermost.
// The transport has the tlsRoots, client certificate and address guard, so where any of
// those applies, a response that didn't come through it is an error. gRPC isn't wrapped.
func WithTransportWrapper(wrap func(next http.RoundTripper) http.RoundTripper) Option {
	return func(c *setup.Config) { c.Wrappers = append(c.Wrappers, wrap) }
}

// WithWireLog writes each request and reply to w, on every binding, with its headers and
// up to 16 KiB of each body or event. Secrets are removed, and content is not. A reply's
// is marked as unverified, since the gate may yet refuse it. A nil w writes nothing.
func WithWireLog(w io.Writer) Option {
	return func(c *setup.Config) {
		if c.WireLog = nil; w != nil {
			c.WireLog = wirelog.New(w)
		}
	}
}

func validate(c *setup.Config) error {
	l, t, r := c.Limits, c.Timeouts, c.Retry
	size := min(l.CardBytes, l.ReplyBytes, l.TaskBytes)
	count := min(l.JSONDepth, l.ChainLinks, l.CardSignatures, r.Attempts, r.Budget, c.Throttle.Tasks)
	wait := min(t.Connect, t.Headers, t.Send, t.Silence, t.Outage, t.Grace, r.MinWait, r.MaxWait, r.MaxRetryAfter)
	if size < 0 || count < 0 || min(wait, c.Skew, c.Throttle.BreakFor) < 0 || c.Throttle.SendsPerSecond < 0 {
		return errors.New("a limit, timeout or retry setting is negative: leave it zero for its default")
	}
	if c.Now == nil {
		return errors.New("WithClock was given no clock")
	}
	return nil
}
