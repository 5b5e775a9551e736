package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/oauth2"

	"github.com/a2agate/a2agate/internal/wire"
)

// reason is what a token endpoint's error (RFC 6749, section 5.2) is about.
type reason int

const (
	noRefusal  reason = iota // a success or an outage
	unclear                  // a malformed request, or no code that is known
	badClient                // the client didn't authenticate
	badGrant                 // a refresh token, code or assertion is no good
	notAllowed               // the client may not have such a token
	badScope
	badGrantType
)

func reasonFor(err error) reason {
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return noRefusal
	}
	status := statusOf(answer)
	if status >= http.StatusInternalServerError || wire.TransientStatus(status) {
		return noRefusal
	}
	switch code := answer.ErrorCode; {
	case code == "invalid_scope" || code == "invalid_target": // RFC 8707
		return badScope
	case code == "unsupported_grant_type":
		return badGrantType
	case code == "invalid_client" || status == http.StatusUnauthorized:
		return badClient
	case code == "invalid_grant":
		return badGrant
	case code == "unauthorized_client" || code == "access_denied" || status == http.StatusForbidden:
		return notAllowed
	}
	return unclear
}

// mayBeMisplacedSecret reports whether a server might say so of a secret that it
// looked for elsewhere.
func (r reason) mayBeMisplacedSecret() bool {
	return r != noRefusal && r != badScope && r != badGrantType
}

func statusOf(answer *oauth2.RetrieveError) int {
	if answer.Response == nil { // a TokenSource may make its own
		return 0
	}
	return answer.Response.StatusCode
}

// refusal rewrites a token endpoint's error, whose body may repeat a secret. Its
// description is kept only where the secrets are known, and so can be removed.
func refusal(err error, secrets []string) error {
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return err
	}
	told := errors.New("the token endpoint answered " + quote(answer, secrets))
	switch reasonFor(err) {
	case badClient:
		return fmt.Errorf("%w: %w: check the client's id and secret", a2a.ErrUnauthenticated, told)
	case badGrant:
		return fmt.Errorf("%w: %w: get a new grant", a2a.ErrUnauthenticated, told)
	case badScope:
		return fmt.Errorf("%w: %w: check the scopes and parameters that are asked for", a2a.ErrUnauthorized, told)
	case notAllowed:
		return fmt.Errorf("%w: %w: check what the client is registered for", a2a.ErrUnauthorized, told)
	case noRefusal:
		return byStatus(answer.Response, told)
	}
	return told
}

func quote(answer *oauth2.RetrieveError, secrets []string) string {
	said := &wire.Error{Message: answer.ErrorCode}
	if secrets != nil && answer.ErrorDescription != "" {
		said.Message += ": " + answer.ErrorDescription
	}
	said.Redact(wire.WithSecrets(context.Background(), secrets))
	return fmt.Sprintf("HTTP %d %.300q", statusOf(answer), said.Message)
}

// eitherRefusal explains two failures, with the secret in the header and then in the
// form. Every server must take the first (RFC 6749, section 2.3.1), so its answer
// stands unless the second got further.
func eitherRefusal(inHeader, inForm error, secrets []string) error {
	if why := reasonFor(inForm); why != unclear && why != badClient {
		return refusal(inForm, secrets)
	}
	first, _ := errors.AsType[*oauth2.RetrieveError](inHeader)
	second, _ := errors.AsType[*oauth2.RetrieveError](inForm)
	err := refusal(inHeader, secrets)
	if other := quote(second, secrets); other != quote(first, secrets) {
		return fmt.Errorf("%w (with the secret in the form, it answered %s)", err, other)
	}
	return err
}

// maxPause keeps one wild Retry-After from disabling a credential for good.
const maxPause = time.Hour

// byStatus marks another server's error as one to try again, where its status says
// so. It must not be a *wire.Error, which would pass for the agent's.
func byStatus(resp *http.Response, err error) error {
	if !wire.TransientStatus(resp.StatusCode) {
		return err
	}
	if wait := wire.ParseRetryAfter(resp.Header.Get("Retry-After")); wait > 0 {
		err = &pause{err, time.Now().Add(min(wait, maxPause))}
	}
	return &wire.NetworkError{Unsent: true, Err: err}
}

// pause is the error of a server that asked not to be called for a time.
type pause struct {
	error
	until time.Time
}

func (p *pause) Error() string {
	return fmt.Sprintf("%v, and asked for no request before %s", p.error, p.until.UTC().Format(time.RFC3339))
}

// RetryDelay tells package retry how much of the time is left.
func (p *pause) RetryDelay() time.Duration { return time.Until(p.until) }
