package grpc_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/a2agate/a2agate/client"
	a2agrpc "github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/dial"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// dialer counts connections, and refuses the first few.
func dialer(dials *atomic.Int32, refused int32) client.Option {
	return client.WithTransport(&http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if dials.Add(1) <= refused {
			return nil, &net.OpError{Op: "dial", Err: errors.New("refused")}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}})
}

func TestEachAttemptDialsAgainWithoutGRPCsBackoff(t *testing.T) {
	var dials atomic.Int32
	server := script(t, echo)
	agent := server.agent(t, dialer(&dials, 2*attempts-1))
	if _, err := agent.Run(t.Context(), client.Text("hi")); !client.SafeToFailOver(err) || dials.Load() != attempts {
		t.Fatalf("after %d dials got %v, want a send that provably never left", dials.Load(), err)
	}
	must(agent.Run(t.Context(), client.Text("hi")))
	equal(t, server.calls.Load(), 1)
}

func TestCallsShareAConnection(t *testing.T) {
	server := script(t, echo)
	agent := server.agent(t)
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() { must(agent.Run(t.Context(), client.Text("hi"))) })
	}
	group.Wait()
	must(agent.Run(t.Context(), client.Text("hi"), client.WithHeader("X-Call", "1")))
	equal(t, server.conns.Load(), 1)
}

func TestLongStreamsDoNotQueueAtAServersLimitAndEndWithTheClient(t *testing.T) {
	const streams = 150
	var ended sync.WaitGroup
	ended.Add(streams)
	server := script(t, func(x exchange) error {
		defer ended.Done()
		check(t, x.SendMsg(event(working())))
		return x.stall()
	}, grpc.MaxConcurrentStreams(100))
	at := "http://" + server.Addr().String()
	c := newClient(t, must(trust.NewPolicy(trust.Entry{URL: at, Verify: trust.VerifyTransport})))
	agent := must(c.Agent(t.Context(), at, cardAt(at, "1.0")))
	for range streams {
		defer must(agent.Start(t.Context(), client.Text("hi"))).Close()
	}
	equal(t, server.conns.Load(), 2)
	check(t, c.Close())
	ended.Wait()
	_, err := agent.Get(t.Context(), "t1")
	wantError(t, err, client.ErrClosed)
}

func TestOneOptionServesSeveralClients(t *testing.T) {
	vendor, option := start(t, onGRPC()), a2agrpc.Option()
	first, second := must(client.New(vendor.Policy(), option)), must(client.New(vendor.Policy(), option))
	defer second.Close()
	check(t, first.Close())
	equal(t, must(must(second.Agent(t.Context(), vendor.URL)).Run(t.Context(), client.Text("hi"))).Text(), "hi")
}

func TestAServerThatCannotProveItsIdentityIsNotTriedAgain(t *testing.T) {
	vendor := start(t, onGRPC(), agenttest.Unsigned())
	entry := vendor.Entry()
	entry.TLSRoots = start(t).Entry().TLSRoots
	var dials atomic.Int32
	agent := must(newClient(t, must(trust.NewPolicy(entry)), dialer(&dials, 0)).Agent(t.Context(), vendor.URL,
		client.WithCard(vendor.CardJSON())))
	_, err := agent.Get(t.Context(), "t1")
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok || dials.Load() != 1 {
		t.Errorf("after %d dials, got %v", dials.Load(), err)
	}
}

func TestAStalledHandshakeNamesItsTimeout(t *testing.T) {
	mute := must(net.Listen("tcp", "127.0.0.1:0"))
	defer mute.Close()
	for _, scheme := range []string{"https://", "http://"} {
		at := scheme + mute.Addr().String()
		c := newClient(t, must(trust.NewPolicy(trust.Entry{URL: at, Verify: trust.VerifyTransport})),
			client.WithTimeouts(client.Timeouts{Connect: 10 * time.Millisecond}))
		_, err := must(c.Agent(t.Context(), at, cardAt(at, "1.0"))).Run(t.Context(), client.Text("hi"))
		if wantError(t, err, trust.LimitExceeded); !strings.Contains(err.Error(), "Timeouts.Connect") || !client.SafeToFailOver(err) {
			t.Errorf("%s: got %v", scheme, err)
		}
	}
}

func TestTheGuardSeesTheHostAndNoProxyHidesIt(t *testing.T) {
	server, proxy := script(t, echo), script(t, echo)
	_, port, _ := net.SplitHostPort(server.Addr().String())
	at := "http://agent.test:" + port
	policy := must(trust.NewPolicy(trust.Entry{URL: at, Verify: trust.VerifyTransport, AllowPlaintext: true}))
	viaProxy := client.WithTransport(&http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Addr().String()})})
	run := func(allow ...netip.Prefix) error {
		guard := client.AddressGuard{Allow: allow, Lookup: func(_ context.Context, _, host string) ([]netip.Addr, error) {
			equal(t, host, "agent.test")
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		}}
		scope := newClient(t, nil, client.WithAddressGuard(guard), viaProxy).NewScope("customer", policy)
		_, err := must(scope.Agent(t.Context(), at, cardAt(at, "1.0"))).Run(t.Context(), client.Text("hi"))
		return err
	}
	if err := run(); !errors.As(err, new(*dial.BlockedError)) || server.conns.Load() != 0 {
		t.Errorf("after %d connections, got %v", server.conns.Load(), err)
	}
	check(t, run(netip.MustParsePrefix("127.0.0.1/32")))
	equal(t, proxy.conns.Load(), 0)

	// Outside a scope, a proxy that gRPC can't use is not bypassed.
	if _, err := server.agent(t, viaProxy).Run(t.Context(), client.Text("hi")); err == nil || !strings.Contains(err.Error(), "HTTPS_PROXY") {
		t.Errorf("got %v", err)
	}
}

func TestTheEnvironmentsProxyIsUsedOutsideAScope(t *testing.T) {
	server := script(t, echo)
	go func() {
		in := must(httpsProxy.Accept())
		defer in.Close()
		req := must(http.ReadRequest(bufio.NewReader(in)))
		equal(t, req.Method+" "+req.Host, "CONNECT agent.test:80")
		out := must(net.Dial("tcp", server.Addr().String()))
		defer out.Close()
		must(io.WriteString(in, "HTTP/1.1 200 OK\r\n\r\n"))
		go io.Copy(in, out)     //nolint:errcheck // it ends when either side closes
		_, _ = io.Copy(out, in) // likewise
	}()
	const at = "http://agent.test"
	c := newClient(t, must(trust.NewPolicy(trust.Entry{URL: at, Verify: trust.VerifyTransport, AllowPlaintext: true})))
	equal(t, must(must(c.Agent(t.Context(), at, cardAt(at, "1.0"))).Run(t.Context(), client.Text("hi"))).Text(), "hi")
}

func TestARefusedClientCertificateIsReportedAsSuch(t *testing.T) {
	vendor := start(t, onGRPC(), agenttest.Unsigned(), agenttest.TLS(func(c *tls.Config) { c.ClientAuth = tls.RequireAnyClientCert }))
	patient := client.WithRetry(retry.Config{Attempts: 50, MinWait: time.Millisecond,
		MaxWait: time.Millisecond}) // a reset may overtake the alert
	_, err := connect(t, vendor, []client.Option{patient}, client.WithCard(vendor.CardJSON())).Run(t.Context(), client.Text("hi"))
	if !retry.Terminal(err) || !strings.Contains(err.Error(), "certificate required") || !client.SafeToFailOver(err) {
		t.Errorf("got %v", err)
	}
}
