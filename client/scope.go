package client

import (
	"context"
	"sync/atomic"

	"github.com/a2agate/a2agate/internal/follow"
	"github.com/a2agate/a2agate/internal/opaque"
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
func (s *Scope) Agent(ctx context.Context, url string, options ...CallOption) (*Agent, error) {
	a := s.newAgent(url, options)
	if _, err := a.conn.admit(ctx, nil); err != nil {
		return nil, notStarted{typed(err, "")}
	}
	return a, nil
}

func (s *Scope) newAgent(url string, options []CallOption) *Agent {
	a := new(Agent)
	for _, option := range options {
		option(&a.settings)
	}
	a.conn = &conn{scope: s, url: url, connSettings: a.settings.connSettings, activated: new(atomic.Pointer[[]string])}
	a.forConformance = opaque.Wrap[follow.Agent](a.conn)
	return a
}

func (s *Scope) guarded() bool { return s.name != "" }
