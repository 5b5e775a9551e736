package main

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// mcpHost is the official TypeScript client, in a process of its own, which starts the command in a third.
type mcpHost struct {
	*testing.T
	orders  *json.Encoder
	answers *json.Decoder
}

type hostOrder map[string]any

type hostAnswer struct {
	Error, Version string
	Faults         []string
	Progress       []float64
	Tools          []struct{ Name, Description string }
	Result         struct {
		IsError           bool
		Content           json.RawMessage
		StructuredContent struct {
			State, Code, Handle, Text, Question, QuestionID string
			Data                                            json.RawMessage
			Verification                                    struct {
				Verified bool
				SignedBy string
			}
			Tasks []struct{ Handle string }
		}
	}
}

func startMCPHost(t *testing.T) mcpHost {
	const dir = "testdata/mcphost"
	_, err := exec.LookPath("node")
	if err == nil {
		_, err = os.Stat(dir + "/node_modules")
	}
	if missing := "the MCP host needs Node.js 20, and `npm ci --prefix cmd/a2agate/" + dir + "`"; err != nil {
		if os.Getenv("A2AGATE_REQUIRE_PEERS") == "1" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	node, log := exec.Command("node", dir+"/main.js"), new(strings.Builder)
	node.Stderr = log
	in, out := pki.Must(node.StdinPipe()), pki.Must(node.StdoutPipe())
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		in.Close()
		if err := node.Wait(); err != nil || t.Failed() {
			t.Errorf("the host ended with %v, and logged:\n%s", err, log)
		}
	})
	return mcpHost{t, json.NewEncoder(in), json.NewDecoder(out)}
}

func (h mcpHost) try(order hostOrder) (answer hostAnswer) {
	h.Helper()
	if err := h.orders.Encode(order); err != nil {
		h.Fatal(err)
	}
	if err := h.answers.Decode(&answer); err != nil {
		h.Fatal(err)
	}
	for _, fault := range answer.Faults {
		// The client reports what was already on its way when a call ended.
		if !strings.Contains(fault, "unknown message ID") && !strings.Contains(fault, "unknown token") {
			h.Errorf("the client met: %s", fault)
		}
	}
	return answer
}

func (h mcpHost) do(order hostOrder) hostAnswer {
	h.Helper()
	answer := h.try(order)
	if answer.Error != "" {
		h.Fatalf("%v: %s", order, answer.Error)
	}
	return answer
}

func (h mcpHost) call(tool string, args hostOrder, answers ...hostOrder) hostAnswer {
	h.Helper()
	return h.do(hostOrder{"do": "call", "name": tool, "args": args, "answers": answers})
}

// settle waits for a task for as long as it goes on.
func (h mcpHost) settle(answer hostAnswer, answers ...hostOrder) hostAnswer {
	h.Helper()
	for slices.Contains([]string{"sending", "working"}, answer.Result.StructuredContent.State) {
		answer = h.call("wait_for_task", hostOrder{"handle": answer.Result.StructuredContent.Handle}, answers...)
	}
	return answer
}

func namedVendor(t testing.TB, name string, options ...agenttest.Option) (*agenttest.Agent, trust.Entry) {
	vendor := agenttest.Start(append(options, agenttest.Issuer(name+".example"))...)
	t.Cleanup(vendor.Close)
	entry := vendor.Entry()
	entry.Name = name
	return vendor, entry
}

func connectOrder(t *testing.T, version string, entries ...trust.Entry) hostOrder {
	policy := pki.Must(agenttest.WritePolicy(t.TempDir(), entries...))
	return hostOrder{
		"do": "connect", "version": version, "args": []string{"mcp", "--policy", policy, "--wait", "400ms", "--debug"},
		"env": hostOrder{"XDG_STATE_HOME": t.TempDir(), "A2AGATE_HONEST_BEARER": "honest-token", "GORACE": "atexit_sleep_ms=0"},
	}
}

func TestTheTypeScriptClientUsesAgentsThroughTheGate(t *testing.T) {
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			h := startMCPHost(t)
			var shownToHonest, shownToForger atomic.Bool
			noting := func(shown *atomic.Bool) agenttest.Option {
				return agenttest.Middleware(func(next http.Handler) http.Handler {
					return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
						shown.CompareAndSwap(false, r.Header.Get("Authorization") == "Bearer honest-token")
						next.ServeHTTP(w, r)
					})
				})
			}
			_, honest := namedVendor(t, "honest", noting(&shownToHonest), agenttest.Card(func(c *a2a.AgentCard) { c.Description = "Echoes." }))
			_, forger := namedVendor(t, "forger", noting(&shownToForger), agenttest.Misbehave(agenttest.TamperedArtifact))
			cardsFlow := make(chan struct{})
			_, slow := namedVendor(t, "slow", agenttest.Middleware(func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					select {
					case <-cardsFlow:
						next.ServeHTTP(w, r)
					case <-r.Context().Done():
					}
				})
			}))
			connect := connectOrder(t, version, honest, forger, slow)
			connect["elicits"] = true
			if got := h.do(connect).Version; got != version {
				t.Fatalf("the version is %s", got)
			}
			tools := h.do(hostOrder{"do": "list"}).Tools
			if len(tools) != 8 || tools[1].Name != "ask_honest" || !strings.Contains(tools[1].Description, `"Echoes."`) ||
				!strings.Contains(tools[2].Description, "not arrived") {
				t.Fatalf("the tools are %+v", tools)
			}
			close(cardsFlow)

			got := h.settle(h.call("ask_honest", hostOrder{"message": "hello", "data": hostOrder{"n": 1}})).Result.StructuredContent
			if got.Text != "hello" || string(got.Data) != `[{"n":1}]` || !got.Verification.Verified ||
				got.Verification.SignedBy != "honest.example" {
				t.Errorf("the result is %+v", got)
			}
			refusal := h.settle(h.call("ask_forger", hostOrder{"message": "hello"})).Result
			if !refusal.IsError || refusal.StructuredContent.Code != "DIGEST_MISMATCH" || strings.Contains(string(refusal.Content), "FORGED") {
				t.Errorf("the refusal is %s", refusal.Content)
			}
			if !shownToHonest.Load() || shownToForger.Load() {
				t.Errorf("the token went to its agent: %v, and to another: %v", shownToHonest.Load(), shownToForger.Load())
			}

			typed := hostOrder{"action": "accept", "content": hostOrder{"answer": "the user's word"}}
			answered := h.settle(h.call("ask_honest", hostOrder{"message": "ask"}, typed), typed).Result
			if answered.StructuredContent.Text != "the user's word" {
				t.Errorf("after the form, the result is %s", answered.Content)
			}
			if tools := h.do(hostOrder{"do": "changed"}).Tools; !strings.Contains(tools[2].Description, "signed card") {
				t.Errorf("the late card gave %q", tools[2].Description)
			}
		})
	}
}

func TestATaskOutlivesItsHostsTimeoutAndAKilledServer(t *testing.T) {
	t.Parallel()
	h := startMCPHost(t)
	vendor, entry := namedVendor(t, "honest")
	connect, hold := connectOrder(t, "2025-06-18", entry), hostOrder{"message": "hold on"}
	h.do(connect)
	question := h.settle(h.call("ask_honest", hostOrder{"message": "ask"})).Result.StructuredContent
	timedOut := h.try(hostOrder{"do": "call", "name": "ask_honest", "args": hold, "timeout": 200})
	if !strings.Contains(timedOut.Error, "timed out") {
		t.Fatalf("the call gave %+v", timedOut)
	}
	working := h.call("ask_honest", hold)
	for tries := 0; tries < 20 && (working.Result.StructuredContent.State == "sending" || len(working.Progress) == 0); tries++ {
		working = h.call("ask_honest", hold)
	}
	if len(working.Progress) == 0 || !slices.IsSorted(working.Progress) || working.Result.StructuredContent.State != "working" {
		t.Fatalf("the call gave %+v", working)
	}
	handle := working.Result.StructuredContent.Handle

	h.do(hostOrder{"do": "kill"})
	h.do(connect)
	if tasks := h.call("list_tasks", nil).Result.StructuredContent.Tasks; len(tasks) != 2 || tasks[0].Handle != handle {
		t.Errorf("the tasks are %v, want %s first", tasks, handle)
	}
	if again := h.call("ask_honest", hold).Result.StructuredContent; again.Handle != handle {
		t.Errorf("the same request gave %+v", again)
	}
	reply := hostOrder{"handle": question.Handle, "questionId": question.QuestionID, "message": "this"}
	if got := h.settle(h.call("reply_to_task", reply)).Result; question.Question != "What else?" || got.StructuredContent.Text != "this" {
		t.Errorf("the reply to %+v gave %s", question, got.Content)
	}
	canceled := h.call("cancel_task", hostOrder{"handle": handle}).Result
	for tries := 0; tries < 20 && canceled.StructuredContent.State != "canceled"; tries++ { // the agent may take longer than --wait
		canceled = h.call("cancel_task", hostOrder{"handle": handle}).Result
	}
	if canceled.StructuredContent.State != "canceled" || canceled.IsError {
		t.Errorf("cancel gave %s", canceled.Content)
	}
	if sends := vendor.Requests(agenttest.Send, agenttest.Stream); sends != 3 {
		t.Errorf("two requests and a reply took %d sends", sends)
	}
}
