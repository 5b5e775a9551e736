package agenttest

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"syscall"

	"google.golang.org/grpc/test/bufconn"
)

// Network joins agents and their clients in memory, with no socket, so that a test can
// run inside testing/synctest.Test. All above the connection is real: TLS, HTTP/2, gRPC
// and the seals. The zero value is ready for use, and is safe for concurrent use.
type Network struct {
	mu        sync.Mutex
	listeners map[string]*bufconn.Listener // by address
}

// Start is [Start] for an agent on the network, where its relays are too.
func (n *Network) Start(options ...Option) *Agent { return start(n, options) }

// Transport returns a transport for client.WithTransport, which reaches all of the
// network's agents, on every binding, and nothing else.
func (n *Network) Transport() *http.Transport {
	return &http.Transport{DialContext: n.dial, ForceAttemptHTTP2: true}
}

// listen gives each server a loopback address of its own, at port 0. No socket can have that
// port, so a client that wasn't given the transport reaches nobody. A gRPC server must be on
// the host of its card, which is then beside. A nil network is the machine's.
func (n *Network) listen(beside net.Listener) (net.Listener, error) {
	if n == nil {
		return net.Listen("tcp", "127.0.0.1:0")
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners == nil {
		n.listeners = map[string]*bufconn.Listener{}
	}
	const bufferBytes = 64 << 10
	i := len(n.listeners) + 1
	address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, byte(i >> 16), byte(i >> 8), byte(i)}), 0)
	if beside != nil {
		address = netip.AddrPortFrom(netip.MustParseAddrPort(beside.Addr().String()).Addr(), 1)
	}
	listener := memoryListener{bufconn.Listen(bufferBytes), net.TCPAddrFromAddrPort(address)}
	n.listeners[address.String()] = listener.Listener
	return listener, nil
}

type memoryListener struct {
	*bufconn.Listener
	address net.Addr
}

func (l memoryListener) Addr() net.Addr { return l.address }

func (n *Network) dial(ctx context.Context, network, address string) (net.Conn, error) {
	n.mu.Lock()
	listener := n.listeners[address]
	n.mu.Unlock()
	if listener != nil {
		if conn, err := listener.DialContext(ctx); err == nil || ctx.Err() != nil {
			return conn, err
		}
	}
	return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
}
