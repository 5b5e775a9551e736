package temporal

import (
	"context"
	"errors"
	"strings"

	sdk "go.temporal.io/sdk/temporal"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// The types of this package's ApplicationErrors, beside each [trust.Code]. Only
// Unavailable is retried.
const (
	TaskFailed   = "TASK_FAILED"
	TaskRejected = "TASK_REJECTED"
	TaskCanceled = "TASK_CANCELED"
	// InputRequired is a question put to [Run], which can't answer.
	InputRequired = "INPUT_REQUIRED"
	// CallFailed is any other lasting fault, such as a protocol or TLS error.
	CallFailed = "CALL_FAILED"
	// Unavailable is a fault that may pass.
	Unavailable = "UNAVAILABLE"
)

// details go with an activity's failure.
type details struct {
	Checkpoint     client.Checkpoint `json:"checkpoint,omitzero"`
	SafeToFailOver bool              `json:"safeToFailOver,omitempty"`
}

// failure tells Temporal whether to try again. Only err's text goes with it: the
// client keeps secrets out of that, and not out of each error that it wraps.
func failure(ctx context.Context, err error, at client.Checkpoint) error {
	if own, ok := errors.AsType[*sdk.ApplicationError](err); ok {
		return own
	}
	d := details{Checkpoint: at}
	code := client.ErrorCode(err)
	if code == TaskFailed || code == TaskRejected || code == TaskCanceled {
		d.SafeToFailOver = client.SafeToFailOver(err)
		return final(code, err.Error(), d)
	}
	// The client speaks only for its own call, and an earlier attempt may have sent.
	d.SafeToFailOver = client.SafeToFailOver(err) && at.TaskID == "" && len(at.Requests) == 0
	switch {
	case errors.Is(err, trust.Code(code)) && !transient(err):
		return final(code, err.Error(), d)
	case sdk.IsCanceledError(context.Cause(ctx)):
		return sdk.NewCanceledError(d)
	case ctx.Err() != nil || transient(err):
		return sdk.NewApplicationError(err.Error(), Unavailable, d)
	}
	return final(CallFailed, err.Error(), d)
}

func final(code, message string, details ...any) error {
	return sdk.NewNonRetryableApplicationError(message, code, nil, details...)
}

func transient(err error) bool {
	checked, ok := errors.AsType[*trust.Error](err)
	switch {
	case !ok:
		return retry.Transient(err) || errors.Is(err, errUnrecorded) || errors.As(err, new(unsettled)) ||
			errors.Is(err, client.ErrCircuitOpen) || errors.Is(err, client.ErrClosed)
	case checked.Code == trust.CRLUnusable || checked.Code == trust.AssuranceTooLow && errors.Is(err, trust.ErrNoVerdict):
		return true // the worker's own policy is at fault, and may be mended
	}
	return checked.Code == trust.LimitExceeded && strings.HasPrefix(checked.Option, "Timeouts.")
}

// Code returns the type of an error of this package's, such as "DIGEST_MISMATCH"
// or [TaskFailed], in a workflow or from a workflow that returned it. It is empty
// for any other error, a timeout or a cancellation included.
func Code(err error) string {
	if failed, ok := lastFailure(err).(*sdk.ApplicationError); ok { //nolint:errorlint // what it wraps is an earlier attempt's
		return failed.Type()
	}
	return ""
}

// SafeToFailOver is [client.SafeToFailOver] for an error of this package's, over
// all attempts of its activity.
func SafeToFailOver(err error) bool { return detailsOf(err).SafeToFailOver }

// lastFailure returns what ended an activity's last attempt. A timeout wraps the
// failure of the attempt before it, which says nothing of what happened since.
func lastFailure(err error) error {
	if failed, ok := errors.AsType[*sdk.ActivityError](err); ok {
		return failed.Unwrap()
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// detailsOf returns the zero value for an error that has none of ours.
func detailsOf(err error) (d details) {
	switch last := lastFailure(err).(type) { //nolint:errorlint // see lastFailure
	case *sdk.TimeoutError:
		_ = last.LastHeartbeatDetails(&d.Checkpoint)
	case interface{ Details(...any) error }:
		_ = last.Details(&d)
	}
	return d
}
