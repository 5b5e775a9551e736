package grpc_test

import (
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust/sign"
	signgrpc "github.com/a2agate/a2agate/trust/sign/grpc"
)

// events reads protobuf through ProtoJSON, and so without a2a-go's conversion.
func events(m proto.Message, err error) []a2a.Event {
	reply := pki.Must(wire.Decoder{Strict: true, MaxDepth: 128}.Decode(pki.Must(protojson.Marshal(pki.Must(m, err)))))
	if reply.Event == nil {
		return []a2a.Event{reply.Tasks[0]}
	}
	return []a2a.Event{reply.Event}
}

func drain(stream grpc.ServerStreamingClient[a2apb.StreamResponse]) (all []a2a.Event) {
	for {
		event, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return all
		}
		all = append(all, events(event, err)...)
	}
}

func TestAnyJSONValueVerifiesOverGRPC(t *testing.T) {
	keys, root, err := sign.GenerateKeys("signing.example")
	wiretest.Check(t, err)
	web, release := httptest.NewUnstartedServer(nil), make(chan struct{})
	url := "http://" + web.Listener.Addr().String()
	agent := pki.Must(sign.New(wiretest.Card(), wiretest.Echo(release), sign.Config{Keys: keys, URL: url}, wiretest.Options()...))
	web.Config.Handler = agent
	web.Start()
	defer web.Close()

	listener, server := pki.Must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	signgrpc.Register(server, agent)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn := pki.Must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	stub, ctx := a2apb.NewA2AServiceClient(conn), metadata.AppendToOutgoingContext(t.Context(), "a2a-version", "1.0")

	parts := wiretest.Awkward()
	for _, value := range []any{nil, "text", 1.5, []any{}, []any{true}, map[string]any{"value": 1.0}} {
		parts = append(parts, a2a.NewDataPart(value))
	}
	var c *wiretest.Caller
	request := func(word string) *a2apb.SendMessageRequest {
		c = wiretest.Dial(t, url, root, a2a.TransportProtocolJSONRPC)
		r := c.Request(wire.Send, word, parts...)
		c.Sent.Messages = []*a2a.Message{r.Message}
		var req a2apb.SendMessageRequest
		wiretest.Check(t, protojson.Unmarshal(pki.Must(wire.Encoder{}.Body(r)), &req))
		return &req
	}
	verify := func(how string, served []a2a.Event) *task.Completed {
		result, err := c.Judge(served)
		if err != nil {
			t.Fatalf("%s: %v", how, err)
		}
		if diff := cmp.Diff(parts, result.Parts()[1:]); diff != "" {
			t.Errorf("%s:\n%s", how, diff)
		}
		return result
	}

	verify("a direct reply", events(stub.SendMessage(ctx, request("reply"))))
	verify("a stream", drain(pki.Must(stub.SendStreamingMessage(ctx, request("echo")))))
	done := verify("a blocking send", events(stub.SendMessage(ctx, request("echo"))))
	verify("a get", events(stub.GetTask(ctx, &a2apb.GetTaskRequest{Id: string(done.ID())})))
	verify("a listing", events(stub.ListTasks(ctx, &a2apb.ListTasksRequest{ContextId: done.ContextID(), IncludeArtifacts: new(true)})))

	held := events(pki.Must(stub.SendStreamingMessage(ctx, request("hold"))).Recv())
	resumed := pki.Must(stub.SubscribeToTask(ctx, &a2apb.SubscribeToTaskRequest{Id: string(held[0].TaskInfo().TaskID)}))
	snapshot := events(resumed.Recv())
	close(release)
	verify("a resumed stream", append(snapshot, drain(resumed)...))
}
