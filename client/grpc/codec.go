package grpc

import (
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"

	"github.com/a2agate/a2agate/internal/binding"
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

// joined holds buffers for a message that came in several frames. grpc-go's own
// pool clears each before it is filled.
var joined = sync.Pool{New: func() any { return new([]byte) }}

func (c *codec) Unmarshal(data mem.BufferSlice, v any) error {
	var b []byte
	if len(data) == 1 {
		b = data[0].ReadOnlyData()
	} else {
		buffer := joined.Get().(*[]byte)
		defer joined.Put(buffer)
		*buffer = slices.Grow((*buffer)[:0], data.Len())[:data.Len()]
		b = (*buffer)[:data.CopyTo(*buffer)]
	}
	c.log.receive(b)
	*v.(*wire.Reply) = c.reply(c.op, b)
	return c.err
}
