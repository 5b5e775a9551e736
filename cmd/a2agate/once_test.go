package main

import (
	"bytes"
	"context"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/rogpeppe/go-internal/testscript"
)

// askTwice asks two questions, and then completes with the last answer.
func askTwice(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	ask := func(text string) a2a.Event {
		question := a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart(text))
		return a2a.NewStatusUpdateEvent(call, a2a.TaskStateInputRequired, question)
	}
	return func(yield func(a2a.Event, error) bool) {
		switch {
		case call.StoredTask == nil:
			_ = yield(a2a.NewSubmittedTask(call, call.Message), nil) && yield(ask("Send the report?"), nil)
		case call.StoredTask.Status.Message.Parts[0].Text() == "Send the report?":
			yield(ask("Delete the archive?"), nil)
		default:
			_ = yield(a2a.NewArtifactEvent(call, call.Message.Parts...), nil) &&
				yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
		}
	}
}

// replaying answers every read with the first question that was read.
type replaying struct {
	a2asrv.RequestHandler
	first atomic.Pointer[a2a.Task]
}

func (r *replaying) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	got, err := r.RequestHandler.GetTask(ctx, req)
	if err != nil || got.Status.State != a2a.TaskStateInputRequired {
		return got, err
	}
	r.first.CompareAndSwap(nil, got)
	return r.first.Load(), nil
}

func (r *replaying) ListTasks(context.Context, *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return &a2a.ListTasksResponse{Tasks: []*a2a.Task{r.first.Load()}}, nil
}

// gateway is what a script has told the way to its agents to do, and what that has seen.
type gateway struct {
	fault   atomic.Pointer[string]
	delayed atomic.Pointer[func()]
	key     atomic.Pointer[string]
}

var messageKey = regexp.MustCompile(`once:v1:key":"[^.]+\.([^"]+)"`)

// lose request|answer [hang] loses that half of the next message, with a 504. With
// hang there is no 504, and the message counts as parked.
func (s *stage) lose(_ *testscript.TestScript, args []string) {
	s.gateway.fault.Store(new(strings.Join(args, " ")))
}

// late delivers the last request that was lost.
func (s *stage) late(*testscript.TestScript, []string) { (*s.gateway.delayed.Load())() }

func (s *stage) losing(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the agent rejects one that is cut short
		r.Body = io.NopCloser(bytes.NewReader(body))
		if key := messageKey.FindSubmatch(body); key != nil {
			s.gateway.key.Store(new(string(key[1])))
		}
		var fault *string
		if bytes.Contains(body, []byte(`"method":"Send`)) {
			fault = s.gateway.fault.Swap(nil)
		}
		if fault == nil {
			next.ServeHTTP(w, r)
			return
		}
		held := r.Clone(context.WithoutCancel(r.Context()))
		deliver := func() { next.ServeHTTP(httptest.NewRecorder(), held) }
		if strings.HasPrefix(*fault, "request") {
			s.gateway.delayed.Store(&deliver)
		} else {
			deliver()
		}
		if strings.HasSuffix(*fault, "hang") {
			s.parking <- make(chan struct{})
			<-r.Context().Done()
		}
		w.WriteHeader(http.StatusGatewayTimeout)
	})
}

// lastKey sets $KEY to the secret half of the last key that was sent.
func (s *stage) lastKey(ts *testscript.TestScript, _ []string) {
	ts.Setenv("KEY", *s.gateway.key.Load())
}

// ran NAME N wants the agent to have run just so many messages since it started.
func (s *stage) ran(ts *testscript.TestScript, args []string) {
	total := 0
	for _, n := range s.agents[args[0]].Executions() {
		total += n
	}
	if strconv.Itoa(total) != args[1] {
		ts.Fatalf("%d messages ran, want %s", total, args[1])
	}
}
