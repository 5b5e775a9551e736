package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/a2agate/a2agate/trust/sign/proxy/internal/serving"
)

// ServeOption changes how [Proxy.Serve] takes connections.
type ServeOption func(*serving.Server)

// WithMaxConnections caps connections. The default is 10,000. Either is lowered to fit the limit on open files.
func WithMaxConnections(n int) ServeOption {
	return func(s *serving.Server) { s.MaxConnections = max(n, 2) }
}

// WithNotice keeps taking connections for the first part of the drain, while /healthz
// fails, so that a load balancer can turn to another replica.
func WithNotice(notice time.Duration) ServeOption {
	return func(s *serving.Server) { s.Notice = notice }
}

// WithoutReplicas says that no other proxy can take this one's calls. While calls
// from before the drain keep it running, it then takes new ones too.
func WithoutReplicas() ServeOption { return func(s *serving.Server) { s.Alone = true } }

// Serve serves on listener, with TLS unless config is nil, until ctx ends or the listener is
// closed. Then it lets the calls under way go on for up to drain, and closes the proxy. It
// caps connections, and ends the calls of clients that stall, which ServeHTTP alone doesn't.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener, config *tls.Config, drain time.Duration, options ...ServeOption) error {
	server := &serving.Server{Handler: p, HealthPath: healthPath, TLS: config, Logger: p.config.Logger, Drain: drain}
	for _, option := range options {
		option(server)
	}
	deadline, err := server.Serve(ctx, listener)
	// A send whose caller has gone has no connection, but still has a record to write.
	p.refuseMore()
	defer time.AfterFunc(time.Until(deadline), p.end).Stop()
	p.working.Wait()
	return errors.Join(err, p.Close())
}
