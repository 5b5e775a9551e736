package dial_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2agate/a2agate/internal/dial"
)

// TestAGuardedDialFindsTheHealthyAddress touches no network: the resolver and the
// dialer are the test's.
func TestAGuardedDialFindsTheHealthyAddress(t *testing.T) {
	const connect = 10 * time.Second
	for name, c := range map[string]struct {
		addresses string // how each behaves, in the resolver's order
		within    time.Duration
		err       error
	}{
		"a healthy first":                  {"healthy silent", 0, nil},
		"a silent first":                   {"silent healthy", time.Second / 2, nil},
		"a refusing first":                 {"refusing healthy", 0, nil},
		"a slow first, and a silent other": {"slow silent", 8 * time.Second, nil},
		"a first that connects too late":   {"late healthy", time.Second / 2, nil},
		"a whole family that is silent":    {strings.Repeat("silent6 ", 8) + "healthy", time.Second / 2, nil},
		"very many that are silent":        {strings.Repeat("silent ", 60) + "healthy", connect - 1, nil},
		"all silent":                       {"silent silent", connect, context.DeadlineExceeded},
		"all refusing":                     {"refusing refusing", 0, syscall.ECONNREFUSED},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var addrs []netip.Addr
				behaviour := map[string]string{}
				for i, how := range strings.Fields(c.addresses) {
					addr := netip.MustParseAddr(fmt.Sprint("192.0.2.", i+1))
					if how == "silent6" {
						addr = netip.MustParseAddr(fmt.Sprint("2001:db8::", i+1))
					}
					addrs, behaviour[netip.AddrPortFrom(addr, 443).String()] = append(addrs, addr), how
				}
				base := &http.Transport{DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
					switch behaviour[address] {
					case "healthy":
					case "refusing":
						return nil, syscall.ECONNREFUSED
					case "late":
						<-ctx.Done()
					case "slow":
						select {
						case <-time.After(8 * time.Second):
						case <-ctx.Done():
							return nil, ctx.Err()
						}
					default:
						<-ctx.Done()
						return nil, ctx.Err()
					}
					near, far := net.Pipe()
					go io.Copy(io.Discard, far) //nolint:errcheck // synctest fails a test that leaves near open
					return near, nil
				}}
				lookup := func(context.Context, string, string) ([]netip.Addr, error) { return addrs, nil }
				guard := dial.Guard{Lookup: lookup}
				network, err := dial.NewPool(base, guard, connect).Network(dial.Way{Guarded: true})
				if err != nil {
					t.Fatal(err)
				}
				start := time.Now()
				conn, err := network.Dial(t.Context(), "tcp", "agent.example:443")
				if took := time.Since(start); !errors.Is(err, c.err) || took > c.within {
					t.Errorf("expected %v within %v, found %v after %v", c.err, c.within, err, took)
				}
				if err == nil {
					conn.Close()
				}
			})
		})
	}
}
