package answers

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/jobs"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/retry"
)

const (
	sessionHeader = "X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"
	runtimePath   = "/runtimes/arn%3Aaws%3Abedrock-agentcore%3Aeu-west-1%3A000000000000%3Aruntime%2Fferries/invocations/"
	gatewayPath   = "/agents/ferries"
)

// agentCore hosts an agent as AgentCore's contract describes: each session has tasks of its own, and a request
// that names no session gets a new one. A task is completed by its first read.
type agentCore struct {
	url, path string
	// direct answers with a message, and no task.
	direct atomic.Bool

	mu sync.Mutex
	// refusals answers the first request of a method.
	refusals map[string]refusal
	// sessions has the session of each request, and sent that of each message that reached the agent.
	sessions, sent []string
	tasks          map[[2]string]*a2a.Task
}

type refusal struct {
	status, code int
	message      string
}

func hostAt(t *testing.T, path string) *agentCore {
	h := &agentCore{path: path, tasks: map[[2]string]*a2a.Task{}}
	h.url = wiretest.Serve(t, h)
	return h
}

func (h *agentCore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		_, _ = w.Write(marshal(object{"name": "Ferries", "protocolVersion": "0.3.0", "url": "http://" + r.Host + h.path}))
		return
	}
	var c call
	must(json.NewDecoder(r.Body).Decode(&c))
	h.mu.Lock()
	defer h.mu.Unlock()
	session := cmp.Or(r.Header.Get(sessionHeader), rand.Text()+rand.Text())
	h.sessions = append(h.sessions, session)
	w.Header().Set(sessionHeader, session)
	no, refuses := h.refusals[c.Method]
	if delete(h.refusals, c.Method); len(session) < 33 {
		no, refuses = refusal{400, -32052, "Validation error - Invalid request data"}, true
	}
	switch stored := h.tasks[[2]string{session, string(c.Params.ID)}]; {
	case refuses:
		w.WriteHeader(no.status)
		c.refuse(w, no.code, no.message)
	case c.sends():
		c.answer(w, encode(h.begin(session, &c), "0.3"))
	case stored == nil:
		c.refuse(w, -32001, "no such task")
	default:
		stored.Status = a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: &a2a.Message{
			ID: "m-1", Role: a2a.MessageRoleAgent, Parts: a2a.ContentParts{text(answer)},
		}}
		c.answer(w, encode(stored, "0.3"))
	}
}

func (h *agentCore) begin(session string, c *call) a2a.Event {
	h.sent = append(h.sent, session)
	id, within := fmt.Sprint("t-", len(h.sent)), cmp.Or(c.Params.Message.ContextID, fmt.Sprint("c-", len(h.sent)))
	if h.direct.Load() {
		return &a2a.Message{ID: "m-1", ContextID: within, Role: a2a.MessageRoleAgent, Parts: a2a.ContentParts{text(answer)}}
	}
	begun := &a2a.Task{ID: a2a.TaskID(id), ContextID: within, Status: a2a.TaskStatus{State: a2a.TaskStateWorking}}
	h.tasks[[2]string{session, id}] = begun
	return begun
}

// agent admits the agent in a client of its own.
func (h *agentCore) agent(t *testing.T) *client.Agent {
	t.Helper()
	return connect(t, &agent{url: h.url}, client.WithRetry(retry.Config{MinWait: time.Millisecond}))
}

func (h *agentCore) wantSessions(t *testing.T, n int) []string {
	t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	distinct := slices.Compact(slices.Sorted(slices.Values(h.sessions)))
	if len(distinct) != n {
		t.Fatalf("the requests were in the sessions %q, want %d distinct", h.sessions, n)
	}
	return distinct
}

func ask(contextID string) *a2a.Message {
	m := client.Message(text(request))
	m.ContextID = contextID
	return m
}

func TestAgentCoreSessionIsKept(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, a *client.Agent, m *a2a.Message, options ...client.CallOption) {
		t.Helper()
		done, err := a.Run(t.Context(), m, options...)
		(&turn{answer: answer}).checkResult(t, done, err)
	}
	start := func(t *testing.T, a *client.Agent, options ...client.CallOption) *client.Task {
		t.Helper()
		begun, err := a.Start(t.Context(), ask(""), options...)
		wiretest.Check(t, err)
		return begun
	}
	resume := func(t *testing.T, h *agentCore, from client.Checkpoint) {
		t.Helper()
		var stored client.Checkpoint
		wiretest.Check(t, json.Unmarshal(marshal(from), &stored))
		resumed, err := h.agent(t).Resume(stored)
		wiretest.Check(t, err)
		done, err := resumed.Wait(t.Context())
		(&turn{answer: answer}).checkResult(t, done, err)
	}
	commands := func(t *testing.T, h *agentCore, runs ...[]string) {
		t.Helper()
		home := t.TempDir()
		for _, args := range runs {
			_, err := command(t, &agent{url: h.url}, home, args...)
			wiretest.Check(t, err)
		}
	}
	cases := map[string]struct {
		sessions int
		do       func(*testing.T, *agentCore)
	}{
		"for a task's reads": {1, func(t *testing.T, h *agentCore) { run(t, h.agent(t), ask("")) }},
		"for a read by id": {1, func(t *testing.T, h *agentCore) {
			a := h.agent(t)
			_, err := a.Get(t.Context(), start(t, a).ID())
			wiretest.Check(t, err)
		}},
		"for a context's next task": {1, func(t *testing.T, h *agentCore) {
			a := h.agent(t)
			run(t, a, ask(start(t, a).ContextID()))
		}},
		"for a context with no tasks": {1, func(t *testing.T, h *agentCore) {
			h.direct.Store(true)
			a := h.agent(t)
			run(t, a, ask(start(t, a).ContextID()))
		}},
		"and not shared between contexts": {2, func(t *testing.T, h *agentCore) {
			a := h.agent(t)
			run(t, a, ask(""))
			run(t, a, ask("c-2"))
		}},
		"in a handle's checkpoint": {1, func(t *testing.T, h *agentCore) { resume(t, h, start(t, h.agent(t)).Checkpoint()) }},
		"in a saved checkpoint": {1, func(t *testing.T, h *agentCore) {
			var last client.Checkpoint
			start(t, h.agent(t), client.OnCheckpoint(func(_ context.Context, c client.Checkpoint) error { last = c; return nil }))
			resume(t, h, last)
		}},
		"in a job": {1, func(t *testing.T, h *agentCore) {
			store, err := jobs.Open(t.TempDir())
			wiretest.Check(t, err)
			job := client.Job("ferry", store)
			start(t, h.agent(t), job)
			run(t, h.agent(t), ask(""), job)
		}},
		"between commands, for a task": {1, func(t *testing.T, h *agentCore) {
			commands(t, h, []string{"send", "--async", request}, []string{"task", "get", "t-1"})
		}},
		"between commands, for a context": {1, func(t *testing.T, h *agentCore) {
			commands(t, h, []string{"send", "--async", request}, []string{"send", "--context-id", "c-1", request})
		}},
		"between commands, for a context with no tasks": {1, func(t *testing.T, h *agentCore) {
			h.direct.Store(true)
			commands(t, h, []string{"send", request}, []string{"send", "--context-id", "c-1", request})
		}},
	}
	for name, c := range cases {
		for where, path := range map[string]string{"at its own URL": runtimePath, "behind a gateway": gatewayPath} {
			t.Run(name+"/"+where, func(t *testing.T) {
				t.Parallel()
				h := hostAt(t, path)
				c.do(t, h)
				h.wantSessions(t, c.sessions)
			})
		}
	}
}

func TestAgentCoreSessionIsSavedBeforeTheMessageLeaves(t *testing.T) {
	t.Parallel()
	h := hostAt(t, runtimePath)
	var saved []client.Checkpoint
	_, err := h.agent(t).Start(t.Context(), ask(""), client.OnCheckpoint(func(_ context.Context, c client.Checkpoint) error {
		saved = append(saved, c)
		return nil
	}))
	wiretest.Check(t, err)
	if first := saved[0]; first.TaskID != "" || !slices.Equal(slices.Collect(maps.Values(first.SessionHeaders)), h.wantSessions(t, 1)) {
		t.Errorf("the first checkpoint is %+v, want one with no task and the session %q", first, h.sessions)
	}
}

func TestCallersAgentCoreSessionWins(t *testing.T) {
	t.Parallel()
	const own = "the-session-that-the-caller-named-itself"
	for name, c := range map[string]struct {
		option client.CallOption
		saved  bool
	}{
		"WithSessionHeader": {client.WithSessionHeader(sessionHeader, own), true},
		"WithHeader":        {client.WithHeader(sessionHeader, own), false},
	} {
		t.Run(name, func(t *testing.T) {
			h := hostAt(t, runtimePath)
			a := h.agent(t)
			earlier, err := a.Start(t.Context(), ask(""))
			wiretest.Check(t, err)
			later, err := a.Start(t.Context(), ask(earlier.ContextID()), c.option)
			wiretest.Check(t, err)
			if h.wantSessions(t, 2); h.sent[1] != own {
				t.Errorf("the message went to the session %q", h.sent[1])
			}
			if saved := later.Checkpoint().SessionHeaders; strings.Contains(fmt.Sprint(saved), own) != c.saved || !c.saved && saved != nil {
				t.Errorf("the checkpoint holds %v", saved)
			}
		})
	}
}

func TestAgentCoreErrorsAreRetriedOnlyWhereNothingRan(t *testing.T) {
	t.Parallel()
	var (
		starting  = refusal{409, -32054, "Session operation in progress, please retry"}
		conflict  = refusal{409, -32054, "Resource conflict - Resource already exists"}
		throttled = refusal{429, -32053, "Rate limit exceeded - Too many requests"}
		crashed   = refusal{424, -32055, "Runtime client error - Please check your CloudWatch logs for more information"}
		internal  = refusal{500, -32603, "Internal error - An unexpected error occurred while processing the request"}
	)
	for _, c := range []struct {
		name, path, method string
		refusal
		requests int
		// inDoubt says that the message stays in the checkpoint, as one that may have run.
		answers, inDoubt bool
	}{
		{"a send to a session that is starting", runtimePath, "message/send", starting, 3, true, false},
		{"the same behind a gateway", gatewayPath, "message/send", starting, 3, true, false},
		{"a read of a session that is starting", runtimePath, "tasks/get", starting, 3, true, false},
		{"a send that is throttled", runtimePath, "message/send", throttled, 3, true, false},
		{"a read that meets an internal error", runtimePath, "tasks/get", internal, 3, true, false},
		{"a send that meets another conflict", runtimePath, "message/send", conflict, 1, false, false},
		{"a send that meets an internal error", runtimePath, "message/send", internal, 1, false, true},
		{"a send that the container fails", runtimePath, "message/send", crashed, 1, false, true},
		{"a container's failure behind a gateway", gatewayPath, "message/send", crashed, 1, false, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			h := hostAt(t, c.path)
			h.refusals = map[string]refusal{c.method: c.refusal}
			var inDoubt bool
			_, err := h.agent(t).Run(t.Context(), ask(""), client.OnCheckpoint(func(_ context.Context, saved client.Checkpoint) error {
				inDoubt = len(saved.Requests) > 0 && saved.Requests[0].Uncertain
				return nil
			}))
			if (err == nil) != c.answers || inDoubt != c.inDoubt || len(h.sessions) != c.requests {
				t.Errorf("got the error %v after %d requests, with the message in doubt: %v", err, len(h.sessions), inDoubt)
			}
			if c.path == runtimePath {
				h.wantSessions(t, 1)
			}
		})
	}
}
