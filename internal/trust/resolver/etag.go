package resolver

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// maxETagBytes bounds what a held copy keeps besides its body.
const maxETagBytes = 1024

// heldCopy is a card or a key set that a 304 can stand for. It is only bytes:
// whatever was decided about them is decided again. It never changes.
type heldCopy struct {
	url, etag string
	request   [sha256.Size]byte
	body      []byte
	lifetime  time.Duration
}

// hold returns the copy to keep of what url served, or nil.
func hold(url string, doc fetched, resp *http.Response) *heldCopy {
	etag := resp.Header.Get("ETag")
	if etag == "" || len(etag) > maxETagBytes || resp.Request == nil || !storable(resp.Header) {
		return nil
	}
	return &heldCopy{url, strings.Clone(etag), requestSum(resp.Request), doc.body, doc.lifetime}
}

func storable(header http.Header) bool { return !slices.Contains(cacheDirectives(header), "no-store") }

// confirm completes doc from the held copy, if that is what a 304 is about. An
// ETag may be just a version number, which says nothing of what another URL, or
// a request with other credentials, would be served.
func (doc *fetched) confirm(held *heldCopy, resp *http.Response) {
	if resp.Request == nil || requestSum(resp.Request) != held.request {
		return
	}
	doc.body = held.body
	if resp.Header.Get("Cache-Control") == "" { // RFC 9111, 4.3.4
		doc.lifetime = min(doc.lifetime, held.lifetime)
	}
	if storable(resp.Header) {
		renewed := *held
		renewed.lifetime, doc.held = doc.lifetime, &renewed
	}
}

// requestSum covers a request as it left, after redirects and with its
// credentials, less the headers that differ from one fetch to the next.
func requestSum(req *http.Request) [sha256.Size]byte {
	header := req.Header.Clone()
	for _, name := range []string{"If-None-Match", "Cache-Control", "Traceparent", "Tracestate", "Baggage"} {
		header.Del(name)
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %q", req.URL, header)) // fmt sorts a map's keys
}
