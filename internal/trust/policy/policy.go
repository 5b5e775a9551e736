package policy

import (
	"fmt"
	"strings"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/check"
)

// Policy is a set of rules. A nil or zero one knows no agent.
type Policy struct {
	rules   []*Rule
	named   map[string]*Rule // by InVariable
	hosts   map[string]bool  // those that have the form of a name
	agents  map[Place]*Rule
	relayed map[Place]Route // each has only its Rule and Relay
	longest int             // of the agents' paths, which bounds a lookup's work
}

// Add takes a rule in, unless one of its URLs is listed already. Then relay is
// that URL's index among the rule's relays, or -1 for its own.
func (p *Policy) Add(r *Rule) (relay int, _ error) {
	if p.agents == nil {
		p.agents, p.relayed = map[Place]*Rule{}, map[Place]Route{}
		p.named, p.hosts = map[string]*Rule{}, map[string]bool{}
	}
	taken := func(a Address) error {
		if p.agents[a.Agent()] != nil || p.relayed[a.Agent()].Rule != nil {
			return fmt.Errorf("%s is listed twice, as an agent or a relay: keep one", check.Shown(a.URL.String()))
		}
		return nil
	}
	if err := taken(r.At); err != nil {
		return -1, err
	}
	r.Fingerprint = r.sum()
	p.agents[r.At.Agent()], p.longest = r, max(p.longest, len(r.At.Path))
	for i, relay := range r.Relays {
		if err := taken(relay.At); err != nil {
			return i, err
		}
		p.relayed[relay.At.Agent()] = Route{Rule: r, Relay: &relay}
	}
	p.rules = append(p.rules, r)
	p.addNames(r)
	return 0, nil
}

// Rules returns the rules in the order that they were added. The list must not be changed.
func (p *Policy) Rules() []*Rule {
	if p == nil {
		return nil
	}
	return p.rules
}

// Route is step 1 of admission: it finds the entry for an agent's URL, its card's
// or one of its relays'.
func (p *Policy) Route(asked Address) (*Route, *check.Failure) {
	route := &Route{Asked: asked, URL: asked.URL.String()}
	unknown := func(message, hint string) *check.Failure {
		return &check.Failure{Code: check.AgentUnknown, Agent: route.URL, Message: message, Hint: hint}
	}
	agent := asked
	if p != nil {
		if listed, ok := p.relayed[asked.Agent()]; ok {
			route.Rule, route.Relay, route.Asked, agent = listed.Rule, listed.Relay, listed.Relay.At, listed.Rule.At
		} else {
			route.Rule = p.match(asked.Agent())
		}
	}
	if route.Rule == nil {
		return nil, unknown("the policy has no entry for it", `list it under "agents", or under an agent's "relays"`)
	}
	if decoded := asked.Agent(); route.Relay == nil && strings.Contains(decoded.Path, "%2F") {
		decoded.Path = comparablePath(strings.ReplaceAll(decoded.Path, "%2F", "/"))
		if other := p.match(decoded); other != nil && len(other.At.Path) > len(route.Rule.At.Path) {
			under := check.Shown(other.At.URL.String())
			return nil, unknown("a server may read its encoded slash as a path under "+under, "write the slash plainly")
		}
	}
	route.Agent, route.Identity = profile.AgentURL(agent.URL.String()), agent.Agent()
	return route, nil
}

// match returns the entry with the longest path that covers an agent. At one
// length, an entry with the agent's query beats one with none.
func (p *Policy) match(agent Place) *Rule {
	for path := agent.Path; ; path = path[:strings.LastIndexByte(path, '/')] {
		for _, query := range []string{agent.Query, ""} {
			if len(path) > p.longest {
				break
			}
			// An entry that names a well-known card covers that agent alone.
			if r := p.agents[Place{agent.Origin, path, query}]; r != nil && (path == agent.Path || path == r.At.Path) {
				return r
			}
		}
		if path == "" {
			return nil
		}
	}
}

// Route is a URL that the policy knows, with its entry.
type Route struct {
	Rule     *Rule
	Relay    *Relay // nil for a direct route
	Asked    Address
	URL      string // as asked for, but with its host in lower case, and no default port or fragment
	Agent    string // URL less a well-known card path or, through a relay, the entry's
	Identity Place  // of Agent
}

// Name returns the entry's name, unless the route is to another agent that lies under the entry's URL.
func (r *Route) Name() string {
	if r.Identity != r.Rule.At.Agent() {
		return ""
	}
	return r.Rule.Name
}

// Relayed reports whether the URL is a relay's.
func (r *Route) Relayed() bool { return r.Relay != nil }

// Vouches reports whether the policy itself names a URL's origin for this
// agent: as the entry's own, under endpoints, or as endpoint. Credentials may
// go there and nowhere else. None of them is plaintext unless the entry allows it.
func (r *Route) Vouches(url string) bool {
	a, err := ParseAddress(url)
	return err == nil && (r.Rule.lists(a) || a.Origin == r.Rule.Endpoint.Origin)
}

// CardURLs lists where the card may be, in the order to try.
func (r *Route) CardURLs() []string {
	if r.Relay != nil {
		return []string{r.Asked.URL.String()}
	}
	return profile.CardURLs(r.Asked.URL.String())
}
