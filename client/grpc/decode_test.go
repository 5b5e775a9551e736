package grpc

import (
	"encoding/json"
	"errors"
	"testing"

	v03 "github.com/a2aproject/a2a-go/a2apb"
	"github.com/a2aproject/a2a-go/v2/a2a"
	v1 "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
)

// fill sets every field of a generated message, and one of each oneof.
func fill(t *rapid.T, m protoreflect.Message, depth int) {
	switch typed := m.Interface().(type) {
	case *timestamppb.Timestamp:
		typed.Seconds, typed.Nanos = rapid.Int64Range(0, 1<<33).Draw(t, "seconds"), rapid.Int32Range(0, 1e9-1).Draw(t, "nanos")
		return
	case *structpb.Value:
		if depth > 8 {
			typed.Kind = &structpb.Value_NullValue{}
			return
		}
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		f := fields.Get(i)
		if oneof := f.ContainingOneof(); oneof != nil && m.WhichOneof(oneof) != nil && rapid.Bool().Draw(t, "keep") {
			continue
		}
		switch {
		case f.IsMap():
			fill(t, m.Mutable(f).Map().Mutable(protoreflect.ValueOf(rapid.String().Draw(t, "name")).MapKey()).Message(), depth+1)
		case f.IsList():
			list := m.Mutable(f).List()
			for range rapid.IntRange(1, 2).Draw(t, "length") {
				list.Append(draw(t, f, list.NewElement(), depth))
			}
		default:
			m.Set(f, draw(t, f, m.NewField(f), depth))
		}
	}
}

func draw(t *rapid.T, f protoreflect.FieldDescriptor, zero protoreflect.Value, depth int) protoreflect.Value {
	switch name := string(f.Name()); f.Kind() {
	case protoreflect.StringKind:
		return protoreflect.ValueOf(name + rapid.String().Draw(t, name))
	case protoreflect.BytesKind:
		return protoreflect.ValueOf(rapid.SliceOfN(rapid.Byte(), 1, 9).Draw(t, name))
	case protoreflect.BoolKind:
		return protoreflect.ValueOf(rapid.Bool().Draw(t, name))
	case protoreflect.Int32Kind:
		return protoreflect.ValueOf(rapid.Int32().Draw(t, name))
	case protoreflect.DoubleKind:
		return protoreflect.ValueOf(float64(rapid.Int32().Draw(t, name)) / 8)
	case protoreflect.EnumKind:
		return protoreflect.ValueOf(protoreflect.EnumNumber(rapid.IntRange(0, f.Enum().Values().Len()-1).Draw(t, name)))
	}
	fill(t, zero.Message(), depth+1)
	return zero
}

type sample struct {
	op   wire.Op
	old  bool
	kind proto.Message
}

func drawReply(t *rapid.T) (sample, proto.Message, []byte) {
	s := rapid.SampledFrom([]sample{
		{wire.Subscribe, false, &v1.StreamResponse{}}, {wire.Subscribe, true, &v03.StreamResponse{}},
		{wire.Send, false, &v1.SendMessageResponse{}}, {wire.Send, true, &v03.SendMessageResponse{}},
		{wire.ListTasks, false, &v1.ListTasksResponse{}}, {wire.ListTasks, true, &v03.ListTasksResponse{}},
		{wire.ListPushConfigs, false, &v1.ListTaskPushNotificationConfigsResponse{}},
	}).Draw(t, "kind")
	m := s.kind.ProtoReflect().New()
	fill(t, m, 0)
	b, err := proto.Marshal(m.Interface())
	if err != nil {
		t.Fatal(err)
	}
	return s, m.Interface(), b
}

// plain gives a reply's data parts the values that their text stands for.
func plain(reply wire.Reply) wire.Reply {
	tasks := reply.Tasks
	switch e := reply.Event.(type) {
	case *a2a.Task:
		tasks = append(tasks, e)
	case *a2a.Message:
		reply.Event = clone.Deep.Message(e)
	case *a2a.TaskStatusUpdateEvent:
		e.Status.Message = clone.Deep.Message(e.Status.Message)
	case *a2a.TaskArtifactUpdateEvent:
		e.Artifact = clone.Deep.Artifact(e.Artifact)
	}
	for _, t := range tasks {
		t.Artifacts, t.History = clone.Each(t.Artifacts, clone.Deep.Artifact), clone.Each(t.History, clone.Deep.Message)
		t.Status.Message = clone.Deep.Message(t.Status.Message)
	}
	return reply
}

// This is what ties the reader's field numbers to the generated types.
func TestAReplyReadsTheSameAsItsProtoJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, m, b := drawReply(t)
		r := &reader{Decoder: wire.Decoder{MaxDepth: 128}, old: s.old}
		if s.old {
			r.Dialect = wire.Proto03
		}
		want, err := r.Decode([]byte(protojson.Format(m)))
		got := r.reply(s.op, b)
		clear(b) // the buffer is used again
		gotJSON, gotErr := json.Marshal(plain(got))
		wantJSON, wantErr := json.Marshal(want)
		if err = errors.Join(err, r.err, gotErr, wantErr); err != nil || string(gotJSON) != string(wantJSON) {
			t.Fatalf("error %v, got\n%s\nwant\n%s", err, gotJSON, wantJSON)
		}
	})
}

func TestADamagedReplyIsRefusedWhereProtobufRefusesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, m, b := drawReply(t)
		at := rapid.IntRange(0, len(b)-1).Draw(t, "at")
		if b[at] = rapid.Byte().Draw(t, "byte"); rapid.Bool().Draw(t, "cut") {
			b = b[:at]
		}
		r := &reader{Decoder: wire.Decoder{MaxDepth: 128}, old: s.old}
		r.reply(s.op, b)
		if err := proto.Unmarshal(b, m); err != nil && !errors.Is(r.err, a2a.ErrInvalidAgentResponse) && !errors.As(r.err, new(*limit.Error)) {
			t.Fatalf("got %v where protobuf says %v", r.err, err)
		}
	})
}
