package faults_test

import (
	"context"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.uber.org/goleak"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/faults"
)

func TestMain(m *testing.M) {
	// a2a-go's server leaves this one when a subscription meets the end of its task.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/a2aproject/a2a-go/v2/a2asrv/eventqueue.newInMemoryEventBroker.func1"))
}

var bindings = []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC}

// stage is a signing agent behind a proxy.
type stage struct {
	*agenttest.Agent
	proxy    *faults.Proxy
	arrivals *arrivals
	// headers is how long this project's client waits for an answer to begin.
	headers time.Duration
}

func newStage(t *testing.T, plan faults.Plan, secure bool, options ...agenttest.Option) stage {
	proxy, arrived := faults.New(plan), new(arrivals)
	options = append(options, agenttest.Bindings(bindings...), agenttest.WrapHandler(arrived.wrap),
		agenttest.WrapListener(proxy.Front), agenttest.TLS(proxy.ShareTLS))
	if !secure {
		options = append(options, agenttest.PlainHTTP())
	}
	s := stage{agenttest.Start(options...), proxy, arrived, patience}
	t.Cleanup(s.Close)
	t.Cleanup(proxy.Close)
	return s
}

// settled returns the proxy's counts once they meet a condition, which should
// take no longer than a connection takes to close.
func (s stage) settled(t *testing.T, met func(faults.Counts) bool) faults.Counts {
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	defer cancel()
	return s.proxy.Await(ctx, met)
}

func noRequest(c faults.Counts) bool    { return c.OpenRequests+c.Held == 0 }
func noConnection(c faults.Counts) bool { return c.OpenConnections == 0 }
