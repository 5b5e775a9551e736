package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

var errClosed = &wire.NetworkError{Unsent: true, Err: errors.New("the proxy is closed")}

// refusal is an error of the proxy's own, with an HTTP status on either binding unless that is zero.
type refusal struct {
	answer *a2a.Error
	status int
}

func (r *refusal) Error() string { return r.answer.Error() }

// verbatim is an answer of the upstream's that holds no event, and that its caller is given as it came.
type verbatim struct {
	error
	text      []byte
	eventType string
}

func (v *verbatim) Unwrap() error { return v.error }

// tooLarge is a 413 only for a request, since that says that nothing ran.
func (c *call) tooLarge(what string) error {
	says := fmt.Sprintf("%s is past the limit of %d bytes that its signing proxy's --max-bytes sets", what, c.config.MaxBytes)
	if c.face == nil {
		return &refusal{a2a.NewError(a2a.ErrInvalidRequest, says), http.StatusRequestEntityTooLarge}
	}
	return &refusal{answer: a2a.NewError(a2a.ErrInvalidAgentResponse, says)}
}

// fail ends a call with an error. A stream that broke is passed on as broken, so that its caller resumes it.
func (c *call) fail(err error) {
	if c.spoken.rest && c.status != 0 {
		c.eventType = "error"
	}
	if answer, ok := errors.AsType[*verbatim](err); ok && c.status != 0 {
		c.event(answer.text)
		c.flush()
		return
	} else if ok {
		c.reply(0, "", answer.text)
		return
	}
	refused, again := c.explain(err)
	member, status := wire.EncodeError(refused.answer, c.spoken.rest, c.spoken.dialect())
	// Clients of 0.3 look for nothing but events in a stream's response, and some take any other body for an empty stream.
	asEvent := c.spoken.old && !c.spoken.rest && c.Request != nil && c.Op.Streams() && refused.status == 0
	answer, answered := errors.AsType[*wire.Error](err)
	switch {
	case c.status == 0 && refused.status == http.StatusInternalServerError && answered && answer.Code == 0:
		// An A2A error would say how a send ended, and this answer didn't.
		c.reply(refused.status, "text/plain; charset=utf-8", []byte(answer.Message))
	case c.status == 0 && !asEvent:
		if again {
			c.w.Header().Set("Retry-After", "1")
		}
		c.reply(cmp.Or(refused.status, status), "application/json", c.enveloped("error", member)...)
	case refused.status >= http.StatusInternalServerError || c.copies:
		c.flush()
		c.broken = true
	default:
		c.event(c.enveloped("error", member)...)
	}
}

// explain turns an error of the upstream's, or one on the way to it, into the caller's. With again, nothing ran.
// A send that the ledger keeps must not look turned away to its caller, who would then expect a seal without it.
func (c *call) explain(err error) (_ *refusal, again bool) {
	unavailable := func(says string) *refusal {
		return &refusal{a2a.NewError(a2a.ErrServerError, says), http.StatusServiceUnavailable}
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused, false
	}
	fault, unsealable := errors.AsType[*sealingError](err)
	if answer, ok := errors.AsType[*wire.Error](err); ok && !unsealable {
		return passedOn(answer), false
	}
	if own, ok := errors.AsType[*a2a.Error](err); ok && !unsealable {
		return &refusal{answer: own}, false
	}
	switch {
	case errors.Is(err, errBusy):
		return unavailable("the signing proxy is busy, so nothing was run: try again"), true
	case errors.Is(err, ledger.ErrNotRun):
		return unavailable("the signing proxy can't record the message, so nothing was run: try again"), true
	case errors.Is(err, a2a.ErrInvalidParams) && !unsealable:
		return &refusal{answer: a2a.NewError(a2a.ErrInvalidParams, err.Error())}, false
	}
	if c.in.Context().Err() == nil {
		c.config.Logger.Error("a call failed", "error", loggable(err))
	}
	switch {
	case unsealable && !c.Op.Sends():
		return unavailable("the signing proxy can't seal the task just now: try again"), true
	case fault == nil && errors.Is(err, a2a.ErrInvalidAgentResponse):
		return &refusal{answer: a2a.NewError(a2a.ErrInvalidAgentResponse, err.Error())}, false
	case fault == nil && (wire.TurnedAway(err) || !c.Op.Sends()):
		return unavailable("the signing proxy can't reach its agent: try again"), true
	}
	// The cause may name internal addresses, or describe a key's service.
	says := "the signing proxy could not finish the call: its log has the cause"
	return &refusal{a2a.NewError(a2a.ErrServerError, says), http.StatusBadGateway}, false
}

// loggable leaves out an error's words where they may quote a message.
func loggable(err error) error {
	if answer, ok := errors.AsType[*wire.Error](err); ok {
		return fmt.Errorf("the upstream answered with HTTP %d, code %d", answer.HTTPStatus, answer.Code)
	} else if errors.Is(err, a2a.ErrInvalidAgentResponse) {
		return a2a.ErrInvalidAgentResponse
	}
	return err
}

// passedOn keeps an HTTP status that says more than an A2A error does.
func passedOn(answer *wire.Error) *refusal {
	passed, _ := errors.AsType[*a2a.Error](answer)
	status := answer.HTTPStatus
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		return &refusal{passed, status}
	}
	if answer.Specific() {
		return &refusal{answer: passed}
	}
	if !errors.Is(passed, a2a.ErrInternalError) {
		passed.Err = a2a.ErrServerError // the status says what happened, and no A2A error may hide it
	}
	if status < http.StatusBadRequest || answer.Accepted() {
		status = 0
	}
	return &refusal{passed, status}
}

// turnedAway reports whether a send that met err provably started no work.
func turnedAway(err error) bool {
	answer, answered := errors.AsType[*wire.Error](err)
	return wire.TurnedAway(err) || answered && ledger.NeverStarted(answer.Message)
}
