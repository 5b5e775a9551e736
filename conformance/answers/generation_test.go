package answers

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/a2agate/a2agate/client"
	a2agrpc "github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// generations adds the generation of A2A 1.1's draft to each task and update that an agent sends.
type generations struct{ last atomic.Uint64 }

// generationFields are its field numbers in the draft's a2a.proto.
var generationFields = map[protoreflect.Name]protowire.Number{"Task": 7, "TaskStatusUpdateEvent": 5, "TaskArtifactUpdateEvent": 7}

func (g *generations) addToProto(m protoreflect.Message) {
	if field, ok := generationFields[m.Descriptor().Name()]; ok {
		m.SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), g.last.Add(1)))
		return
	}
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			for i := range value.List().Len() {
				g.addToProto(value.List().Get(i).Message())
			}
		default:
			g.addToProto(value.Message())
		}
		return true
	})
}

// addToJSON writes a string, as ProtoJSON does for an int64, and a number by turns.
func (g *generations) addToJSON(value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			g.addToJSON(item)
		}
	case object:
		if v["status"] == nil && v["artifact"] == nil {
			for _, member := range v {
				g.addToJSON(member)
			}
		} else if n := g.last.Add(1); n%2 == 0 {
			v["generation"] = n
		} else {
			v["generation"] = fmt.Sprint(n)
		}
	}
}

func (g *generations) middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		recorded := httptest.NewRecorder()
		next.ServeHTTP(recorded, r)
		maps.Copy(w.Header(), recorded.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(recorded.Code)
		for line := range bytes.Lines(recorded.Body.Bytes()) {
			var value any
			if payload := bytes.TrimPrefix(line, []byte("data: ")); json.Unmarshal(payload, &value) == nil {
				before := g.last.Load()
				if g.addToJSON(value); g.last.Load() != before {
					line = fmt.Appendf(nil, "%s%s\n", line[:len(line)-len(payload)], marshal(value))
				}
			}
			_, _ = w.Write(line)
		}
	})
}

type generationStream struct {
	grpc.ServerStream
	*generations
}

func (s generationStream) SendMsg(m any) error {
	s.addToProto(m.(proto.Message).ProtoReflect())
	return s.ServerStream.SendMsg(m)
}

func (g *generations) interceptors() agenttest.Option {
	return agenttest.GRPCOptions(
		grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			response, err := next(ctx, req)
			if err == nil {
				g.addToProto(response.(proto.Message).ProtoReflect())
			}
			return response, err
		}),
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			return next(server, generationStream{stream, g})
		}),
	)
}

func TestAGenerationDisturbsNothing(t *testing.T) {
	for _, binding := range append(wiretest.Protocols(), a2a.TransportProtocolGRPC) {
		for level, signing := range map[trust.Assurance][]agenttest.Option{
			trust.VerifyTransport: {agenttest.Unsigned()},
			trust.VerifyArtifacts: nil,
		} {
			t.Run(fmt.Sprint(binding, "/", level), func(t *testing.T) {
				t.Parallel()
				g := new(generations)
				vendor := agenttest.Start(append(signing, agenttest.Bindings(binding), agenttest.Middleware(g.middleware), g.interceptors())...)
				defer vendor.Close()
				c, err := client.New(vendor.Policy(), a2agrpc.Option())
				wiretest.Check(t, err)
				defer c.Close()
				admitted, err := c.Agent(t.Context(), vendor.URL)
				wiretest.Check(t, err)
				g.exercise(t, admitted, level)
			})
		}
	}
}

func (g *generations) exercise(t *testing.T, admitted *client.Agent, level trust.Assurance) {
	ctx, seen := t.Context(), g.last.Load()
	check := func(what string, done *task.Completed, err error, want string) {
		t.Helper()
		if err != nil || done == nil {
			t.Fatalf("%s: no result: %v", what, err)
		}
		if done.Text() != want || done.Evidence().Assurance != level {
			t.Errorf("%s: got %q at %q, want %q", what, done.Text(), done.Evidence().Assurance, want)
		}
		if g.last.Load() == seen {
			t.Errorf("%s: the agent sent no generation", what)
		}
		seen = g.last.Load()
	}
	for m, options := range map[mode][]client.CallOption{streamed: nil, polled: {client.WithoutStreaming()}, blocking: {client.Blocking()}} {
		done, err := admitted.Run(ctx, client.Text("chunks 3"), options...)
		check(string(m), done, err, "0 1 2 ")

		read, err := admitted.Get(ctx, done.ID())
		check("a read", read.Result(), err, "0 1 2 ")

		page, err := admitted.ListPage(ctx, a2a.ListTasksRequest{ContextID: done.ContextID(), IncludeArtifacts: true})
		if len(page.Tasks) != 1 {
			t.Fatalf("listed %d tasks: %v", len(page.Tasks), err)
		}
		check("a listing", page.Tasks[0].Result(), err, "0 1 2 ")

		_, err = admitted.Run(ctx, client.Text("ask"), options...)
		asked, ok := errors.AsType[*client.InputRequired](err)
		if !ok {
			t.Fatalf("%s: got %v, want a question", m, err)
		}
		wiretest.Check(t, asked.Task.Reply(ctx, client.Text("Pier 3.")))
		done, err = asked.Task.Wait(ctx)
		check("a reply, "+string(m), done, err, "Pier 3.")
	}
}
