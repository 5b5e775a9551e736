package retry_test

import (
	"fmt"
	"net/http"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// An overloaded gateway may recover. A bad request and a refused result won't.
func ExampleTransient() {
	fmt.Println(retry.Transient(&client.AgentError{HTTPStatus: http.StatusServiceUnavailable}))
	fmt.Println(retry.Transient(&client.AgentError{HTTPStatus: http.StatusBadRequest}))
	fmt.Println(retry.Transient(&trust.Error{Code: trust.DigestMismatch}))
	// Output:
	// true
	// false
	// false
}

// The wait is the one that the agent asked for, and the third failure is the last.
func ExampleConfig_Backoff() {
	busy := &client.AgentError{HTTPStatus: http.StatusTooManyRequests, RetryAfter: "7"}
	for n := range 3 {
		fmt.Println(retry.Config{Attempts: 3}.Backoff(n, busy))
	}
	// Output:
	// 7s true
	// 7s true
	// 7s false
}
