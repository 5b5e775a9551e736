package dial

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"time"
)

// headStart is how long an address has before the next is tried beside it. It is
// net.Dialer's default.
const headStart = 300 * time.Millisecond

type connectFunc func(context.Context, netip.Addr) (net.Conn, error)

// race returns the first connection that any of addrs gives, or the first error.
// As in RFC 8305, an attempt goes on while later ones start, so that neither a
// silent address nor a slow one costs the connection.
func race(ctx context.Context, addrs []netip.Addr, connect connectFunc) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		conn net.Conn
		err  error
	}
	outcomes, decided := make(chan outcome), make(chan struct{})
	defer close(decided)
	attempt := func(addr netip.Addr) {
		conn, err := connect(ctx, addr)
		select {
		case outcomes <- outcome{conn, err}:
		case <-decided:
			if err == nil {
				conn.Close()
			}
		}
	}
	delay := headStart
	if deadline, ok := ctx.Deadline(); ok { // every address gets a turn
		delay = min(delay, time.Until(deadline)/time.Duration(len(addrs)))
	}
	var first error
	for waiting, failed := alternate(addrs), 0; failed < len(addrs); {
		var next <-chan time.Time
		if len(waiting) > 0 {
			go attempt(waiting[0])
			waiting, next = waiting[1:], time.After(delay)
		}
		select {
		case <-next:
		case o := <-outcomes:
			if o.err == nil {
				return o.conn, nil
			}
			first, failed = cmp.Or(first, o.err), failed+1
		}
	}
	return nil, first
}

// alternate takes IPv4 and IPv6 addresses in turn, since a whole family may be unreachable.
func alternate(addrs []netip.Addr) (mixed []netip.Addr) {
	var preferred, other []netip.Addr
	for _, addr := range addrs {
		if addr.Unmap().Is4() == addrs[0].Unmap().Is4() {
			preferred = append(preferred, addr)
		} else {
			other = append(other, addr)
		}
	}
	for i := range max(len(preferred), len(other)) {
		for _, family := range [...][]netip.Addr{preferred, other} {
			if i < len(family) {
				mixed = append(mixed, family[i])
			}
		}
	}
	return mixed
}
