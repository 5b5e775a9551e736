package main

import (
	"errors"
	"strings"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/option"
	"github.com/a2agate/a2agate/trust"
)

// optionFlags has the flag that sets each option of the library.
var optionFlags = map[string]string{
	"Limits.CardBytes":               "--max-card-bytes",
	"Limits.ReplyBytes":              "--max-reply-bytes",
	"Limits.TaskBytes":               "--max-task-bytes",
	"Limits.JSONDepth":               "--max-json-depth",
	"Limits.ChainLinks":              "--max-chain-links",
	"Limits.CardSignatures":          "--max-card-signatures",
	"DownloadOptions.MaxBytes":       "--max-file-bytes",
	"DownloadOptions.AllowUnchecked": "--allow-unchecked",
	"Timeouts.Connect":               "--connect-timeout",
	"Timeouts.Headers":               "--header-timeout",
	"Timeouts.Send":                  "--send-timeout",
	"Timeouts.Silence":               "--silence-timeout",
	"Timeouts.Outage":                "--outage-timeout",
	"WithExtensions":                 "--extension",
	"WithBase64FileBytes":            "--base64-file-bytes",
	"client.MaxFileBytes":            "the client",
}

// flagHints replaces the hint of a trust.Error, by its Option, where a flag's name is not enough.
var flagHints = map[string]string{
	"client.MaxFileBytes": "put it where the agent can fetch it, and give its URL to --file",
}

// withFlags names a flag in err's message or hint wherever err, or an error that it
// wraps, says that it names an option.
func withFlags(text string, err error) string {
	var name string
	switch e := err.(type) { //nolint:errorlint // each error of the chain gets its turn
	case *trust.Error:
		name = e.Option
	case *limit.Error:
		name = e.Option
	case *limit.Timeout:
		name = e.Option
	case *option.Error:
		name = e.Option
	case interface{ Unwrap() []error }:
		for _, cause := range e.Unwrap() {
			text = withFlags(text, cause)
		}
	case nil:
		return text
	}
	if flag, ok := optionFlags[name]; ok {
		text = strings.ReplaceAll(text, name, flag)
	}
	return withFlags(text, errors.Unwrap(err))
}
