package dial

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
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
