package wiretest

import (
	"context"
	"net"
)

// Pipes is a listener in memory. Make one with make.
type Pipes chan net.Conn

// Dial connects to the listener, whatever the address.
func (p Pipes) Dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p <- far
	return near, nil
}

// Accept waits for a Dial.
func (p Pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// Close ends Accept.
func (p Pipes) Close() error {
	close(p)
	return nil
}

// Addr returns an empty address.
func (p Pipes) Addr() net.Addr { return &net.TCPAddr{} }
