package client

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/trust"
)

// Scope is a set of agents with a policy of its own, such as one customer's.
// Cards, credentials, refusals and retry budgets never cross scopes.
type Scope struct {
	client *Client
	name   string // empty for the client's own
	policy atomic.Pointer[trust.Policy]
}

// NewScope returns a scope for agents whose URLs come from outside the program.
// Each connection that it makes passes the [AddressGuard]. Scopes of one name
// share what they have learned, so one is cheap to make for each request.
func (c *Client) NewScope(name string, policy *trust.Policy) *Scope {
	s := &Scope{client: c, name: "scope:" + name}
	s.SetPolicy(policy)
	return s
}

// SetPolicy is [Client.SetPolicy] for the agents got from this scope.
func (s *Scope) SetPolicy(policy *trust.Policy) { s.policy.Store(policy) }

// Agent is [Client.Agent] under the scope's policy.
func (s *Scope) Agent(ctx context.Context, nameOrURL string, options ...CallOption) (_ *Agent, err error) {
	a := s.newAgent(nameOrURL, options)
	if a.settings.lazy {
		err = a.conn.postpone(ctx)
	} else {
		_, err = a.conn.admit(ctx, nil)
	}
	if err != nil {
		return nil, notStarted{typed(err, "")}
	}
	return a, nil
}

// newAgent settles the URL for good, so that no later policy can turn a handle's credentials on another agent.
func (s *Scope) newAgent(nameOrURL string, options []CallOption) *Agent {
	a, url := new(Agent), resolver.URLOf(s.policy.Load(), nameOrURL)
	for _, option := range options {
		option(&a.settings)
	}
	a.conn = &conn{scope: s, url: url, connSettings: a.settings.connSettings, activated: new(atomic.Pointer[[]string])}
	a.forConformance = opaque.Wrap[probed](a.conn)
	return a
}

func (s *Scope) guarded() bool { return s.name != "" }

// remoteKey names an agent within a scope, however its card was come by.
type remoteKey struct{ scope, agent string }

// remote is what a client remembers of an agent, for all handles to it.
type remote struct {
	remoteKey
	digest   string // of the agent's URL, for checkpoints
	retry    *attempt.Policy
	throttle *throttle
	rest     binding.REST
	spoken   atomic.Pointer[spoken]
	slow     atomic.Bool // its card is still being fetched, after Choose gave up on it
}

func (c *Client) remote(key remoteKey) *remote {
	if known, ok := c.remotes.Get(key); ok {
		return known
	}
	onRetry := func(ctx context.Context, _ error) {
		if observer := c.config.Observer; observer != nil {
			observer.Count(ctx, observe.Step{Kind: observe.Retry, Agent: origin.WithoutQuery(key.agent)})
		}
	}
	made := &remote{
		remoteKey: key, digest: digest.Bytes([]byte(key.agent)),
		retry: attempt.New(c.config.Retry, onRetry), throttle: newThrottle(Throttle(c.config.Throttle)),
	}
	earlier, _, _ := c.remotes.PeekOrAdd(key, made)
	return cmp.Or(earlier, made)
}
