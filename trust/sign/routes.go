package sign

import (
	"bytes"
	"cmp"
	"context"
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
// the card's JSON-RPC and REST interfaces, unless requests is nil. It seals nothing itself.
func (s *Signer) Handler(requests a2asrv.RequestHandler) http.Handler {
	card := &s.card
	jwks := document(func() ([]byte, time.Time, error) { return s.keys.Load().jwks, time.Time{}, nil })
	r := &router{
		maxBytes: s.config.MaxRequestBytes,
		exact:    map[string]http.Handler{s.site.cardPath: card, s.site.jwksPath: jwks, profile.JWKSPath: jwks},
	}
	for _, iface := range s.site.interfaces {
		if requests == nil || !overHTTP(iface) || !isVersion1(iface) {
			continue
		}
		u, _ := url.Parse(iface.URL) // newSite parsed it
		path := strings.TrimSuffix(u.Path, "/")
		if iface.ProtocolBinding == a2a.TransportProtocolJSONRPC {
			r.exact[path] = a2asrv.NewJSONRPCHandler(requests, s.config.Transport...)
			continue
		}
		r.prefixed = append(r.prefixed, mount{path + "/", http.StripPrefix(path, a2asrv.NewRESTHandler(requests, s.config.Transport...))})
		if iface.Tenant != "" {
			rest := a2asrv.NewTenantRESTHandler("/{*}", requests, s.config.Transport...)
			r.prefixed = append(r.prefixed, mount{path + "/" + iface.Tenant + "/", http.StripPrefix(path, rest)})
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
		http.Error(w, fmt.Sprintf("the request has %d bytes, and this agent accepts %d", req.ContentLength, r.maxBytes),
			http.StatusRequestEntityTooLarge)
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

// document serves exact bytes through a2a-go's card handler, for its CORS headers. It keeps them out of shared caches,
// which would hide a new key.
func document(content func() ([]byte, time.Time, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Cache-Control", "private, max-age=300")
		answer := &conditional{ResponseWriter: w, req: req}
		a2asrv.NewAgentCardHandler(exactCard{content: func() (whole []byte, err error) {
			whole, answer.modified, err = content()
			return whole, err
		}}).ServeHTTP(answer, req)
	})
}

type exactCard struct {
	a2asrv.AgentCardProducer // nil: the handler calls CardJSON wherever there is one
	content                  func() ([]byte, error)
}

func (c exactCard) CardJSON(context.Context) ([]byte, error) { return c.content() }

// conditional gives a document an ETag, and answers If-None-Match. a2a-go's card
// handler writes the whole document at once.
type conditional struct {
	http.ResponseWriter
	req      *http.Request
	modified time.Time
}

func (c *conditional) Write(whole []byte) (int, error) {
	c.Header().Set("ETag", `"`+digest.Bytes(whole)+`"`)
	http.ServeContent(c.ResponseWriter, c.req, "", c.modified, bytes.NewReader(whole))
	return len(whole), nil
}
