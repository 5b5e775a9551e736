package binding

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/wire"
)

// JSONRPC is the JSON-RPC binding. A reply's id isn't checked: HTTP pairs
// replies with requests, and gateways rewrite ids.
type JSONRPC struct {
	requests atomic.Uint64
}

// Call implements Binding.
func (b *JSONRPC) Call(ctx context.Context, e *Endpoint, r *wire.Request) (wire.Reply, error) {
	return b.exchange(e, r).call(ctx)
}

// Open implements Binding.
func (b *JSONRPC) Open(ctx context.Context, e *Endpoint, r *wire.Request) (a2a.Event, Stream, error) {
	return b.exchange(e, r).open(ctx)
}

func (b *JSONRPC) exchange(e *Endpoint, r *wire.Request) *exchange {
	x := newExchange(e.For(r), r.Op, wire.JSONRPC03)
	x.method, x.url = http.MethodPost, e.URL
	x.body, x.unwritable = x.encoder().JSONRPC(r, strconv.FormatUint(b.requests.Add(1), 10))
	return x
}
