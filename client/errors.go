package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/errcode"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// AgentError is an error that an agent, or a gateway before it, answered with. Get
// it with errors.As. It is the same on every binding, and wraps an *a2a.Error, so
// errors.Is matches a2a-go's sentinels.
type AgentError struct {
	// HTTPStatus is the response's status or, on gRPC, the one that its code maps to.
	HTTPStatus int
	// Code is the JSON-RPC code. Where the binding has none, it is the code of
	// the A2A error that the agent named, or zero.
	Code int
	// Status is the gRPC status, such as NOT_FOUND, where there was one.
	Status string
	// Message is the agent's own, as it came.
	Message string
	// Data is the JSON-RPC data, or the list of details, as a JSON value.
	Data any
	// RetryAfter is the Retry-After header.
	RetryAfter string
	// Header is the response's, such as WWW-Authenticate or a request id, or on gRPC its
	// header and trailer metadata. Cookies, tokens and echoes of secrets are redacted.
	Header http.Header

	read wireError // has what the binding made of the answer
}

func (e *AgentError) Error() string { return e.Unwrap().Error() }

func (e *AgentError) Unwrap() error {
	w := wire.Error(e.read)
	w.HTTPStatus, w.Code, w.Status = e.HTTPStatus, e.Code, e.Status
	w.Message, w.Data, w.RetryAfter = e.Message, e.Data, e.RetryAfter
	return &w
}

// wireError is how errors.As makes an AgentError of a wire.Error. Answers are read below
// this package and reach a caller by many paths, none of which can then miss it.
type wireError wire.Error

func (wireError) Convert(e *wire.Error, target any) bool {
	public, ok := target.(**AgentError)
	if ok {
		*public = &AgentError{e.HTTPStatus, e.Code, e.Status, e.Message, e.Data, e.RetryAfter, e.Header.Clone(), wireError(*e)}
	}
	return ok
}

// ErrorCode returns the first of these that fits err, or "" for nil:
//
//   - a [trust.Code], such as DIGEST_MISMATCH, even under [trust.ErrNoVerdict];
//   - TASK_FAILED, TASK_REJECTED or TASK_CANCELED, for a task that its agent ended;
//   - TIMEOUT or CANCELED, for a deadline or a context;
//   - UNAVAILABLE for a bare 408, 429, 502, 503 or 504, and NO_ENDPOINT for a bare 404;
//   - NETWORK, for a connection that failed or broke, or failed its TLS checks;
//   - an A2A error's reason, such as TASK_NOT_FOUND or UNAUTHENTICATED;
//   - INPUT_REQUIRED, AUTH_REQUIRED, CIRCUIT_OPEN, CLOSED or NO_AGENT, for this package's errors;
//   - OTHER.
func ErrorCode(err error) string {
	if err == nil {
		return ""
	}
	switch code := errcode.Of(err); {
	case code != errcode.Other:
		return code
	case errors.As(err, new(*InputRequired)):
		return "INPUT_REQUIRED"
	case errors.As(err, new(*AuthRequired)):
		return "AUTH_REQUIRED"
	case errors.Is(err, ErrCircuitOpen):
		return "CIRCUIT_OPEN"
	case errors.Is(err, ErrClosed):
		return "CLOSED"
	case errors.Is(err, ErrNoAgent):
		return "NO_AGENT"
	}
	return errcode.Other
}

// ErrClosed is the error of a call on a client that has been closed.
var ErrClosed error = closedError{}

type closedError struct{}

func (closedError) Error() string  { return "the client is closed" }
func (closedError) Terminal() bool { return true }

// TaskError wraps any error that a call met once its task's id was known, or
// its direct reply was in hand, or its message might have arrived, so
// that no work is lost. Unless the task has ended, it may be waited on again.
type TaskError struct {
	Task *Task
	Err  error
}

func (e *TaskError) Error() string {
	text, name := fmt.Sprint(e.Err), nameOf(e.Task)
	if name == unnamed || strings.Contains(text, name) {
		return text
	}
	return name + ": " + text
}

const unnamed = "the task"

// nameOf allows for an error that a caller's test has made, with no task.
func nameOf(t *Task) string {
	if t == nil || t.driver == nil || t.ID() == "" {
		return unnamed
	}
	return fmt.Sprintf("task %.200q", t.ID())
}

func (e *TaskError) Unwrap() error { return e.Err }

// InputRequired is the outcome of a task whose agent has a question. Answer it
// with Task.Reply, and wait again.
type InputRequired struct {
	Task *Task
	// Message is the question. It may be nil.
	Message *a2a.Message
	// Verified says that the agent sealed this question, after the messages that were sent.
	Verified bool
}

func (e *InputRequired) Error() string { return interruption(e.Task, "input", e.Message) }

// AuthRequired is the outcome of a task whose agent needs authorization. Give
// that as Message says, and then wait again or, if it asks for one, reply.
type AuthRequired struct {
	Task *Task
	// Message and Verified are as in [InputRequired].
	Message  *a2a.Message
	Verified bool
}

func (e *AuthRequired) Error() string { return interruption(e.Task, "authorization", e.Message) }

func interruption(t *Task, need string, m *a2a.Message) string {
	return fmt.Sprintf("%s needs %s: %.1000q", nameOf(t), need, answer.Render(m))
}

// notStarted marks an error that came before any agent could start work.
type notStarted struct{ error }

func (e notStarted) Unwrap() error { return e.error }

// SafeToFailOver reports whether the work that met err may be given to another
// agent without being done twice: it provably never started, or its agent failed
// or rejected it. An unknown delivery is not safe, nor is a task that may still
// be running, nor a refused result, whose work may well have been done.
func SafeToFailOver(err error) bool {
	if failed, ok := errors.AsType[*task.FailedError](err); ok {
		return failed.State != task.StateCanceled
	}
	_, ok := errors.AsType[notStarted](err)
	return ok
}

// typed gives its code to an error from below the trust package.
func typed(err error, id a2a.TaskID) error {
	var option string
	ended := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
	if past, ok := errors.AsType[*limit.Error](err); ok {
		option = past.Option
	} else if late, ok := errors.AsType[*limit.Timeout](err); ok && !ended {
		option = late.Option
	}
	if _, coded := errors.AsType[*trust.Error](err); coded || option == "" {
		return err
	}
	hint := "raise " + option + " if that is to be expected"
	return &trust.Error{Code: trust.LimitExceeded, TaskID: id, Err: err, Option: option, Hint: hint}
}
