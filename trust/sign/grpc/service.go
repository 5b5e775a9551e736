package grpc

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/trust/sign"
)

// Register adds the agent to a gRPC server as its A2A 1.0 service. The agent's
// card should list the server's address as a GRPC interface.
func Register(server grpc.ServiceRegistrar, agent *sign.Agent) {
	requests := &a2asrv.InterceptedHandler{Handler: agent.RequestHandler(), Interceptors: []a2asrv.CallInterceptor{boxer{}}}
	a2apb.RegisterA2AServiceServer(server, service{a2agrpc.NewHandler(requests)})
}

// service is the protobuf side of a2a-go's conversion, and boxer the other.
type service struct{ *a2agrpc.Handler }

func (s service) SendMessage(ctx context.Context, req *a2apb.SendMessageRequest) (*a2apb.SendMessageResponse, error) {
	boxProto(req)
	return unboxed(s.Handler.SendMessage(ctx, req))
}

func (s service) SendStreamingMessage(req *a2apb.SendMessageRequest, stream a2apb.A2AService_SendStreamingMessageServer) error {
	boxProto(req)
	return s.Handler.SendStreamingMessage(req, unboxing{stream})
}

func (s service) SubscribeToTask(req *a2apb.SubscribeToTaskRequest, stream a2apb.A2AService_SubscribeToTaskServer) error {
	return s.Handler.SubscribeToTask(req, unboxing{stream})
}

func (s service) GetTask(ctx context.Context, req *a2apb.GetTaskRequest) (*a2apb.Task, error) {
	return unboxed(s.Handler.GetTask(ctx, req))
}

func (s service) CancelTask(ctx context.Context, req *a2apb.CancelTaskRequest) (*a2apb.Task, error) {
	return unboxed(s.Handler.CancelTask(ctx, req))
}

func (s service) ListTasks(ctx context.Context, req *a2apb.ListTasksRequest) (*a2apb.ListTasksResponse, error) {
	return unboxed(s.Handler.ListTasks(ctx, req))
}

func unboxed[M proto.Message](reply M, err error) (M, error) {
	if err == nil {
		unboxProto(reply)
	}
	return reply, err
}

type unboxing struct {
	grpc.ServerStreamingServer[a2apb.StreamResponse]
}

func (s unboxing) Send(event *a2apb.StreamResponse) error {
	unboxProto(event)
	return s.ServerStreamingServer.Send(event)
}

// box names the one member of the object in which a data part's value crosses
// a2a-go's conversion. Every value is boxed, so that none is mistaken for a box.
const box = "value"

func boxProto(m proto.Message) {
	eachData(m.ProtoReflect(), func(v *structpb.Value) *structpb.Value {
		return structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{box: v}})
	})
}

func unboxProto(m proto.Message) {
	eachData(m.ProtoReflect(), func(v *structpb.Value) *structpb.Value { return v.GetStructValue().GetFields()[box] })
}

func eachData(m protoreflect.Message, change func(*structpb.Value) *structpb.Value) {
	switch typed := m.Interface().(type) {
	case *a2apb.Part:
		if data, ok := typed.GetContent().(*a2apb.Part_Data); ok {
			data.Data = change(data.Data)
		}
		return
	case *structpb.Struct:
		return
	}
	for field, value := range m.Range {
		switch {
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			for i := range value.List().Len() {
				eachData(value.List().Get(i).Message(), change)
			}
		default:
			eachData(value.Message(), change)
		}
	}
}

// boxer unboxes requests and boxes replies. It changes copies, since events are
// shared with the store and with other subscribers.
type boxer struct{}

func (boxer) Before(ctx context.Context, _ *a2asrv.CallContext, req *a2asrv.Request) (context.Context, any, error) {
	if send, ok := req.Payload.(*a2a.SendMessageRequest); ok {
		send.Message = rewrite(func(v any) any { boxed, _ := v.(map[string]any); return boxed[box] }).message(send.Message)
	}
	return ctx, nil, nil
}

func (boxer) After(_ context.Context, _ *a2asrv.CallContext, reply *a2asrv.Response) error {
	if reply.Err != nil {
		return nil //nolint:nilerr // the handler's error stands, and there is no reply to change
	}
	boxed := rewrite(func(v any) any { return map[string]any{box: v} })
	switch payload := reply.Payload.(type) {
	case *a2a.Message:
		reply.Payload = boxed.message(payload)
	case *a2a.Task:
		reply.Payload = boxed.task(payload)
	case *a2a.TaskStatusUpdateEvent:
		reply.Payload = changed(payload, func(e *a2a.TaskStatusUpdateEvent) { e.Status.Message = boxed.message(e.Status.Message) })
	case *a2a.TaskArtifactUpdateEvent:
		reply.Payload = changed(payload, func(e *a2a.TaskArtifactUpdateEvent) { e.Artifact = boxed.artifact(e.Artifact) })
	case *a2a.ListTasksResponse:
		reply.Payload = changed(payload, func(page *a2a.ListTasksResponse) { page.Tasks = clone.Each(page.Tasks, boxed.task) })
	}
	return nil
}

// rewrite copies content with each data part's value changed.
type rewrite func(any) any

func (r rewrite) task(task *a2a.Task) *a2a.Task {
	return changed(task, func(t *a2a.Task) {
		t.Artifacts, t.History, t.Status.Message = clone.Each(t.Artifacts, r.artifact), clone.Each(t.History, r.message),
			r.message(t.Status.Message)
	})
}

func (r rewrite) artifact(artifact *a2a.Artifact) *a2a.Artifact {
	return changed(artifact, func(a *a2a.Artifact) { a.Parts = clone.Each(a.Parts, r.part) })
}

func (r rewrite) message(message *a2a.Message) *a2a.Message {
	return changed(message, func(m *a2a.Message) { m.Parts = clone.Each(m.Parts, r.part) })
}

func (r rewrite) part(part *a2a.Part) *a2a.Part {
	return changed(part, func(p *a2a.Part) {
		if data, ok := p.Content.(a2a.Data); ok {
			p.Content = a2a.Data{Value: r(data.Value)}
		}
	})
}

func changed[T any](v *T, change func(*T)) *T {
	if v == nil {
		return nil
	}
	copied := *v
	change(&copied)
	return &copied
}
