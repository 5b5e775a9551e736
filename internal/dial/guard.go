package dial

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

// Guard keeps connections off the machine's own and its neighbours' addresses.
type Guard struct {
	// Allow lists ranges that may be reached all the same.
	Allow []netip.Prefix
	// Lookup resolves a host. The default is net.DefaultResolver's.
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// BlockedError reports a host that the guard kept a connection from.
type BlockedError struct {
	Host string
	Addr netip.Addr
}

func (e *BlockedError) Error() string {
	return fmt.Sprintf("expected a public address for %.200q, found %v: only a range in AddressGuard.Allow is reached besides", e.Host, e.Addr)
}

// Terminal says that asking again would meet the same guard.
func (e *BlockedError) Terminal() bool { return true }

// special holds the ranges of IANA's special-purpose registries that netip has
// no test for, and the one metadata service with a public address.
var special = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b:1::/48"),
	netip.MustParsePrefix("2001::/32"),
	netip.MustParsePrefix("2002::/16"),
	netip.MustParsePrefix("fec0::/10"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// Public reports whether addr is on the internet at large.
func Public(addr netip.Addr) bool {
	if addr = addr.Unmap().WithZone(""); nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !within(special, addr)
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr.Unmap()) })
}

// Resolve returns host's addresses.
func (g Guard) Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	if g.Lookup == nil {
		g.Lookup = net.DefaultResolver.LookupNetIP
	}
	return g.Lookup(ctx, "ip", host)
}

// wrap dials the very addresses that it checked, so that a second DNS answer
// can't differ from the first.
func (g Guard) wrap(next dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		addrs, err := g.Resolve(ctx, host)
		if err != nil {
			return nil, err
		}
		for _, addr := range addrs {
			if !Public(addr) && !within(g.Allow, addr) {
				return nil, &BlockedError{Host: host, Addr: addr.Unmap()}
			}
		}
		if len(addrs) == 0 {
			return nil, &net.DNSError{Err: "no address", Name: host, IsNotFound: true}
		}
		return race(ctx, addrs, func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
			return next(ctx, network, net.JoinHostPort(addr.Unmap().String(), port))
		})
	}
}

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
	left := slices.Clone(addrs)
	for want4 := addrs[0].Unmap().Is4(); len(left) > 0; want4 = !want4 {
		if i := slices.IndexFunc(left, func(addr netip.Addr) bool { return addr.Unmap().Is4() == want4 }); i >= 0 {
			mixed = append(mixed, left[i])
			left = slices.Delete(left, i, i+1)
		}
	}
	return mixed
}
