package grpc

import (
	"errors"
	"fmt"
	"iter"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
)

// reader makes of a reply what the JSON decoder makes of the same one under
// RawData. It reads content in one pass with protowire, because the generated types
// take several times as long over data, and bound its depth only in levels of their own.
// Nothing that it returns refers to the bytes that it read.
type reader struct {
	wire.Decoder
	old bool // 0.3
	// optional is set inside history, where a bad part costs only itself.
	optional bool
	budget   limit.Budget
	labels   [4]string // the latest first
	err      error     // the first, after which no field is read
}

func (r *reader) check(err error) {
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("%w: expected A2A's protobuf: %w", a2a.ErrInvalidAgentResponse, err)
	}
}

func (r *reader) spend(cost int64) {
	if !r.budget.Spend(cost) && r.err == nil {
		r.err = r.budget.Err()
	}
}

// field is one field's value, as it is on the wire.
type field struct {
	kind  protowire.Type
	bytes []byte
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
		if b = b[n:]; f.kind == protowire.BytesType {
			f.bytes, n = protowire.ConsumeBytes(b)
		} else {
			n = protowire.ConsumeFieldValue(id, f.kind, b)
			f.bytes = b[:max(n, 0)]
		}
	}
	if n < 0 {
		r.check(protowire.ParseError(n))
		return id, f, nil
	}
	return id, f, b[n:]
}

func whole(b []byte) field { return field{kind: protowire.BytesType, bytes: b} }

func (r *reader) expect(f field, kind protowire.Type) []byte {
	if f.kind != kind {
		r.check(fmt.Errorf("a field has wire type %d in place of %d", f.kind, kind))
		return nil
	}
	return f.bytes
}

func (r *reader) bytes(f field) []byte { return r.expect(f, protowire.BytesType) }

func (r *reader) number(f field) int64 {
	n, _ := protowire.ConsumeVarint(r.expect(f, protowire.VarintType)) // field has checked it
	return int64(n)
}

func (r *reader) text(f field) string { return string(r.utf8(f)) }

// label is text for short strings that each event of a stream repeats, such as ids, which it shares.
func (r *reader) label(f field) string {
	for _, label := range &r.labels {
		if label == string(r.bytes(f)) {
			return label
		}
	}
	text := r.text(f)
	if len(text) <= 64 {
		copy(r.labels[1:], r.labels[:])
		r.labels[0] = text
	}
	return text
}

func (r *reader) utf8(f field) []byte {
	if !utf8.Valid(r.bytes(f)) {
		r.check(errors.New("a string isn't UTF-8"))
	}
	return f.bytes
}
