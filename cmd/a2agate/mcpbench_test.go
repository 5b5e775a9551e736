package main

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

func connectMCP(b *testing.B, policy string) *sdk.ClientSession {
	command := exec.Command("a2agate", "mcp", "--policy", policy, "--state", b.TempDir())
	return pki.Must(sdk.NewClient(&sdk.Implementation{Name: "host"}, nil).Connect(b.Context(), &sdk.CommandTransport{Command: command}, nil))
}

func callVerified(b *testing.B, host *sdk.ClientSession, message string) {
	result := pki.Must(host.CallTool(b.Context(), &sdk.CallToolParams{Name: "ask_v0", Arguments: map[string]any{"message": message}}))
	if text := result.Content[0].(*sdk.TextContent).Text; !strings.Contains(text, `"verified":true`) {
		b.Fatalf("got %.500s", text)
	}
}

// BenchmarkMCPFleet starts the command on signing agents, each with its own TLS server.
// With faults, one in twenty refuses connections, and as many never answer.
func BenchmarkMCPFleet(b *testing.B) {
	for _, size := range []int{10, 1000} {
		for _, faults := range []bool{false, true} {
			b.Run(fmt.Sprintf("agents=%d/faults=%v", size, faults), func(b *testing.B) {
				entries, down := make([]trust.Entry, size), []*agenttest.Agent{}
				for i := range entries {
					var vendor *agenttest.Agent
					switch vendor, entries[i] = namedVendor(b, fmt.Sprint("v", i)); {
					case faults && i%20 == 1:
						down = append(down, vendor)
					case faults && i%20 == 2:
						silent := pki.Must(net.Listen("tcp", "127.0.0.1:0"))
						defer silent.Close()
						entries[i].URL = "https://" + silent.Addr().String()
					}
				}
				for _, vendor := range down {
					vendor.Close()
				}
				timeFleet(b, pki.Must(agenttest.WritePolicy(b.TempDir(), entries...)))
			})
		}
	}
}

func timeFleet(b *testing.B, policy string) {
	totals := map[string]float64{}
	for b.Loop() {
		began := time.Now()
		reached := func(metric string) { totals[metric] += time.Since(began).Seconds() * 1000 }
		host := connectMCP(b, policy)
		reached("ms-to-connect")
		callVerified(b, host, "hello")
		reached("ms-to-result")
		for tool, err := range host.Tools(b.Context(), nil) {
			if totals["list-bytes"] += float64(len(pki.Must(json.Marshal(pki.Must(tool, err))))); strings.Contains(tool.Description, "Skill:") {
				totals["described"]++
			}
		}
		reached("ms-to-list")
		began = time.Now()
		host.Close()
		reached("ms-to-exit")
	}
	for metric, total := range totals {
		b.ReportMetric(total/float64(b.N), metric)
	}
}

// BenchmarkMCPCall is one verified task through the command, with its first page.
func BenchmarkMCPCall(b *testing.B) {
	for _, size := range []int{1 << 10, 1 << 20, 10 << 20} {
		b.Run(fmt.Sprint("bytes=", size), func(b *testing.B) {
			text := a2a.NewTextPart(strings.Repeat("x", size))
			answer := func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
				return func(yield func(a2a.Event, error) bool) {
					_ = yield(a2a.NewSubmittedTask(call, call.Message), nil) && yield(a2a.NewArtifactEvent(call, text), nil) &&
						yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
				}
			}
			_, entry := namedVendor(b, "v0", agenttest.Executor(a2asrv.AgentExecutorFunc(answer)))
			host := connectMCP(b, pki.Must(agenttest.WritePolicy(b.TempDir(), entry)))
			defer host.Close()
			for b.Loop() {
				callVerified(b, host, "go")
			}
		})
	}
}
