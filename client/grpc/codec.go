package grpc

import (
	"fmt"
	"slices"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
)

// codec is one attempt's codec. Its errors are kept, since grpc-go flattens them
// into a status.
type codec struct {
	reader
	op  wire.Op
	log *callLog
}

// Name is empty so that the content type is plain application/grpc, the one that
// every gateway routes.
func (c *codec) Name() string { return "" }

func (c *codec) Marshal(v any) (mem.BufferSlice, error) {
	data, err := encoding.GetCodecV2(protocodec.Name).Marshal(v)
	if err != nil {
		c.err = binding.Unsent(fmt.Errorf("the request can't be sent over gRPC: %w", err))
	}
	return data, err
}

func (c *codec) Unmarshal(data mem.BufferSlice, v any) error {
	var b []byte
	if len(data) == 1 {
		b = data[0].ReadOnlyData()
	} else {
		joined := limit.Borrow() // grpc-go's own pool clears a buffer before it is filled
		defer joined.Return()
		joined.B = slices.Grow(joined.B, data.Len())[:data.Len()]
		b = joined.B[:data.CopyTo(joined.B)]
	}
	c.log.receive(b)
	*v.(*wire.Reply) = c.reply(c.op, b)
	return c.err
}
