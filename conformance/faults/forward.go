package faults

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// exchange is one request on its way through the proxy.
type exchange struct {
	proxy *Proxy
	fault Fault
	w     http.ResponseWriter
	r     *http.Request
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.proxy.update(func(c *Counts) { c.Requests, c.OpenRequests = c.Requests+1, c.OpenRequests+1 })
	defer f.proxy.update(func(c *Counts) { c.OpenRequests-- })
	x := &exchange{proxy: f.proxy, fault: f.proxy.plan(r), w: w, r: r}

	// A server notices that its client has left only once the body is read. No
	// A2A call streams its request.
	body, err := io.ReadAll(r.Body)
	orAbort(err)
	if kind := x.fault.Kind; x.fault.At == BeforeAgent && (kind == Late || kind == Double) {
		f.proxy.update(func(c *Counts) { c.Held++ })
		go f.deliverLater(r.Clone(f.proxy.lifetime), body, x.fault)
	}
	if !x.passes(BeforeAgent) {
		return
	}
	resp, err := f.forward(r, body)
	orAbort(err)
	defer resp.Body.Close()
	if x.passes(AfterAgent) {
		x.answer(resp)
	}
}

// deliverLater holds a request, and then stays only until the agent has begun to answer it.
func (f *front) deliverLater(r *http.Request, body []byte, fault Fault) {
	defer f.proxy.update(func(c *Counts) { c.Held-- })
	if !awaits(r, time.After(fault.Wait)) || fault.Release != nil && !awaits(r, fault.Release) {
		return
	}
	if resp, err := f.forward(r, body); err == nil {
		_, _ = io.CopyN(io.Discard, resp.Body, 1) // a stream's headers may come before the agent has acted
		resp.Body.Close()
	}
}

// awaits reports whether the signal came before the request was given up.
func awaits[T any](r *http.Request, signal <-chan T) bool {
	select {
	case <-signal:
		return true
	case <-r.Context().Done():
		return false
	}
}

// orAbort passes on a failure that no plan asked for, such as a peer's leaving.
func orAbort(err error) {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
}

func (f *front) forward(r *http.Request, body []byte) (*http.Response, error) {
	out := r.Clone(r.Context())
	out.RequestURI, out.URL.Scheme, out.URL.Host = "", "http", f.target
	out.Body, out.ContentLength = http.NoBody, int64(len(body))
	if len(body) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(body))
	}
	if r.TLS != nil {
		out.URL.Scheme = "https"
	}
	if r.ProtoMajor == 2 {
		return f.http2.RoundTrip(out)
	}
	return f.http1.RoundTrip(out)
}

func (x *exchange) answer(resp *http.Response) {
	maps.Copy(x.w.Header(), resp.Header)
	x.w.Header()["Content-Length"] = nil // a stream has none, and the server is not to add one
	var body io.Reader = resp.Body
	kind := resp.Header.Get("Content-Type")
	if !strings.HasPrefix(kind, "text/event-stream") && !strings.HasPrefix(kind, "application/grpc") {
		// Without its length, a body that was cut would be one that the agent got wrong.
		whole, err := io.ReadAll(body)
		orAbort(err)
		x.w.Header().Set("Content-Length", strconv.Itoa(len(whole)))
		body, x.fault.Offset = bytes.NewReader(whole), x.fault.Offset%max(len(whole), 1)
	}
	x.w.WriteHeader(resp.StatusCode)
	if resp.Header.Get("Grpc-Status") != "" { // trailers alone, which must be the stream's one frame
		x.passes(InBody)
		return
	}
	_, err := x.Write(nil)
	orAbort(err)
	if x.fault.At == InBody {
		_, err := io.Copy(x, io.LimitReader(body, int64(x.fault.Offset)))
		if orAbort(err); !x.passes(InBody) {
			return
		}
	}
	_, err = io.Copy(x, body)
	orAbort(err)
	for name, values := range resp.Trailer {
		x.w.Header()[http.TrailerPrefix+name] = values
	}
}

// Write sends at once, so that a fault strikes after exactly the bytes before it.
func (x *exchange) Write(p []byte) (int, error) {
	n, err := x.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(x.w).Flush()
}

// passes strikes if the fault is due at this point, and reports whether the
// exchange goes on.
func (x *exchange) passes(at Point) bool {
	f := x.fault
	if f.Kind == "" || f.At != at {
		return true
	}
	x.proxy.update(func(c *Counts) { c.Faults[f.Kind]++ })
	if f.Kind == Late {
		if f.Kind = Status; f.Code == 0 {
			f.Kind = Reset
		}
	}
	switch f.Kind {
	case Double:
		return true
	case Status:
		if f.RetryAfter != "" {
			x.w.Header().Set("Retry-After", f.RetryAfter)
		}
		http.Error(x.w, http.StatusText(f.Code), f.Code)
		return false
	case Truncate:
		return false
	case Delay:
		if awaits(x.r, time.After(f.Wait)) {
			return true
		}
	case Stall:
		<-x.r.Context().Done()
	case Reset, Sever:
		if f.Kind == Sever || x.r.ProtoMajor == 1 {
			sever(x.r)
		}
	}
	panic(http.ErrAbortHandler)
}
