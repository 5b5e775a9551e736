package proxy_test

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/push"
	"go.uber.org/goleak"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust/sign"
	"github.com/a2agate/a2agate/trust/sign/proxy"
)

const jsonrpc = a2a.TransportProtocolJSONRPC

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// The upstreams' cards name a public address, as those behind a proxy do.
const (
	cardV1 = `{"name":"echo","capabilities":{"streaming":true},"supportedInterfaces":[{"url":"https://public.example/rpc",` +
		`"protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`
	cardREST = `{"name":"echo","capabilities":{"streaming":true},"supportedInterfaces":[{"url":"http://0.0.0.0:1/rest",` +
		`"protocolBinding":"HTTP+JSON","protocolVersion":"1.0"}]}`
	card03 = `{"name":"echo","capabilities":{"streaming":true},"protocolVersion":"0.3.0","url":"https://public.example/old"}`
)

// rig is an unsigned a2a-go agent with a proxy in front of it.
type rig struct {
	t        testing.TB
	upstream *httptest.Server
	agent    http.Handler
	card     atomic.Value // string
	release  chan struct{}
	// intercept, if set, serves the upstream's operations in the agent's place.
	intercept atomic.Pointer[http.HandlerFunc]
	ahead     atomic.Int64 // how far the proxy's clock is, in nanoseconds

	config  proxy.Config
	root    *x509.Certificate
	address string
	path    string // of the public URL
	proxy   *proxy.Proxy
	stop    func() error
}

func newRig(t testing.TB, card string) *rig {
	r := &rig{t: t, release: make(chan struct{})}
	r.card.Store(card)
	options := append(wiretest.Options(), a2asrv.WithPushNotifications(push.NewInMemoryStore(), silentSender{}))
	requests := a2asrv.NewHandler(wiretest.Echo(r.release), options...)
	mux := http.NewServeMux()
	mux.Handle("/rpc", a2asrv.NewJSONRPCHandler(requests))
	mux.Handle("/rest/", http.StripPrefix("/rest", a2asrv.NewRESTHandler(requests)))
	mux.Handle("/old", a2av0.NewJSONRPCHandler(requests))
	r.agent = mux
	r.upstream = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if intercept := r.intercept.Load(); req.URL.Path == profile.CardPath {
			fmt.Fprint(w, r.card.Load())
		} else if intercept != nil {
			(*intercept)(w, req)
		} else {
			mux.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(r.upstream.Close)

	keys, root, err := sign.GenerateKeys("signing.example")
	wiretest.Check(t, err)
	r.root, r.config = root, proxy.Config{
		Upstream: r.upstream.URL, Keys: keys, Store: filepath.Join(t.TempDir(), "tasks.db"),
		Now: func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) },
	}
	return r
}

// silentSender delivers no push notification.
type silentSender struct{}

func (silentSender) SendPush(context.Context, *a2a.PushConfig, a2a.Event) error { return nil }

// start serves the proxy, at the same address as before if it has run.
func (r *rig) start(drain time.Duration) *rig {
	r.t.Helper()
	listener := pki.Must(net.Listen("tcp", cmp.Or(r.address, "127.0.0.1:0")))
	r.address = listener.Addr().String()
	r.config.URL = "http://" + r.address + r.path
	p, err := proxy.New(r.t.Context(), r.config)
	wiretest.Check(r.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- p.Serve(ctx, listener, nil, drain) }()
	stop := sync.OnceValue(func() error { cancel(); return <-served })
	r.t.Cleanup(func() { wiretest.Check(r.t, stop()) })
	r.proxy, r.stop = p, stop
	return r
}

func (r *rig) restart(callers ...*wiretest.Caller) {
	r.t.Helper()
	wiretest.Check(r.t, r.stop())
	for _, c := range callers {
		c.Endpoint.Network.HTTP.(*http.Transport).CloseIdleConnections()
	}
	r.start(0)
}

func (r *rig) dial(protocol a2a.TransportProtocol) *wiretest.Caller {
	r.t.Helper()
	return wiretest.Dial(r.t, r.config.URL, r.root, protocol)
}

// direct returns a caller that goes round the proxy.
func (r *rig) direct() *wiretest.Caller {
	c := r.dial(jsonrpc)
	c.Endpoint.URL = r.upstream.URL + "/rpc"
	return c
}

func (r *rig) answer(handler http.HandlerFunc) {
	if handler == nil {
		r.intercept.Store(nil)
	} else {
		r.intercept.Store(&handler)
	}
}

// answerByMethod has the upstream stream these JSON-RPC results.
func (r *rig) answerByMethod(results map[string][]string) {
	r.answer(func(w http.ResponseWriter, req *http.Request) {
		var call struct{ Method string }
		if _ = json.NewDecoder(req.Body).Decode(&call); results[call.Method] == nil {
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":"1","error":{"code":-32601,"message":"no such method"}}`)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, result := range results[call.Method] {
			fmt.Fprintf(w, "data: {\"jsonrpc\":\"2.0\",\"id\":\"1\",\"result\":%s}\n\n", result)
		}
	})
}

// withoutHistory serves the agent as one that shows no history.
func (r *rig) withoutHistory(w http.ResponseWriter, req *http.Request) {
	whole := httptest.NewRecorder()
	r.agent.ServeHTTP(whole, req)
	w.Header().Set("Content-Type", whole.Header().Get("Content-Type"))
	fmt.Fprint(w, strings.ReplaceAll(whole.Body.String(), `"history":`, `"hidden":`))
}

// get asks the proxy without a network, and returns the status and body.
func (r *rig) get(path string) (int, string) {
	recorder := httptest.NewRecorder()
	r.proxy.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
	return recorder.Code, recorder.Body.String()
}

func sealed(events []a2a.Event) bool {
	for _, event := range events {
		if event.Meta()[profile.SealKey] != nil {
			return true
		}
	}
	return false
}
