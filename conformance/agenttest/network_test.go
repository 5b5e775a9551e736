package agenttest_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// With a socket anywhere, the bubble's clock would stand still, and these tests would hang.
func TestAnHoursWorkTakesNoTimeOnANetwork(t *testing.T) {
	for name, options := range map[string][]agenttest.Option{
		"JSON-RPC":  nil,
		"HTTP+JSON": {agenttest.Bindings(a2a.TransportProtocolHTTPJSON)},
		"gRPC":      {agenttest.Bindings(a2a.TransportProtocolGRPC)},
		"polled":    {agenttest.NoStreaming()},
		"plain":     {agenttest.PlainHTTP()},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var network agenttest.Network
				honest, liar := network.Start(options...), network.Start(append(options, agenttest.Misbehave(agenttest.ForgedSeal))...)
				defer honest.Close()
				defer liar.Close()
				c := pki.Must(client.New(honest.Policy(liar), client.WithTransport(network.Transport()), grpc.Option()))
				defer c.Close()

				agent, began := pki.Must(c.Agent(t.Context(), honest.URL, client.WithPollInterval(time.Minute))), time.Now()
				handle := pki.Must(agent.Start(t.Context(), client.Text("hold on")))
				time.AfterFunc(time.Hour, func() { honest.Release(handle.ID()) })
				impatient, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
				defer cancel()
				if _, err := handle.Wait(impatient); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("after ten minutes, got %v", err)
				}
				done := pki.Must(pki.Must(handle.Wait(t.Context())).Verified())
				if took := time.Since(began); done.Text() != "hold on" || took < time.Hour || took > time.Hour+2*time.Minute {
					t.Errorf("got %q after %v", done.Text(), took)
				}
				_, err := pki.Must(c.Agent(t.Context(), liar.URL)).Run(t.Context(), client.Text("hello"))
				if !errors.Is(err, agenttest.ForgedSeal.Code()) {
					t.Errorf("from the liar, got %v", err)
				}

				honest.Close()
				synctest.Wait() // until the client has seen its connection close
				if _, err := agent.Run(t.Context(), client.Text("hello")); client.ErrorCode(err) != "NETWORK" {
					t.Errorf("from an agent that is down, got %v", err)
				}
			})
		})
	}
}

func TestARelayIsOnItsAgentsNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network agenttest.Network
		vendor := network.Start()
		defer vendor.Close()
		relay := vendor.Relay(time.Minute)
		defer relay.Close()
		c := pki.Must(client.New(pki.Must(trust.NewPolicy(relay.Allow(time.Hour))), client.WithTransport(network.Transport())))
		defer c.Close()
		if done := pki.Must(pki.Must(c.Agent(t.Context(), relay.URL)).Run(t.Context(), client.Text("hello"))); !done.Evidence().Relayed {
			t.Errorf("got %+v", done.Evidence())
		}
		resp, err := vendor.HTTPClient().Get(relay.URL)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
	})
}

func TestAResultHasPassedTheRealGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		large := "fail " + strings.Repeat("x", 8<<20)
		done := pki.Must(pki.Must(agenttest.Result(client.Text(large), agenttest.Issuer("vendor.example"))).Verified())
		if done.Text() != large || done.Evidence().Issuer != "vendor.example" {
			t.Errorf("got %.20q from %+v", done.Text(), done.Evidence())
		}
		if _, err := pki.Must(agenttest.Result(client.Data([]int{1}), agenttest.Unsigned())).Verified(); !errors.Is(err, trust.AssuranceTooLow) {
			t.Errorf("of an unsigned result, got %v", err)
		}
		for _, how := range agenttest.Misbehaviors() {
			if _, err := agenttest.Result(client.Text("hello"), agenttest.Misbehave(how)); !errors.Is(err, how.Code()) {
				t.Errorf("%s: got %v", how, err)
			}
		}
	})
}

func BenchmarkResult(b *testing.B) {
	for b.Loop() {
		pki.Must(agenttest.Result(client.Text("hello")))
	}
}
