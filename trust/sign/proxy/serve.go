package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
)

// Serve serves on listener, with TLS unless config is nil, until ctx ends. Then
// it takes no more connections, lets the calls under way go on for up to drain,
// and closes the proxy.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener, config *tls.Config, drain time.Duration) error {
	server := &http.Server{
		Handler: p, TLSConfig: config, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(p.config.Logger.Handler(), slog.LevelWarn),
	}
	stopped := make(chan error, 1)
	go func() {
		if config == nil {
			stopped <- server.Serve(listener)
		} else {
			stopped <- server.ServeTLS(listener, "", "")
		}
	}()
	select {
	case err := <-stopped:
		return errors.Join(err, server.Close(), p.Close())
	case <-ctx.Done():
	}

	p.config.Logger.Info("draining", "for", drain)
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain)
	defer cancel()
	if server.Shutdown(deadline) != nil {
		p.config.Logger.Warn("closing the calls that outlasted the drain")
		server.Close()
	}
	<-stopped
	// A send whose caller has gone has no connection, but still has a record to write.
	p.refuseMore()
	defer context.AfterFunc(deadline, p.end)()
	p.working.Wait()
	return p.Close()
}
