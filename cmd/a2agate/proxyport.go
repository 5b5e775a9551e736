package main

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/spf13/pflag"

	"github.com/a2agate/a2agate/internal/handover"
	"github.com/a2agate/a2agate/trust/sign/proxy"
)

// proxyPort is how a proxy gets its port, and how it gives it up.
type proxyPort struct {
	listen         string
	drain, notice  time.Duration
	maxConnections int
	alone          bool // it has no replicas

	port *handover.Port
}

func (f *proxyPort) addPortFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.listen, "listen", "localhost:8080", "the `address` to listen on, unless systemd passes a socket")
	flags.DurationVar(&f.drain, "drain", 25*time.Second, "how long calls may go on after SIGTERM")
	flags.DurationVar(&f.notice, "notice", 0, "how long after SIGTERM to go on listening, with health failing (default: a fifth of --drain)")
	flags.IntVar(&f.maxConnections, "max-connections", 0, "the most connections from clients (default: 10000, or as ulimit -n allows)")
}

// readPortFlags returns the host that is listened on.
func (f *proxyPort) readPortFlags(flags *pflag.FlagSet) (host string, _ error) {
	if !flags.Changed("notice") {
		f.notice = f.drain / 5
	} else if f.notice != 0 && f.notice >= f.drain {
		return "", usagef("expected --notice to be shorter than --drain, of which it is the first part: found %v and %v", f.notice, f.drain)
	}
	if f.maxConnections < 0 || f.maxConnections == 1 {
		return "", usagef("expected --max-connections to be 2 or more, found %d", f.maxConnections)
	}
	passed, err := activation.Listeners()
	if err != nil {
		return "", usagef("the socket from systemd: %w", err)
	}
	if len(passed) > 0 {
		if _, ok := passed[0].(*net.TCPListener); !ok || len(passed) > 1 {
			return "", usagef("expected systemd to pass one TCP socket: give its unit one ListenStream= with a port")
		}
		f.port, f.listen = &handover.Port{Listener: passed[0]}, passed[0].Addr().String()
	}
	if host, _, err = net.SplitHostPort(f.listen); err != nil {
		return "", usagef("--listen: %w", err)
	}
	return host, nil
}

func (f *proxyPort) openPort(service string, logger *slog.Logger) (err error) {
	if f.port == nil {
		f.port, err = handover.Listen(f.listen, service, logger)
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return usagef("--listen: %w: to take over from a proxy, run as its user with the same --upstream, --url and --store", err)
	} else if err != nil {
		return usagef("--listen: %w", err)
	}
	return nil
}

// serve waits for the port, serves until a signal ends ctx, and closes p.
func (f *proxyPort) serve(ctx context.Context, p *proxy.Proxy, secure *tls.Config) error {
	if f.port.Await(ctx) != nil {
		return p.Close() // it was stopped while it stood by
	}
	// The port is released before the drain begins, so that health never fails while a successor is ready.
	serving, drain := context.WithCancel(context.WithoutCancel(ctx))
	defer drain()
	defer context.AfterFunc(ctx, func() {
		if f.port.Release(); strings.Contains(context.Cause(ctx).Error(), os.Interrupt.String()) {
			f.port.Listener.Close() // Ctrl-C gives no notice
		}
		drain()
	})()
	options := []proxy.ServeOption{proxy.WithNotice(f.notice)}
	if f.maxConnections > 0 {
		options = append(options, proxy.WithMaxConnections(f.maxConnections))
	}
	if f.alone {
		options = append(options, proxy.WithoutReplicas())
	}
	return p.Serve(serving, f.port.Listener, secure, f.drain, options...)
}
