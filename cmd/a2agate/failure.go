package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// Exit statuses. All but the last two are the CLI specification's.
const (
	exitOK          = 0
	exitFailure     = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitAuth        = 4
	exitTimeout     = 5
	exitRefused     = 6
	exitInterrupted = 130
)

// The codes of failures that are neither the protocol's nor the trust package's.
const (
	codeUsage              = "A2ACLI_ERR_USAGE"
	codeCardNotFound       = "A2ACLI_ERR_CARD_NOT_FOUND"
	codeCardInvalid        = "A2ACLI_ERR_CARD_INVALID"
	codeUnreachable        = "A2ACLI_ERR_UNREACHABLE"
	codeCredentialsMissing = "A2ACLI_ERR_CREDENTIALS_MISSING"
	codeAuthFailed         = "A2ACLI_ERR_AUTH_FAILED"
	codeTimeout            = "A2ACLI_ERR_TIMEOUT"
	codeInternal           = "A2ACLI_ERR_INTERNAL"
	codeInterrupted        = "A2AGATE_INTERRUPTED"
	codeNoResult           = "A2AGATE_NO_RESULT"
	codeDeclined           = "A2AGATE_DECLINED"
	codeTaskBusy           = "A2AGATE_TASK_BUSY"
	codeRecordUnusable     = "A2AGATE_RECORD_UNUSABLE"
	codeTaskFailed         = "A2AGATE_TASK_FAILED"
)

// failure is an error as scripts see it: an envelope and an exit status.
type failure struct {
	code string
	exit int
	err  error
	hint string
	// shown says that standard output already holds the result, which tells of
	// this failure in its own way, and must stay one document.
	shown bool
	// noPolicyFile says that flags, and not a file's keys, made the agent's entry.
	noPolicyFile bool
}

func (f *failure) Error() string { return f.err.Error() }
func (f *failure) Unwrap() error { return f.err }

// usagef is the error for arguments that can't work, or files that they name.
func usagef(format string, args ...any) error {
	return &failure{code: codeUsage, exit: exitUsage, err: fmt.Errorf(format, args...)}
}

// classify gives any error its code and exit status, in a failure of its own.
func classify(cmd *cobra.Command, err error) *failure {
	f := new(failure)
	if known, ok := errors.AsType[*failure](err); ok {
		*f = *known
	} else if errors.Is(err, context.Canceled) && cmd.Context().Err() != nil {
		f.code, f.exit = codeInterrupted, exitInterrupted
	} else {
		f.code, f.exit = codeOf(err)
	}
	f.err = err
	if refusal, ok := errors.AsType[*trust.Error](err); ok {
		f.hint = cmp.Or(f.hint, refusal.Hint)
	}
	if f.code == codeUsage {
		f.hint = cmp.Or(f.hint, "see "+cmd.CommandPath()+" --help")
	}
	return f
}

func codeOf(err error) (code string, exit int) {
	if e, ok := errors.AsType[*trust.Error](err); ok {
		if e.Code.Refusal() {
			return "A2AGATE_" + string(e.Code), exitRefused
		}
		return "A2AGATE_" + string(e.Code), exitFailure
	}
	switch {
	case errors.Is(err, a2a.ErrUnauthenticated), errors.Is(err, a2a.ErrUnauthorized):
		return codeAuthFailed, exitAuth
	case unreachable(err):
		return codeUnreachable, exitUnreachable
	}
	return cmp.Or(protocolName(err), codeInternal), exitFailure
}

func unreachable(err error) bool {
	if answer, ok := errors.AsType[*client.AgentError](err); ok {
		// With no code of its own, such an answer is a gateway's.
		return answer.Code == 0 && !answer.Specific() && (retry.Transient(answer) || answer.HTTPStatus == http.StatusNotFound)
	}
	// A network error that is terminal, and not TLS's, stopped a request at this end.
	network, ok := errors.AsType[*wire.NetworkError](err)
	return ok && !retry.Terminal(network) || errors.As(err, new(*net.OpError)) ||
		errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)) || errors.Is(err, http.ErrSchemeMismatch)
}

// protocolName returns the name that the A2A specification gives err, or "".
func protocolName(err error) string {
	for _, known := range []struct {
		err  error
		name string
	}{
		{a2a.ErrTaskNotFound, "TaskNotFoundError"},
		{a2a.ErrTaskNotCancelable, "TaskNotCancelableError"},
		{a2a.ErrPushNotificationNotSupported, "PushNotificationNotSupportedError"},
		{a2a.ErrUnsupportedOperation, "UnsupportedOperationError"},
		{a2a.ErrUnsupportedContentType, "ContentTypeNotSupportedError"},
		{a2a.ErrInvalidAgentResponse, "InvalidAgentResponseError"},
		{a2a.ErrExtendedCardNotConfigured, "ExtendedAgentCardNotConfiguredError"},
		{a2a.ErrExtensionSupportRequired, "ExtensionSupportRequiredError"},
		{a2a.ErrVersionNotSupported, "VersionNotSupportedError"},
		{a2a.ErrParseError, "JSONParseError"},
		{a2a.ErrInvalidRequest, "InvalidRequestError"},
		{a2a.ErrMethodNotFound, "MethodNotFoundError"},
		{a2a.ErrInvalidParams, "InvalidParamsError"},
		{a2a.ErrInternalError, "InternalError"},
		{a2a.ErrServerError, "InternalError"},
	} {
		if errors.Is(err, known.err) {
			return known.name
		}
	}
	return ""
}

// report prints the error envelope or, for people, the same on standard error.
func (f *failure) report(cmd *cobra.Command) {
	message, hint := f.words()
	if !wantsJSON(cmd) || f.shown {
		text := newTextWriter(cmd.ErrOrStderr())
		text.field("Error", message)
		text.field("Code", f.code)
		text.field("Hint", hint)
		_ = text.Flush() // there is nowhere left to report it
		return
	}
	if answer, ok := errors.AsType[*client.AgentError](f.err); ok {
		message = answer.Unquote(message) // JSON has escapes of its own
	}
	line := jsonval.AppendString([]byte(`{"error":{"code":`), f.code)
	line = jsonval.AppendString(append(line, `,"message":`...), message)
	if line = append(line, `,"hint":`...); hint == "" {
		line = append(line, "null"...)
	} else {
		line = jsonval.AppendString(line, hint)
	}
	line = fmt.Appendf(line, `,"a2aCode":%s}}`, transportCode(f.err))
	if err := writeJSONLine(cmd.OutOrStdout(), line); err != nil {
		cmd.PrintErrln("Error:", oneLine(message))
	}
}

// words returns the error's text, less what the envelope has other places for,
// and the hint.
func (f *failure) words() (message, hint string) {
	message = f.err.Error()
	if refusal, ok := errors.AsType[*trust.Error](f.err); ok {
		if f.code == "A2AGATE_"+string(refusal.Code) {
			message = strings.Replace(message, string(refusal.Code)+": ", "", 1)
		}
		if strings.HasPrefix(f.hint, refusal.Hint) {
			message = strings.TrimSuffix(message, "; "+refusal.Hint)
		}
	}
	if f.noPolicyFile {
		return entryInFlagTerms(inFlagTerms(message)), entryInFlagTerms(inFlagTerms(f.hint))
	}
	return inFlagTerms(message), inFlagTerms(f.hint)
}

func transportCode(err error) string {
	if answer, ok := errors.AsType[*client.AgentError](err); ok && cmp.Or(answer.Code, answer.HTTPStatus) != 0 {
		return fmt.Sprint(cmp.Or(answer.Code, answer.HTTPStatus))
	}
	return "null"
}

// inFlagTerms names flags where the packages' errors name Go options.
func inFlagTerms(text string) string {
	return strings.NewReplacer(
		"Limits.CardBytes", "--max-card-bytes",
		"Limits.ReplyBytes", "--max-reply-bytes",
		"Limits.TaskBytes", "--max-task-bytes",
		"Limits.JSONDepth", "--max-json-depth",
		"Limits.ChainLinks", "--max-chain-links",
		"Limits.CardSignatures", "--max-card-signatures",
		"DownloadOptions.MaxBytes", "--max-file-bytes",
		"DownloadOptions.AllowUnchecked", "--allow-unchecked",
		"client.MaxFileBytes", "the client",
		"send a2a.NewFileURLPart", "give its URL to --file",
		"Timeouts.Connect", "--connect-timeout",
		"Timeouts.Headers", "--header-timeout",
		"Timeouts.Send", "--send-timeout",
		"Timeouts.Silence", "--silence-timeout",
		"Timeouts.Outage", "--outage-timeout",
		"WithExtensions", "--extension",
		"WithBase64FileBytes", "--base64-file-bytes",
		"pass credentials as an option", "use --bearer, --api-key or --svc-param",
	).Replace(text)
}
