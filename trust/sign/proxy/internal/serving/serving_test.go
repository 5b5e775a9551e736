package serving_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust/sign/proxy/internal/serving"
)

// pipes is a listener in memory, on which synctest's clock can run.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }
func (p *pipes) Close() error   { p.once.Do(func() { close(p.closed) }); return nil }

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case p.conns <- server:
		return client, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

const large = 8 << 20

type rig struct {
	*testing.T
	*pipes
	client  *http.Client
	url     string
	stop    context.CancelFunc
	stopped chan struct{}
	written chan error // what became of a large answer
}

// start serves a handler that reads the body, and then does what the path says.
func start(t *testing.T, server *serving.Server, http2 bool) *rig {
	r := &rig{T: t, url: "http://proxy", stopped: make(chan struct{}), written: make(chan error, 1)}
	r.pipes = &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
	transport := &http.Transport{DialContext: r.dial, ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}}
	if r.client = (&http.Client{Transport: transport}); http2 {
		leaf := pki.Must(pkitest.TLS(pki.Must(pki.NewRoot(pki.Spec{Name: "root"})), pki.Spec{Name: "proxy"}))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf.Cert.Raw}, PrivateKey: leaf.Key}}}
		r.url, transport.TLSClientConfig = "https://proxy", &tls.Config{InsecureSkipVerify: true}
	}
	server.HealthPath, server.Logger = "/health", slog.New(slog.DiscardHandler)
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if (req.ProtoMajor == 2) != http2 {
			t.Errorf("a request came in %s", req.Proto)
		}
		if req.URL.Path == "/unread" {
			return
		}
		n, err := io.Copy(io.Discard, req.Body)
		switch {
		case err != nil:
			w.WriteHeader(http.StatusRequestTimeout)
		case req.URL.Path == "/large":
			_, err := w.Write(make([]byte, large))
			r.written <- err
		case req.URL.Path == "/stream":
			_ = http.NewResponseController(w).Flush()
			select {
			case <-time.After(pki.Must(time.ParseDuration(req.URL.RawQuery))):
			case <-req.Context().Done():
				panic(http.ErrAbortHandler)
			}
			fallthrough
		default:
			fmt.Fprint(w, n)
		}
	})
	ctx, stop := context.WithCancel(t.Context())
	r.stop = stop
	go func() {
		defer close(r.stopped)
		if _, err := server.Serve(ctx, r.pipes); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { <-r.stopped; transport.CloseIdleConnections(); time.Sleep(time.Minute) })
	return r
}

func inBothProtocols(t *testing.T, test func(*rig)) {
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(start(t, &serving.Server{Drain: time.Minute}, http2)) })
		})
	}
}

// answer is a response that the rig closes.
type answer struct{ *http.Response }

func (r *rig) open(path string, body io.Reader) answer {
	r.Helper()
	resp, err := r.client.Post(r.url+path, "text/plain", body)
	wiretest.Check(r, err)
	r.Cleanup(func() { resp.Body.Close() })
	return answer{resp}
}

func (r *rig) want(resp answer, status int, text string) {
	r.Helper()
	if got, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != status || !strings.HasPrefix(string(got), text) {
		r.Errorf("got %d %.40q (%v), want %d %q", resp.StatusCode, got, err, status, text)
	}
}

// paced reads size bytes after each pause.
type paced struct {
	io.Reader
	size  int
	pause time.Duration
}

func (p paced) Read(b []byte) (int, error) {
	time.Sleep(p.pause)
	return p.Reader.Read(b[:min(len(b), p.size)])
}

func TestABodyMustKeepASlowPace(t *testing.T) {
	inBothProtocols(t, func(r *rig) {
		r.want(r.open("/", paced{bytes.NewReader(make([]byte, 4<<20)), 16 << 10, 10 * time.Second}), http.StatusOK, "4194304")
		for _, pause := range []time.Duration{time.Second, 50 * time.Second} {
			began := time.Now()
			resp := r.open("/", paced{bytes.NewReader(make([]byte, 1<<20)), 1, pause})
			if r.want(resp, http.StatusRequestTimeout, ""); time.Since(began) > time.Minute {
				r.Errorf("a byte every %v held a call for %v", pause, time.Since(began))
			}
		}
	})
}

func TestAnAnswerMustBeRead(t *testing.T) {
	inBothProtocols(t, func(r *rig) {
		if n, err := io.Copy(io.Discard, paced{r.open("/large", nil).Body, 8 << 10, time.Second}); n != large || <-r.written != nil {
			r.Errorf("a slow reader got %d bytes, and %v", n, err)
		}
		began := time.Now()
		if r.open("/large", nil); <-r.written == nil || time.Since(began) > time.Minute {
			r.Errorf("a reader that stopped held a call for %v", time.Since(began))
		}
	})
}

func TestAStreamMayBeQuietForHours(t *testing.T) {
	inBothProtocols(t, func(r *rig) { r.want(r.open("/stream?5h", strings.NewReader("hello")), http.StatusOK, "5") })
}

func (r *rig) raw(text string) net.Conn {
	conn := pki.Must(r.dial(r.Context(), "", ""))
	r.Cleanup(func() { conn.Close() })
	go func() { _, _ = io.WriteString(conn, text) }() // it may be closed first
	return conn
}

func stalled(path string) string {
	return "POST " + path + " HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{"
}

func TestABodyThatNoOneReadsHoldsNoConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		got, _ := io.ReadAll(start(t, new(serving.Server), false).raw(stalled("/unread")))
		if !bytes.Contains(got, []byte("200 OK")) || time.Since(began) > time.Second {
			t.Errorf("after %v, got %q", time.Since(began), got)
		}
	})
}

func TestAtTheCapClientsThatStallGiveWayAndCallsDoNot(t *testing.T) {
	for _, stall := range []string{stalled("/"), "POST /", ""} {
		synctest.Test(t, func(t *testing.T) {
			r, began := start(t, &serving.Server{MaxConnections: 16}, false), time.Now()
			stream := r.open("/stream?1m", nil)
			for range 40 {
				r.raw(stall)
			}
			if r.want(r.open("/", nil), http.StatusOK, "0"); time.Since(began) > 3*time.Second {
				t.Errorf("behind %q, a call took %v", stall, time.Since(began))
			}
			r.want(stream, http.StatusOK, "0")
		})
	}
}

func TestCallsPastTheCapAreTurnedAwayAndHealthIsAnswered(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, &serving.Server{MaxConnections: 16}, http2)
			for range 14 {
				r.open("/stream?1m", strings.NewReader("hello"))
			}
			r.want(r.open("/", nil), http.StatusServiceUnavailable, "too many")
			r.want(r.open("/health", nil), http.StatusOK, "")
			time.Sleep(2 * time.Minute)
			r.want(r.open("/", nil), http.StatusOK, "")
		})
	}
}

// listensFor stops the server, and returns how long it kept its port, and how long it ran.
func (r *rig) listensFor() (listening, running time.Duration) {
	began := time.Now()
	r.stop()
	<-r.closed
	listening = time.Since(began)
	<-r.stopped
	return listening.Round(time.Second), time.Since(began).Round(time.Second)
}

func TestHowLongAStopKeepsThePort(t *testing.T) {
	for _, c := range []struct {
		alone              bool
		stream             string
		listening, running time.Duration
	}{
		{false, "1s", 5, 5},
		{false, "15s", 5, 15},
		{false, "1h", 5, 25},
		{true, "1s", 5, 5},
		{true, "15s", 15, 15},
		{true, "1h", 20, 20},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, &serving.Server{Drain: 25 * time.Second, Notice: 5 * time.Second, Alone: c.alone}, false)
			resp := r.open("/stream?"+c.stream, nil)
			go func() { _, _ = io.Copy(io.Discard, resp.Body); r.client.CloseIdleConnections() }()
			if listening, running := r.listensFor(); listening != c.listening*time.Second || running != c.running*time.Second {
				t.Errorf("%+v listened for %v and ran for %v", c, listening, running)
			}
		})
	}
}

func TestHealthFailsFirstAndAKeptConnectionIsClosedByAnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, &serving.Server{Drain: 25 * time.Second, Notice: 5 * time.Second}, false)
		kept := r.raw("")
		r.stop()
		time.Sleep(4500 * time.Millisecond)
		r.want(r.open("/health", nil), http.StatusServiceUnavailable, "stopping")
		r.want(r.open("/", nil), http.StatusOK, "0")
		<-r.closed
		time.Sleep(100 * time.Millisecond)
		pki.Must(io.WriteString(kept, "GET / HTTP/1.1\r\nHost: a\r\n\r\n"))
		resp := pki.Must(http.ReadResponse(bufio.NewReader(kept), nil)) //nolint:bodyclose // on the next line
		defer resp.Body.Close()
		if r.want(answer{resp}, http.StatusOK, "0"); !resp.Close {
			t.Error("the answer left the connection open")
		}
	})
}
