//go:build !linux && !darwin

package handover

import (
	"errors"
	"net"
)

// With no place to meet, none of the others is called.
func meetingPlace(string) string { return "" }

func openMeeting(string) (*net.UnixListener, error) { return nil, errors.ErrUnsupported }
func sameUser(*net.UnixConn) bool                   { return false }
func send(*net.UnixConn, ...net.Listener) error     { return errors.ErrUnsupported }
func receive(*net.UnixConn) ([]net.Listener, error) { return nil, errors.ErrUnsupported }
