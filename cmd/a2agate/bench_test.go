package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

func connectMCP(b *testing.B, policy string) *sdk.ClientSession {
	command := exec.Command("a2agate", "mcp", "--policy", policy, "--state", b.TempDir())
	return pki.Must(sdk.NewClient(&sdk.Implementation{Name: "host"}, nil).Connect(b.Context(), &sdk.CommandTransport{Command: command}, nil))
}

// outcome has the members that these benchmarks read, of a tool's result and of the command's.
type outcome struct {
	State, Handle, QuestionID string
	Task                      struct{ ID string }
}

func callTool(b *testing.B, host *sdk.ClientSession, tool string, arguments map[string]any, state string) (o outcome) {
	text := pki.Must(host.CallTool(b.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})).Content[0].(*sdk.TextContent).Text
	if json.NewDecoder(strings.NewReader(text)).Decode(&o) != nil || o.State != state {
		b.Fatalf("got %.500s", text)
	}
	return o
}

// runCommand fails unless the command exits with 0. It prints to the null device unless out is given.
func runCommand(b *testing.B, state string, out io.Writer, args ...string) {
	command := exec.Command("a2agate", append(args, "-o", "json")...)
	command.Stdout, command.Env = out, append(os.Environ(), "XDG_STATE_HOME="+state)
	if err := command.Run(); err != nil {
		b.Fatal(args, err)
	}
}

// BenchmarkFleet has a policy of named signing agents, each with its own TLS server.
// With faults, one in twenty refuses connections, and as many never answer.
func BenchmarkFleet(b *testing.B) {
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
				policy := pki.Must(agenttest.WritePolicy(b.TempDir(), entries...))
				b.Run("tools", func(b *testing.B) { timeToolList(b, policy) })
				timeFleet(b, policy, entries[0].URL)
			})
		}
	}
}

func timeFleet(b *testing.B, policy, first string) {
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			c := pki.Must(client.New(pki.Must(trust.LoadPolicy(policy))))
			pki.Must(pki.Must(c.Agent(b.Context(), first)).Run(b.Context(), client.Text("hello")))
			c.Close()
		}
	})
	for _, line := range []string{"send -a v0 --text hello", "trust list"} {
		b.Run(line, func(b *testing.B) {
			for state := b.TempDir(); b.Loop(); {
				runCommand(b, state, nil, append(strings.Fields(line), "--policy", policy)...)
			}
		})
	}
}

func timeToolList(b *testing.B, policy string) {
	totals := map[string]float64{}
	for b.Loop() {
		began := time.Now()
		reached := func(metric string) { totals[metric] += time.Since(began).Seconds() * 1000 }
		host := connectMCP(b, policy)
		reached("ms-to-connect")
		callTool(b, host, "ask_v0", map[string]any{"message": "hello"}, "completed")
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

// BenchmarkTask is one task through each interface. MCP gives a result's first page.
func BenchmarkTask(b *testing.B) {
	for _, w := range []struct {
		name    string
		asks    bool
		options []agenttest.Option
	}{
		{"unkeyed 1 KiB", false, []agenttest.Option{answers(1 << 10), agenttest.ResultsOnly()}},
		{"keyed 1 KiB", false, []agenttest.Option{answers(1 << 10)}},
		{"keyed 1 MiB", false, []agenttest.Option{answers(1 << 20)}},
		{"keyed 10 MiB", false, []agenttest.Option{answers(10 << 20)}},
		{"unsealed question", true, []agenttest.Option{agenttest.ResultsOnly()}},
		{"sealed question", true, nil},
		{"10000 messages", false, []agenttest.Option{streamsMessages(10_000), agenttest.Unsigned()}},
		{"100000 messages", false, []agenttest.Option{streamsMessages(100_000), agenttest.Unsigned()}},
	} {
		b.Run(w.name, func(b *testing.B) {
			vendor, entry := namedVendor(b, "v0", w.options...)
			policy := pki.Must(agenttest.WritePolicy(b.TempDir(), entry))
			b.Run("library", func(b *testing.B) { timeLibrary(b, vendor, w.asks) })
			b.Run("command", func(b *testing.B) { timeCommand(b, policy, w.asks) })
			b.Run("mcp", func(b *testing.B) { timeTools(b, policy, w.asks) })
		})
	}
}

func timeLibrary(b *testing.B, vendor *agenttest.Agent, asks bool) {
	ctx, c := b.Context(), pki.Must(client.New(vendor.Policy()))
	defer c.Close()
	for agent := pki.Must(c.Agent(ctx, vendor.URL)); b.Loop(); {
		done, err := agent.Run(ctx, client.Text("ask"))
		if asked, ok := errors.AsType[*client.InputRequired](err); ok && asks {
			if err = asked.Task.Reply(ctx, client.Text("yes")); err == nil {
				done, err = asked.Task.Wait(ctx)
			}
		}
		if err != nil || done.Text() == "" {
			b.Fatal("no answer: ", err)
		}
	}
}

func timeCommand(b *testing.B, policy string, asks bool) {
	send := []string{"send", "-a", "v0", "--policy", policy, "--fail", "--text", "ask"}
	for state := b.TempDir(); b.Loop(); {
		reply := send
		if asks {
			var out bytes.Buffer
			var o outcome
			if runCommand(b, state, &out, send...); json.Unmarshal(out.Bytes(), &o) != nil || o.Task.ID == "" {
				b.Fatalf("got %.500s", &out)
			}
			reply = append(send, "--task-id", o.Task.ID)
		}
		runCommand(b, state, nil, reply...)
	}
}

func timeTools(b *testing.B, policy string, asks bool) {
	host := connectMCP(b, policy)
	defer host.Close()
	for b.Loop() {
		tool, arguments := "ask_v0", map[string]any{"message": "ask"}
		if asks {
			o := callTool(b, host, tool, arguments, "input_required")
			tool, arguments["handle"], arguments["questionId"] = "reply_to_task", o.Handle, o.QuestionID
		}
		callTool(b, host, tool, arguments, "completed")
	}
}

func answers(size int) agenttest.Option {
	text := a2a.NewTextPart(strings.Repeat("x", size))
	return agenttest.Executor(a2asrv.AgentExecutorFunc(func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			_ = yield(a2a.NewSubmittedTask(call, call.Message), nil) && yield(a2a.NewArtifactEvent(call, text), nil) &&
				yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
		}
	}))
}

// streamsMessages answers each call with a message for each token, as Microsoft's Agent Framework does.
func streamsMessages(n int) agenttest.Option {
	event := wiretest.Envelope(`{"message":{"messageId":"m","role":"ROLE_AGENT","parts":[{"text":" token"}]}}`)
	body := bytes.Repeat([]byte("data: "+event+"\n\n"), n)
	return agenttest.Middleware(func(card http.Handler) http.Handler {
		routes := http.NewServeMux()
		routes.Handle("GET /", card)
		routes.HandleFunc("POST /", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = w.Write(body)
		})
		return routes
	})
}
