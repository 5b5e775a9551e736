package grpc_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// cell is one binding in one version, on a2a-go's server.
type cell struct {
	binding a2a.TransportProtocol
	version a2a.ProtocolVersion
}

var bindings = []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC}

func everyCell(t *testing.T, test func(*testing.T, cell)) {
	for _, binding := range bindings {
		for _, version := range []a2a.ProtocolVersion{"1.0", "0.3"} {
			t.Run(fmt.Sprint(binding, " ", version), func(t *testing.T) { test(t, cell{binding, version}) })
		}
	}
}

func (c cell) start(t *testing.T, options ...agenttest.Option) (*agenttest.Agent, *client.Agent) {
	t.Helper()
	vendor := start(t, append(options, agenttest.Bindings(c.binding), agenttest.Versions(c.version))...)
	agent := connect(t, vendor, nil, client.WithBase64FileBytes())
	if used := must(agent.Interface()); used.Binding != c.binding || used.Version != c.version {
		t.Fatalf("the client chose %v", used)
	}
	return vendor, agent
}

// assurance is the highest that the version allows: 0.3 has a signed card, and no seal.
func (c cell) assurance() trust.Assurance {
	if c.version == "0.3" {
		return trust.VerifyCard
	}
	return trust.VerifyArtifacts
}

func (c cell) wantResult(t *testing.T, done *task.Completed, text string) {
	t.Helper()
	if done == nil {
		t.Fatal("there is no result")
	}
	if done.Text() != text || done.Evidence().Assurance != c.assurance() {
		t.Errorf("got %q at %q, want %q at %q", done.Text(), done.Evidence().Assurance, text, c.assurance())
	}
}

func TestEveryOperationWorksOnEveryBindingAndVersion(t *testing.T) {
	ctx := t.Context()
	hook := func(id a2a.TaskID, name string) a2a.PushConfig {
		return a2a.PushConfig{TaskID: id, ID: name, URL: webhook(t), Token: "t", Auth: &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: "c"}}
	}
	finished := func(agent *client.Agent) a2a.TaskID { return must(agent.Run(ctx, client.Text("hi"))).ID() }
	held := func(agent *client.Agent) a2a.TaskID {
		started := must(agent.Start(ctx, client.Text("hold"), client.WithoutStreaming()))
		defer started.Close()
		return started.ID()
	}
	configIDs := func(agent *client.Agent, id a2a.TaskID) (ids []string) {
		for config, err := range agent.ListPushConfigs(ctx, id) {
			ids = append(ids, must(config, err).ID)
		}
		return slices.Sorted(slices.Values(ids))
	}
	operations := []struct {
		op  agenttest.Operation
		run func(*testing.T, cell, *client.Agent)
	}{
		{agenttest.Send, func(t *testing.T, c cell, agent *client.Agent) {
			c.wantResult(t, must(agent.Run(ctx, client.Text("hi"), client.Blocking())), "hi")
			c.wantResult(t, must(agent.Run(ctx, client.Text("polled"), client.WithoutStreaming())), "polled")
			c.wantResult(t, must(agent.Run(ctx, client.Text("reply"), client.Blocking())), "reply")
		}},
		{agenttest.Stream, func(t *testing.T, c cell, agent *client.Agent) {
			c.wantResult(t, must(agent.Run(ctx, client.Text("chunks 3"))), "0 1 2 ")
			c.wantResult(t, must(agent.Run(ctx, client.Text("reply"))), "reply")
			_, err := agent.Run(ctx, client.Text("ask"))
			question, ok := errors.AsType[*client.InputRequired](err)
			if !ok || task.Text(question.Message) != "What else?" {
				t.Fatalf("got %v, want the question", err)
			}
			check(t, question.Task.Reply(ctx, client.Text("that")))
			c.wantResult(t, must(question.Task.Wait(ctx)), "that")
		}},
		{agenttest.Get, func(t *testing.T, c cell, agent *client.Agent) {
			c.wantResult(t, must(agent.Get(ctx, finished(agent))).Result(), "hi")
		}},
		{agenttest.List, func(t *testing.T, c cell, agent *client.Agent) {
			first := must(agent.Run(ctx, client.Text("hi")))
			again := client.Text("hi")
			again.ContextID = first.ContextID()
			must(agent.Run(ctx, again))
			finished(agent)
			listed := 0
			for snapshot, err := range agent.List(ctx, a2a.ListTasksRequest{ContextID: first.ContextID(), PageSize: 1, IncludeArtifacts: true}) {
				check(t, err)
				c.wantResult(t, snapshot.Result(), "hi")
				listed++
			}
			if listed != 2 {
				t.Errorf("%d tasks were listed, want the context's 2", listed)
			}
		}},
		{agenttest.Cancel, func(t *testing.T, _ cell, agent *client.Agent) {
			if state := must(agent.Cancel(ctx, held(agent))).State(); state != task.StateCanceled {
				t.Errorf("the task is %v", state)
			}
		}},
		{agenttest.Subscribe, func(t *testing.T, c cell, agent *client.Agent) {
			var last streaming.Event
			for event, err := range agent.Join(held(agent), client.WithVersion(c.version)).Events(ctx) { // which alone subscribes in 0.3
				last = must(event, err)
			}
			c.wantResult(t, last.(streaming.Result).Completed, "hold")
		}},
		{agenttest.CreatePushConfig, func(t *testing.T, _ cell, agent *client.Agent) {
			want := hook(held(agent), "a")
			equal(t, *must(agent.CreatePushConfig(ctx, want)), want)
		}},
		{agenttest.GetPushConfig, func(t *testing.T, _ cell, agent *client.Agent) {
			want := hook(held(agent), "a")
			must(agent.CreatePushConfig(ctx, want))
			equal(t, *must(agent.GetPushConfig(ctx, want.TaskID, "a")), want)
		}},
		{agenttest.ListPushConfigs, func(t *testing.T, _ cell, agent *client.Agent) {
			config := hook("", "with-send")
			id := must(agent.Run(ctx, client.Text("hi"), client.WithPushConfig(&config))).ID()
			must(agent.CreatePushConfig(ctx, hook(id, "a")))
			equal(t, configIDs(agent, id), []string{"a", "with-send"})
		}},
		{agenttest.DeletePushConfig, func(t *testing.T, _ cell, agent *client.Agent) {
			id := held(agent)
			must(agent.CreatePushConfig(ctx, hook(id, "a")))
			must(agent.CreatePushConfig(ctx, hook(id, "b")))
			check(t, agent.DeletePushConfig(ctx, id, "a"))
			equal(t, configIDs(agent, id), []string{"b"})
		}},
		{agenttest.GetExtendedCard, func(t *testing.T, _ cell, agent *client.Agent) {
			if skills := must(agent.ExtendedCard(ctx)).Skills; len(skills) != 2 || skills[1].ID != "secret" {
				t.Errorf("the skills are %v", skills)
			}
		}},
	}
	extended := agenttest.ExtendedCard(func(card *a2a.AgentCard) {
		card.Skills = append(card.Skills, a2a.AgentSkill{ID: "secret", Name: "Secret", Description: "For members.", Tags: []string{"test"}})
	})
	everyCell(t, func(t *testing.T, c cell) {
		var vendor *agenttest.Agent
		var agent *client.Agent
		vendor, agent = c.start(t, agenttest.Push(), extended, releaseOnSubscribe(&vendor))
		for _, o := range operations {
			t.Run(string(o.op), func(t *testing.T) {
				defer failOnPanic(t)
				if o.op == agenttest.List && c == (cell{a2a.TransportProtocolJSONRPC, "0.3"}) { // 0.3 has no such method
					_, err := agent.ListPage(ctx, a2a.ListTasksRequest{})
					wantError(t, err, a2a.ErrMethodNotFound)
					return
				}
				before := vendor.Requests(o.op)
				if o.run(t, c, agent); vendor.Requests(o.op) == before {
					t.Error("the operation never reached the agent")
				}
			})
		}
	})
}

// releasing lets a held task finish only once a subscriber has had its first event.
type releasing struct {
	a2asrv.RequestHandler
	vendor **agenttest.Agent
}

func releaseOnSubscribe(vendor **agenttest.Agent) agenttest.Option {
	return agenttest.WrapHandler(func(h a2asrv.RequestHandler) a2asrv.RequestHandler { return releasing{h, vendor} })
}

func (r releasing) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for event, err := range r.RequestHandler.SubscribeToTask(ctx, req) {
			if !yield(event, err) {
				return
			}
			(*r.vendor).Release(req.ID)
		}
	}
}

// refusing answers reads and sends with whatever error is stored.
type refusing struct {
	a2asrv.RequestHandler
	err *atomic.Pointer[error]
}

func (r refusing) GetTask(context.Context, *a2a.GetTaskRequest) (*a2a.Task, error) {
	return nil, *r.err.Load()
}

func (r refusing) SendStreamingMessage(context.Context, *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) { yield(nil, *r.err.Load()) }
}

func TestErrorsAreTheSameOnEveryBindingAndVersion(t *testing.T) {
	sentinels := []error{
		a2a.ErrTaskNotFound, a2a.ErrTaskNotCancelable, a2a.ErrPushNotificationNotSupported, a2a.ErrUnsupportedOperation,
		a2a.ErrUnsupportedContentType, a2a.ErrInvalidAgentResponse, a2a.ErrExtendedCardNotConfigured, a2a.ErrExtensionSupportRequired,
		a2a.ErrInvalidParams, a2a.ErrInvalidRequest, a2a.ErrInternalError, a2a.ErrUnauthenticated, a2a.ErrUnauthorized,
	}
	everyCell(t, func(t *testing.T, c cell) {
		var next atomic.Pointer[error]
		_, agent := c.start(t, agenttest.WrapHandler(func(h a2asrv.RequestHandler) a2asrv.RequestHandler { return refusing{h, &next} }))
		for _, want := range sentinels {
			next.Store(new(error(a2a.NewError(want, "the reason"))))
			_, read := agent.Get(t.Context(), "t1")
			_, sent := agent.Run(t.Context(), client.Text("hi"))
			for call, err := range map[string]error{"get": read, "stream": sent} {
				answer, ok := errors.AsType[*client.AgentError](err)
				if !ok || answer.Code == 0 || !strings.Contains(answer.Message, "the reason") {
					t.Errorf("%s: for %q got %v, want the agent's error with its code and message", call, want, err)
				}
				for _, kind := range sentinels {
					if is := errors.Is(err, kind); is != errors.Is(want, kind) {
						t.Errorf("%s: for %q got %v, and errors.Is(%q) is %v", call, want, err, kind, is)
					}
				}
			}
		}
	})
}

func TestContentComesBackUnchangedOnEveryBindingAndVersion(t *testing.T) {
	file := func(content a2a.PartContent) *a2a.Part {
		return &a2a.Part{Content: content, Filename: "é.bin", MediaType: "application/octet-stream"}
	}
	parts := []*a2a.Part{
		{Content: a2a.Text("héllo\n"), Metadata: map[string]any{"k": []any{1.5, nil}}},
		file(a2a.Raw{0, 255, 1}),
		file(a2a.URL("https://files.example/a")),
		a2a.NewDataPart(map[string]any{"n": 4.0, "nested": map[string]any{"yes": true}}),
	}
	everyCell(t, func(t *testing.T, c cell) {
		defer failOnPanic(t)
		_, agent := c.start(t)
		for _, options := range [][]client.CallOption{nil, {client.Blocking()}} {
			if got := must(agent.Run(t.Context(), client.Message(parts...), options...)).Parts(); !reflect.DeepEqual(got, parts) {
				t.Errorf("got %s, want %s", asJSON(got), asJSON(parts))
			}
		}
	})
}

func TestAForgedResultIsRefusedOnEveryBinding(t *testing.T) {
	everyCell(t, func(t *testing.T, c cell) {
		lie := agenttest.TamperedArtifact
		if c.version == "0.3" {
			lie = agenttest.TamperedCard
		}
		vendor := start(t, agenttest.Bindings(c.binding), agenttest.Versions(c.version), agenttest.Misbehave(lie))
		agent, err := newClient(t, vendor.Policy()).Agent(t.Context(), vendor.URL)
		if err == nil {
			_, err = agent.Run(t.Context(), client.Text("hi"))
		}
		wantError(t, err, lie.Code())
	})
}
