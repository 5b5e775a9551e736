package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/a2agate/a2agate/trust/sign/proxy"
)

// serveMetrics serves them until ctx ends. In a restart the address may still be the last process's, and is then waited for.
func (f *proxyFlags) serveMetrics(ctx context.Context, p *proxy.Proxy, running *sync.WaitGroup) error {
	if f.metrics == "" {
		return nil
	}
	listener, err := net.Listen("tcp", f.metrics)
	if err != nil && (!errors.Is(err, syscall.EADDRINUSE) || !f.port.Follows()) {
		return usagef("--metrics-listen: %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", p.Metrics())
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second}
	context.AfterFunc(ctx, func() { server.Close() })
	running.Go(func() {
		for ; listener == nil; listener, _ = net.Listen("tcp", f.metrics) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
		f.Logger.Info("serving metrics", "address", listener.Addr().String())
		_ = server.Serve(listener) // which ends when it is closed
	})
	return nil
}
