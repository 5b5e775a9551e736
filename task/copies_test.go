package task_test

import (
	"context"
	"encoding/json"
	"io"
	"iter"
	"math"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/a2acompat"
	"github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func object() map[string]any {
	return map[string]any{"rows": []any{map[string]any{"n": 4.0, "s": "x"}}, "id": float64(1 << 53)}
}

func parts() []*a2a.Part {
	return []*a2a.Part{{Content: a2a.Data{Value: object()}, Metadata: object()}, a2a.NewTextPart("text")}
}

// endingIn is an agent that puts JSON values wherever a task can hold them.
func endingIn(state a2a.TaskState) agenttest.Option {
	return agenttest.Executor(a2asrv.AgentExecutorFunc(func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		status := func(state a2a.TaskState) a2a.Event {
			said := a2a.NewMessageForTask(a2a.MessageRoleAgent, call, parts()...)
			said.Metadata, said.Extensions = object(), []string{"urn:x"}
			update := a2a.NewStatusUpdateEvent(call, state, said)
			update.Metadata = object()
			return update
		}
		chunk := a2a.NewArtifactEvent(call, parts()...)
		chunk.Artifact.Metadata, chunk.Artifact.Extensions = object(), []string{"urn:x"}
		return func(yield func(a2a.Event, error) bool) {
			_ = yield(a2a.NewSubmittedTask(call, call.Message), nil) &&
				yield(status(a2a.TaskStateWorking), nil) && yield(chunk, nil) && yield(status(state), nil)
		}
	}))
}

func connect(t *testing.T, options ...agenttest.Option) (*client.Agent, *agenttest.Agent) {
	vendor := agenttest.Start(options...)
	t.Cleanup(vendor.Close)
	c := must(client.New(vendor.Policy(), grpc.Option()))
	t.Cleanup(func() { c.Close() })
	return must(c.Agent(t.Context(), vendor.URL)), vendor
}

// overwrite changes all that a caller can reach from v, and fails on a type that a caller couldn't name.
func overwrite(t *testing.T, v reflect.Value) {
	if !v.IsValid() {
		return
	}
	if strings.Contains(v.Type().PkgPath(), "/internal/") {
		t.Errorf("a caller was given a %v", v.Type())
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		switch v.Interface().(type) {
		case *task.Completed, *client.Task: // handles, which hold no content of their own
		default:
			overwrite(t, v.Elem())
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				overwrite(t, value)
			}
		}
	case reflect.Slice:
		for _, element := range v.Seq2() {
			overwrite(t, element)
		}
	case reflect.Map:
		for _, member := range v.Seq2() {
			overwrite(t, member)
		}
		v.Clear()
	}
	if v.CanSet() {
		v.SetZero()
	}
}

// answers calls every method of each handle that takes no argument, so that a new accessor is tested too.
func answers(handles ...any) (all []any) {
	for _, handle := range handles {
		value := reflect.ValueOf(handle)
		isNil := value.Kind() == reflect.Pointer && value.IsNil()
		for declared, method := range value.Methods() {
			if method.Type().NumIn() == 0 && (!isNil || declared.Name != "MarshalJSON") { // which json.Marshal never calls on nil
				for _, answer := range method.Call(nil) {
					if _, isHandle := answer.Interface().(*task.Verified); !isHandle {
						all = append(all, answer.Interface())
					}
				}
			}
		}
	}
	return all
}

func TestChangingWhatWasReturnedChangesNoLaterAnswer(t *testing.T) {
	for name, options := range map[string][]agenttest.Option{
		"verified":      {endingIn(a2a.TaskStateCompleted)},
		"over gRPC":     {endingIn(a2a.TaskStateCompleted), agenttest.Bindings(a2a.TransportProtocolGRPC)},
		"unsigned":      {endingIn(a2a.TaskStateCompleted), agenttest.Unsigned()},
		"in 0.3":        {endingIn(a2a.TaskStateCompleted), agenttest.Unsigned(), agenttest.Versions("0.3")},
		"failed":        {endingIn(a2a.TaskStateFailed)},
		"with question": {endingIn(a2a.TaskStateInputRequired)},
		"refused":       {endingIn(a2a.TaskStateCompleted), agenttest.Misbehave(agenttest.TamperedArtifact)},
	} {
		t.Run(name, func(t *testing.T) {
			agent, _ := connect(t, options...)
			handle := must(agent.Start(t.Context(), client.Message(parts()...), client.WithUnverifiedChunks()))
			var given []any
			for event, err := range handle.Events(t.Context()) {
				given = append(given, event, err)
			}
			ask := func() []any {
				s := handle.Snapshot()
				all := answers(s, s.Result())
				if verified, err := s.Result().Verified(); err == nil {
					var decoded any
					all = append(all, answers(verified), verified.Decode(&decoded), decoded, must(verified.Receipt(trust.ReceiptOptions{})))
				}
				return all
			}
			before := string(must(json.Marshal(ask())))
			if name != "refused" && !strings.Contains(before, `"data":{"id":9007199254740992,"rows":[{"n":4,"s":"x"}]}`) {
				t.Fatalf("the agent's data isn't in %s", before)
			}
			overwrite(t, reflect.ValueOf(append(given, ask()...)))
			if after := string(must(json.Marshal(ask()))); after != before {
				t.Errorf("the answers were\n%s\nand are now\n%s", before, after)
			}
		})
	}
}

func TestTheAdapterForA2AGoGivesPlainValues(t *testing.T) {
	for _, state := range []a2a.TaskState{a2a.TaskStateCompleted, a2a.TaskStateFailed, a2a.TaskStateInputRequired} {
		agent, _ := connect(t, endingIn(state), agenttest.Unsigned())
		adapter := must(a2acompat.New(agent))
		request := func() *a2a.SendMessageRequest { return &a2a.SendMessageRequest{Message: client.Message(parts()...)} }
		sent := must(adapter.SendMessage(t.Context(), request())).(*a2a.Task)
		if got := sent.Artifacts[0].Parts[0].Data(); !reflect.DeepEqual(got, object()) {
			t.Errorf("%s: expected %v, found %#v", state, object(), got)
		}
		given := []any{sent, must(adapter.GetTask(t.Context(), &a2a.GetTaskRequest{ID: sent.ID}))}
		given = append(given, must(adapter.ListTasks(t.Context(), &a2a.ListTasksRequest{IncludeArtifacts: true})))
		for event, err := range adapter.SendStreamingMessage(t.Context(), request()) {
			given = append(given, must(event, err))
		}
		overwrite(t, reflect.ValueOf(given))
	}
}

// respelling rewrites an agent's replies on their way out, after they are sealed.
func respelling(pairs ...string) agenttest.Option {
	return agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				next.ServeHTTP(w, r)
				return
			}
			reply := httptest.NewRecorder()
			next.ServeHTTP(reply, r)
			w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
			_, _ = io.WriteString(w, strings.NewReplacer(pairs...).Replace(reply.Body.String()))
		})
	})
}

func TestAVerifiedResultHasTheDoublesThatWereHashedAndAnotherKeepsItsDigits(t *testing.T) {
	odd := respelling("9007199254740992", "9007199254740993", `"n":4`, `"n":4.0`)
	for want, options := range map[any][]agenttest.Option{math.Ldexp(1, 53): nil, json.Number("9007199254740993"): {agenttest.Unsigned()}} {
		agent, vendor := connect(t, append(options, endingIn(a2a.TaskStateCompleted), odd)...)
		done := must(agent.Run(t.Context(), client.Text("hi")))
		var decoded struct {
			ID   any
			Rows []struct{ N int }
		}
		if err := done.Decode(&decoded); err != nil || decoded.ID != want || decoded.Rows[0].N != 4 {
			t.Errorf("expected %v and 4, found %+v, %v", want, decoded, err)
		}
		a, m := done.Artifacts()[0], done.Message()
		held := []any{a.Metadata, a.Parts[0].Data(), a.Parts[0].Metadata, m.Metadata, m.Parts[0].Data(), m.Parts[0].Metadata}
		if verified, err := done.Verified(); err == nil {
			proof := must(trust.VerifyReceipt(vendor.Policy(), must(verified.Receipt(trust.ReceiptOptions{})), trust.VerifyOptions{}))
			held = append(held, verified.Forward()[0].Data(), proof.Artifacts[0].Parts[0].Data(), proof.Message.Parts[0].Data())
		}
		for i, v := range held {
			if got := v.(map[string]any)["id"]; got != want {
				t.Errorf("value %d: expected %#v, found %#v", i, want, got)
			}
		}
	}
}
