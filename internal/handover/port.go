package handover

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"
)

// answerTimeout is how long a holder has to answer. One that has a successor already never does.
const answerTimeout = 3 * time.Second

// Port is a listener that a successor may take.
type Port struct {
	Listener net.Listener

	logger      *slog.Logger
	meeting     *net.UnixListener // nil if no one can follow
	predecessor *net.UnixConn
	offering    sync.WaitGroup

	mu        sync.Mutex
	successor *net.UnixConn
	ready     bool // the successor is
	released  bool
	closed    bool
}

// Listen takes a TCP address from this user's process that holds it for the same
// service, or listens on it if there is none. Call [Port.Await] before accepting.
func Listen(address, service string, logger *slog.Logger) (*Port, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	p, place := &Port{logger: logger}, ""
	if resolved.Port != 0 {
		sum := sha256.Sum256(fmt.Append(nil, os.Geteuid(), " ", resolved, " ", service))
		place = meetingPlace(fmt.Sprintf("a2agate-%x", sum[:12]))
	}
	if place != "" {
		err = p.follow(place)
	}
	if err == nil && p.Listener == nil {
		p.Listener, err = net.Listen("tcp", address)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	if place != "" && p.meeting == nil {
		if p.meeting, err = openMeeting(place); err != nil {
			logger.Warn("no successor will be able to take the port", "error", err)
		}
	}
	return p, nil
}

// follow gets the holder's sockets, if there is a holder. One that is about to exit may have closed its port.
func (p *Port) follow(place string) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: place})
	if err != nil {
		return nil //nolint:nilerr // there is none
	}
	var listeners []net.Listener
	if err = conn.SetReadDeadline(time.Now().Add(answerTimeout)); err == nil && sameUser(conn) {
		listeners, err = receive(conn)
	}
	if len(listeners) == 0 {
		if conn.Close(); errors.Is(err, os.ErrDeadlineExceeded) {
			return errors.New("the proxy that has this address is still starting, or has a successor already")
		}
		return nil
	}
	p.predecessor = conn
	if p.meeting, _ = listeners[0].(*net.UnixListener); len(listeners) > 1 {
		p.Listener = listeners[1]
	}
	return conn.SetReadDeadline(time.Time{})
}

// Follows reports whether the port was found with another process, which may still be running.
func (p *Port) Follows() bool { return p.predecessor != nil }

// Await says that this process is ready, and returns when the port is its to
// accept on. From then on, it is offered to a successor.
func (p *Port) Await(ctx context.Context) error {
	if p.predecessor != nil {
		p.logger.Info("standing by: this proxy takes the port when the one that has it stops")
		defer context.AfterFunc(ctx, func() { p.predecessor.Close() })()
		_, _ = p.predecessor.Write([]byte{1}) // however the connection ends, the holder is done
		_, _ = io.Copy(io.Discard, p.predecessor)
		if p.predecessor.Close(); ctx.Err() != nil {
			return ctx.Err()
		}
		p.logger.Info("took the port over")
	}
	if p.meeting != nil {
		p.offering.Go(p.offer)
	}
	return nil
}

// offer deals with one successor at a time, until the meeting place is closed.
func (p *Port) offer() {
	for {
		conn, err := p.meeting.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // such as for want of descriptors
			time.Sleep(100 * time.Millisecond)
			continue
		}
		p.update(func() { p.successor = conn })
		if sameUser(conn) && (send(conn, p.meeting, p.Listener) == nil || send(conn, p.meeting) == nil) {
			if _, err := conn.Read(make([]byte, 1)); err == nil {
				p.update(func() { p.ready = true })
				_, _ = io.Copy(io.Discard, conn) // until it exits, or has been given the port
			}
		}
		p.update(func() { p.successor, p.ready = nil, false })
		conn.Close()
	}
}

// Release closes the listener as soon as a successor is ready, which then accepts on it. If one is, it is closed on return.
func (p *Port) Release() { p.update(func() { p.released = true }) }

// Close leaves the port to the successor, if there is one, whether or not it is ready.
func (p *Port) Close() {
	p.update(func() { p.closed = true })
	p.offering.Wait()
	if p.predecessor != nil {
		p.predecessor.Close()
	}
}

func (p *Port) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if change(); !p.closed && (!p.released || !p.ready) {
		return
	}
	if p.meeting != nil {
		p.meeting.Close()
	}
	if p.successor != nil {
		p.successor.Close()
	}
	if p.Listener != nil {
		p.Listener.Close()
	}
}
