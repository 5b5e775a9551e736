package grpc_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/auth"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/setup"
	"github.com/a2agate/a2agate/trust"
)

func refusal(code codes.Code, message string, details ...protoadapt.MessageV1) error {
	return must(status.New(code, message).WithDetails(details...)).Err()
}

func reason(name string) *errdetails.ErrorInfo {
	return &errdetails.ErrorInfo{Reason: name, Domain: "a2a-protocol.org"}
}

func TestAnErrorIsNamedByItsReasonAndByItsStatusLast(t *testing.T) {
	for name, c := range map[string]struct {
		answer, want error
		status       string
		httpStatus   int
	}{
		"a reason under another status": {refusal(codes.Unimplemented, "m", reason("TASK_NOT_CANCELABLE")),
			a2a.ErrTaskNotCancelable, "UNIMPLEMENTED", 501},
		"a reason under UNAVAILABLE": {refusal(codes.Unavailable, "m", reason("TASK_NOT_FOUND")), a2a.ErrTaskNotFound, "UNAVAILABLE", 503},
		"a name in the message": {refusal(codes.Unimplemented, "UnsupportedOperationError: no"),
			a2a.ErrUnsupportedOperation, "UNIMPLEMENTED", 501},
		"an unknown reason":          {refusal(codes.PermissionDenied, "m", reason("OUR_OWN")), a2a.ErrUnauthorized, "PERMISSION_DENIED", 403},
		"a bare NOT_FOUND":           {refusal(codes.NotFound, "m"), a2a.ErrTaskNotFound, "NOT_FOUND", 404},
		"a bare FAILED_PRECONDITION": {refusal(codes.FailedPrecondition, "m"), a2a.ErrTaskNotCancelable, "FAILED_PRECONDITION", 400},
		"a bare UNAUTHENTICATED":     {refusal(codes.Unauthenticated, "m"), a2a.ErrUnauthenticated, "UNAUTHENTICATED", 401},
		"a bare UNKNOWN":             {refusal(codes.Unknown, "m"), a2a.ErrInternalError, "UNKNOWN", 500},
	} {
		t.Run(name, func(t *testing.T) {
			server := script(t, func(exchange) error { return c.answer })
			_, err := server.agent(t).Cancel(t.Context(), "t1")
			wantError(t, err, c.want)
			if answer, ok := errors.AsType[*client.AgentError](err); !ok || answer.Status != c.status || answer.HTTPStatus != c.httpStatus {
				t.Errorf("got %v, want %s and %d", err, c.status, c.httpStatus)
			}
		})
	}
}

func TestAnErrorKeepsItsDetailsAndNotTheCredentials(t *testing.T) {
	server := script(t, func(x exchange) error {
		md, _ := metadata.FromIncomingContext(x.Context())
		equal(t, [][]string{md["a2a-version"], md["inherited"]}, [][]string{{"1.0"}, nil})
		shown := md["authorization"][0]
		return refusal(codes.InvalidArgument, "got "+shown, must(structpb.NewStruct(map[string]any{"saw": shown})),
			&errdetails.RetryInfo{RetryDelay: durationpb.New(1500 * time.Millisecond)})
	})
	ctx := metadata.AppendToOutgoingContext(t.Context(), "inherited", "for another server")
	_, err := server.agent(t).Get(ctx, "t1", client.WithCredentials(auth.Bearer("s3cret")))
	answer, ok := errors.AsType[*client.AgentError](err)
	if !ok {
		t.Fatal(err)
	}
	equal(t, []string{answer.Message, answer.RetryAfter}, []string{"got Bearer [redacted]", "2"})
	equal[any](t, answer.Data, []any{
		map[string]any{"@type": "type.googleapis.com/google.protobuf.Struct", "saw": "Bearer [redacted]"},
		map[string]any{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1.500s"},
	})
}

func TestASendIsRepeatedOnlyWhereItProvablyStartedNoWork(t *testing.T) {
	answer := func(err error) func(exchange) error { return func(exchange) error { return err } }
	now := &errdetails.RetryInfo{RetryDelay: durationpb.New(0)}
	for name, c := range map[string]struct {
		first                func(exchange) error
		sendAgain, readAgain bool
	}{
		"rate limited":                {answer(refusal(codes.ResourceExhausted, "slow down")), true, true},
		"unavailable, with RetryInfo": {answer(refusal(codes.Unavailable, "m", now)), true, true},
		"unavailable":                 {answer(refusal(codes.Unavailable, "m")), false, true},
		"a gateway's deadline":        {answer(refusal(codes.DeadlineExceeded, "m")), false, true},
		"a lost connection":           {func(x exchange) error { x.hangUp(); return x.stall() }, false, true},
		"internal":                    {answer(refusal(codes.Internal, "m")), false, false},
		"a reply too large to send": {answer(refusal(codes.ResourceExhausted, "trying to send message larger than max (9 vs. 4)")), false,
			false},
	} {
		t.Run(name, func(t *testing.T) {
			once := func(reply any) *scripted {
				return script(t, func(x exchange) error {
					if x.n == 1 {
						return c.first(x)
					} else if strings.HasSuffix(x.method, "/ListTasks") {
						return refusal(codes.PermissionDenied, "no listing")
					}
					return x.SendMsg(reply)
				})
			}
			for _, options := range [][]client.CallOption{nil, {client.Blocking()}} {
				server := once(event(completed(text("ok"))))
				_, err := server.agent(t).Run(t.Context(), client.Text("hi"), options...)
				if c.sendAgain {
					check(t, err)
				} else if wantError(t, err, trust.DeliveryUnknown); server.calls.Load() != 2 || client.SafeToFailOver(err) {
					t.Errorf("after %d calls, want a send and a listing, got %v", server.calls.Load(), err)
				}
			}
			if _, err := once(completed(text("ok"))).agent(t).Get(t.Context(), "t1"); (err == nil) != c.readAgain {
				t.Errorf("the read ended with %v", err)
			}
		})
	}
}

func TestARequestThatIsTooLargeIsTheAgentsErrorAndNotRepeated(t *testing.T) {
	server := script(t, echo, grpc.MaxRecvMsgSize(1000))
	_, err := server.agent(t, client.WithLimits(trust.Limits{ReplyBytes: 1000})).Run(t.Context(), client.Text(strings.Repeat("x", 2000)))
	if answer, ok := errors.AsType[*client.AgentError](err); !ok || answer.HTTPStatus != http.StatusRequestEntityTooLarge ||
		server.calls.Load() != 1 {
		t.Errorf("after %d sends, got %v", server.calls.Load(), err)
	}
}

func TestAGatewaysHTTPAnswerKeepsItsStatus(t *testing.T) {
	for code, want := range map[int]error{401: a2a.ErrUnauthenticated, 404: a2a.ErrMethodNotFound, 502: a2a.ErrServerError,
		200: a2a.ErrInvalidAgentResponse} {
		gateway := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>", code) }))
		gateway.Config.Protocols = new(http.Protocols)
		gateway.Config.Protocols.SetUnencryptedHTTP2(true)
		gateway.Start()
		t.Cleanup(gateway.Close)
		_, err := unverified(t, gateway.Listener.Addr().String(), "1.0").Get(t.Context(), "t1")
		wantError(t, err, want)
		if answer, ok := errors.AsType[*client.AgentError](err); code != http.StatusOK && (!ok || answer.HTTPStatus != code) {
			t.Errorf("got %v, want HTTP %d", err, code)
		}
	}
}

func TestAStreamThatEndsEarlyIsResumedAndNeverSentAgain(t *testing.T) {
	for name, end := range map[string]func(exchange) error{
		"in good order": func(exchange) error { return nil },
		"unavailable":   func(exchange) error { return refusal(codes.Unavailable, "draining") },
		"in silence":    exchange.stall,
	} {
		t.Run(name, func(t *testing.T) {
			server := script(t, func(x exchange) error {
				switch {
				case x.n == 1:
					check(t, x.SendMsg(event(working())))
					return end(x)
				case strings.Contains(x.method, "Send"):
					t.Error("the message was sent again")
				case strings.HasSuffix(x.method, "GetTask"):
					return x.SendMsg(completed(text("ok")))
				}
				return x.SendMsg(event(completed(text("ok"))))
			})
			agent := server.agent(t, client.WithTimeouts(client.Timeouts{Silence: 50 * time.Millisecond}))
			equal(t, must(agent.Run(t.Context(), client.Text("hi"))).Text(), "ok")
			if name == "in silence" && server.conns.Load() < 2 {
				t.Error("the resume went down the connection that had fallen silent")
			}
		})
	}
}

func TestAStreamWithNoEventsIsNoSuccess(t *testing.T) {
	_, err := script(t, func(exchange) error { return nil }).agent(t).Run(t.Context(), client.Text("hi"))
	wantError(t, err, trust.DeliveryUnknown)
}

func TestAStreamIsGivenNoDeadlineOfItsOwn(t *testing.T) {
	agent := script(t, func(x exchange) error {
		if deadline, ok := x.Context().Deadline(); ok {
			t.Errorf("the stream must end by %v", deadline)
		}
		return echo(x)
	}).agent(t)
	must(agent.Run(t.Context(), client.Text("hi")))
}

func TestWaitingEndsWithItsOwnReason(t *testing.T) {
	server := script(t, exchange.stall)
	_, err := server.agent(t, client.WithTimeouts(client.Timeouts{Headers: 20 * time.Millisecond})).Get(t.Context(), "t1")
	if wantError(t, err, trust.LimitExceeded); !strings.Contains(err.Error(), "Timeouts.Headers") {
		t.Errorf("%v doesn't name the option", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = server.agent(t).Get(ctx, "t1")
	wantError(t, err, context.DeadlineExceeded)
}

// tracing numbers attempts, and records how each ends.
type tracing struct {
	observe.Observer
	statuses []int
}

type attemptKey struct{}

func (o *tracing) Begin(ctx context.Context, step observe.Step) (context.Context, func(observe.Outcome)) {
	if step.Kind != observe.Attempt {
		return ctx, func(observe.Outcome) {}
	}
	return context.WithValue(ctx, attemptKey{}, len(o.statuses)+1), func(end observe.Outcome) {
		o.statuses = append(o.statuses, end.HTTPStatus)
	}
}

func (o *tracing) Count(context.Context, observe.Step) {}

func (o *tracing) Inject(ctx context.Context, header http.Header) {
	header.Set("Traceparent", fmt.Sprint(ctx.Value(attemptKey{})))
}

func TestEachAttemptIsObservedAndCarriesItsOwnTraceContext(t *testing.T) {
	server := script(t, func(x exchange) error {
		if equal(t, metadata.ValueFromIncomingContext(x.Context(), "traceparent"), []string{fmt.Sprint(x.n)}); x.n == 1 {
			return refusal(codes.Unavailable, "m")
		}
		return x.SendMsg(&emptypb.Empty{})
	})
	observer := new(tracing)
	check(t, server.agent(t, func(c *setup.Config) { c.Observer = observer }).DeletePushConfig(t.Context(), "t1", "a"))
	equal(t, observer.statuses, []int{503, 200})
}
