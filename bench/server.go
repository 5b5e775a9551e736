//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"

	"github.com/a2agate/a2agate/trust/sign"
)

// server is what the server process tells its parent.
type server struct {
	URL, GRPC string
	// TLSURL serves HTTP/2, under TLSRoot.
	TLSURL              string
	Root, Leaf, TLSRoot []byte
}

// startServer runs this program again. The server ends when its input does.
func startServer() (s server, stop func()) {
	cmd := exec.Command(must(os.Executable()), "-role", "server")
	cmd.Stderr = os.Stderr
	in, out := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	must(0, cmd.Start())
	must(0, json.NewDecoder(out).Decode(&s))
	return s, func() { in.Close(); _ = cmd.Wait() }
}

func serve() error {
	plain, secure, rpc := httptest.NewUnstartedServer(nil), httptest.NewUnstartedServer(nil), must(net.Listen("tcp", "127.0.0.1:0"))
	keys, root, err := sign.GenerateKeys("signing.bench.example")
	if err != nil {
		return err
	}
	url := "http://" + plain.Listener.Addr().String()
	card := &a2a.AgentCard{Name: "bench", Capabilities: a2a.AgentCapabilities{Streaming: true}, SupportedInterfaces: []*a2a.AgentInterface{
		a2a.NewAgentInterface(url+"/jsonrpc", a2a.TransportProtocolJSONRPC),
		a2a.NewAgentInterface(url+"/rest", a2a.TransportProtocolHTTPJSON),
		a2a.NewAgentInterface("http://"+rpc.Addr().String(), a2a.TransportProtocolGRPC),
	}}
	signer := must(sign.NewSigner(card, sign.Config{Keys: keys}))
	requests, mux := &agent{signer: signer}, http.NewServeMux()
	mux.Handle("/", signer.Handler(requests))
	mux.Handle("/v03", a2av0.NewJSONRPCHandler(requests))
	plain.Config.Handler = &replayer{next: mux}
	secure.Config.Handler, secure.EnableHTTP2 = plain.Config.Handler, true
	plain.Start()
	secure.StartTLS()
	grpcServer := grpc.NewServer()
	a2agrpc.NewHandler(requests).RegisterWith(grpcServer)
	go grpcServer.Serve(rpc) //nolint:errcheck // a client then fails to connect

	err = json.NewEncoder(os.Stdout).Encode(server{
		URL: url, GRPC: rpc.Addr().String(), TLSURL: secure.URL,
		Root: root.Raw, Leaf: keys.Seal[0].Chain[0].Raw, TLSRoot: secure.Certificate().Raw,
	})
	if err == nil {
		_, err = io.Copy(io.Discard, os.Stdin)
	}
	return err
}

// recent holds the last value prepared, for less time than a seal stays timely.
type recent[T any] struct {
	mu    sync.Mutex
	key   string
	value T
	made  time.Time
}

func (r *recent[T]) get(key string, prepare func() T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if key != r.key || time.Since(r.made) > 20*time.Second {
		r.key, r.made = key, time.Now()
		r.value = prepare()
	}
	return r.value
}

// replayer records what a2a-go's own handlers answer, and sends those bytes to
// every contender. As they do, it states no length.
type replayer struct {
	next     http.Handler
	recorded recent[*httptest.ResponseRecorder]
}

var identifier = regexp.MustCompile(`(?:"messageId":"|"contextId":"|contextId=)([^"&]*)`)

func (p *replayer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a broken request gets the handler's error
	r.Body = io.NopCloser(bytes.NewReader(body))
	id := identifier.FindSubmatch(append([]byte(r.URL.RawQuery), body[:min(len(body), kib)]...))
	if id == nil {
		p.next.ServeHTTP(w, r)
		return
	}
	reply := p.recorded.get(r.URL.Path+string(id[1]), func() *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		p.next.ServeHTTP(reply, r)
		return reply
	})
	w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
	workload := named(string(id[1]))
	for piece := range bytes.SplitAfterSeq(reply.Body.Bytes(), []byte("\n\n")) {
		if _, err := w.Write(piece); err != nil {
			return
		}
		if workload.flushed {
			w.(http.Flusher).Flush()
		}
	}
	if workload.name == idle.name {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
}
