package grpc

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/retry"
)

// These are net/http's, give or take. Fixed windows also spare the pings with
// which grpc-go would measure the link.
const (
	idleTimeout    = 90 * time.Second
	streamWindow   = 4 << 20
	connWindow     = 16 << 20
	maxHeaderBytes = 1 << 20
)

// configure makes the grpc-go client, which dials on its first call.
func (c *conn) configure(e *binding.Endpoint, origin string) error {
	scheme, address, _ := strings.Cut(origin, "://")
	security := insecure.NewCredentials()
	if scheme == "https" {
		config := e.Network.TLS.Clone()
		config.NextProtos = nil
		security = handshaker{credentials.NewTLS(config), c}
	}
	// grpc-go gives a connection the longer of these two to come up.
	connect := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 2 * e.Timeouts.Connect}
	connect.Backoff.BaseDelay = e.Timeouts.Connect
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(security), grpc.WithConnectParams(connect), grpc.WithIdleTimeout(idleTimeout),
		grpc.WithDisableRetry(), grpc.WithDisableServiceConfig(), grpc.WithStatsHandler(tracker{}),
		grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(connWindow), grpc.WithMaxHeaderListSize(maxHeaderBytes),
	}
	viaProxy, err := proxied(e.Network, address)
	if err != nil {
		return err
	}
	if !viaProxy { // a dialer turns grpc-go's proxying off
		options = append(options, grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			if due, ok := ctx.Deadline(); ok {
				c.due.Store(&due)
			}
			raw, err := e.Network.Dial(ctx, "tcp", address)
			return raw, c.note(err)
		}))
	}
	// passthrough leaves the name to the dialer, so that the guard sees the host.
	c.ClientConn, err = grpc.NewClient((&url.URL{Scheme: "passthrough", Path: "/" + address}).String(), options...)
	return err
}

var errProxy = errors.New("the transport names a proxy, and gRPC can use only the one in HTTPS_PROXY: " +
	"set that to the same, or use another binding")

// proxied reports whether HTTP would reach address through a proxy. grpc-go knows
// only the environment's, and another must not be bypassed in silence.
func proxied(n *binding.Network, address string) (bool, error) {
	if n.Proxy == nil { // as under the guard
		return false, nil
	}
	req := &http.Request{URL: &url.URL{Scheme: "https", Host: address}}
	wanted, err := n.Proxy(req)
	if err != nil || wanted == nil {
		return false, err
	}
	if known, err := http.ProxyFromEnvironment(req); err != nil || known == nil || known.Host != wanted.Host {
		return false, errProxy
	}
	return true, nil
}

// note keeps an error that grpc-go would flatten into text. Its type says whether
// the server failed to prove its identity, or the guard refused its address.
func (c *conn) note(err error) error {
	if err != nil {
		c.failure.Store(&err)
	}
	return err
}

// whyNot returns the reason that there is no connection.
func (c *conn) whyNot(otherwise error) error {
	if err := c.failure.Load(); err != nil {
		return *err
	}
	if due := c.due.Load(); due != nil && !time.Now().Before(*due) { // the server never began HTTP/2
		return os.ErrDeadlineExceeded
	}
	return otherwise
}

type handshaker struct {
	credentials.TransportCredentials
	conn *conn
}

func (h handshaker) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secure, info, err := h.TransportCredentials.ClientHandshake(ctx, authority, raw)
	if err != nil {
		return nil, nil, h.conn.note(err)
	}
	return alerted{secure, h.conn}, info, nil
}

func (h handshaker) Clone() credentials.TransportCredentials {
	return handshaker{h.TransportCredentials.Clone(), h.conn}
}

// alerted notes a refused client certificate, which TLS 1.3 reports only after
// the handshake.
type alerted struct {
	net.Conn
	conn *conn
}

func (a alerted) Read(p []byte) (int, error) {
	n, err := a.Conn.Read(p)
	if err != nil && retry.Terminal(err) {
		return n, a.conn.note(err)
	}
	return n, err
}
