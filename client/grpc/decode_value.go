package grpc

import (
	"maps"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/limit"
)

// json returns as a jsonval.Raw what read, which is value or object, finds in f.
func (r *reader) json(f field, read func(*jsonval.Builder, field, int)) any {
	if raw := jsonval.Build(func(b *jsonval.Builder) { read(b, f, 0) }); r.err == nil {
		return raw
	}
	return nil
}

// metadata adds the members of a google.protobuf.Struct to m, which may be nil.
func (r *reader) metadata(m map[string]any, f field) map[string]any {
	more, _ := jsonval.Clone(r.json(f, r.object)).(map[string]any)
	if m == nil {
		return more
	}
	maps.Copy(m, more)
	return m
}

// value reads a google.protobuf.Value that lies inside depth objects and lists.
// Where it has several fields, the last counts.
func (r *reader) value(b *jsonval.Builder, value field, depth int) {
	start := b.Mark()
	for id, f := range r.fields(value) {
		if id <= 6 {
			b.Rewind(start)
		}
		switch id {
		case 2:
			bits, _ := protowire.ConsumeFixed64(r.expect(f, protowire.Fixed64Type))
			n := math.Float64frombits(bits)
			if math.IsNaN(n) || math.IsInf(n, 0) { // JSON has neither, and ProtoJSON spells them as strings
				b.Scalar(structpb.NewNumberValue(n).AsInterface())
			} else {
				b.Number(n)
			}
		case 3:
			b.Quote(r.quotable(f))
		case 4:
			b.Scalar(r.number(f) != 0)
		case 5:
			r.object(b, f, depth)
		case 6:
			r.list(b, f, depth)
		}
	}
	if b.Mark() == start {
		b.Scalar(nil)
	}
}

func (r *reader) object(b *jsonval.Builder, object field, depth int) {
	defer b.Close(r.open(b, '{', depth))
	r.spend(limit.MapCost(0))
	for id, entry := range r.fields(object) {
		if id != 1 {
			continue
		}
		var name []byte
		value := whole(nil)
		for id, f := range r.fields(entry) {
			switch id {
			case 1:
				name = r.quotable(f)
			case 2:
				if len(value.bytes) > 0 { // the last counts, but each must be sound
					start := b.Mark()
					r.value(b, value, depth+1)
					b.Rewind(start)
				}
				value = whole(r.bytes(f))
			}
		}
		b.Name(name)
		r.value(b, value, depth+1)
	}
}

func (r *reader) list(b *jsonval.Builder, list field, depth int) {
	defer b.Close(r.open(b, '[', depth))
	for id, f := range r.fields(list) {
		if id == 1 {
			b.Element()
			r.value(b, f, depth+1)
		}
	}
}

// quotable reads a string, and spends what its control characters may take as escapes.
func (r *reader) quotable(f field) []byte {
	for _, c := range r.utf8(f) {
		if c < ' ' {
			r.spend(int64(len(`\u0000`) - 1))
		}
	}
	if r.err != nil {
		return nil
	}
	return f.bytes
}

func (r *reader) open(b *jsonval.Builder, bracket byte, depth int) jsonval.Mark {
	if most := min(r.MaxDepth, jsonval.MaxDepth); depth >= most && r.err == nil {
		r.err = &limit.Error{Option: "Limits.JSONDepth", Max: int64(most)}
	}
	return b.Open(bracket)
}
