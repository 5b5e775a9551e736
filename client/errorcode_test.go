package client_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

func TestEveryErrorHasOneCodeHoweverItIsWrapped(t *testing.T) {
	reset := &net.OpError{Op: "read", Err: errors.New("connection reset")}
	for want, err := range map[string]error{
		"NO_AGENT":         client.ErrNoAgent,
		"DELIVERY_UNKNOWN": &trust.Error{Code: trust.DeliveryUnknown, Err: reset},
		"CRL_UNUSABLE":     errors.Join(trust.ErrNoVerdict, &trust.Error{Code: trust.CRLUnusable}),
		"TASK_FAILED":      &task.FailedError{State: task.StateFailed},
		"TASK_REJECTED":    &task.FailedError{State: task.StateRejected},
		"TASK_CANCELED":    &task.FailedError{State: task.StateCanceled},
		"TIMEOUT":          errors.Join(context.DeadlineExceeded, reset),
		"CANCELED":         context.Canceled,
		"UNAVAILABLE":      &client.AgentError{HTTPStatus: http.StatusTooManyRequests},
		"NO_ENDPOINT":      &client.AgentError{HTTPStatus: http.StatusNotFound},
		"UNAUTHENTICATED":  &client.AgentError{HTTPStatus: http.StatusUnauthorized},
		"INTERNAL_ERROR":   &client.AgentError{HTTPStatus: http.StatusInternalServerError},
		"NETWORK":          reset,
		"TASK_NOT_FOUND":   a2a.ErrTaskNotFound,
		"INPUT_REQUIRED":   &client.InputRequired{},
		"AUTH_REQUIRED":    &client.AuthRequired{},
		"CIRCUIT_OPEN":     client.ErrCircuitOpen,
		"CLOSED":           client.ErrClosed,
		"OTHER":            errors.New("anything else"),
	} {
		if got := client.ErrorCode(fmt.Errorf("step 2: %w", &client.TaskError{Err: err})); got != want {
			t.Errorf("%v: got %q, want %q", err, got, want)
		}
	}
	if got := client.ErrorCode(nil); got != "" {
		t.Errorf("nil: got %q", got)
	}
}

func TestTheAnswerToACardFetchIsAnAgentErrorToo(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		http.Error(w, "down for repairs", http.StatusServiceUnavailable)
	}))
	defer server.Close()
	policy := policyOf(t, trust.Entry{URL: server.URL, Verify: trust.VerifyTransport})
	_, err := newClient(t, policy, client.WithRetry(retry.Config{Attempts: 1})).Agent(t.Context(), server.URL)
	answer, ok := errors.AsType[*client.AgentError](err)
	if !ok || answer.HTTPStatus != http.StatusServiceUnavailable || answer.RetryAfter != "7" || answer.Message != "down for repairs" {
		t.Fatalf("got %#v from %v", answer, err)
	}
	if !errors.Is(answer, a2a.ErrServerError) || !retry.Transient(answer) {
		t.Errorf("on its own, %v has lost its meaning", answer)
	}
}
