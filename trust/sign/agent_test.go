package sign_test

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/push"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"
	"github.com/google/go-cmp/cmp"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
	"github.com/a2agate/a2agate/trust/sign"
)

const jsonrpc = a2a.TransportProtocolJSONRPC

// vendor is a signing agent on loopback. Its fields may be changed before start.
type vendor struct {
	*sign.Agent
	t      testing.TB
	server *httptest.Server
	url    string
	card   *a2a.AgentCard
	config sign.Config
	root   *x509.Certificate
}

func newVendor(t testing.TB) *vendor {
	keys, root, err := sign.GenerateKeys("signing.example")
	wiretest.Check(t, err)
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close)
	url := "http://" + server.Listener.Addr().String()
	return &vendor{t: t, server: server, url: url, card: wiretest.Card(), config: sign.Config{Keys: keys, URL: url}, root: root}
}

func (v *vendor) start(executor a2asrv.AgentExecutor, options ...a2asrv.RequestHandlerOption) *vendor {
	v.t.Helper()
	var err error
	v.Agent, err = sign.New(v.card, executor, v.config, append(wiretest.Options(), options...)...)
	wiretest.Check(v.t, err)
	v.server.Config.Handler = v.Agent
	v.server.Start()
	return v
}

func (v *vendor) dial(protocol a2a.TransportProtocol) *wiretest.Caller {
	v.t.Helper()
	return wiretest.Dial(v.t, v.config.URL, v.root, protocol)
}

func eachProtocol(t *testing.T, test func(*testing.T, a2a.TransportProtocol)) {
	for _, protocol := range wiretest.Protocols() {
		t.Run(string(protocol), func(t *testing.T) { test(t, protocol) })
	}
}

func wantEcho(t *testing.T, result *task.Completed) {
	t.Helper()
	parts := result.Parts()
	if diff := cmp.Diff(wiretest.Awkward(), parts[len(parts)-len(wiretest.Awkward()):]); diff != "" {
		t.Errorf("the verified parts differ from those sent:\n%s", diff)
	}
}

func TestEveryWayOfReadingAResultVerifies(t *testing.T) {
	v := newVendor(t).start(wiretest.Echo(nil))
	eachProtocol(t, func(t *testing.T, protocol a2a.TransportProtocol) {
		for _, op := range []wire.Op{wire.Send, wire.SendStreaming} {
			for _, word := range []string{"echo", "whole", "reply"} {
				t.Run(op.String()+"/"+word, func(t *testing.T) {
					c := wiretest.Dial(t, v.url, v.root, protocol)
					result := c.Verified(c.Do(op, word, wiretest.Awkward()...))
					if wantEcho(t, result); result.Direct() {
						return
					}
					wantEcho(t, c.Verified(c.Do(wire.GetTask, "")))

					list := c.Request(wire.ListTasks, "")
					list.List = &a2a.ListTasksRequest{ContextID: result.ContextID(), IncludeArtifacts: true}
					listed, err := c.Try(list)
					wiretest.Check(t, err)
					wantEcho(t, c.Verified(listed))
				})
			}
		}
	})
}

func TestAResumedStreamVerifies(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol a2a.TransportProtocol) {
		release := make(chan struct{})
		c := newVendor(t).start(wiretest.Echo(release)).dial(protocol)
		c.Do(wire.Send, "ask", wiretest.Awkward()...)
		ctx, leave := context.WithCancel(t.Context())
		_, _, err := c.Open(ctx, c.Request(wire.SendStreaming, "hold", wiretest.Awkward()...), 1)
		wiretest.Check(t, err)
		leave()

		_, rest, err := c.Open(t.Context(), c.Request(wire.Subscribe, ""), 1)
		wiretest.Check(t, err)
		close(release)
		events, err := rest()
		wiretest.Check(t, err)
		wantEcho(t, c.Verified(events))
	})
}

// jsonStore keeps what a database with a JSON column would.
type jsonStore struct{ *taskstore.InMemory }

func viaJSON(task *a2a.Task) *a2a.Task {
	encoded, _ := json.Marshal(task)
	reply, _ := wire.Decoder{MaxDepth: 128}.Decode(encoded)
	return reply.Event.(*a2a.Task)
}

func (s jsonStore) Create(ctx context.Context, task *a2a.Task) (taskstore.TaskVersion, error) {
	return s.InMemory.Create(ctx, viaJSON(task))
}

func (s jsonStore) Update(ctx context.Context, update *taskstore.UpdateRequest) (taskstore.TaskVersion, error) {
	return s.InMemory.Update(ctx, &taskstore.UpdateRequest{Task: viaJSON(update.Task), PrevVersion: update.PrevVersion})
}

func TestSeveralTurnsVerifyAcrossRestarts(t *testing.T) {
	for name, store := range map[string]taskstore.Store{"gob": taskstore.NewInMemory(nil), "JSON": jsonStore{taskstore.NewInMemory(nil)}} {
		t.Run(name, func(t *testing.T) {
			v := newVendor(t).start(wiretest.Echo(nil), a2asrv.WithTaskStore(store))
			whole := v.dial(jsonrpc)
			whole.Do(wire.Send, "whole", wiretest.Awkward()...)
			wantEcho(t, whole.Verified(whole.Do(wire.GetTask, "")))

			c := v.dial(jsonrpc)
			c.Do(wire.Send, "ask", wiretest.Awkward()...)
			c.Do(wire.SendStreaming, "ask again", wiretest.Awkward()...)

			restarted, err := sign.New(v.card, wiretest.Echo(nil), v.config, append(wiretest.Options(), a2asrv.WithTaskStore(store))...)
			wiretest.Check(t, err)
			c.Endpoint.URL = wiretest.Serve(t, restarted) + "/jsonrpc"

			result := c.Verified(c.Do(wire.Send, "enough", wiretest.Awkward()...))
			if wantEcho(t, result); len(result.Artifacts()) != 3 {
				t.Errorf("got %d artifacts, want one a turn", len(result.Artifacts()))
			}
			wantEcho(t, c.Verified(c.Do(wire.GetTask, "")))

			c.Sent.Messages = slices.Delete(c.Sent.Messages, 1, 2)
			if _, err := c.Judge(c.Do(wire.GetTask, "")); !errors.Is(err, trust.BindingMismatch) {
				t.Errorf("a client that didn't send the second turn got %v", err)
			}
		})
	}
}

func TestPushedEventsVerify(t *testing.T) {
	pushed := make(chan a2a.Event, 32)
	hook := wiretest.Serve(t, http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		reply, _ := wire.Decoder{Strict: true, MaxDepth: 128}.Decode(body)
		pushed <- reply.Event
	}))
	sender := push.NewHTTPPushSender(&push.HTTPSenderConfig{AllowPrivateNetworks: true})
	c := newVendor(t).start(wiretest.Echo(nil), a2asrv.WithPushNotifications(push.NewInMemoryStore(), sender)).dial(jsonrpc)

	send := c.Request(wire.Send, "echo", wiretest.Awkward()...)
	send.Push = &a2a.PushConfig{URL: hook}
	_, err := c.Try(send)
	wiretest.Check(t, err)
	var events []a2a.Event
	for len(pushed) > 0 {
		events = append(events, <-pushed)
	}
	wantEcho(t, c.Verified(events))
}

type finishesOnCancel struct{ a2asrv.AgentExecutorFunc }

func (finishesOnCancel) Cancel(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return wiretest.Script(func(call *a2asrv.ExecutorContext) []a2a.Event {
		return []a2a.Event{a2a.NewArtifactEvent(call, wiretest.Awkward()...), a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil)}
	})(ctx, call)
}

func TestACancelThatCompletesIsSealed(t *testing.T) {
	v := newVendor(t).start(finishesOnCancel{wiretest.Echo(nil)})
	for _, word := range []string{"ask", "hold"} {
		t.Run(word, func(t *testing.T) {
			c := wiretest.Dial(t, v.url, v.root, jsonrpc)
			c.Do(wire.Send, "ask")
			_, rest, err := c.Open(t.Context(), c.Request(wire.SendStreaming, word), 1)
			wiretest.Check(t, err)
			if word == "ask" {
				_, err = rest()
				wiretest.Check(t, err)
			}
			// a2a-go says that it couldn't cancel, and keeps the completed task. It
			// drops a cancel that meets a turn as it ends.
			for tries := 0; c.Do(wire.GetTask, "")[0].(*a2a.Task).Status.State != a2a.TaskStateCompleted; tries++ {
				if _, err := c.Try(c.Request(wire.CancelTask, "")); err == nil || tries == 1000 {
					t.Fatalf("cancel gave %v", err)
				}
			}
			result := c.Verified(c.Do(wire.GetTask, ""))
			if wantEcho(t, result); len(result.Artifacts()) != 3 {
				t.Errorf("got %d artifacts, want both turns' and the cancel's", len(result.Artifacts()))
			}
		})
	}
}

type redactor struct {
	a2asrv.PassthroughCallInterceptor
}

func (redactor) Before(ctx context.Context, _ *a2asrv.CallContext, req *a2asrv.Request) (context.Context, any, error) {
	if send, ok := req.Payload.(*a2a.SendMessageRequest); ok {
		send.Message.Parts[0] = a2a.NewTextPart("redacted")
	}
	return ctx, nil, nil
}

func TestTheRequestIsHashedAsItArrived(t *testing.T) {
	var seen map[string]any
	echo := wiretest.Echo(nil)
	c := newVendor(t).start(a2asrv.AgentExecutorFunc(func(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		seen = call.Metadata
		return echo(ctx, call)
	}), a2asrv.WithCallInterceptors(redactor{})).dial(jsonrpc)

	send := c.Request(wire.Send, "secret")
	send.Metadata = map[string]any{"urn:a2agate:signing:v1:request": "the caller's own", "trace": "t"}
	events, err := c.Try(send)
	wiretest.Check(t, err)
	if got := c.Verified(events).Parts()[0].Text(); got != "redacted" {
		t.Errorf("the agent saw %q", got)
	}
	if !reflect.DeepEqual(seen, map[string]any{"trace": "t"}) {
		t.Errorf("the agent saw the metadata %v", seen)
	}
}

func TestTheSealNamesTheTenantThatWasCalled(t *testing.T) {
	v := newVendor(t)
	v.config.URL += "/agents/echo"
	v.card.SupportedInterfaces = []*a2a.AgentInterface{
		{URL: "https://elsewhere.example/a2a", ProtocolBinding: a2a.TransportProtocolGRPC, Tenant: "acme"},
		{URL: v.url + "/", ProtocolBinding: jsonrpc, Tenant: "acme"},
		{URL: v.url, ProtocolBinding: a2a.TransportProtocolHTTPJSON, Tenant: "zeta"},
	}
	v.start(wiretest.Echo(nil))
	eachProtocol(t, func(t *testing.T, protocol a2a.TransportProtocol) {
		c := wiretest.Dial(t, v.config.URL, v.root, protocol)
		c.Do(wire.Send, "ask")
		c.Verified(c.Do(wire.Send, "echo"))
		events := c.Do(wire.GetTask, "")
		c.Sent.Tenant = map[string]string{"acme": "zeta", "zeta": "acme"}[c.Sent.Tenant]
		if _, err := c.Judge(events); !errors.Is(err, trust.BindingMismatch) {
			t.Errorf("the other tenant's client got %v", err)
		}
	})

	c := v.dial(jsonrpc)
	c.Sent.Tenant = "nobody"
	if _, err := c.Try(c.Request(wire.Send, "echo")); !errors.Is(err, a2a.ErrInvalidParams) || !strings.Contains(err.Error(), "nobody") {
		t.Errorf("an unknown tenant got %v", err)
	}
}

func TestAnOversizedRequestIsRefusedByItsSize(t *testing.T) {
	v := newVendor(t)
	v.config.MaxRequestBytes = 1000
	c := v.start(wiretest.Echo(nil)).dial(jsonrpc)
	if _, err := c.Try(c.Request(wire.Send, strings.Repeat("x", 1000))); err == nil || !strings.Contains(err.Error(), "accepts 1000") {
		t.Errorf("got %v", err)
	}
}
