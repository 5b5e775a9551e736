package main

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/auth"
	"github.com/a2agate/a2agate/internal/trust/policy"
)

const agentPrefix = "A2AGATE_"

// agentSettings end the names of a named agent's variables. None ends another, so a variable belongs to one agent.
var agentSettings = []string{"BEARER", "API_KEY", "SVC_PARAM", "CLIENT_ID", "CLIENT_SECRET", "TOKEN_URL", "ISSUER", "SCOPES", "AUDIENCE"}

func agentVariable(name, setting string) string {
	return agentPrefix + policy.InVariable(name) + "_" + setting
}

// agentCredentials are what one agent is shown. No error quotes them.
type agentCredentials struct {
	bearer, apiKey string
	params         []string
	oauth          client.Credentials
}

// optionsFor returns the call options for one entry of a policy, by its name, in a command that calls many agents.
// They hold that agent's own credentials and no others, so an entry with no name gets none.
func (c *connection) optionsFor(name string) ([]client.CallOption, error) {
	own, err := credentialsOf(name, c.sources)
	if err != nil {
		return nil, err
	}
	return c.optionsWith(own)
}

// credentialsOf reads a named agent's variables from the first source that has any. They are never mixed, or
// a found .env could choose the token endpoint for a secret from elsewhere.
func credentialsOf(name string, sources []source) (agentCredentials, error) {
	from, ok := sourceOf(name, sources)
	if !ok {
		return agentCredentials{}, nil
	}
	value := func(setting string) string { return strings.TrimSpace(from.variable(agentVariable(name, setting))) }
	own := agentCredentials{bearer: value("BEARER"), apiKey: value("API_KEY")}
	for line := range strings.Lines(value("SVC_PARAM")) {
		if line = strings.TrimSpace(line); line != "" {
			own.params = append(own.params, line)
		}
	}
	id, secret := value("CLIENT_ID"), value("CLIENT_SECRET")
	config := auth.OAuth2{TokenURL: value("TOKEN_URL"), Issuer: value("ISSUER"), Scopes: strings.Fields(value("SCOPES"))}
	if audience := value("AUDIENCE"); audience != "" {
		config.Params = url.Values{"audience": {audience}}
	}
	var err error
	switch usesOAuth := id+secret+config.TokenURL+config.Issuer+value("SCOPES")+value("AUDIENCE") != ""; {
	case slices.ContainsFunc(own.params, func(param string) bool { _, _, ok := cutHeader(param); return !ok }):
		err = errors.New("SVC_PARAM: expected a header as name:value on each line")
	case !httpguts.ValidHeaderFieldValue(own.bearer + own.apiKey):
		err = errors.New("BEARER or API_KEY has a line break or a control character in it")
	case !usesOAuth:
	case id == "" || secret == "":
		err = errors.New("OAuth needs both CLIENT_ID and CLIENT_SECRET, from one source")
	case own.bearer != "":
		err = errors.New("BEARER and CLIENT_ID would both fill the Authorization header: set one")
	case config.TokenURL != "" && config.Issuer != "":
		err = errors.New("TOKEN_URL and ISSUER both name the token endpoint: set one")
	default:
		own.oauth = auth.ClientCredentials(id, secret, config)
	}
	if err != nil {
		return agentCredentials{}, usagef("%s in %s: %w", agentVariable(name, "*"), from.name, err)
	}
	return own, nil
}

// sourceOf returns the first source that has any of a named agent's variables.
func sourceOf(name string, sources []source) (source, bool) {
	for _, from := range sources {
		has := func(setting string) bool { return from.variable(agentVariable(name, setting)) != "" }
		if name != "" && slices.ContainsFunc(agentSettings, has) {
			return from, true
		}
	}
	return source{}, false
}

func cutHeader(param string) (name, value string, ok bool) {
	name, value, ok = strings.Cut(param, ":")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	return name, value, ok && httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value)
}

func (a agentCredentials) none() bool {
	return a.bearer == "" && a.apiKey == "" && a.params == nil && a.oauth == nil
}

// under returns a named agent's credentials with those of the command line, each of which replaces its like.
func (a agentCredentials) under(typed agentCredentials) agentCredentials {
	if typed.bearer != "" {
		a.bearer, a.oauth = typed.bearer, nil
	}
	if typed.apiKey != "" {
		a.apiKey = typed.apiKey
	}
	if typed.params != nil {
		replaced := func(param string) bool {
			name, _, _ := cutHeader(param)
			return slices.ContainsFunc(typed.params, func(other string) bool {
				its, _, _ := cutHeader(other)
				return strings.EqualFold(name, its)
			})
		}
		a.params = append(slices.Clip(typed.params), slices.DeleteFunc(slices.Clone(a.params), replaced)...)
	}
	return a
}

func (a agentCredentials) options() (options []client.CallOption, _ error) {
	for i, param := range a.params {
		name, value, ok := cutHeader(param)
		if !ok {
			return nil, usagef("--svc-param number %d: expected a header as name:value, on one line", i+1)
		}
		options = append(options, client.WithHeader(name, value))
	}
	bearer, apiKey := strings.TrimSpace(a.bearer), strings.TrimSpace(a.apiKey)
	if !httpguts.ValidHeaderFieldValue(bearer + apiKey) {
		return nil, usagef("--bearer or --api-key has a line break or a control character in it")
	}
	var credentials []client.Credentials
	if a.oauth != nil {
		credentials = append(credentials, a.oauth)
	}
	if bearer != "" {
		credentials = append(credentials, auth.Bearer(bearer))
	}
	if apiKey != "" {
		credentials = append(credentials, auth.APIKey(apiKey))
	}
	if credentials != nil {
		options = append(options, client.WithCredentials(auth.All(credentials...)))
	}
	return options, nil
}

// credentialsHint says how to give the agent credentials, by its name if it has one.
func (s *session) credentialsHint() string {
	switch {
	case s.name != "":
		return fmt.Sprintf("set %s, %s, or %s and %s", agentVariable(s.name, "BEARER"), agentVariable(s.name, "API_KEY"),
			agentVariable(s.name, "CLIENT_ID"), agentVariable(s.name, "CLIENT_SECRET"))
	case s.inSurvey:
		return `give its entry a "name", and set that name's variables, such as ` + agentVariable("NAME", "BEARER")
	}
	return "give --bearer or --api-key, or set A2ACLI_BEARER or A2ACLI_API_KEY"
}
