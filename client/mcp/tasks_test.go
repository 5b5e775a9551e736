package mcp_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/mcp"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// holding works, with words of progress, until finish is closed.
func holding(finish <-chan struct{}) agenttest.Option {
	return agenttest.Executor(a2asrv.AgentExecutorFunc(func(ctx context.Context, call turn) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			if yield(a2a.NewSubmittedTask(call, call.Message), nil) && yield(saying(call, a2a.TaskStateWorking, "AGENT WORDS")[0], nil) &&
				passes(ctx, finish) {
				end := giving(call, a2a.NewTextPart("done"))
				_ = yield(end[0], nil) && yield(end[1], nil)
			}
		}
	}))
}

func TestAHandleOutlivesARestartAndWaitingSendsNothing(t *testing.T) {
	for name, kind := range map[string]agenttest.Option{
		"keyed": agenttest.Issuer("a.example"), "unkeyed": agenttest.Unsigned(), "polled": agenttest.NoStreaming(),
	} {
		t.Run(name, func(t *testing.T) {
			finish := make(chan struct{})
			v := vendor(t, kind, holding(finish))
			s := offering(t, v).impatient()
			h := s.start(t)
			handle := h.ask("working", "go").Handle
			h.stop()
			s.entries[0].Name = "renamed"
			h = s.start(t)
			h.wait("working", handle)
			close(finish)
			h.wait("completed", handle)
			h.stop()
			if got := s.start(t).wait("completed", handle); got.Text != "done" {
				t.Errorf("got %s", got.all)
			}
			wantSends(t, v, 1)
		})
	}
}

func TestProgressHasTheHandleAndNoneOfTheAgentsWords(t *testing.T) {
	finish, notices := make(chan struct{}), make(chan *sdk.ProgressNotificationParams, 100)
	s := offering(t, vendor(t, holding(finish)))
	s.config.Wait = 400 * time.Millisecond
	s.host.ProgressNotificationHandler = func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { notices <- r.Params }
	h := s.start(t)
	working := h.ask("working", "go")
	params := &sdk.CallToolParams{Name: "wait_for_task", Arguments: args{"handle": working.Handle}}
	params.SetProgressToken("p")
	for len(notices) < 2 {
		pki.Must(h.try(t.Context(), params))
	}
	if notice := <-notices; !strings.Contains(notice.Message, working.Handle) || strings.Contains(notice.Message+working.all, "AGENT WORDS") {
		t.Errorf("got %+v and %s", notice, working.all)
	}
}

func TestACallThatTheHostGivesUpLosesNotEvenADirectReply(t *testing.T) {
	arrived, answer := make(chan struct{}, 2), make(chan struct{})
	v := vendor(t, agenttest.Unsigned(), intercepting(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			arrived <- struct{}{}
			return !passes(r.Context(), answer)
		}
		return false
	}))
	h := offering(t, v).start(t)
	ctx, giveUp := context.WithCancel(t.Context())
	go func() { <-arrived; giveUp() }()
	if _, err := h.try(ctx, &sdk.CallToolParams{Name: "ask_a", Arguments: args{"message": "reply once"}}); err == nil {
		t.Fatal("the call outlasted its context")
	}
	listed := h.call("list_tasks", nil).Tasks
	close(answer)
	got := h.ask("completed", "reply once")
	if len(listed) != 1 || got.Handle != listed[0].Handle || got.Text != "reply once" || !strings.Contains(got.Note, "not a second one") {
		t.Errorf("the list was %v, and then came %s", listed, got.all)
	}
	wantSends(t, v, 1)

	if again := h.ask("completed", "reply once"); again.Handle == got.Handle {
		t.Error("a request whose outcome was reported is still taken for a repeat")
	}
	wantSends(t, v, 2)
}

func TestTheSameRequestAtOnceFromSeveralServersIsOneTask(t *testing.T) {
	v := vendor(t, agenttest.Unsigned())
	s := offering(t, v).impatient()
	hosts := []host{s.start(t), s.start(t)}
	var calls sync.WaitGroup
	handles := make([]string, 8)
	for i := range handles {
		calls.Go(func() { handles[i] = hosts[i%2].ask("working", "hold").Handle })
	}
	if calls.Wait(); len(slices.Compact(handles)) != 1 || len(hosts[0].call("list_tasks", nil).Tasks) != 1 {
		t.Errorf("the handles are %v", handles)
	}
	wantSends(t, v, 1)
}

func TestWaitingNeverSendsARequestThatWasTurnedAway(t *testing.T) {
	var busy atomic.Bool
	busy.Store(true)
	answer := make(chan struct{})
	v := vendor(t, intercepting(func(w http.ResponseWriter, r *http.Request) bool {
		turnedAway := r.Method == http.MethodPost && busy.Load()
		if turnedAway && passes(r.Context(), answer) {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return turnedAway
	}))
	h := offering(t, v).impatient().start(t)
	handle := h.ask("sending", "go").Handle
	close(answer)
	if got := h.wait("not_sent", handle); got.Code != "UNAVAILABLE" {
		t.Errorf("got %s", got.all)
	}
	busy.Store(false)
	h.wait("not_sent", handle)
	wantSends(t, v, 0)
	h.ask("completed", "go")
}

func TestAMessageThatMayHaveArrivedIsNeverSentAgain(t *testing.T) {
	var sends atomic.Int32
	s := offering(t, vendor(t, agenttest.Unsigned(), intercepting(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost {
			return false
		}
		if bytes.Contains(pki.Must(readBody(r)), []byte("pay")) {
			sends.Add(1)
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"no listing"}}`)
		return true
	})))
	s.timeouts.Grace = time.Millisecond // for a sender that may still be alive
	h := s.start(t)
	lost := h.ask("unknown", "pay")
	h.stop()
	h = s.start(t)
	for _, got := range []told{lost, h.wait("unknown", lost.Handle), h.ask("unknown", "pay")} {
		if got.Code != "DELIVERY_UNKNOWN" || got.Handle != lost.Handle || sends.Load() != 1 {
			t.Errorf("after %d sends, got %s", sends.Load(), got.all)
		}
	}
}

func TestCancel(t *testing.T) {
	s := offering(t, vendor(t)).impatient()
	h := s.start(t)
	for _, restart := range []bool{false, true} {
		tasks := []told{h.ask("working", "hold"), h.ask("input_required", "ask"), h.ask("completed", "hello")}
		patient := *s
		patient.config.Wait = 0
		if restart {
			h.stop()
			h = patient.start(t)
		}
		for i, want := range []string{"canceled", "canceled", "completed"} {
			got := h.call("cancel_task", args{"handle": tasks[i].Handle})
			for !restart && slices.Contains([]string{"error", "sending", "working"}, got.State) { // the agent took longer than the wait
				got = h.call("cancel_task", args{"handle": tasks[i].Handle})
			}
			if got.State != want || got.isError {
				t.Errorf("canceling %s gave %s", tasks[i].State, got.all)
			}
		}
	}
}

func TestCancelStopsARequestThatHasNotLeft(t *testing.T) {
	cards := make(chan struct{})
	v := vendor(t, intercepting(func(_ http.ResponseWriter, r *http.Request) bool { return !passes(r.Context(), cards) }))
	h := offering(t, v).impatient().start(t)
	handle := h.ask("sending", "go").Handle
	h.until("not_sent", h.call("cancel_task", args{"handle": handle}))
	close(cards)
	h.wait("not_sent", handle)
	wantSends(t, v, 0)
}

func TestATaskCanContinueAnothersConversation(t *testing.T) {
	h := offering(t, vendor(t, acting(func(_ context.Context, call turn) []a2a.Event {
		return giving(call, a2a.NewTextPart(call.ContextID))
	})), vendor(t)).start(t)
	first := h.ask("completed", "one")
	if next := h.call("ask_a", args{"message": "two", "continues": first.Handle}); next.Text != first.Text || next.Handle == first.Handle {
		t.Errorf("after %s came %s", first.all, next.all)
	}
	if got := h.call("ask_b", args{"message": "two", "continues": first.Handle}); got.Code != "INVALID_ARGUMENTS" {
		t.Errorf("another agent's handle gave %s", got.all)
	}
	if got := h.call("ask_b", args{"message": "more", "continues": h.call("ask_b", args{"message": "reply"}).Handle}); got.Text != "more" {
		t.Errorf("a direct reply's handle gave %s", got.all)
	}
}

func TestAHandleNeverReachesAnotherAgentOfTheSameName(t *testing.T) {
	s, other := offering(t, vendor(t)), vendor(t)
	handle := s.start(t).ask("completed", "hello").Handle
	s.entries = offering(t, other).entries
	if got := s.start(t).call("wait_for_task", args{"handle": handle}); got.Code != "AGENT_UNKNOWN" || other.Requests(agenttest.Get) > 0 {
		t.Errorf("got %s", got.all)
	}
}

func TestTasksAreListedInPagesUntilTheyExpire(t *testing.T) {
	s := offering(t, vendor(t))
	h := s.start(t)
	for range 26 {
		h.ask("completed", "hello")
	}
	page := h.call("list_tasks", nil)
	rest := h.call("list_tasks", args{"skip": page.NextSkip})
	if len(page.Tasks) != 25 || len(rest.Tasks) != 1 || rest.NextSkip != 0 || rest.Tasks[0].Reported != "completed" {
		t.Fatalf("the pages are %v and %v", page.Tasks, rest.Tasks)
	}
	stored := func() []string { return pki.Must(filepath.Glob(filepath.Join(s.config.Dir, "*", "*.json"))) }
	for _, file := range stored() {
		if err := os.Chtimes(file, time.Time{}, time.Now().AddDate(0, 0, -31)); err != nil {
			t.Fatal(err)
		}
	}
	recent := h.ask("completed", "recent").Handle
	for h = s.start(t); len(stored()) > 3; {
		h.call("list_tasks", nil)
	}
	if h.wait("completed", recent); h.call("wait_for_task", args{"handle": rest.Tasks[0].Handle}).Code != "UNKNOWN_HANDLE" {
		t.Error("an old handle is still known")
	}
}

func TestADirectReplyIsNeverAskedForTwice(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind              agenttest.Option
		state, code, text string // after a restart
	}{
		{agenttest.Issuer("a.example"), "completed", "", "reply"},
		{agenttest.Unsigned(), "completed", "RESULT_NOT_KEPT", ""},
		{agenttest.Misbehave(agenttest.TamperedArtifact), "refused", "DIGEST_MISMATCH", ""},
	} {
		v := vendor(t, c.kind)
		s := offering(t, v)
		h := s.start(t)
		handle := h.ask(c.state, "reply").Handle
		h.wait(c.state, handle)
		h.stop()
		if got := s.start(t).wait(c.state, handle); got.Code != c.code || got.Text != c.text {
			t.Errorf("got %s", got.all)
		} else if c.code != "" {
			wantSends(t, v, 1)
		}
		if runs := v.Executions(); len(runs) != 1 || runs[handle] != 1 {
			t.Errorf("the agent ran %v", runs)
		}
	}
}

func TestAReplyThatIsCutOffByARestartRunsOnce(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ arrives, waits bool }{{}, {arrives: true}, {waits: true}} {
		var cutting atomic.Bool
		cut := make(chan struct{})
		v := vendor(t, agenttest.Middleware(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodPost || !cutting.CompareAndSwap(true, false) {
					next.ServeHTTP(w, r)
					return
				}
				if c.arrives {
					next.ServeHTTP(httptest.NewRecorder(), r)
				}
				close(cut)
				<-r.Context().Done()
			})
		}))
		s := offering(t, v).impatient()
		s.timeouts.Grace = time.Millisecond
		h := s.start(t)
		question := h.ask("input_required", "ask")
		cutting.Store(true)
		h.reply(question, "yes")
		<-cut
		h.stop()
		h = s.start(t)
		if c.waits {
			doubt := h.call("wait_for_task", args{"handle": question.Handle})
			lost := h.until("input_required", doubt)
			if doubt.State == "working" || !strings.Contains(lost.Note, "NOT arrived") {
				t.Errorf("waiting gave %s, and then %s", doubt.all, lost.all)
			}
		}
		if got := h.until("completed", h.reply(question, "yes")); got.Text != "yes" ||
			!slices.Equal(slices.Collect(maps.Values(v.Executions())), []int{1, 1}) {
			t.Errorf("the agent ran %v, and gave %s", v.Executions(), got.all)
		}
	}
}

func TestServeEndsWithItsContextThoughACallIsWaiting(t *testing.T) {
	working := make(chan struct{})
	v := vendor(t, acting(func(ctx context.Context, _ turn) []a2a.Event {
		close(working)
		<-ctx.Done()
		return nil
	}))
	s := offering(t, v)
	policy := pki.Must(trust.NewPolicy(s.entries...))
	c := pki.Must(client.New(policy))
	defer c.Close()
	tools := pki.Must(mcp.New(c, policy, mcp.Config{Dir: s.config.Dir, Wait: time.Hour}))
	in, requests := io.Pipe()
	defer in.Close()
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		fmt.Fprintln(requests, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{}}}`)
		fmt.Fprintln(requests, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"ask_a","arguments":{"message":"go"}}}`)
		<-working
		stop()
	}()
	if err := tools.Serve(ctx, in, io.Discard); err != nil {
		t.Fatal(err)
	}
	s.impatient().start(t).ask("working", "go")
	if runs := v.Executions(); len(runs) != 1 {
		t.Errorf("the agent ran %v", runs)
	}
}

func TestCancelStopsARequestThatIsBeingRetried(t *testing.T) {
	var busy atomic.Bool
	busy.Store(true)
	turnedAway := make(chan struct{}, 100)
	v := vendor(t, intercepting(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost || !busy.Load() {
			return false
		}
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusServiceUnavailable)
		turnedAway <- struct{}{}
		return true
	}))
	s := offering(t, v).impatient()
	s.attempts = 5
	h := s.start(t)
	handle := h.ask("sending", "go").Handle
	<-turnedAway
	got := h.call("cancel_task", args{"handle": handle})
	busy.Store(false)
	h.until("not_sent", got)
	wantSends(t, v, 0)
	h.ask("completed", "go")
}

func TestACancelIsKeptUntilTheAgentNamesTheTask(t *testing.T) {
	for _, restart := range []bool{false, true} {
		arrived, answer := make(chan struct{}, 100), make(chan struct{})
		s := offering(t, vendor(t, intercepting(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method != http.MethodPost {
				return false
			}
			pki.Must(readBody(r))
			arrived <- struct{}{}
			return !passes(r.Context(), answer)
		}))).impatient()
		if restart {
			s.timeouts.Grace = time.Millisecond
		}
		h := s.start(t)
		handle := h.ask("sending", "hold").Handle
		<-arrived
		if got := h.call("cancel_task", args{"handle": handle}); !strings.Contains(got.Note, "as soon as it does") {
			t.Errorf("got %s", got.all)
		}
		if restart {
			h.stop()
			h = s.start(t)
		}
		close(answer)
		h.wait("canceled", handle)
	}
}
