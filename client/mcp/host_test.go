package mcp_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/mcp"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

type args map[string]any

// told is a tool's result.
type told struct {
	State, Code, Note, Handle, QuestionID string
	Text, Message, Question, Explanation  string
	Data                                  json.RawMessage
	Verification                          struct {
		Verified            bool
		Assurance, SignedBy string
	}
	Files []struct {
		Part, Name string
		Remote     bool
	}
	More []struct {
		Part               string
		Offset, TotalBytes int
	}
	Tasks    []struct{ Handle, Reported string }
	NextSkip int

	isError  bool
	attached []sdk.Content
	all      string // everything that the host got
}

// setting is how a host and its server are set up. Hosts of one setting share their handles.
type setting struct {
	config   mcp.Config
	entries  []trust.Entry
	timeouts client.Timeouts
	attempts int
	version  string
	host     sdk.ClientOptions
}

type host struct {
	testing.TB
	session *sdk.ClientSession
	stop    func()
}

func vendor(t testing.TB, options ...agenttest.Option) *agenttest.Agent {
	v := agenttest.Start(options...)
	t.Cleanup(v.Close)
	return v
}

// offering names its vendors a, b and so on.
func offering(t testing.TB, vendors ...*agenttest.Agent) *setting {
	s := &setting{config: mcp.Config{Dir: t.TempDir()}}
	for i, v := range vendors {
		entry := v.Entry()
		entry.Name = string(rune('a' + i))
		s.entries = append(s.entries, entry)
	}
	return s
}

func (s *setting) impatient() *setting {
	s.config.Wait = 50 * time.Millisecond
	return s
}

func (s *setting) start(t testing.TB) host {
	policy := pki.Must(trust.NewPolicy(s.entries...))
	c := pki.Must(client.New(policy, client.WithRetry(retry.Config{Attempts: max(s.attempts, 1)}), client.WithTimeouts(s.timeouts)))
	tools := pki.Must(mcp.New(c, policy, s.config))
	near, far := sdk.NewInMemoryTransports()
	pki.Must(tools.Server().Connect(t.Context(), far, nil))
	session := pki.Must(sdk.NewClient(&sdk.Implementation{Name: "host"}, new(s.host)).
		Connect(t.Context(), near, &sdk.ClientSessionOptions{ProtocolVersion: s.version}))
	stop := sync.OnceFunc(func() {
		tools.Close()
		session.Close()
		c.Close()
	})
	t.Cleanup(stop)
	return host{t, session, stop}
}

func (h host) try(ctx context.Context, params *sdk.CallToolParams) (got told, _ error) {
	result, err := h.session.CallTool(ctx, params)
	if err != nil {
		return got, err
	}
	got.isError, got.attached, got.all = result.IsError, result.Content[1:], string(pki.Must(json.Marshal(result)))
	return got, json.Unmarshal([]byte(result.Content[0].(*sdk.TextContent).Text), &got)
}

func (h host) call(tool string, arguments any) told {
	h.Helper()
	got, err := h.try(h.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		h.Fatalf("%s: %v", tool, err)
	}
	return got
}

// until waits for a task while it is sending or working, or until it has the state.
func (h host) until(state string, got told) told {
	h.Helper()
	for got.State != state && (got.State == "sending" || got.State == "working") {
		got = h.call("wait_for_task", args{"handle": got.Handle})
	}
	if got.State != state {
		h.Fatalf("want the state %s, got %.1000s", state, got.all)
	}
	return got
}

func (h host) ask(state, message string) told {
	h.Helper()
	return h.until(state, h.call("ask_a", args{"message": message}))
}

func (h host) wait(state, handle string) told {
	h.Helper()
	return h.until(state, h.call("wait_for_task", args{"handle": handle}))
}

func (h host) reply(to told, message string) told {
	h.Helper()
	return h.call("reply_to_task", args{"handle": to.Handle, "questionId": to.QuestionID, "message": message})
}

func (h host) descriptions() map[string]string {
	described := map[string]string{}
	for tool, err := range h.session.Tools(h.Context(), nil) {
		if err != nil {
			h.Fatal(err)
		}
		described[tool.Name] = tool.Description
	}
	return described
}

func wantSends(t *testing.T, v *agenttest.Agent, want int) {
	t.Helper()
	if got := v.Requests(agenttest.Send, agenttest.Stream); got != want {
		t.Errorf("the agent was sent %d messages, want %d", got, want)
	}
}

type turn = *a2asrv.ExecutorContext

// acting is an agent whose every turn is the events that act returns.
func acting(act func(context.Context, turn) []a2a.Event) agenttest.Option {
	return agenttest.Executor(a2asrv.AgentExecutorFunc(func(ctx context.Context, call turn) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			if call.StoredTask == nil && !yield(a2a.NewSubmittedTask(call, call.Message), nil) {
				return
			}
			for _, event := range act(ctx, call) {
				if !yield(event, nil) {
					return
				}
			}
		}
	}))
}

func saying(call turn, state a2a.TaskState, text string) []a2a.Event {
	return []a2a.Event{a2a.NewStatusUpdateEvent(call, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart(text)))}
}

func giving(call turn, parts ...*a2a.Part) []a2a.Event {
	return []a2a.Event{a2a.NewArtifactEvent(call, parts...), a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil)}
}

func answering(parts ...*a2a.Part) agenttest.Option {
	return acting(func(_ context.Context, call turn) []a2a.Event { return giving(call, parts...) })
}

// intercepting lets through the requests for which answered returns false.
func intercepting(answered func(http.ResponseWriter, *http.Request) bool) agenttest.Option {
	return agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !answered(w, r) {
				next.ServeHTTP(w, r)
			}
		})
	})
}

// passes waits for a gate to open, unless the caller leaves.
func passes(ctx context.Context, gate <-chan struct{}) bool {
	select {
	case <-gate:
		return true
	case <-ctx.Done():
		return false
	}
}

// readAll follows "more" to a part's end.
func (h host) readAll(handle, part string, offset int) string {
	var whole strings.Builder
	for {
		page := h.call("read_result", args{"handle": handle, "part": part, "offset": offset})
		if page.isError {
			h.Fatal(page.all)
		}
		whole.WriteString(cmp.Or(page.Text, page.Question))
		for _, block := range page.attached {
			whole.Write(block.(*sdk.EmbeddedResource).Resource.Blob)
		}
		if page.More == nil {
			return whole.String()
		}
		offset = page.More[0].Offset
	}
}

// readBody returns a request's body, and leaves it to be read again.
func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}
