package sign

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/profile"
)

// Handler serves the card and the key set, and serves requests at the paths of
// the card's JSON-RPC and REST interfaces. It seals nothing itself.
func (s *Signer) Handler(requests a2asrv.RequestHandler) http.Handler {
	card := document(s.Card).handler()
	jwks := document(func() ([]byte, error) { return s.keys.Load().jwks, nil }).handler()
	r := &router{
		maxBytes: s.config.MaxRequestBytes,
		exact:    map[string]http.Handler{s.site.cardPath: card, s.site.jwksPath: jwks, profile.JWKSPath: jwks},
	}
	for _, face := range s.site.interfaces {
		if !overHTTP(face) || !current(face) {
			continue
		}
		u, _ := url.Parse(face.URL) // newSite parsed it
		path := strings.TrimSuffix(u.Path, "/")
		if face.ProtocolBinding == a2a.TransportProtocolJSONRPC {
			r.exact[path] = a2asrv.NewJSONRPCHandler(requests, s.config.Transport...)
			continue
		}
		r.prefixed = append(r.prefixed, mount{path + "/", http.StripPrefix(path, a2asrv.NewRESTHandler(requests, s.config.Transport...))})
		if face.Tenant != "" {
			rest := a2asrv.NewTenantRESTHandler("/{*}", requests, s.config.Transport...)
			r.prefixed = append(r.prefixed, mount{path + "/" + face.Tenant + "/", http.StripPrefix(path, rest)})
		}
	}
	slices.SortFunc(r.prefixed, func(a, b mount) int { return cmp.Compare(len(b.prefix), len(a.prefix)) })
	return r
}

// router is not an http.ServeMux, which would read a card's paths as patterns
// and redirect a POST for a slash.
type router struct {
	maxBytes int64
	exact    map[string]http.Handler
	prefixed []mount // longest first
}

type mount struct {
	prefix  string
	handler http.Handler
}

func (r *router) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.ContentLength > r.maxBytes {
		http.Error(w, fmt.Sprintf("the request has %d bytes, and this agent accepts %d", req.ContentLength, r.maxBytes), http.StatusRequestEntityTooLarge)
		return
	}
	handler := r.exact[strings.TrimSuffix(req.URL.Path, "/")]
	for i := 0; handler == nil && i < len(r.prefixed); i++ {
		if strings.HasPrefix(req.URL.Path, r.prefixed[i].prefix) {
			handler = r.prefixed[i].handler
		}
	}
	if handler == nil {
		handler = http.NotFoundHandler()
	}
	http.MaxBytesHandler(handler, r.maxBytes).ServeHTTP(w, req)
}

// handler keeps the document out of shared caches, which would hide a new key.
func (d document) handler() http.Handler {
	next := a2asrv.NewAgentCardHandler(d)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Cache-Control", "private, max-age=300")
		next.ServeHTTP(conditional{w, req}, req)
	})
}

// conditional gives a document an ETag, and answers If-None-Match. a2a-go's card
// handler writes the whole document at once.
type conditional struct {
	http.ResponseWriter
	req *http.Request
}

func (c conditional) Write(whole []byte) (int, error) {
	c.Header().Set("ETag", `"`+digest.Bytes(whole)+`"`)
	http.ServeContent(c.ResponseWriter, c.req, "", time.Time{}, bytes.NewReader(whole))
	return len(whole), nil
}

// document has a2a-go's card handler serve exact bytes, with its CORS headers.
type document func() ([]byte, error)

func (d document) CardJSON(context.Context) ([]byte, error) { return d() }

// Card completes the interface. The handler prefers CardJSON.
func (d document) Card(context.Context) (card *a2a.AgentCard, err error) {
	served, err := d()
	if err == nil {
		err = json.Unmarshal(served, &card)
	}
	return card, err
}
