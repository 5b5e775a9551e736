package proxy

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// call is one caller's HTTP exchange. It carries what a2a-go's handlers drop:
// the caller's credentials on the way in, and the upstream's status and headers
// on the way out.
type call struct {
	http.ResponseWriter
	in     *http.Request
	body   bytes.Buffer // as far as it has been read
	broken atomic.Bool  // the response must end as a broken one
	chunks splicer

	mu      sync.Mutex // a stream is produced and written by different goroutines
	status  int
	header  http.Header
	written bool
}

type callKey struct{}

func newCall(w http.ResponseWriter, in *http.Request) (*call, *http.Request) {
	c := &call{ResponseWriter: w, in: in, header: http.Header{}}
	req := in.Clone(context.WithValue(in.Context(), callKey{}, c))
	req.Body = struct {
		io.Reader
		io.Closer
	}{io.TeeReader(in.Body, &c.body), in.Body}
	// With this, a2a-go refuses a stream in plain JSON, which can have a status.
	req.Header.Add("Accept", "application/json")
	return c, req
}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// answer sets the response's status, unless it has begun.
func (c *call) answer(status int, retryAfter string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = status
	if retryAfter != "" {
		c.header.Set("Retry-After", retryAfter)
	}
}

func (c *call) WriteHeader(status int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.written {
		return
	}
	c.written = true
	maps.Copy(c.Header(), c.header)
	c.ResponseWriter.WriteHeader(cmp.Or(c.status, status))
}

func (c *call) Write(b []byte) (int, error) {
	c.WriteHeader(http.StatusOK)
	return c.chunks.write(c.ResponseWriter, b)
}

func (c *call) Flush() {
	c.WriteHeader(http.StatusOK)
	_ = http.NewResponseController(c.ResponseWriter).Flush() // the next write fails too
}

// forwarder makes each request to the upstream the caller's own.
type forwarder struct{ next http.RoundTripper }

func (f forwarder) RoundTrip(req *http.Request) (*http.Response, error) {
	c := callOf(req.Context())
	req = req.Clone(req.Context())
	c.forwardHeaders(req.Header)
	// An API key may be in the query, beside REST's own parameters.
	query, own := c.in.URL.Query(), req.URL.Query()
	maps.DeleteFunc(query, func(name string, _ []string) bool { return own.Has(name) || slices.Contains(protocolParameters, name) })
	req.URL.RawQuery = strings.Trim(req.URL.RawQuery+"&"+query.Encode(), "&")

	resp, err := f.next.RoundTrip(req)
	if err == nil {
		c.returnHeaders(resp.Header)
	}
	return resp, err
}

var protocolParameters = []string{
	"A2A-Version", "contextId", "historyLength", "includeArtifacts", "pageSize", "pageToken", "status", "statusTimestampAfter",
}

// perHop reports whether a header is about one connection (RFC 9110, 7.6.1), or
// about a body and its framing, which the proxy writes afresh.
func perHop(name string) bool {
	return strings.HasPrefix(name, "Content-") || strings.HasPrefix(name, "Proxy-") || slices.Contains([]string{
		"Accept", "Accept-Encoding", "A2a-Version", "Connection", "Expect", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
	}, name)
}

func (c *call) forwardHeaders(out http.Header) {
	in := c.in.Header.Clone()
	for name := range strings.SplitSeq(strings.Join(in["Connection"], ","), ",") {
		in.Del(strings.TrimSpace(name))
	}
	maps.DeleteFunc(in, func(name string, _ []string) bool { return perHop(name) })
	maps.Copy(out, in)
	if extensions := in["A2a-Extensions"]; extensions != nil {
		out["X-A2a-Extensions"] = extensions // its name in 0.3
	}
	if host, _, err := net.SplitHostPort(c.in.RemoteAddr); err == nil {
		out.Set("X-Forwarded-For", strings.Join(append(in["X-Forwarded-For"], host), ", "))
	}
}

func (c *call) returnHeaders(from http.Header) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range []string{"Www-Authenticate", "Retry-After", "Set-Cookie", "X-Request-Id", "A2a-Extensions"} {
		if values := from[name]; values != nil {
			c.header[name] = values
		}
	}
	if values := from["X-A2a-Extensions"]; values != nil {
		c.header["A2a-Extensions"] = values
	}
}
