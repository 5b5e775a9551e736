package proxy

import (
	"net"
	"net/http"
	"slices"
	"strings"
)

// hopByHop are the headers that are about one connection (RFC 9110, 7.6.1).
var hopByHop = []string{
	"Connection", "Expect", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection", "Te", "Trailer",
	"Transfer-Encoding", "Upgrade",
}

// aboutBytes are those that would be untrue of a body that the proxy edits, or would keep it from reading one.
var aboutBytes = []string{
	"Accept-Encoding", "Content-Digest", "Content-Length", "Content-Md5", "Etag", "If-Modified-Since", "If-None-Match", "Range", "Repr-Digest",
}

// copyHeader copies the headers that are for the far end, less those named. It shares their values.
func copyHeader(to, from http.Header, less ...string) {
	for name, values := range from {
		if !slices.Contains(hopByHop, name) && !slices.Contains(less, name) {
			to[name] = values
		}
	}
	for _, names := range from["Connection"] {
		for name := range strings.SplitSeq(names, ",") {
			to.Del(strings.TrimSpace(name))
		}
	}
}

// forwardedHeader makes a request to the upstream its caller's own.
func (s *site) forwardedHeader(in *http.Request, less ...string) http.Header {
	out := make(http.Header, len(in.Header)+4)
	out["User-Agent"] = nil // or net/http would name itself
	copyHeader(out, in.Header, less...)
	scheme, host, _ := strings.Cut(s.root, "://")
	out["X-Forwarded-Proto"], out["X-Forwarded-Host"] = []string{scheme}, []string{host}
	if host, _, err := net.SplitHostPort(in.RemoteAddr); err == nil {
		out["X-Forwarded-For"] = []string{strings.Join(append(slices.Clip(in.Header["X-Forwarded-For"]), host), ", ")}
	}
	return out
}

// nameExtensionsTwice gives the extensions header the name that it has in each version.
func nameExtensionsTwice(h http.Header) {
	const current, old = "A2a-Extensions", "X-A2a-Extensions"
	if values := h[current]; values != nil {
		h[old] = values
	} else if values := h[old]; values != nil {
		h[current] = values
	}
}
