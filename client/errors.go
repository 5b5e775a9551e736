package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// AgentError is an error that an agent, or a gateway before it, answered with.
// It is the same on every binding, and unwraps to an *a2a.Error, so errors.Is
// matches a2a-go's sentinels. Its fields are HTTPStatus, Code (JSON-RPC's),
// Status (gRPC's), Message, Data (the details, as a JSON value) and RetryAfter.
type AgentError = wire.Error

// ErrClosed is the error of a call on a client that has been closed.
var ErrClosed error = closedError{}

type closedError struct{}

func (closedError) Error() string  { return "the client is closed" }
func (closedError) Terminal() bool { return true }

// TaskError wraps any error that a call met once its task's id was known, or
// its direct reply was in hand, or while its message was still on its way, so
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
	// Message is the question, which is not signed. It may be nil.
	Message *a2a.Message
}

func (e *InputRequired) Error() string { return interruption(e.Task, "input", e.Message) }

// AuthRequired is the outcome of a task whose agent needs authorization. Give
// that as Message says, and then wait again or, if it asks for one, reply.
type AuthRequired struct {
	Task *Task
	// Message is not signed, and may be nil.
	Message *a2a.Message
}

func (e *AuthRequired) Error() string { return interruption(e.Task, "authorization", e.Message) }

func interruption(t *Task, need string, m *a2a.Message) string {
	return fmt.Sprintf("%s needs %s: %.1000q", nameOf(t), need, task.Text(m))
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
	if past, ok := errors.AsType[*limit.Error](err); ok {
		option = past.Option
	} else if late, ok := errors.AsType[*limit.Timeout](err); ok && !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, context.Canceled) {
		option = late.Option
	}
	if _, coded := errors.AsType[*trust.Error](err); coded || option == "" {
		return err
	}
	return &trust.Error{Code: trust.LimitExceeded, TaskID: id, Err: err, Hint: "raise " + option + " if that is to be expected"}
}
