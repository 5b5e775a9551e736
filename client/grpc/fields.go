package grpc

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
)

// reader makes of a reply what the JSON decoder makes of the same one. It reads
// content in one pass with protowire, because the generated types build each JSON
// value twice, by reflection, and bound its depth only in levels of their own.
// Nothing that it returns refers to the bytes that it read.
type reader struct {
	wire.Decoder
	old bool // 0.3
	// optional is set inside history, where a bad part costs only itself.
	optional bool
	budget   limit.Budget
	err      error // the first, after which no field is read
}

func (r *reader) fail(err error) {
	r.err = cmp.Or(r.err, fmt.Errorf("%w: expected A2A's protobuf: %w", a2a.ErrInvalidAgentResponse, err))
}

func (r *reader) spend(cost int64) {
	if r.budget.TaskBytes = r.TaskBytes; !r.budget.Spend(cost) && r.err == nil {
		r.err = r.budget.Err()
	}
}

// field is one field's value, as it is on the wire.
type field struct {
	kind   protowire.Type
	bytes  []byte
	number uint64
}

func (r *reader) fields(message field) iter.Seq2[protowire.Number, field] {
	return func(yield func(protowire.Number, field) bool) {
		r.spend(limit.ContainerCost / 2) // a JSON value is two or three messages
		for b := r.bytes(message); len(b) > 0 && r.err == nil; {
			var f field
			var id protowire.Number
			if id, f, b = r.field(b); r.err != nil || !yield(id, f) {
				return
			}
		}
	}
}

func (r *reader) field(b []byte) (id protowire.Number, f field, rest []byte) {
	var n int
	if id, f.kind, n = protowire.ConsumeTag(b); n > 0 {
		switch b = b[n:]; f.kind {
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(b)
		case protowire.VarintType:
			f.number, n = protowire.ConsumeVarint(b)
		case protowire.Fixed64Type:
			f.number, n = protowire.ConsumeFixed64(b)
		default:
			n = protowire.ConsumeFieldValue(id, f.kind, b)
		}
	}
	if n < 0 {
		r.fail(protowire.ParseError(n))
		return id, f, nil
	}
	return id, f, b[n:]
}

func whole(b []byte) field { return field{kind: protowire.BytesType, bytes: b} }

func (r *reader) expect(f field, kind protowire.Type) field {
	if f.kind != kind {
		r.fail(fmt.Errorf("a field has wire type %d in place of %d", f.kind, kind))
	}
	return f
}

func (r *reader) bytes(f field) []byte { return r.expect(f, protowire.BytesType).bytes }
func (r *reader) number(f field) int64 { return int64(r.expect(f, protowire.VarintType).number) }
func (r *reader) flag(f field) bool    { return r.number(f) != 0 }

func (r *reader) text(f field) string {
	if !utf8.Valid(r.bytes(f)) {
		r.fail(errors.New("a string isn't UTF-8"))
	}
	return string(f.bytes)
}

// value reads a google.protobuf.Value that lies inside depth objects and lists.
func (r *reader) value(value field, depth int) (v any) {
	for id, f := range r.fields(value) {
		switch id {
		case 1:
			v = nil
		case 2:
			n := math.Float64frombits(r.expect(f, protowire.Fixed64Type).number)
			if v = n; math.IsNaN(n) || math.IsInf(n, 0) { // JSON has neither, and ProtoJSON spells them as strings
				v = structpb.NewNumberValue(n).AsInterface()
			}
		case 3:
			v = r.text(f)
		case 4:
			v = r.flag(f)
		case 5:
			v = r.object(nil, f, depth)
		case 6:
			v = r.list(f, depth)
		}
	}
	return v
}

// object adds the members of a google.protobuf.Struct to m, which may be nil.
func (r *reader) object(m map[string]any, object field, depth int) map[string]any {
	if r.checkDepth(depth); m == nil {
		m = map[string]any{}
		r.spend(limit.MapCost(0))
	}
	for id, entry := range r.fields(object) {
		if id != 1 {
			continue
		}
		var name string
		var member any
		for id, f := range r.fields(entry) {
			switch id {
			case 1:
				name = r.text(f)
			case 2:
				member = r.value(f, depth+1)
			}
		}
		m[name] = member
	}
	return m
}

func (r *reader) list(list field, depth int) []any {
	r.checkDepth(depth)
	elements := []any{}
	for id, f := range r.fields(list) {
		if id == 1 {
			elements = append(elements, r.value(f, depth+1))
		}
	}
	return elements
}

func (r *reader) checkDepth(depth int) {
	if depth >= r.MaxDepth && r.err == nil {
		r.err = &limit.Error{Option: "Limits.JSONDepth", Max: int64(r.MaxDepth)}
	}
}
