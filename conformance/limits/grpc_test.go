package limits_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding/gzip" // registers itself, as in any program that links it

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// overGRPC starts an agent that runs before ahead of each call that doesn't stream.
func overGRPC(t *testing.T, before func(context.Context) error, options ...agenttest.Option) *agenttest.Agent {
	v := agenttest.Start(append(options, agenttest.Unsigned(), agenttest.Bindings(a2a.TransportProtocolGRPC),
		agenttest.GRPCOptions(grpc.UnaryInterceptor(func(ctx context.Context, r any, _ *grpc.UnaryServerInfo,
			next grpc.UnaryHandler) (any, error) {
			if err := before(ctx); err != nil {
				return nil, err
			}
			return next(ctx, r)
		})))...)
	t.Cleanup(v.Close)
	return v
}

func TestACompressedGRPCReplyCountsAtItsFullSize(t *testing.T) {
	compress := func(ctx context.Context) error { return grpc.SetSendCompressor(ctx, gzip.Name) }
	for size, option := range map[int]string{mib - kib: "", 4 * mib: "Limits.ReplyBytes"} {
		v := overGRPC(t, compress, agenttest.Executor(produce(true, a2a.NewTextPart(strings.Repeat(" ", size)))))
		expect(t, run(connect(t, v, client.WithLimits(trust.Limits{ReplyBytes: mib})), client.Blocking())(t.Context()), option)
	}
}

func TestGRPCWaitsEndAtTheirTimeouts(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	never := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	for option, c := range map[string]struct {
		agent    *agenttest.Agent
		timeouts client.Timeouts
	}{
		"Timeouts.Headers": {overGRPC(t, never), client.Timeouts{Headers: 50 * time.Millisecond}},
		"Timeouts.Connect": {
			overGRPC(t, never, agenttest.Card(func(card *a2a.AgentCard) { card.SupportedInterfaces[0].URL = mute.Addr().String() })),
			client.Timeouts{Connect: 50 * time.Millisecond},
		},
	} {
		caller := newClient(t, c.agent.Entry(), client.WithTimeouts(c.timeouts), client.WithRetry(retry.Config{Attempts: 1}))
		agent, err := caller.Agent(t.Context(), c.agent.URL, client.WithCard(c.agent.CardJSON())) // or its fetch would race the timeout
		if err != nil {
			t.Fatal(err)
		}
		expect(t, bounded(t, 16*mib, func(ctx context.Context) error { return errOf(agent.Get(ctx, "t")) }), option)
	}
}
