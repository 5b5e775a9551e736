package frameworks_test

import (
	"bufio"
	"bytes"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
)

// cutHeader asks the gateway to cut a stream. Its value names the test, and only
// the first stream under a name is cut.
const cutHeader = "Test-Cut"

// gateway stands in front of an agent, and cuts streams in the middle of the answer.
type gateway struct {
	*httptest.Server
	cut sync.Map // the names under which a stream has been cut
}

func newGateway(t *testing.T, agent net.Addr) *gateway {
	g := &gateway{}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: agent.String()})
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	proxy.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	proxy.ModifyResponse = func(r *http.Response) error {
		name := r.Request.Header.Get(cutHeader)
		if name != "" && !g.hasCut(name) && strings.HasPrefix(r.Header.Get("Content-Type"), "text/event-stream") {
			r.Body = &cutStream{Closer: r.Body, lines: bufio.NewReader(r.Body), onCut: func() { g.cut.Store(name, true) }}
		}
		return nil
	}
	g.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise an early answer closes the request's body, and the transport that still reads it breaks the stream.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(g.Close)
	return g
}

func (g *gateway) hasCut(name string) bool {
	_, cut := g.cut.Load(name)
	return cut
}

// cutStream passes on a stream's lines, and breaks in place of the answer's second token.
type cutStream struct {
	io.Closer
	lines *bufio.Reader
	line  []byte
	onCut func()
}

func (c *cutStream) Read(p []byte) (n int, err error) {
	if len(c.line) == 0 {
		if c.line, err = c.lines.ReadBytes('\n'); len(c.line) == 0 {
			return 0, err
		}
		if bytes.Contains(c.line, []byte(`"ry lea"`)) {
			c.onCut()
			return 0, io.ErrUnexpectedEOF
		}
	}
	n = copy(p, c.line)
	c.line = c.line[n:]
	return n, nil
}
