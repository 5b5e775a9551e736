package ledger_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"iter"
	"log/slog"
	"net"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust/sign"
	signgrpc "github.com/a2agate/a2agate/trust/sign/grpc"
	"github.com/a2agate/a2agate/trust/sign/proxy"
	"github.com/a2agate/a2agate/trust/sign/turns"
)

// stage is an echoing agent behind the signer or the proxy, and a2a-go's own client on one binding.
type stage struct {
	*testing.T
	proxied, streams bool
	transport        a2aclient.Transport
	offer            profile.Once
	store            *watchedStore

	runs    atomic.Int32
	started chan struct{} // told of each "slow" message, which then waits for release
	release chan struct{}
}

// everywhere runs a test with and without streaming, on each binding of the signer and the proxy.
func everywhere(t *testing.T, test func(*stage)) {
	for _, front := range []string{"signer/JSONRPC", "signer/REST", "signer/GRPC", "proxy/JSONRPC", "proxy/REST"} {
		for _, mode := range []string{"blocking", "streaming"} {
			t.Run(front+"/"+mode, func(t *testing.T) {
				who, binding, _ := strings.Cut(front, "/")
				s := &stage{
					T: t, proxied: who == "proxy", streams: mode == "streaming",
					store:   &watchedStore{Store: turns.NewMemory(turns.DefaultMemoryBytes), rows: map[string][]byte{}},
					started: make(chan struct{}, 16), release: make(chan struct{}),
				}
				s.start(binding)
				test(s)
			})
		}
	}
}

func (s *stage) start(binding string) {
	keys, _, err := sign.GenerateKeys("signing.example")
	wiretest.Check(s, err)
	server := httptest.NewUnstartedServer(nil)
	address := "http://" + server.Listener.Addr().String()
	options := append(wiretest.Options(), a2asrv.WithCallInterceptors(doorkeeper{}))
	var agent *sign.Agent
	if s.proxied {
		upstream := wiretest.Serve(s, a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(a2asrv.AgentExecutorFunc(s.execute), options...)))
		card := wiretest.Card()
		card.SupportedInterfaces = []*a2a.AgentInterface{a2a.NewAgentInterface(upstream, a2a.TransportProtocolJSONRPC)}
		card.Capabilities.Extensions = []a2a.AgentExtension{profile.Once{Store: "upstream", Window: time.Hour}.Extension()}
		p := pki.Must(proxy.New(s.Context(), proxy.Config{
			Upstream: upstream, URL: address, Keys: keys, Turns: s.store, Card: pki.Must(json.Marshal(card)),
			Logger: slog.New(slog.DiscardHandler),
		}))
		s.Cleanup(func() { wiretest.Check(s, p.Close()) })
		server.Config.Handler = p
	} else {
		config := sign.Config{Keys: keys, URL: address, Turns: s.store}
		agent = pki.Must(sign.New(wiretest.Card(), a2asrv.AgentExecutorFunc(s.execute), config, options...))
		server.Config.Handler = agent
	}
	server.Start()
	s.Cleanup(server.Close)

	served := pki.Must(server.Client().Get(address + profile.CardPath))
	defer served.Body.Close()
	var card a2a.AgentCard
	wiretest.Check(s, json.NewDecoder(served.Body).Decode(&card))
	s.offer = profile.OnceOf(card.Capabilities.Extensions)

	switch binding {
	case "JSONRPC":
		s.transport = a2aclient.NewJSONRPCTransport(address+"/jsonrpc", server.Client())
	case "REST":
		s.transport = a2aclient.NewRESTTransport(pki.Must(url.Parse(address+"/rest")), server.Client())
	default:
		listener, service := pki.Must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
		signgrpc.Register(service, agent)
		go func() { _ = service.Serve(listener) }()
		s.Cleanup(service.Stop)
		conn := pki.Must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
		s.Cleanup(func() { conn.Close() })
		s.transport = a2agrpc.NewGRPCTransport(conn)
	}
}

// execute is wiretest.Echo, with two more words: "slow" waits before its first event, and "crash" has none.
func (s *stage) execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	s.runs.Add(1)
	if seen := pki.Must(json.Marshal([]any{call.Message, call.Metadata, call.StoredTask})); bytes.Contains(seen, []byte(profile.KeyMember)) {
		s.Errorf("the agent saw a key in %s", seen)
	}
	switch call.Message.Parts[0].Text() {
	case "slow":
		s.started <- struct{}{}
		<-s.release
	case "crash":
		return func(yield func(a2a.Event, error) bool) { yield(nil, errors.New("out of paper")) }
	}
	return wiretest.Echo(s.release)(ctx, call)
}

type doorkeeper struct {
	a2asrv.PassthroughCallInterceptor
}

func (doorkeeper) Before(ctx context.Context, call *a2asrv.CallContext, _ *a2asrv.Request) (context.Context, any, error) {
	if token, _ := call.ServiceParams().Get("authorization"); !slices.Equal(token, []string{owner}) {
		return ctx, nil, a2a.ErrUnauthenticated
	}
	return ctx, nil, nil
}

const owner, stranger = "Bearer owner", "Bearer stranger"

func as(token string) a2aclient.ServiceParams {
	return a2aclient.ServiceParams{"authorization": {token}, "a2a-version": {"1.0"}}
}

func unkeyed(text string, task a2a.TaskID) *a2a.Message {
	message := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))
	message.TaskID = task
	return message
}

func (s *stage) keyed(text string, task a2a.TaskID) *a2a.Message {
	message := unkeyed(text, task)
	message.SetMeta(profile.KeyMember, s.offer.NewKey())
	return message
}

func (s *stage) open(ctx context.Context, token string, message *a2a.Message) iter.Seq2[a2a.Event, error] {
	req := &a2a.SendMessageRequest{Message: message}
	if s.streams {
		return s.transport.SendStreamingMessage(ctx, as(token), req)
	}
	return func(yield func(a2a.Event, error) bool) { yield(s.transport.SendMessage(ctx, as(token), req)) }
}

// try returns the last event of a send's answer.
func (s *stage) try(ctx context.Context, token string, message *a2a.Message) (last a2a.Event, _ error) {
	for event, err := range s.open(ctx, token, message) {
		if err != nil {
			return nil, err
		}
		last = event
	}
	return last, nil
}

func (s *stage) send(message *a2a.Message) a2a.Event {
	s.Helper()
	last, err := s.try(s.Context(), owner, message)
	wiretest.Check(s, err)
	return last
}

func (s *stage) get(id a2a.TaskID) *a2a.Task {
	return pki.Must(s.transport.GetTask(s.Context(), as(owner), &a2a.GetTaskRequest{ID: id}))
}

func (s *stage) wantFault(message *a2a.Message, want profile.KeyFault) {
	s.Helper()
	if _, err := s.try(s.Context(), owner, message); profile.KeyFaultOf(err) != want || !errors.Is(err, want.Answer().Err) {
		s.Errorf("got %v, want the fault %q", err, want)
	}
}

func (s *stage) wantRuns(want int32) {
	s.Helper()
	if got := s.runs.Load(); got != want {
		s.Errorf("the agent ran %d messages, want %d", got, want)
	}
}

// wantSeal checks which messages an event's seal lists.
func (s *stage) wantSeal(event a2a.Event, member string, messages ...*a2a.Message) {
	s.Helper()
	var seal profile.Seal
	compact, _ := event.Meta()[member].(string)
	if pieces := strings.Split(compact, "."); len(pieces) == 3 {
		wiretest.Check(s, json.Unmarshal(pki.Must(base64.RawURLEncoding.DecodeString(pieces[1])), &seal))
	}
	var want []string
	for _, message := range messages {
		want = append(want, pki.Must(sign.RequestDigest(message)))
	}
	if !slices.Equal(seal.Requests, want) {
		s.Errorf("%s lists %v, want %v", member, seal.Requests, want)
	}
}

// watchedStore shows what a store holds, and fails when it is told to.
type watchedStore struct {
	turns.Store

	mu              sync.Mutex
	rows            map[string][]byte
	getErr, swapErr error
}

func (w *watchedStore) fail(get, swap error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.getErr, w.swapErr = get, swap
}

func (w *watchedStore) Get(ctx context.Context, now time.Time, id string) ([]byte, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.getErr != nil {
		return nil, w.getErr
	}
	return w.Store.Get(ctx, now, id)
}

func (w *watchedStore) Swap(ctx context.Context, now time.Time, changes ...turns.Change) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.swapErr != nil {
		return w.swapErr
	}
	if err := w.Store.Swap(ctx, now, changes...); err != nil {
		return err
	}
	for _, c := range changes {
		if w.rows[c.ID] = c.New; c.New == nil {
			delete(w.rows, c.ID)
		}
	}
	return nil
}

func (w *watchedStore) contents() (all []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, value := range w.rows {
		if id != "flights" { // which is about replicas, and no message
			all = append(all, id+"="+string(value))
		}
	}
	return all
}
