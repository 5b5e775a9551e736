package serving

import (
	"context"
	"net"
	"net/http"
	"time"
)

const (
	// quietFor is how long no connection must have been used before the idle ones are closed.
	// Until then a client may be about to send on one, and its answer closes that one safely.
	quietFor = time.Second
	pollFor  = 10 * time.Millisecond
	// lastShare is the part of the drain that is left for the last calls to be accepted.
	lastShare = 5
)

// stop doesn't begin with [http.Server.Shutdown], which closes connections that a request is on its way to.
// The context ends when the listener has been closed, as when a successor has taken it.
func (s *Server) stop(accepting context.Context, server *http.Server, listener net.Listener, deadline time.Time) {
	s.Logger.Info("draining", "for", s.Drain)
	began, lastAccept := time.Now(), deadline.Add(-s.Drain/lastShare)
	s.unhealthy.Store(accepting.Err() == nil)
	s.stopping.Store(true)
	earlier := func(c *call) bool { return !c.began.After(began) }
	portWanted := func() bool {
		return time.Since(began) < s.Notice || s.Alone && time.Now().Before(lastAccept) && s.conns.anyCall(earlier)
	}
	await(deadline, func() bool { return accepting.Err() != nil || !portWanted() })
	handedOver := accepting.Err() != nil
	s.unhealthy.Store(!handedOver)
	_ = listener.Close() // it may be closed already
	<-accepting.Done()

	// While the port is closed and no one else serves, a stream that can be resumed isn't worth the wait.
	hurried := s.Alone && !handedOver && !time.Now().Before(lastAccept)
	awaited := func(c *call) bool { return !hurried || !earlier(c) || !c.answered.Load() }
	await(deadline, func() bool { return s.conns.closeIdle(quietFor) && !s.conns.anyCall(awaited) })
	if s.conns.anyCall(func(*call) bool { return true }) {
		s.Logger.Warn("closing the calls that outlasted the drain")
	} else {
		ctx, cancel := context.WithDeadline(context.WithoutCancel(accepting), deadline)
		defer cancel()
		_ = server.Shutdown(ctx) // for the last bytes of answers, and HTTP/2's GOAWAY
	}
	server.Close()
}

func await(deadline time.Time, done func() bool) {
	for !done() && time.Now().Before(deadline) {
		time.Sleep(pollFor)
	}
}
