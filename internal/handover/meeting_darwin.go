package handover

import (
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func meetingPlace(name string) string { return filepath.Join(os.TempDir(), name) }

// openMeeting is called with the port in hand, so any file there is stale. Its own is left for a successor.
func openMeeting(place string) (*net.UnixListener, error) {
	_ = os.Remove(place) // if it stays, listening says so
	meeting, err := net.ListenUnix("unix", &net.UnixAddr{Name: place})
	if err == nil {
		meeting.SetUnlinkOnClose(false)
	}
	return meeting, err
}

func peerUser(fd int) (uint32, error) {
	peer, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, err
	}
	return peer.Uid, nil
}
