//go:build linux || darwin

package handover

import (
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func sameUser(conn *net.UnixConn) (same bool) {
	raw, err := conn.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		user, err := peerUser(int(fd))
		same = err == nil && int(user) == os.Geteuid()
	}) == nil && same
}

// send doesn't use [os.File.Fd], which would make the sockets block for every process that has them.
func send(conn *net.UnixConn, listeners ...net.Listener) error {
	var fds []int
	for _, listener := range listeners {
		raw, err := listener.(syscall.Conn).SyscallConn()
		if err != nil {
			return err
		}
		var duplicate int // which can't be closed meanwhile
		if closed := raw.Control(func(fd uintptr) { duplicate, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }); closed != nil || err != nil {
			return errors.Join(closed, err)
		}
		defer unix.Close(duplicate)
		fds = append(fds, duplicate)
	}
	_, _, err := conn.WriteMsgUnix([]byte{1}, unix.UnixRights(fds...), nil)
	return err
}

func receive(conn *net.UnixConn) (listeners []net.Listener, _ error) {
	control := make([]byte, len(unix.UnixRights(0, 0)))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	for _, fd := range fds {
		file := os.NewFile(uintptr(fd), "listener")
		defer file.Close()
		listener, err := net.FileListener(file)
		if err != nil {
			return listeners, err
		}
		listeners = append(listeners, listener)
	}
	return listeners, err
}
