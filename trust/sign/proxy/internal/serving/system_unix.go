//go:build linux || darwin

package serving

import (
	"math"
	"net"

	"golang.org/x/sys/unix"
)

func descriptorLimit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// limitUnsent lets a write return as the client reads. Otherwise it waits until a third
// of a buffer of megabytes is free, and a slow reader can't be told from one that has stopped.
func limitUnsent(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 4*piece) })
		}
	}
}
