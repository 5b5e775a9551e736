package resolver

import (
	"errors"

	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/policy"
	"github.com/a2agate/a2agate/trust"
)

// Error returns a failure as a user sees it.
func Error(f *check.Failure) *trust.Error {
	return &trust.Error{
		Code: trust.Code(f.Code), Agent: f.Agent, KeyID: f.KeyID, Message: f.Message,
		Expected: f.Expected, Found: f.Found, Hint: f.Hint, Option: f.Option, Err: f.Err,
	}
}

// public is [Error] for any error about an agent. Several agents may have met
// the same failure, in a shared fetch of keys.
func public(err error, agent string) error {
	failure, ok := errors.AsType[*check.Failure](err)
	if !ok {
		return err
	}
	named := Error(failure)
	named.Agent = agent
	return named
}

// Route is step 1 of admission. The error is a [*trust.Error] with AgentUnknown.
func Route(p *trust.Policy, url string) (*policy.Route, error) {
	asked, err := policy.ParseAddress(url)
	if err != nil {
		return nil, &trust.Error{Code: trust.AgentUnknown, Message: "no policy can list this URL", Err: err}
	}
	route, failure := (*policy.Policy)(p).Route(asked)
	if failure != nil {
		return nil, Error(failure)
	}
	return route, nil
}
