package a2acompat_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

const firstQuestion, secondQuestion = "Send the report?", "Delete the archive?"

// curious is an agent that asks twice, behind a gateway that may answer a message with a 504.
type curious struct {
	*agenttest.Agent
	fault atomic.Pointer[func(deliver func())]
}

func startCurious(t *testing.T, options ...agenttest.Option) *curious {
	v := new(curious)
	asking := executing(func(_ context.Context, call *a2asrv.ExecutorContext, emit func(a2a.Event)) {
		state, text := a2a.TaskStateInputRequired, firstQuestion
		if stored := call.StoredTask; stored != nil && task.Text(stored.Status.Message) == firstQuestion {
			text = secondQuestion
		} else if stored != nil {
			state, text = a2a.TaskStateCompleted, "Done."
		}
		emit(a2a.NewStatusUpdateEvent(call, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart(text))))
	})
	v.Agent = start(t, append(options, asking, agenttest.Bindings(a2a.TransportProtocolHTTPJSON), agenttest.Middleware(v.gateway))...)
	return v
}

func (v *curious) gateway(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if v.fault.Load() == nil || !strings.Contains(r.URL.Path, "message:") {
			next.ServeHTTP(w, r)
			return
		}
		(*v.fault.Swap(nil))(func() { next.ServeHTTP(httptest.NewRecorder(), r) })
		w.WriteHeader(http.StatusGatewayTimeout)
	})
}

// loseNext has fault decide whether the next message arrives.
func (v *curious) loseNext(fault func(deliver func())) { v.fault.Store(&fault) }

func (v *curious) wantRuns(t *testing.T, want int) {
	t.Helper()
	for _, n := range v.Executions() {
		want -= n
	}
	if want != 0 {
		t.Errorf("the agent ran %v", v.Executions())
	}
}

// sender returns the last thing that an agent said to a message.
type sender func(context.Context, *a2aclient.Client, *a2a.SendMessageRequest) (a2a.Event, error)

func eachWayToSend(t *testing.T, test func(*testing.T, sender)) {
	for name, how := range map[string]sender{
		"send": func(ctx context.Context, c *a2aclient.Client, req *a2a.SendMessageRequest) (a2a.Event, error) {
			return c.SendMessage(ctx, req)
		},
		"stream": func(ctx context.Context, c *a2aclient.Client, req *a2a.SendMessageRequest) (last a2a.Event, err error) {
			for last, err = range c.SendStreamingMessage(ctx, req) {
				continue
			}
			return last, err
		},
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, how) })
	}
}

func asJSON(v any) string { return string(must(json.Marshal(v))) }

func wantQuestion(t *testing.T, event a2a.Event, text string) {
	t.Helper()
	if got := asJSON(event); !strings.Contains(got, text) || !strings.Contains(got, `"questionVerified":true`) {
		t.Errorf("got %s, want %q, verified", got, text)
	}
}

func TestAMessageWhoseAnswerIsLostRunsOnceAndIsLeftAsItWas(t *testing.T) {
	eachWayToSend(t, func(t *testing.T, how sender) {
		vendor := startCurious(t)
		c := connect(t, vendor.Agent)
		var id a2a.TaskID
		for _, want := range []string{firstQuestion, secondQuestion} {
			req := say("yes", id)
			req.Message.SetMeta("k", "v")
			before := asJSON(req)
			vendor.loseNext(func(deliver func()) { deliver() })
			asked := must(how(t.Context(), c, req))
			wantQuestion(t, asked, want)
			expect(t, asJSON(req), before)
			id = asked.TaskInfo().TaskID
		}
		vendor.wantRuns(t, 2)
	})
}

func TestAfterACallThatWasCutShortNoReplyAnswersAnUnseenQuestion(t *testing.T) {
	eachWayToSend(t, func(t *testing.T, how sender) {
		for name, see := range map[string]func(*a2aclient.Client, a2a.TaskID) a2a.Event{
			"the same reply": func(c *a2aclient.Client, id a2a.TaskID) a2a.Event { return must(how(t.Context(), c, say("yes", id))) },
			"get": func(c *a2aclient.Client, id a2a.TaskID) a2a.Event {
				return must(c.GetTask(t.Context(), &a2a.GetTaskRequest{ID: id}))
			},
			"list": func(c *a2aclient.Client, _ a2a.TaskID) a2a.Event {
				return must(c.ListTasks(t.Context(), &a2a.ListTasksRequest{})).Tasks[0]
			},
			"subscribe": func(c *a2aclient.Client, id a2a.TaskID) (last a2a.Event) {
				transcript(c.SubscribeToTask(t.Context(), &a2a.SubscribeToTaskRequest{ID: id}), func(e a2a.Event) { last = e })
				return last
			},
		} {
			t.Run(name, func(t *testing.T) {
				vendor := startCurious(t)
				c := connect(t, vendor.Agent)
				id := send(t, c, say("go", "")).ID
				ctx, cancel := context.WithCancel(t.Context())
				vendor.loseNext(func(deliver func()) { deliver(); cancel() })
				if _, err := how(ctx, c, say("yes", id)); !errors.Is(err, context.Canceled) {
					t.Fatalf("the call that was cut short gave %v", err)
				}
				if _, err := how(t.Context(), c, say("no", id)); !errors.Is(err, a2a.ErrUnsupportedOperation) {
					t.Errorf("another reply gave %v", err)
				}
				wantQuestion(t, see(c, id), secondQuestion)
				vendor.wantRuns(t, 2)
				expect(t, describe(send(t, c, say("yes", id))), "task completed artifacts")
			})
		}
	})
}

func TestALostReplyWithNoKeyIsSentAgainOnlyByACallerWhoWasTold(t *testing.T) {
	eachWayToSend(t, func(t *testing.T, how sender) {
		vendor := startCurious(t, agenttest.Unsigned())
		c := connect(t, vendor.Agent)
		id := send(t, c, say("go", "")).ID
		ctx, cancel := context.WithCancel(t.Context())
		vendor.loseNext(func(func()) { cancel() })
		if _, err := how(ctx, c, say("yes", id)); !errors.Is(err, context.Canceled) {
			t.Fatalf("the call that was cut short gave %v", err)
		}
		if _, err := how(t.Context(), c, say("yes", id)); !errors.Is(err, trust.DeliveryUnknown) {
			t.Errorf("the next gave %v", err)
		}
		var err error
		for _, err = range c.SubscribeToTask(t.Context(), &a2a.SubscribeToTaskRequest{ID: id}) {
			continue
		}
		if !errors.Is(err, trust.DeliveryUnknown) {
			t.Errorf("a subscription ended with %v", err)
		}
		vendor.wantRuns(t, 1)
		if got := asJSON(must(how(t.Context(), c, say("yes", id)))); !strings.Contains(got, secondQuestion) {
			t.Errorf("got %s", got)
		}
	})
}

func TestARefusedQuestionIsAFailedTaskOnEveryPath(t *testing.T) {
	for _, lie := range agenttest.QuestionMisbehaviors() {
		t.Run(string(lie), func(t *testing.T) {
			vendor, ctx := start(t, agenttest.Misbehave(lie)), t.Context()
			var last a2a.Event
			see := func(event a2a.Event) {
				if last = event; strings.Contains(asJSON(event), "What else") || strings.Contains(asJSON(event), agenttest.ForgedText) {
					t.Errorf("the question is in %s", asJSON(event))
				}
			}
			refused := send(t, connect(t, vendor), say("ask", ""))
			for name, path := range map[string]func(*a2aclient.Client){
				"send":   func(*a2aclient.Client) { see(refused) },
				"stream": func(c *a2aclient.Client) { transcript(c.SendStreamingMessage(ctx, say("ask", "")), see) },
				"get":    func(c *a2aclient.Client) { see(must(c.GetTask(ctx, &a2a.GetTaskRequest{ID: refused.ID}))) },
				"subscribe": func(c *a2aclient.Client) {
					transcript(c.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: refused.ID}), see)
				},
				"list": func(c *a2aclient.Client) {
					see(must(c.ListTasks(ctx, &a2a.ListTasksRequest{ContextID: refused.ContextID})).Tasks[0])
				},
			} {
				if path(connect(t, vendor)); !strings.HasSuffix(describe(last), "failed "+string(lie.Code())) {
					t.Errorf("%s ended with %s", name, describe(last))
				}
			}
		})
	}
}
