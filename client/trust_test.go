package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

func vendorOf(t *testing.T, options ...agenttest.Option) *agenttest.Agent {
	vendor := agenttest.Start(options...)
	t.Cleanup(vendor.Close)
	return vendor
}

func TestARefusalSticksWithNoFurtherRequest(t *testing.T) {
	vendor := vendorOf(t, agenttest.Misbehave(agenttest.TamperedArtifact))
	c := newClient(t, vendor.Policy())
	_, err := admit(t, c, vendor.URL).Run(t.Context(), client.Text("hi"))
	failure, ok := errors.AsType[*client.TaskError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	ctx, handle, again := t.Context(), failure.Task, admit(t, c, vendor.URL)
	outcome := func(s task.Snapshot, err error) error {
		if s.State() != task.StateFailed || s.Result() != nil || s.Unverified().Artifacts != nil {
			t.Errorf("the task is %v, or shows its content", s.State())
		}
		return errors.Join(err, s.Err())
	}
	last := func(_ any, err error) error { return err }
	for way, err := range map[string]error{
		"run":         err,
		"wait":        last(handle.Wait(ctx)),
		"reply":       handle.Reply(ctx, client.Text("again")),
		"cancel":      outcome(handle.Cancel(ctx)),
		"get":         outcome(again.Get(ctx, handle.ID())),
		"join":        last(again.Join(handle.ID()).Wait(ctx)),
		"continue":    last(again.Run(ctx, &a2a.Message{TaskID: handle.ID(), Parts: client.Text("again").Parts})),
		"push config": last(again.GetPushConfig(ctx, handle.ID(), "x")),
	} {
		if !errors.Is(err, trust.DigestMismatch) || client.SafeToFailOver(err) {
			t.Errorf("%s: got %v", way, err)
		}
	}
	if n := vendor.Requests(); n != 2 || vendor.Requests(agenttest.Stream) != 1 {
		t.Errorf("the agent saw %v, want the card's fetch and one send", vendor.RequestCounts())
	}
}

func TestAReplacedPolicyJudgesARunningTask(t *testing.T) {
	vendor := vendorOf(t)
	revoked, lowered := vendor.Entry(), vendor.Entry()
	revoked.Revoked = []string{vendor.Fingerprint()}
	lowered.Verify, lowered.Roots, lowered.Issuers = trust.VerifyCard, nil, nil
	for want, policy := range map[error]*trust.Policy{
		trust.KeyRevoked:      policyOf(t, revoked),
		trust.AssuranceTooLow: policyOf(t, lowered),
		trust.AgentUnknown:    nil,
	} {
		c := newClient(t, vendor.Policy())
		handle, err := admit(t, c, vendor.URL).Start(t.Context(), client.Text("hold"))
		if err != nil {
			t.Fatal(err)
		}
		c.SetPolicy(policy)
		vendor.Release(handle.ID())
		if done, err := handle.Wait(t.Context()); done != nil || !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestACardPastItsWindowIsFetchedBeforeTheNextSendAndVerdict(t *testing.T) {
	var ahead atomic.Int64
	now := func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	vendor := vendorOf(t, agenttest.Clock(now))
	agent := admit(t, newClient(t, vendor.Policy(), client.WithClock(now)), vendor.URL)
	ahead.Add(int64(6 * time.Minute))
	handle, err := agent.Start(t.Context(), client.Text("hold"))
	if n := vendor.Requests(agenttest.FetchCard); err != nil || n != 2 {
		t.Fatalf("got %v after %d fetches", err, n)
	}
	ahead.Add(int64(6 * time.Minute))
	vendor.Release(handle.ID())
	if _, err := handle.Wait(t.Context()); err != nil || vendor.Requests(agenttest.FetchCard) != 3 {
		t.Errorf("got %v after %v", err, vendor.RequestCounts())
	}
}

func TestAnIntegerThatADoubleWouldChangeIsSentOnlyToAnAgentThatDoesNotSign(t *testing.T) {
	message := client.Data(map[string]any{"order": []int64{1, 1<<53 + 1}})
	vendor := vendorOf(t)
	_, err := admit(t, newClient(t, vendor.Policy()), vendor.URL).Run(t.Context(), message)
	if err == nil || !strings.Contains(err.Error(), "data.order[1]") || vendor.Requests(agenttest.Stream) > 0 {
		t.Errorf("got %v, want the integer's path and no send", err)
	}
	if _, err := script(t, pollingCard, result("[1,9007199254740993]", taskEvent("COMPLETED"))).agent().Run(t.Context(), message); err != nil {
		t.Error(err)
	}
}

func TestChooseGoesByAdmittedCardsAndKeepsTheAssurance(t *testing.T) {
	skills := agenttest.Card(func(card *a2a.AgentCard) {
		card.DefaultInputModes, card.DefaultOutputModes = []string{"text"}, []string{"text/plain"}
		card.Skills = []a2a.AgentSkill{{ID: "draw", Name: "Draw", Tags: []string{"Art"}, OutputModes: []string{"image/*"}}}
	})
	signing, plain, other := vendorOf(t, skills), vendorOf(t, skills, agenttest.Unsigned()), vendorOf(t)
	c := newClient(t, signing.Policy(plain, other))
	agents := []*client.Agent{admit(t, c, other.URL), admit(t, c, plain.URL), admit(t, c, signing.URL)}
	for need, want := range map[client.Need]string{
		{Skill: "draw"}: plain.URL + signing.URL,
		{Skill: "art", Input: "text/markdown; charset=utf-8", Output: "image/png"}: plain.URL + signing.URL,
		{Skill: "draw", Assurance: trust.VerifyArtifacts}:                          signing.URL,
		{Skill: "draw", Output: "text/plain"}:                                      "",
	} {
		chosen, err := client.Choose(t.Context(), need, agents...)
		var got string
		for _, a := range chosen {
			got += a.URL()
		}
		if got != want || (want == "") != errors.Is(err, client.ErrNoAgent) {
			t.Errorf("%+v: got %q, %v; want %q", need, got, err, want)
		}
	}
	_, err := agents[1].Run(t.Context(), client.Text("hi"), client.Require(trust.VerifyArtifacts), client.Require(trust.VerifyTransport))
	if !errors.Is(err, trust.AssuranceTooLow) || !client.SafeToFailOver(err) || plain.Requests(agenttest.Stream) > 0 {
		t.Errorf("got %v, want a refusal before any send", err)
	}
}

func TestAScopeReachesOnlyPublicAddresses(t *testing.T) {
	for address, blocked := range map[string]bool{
		"127.0.0.1": true, "10.1.2.3": true, "172.16.0.1": true, "192.168.1.1": true, "169.254.169.254": true, "100.100.100.200": true,
		"168.63.129.16": true, "0.0.0.0": true, "::1": true, "fd00:ec2::254": true, "fe80::1%eth0": true, "::ffff:10.0.0.1": true,
		"64:ff9b::a00:1": true, "224.0.0.1": true, "203.0.113.7": false, "2001:db8::7": false, "10.9.0.1": false,
	} {
		// Whatever the guard lets through, the dialer connects to the script.
		s := script(t, pollingCard)
		var dialled string
		s.Transport.DialContext = func(ctx context.Context, network, to string) (net.Conn, error) {
			dialled = to
			return s.Dial(ctx, network, to)
		}
		c := newClient(t, nil, client.WithTransport(s.Transport), client.WithAddressGuard(client.AddressGuard{
			Allow: []netip.Prefix{netip.MustParsePrefix("10.9.0.0/16")},
			Lookup: func(context.Context, string, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr(address)}, nil
			},
		}))
		scope := c.NewScope("customer", policyOf(t, trust.Entry{URL: scriptedURL, Verify: trust.VerifyTransport, AllowPlaintext: true}))
		_, err := scope.Agent(t.Context(), scriptedURL)
		if blocked && (err == nil || !strings.Contains(err.Error(), "expected a public address") || dialled != "") ||
			!blocked && (err != nil || dialled != net.JoinHostPort(address, "80")) {
			t.Errorf("%s: got %v, having dialled %q", address, err, dialled)
		}
	}
}

func TestATransportThatCannotBeGuardedIsRefused(t *testing.T) {
	c := newClient(t, nil, client.WithTransport(http.NewFileTransport(http.Dir(t.TempDir()))))
	_, err := c.NewScope("customer", policyOf(t,
		trust.Entry{URL: "https://agent.example", Verify: trust.VerifyTransport})).Agent(t.Context(), "https://agent.example")
	if err == nil || !strings.Contains(err.Error(), "*http.Transport") {
		t.Errorf("got %v", err)
	}
}

func TestCardsAndRefusalsNeverCrossScopes(t *testing.T) {
	vendor := vendorOf(t)
	c := newClient(t, nil, client.WithAddressGuard(client.AddressGuard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}))
	strict := vendor.Entry()
	strict.Revoked = []string{vendor.Fingerprint()}
	_, err := admit(t, c.NewScope("a", policyOf(t, strict)), vendor.URL).Run(t.Context(), client.Text("hi"))
	failure, ok := errors.AsType[*client.TaskError](err)
	if !ok || !errors.Is(err, trust.KeyRevoked) {
		t.Fatalf("got %v", err)
	}
	for scope, want := range map[string]task.State{"a": task.StateFailed, "b": task.StateCompleted, "c": task.StateCompleted} {
		if s, err := admit(t, c.NewScope(scope, vendor.Policy()), vendor.URL).Get(t.Context(), failure.Task.ID()); err != nil ||
			s.State() != want {
			t.Errorf("scope %s: the task is %v (%v), want %v", scope, s.State(), err, want)
		}
	}
	if n := vendor.Requests(agenttest.FetchCard); n != 4 {
		t.Errorf("the card was fetched %d times, want once for each scope and entry", n)
	}
	if _, err := c.Agent(t.Context(), vendor.URL); !errors.Is(err, trust.AgentUnknown) {
		t.Errorf("outside the scopes, got %v", err)
	}
}

type countingListener struct {
	net.Listener
	accepted *atomic.Int64
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.accepted.Add(1)
	}
	return conn, err
}

func TestAThousandFirstCallsShareOneCardFetchAndFewConnections(t *testing.T) {
	var accepted atomic.Int64
	vendor := vendorOf(t, agenttest.WrapListener(func(l net.Listener) net.Listener { return countingListener{l, &accepted} }))
	c := newClient(t, vendor.Policy())
	var group errgroup.Group
	for range 1000 {
		group.Go(func() error {
			agent, err := c.Agent(t.Context(), vendor.URL)
			if err == nil {
				_, err = agent.Run(t.Context(), client.Text("reply"))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil || vendor.Requests(agenttest.FetchCard) != 1 || accepted.Load() > 50 {
		t.Errorf("got %v after %d card fetches on %d connections", err, vendor.Requests(agenttest.FetchCard), accepted.Load())
	}
}

func TestPoliciesWithTheSameTLSRootsShareConnections(t *testing.T) {
	var accepted atomic.Int64
	vendor := vendorOf(t, agenttest.WrapListener(func(l net.Listener) net.Listener { return countingListener{l, &accepted} }))
	c := newClient(t, nil)
	run := func(entry trust.Entry) error {
		c.SetPolicy(policyOf(t, entry))
		agent, err := c.Agent(t.Context(), vendor.URL)
		if err == nil {
			_, err = agent.Run(t.Context(), client.Text("reply"))
		}
		return err
	}
	for range 10 {
		if err := run(vendor.Entry()); err != nil || accepted.Load() != 1 {
			t.Fatalf("got %v on %d connections", err, accepted.Load())
		}
	}
	other := vendor.Entry()
	other.TLSRoots = vendorOf(t).Entry().TLSRoots
	if err := run(other); !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("under other roots, got %v", err)
	}
}

func TestStreamsReuseAnHTTP1Connection(t *testing.T) {
	var accepted atomic.Int64
	vendor := vendorOf(t, agenttest.PlainHTTP(),
		agenttest.WrapListener(func(l net.Listener) net.Listener { return countingListener{l, &accepted} }))
	agent := admit(t, newClient(t, vendor.Policy()), vendor.URL)
	const calls = 40
	for range calls {
		if _, err := agent.Run(t.Context(), client.Text("chunks 3")); err != nil {
			t.Fatal(err)
		}
	}
	// A server that is slow to end a stream costs that stream its connection.
	if n := accepted.Load(); n > calls/2 {
		t.Errorf("%d streams took %d connections", calls, n)
	}
}

func TestSkewIsHowFarAnAgentsClockMayRunAhead(t *testing.T) {
	vendor := vendorOf(t, agenttest.Clock(func() time.Time { return time.Now().Add(5 * time.Minute) }))
	if _, err := newClient(t, vendor.Policy()).Agent(t.Context(), vendor.URL); !errors.Is(err, trust.CardFromFuture) {
		t.Errorf("by default, got %v", err)
	}
	if _, err := admit(t, newClient(t, vendor.Policy(), client.WithSkew(6*time.Minute)), vendor.URL).Run(t.Context(),
		client.Text("hi")); err != nil {
		t.Error(err)
	}
}

func TestAScopesPolicyCanBeReplacedUnderItsAgents(t *testing.T) {
	vendor := vendorOf(t)
	c := newClient(t, nil, client.WithAddressGuard(client.AddressGuard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}))
	scope := c.NewScope("customer", vendor.Policy())
	agent := admit(t, scope, vendor.URL)
	scope.SetPolicy(nil)
	if _, err := agent.Run(t.Context(), client.Text("hi")); !errors.Is(err, trust.AgentUnknown) || vendor.Requests(agenttest.Stream) > 0 {
		t.Errorf("got %v after %v", err, vendor.RequestCounts())
	}
}
