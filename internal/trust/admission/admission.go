package admission

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/policy"
)

// Step is a row of the profile's table for admitting a card.
type Step struct {
	Number int
	Name   string
	From   check.Level // the lowest level that runs it
	Run    func(*Admission) error
}

// Steps follow step 1, which is [policy.Policy.Route], and step 2, which the fetch enforces.
func Steps() []Step {
	return []Step{
		{3, "the bytes are a card", check.Transport, (*Admission).isCard},
		{4, "it has a signature", check.Card, (*Admission).isSigned},
		{5, "it is this agent's own", check.Card, (*Admission).isOwn},
		{6, "a signature verifies under the entry's keys", check.Card, (*Admission).signatureVerifies},
		{7, "it is dated", check.Card, (*Admission).isDated},
		{8, "it is not from the future", check.Card, (*Admission).isNotFromFuture},
		{9, "it is not too old", check.Card, (*Admission).isCurrent},
		{10, "it is not older than one already seen", check.Card, (*Admission).isNotRolledBack},
		{11, "an interface is on the agent's origin", check.Transport, (*Admission).keepsInterface},
	}
}

// Admission is one card on its way through the steps.
type Admission struct {
	// The caller sets these.
	check.Settings
	Route  *policy.Route
	Served []byte
	Now    time.Time
	Newest time.Time // the latest issuedAt of this agent's directly fetched cards

	// These describe the served card until step 6, and then the signed payload.
	document          map[string]any
	Card              *a2a.AgentCard
	Declared          agentcard.Declared
	IssuedAt, Expires time.Time

	Signer *Signer     // from step 6
	Kept   policy.Kept // from step 11

	passed int // how many of the steps
	search keySearch
}

// Admit runs the steps, of which the first failure is a [*check.Failure]. After a
// [*NeedKeys], call [Admission.Supply] and then Admit again. Any other error is
// one that was supplied, and leaves the card undecided.
func (a *Admission) Admit() (*Card, error) {
	for _, step := range Steps()[a.passed:] {
		if a.Route.Rule.Level.AtLeast(step.From) {
			if err := step.Run(a); err != nil {
				return nil, err
			}
		}
		a.passed++
	}
	return newCard(a), nil
}

const malformedHint = "the agent must serve an A2A Agent Card at this URL"

func (a *Admission) isCard() error {
	err := a.readServed()
	if err == nil && len(a.Card.SupportedInterfaces) == 0 {
		err = errors.New(`it has neither "supportedInterfaces" nor "url"`)
	}
	if err != nil {
		return check.Unreadable(check.CardMalformed, "the card", err, malformedHint)
	}
	return nil
}

func (a *Admission) isSigned() error {
	if !a.Signed() {
		return check.CardUnsigned.Because("the card has no signature").
			Fix(`ask the provider to sign it, or trust TLS alone with "verify: transport"`).Naming("verify: transport")
	}
	return nil
}

func (a *Admission) isOwn() error {
	rule, peer := a.Route.Rule, a.Route.Asked.Site()
	refuse := func(problem, hint string) *check.Failure {
		return check.CardRelayed.Because("the card from " + peer + " " + problem).Fix(hint)
	}
	provider := a.Provenance().Provider
	if provider == "" {
		return refuse("names no provider.url", "the provider must set it to "+rule.At.Site())
	}
	if named, err := origin.Parse(provider); err != nil || named != rule.At.Origin && named != rule.Provider {
		return refuse("names the provider "+check.Quote(provider),
			`fetch it from the provider, or list this relay under "relays"; if that is only the company's site, set "provider"`).Naming("provider")
	}
	switch claimed, err := policy.ParseAddress(a.Declared.AgentURL); {
	case a.Declared.AgentURL != "":
		if err != nil || claimed.Agent() != a.Route.Identity {
			return refuse(fmt.Sprintf("is for the agent %s, not %s", check.QuoteURL(a.Declared.AgentURL), check.Shown(a.Route.Agent)),
				"ask for that agent by its own URL, query included, or have the provider correct agentUrl")
		}
	case a.Route.Relayed():
		return refuse("has no signed agentUrl, so it can't be relayed", "fetch it from the provider")
	case rule.Provider != "" && !slices.ContainsFunc(a.Card.SupportedInterfaces, rule.OnOwnOrigin):
		return refuse("has neither an agentUrl nor an interface there", "the provider must add agentUrl")
	}
	return nil
}

func (a *Admission) signatureVerifies() error {
	served := a.document
	if err := a.readSigned(); err != nil {
		return err
	}
	// What satisfied step 5 may have been a member that the signature leaves out.
	if err := a.isOwn(); err != nil {
		return err
	}
	if want := a.Declared.SecurityDigest; want != "" || a.Route.Relayed() {
		if found, err := profile.SecurityDigest(served); err != nil || found != want {
			return check.CardSignatureInvalid.Because("the card's skills and security members are not the ones that its securityDigest covers").
				Comparing(check.Quote(want), check.Quote(found)).
				Fix("fetch the card from the provider, who must sign it with a current securityDigest")
		}
	}
	return nil
}

func (a *Admission) dated() bool { return a.Declared.IssuedAt != "" }

func (a *Admission) isDated() error {
	switch {
	case a.dated():
		return nil
	case a.Route.Relayed():
		return check.CardUndated.Because("the relayed card has no signed issuedAt").Fix("fetch it from the provider")
	case !a.Route.Rule.AllowUndated:
		return check.CardUndated.Because("the card has no signed issuedAt").
			Fix(`ask the provider to date it, or set "allowUndatedCard: true"`).Naming("allowUndatedCard")
	}
	return nil
}

func (a *Admission) isNotFromFuture() error {
	if latest := a.Now.Add(a.Skew); a.IssuedAt.After(latest) {
		return check.CardFromFuture.Because("the card is dated in the future").
			Comparing("an issuedAt up to "+check.Stamp(latest), check.Stamp(a.IssuedAt)).
			Fix("check this machine's clock and the agent's")
	}
	return nil
}

func (a *Admission) ageLimit() (age time.Duration, key string) {
	if relay := a.Route.Relay; relay != nil && relay.MaxAge < a.Route.Rule.MaxCardAge {
		return relay.MaxAge, "the relay's maxAge"
	}
	return a.Route.Rule.MaxCardAge, "maxCardAge"
}

func (a *Admission) isCurrent() error {
	hint := "the provider must sign it again"
	if a.Route.Relayed() {
		hint = "fetch it from the provider, or have the relay refresh its copy"
	}
	if most, key := a.ageLimit(); a.dated() && a.Now.Sub(a.IssuedAt) > most {
		return check.CardStale.Because("the card is too old").
			Comparing(fmt.Sprintf("an age up to %v (%s)", most, key), a.Now.Sub(a.IssuedAt).Round(time.Second).String()).
			Fix(hint)
	}
	if a.Declared.Expires != "" && !a.Now.Before(a.Expires) {
		return check.CardStale.Because("the card expired at " + check.Stamp(a.Expires)).Fix(hint)
	}
	return nil
}

// replicaLag is how far one of an agent's own servers may be behind another.
const replicaLag = 5 * time.Minute

func (a *Admission) isNotRolledBack() error {
	earliest := a.Newest
	if !a.Route.Relayed() {
		earliest = earliest.Add(-replicaLag)
	}
	if a.dated() && a.IssuedAt.Before(earliest) {
		return check.CardStale.Because("the card is older than one that the agent has already served").
			Comparing("an issuedAt from "+check.Stamp(earliest), check.Stamp(a.IssuedAt)).
			Fix("a relay, cache or replica holds an old copy")
	}
	return nil
}

func (a *Admission) keepsInterface() error {
	if a.Kept = a.Route.Keep(a.Card.SupportedInterfaces); len(a.Kept.Listed) > 0 {
		return nil
	}
	return check.CardEndpointForeign.Because(a.Kept.WhyNone).
		Fix(`list an origin that you trust under "endpoints", or name the URL to call as "endpoint"`).Naming("endpoints")
}
