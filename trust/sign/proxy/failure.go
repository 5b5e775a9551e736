package proxy

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/errcode"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

var errClosed = &wire.NetworkError{Unsent: true, Err: errors.New("the proxy is closed")}

// explain turns an error of the upstream's, or one on the way to it, into the
// caller's. A send that the ledger keeps must not look turned away to its
// caller, who would then expect a seal without it.
func (p *Proxy) explain(ctx context.Context, err error) error {
	c := callOf(ctx)
	if answer, ok := errors.AsType[*wire.Error](err); ok {
		status := answer.HTTPStatus
		refusedCredentials := status == http.StatusUnauthorized || status == http.StatusForbidden
		if refusedCredentials || status >= http.StatusBadRequest && !answer.Specific() {
			c.answer(status, answer.RetryAfter)
		}
		passed, _ := errors.AsType[*a2a.Error](err)
		if !refusedCredentials && !answer.Specific() && !errors.Is(passed, a2a.ErrInternalError) {
			passed.Err = a2a.ErrServerError // the status says what happened, and no A2A error may hide it
		}
		return passed
	}
	if profile.KeyFaultOf(err) != "" {
		return err
	}
	if errors.Is(err, ledger.ErrNotRun) {
		c.answer(http.StatusServiceUnavailable, "1")
		return a2a.NewError(a2a.ErrServerError, "the signing proxy can't record the message, so nothing was run: try again")
	}
	if tooLarge, ok := errors.AsType[*limit.Error](err); ok {
		return fmt.Errorf("%w: the agent's answer is past its proxy's limit of %d (%s)", a2a.ErrInvalidAgentResponse,
			tooLarge.Max, tooLarge.Option)
	}
	if ctx.Err() == nil {
		p.config.Logger.ErrorContext(ctx, "a call failed", "error", err)
	}
	switch {
	case errcode.Cause(err) == errcode.InvalidResponse:
		return err
	case wire.TurnedAway(err):
		c.answer(http.StatusServiceUnavailable, "1")
		return a2a.NewError(a2a.ErrServerError, "the signing proxy can't reach its agent: try again")
	}
	// The cause may name internal addresses, or describe a key's service.
	c.answer(http.StatusBadGateway, "")
	return &faultError{a2a.NewError(a2a.ErrServerError, "the signing proxy could not finish the call: its log has the cause")}
}

// turnedAway reports whether a send that met err provably started no work.
func turnedAway(err error) bool {
	answer, answered := errors.AsType[*wire.Error](err)
	return wire.TurnedAway(err) || answered && ledger.NeverStarted(answer.Message)
}

// faultError is a failure that says nothing about the task, which a caller may
// go on following.
type faultError struct{ error }

func (e *faultError) Unwrap() error { return e.error }
