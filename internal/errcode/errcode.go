// Package errcode gives any error its code: it is client.ErrorCode, for the packages
// that can't import client too. Of this module it imports retry, task, trust and wire.
package errcode

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// The codes that other packages act on. client.ErrorCode says what each means.
const (
	Timeout         = "TIMEOUT"
	Unauthenticated = "UNAUTHENTICATED"
	Unauthorized    = "UNAUTHORIZED"
	InternalError   = "INTERNAL_ERROR"
	ServerError     = "SERVER_ERROR"
	InvalidResponse = "INVALID_AGENT_RESPONSE"
	Unavailable     = "UNAVAILABLE"
	NoEndpoint      = "NO_ENDPOINT"
	Network         = "NETWORK"
	Other           = "OTHER"
)

// Of returns the code of an error that isn't nil.
func Of(err error) string { return cmp.Or(Outcome(err), Cause(err)) }

// Outcome returns the code of a failed check, a task that its agent ended, or a
// context that ended. It is empty for any other error.
func Outcome(err error) string {
	if checked, ok := errors.AsType[*trust.Error](err); ok {
		return string(checked.Code)
	}
	switch failed, ended := errors.AsType[*task.FailedError](err); {
	case ended:
		return "TASK_" + strings.ToUpper(failed.State.String())
	case errors.Is(err, context.DeadlineExceeded):
		return Timeout
	case errors.Is(err, context.Canceled):
		return "CANCELED"
	}
	return ""
}

// Cause returns the code of what a request met, whatever outcome that led to.
func Cause(err error) string {
	answer, answered := errors.AsType[*wire.Error](err)
	unnamed := answered && answer.Code == 0 && !answer.Specific() // as a gateway's answer is
	switch {
	case errors.Is(err, a2a.ErrUnauthenticated):
		return Unauthenticated
	case errors.Is(err, a2a.ErrUnauthorized):
		return Unauthorized
	case unnamed && answer.Transient():
		return Unavailable
	case unnamed && answer.HTTPStatus == http.StatusNotFound:
		return NoEndpoint
	case !answered && unreachable(err):
		return Network
	}
	for _, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			return a2a.ErrorReason(sentinel)
		}
	}
	return Other
}

// sentinels puts the most telling first. Left to itself, a2a.ErrorReason picks at
// random where an error wraps two.
var sentinels = []error{
	a2a.ErrTaskNotFound, a2a.ErrTaskNotCancelable, a2a.ErrPushNotificationNotSupported, a2a.ErrUnsupportedOperation,
	a2a.ErrUnsupportedContentType, a2a.ErrInvalidAgentResponse, a2a.ErrExtendedCardNotConfigured,
	a2a.ErrExtensionSupportRequired, a2a.ErrVersionNotSupported, a2a.ErrParseError, a2a.ErrInvalidRequest,
	a2a.ErrMethodNotFound, a2a.ErrInvalidParams, a2a.ErrInternalError, a2a.ErrServerError,
}

func unreachable(err error) bool {
	// A network error that is terminal, and not TLS's, stopped a request at this end.
	network, ok := errors.AsType[*wire.NetworkError](err)
	return ok && !retry.Terminal(network) || errors.As(err, new(*net.OpError)) || errors.Is(err, http.ErrSchemeMismatch) ||
		errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError))
}
