package grpc

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1/pbconv"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/a2agate/a2agate/internal/wire"
)

// BenchmarkReader compares the reader with the generated types and a plain conversion, which it must beat to be kept.
func BenchmarkReader(b *testing.B) {
	rows := make([]any, 512)
	for i := range rows {
		rows[i] = map[string]any{
			"id": i, "name": fmt.Sprintf("cell chemistry %06d", i), "density": float64(i)*0.37 + 240,
			"stable": i%3 == 0, "tags": []any{"solid", "sulfide"}, "source": "lab-notes",
		}
	}
	table, err := structpb.NewValue(map[string]any{"rows": rows})
	if err != nil {
		b.Fatal(err)
	}
	text := func(n int) *v1.Part { return &v1.Part{Content: &v1.Part_Text{Text: strings.Repeat("x", n)}} }
	for name, part := range map[string]*v1.Part{
		"one chunk": text(27), "1 KiB text": text(1 << 10), "64 KiB text": text(64 << 10),
		"64 KiB data": {Content: &v1.Part_Data{Data: table}}, "8 MiB file": {Content: &v1.Part_Raw{Raw: make([]byte, 8<<20)}},
	} {
		update := &v1.TaskArtifactUpdateEvent{TaskId: "task", ContextId: "context",
			Artifact: &v1.Artifact{ArtifactId: "answer", Parts: []*v1.Part{part}}}
		encoded, err := proto.Marshal(&v1.StreamResponse{Payload: &v1.StreamResponse_ArtifactUpdate{ArtifactUpdate: update}})
		if err != nil {
			b.Fatal(err)
		}
		b.Run(name+"/reader", func(b *testing.B) {
			r := &reader{Decoder: wire.Decoder{MaxDepth: 128}}
			for b.Loop() {
				if r.reply(wire.Subscribe, encoded); r.err != nil {
					b.Fatal(r.err)
				}
			}
		})
		b.Run(name+"/generated", func(b *testing.B) {
			for b.Loop() {
				var response v1.StreamResponse
				if err := proto.Unmarshal(encoded, &response); err != nil {
					b.Fatal(err)
				}
				if _, err := pbconv.FromProtoStreamResponse(&response); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
