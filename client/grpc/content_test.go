package grpc_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	v03 "github.com/a2aproject/a2a-go/a2apb"
	"github.com/a2aproject/a2a-go/v2/a2a"
	v1 "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/trust"
)

func data(v any) *v1.Part { return &v1.Part{Content: &v1.Part_Data{Data: must(structpb.NewValue(v))}} }

// echo returns a request's parts as they came, which a2a-go's server can't always do.
func echo(x exchange) error {
	if strings.HasPrefix(x.method, "/lf.") {
		var req v1.SendMessageRequest
		x.request(&req)
		return x.SendMsg(event(completed(req.Message.Parts...)))
	}
	var req v03.SendMessageRequest
	x.request(&req)
	req.Request.Role, req.Request.MessageId = v03.Role_ROLE_AGENT, "m2"
	return x.SendMsg(&v03.StreamResponse{Payload: &v03.StreamResponse_Msg{Msg: req.Request}})
}

func TestAnyJSONValueAndEmptyContentCrossInBothVersions(t *testing.T) {
	server := script(t, echo)
	for _, version := range []string{"1.0", "0.3"} {
		agent := unverified(t, server.Addr().String(), version)
		for _, content := range []a2a.PartContent{
			a2a.Data{}, a2a.Data{Value: "s"}, a2a.Data{Value: 0.0}, a2a.Data{Value: false}, a2a.Data{Value: []any{}},
			a2a.Data{Value: map[string]any{}},
			a2a.Data{Value: []any{nil, map[string]any{"value": 1.0}}}, a2a.Data{Value: float64(1 << 53)}, a2a.Raw{}, a2a.Raw("YWJj"), a2a.Text(""),
		} {
			part := &a2a.Part{Content: content, Metadata: map[string]any{"k": "v"}}
			equal(t, must(agent.Run(t.Context(), client.Message(part))).Parts(), []*a2a.Part{part})
		}
	}
}

func TestOldFileBytesAreBase64OnlyWhenAskedFor(t *testing.T) {
	var got []byte
	server := script(t, func(x exchange) error {
		var req v03.SendMessageRequest
		x.request(&req)
		got = req.Request.Parts[0].GetFile().GetFileWithBytes()
		return echo(x)
	})
	agent := unverified(t, server.Addr().String(), "0.3")
	for onWire, options := range map[string][]client.CallOption{"abc": nil, "YWJj": {client.WithBase64FileBytes()}} {
		done := must(agent.Run(t.Context(), client.Message(a2a.NewRawPart([]byte("abc"))), options...))
		equal(t, []string{string(got), string(done.Parts()[0].Raw())}, []string{onWire, "abc"})
	}
}

func TestWhatProtobufWouldChangeIsRefusedBeforeItIsSent(t *testing.T) {
	server := script(t, echo)
	agent, big := server.agent(t), map[string]any{"id": int64(1<<53 + 1)}
	inMetadata := client.Text("hi")
	inMetadata.Metadata = big
	badID := client.Text("hi")
	badID.ContextID = "\xff"
	for want, send := range map[string]struct {
		message *a2a.Message
		options []client.CallOption
	}{
		"data.id":          {message: client.Data(big)},
		"metadata.id":      {message: inMetadata},
		"9007199254740993": {client.Text("hi"), []client.CallOption{client.WithMetadata(big)}},
		"NaN":              {message: client.Data(math.NaN())},
		"UTF-8":            {message: badID},
		"ASCII":            {client.Text("hi"), []client.CallOption{client.WithHeader("X-Name", "é")}},
	} {
		if _, err := agent.Run(t.Context(), send.message, send.options...); err == nil || !strings.Contains(err.Error(), want) ||
			!client.SafeToFailOver(err) {
			t.Errorf("got %v, want an unsent request and a word of %s", err, want)
		}
	}
}

func TestOddOptionalFieldsDoNotCostTheTask(t *testing.T) {
	odd := completed(text("kept"), data(math.NaN()), &v1.Part{Content: &v1.Part_Data{Data: &structpb.Value{}}}, &v1.Part{})
	odd.Status.Timestamp = &timestamppb.Timestamp{Seconds: math.MaxInt64}
	odd.History = []*v1.Message{{Role: 9, Parts: []*v1.Part{{}}}}
	odd.Metadata = &structpb.Struct{Fields: map[string]*structpb.Value{"score": structpb.NewNumberValue(math.Inf(1))}}
	agent := script(t, func(x exchange) error {
		check(t, x.SendMsg(&v1.StreamResponse{})) // a heartbeat
		return x.SendMsg(event(odd))
	}).agent(t)
	equal(t, must(agent.Run(t.Context(), client.Text("hi"))).Parts(),
		[]*a2a.Part{a2a.NewTextPart("kept"), {Content: a2a.Data{Value: "NaN"}}, {Content: a2a.Data{}}, a2a.NewTextPart("")})
}

func TestRepliesPastALimitNameIt(t *testing.T) {
	nested := func(depth int) proto.Message {
		var v any = "x"
		for range depth {
			v = map[string]any{"k": v}
		}
		return completed(data(v))
	}
	limits := client.WithLimits(trust.Limits{ReplyBytes: 1 << 16, JSONDepth: 20})
	for name, c := range map[string]struct {
		reply  proto.Message
		want   error
		naming string
	}{
		"at the depth":        {reply: nested(20)},
		"just past the depth": {nested(21), trust.LimitExceeded, "Limits.JSONDepth"},
		"far past the depth":  {nested(2000), trust.LimitExceeded, "Limits.JSONDepth"},
		"under the size":      {reply: completed(text(strings.Repeat("x", 65000)))},
		"just past the size":  {completed(text(strings.Repeat("x", 1<<16))), trust.LimitExceeded, "Limits.ReplyBytes"},
		"far past the size":   {completed(text(strings.Repeat("x", 8<<20))), trust.LimitExceeded, "Limits.ReplyBytes"},
		"not a task":          {wrapperspb.Bytes([]byte{0xff}), a2a.ErrInvalidAgentResponse, "protobuf"},
	} {
		t.Run(name, func(t *testing.T) {
			server := script(t, func(x exchange) error { return x.SendMsg(c.reply) })
			_, err := server.agent(t, limits).Get(t.Context(), "t1")
			if wantError(t, err, c.want); err != nil && !strings.Contains(err.Error(), c.naming) {
				t.Errorf("%v doesn't name %s", err, c.naming)
			}
			equal(t, server.calls.Load(), 1)
		})
	}
}

func TestAStreamMayLastAnyNumberOfEventsThatAddNothing(t *testing.T) {
	server := script(t, func(x exchange) error {
		for range 10_000 {
			check(t, x.SendMsg(event(working())))
		}
		return x.SendMsg(event(completed(text("done"))))
	})
	agent := server.agent(t, client.WithLimits(trust.Limits{TaskBytes: 1 << 16}))
	equal(t, must(agent.Run(t.Context(), client.Text("hi"))).Text(), "done")
}

func TestAReplyMayBeLargerThanGRPCsOwnLimit(t *testing.T) {
	long := strings.Repeat("x", 5<<20)
	agent := script(t, func(x exchange) error { return x.SendMsg(completed(text(long))) }).agent(t)
	equal(t, must(agent.Get(t.Context(), "t1")).Result().Text(), long)
}

func TestOptionsAndFiltersReachTheRequest(t *testing.T) {
	var send v1.SendMessageRequest
	var list v1.ListTasksRequest
	agent := script(t, func(x exchange) error {
		if strings.HasSuffix(x.method, "ListTasks") {
			x.request(&list)
			return x.SendMsg(&v1.ListTasksResponse{TotalSize: 7, PageSize: 2, NextPageToken: "q"})
		}
		x.request(&send)
		return echo(x)
	}).agent(t)

	message := client.Text("hi")
	message.ID, message.ReferenceTasks, message.Extensions = "m1", []a2a.TaskID{"t0"}, []string{"urn:x"}
	must(agent.Run(t.Context(), message, client.Blocking(), client.WithHistoryLength(0), client.WithOutputModes("text/plain"),
		client.WithMetadata(map[string]any{"k": 1})))
	if want := (&v1.SendMessageRequest{
		Message: &v1.Message{MessageId: "m1", Role: v1.Role_ROLE_USER, Parts: []*v1.Part{text("hi")},
			ReferenceTaskIds: []string{"t0"}, Extensions: []string{"urn:x"}},
		Configuration: &v1.SendMessageConfiguration{HistoryLength: new(int32(0)), AcceptedOutputModes: []string{"text/plain"}},
		Metadata:      must(structpb.NewStruct(map[string]any{"k": 1})),
	}); !proto.Equal(&send, want) {
		t.Errorf("got %v, want %v", &send, want)
	}

	after := time.Unix(1e9, 0)
	page := must(agent.ListPage(t.Context(),
		a2a.ListTasksRequest{Status: a2a.TaskStateCanceled, PageSize: 2, PageToken: "p", StatusTimestampAfter: &after}))
	if want := (&v1.ListTasksRequest{Status: v1.TaskState_TASK_STATE_CANCELED, PageSize: new(int32(2)), PageToken: "p",
		StatusTimestampAfter: timestamppb.New(after)}); !proto.Equal(&list, want) {
		t.Errorf("got %v, want %v", &list, want)
	}
	equal(t, []any{page.TotalSize, page.PageSize, page.NextPageToken}, []any{7, 2, "q"})

	_, err := agent.ListPage(t.Context(), a2a.ListTasksRequest{Status: "finished"})
	wantError(t, err, a2a.ErrInvalidParams)
}

type intercepting struct {
	a2asrv.PassthroughCallInterceptor
	before func(*a2asrv.CallContext)
}

func (i intercepting) Before(ctx context.Context, call *a2asrv.CallContext, _ *a2asrv.Request) (context.Context, any, error) {
	i.before(call)
	return ctx, nil, nil
}

func beforeEachCall(before func(*a2asrv.CallContext)) agenttest.Option {
	return agenttest.WrapHandler(func(h a2asrv.RequestHandler) a2asrv.RequestHandler {
		return &a2asrv.InterceptedHandler{Handler: h, Interceptors: []a2asrv.CallInterceptor{intercepting{before: before}}}
	})
}

func TestTheTenantGoesIntoEveryRequest(t *testing.T) {
	ctx := t.Context()
	var vendor *agenttest.Agent
	vendor = start(t, onGRPC(), agenttest.Tenant("acme"), releaseOnSubscribe(&vendor), agenttest.Push(),
		agenttest.ExtendedCard(func(*a2a.AgentCard) {}),
		beforeEachCall(func(call *a2asrv.CallContext) { equal(t, call.Method()+" "+call.Tenant(), call.Method()+" acme") }))
	agent := connect(t, vendor, nil)
	must(agent.Run(ctx, client.Text("hi")))
	id := must(agent.Start(ctx, client.Text("hold"), client.WithoutStreaming())).ID()
	must(agent.Join(must(agent.Start(ctx, client.Text("hold"), client.WithoutStreaming())).ID()).Wait(ctx))
	must(agent.CreatePushConfig(ctx, a2a.PushConfig{TaskID: id, ID: "a", URL: webhook(t)}))
	must(agent.GetPushConfig(ctx, id, "a"))
	for _, err := range agent.ListPushConfigs(ctx, id) {
		check(t, err)
	}
	check(t, agent.DeletePushConfig(ctx, id, "a"))
	must(agent.Get(ctx, id))
	must(agent.ListPage(ctx, a2a.ListTasksRequest{}))
	must(agent.Cancel(ctx, id))
	must(agent.ExtendedCard(ctx))
	if counts := vendor.RequestCounts(); len(counts) != 12 {
		t.Errorf("the requests were %v, want the card's and all eleven", counts)
	}
}

func TestExtensionsAreAskedForAndConfirmed(t *testing.T) {
	extension := a2a.AgentExtension{URI: "https://ext.example/alerts/v1"}
	for _, version := range []a2a.ProtocolVersion{"1.0", "0.3"} {
		vendor := start(t, onGRPC(), agenttest.Versions(version), beforeEachCall(func(call *a2asrv.CallContext) {
			if call.Extensions().Requested(&extension) {
				call.Extensions().Activate(&extension)
			}
		}))
		agent := connect(t, vendor, nil, client.WithExtensions(extension.URI))
		must(agent.Run(t.Context(), client.Text("hi"), client.Blocking()))
		equal(t, agent.ActiveExtensions(), []string{extension.URI})
	}
}

func TestTheOtherVersionIsTriedOnceUnlessOneIsPinned(t *testing.T) {
	for declared, spoken := range map[string]a2a.ProtocolVersion{"1.0": "0.3", "0.3": "1.0"} {
		vendor := start(t, onGRPC(), agenttest.Unsigned(), agenttest.PlainHTTP(), agenttest.Versions(spoken))
		agent := unverified(t, vendor.GRPCAddr, declared)
		_, err := agent.Run(t.Context(), client.Text("hi"), client.WithVersion(a2a.ProtocolVersion(declared)))
		wantError(t, err, a2a.ErrMethodNotFound)
		equal(t, must(agent.Run(t.Context(), client.Text("hi"))).Text(), "hi")
		equal(t, must(agent.Interface()).Version, spoken)
	}
}

func TestAnExtendedCardsSignatureIsChecked(t *testing.T) {
	card := new(v1.AgentCard)
	vendor := start(t, onGRPC(), agenttest.ExtendedCard(func(*a2a.AgentCard) {}), agenttest.GRPCOptions(grpc.UnaryInterceptor(
		func(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) { return card, nil })))
	check(t, protojson.Unmarshal(vendor.CardJSON(), card))
	equal(t, must(connect(t, vendor, nil).ExtendedCard(t.Context())).Name, card.Name)
	card.Name = "Renamed"
	_, err := connect(t, vendor, nil).ExtendedCard(t.Context())
	wantError(t, err, trust.CardSignatureInvalid)
}
