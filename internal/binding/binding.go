// Package binding carries A2A's operations over a protocol. A binding only
// translates: what to believe, and how to follow a task, is decided above it
// and once for all of them. It imports wire, wirelog, sse, limit, origin, attempt and retry.
package binding

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/internal/wirelog"
)

// Binding is one protocol in one version. It tries again what Endpoint.Retry
// allows. Its errors are the agent's (*wire.Error), the network's
// (*wire.NetworkError), a *limit.Error, or a2a.ErrInvalidAgentResponse.
// Beside an error, an event is what could be read of one: good only for its ids.
type Binding interface {
	// Call runs any operation but the two that stream.
	Call(ctx context.Context, e *Endpoint, r *wire.Request) (wire.Reply, error)
	// Open runs SendStreaming or Subscribe, and returns once the first event
	// has come. The stream lives as long as ctx.
	Open(ctx context.Context, e *Endpoint, r *wire.Request) (a2a.Event, Stream, error)
}

// Stream is the events after the first.
type Stream interface {
	// Next returns io.EOF where the stream ends in good order.
	Next() (a2a.Event, error)
	// Close ends the stream, and must not overlap Next. With finished, the
	// server is about to end it too, so its connection may be kept.
	Close(finished bool)
}

// Provider supplies a binding that isn't built in.
type Provider interface {
	Binding
	Protocol() a2a.TransportProtocol
	Close() error
}

// Version03 is the older of the two versions that bindings speak.
const Version03 a2a.ProtocolVersion = "0.3"

// Endpoint is where and how to call. It doesn't change once it is in use.
type Endpoint struct {
	URL     string
	Version a2a.ProtocolVersion
	// Decoder's Dialect is the binding's to set.
	Decoder    wire.Decoder
	ReplyBytes int64
	// ResumedBytes takes its place, if it is more, for a request that resumes a stream.
	ResumedBytes int64
	Timeouts     Timeouts
	Retry        *attempt.Policy
	// Extensions are asked for, and Activated, unless nil, is told of those that
	// a reply confirms.
	Extensions []string
	Activated  func(uris []string)

	// Network is shared by all endpoints that connect alike.
	Network *Network
	// Prepare, unless nil, returns a copy of a request with the caller's
	// credentials and headers. It runs for each attempt.
	Prepare func(*http.Request) (*http.Request, error)
	// Attempt, unless nil, is told when an attempt starts and how it ends.
	Attempt func(context.Context, wire.Op) (context.Context, func(status int, err error))
}

// For returns the endpoint as it applies to one request.
func (e *Endpoint) For(r *wire.Request) *Endpoint {
	if !r.Resumes || e.ResumedBytes <= e.ReplyBytes {
		return e
	}
	resumed := *e
	resumed.ReplyBytes = e.ResumedBytes
	return &resumed
}

// Network is a way to connect: its trust roots, client certificate and address
// guard.
type Network struct {
	HTTP http.RoundTripper
	// TLS and Dial are for a binding with connections of its own.
	TLS  *tls.Config
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Proxy, unless nil, is as an http.Transport's. A guarded network has none.
	Proxy func(*http.Request) (*url.URL, error)
	// Log, unless nil, shows each exchange. HTTP writes to it already.
	Log *wirelog.Log
}

// Timeouts are client.Timeouts, which says what each one bounds.
type Timeouts struct{ Connect, Headers, Send, Silence, Outage, Grace time.Duration }

// WithDefaults fills the zero fields.
func (t Timeouts) WithDefaults() Timeouts {
	return Timeouts{
		Connect: cmp.Or(t.Connect, 10*time.Second),
		Headers: cmp.Or(t.Headers, 30*time.Second),
		Send:    cmp.Or(t.Send, 10*time.Minute),
		Silence: cmp.Or(t.Silence, time.Minute),
		Outage:  cmp.Or(t.Outage, 2*time.Minute),
		Grace:   cmp.Or(t.Grace, 10*time.Second),
	}
}

// Patience returns how long op's answer or first event may take.
func (t Timeouts) Patience(op wire.Op) limit.Timeout {
	if KindOf(op) == attempt.Send {
		return limit.Timeout{Option: "Timeouts.Send", After: t.Send}
	}
	return limit.Timeout{Option: "Timeouts.Headers", After: t.Headers}
}

// Gap returns how long a stream may be silent.
func (t Timeouts) Gap() limit.Timeout {
	return limit.Timeout{Option: "Timeouts.Silence", After: t.Silence}
}

// Connecting names the option in an error that is a timeout of a connection's own.
func (t Timeouts) Connecting(ctx context.Context, err error) error {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() && ctx.Err() == nil {
		return &limit.Timeout{Option: "Timeouts.Connect", After: t.Connect, Err: errors.New(err.Error())}
	}
	return err
}

// KindOf says how op may be retried. Creating a push config is safe to repeat
// because the client always chooses its id.
func KindOf(op wire.Op) attempt.Kind {
	switch op {
	case wire.Send, wire.SendStreaming:
		return attempt.Send
	case wire.Subscribe:
		return attempt.Subscribe
	}
	return attempt.Read
}

// The extensions header has a name in each version, and a server ignores the
// wrong one silently.
var extensionHeaders = [...]string{"A2a-Extensions", "X-A2a-Extensions"}

// Header returns the service parameters that every request carries.
func (e *Endpoint) Header() http.Header {
	h := http.Header{"A2a-Version": {string(e.Version)}}
	if len(e.Extensions) > 0 {
		for _, name := range extensionHeaders {
			h[name] = slices.Clone(e.Extensions) // a field each, since a2a-go's server splits no list
		}
	}
	return h
}

// Confirm passes on the extensions that a reply's header names.
func (e *Endpoint) Confirm(h http.Header) {
	if e.Activated == nil {
		return
	}
	for _, name := range extensionHeaders {
		if values := h[name]; len(values) > 0 {
			e.Activated(strings.Fields(strings.ReplaceAll(strings.Join(values, " "), ",", " ")))
			return
		}
	}
}
