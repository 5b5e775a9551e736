package faults

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"sync"
)

// Proxy stands in front of one or more listeners. It is safe for concurrent use.
type Proxy struct {
	plan Plan
	// lifetime ends the requests that are held, which no client waits for.
	lifetime context.Context
	stop     context.CancelFunc

	mu      sync.Mutex
	fronts  []*front
	tls     *tls.Config
	roots   *x509.CertPool
	counts  Counts
	changed chan struct{} // closed, and replaced, when a connection or request ends
}

// Counts is what a proxy has seen.
type Counts struct {
	Requests int
	// Faults counts those that struck: a client may leave before one is due.
	Faults map[Kind]int
	// OpenRequests and OpenConnections are the clients', now.
	OpenRequests, OpenConnections int
	// Held counts the late and doubled requests that the agent has yet to answer.
	Held int
}

// New returns a proxy that follows plan. The caller must close it.
func New(plan Plan) *Proxy {
	p := &Proxy{plan: plan, counts: Counts{Faults: map[Kind]int{}}, roots: x509.NewCertPool(), changed: make(chan struct{})}
	p.lifetime, p.stop = context.WithCancel(context.Background())
	return p
}

// Front starts forwarding a new loopback port to server. It returns server under
// that port's address, as agenttest.WrapListener wants, and panics if it can't listen.
func (p *Proxy) Front(server net.Listener) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(fmt.Sprintf("faults: %v", err))
	}
	f := &front{Listener: listener, proxy: p, target: server.Addr().String(), stopped: make(chan struct{})}
	var http2, all http.Protocols
	http2.SetHTTP2(true)
	http2.SetUnencryptedHTTP2(true)
	all = http2
	all.SetHTTP1(true)
	f.http1 = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: p.roots}, DisableCompression: true, MaxIdleConnsPerHost: 256}
	f.http2 = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: p.roots}, DisableCompression: true, Protocols: &http2}
	f.server = &http.Server{
		Handler: f, Protocols: &all, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
	}
	p.update(func(*Counts) { p.fronts = append(p.fronts, f) })
	go func() {
		defer close(f.stopped)
		_ = f.server.Serve(f) // it ends only when closed
	}()
	return renamed{server, listener.Addr()}
}

// ShareTLS has the proxy speak TLS with a server's own certificate, and trust
// that certificate in turn, as agenttest.TLS wants. Call it for each server
// before the first connection.
func (p *Proxy) ShareTLS(server *tls.Config) {
	leaf, err := x509.ParseCertificate(server.Certificates[0].Certificate[0])
	if err != nil {
		panic(fmt.Sprintf("faults: %v", err))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.roots.AddCert(leaf)
	p.tls = server.Clone()
}

// Counts returns what the proxy has seen so far.
func (p *Proxy) Counts() Counts {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := p.counts
	counts.Faults = maps.Clone(counts.Faults)
	return counts
}

// Await returns the counts once they meet a condition on what is open, or as they
// are when ctx ends.
func (p *Proxy) Await(ctx context.Context, met func(Counts) bool) Counts {
	for {
		p.mu.Lock()
		changed := p.changed
		p.mu.Unlock()
		if counts := p.Counts(); met(counts) || ctx.Err() != nil {
			return counts
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Close ends every connection, and drops the requests that are held.
func (p *Proxy) Close() {
	p.stop()
	p.mu.Lock()
	fronts := p.fronts
	p.mu.Unlock()
	for _, f := range fronts {
		f.server.Close()
		<-f.stopped
	}
	p.Await(context.Background(), func(c Counts) bool { return c.OpenRequests+c.Held == 0 })
	for _, f := range fronts {
		f.http1.CloseIdleConnections()
		f.http2.CloseIdleConnections()
	}
}

func (p *Proxy) update(change func(*Counts)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.counts)
	close(p.changed)
	p.changed = make(chan struct{})
}

type renamed struct {
	net.Listener
	addr net.Addr
}

func (r renamed) Addr() net.Addr { return r.addr }

// front is one of the proxy's ports.
type front struct {
	net.Listener
	proxy        *Proxy
	target       string
	server       *http.Server
	http1, http2 *http.Transport
	stopped      chan struct{}
}

func (f *front) Accept() (net.Conn, error) {
	accepted, err := f.Listener.Accept()
	if err != nil {
		return nil, err
	}
	var config *tls.Config
	f.proxy.update(func(c *Counts) { c.OpenConnections, config = c.OpenConnections+1, f.proxy.tls })
	c := &conn{accepted.(*net.TCPConn), sync.OnceFunc(func() { f.proxy.update(func(c *Counts) { c.OpenConnections-- }) })}
	if config != nil {
		return tls.Server(c, config), nil
	}
	return c, nil
}

type connKey struct{}

type conn struct {
	*net.TCPConn
	closed func()
}

func (c *conn) Close() error {
	defer c.closed()
	return c.TCPConn.Close()
}

// sever sends a TCP reset on the connection of a request.
func sever(r *http.Request) {
	c := r.Context().Value(connKey{})
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	_ = c.(*conn).SetLinger(0) // it fails only on a connection that has gone already
	c.(*conn).Close()
}
