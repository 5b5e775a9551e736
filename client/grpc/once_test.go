package grpc_test

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// everyBinding is everyCell for what only A2A 1.0 has.
func everyBinding(t *testing.T, test func(*testing.T, cell)) {
	for _, binding := range bindings {
		t.Run(string(binding), func(t *testing.T) {
			defer failOnPanic(t)
			test(t, cell{binding, a2a.Version})
		})
	}
}

// losing loses the answer to one call, which runs, each time that armed is set.
func losing(armed *atomic.Bool, more ...agenttest.Option) []agenttest.Option {
	gone := status.Error(codes.Unavailable, "the answer was lost")
	overHTTP := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && armed.Swap(false) {
				next.ServeHTTP(httptest.NewRecorder(), r)
				w.WriteHeader(http.StatusGatewayTimeout)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
	unary := func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if answer, err := next(ctx, req); !armed.Swap(false) {
			return answer, err
		}
		return nil, gone
	}
	stream := func(server any, s grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		if !armed.Swap(false) {
			return next(server, s)
		}
		_ = next(server, mute{s}) // its error is lost with the rest
		return gone
	}
	return append(more, agenttest.Middleware(overHTTP),
		agenttest.GRPCOptions(grpc.ChainUnaryInterceptor(unary), grpc.ChainStreamInterceptor(stream)))
}

type mute struct{ grpc.ServerStream }

func (mute) SendMsg(any) error { return nil }

var waysToSend = [][]client.CallOption{nil, {client.WithoutStreaming()}, {client.Blocking()}}

func TestAMessageWhoseAnswerIsLostRunsOnceOnEveryBinding(t *testing.T) {
	for name, c := range map[string]struct {
		options []agenttest.Option
		keyed   bool
	}{
		"by its key": {keyed: true},
		"by listing": {options: []agenttest.Option{agenttest.ResultsOnly()}},
	} {
		t.Run(name, func(t *testing.T) {
			everyBinding(t, func(t *testing.T, at cell) {
				for _, options := range waysToSend {
					var armed atomic.Bool
					vendor, agent := at.start(t, losing(&armed, c.options...)...)
					first, reply := client.Text("ask"), client.Text("that")
					first.ID, reply.ID = "m1", "m2"
					armed.Store(true)
					_, err := agent.Run(t.Context(), first, options...)
					question, ok := errors.AsType[*client.InputRequired](err)
					if !ok || task.Text(question.Message) != "What else?" || question.Verified != c.keyed {
						t.Fatalf("got %v, want the question, with Verified %v", err, c.keyed)
					}
					armed.Store(true)
					check(t, question.Task.Reply(t.Context(), reply))
					at.wantResult(t, must(question.Task.Wait(t.Context())), "that")
					equal(t, vendor.Executions(), map[string]int{"m1": 1, "m2": 1})
					equal(t, vendor.Requests(agenttest.Send, agenttest.Stream), map[bool]int{true: 4, false: 2}[c.keyed])
					equal(t, vendor.Requests(agenttest.List) == 0, c.keyed)
				}
			})
		})
	}
}

// faulting answers each keyed message with a fault.
type faulting struct {
	a2asrv.RequestHandler
	fault profile.KeyFault
}

func (f faulting) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	if req.Message.Metadata[profile.KeyMember] == nil {
		return f.RequestHandler.SendMessage(ctx, req)
	}
	return nil, f.fault.Answer()
}

func (f faulting) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	if req.Message.Metadata[profile.KeyMember] == nil {
		return f.RequestHandler.SendStreamingMessage(ctx, req)
	}
	return func(yield func(a2a.Event, error) bool) { yield(nil, f.fault.Answer()) }
}

func TestAKeysFaultIsReadOnEveryBinding(t *testing.T) {
	everyBinding(t, func(t *testing.T, c cell) {
		t.Parallel()
		var sends sync.WaitGroup // since each search for a lost task takes seconds
		defer sends.Wait()
		for fault, want := range map[profile.KeyFault]error{
			profile.KeyUnavailable: nil, // it is sent without a key
			profile.KeyUnknown:     trust.DeliveryUnknown,
			profile.KeyReused:      a2a.ErrInvalidParams,
			profile.KeyMalformed:   a2a.ErrInvalidParams,
		} {
			_, agent := c.start(t, agenttest.WrapHandler(func(h a2asrv.RequestHandler) a2asrv.RequestHandler { return faulting{h, fault} }))
			for _, options := range waysToSend {
				sends.Go(func() {
					_, err := agent.Run(t.Context(), client.Text("hi"), options...)
					if !errors.Is(err, want) || err != nil && profile.KeyFaultOf(err) != fault {
						t.Errorf("for %s got %v, want %v", fault, err, want)
					}
				})
			}
		}
	})
}

func TestAForgedQuestionIsRefusedOnEveryBinding(t *testing.T) {
	everyBinding(t, func(t *testing.T, c cell) {
		for _, lie := range agenttest.QuestionMisbehaviors() {
			for _, options := range waysToSend {
				_, agent := c.start(t, agenttest.Misbehave(lie)) // one client would wait a second between fetches of the card
				_, err := agent.Run(t.Context(), client.Text("ask"), options...)
				if !errors.Is(err, lie.Code()) || strings.Contains(err.Error(), agenttest.ForgedText) {
					t.Errorf("for %s got %v", lie, err)
				}
			}
		}
	})
}
