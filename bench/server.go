//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"iter"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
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
	check(cmd.Start())
	check(json.NewDecoder(out).Decode(&s))
	return s, func() { in.Close(); _ = cmd.Wait() }
}

func serve() {
	plain, secure, rpc := httptest.NewUnstartedServer(nil), httptest.NewUnstartedServer(nil), must(net.Listen("tcp", "127.0.0.1:0"))
	keys, root, err := sign.GenerateKeys("signing.bench.example")
	check(err)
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

	check(json.NewEncoder(os.Stdout).Encode(server{
		URL: url, GRPC: rpc.Addr().String(), TLSURL: secure.URL,
		Root: root.Raw, Leaf: keys.Seal[0].Chain[0].Raw, TLSRoot: secure.Certificate().Raw,
	}))
	must(io.Copy(io.Discard, os.Stdin))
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

// agent answers each workload, and seals the answer. It keeps no tasks.
type agent struct {
	a2asrv.RequestHandler // no workload calls the rest
	signer                *sign.Signer
	prepared              recent[[]a2a.Event]
	requests              []string // the digests of those that the latest task has had
}

// named returns the zero workload for a name that none has.
func named(name string) workload {
	for _, w := range slices.Concat(headline, shapes, sizes, []workload{idle, plain1k, plain4k, turns1k, turns4k}) {
		if w.name == name {
			return w
		}
	}
	return workload{}
}

func (a *agent) events(w workload, request *a2a.Message) (sealed []a2a.Event) {
	now := time.Now()
	task := &a2a.Task{ID: a2a.NewTaskID(), ContextID: a2a.NewContextID(), Status: a2a.TaskStatus{State: a2a.TaskStateWorking, Timestamp: &now}}
	if request.TaskID == "" {
		a.requests = nil
	} else {
		task.ID, task.ContextID = request.TaskID, request.ContextID
	}
	a.requests = append(a.requests, must(sign.RequestDigest(request)))
	for range w.history {
		task.History = append(task.History, a2a.NewMessageForTask(a2a.MessageRoleUser, task, text(120)()...))
	}
	events := []a2a.Event{task}
	for i := range w.chunks {
		events = append(events, a2a.NewArtifactUpdateEvent(task, "report", a2a.NewTextPart(token(i))))
	}
	switch {
	case w.name == idle.name:
		caughtUp := a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(idle.name))
		events = append(events, a2a.NewStatusUpdateEvent(task, a2a.TaskStateWorking, caughtUp))
	case len(a.requests) < w.turns:
		task.Status.State = a2a.TaskStateInputRequired
		task.Status.Message = a2a.NewMessageForTask(a2a.MessageRoleAgent, task, a2a.NewTextPart("And then?"))
	case w.chunks > 0:
		events = append(events, a2a.NewStatusUpdateEvent(task, a2a.TaskStateCompleted, nil))
	default:
		task.Status.State, task.Artifacts = a2a.TaskStateCompleted, []*a2a.Artifact{{ID: "report", Parts: w.result()}}
	}
	if w.unsealed {
		return events
	}
	sealer := must(a.signer.Sealer("", a2a.TaskInfo{}))
	sealer.Requests = a.requests
	for _, event := range events {
		sealed = append(sealed, must(sealer.Next(event))...)
	}
	return sealed
}

func (a *agent) answer(request *a2a.Message) []a2a.Event {
	return a.prepared.get(request.ID, func() []a2a.Event { return a.events(named(request.Parts[0].Text()), request) })
}

func (a *agent) SendMessage(_ context.Context, r *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	return a.answer(r.Message)[0].(*a2a.Task), nil
}

func (a *agent) SendStreamingMessage(_ context.Context, r *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for _, event := range a.answer(r.Message) {
			if !yield(event, nil) {
				return
			}
		}
	}
}

// ListTasks takes the workload's name for a context.
func (a *agent) ListTasks(_ context.Context, r *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	w, page := named(r.ContextID), new(a2a.ListTasksResponse)
	for range w.listed {
		page.Tasks = append(page.Tasks, a.events(w, w.message())[0].(*a2a.Task))
	}
	return page, nil
}
