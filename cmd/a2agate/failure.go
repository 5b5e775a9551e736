package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/errcode"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/option"
	"github.com/a2agate/a2agate/internal/wire"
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
	codeWarning            = "A2AGATE_WARNING"
)

// exits has the status of each code for which that isn't exitFailure or, for a refusal, exitRefused.
var exits = map[string]int{
	codeUsage: exitUsage, codeCardNotFound: exitUnreachable, codeUnreachable: exitUnreachable,
	codeAuthFailed: exitAuth, codeTimeout: exitTimeout, codeInterrupted: exitInterrupted,
}

// clientCodes gives this command's code for each of client.ErrorCode's that has one.
// The protocol's errors go by the names that the A2A specification gives them.
var clientCodes = map[string]string{
	errcode.Unauthenticated:              codeAuthFailed,
	errcode.Unauthorized:                 codeAuthFailed,
	errcode.Network:                      codeUnreachable,
	errcode.Timeout:                      codeUnreachable,
	errcode.Unavailable:                  codeUnreachable,
	errcode.NoEndpoint:                   codeUnreachable,
	errcode.InternalError:                "InternalError",
	errcode.ServerError:                  "InternalError",
	errcode.InvalidResponse:              "InvalidAgentResponseError",
	"TASK_NOT_FOUND":                     "TaskNotFoundError",
	"TASK_NOT_CANCELABLE":                "TaskNotCancelableError",
	"PUSH_NOTIFICATION_NOT_SUPPORTED":    "PushNotificationNotSupportedError",
	"UNSUPPORTED_OPERATION":              "UnsupportedOperationError",
	"CONTENT_TYPE_NOT_SUPPORTED":         "ContentTypeNotSupportedError",
	"EXTENDED_AGENT_CARD_NOT_CONFIGURED": "ExtendedAgentCardNotConfiguredError",
	"EXTENSION_SUPPORT_REQUIRED":         "ExtensionSupportRequiredError",
	"VERSION_NOT_SUPPORTED":              "VersionNotSupportedError",
	"PARSE_ERROR":                        "JSONParseError",
	"INVALID_REQUEST":                    "InvalidRequestError",
	"METHOD_NOT_FOUND":                   "MethodNotFoundError",
	"INVALID_PARAMS":                     "InvalidParamsError",
}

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

func fail(code string, err error, hint string) *failure {
	return &failure{code: code, exit: cmp.Or(exits[code], exitFailure), err: err, hint: hint}
}

// usagef is the error for arguments that can't work, or files that they name.
func usagef(format string, args ...any) error {
	return fail(codeUsage, fmt.Errorf(format, args...), "")
}

// classify gives any error its code and exit status, in a failure of its own.
func classify(cmd *cobra.Command, err error) *failure {
	code := client.ErrorCode(err)
	f := fail(cmp.Or(clientCodes[code], codeInternal), err, "")
	checked, isChecked := errors.AsType[*trust.Error](err)
	if known, ok := errors.AsType[*failure](err); ok {
		*f = *known
		f.err = err
	} else if errors.Is(err, context.Canceled) && cmd.Context().Err() != nil {
		f = fail(codeInterrupted, err, "")
	} else if isChecked {
		if f = fail("A2AGATE_"+code, err, ""); checked.Code.Refusal() {
			f.exit = exitRefused
		}
	}
	if isChecked {
		f.hint = cmp.Or(f.hint, checked.Hint)
	}
	if f.code == codeUsage {
		f.hint = cmp.Or(f.hint, "see "+cmd.CommandPath()+" --help")
	}
	return f
}

// alreadyShown is classify for an error that the result on standard output tells of.
func alreadyShown(cmd *cobra.Command, err error) *failure {
	f := classify(cmd, err)
	f.shown = true
	return f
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
	envelope := struct {
		Code    string  `json:"code"`
		Message string  `json:"message"`
		Hint    *string `json:"hint"`
		A2ACode *int    `json:"a2aCode"`
	}{Code: f.code, Message: message}
	if hint != "" {
		envelope.Hint = &hint
	}
	if answer, ok := errors.AsType[*wire.Error](f.err); ok {
		envelope.Message = answer.Unquote(message) // JSON has escapes of its own
		if code := cmp.Or(answer.Code, answer.HTTPStatus); code != 0 {
			envelope.A2ACode = &code
		}
	}
	if err := writeJSON(cmd.OutOrStdout(), map[string]any{"error": envelope}); err != nil {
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
	return withFlags(message, f.err, f.noPolicyFile), withFlags(f.hint, f.err, f.noPolicyFile)
}

// setter is what stands for one of the library's options, or a policy's keys, in this command.
type setter struct {
	flag string
	// hint, unless empty, takes the place of a trust.Error's, where a flag's name is not enough.
	hint string
	// policyKey says that the flag applies only where there is no policy file.
	policyKey bool
}

var setters = map[string]setter{
	"Limits.CardBytes":               {flag: "--max-card-bytes"},
	"Limits.ReplyBytes":              {flag: "--max-reply-bytes"},
	"Limits.TaskBytes":               {flag: "--max-task-bytes"},
	"Limits.JSONDepth":               {flag: "--max-json-depth"},
	"Limits.ChainLinks":              {flag: "--max-chain-links"},
	"Limits.CardSignatures":          {flag: "--max-card-signatures"},
	"DownloadOptions.MaxBytes":       {flag: "--max-file-bytes"},
	"DownloadOptions.AllowUnchecked": {flag: "--allow-unchecked"},
	"Timeouts.Connect":               {flag: "--connect-timeout"},
	"Timeouts.Headers":               {flag: "--header-timeout"},
	"Timeouts.Send":                  {flag: "--send-timeout"},
	"Timeouts.Silence":               {flag: "--silence-timeout"},
	"Timeouts.Outage":                {flag: "--outage-timeout"},
	"Blocking":                       {flag: "--blocking"},
	"WithExtensions":                 {flag: "--extension"},
	"WithBase64FileBytes":            {flag: "--base64-file-bytes"},
	"WithCredentials":                {flag: "--bearer, --api-key or --svc-param"},
	"client.MaxFileBytes":            {flag: "the client", hint: "put it where the agent can fetch it, and give its URL to --file"},

	"allowPlaintext":    {policyKey: true, flag: "--allow-plaintext"},
	"tlsRoots":          {policyKey: true, flag: "--tls-roots"},
	"verify: transport": {policyKey: true, flag: "--verify transport"},
	"verify: card":      {policyKey: true, flag: "--verify card"},
	"provider":          {policyKey: true, hint: "fetch it from the provider or, if that is only a company's site, use trust add --provider"},
	"allowUndatedCard":  {policyKey: true, hint: "ask the provider to date it, or let a2agate trust add write an entry that allows it"},
	"endpoints":         {policyKey: true, hint: "give --allow-endpoint for an origin that you trust, or --endpoint for the URL to call"},
}

// withFlags puts a flag in err's message or hint for each option that err, or an error
// that it wraps, says that it names.
func withFlags(text string, err error, noPolicyFile bool) string {
	var name, hint string
	switch e := err.(type) { //nolint:errorlint // each error of the chain gets its turn
	case nil:
		return text
	case *trust.Error:
		name, hint = e.Option, e.Hint
	case *limit.Error:
		name = e.Option
	case *limit.Timeout:
		name = e.Option
	case *option.Error:
		name = e.Option
	case interface{ Unwrap() []error }:
		for _, cause := range e.Unwrap() {
			text = withFlags(text, cause, noPolicyFile)
		}
	}
	if s := setters[name]; noPolicyFile || !s.policyKey {
		if s.hint != "" && hint != "" {
			text = strings.Replace(text, hint, s.hint, 1)
		}
		if s.flag != "" {
			text = strings.NewReplacer(`"`+name+`"`, s.flag, name, s.flag).Replace(text)
		}
	}
	return withFlags(text, errors.Unwrap(err), noPolicyFile)
}
