package handover

import (
	"net"

	"golang.org/x/sys/unix"
)

// meetingPlace is abstract: like a port, it belongs to the network namespace and leaves no file.
func meetingPlace(name string) string { return "@" + name }

func openMeeting(place string) (*net.UnixListener, error) {
	return net.ListenUnix("unix", &net.UnixAddr{Name: place})
}

func peerUser(fd int) (uint32, error) {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return peer.Uid, nil
}
