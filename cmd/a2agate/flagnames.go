package main

import (
	"errors"
	"strings"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/option"
	"github.com/a2agate/a2agate/trust"
)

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
