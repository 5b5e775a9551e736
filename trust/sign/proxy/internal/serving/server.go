package serving

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute

	// DefaultMaxConnections holds where the limit on descriptors allows it.
	DefaultMaxConnections = 10_000
	// spareDescriptors are for the store, the keys, name lookups and the like.
	spareDescriptors = 64
)

// Server serves once.
type Server struct {
	Handler http.Handler
	// HealthPath is answered when other calls are turned away, and fails during the notice.
	HealthPath string
	TLS        *tls.Config
	Logger     *slog.Logger
	// MaxConnections is lowered until each can have a descriptor for its call to the upstream.
	MaxConnections int
	// Drain bounds a stop. For Notice, its first part, the server goes on taking connections.
	Drain, Notice time.Duration
	// Alone says that no replica can take this server's calls.
	Alone bool

	conns     connections
	working   atomic.Int64 // calls whose requests have arrived whole
	stopping  atomic.Bool
	unhealthy atomic.Bool
}

// Serve serves until ctx ends or the listener is closed, and then stops. It returns when the drain is due to end.
func (s *Server) Serve(ctx context.Context, listener net.Listener) (deadline time.Time, err error) {
	s.conns.open = map[net.Conn]*connection{}
	s.conns.most = min(cmp.Or(s.MaxConnections, DefaultMaxConnections), max((descriptorLimit()-spareDescriptors)/2, 2))
	if s.conns.most < s.MaxConnections {
		s.Logger.Warn("the limit on open files allows fewer connections than were asked for", "connections", s.conns.most)
	}
	server := &http.Server{
		Handler: http.HandlerFunc(s.serveCall), TLSConfig: s.TLS, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		ConnContext: s.conns.add, ConnState: s.conns.changed, HTTP2: &http.HTTP2Config{WriteByteTimeout: patience},
		ErrorLog: slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
	}
	capped := &cappedListener{Listener: listener, server: s}
	accepting, accepted := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer accepted()
		if s.TLS == nil {
			err = server.Serve(capped)
		} else {
			err = server.ServeTLS(capped, "", "")
		}
	}()
	select {
	case <-ctx.Done():
	case <-accepting.Done():
	}
	deadline = time.Now().Add(s.Drain)
	s.stop(accepting, server, capped, deadline)
	if errors.Is(err, net.ErrClosed) {
		return deadline, nil
	}
	return deadline, err
}

func (s *Server) serveCall(w http.ResponseWriter, req *http.Request) {
	c := newCall(s, w, req)
	conn, _ := req.Context().Value(connectionKey{}).(*connection)
	if !s.conns.begin(conn, c) {
		panic(http.ErrAbortHandler) // its connection has just been closed, so it mustn't run
	}
	defer s.conns.end(conn, c)
	// An eighth of the connections are kept from long calls, so that these answers can be given.
	busy := s.working.Load() >= int64(s.conns.most-max(s.conns.most/8, 1))
	req = c.start(req)
	defer c.finish()
	switch health := req.URL.Path == s.HealthPath; {
	case health && s.unhealthy.Load():
		turnAway(c, "stopping")
	case !health && busy:
		turnAway(c, "too many calls are under way")
	default:
		s.Handler.ServeHTTP(c, req)
	}
}

func turnAway(w http.ResponseWriter, why string) {
	w.Header().Set("Retry-After", "1")
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, why, http.StatusServiceUnavailable)
}
