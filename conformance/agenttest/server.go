package agenttest

import (
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	grpcv0 "github.com/a2aproject/a2a-go/v2/a2agrpc/v0"
	grpcv1 "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
)

// ClientTLS returns a client's TLS configuration that trusts the agent, or nil under [PlainHTTP].
func (a *Agent) ClientTLS() *tls.Config {
	if a.tlsRoot == nil {
		return nil
	}
	return &tls.Config{RootCAs: pkitest.Pool(a.tlsRoot)}
}

// tlsConfig mints a new server identity, or is nil under PlainHTTP.
func (a *Agent) tlsConfig(listener net.Listener) *tls.Config {
	if a.tlsRoot == nil {
		return nil
	}
	var hosts []string // the usual names of loopback
	if a.network != nil {
		host, _, _ := net.SplitHostPort(listener.Addr().String())
		hosts = []string{host}
	}
	identity := pki.Must(pkitest.TLS(a.tlsRoot, pki.Spec{Name: "agenttest"}, hosts...))
	config := &tls.Config{Certificates: []tls.Certificate{identity.TLSCertificate()}, NextProtos: []string{"h2", "http/1.1"}}
	if a.config.configureTLS != nil {
		a.config.configureTLS(config)
	}
	return config
}

func (a *Agent) listen(beside net.Listener) net.Listener {
	listener := pki.Must(a.network.listen(beside))
	if a.config.wrapListener != nil {
		return a.config.wrapListener(listener)
	}
	return listener
}

func (a *Agent) originOf(listener net.Listener) string {
	if a.config.plain {
		return "http://" + listener.Addr().String()
	}
	return "https://" + listener.Addr().String()
}

func (a *Agent) routes(handler a2asrv.RequestHandler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+profile.CardPath, func(w http.ResponseWriter, _ *http.Request) {
		a.counts.request(FetchCard)
		writeJSON(w, a.CardJSON())
	})
	if a.signer != nil {
		mux.HandleFunc("GET "+profile.JWKSPath, func(w http.ResponseWriter, r *http.Request) {
			a.counts.request(FetchKeys)
			a.signer.ServeHTTP(w, r)
		})
	}
	if slices.Contains(a.config.versions, a2a.Version) {
		mux.Handle("/jsonrpc", a2asrv.NewJSONRPCHandler(handler))
		mux.Handle("/rest/", http.StripPrefix("/rest", a2asrv.NewRESTHandler(handler)))
		if tenant := a.config.tenant; tenant != "" {
			mux.Handle("/rest/"+tenant+"/", http.StripPrefix("/rest", a2asrv.NewTenantRESTHandler("/{*}", handler)))
		}
	}
	if slices.Contains(a.config.versions, a2av0.Version) {
		mux.Handle("/v03/jsonrpc", a2av0.NewJSONRPCHandler(handler))
		mux.Handle("/v03/rest/", http.StripPrefix("/v03/rest", a2av0.NewRESTHandler(handler)))
	}
	quiet := slog.New(slog.DiscardHandler)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mux.ServeHTTP(w, r.WithContext(log.AttachLogger(r.Context(), quiet)))
	})
}

func writeJSON(w http.ResponseWriter, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // a client that has gone is no concern of the agent's
}

func (a *Agent) serveGRPC(listener net.Listener, handler a2asrv.RequestHandler) {
	options := slices.Clone(a.config.grpcOptions)
	if config := a.tlsConfig(listener); config != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	a.grpc = grpc.NewServer(options...)
	if slices.Contains(a.config.versions, a2a.Version) {
		grpcv1.NewHandler(handler).RegisterWith(a.grpc)
	}
	if slices.Contains(a.config.versions, a2av0.Version) {
		grpcv0.NewHandler(handler).RegisterWith(a.grpc)
	}
	go a.grpc.Serve(listener) //nolint:errcheck // it ends only when stopped
}

// server is an HTTP server that closes at once, open streams and all.
type server struct {
	http    *http.Server
	stopped chan struct{}
}

func serve(listener net.Listener, config *tls.Config, handler http.Handler) *server {
	s := &server{stopped: make(chan struct{}), http: &http.Server{
		Handler:           handler,
		TLSConfig:         config,
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}}
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	go func() {
		defer close(s.stopped)
		_ = s.http.Serve(listener) // it ends only when closed
	}()
	return s
}

func (s *server) close() {
	s.http.Close()
	<-s.stopped
}
