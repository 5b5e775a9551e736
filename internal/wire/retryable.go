package wire

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// NetworkError marks a request that got no whole answer.
type NetworkError struct {
	// Unsent is true where no connection was made, so that nothing arrived.
	Unsent bool
	Err    error
}

func (e *NetworkError) Error() string { return e.Err.Error() }
func (e *NetworkError) Unwrap() error { return e.Err }

// Transient tells package retry that the fault may pass, unless an answer says otherwise.
func (e *NetworkError) Transient() bool {
	answer, answered := errors.AsType[*Error](e.Err)
	return !answered || answer.Transient()
}

// Transient tells package retry whether the same request may succeed later.
func (e *Error) Transient() bool {
	return (TransientStatus(e.HTTPStatus) || e.meaning.Transient) && !e.Specific()
}

// RetryDelay tells package retry how long the agent asked to be left alone.
func (e *Error) RetryDelay() time.Duration { return ParseRetryAfter(e.RetryAfter) }

// TransientStatus reports whether an HTTP status is that of a fault that may pass.
func TransientStatus(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}

// TurnedAway reports whether a send that met err provably started no work.
func TurnedAway(err error) bool {
	if network, ok := errors.AsType[*NetworkError](err); ok {
		return network.Unsent
	}
	answer, ok := errors.AsType[*Error](err)
	if !ok {
		return false
	}
	switch status := answer.HTTPStatus; {
	case answer.accepted, answer.meaning.MayHaveRun:
	case status == http.StatusServiceUnavailable && answer.RetryAfter != "":
		return true
	case status == http.StatusRequestTimeout || status == 499: // a gateway gave up waiting
		return false
	case status/100 == 4 || status == http.StatusNotImplemented:
		return true
	}
	return answer.Specific() && !errors.Is(answer, a2a.ErrInvalidAgentResponse)
}

// ParseRetryAfter returns the wait in a Retry-After header: seconds, or a date in
// any of HTTP's three forms (RFC 9110, section 10.2.3). Anything else is none.
func ParseRetryAfter(header string) time.Duration {
	// A number that is too large comes back as the largest, whose nanoseconds still fit.
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}
