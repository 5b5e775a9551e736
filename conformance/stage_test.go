package conformance_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"go.uber.org/goleak"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/internal/catalogue"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/streaming"
)

func TestMain(m *testing.M) {
	// net/http leaves a closed connection's ping timer running. Its goroutine ends at
	// once, but after ten thousand connections there is often one about.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*http2ClientConn).healthCheck"))
}

func allBindings() []a2a.TransportProtocol {
	return []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC}
}

// stage is a site's three hosts, on a2a-go's stock transports, and a webhook. It
// puts on one play at a time, so every request that it gets is that play's.
type stage struct {
	site     catalogue.Site
	tlsRoots []*x509.Certificate
	receiver *streaming.Receiver
	current  atomic.Pointer[play]
}

func newStage(t *testing.T) *stage {
	s := &stage{}
	s.site = catalogue.Site{Agent: s.host(t, "127.0.0.1"), Relay: s.host(t, "127.0.0.1"), Other: s.host(t, "localhost")}
	s.receiver = newReceiver(t)
	return s
}

func newReceiver(t *testing.T) *streaming.Receiver {
	webhook := httptest.NewUnstartedServer(nil)
	receiver := pki.Must(streaming.NewReceiver("http://"+webhook.Listener.Addr().String(), nil))
	webhook.Config.Handler = receiver
	webhook.Start()
	t.Cleanup(webhook.Close)
	return receiver
}

func (s *stage) host(t *testing.T, name string) catalogue.Host {
	scripted := &scriptedAgent{stage: s}
	agent := agenttest.Start(
		agenttest.Unsigned(), agenttest.Bindings(allBindings()...), agenttest.Tenant(catalogue.Tenant),
		agenttest.Middleware(s.documents),
		agenttest.WrapHandler(func(stock a2asrv.RequestHandler) a2asrv.RequestHandler {
			scripted.RequestHandler = stock
			return scripted
		}),
		// Each play makes new connections, and the default key exchange is slow under -race.
		agenttest.TLS(func(c *tls.Config) {
			c.CurvePreferences, c.SessionTicketsDisabled = []tls.CurveID{tls.CurveP256}, true
		}),
	)
	t.Cleanup(agent.Close)
	s.tlsRoots = append(s.tlsRoots, agent.Entry().TLSRoots...)
	rename := strings.NewReplacer("127.0.0.1", name).Replace
	scripted.origin = rename(agent.URL)
	return catalogue.Host{Origin: scripted.origin, GRPC: rename(agent.GRPCAddr)}
}

type bindingKey struct{}

// documents serves the play's cards and key sets, and passes A2A's calls on.
func (s *stage) documents(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := s.current.Load()
		for prefix, binding := range map[string]a2a.TransportProtocol{"/jsonrpc": a2a.TransportProtocolJSONRPC,
			"/rest/": a2a.TransportProtocolHTTPJSON} {
			if strings.HasPrefix(r.URL.Path, prefix) {
				next.ServeHTTP(rewriter{w, p.script}, r.WithContext(context.WithValue(r.Context(), bindingKey{}, binding)))
				return
			}
		}
		switch document, found := p.fetch("https://"+r.Host, r.URL.Path); {
		case !found:
			http.NotFound(w, r)
		case document.Location != "":
			http.Redirect(w, r, document.Location, http.StatusFound)
		default:
			w.Header().Set("Content-Type", "application/json")
			// A client that believed this would keep a card past its window.
			w.Header().Set("Cache-Control", "public, max-age=31536000")
			_, _ = io.WriteString(w, document.Body) // a client may hang up on a card that is too large
		}
	})
}

// rewriter relies on a2a-go writing each reply or event in one piece.
type rewriter struct {
	http.ResponseWriter
	script *catalogue.Script
}

func (w rewriter) Write(b []byte) (int, error) {
	_, err := w.ResponseWriter.Write(w.script.Rewrite(b))
	return len(b), err
}

func (w rewriter) Flush() { w.ResponseWriter.(http.Flusher).Flush() }
