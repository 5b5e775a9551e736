package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/dial"
	"github.com/a2agate/a2agate/internal/follow"
	"github.com/a2agate/a2agate/internal/platform"
	"github.com/a2agate/a2agate/internal/setup"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Client holds what calls share: connections, admitted cards, and the memory of
// what each task was sent and of refusals. Make one for a program. It is safe for concurrent use.
type Client struct {
	config     setup.Config
	limits     trust.Limits
	timeouts   binding.Timeouts
	root       Scope
	resolver   *resolver.Resolver
	networks   *dial.Pool
	jsonrpc    binding.JSONRPC
	remotes    *lru.Cache[remoteKey, *remote]
	sessions   *lru.Cache[sessionKey, platform.Session]
	ledger     *follow.Ledger
	unfinished unfinished
	secrets    taskSecrets
	life       context.Context
	close      context.CancelCauseFunc
}

// maxRemotes is how many agents' budgets a client remembers.
const maxRemotes = 1 << 14

// New returns a client that calls the agents in policy, and no others. A nil
// policy suits a client that calls agents only through scopes.
func New(policy *trust.Policy, options ...Option) (*Client, error) {
	config := setup.Config{Now: time.Now}
	for _, option := range options {
		option(&config)
	}
	if err := validate(&config); err != nil {
		return nil, err
	}
	limits := trust.Limits(check.Limits(config.Limits).WithDefaults())
	c := &Client{config: config, limits: limits, timeouts: config.Timeouts.WithDefaults()}
	c.resolver = resolver.New(resolver.Config{Limits: c.limits, Skew: config.Skew, Now: config.Now, Logger: config.Logger})
	c.networks = c.newPool(config.Guard)
	c.remotes, _ = lru.New[remoteKey, *remote](maxRemotes) // fails only for a size below 1
	c.secrets.Cache, _ = lru.New[secretsKey, []string](maxSecretTasks)
	c.sessions, _ = lru.New[sessionKey, platform.Session](maxSessionKeys)
	c.ledger = follow.NewLedger(config.Now)
	c.life, c.close = context.WithCancelCause(context.Background())
	c.root.client = c
	c.root.SetPolicy(policy)
	return c, nil
}

func (c *Client) newPool(guard dial.Guard) *dial.Pool {
	pool := dial.NewPool(c.config.Transport, guard, c.timeouts.Connect)
	pool.Wrappers, pool.Log = c.config.Wrappers, c.config.WireLog
	if len(pool.Wrappers) > 0 {
		pool.Wrappers = slices.Insert(slices.Clone(pool.Wrappers), 0, discloseAdditions)
	}
	return pool
}

// Agent fetches and admits the card of an agent, given its URL or the name of its
// policy entry. With [Lazy] that waits for the first call. The options apply to
// the fetch and to every call to the agent.
func (c *Client) Agent(ctx context.Context, nameOrURL string, options ...CallOption) (*Agent, error) {
	return c.root.Agent(ctx, nameOrURL, options...)
}

// SetPolicy replaces the policy. Every later send and verdict uses the new one,
// those of running tasks included.
func (c *Client) SetPolicy(policy *trust.Policy) { c.root.SetPolicy(policy) }

// Diagnose runs each admission step and chain check for an agent, and sends it no
// work.
func (c *Client) Diagnose(ctx context.Context, nameOrURL string, options ...CallOption) (*trust.Diagnosis, error) {
	selected, err := c.root.newAgent(nameOrURL, options).conn.newSelection(c.root.policy.Load())
	if err != nil {
		return nil, err
	}
	return c.resolver.Diagnose(ctx, selected.lookup), nil
}

// Close ends the client's streams and connections. Tasks go on at their agents.
// First it waits, for up to Timeouts.Grace, until the sends that are under way
// have saved their tasks' ids, and [CancelWithContext] has done its work.
func (c *Client) Close() error {
	c.unfinished.wait(c.timeouts.Grace)
	c.close(ErrClosed)
	c.resolver.Close()
	c.networks.Close()
	var err error
	for _, p := range c.config.Providers {
		err = errors.Join(err, p.Close())
	}
	return err
}

// untilClosed returns a context that also ends when the client is closed.
func (c *Client) untilClosed(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.life, func() { cancel(ErrClosed) })
	return ctx, func() { stop(); cancel(nil) }
}

// RunUnverified runs one task on the agent at url with no policy, on the word of
// TLS alone, or of this machine for a loopback URL. The result's assurance is
// "transport".
func RunUnverified(ctx context.Context, url string, message *a2a.Message, options ...CallOption) (*task.Completed, error) {
	policy, err := trust.NewPolicy(trust.Entry{URL: url, Verify: trust.VerifyTransport})
	if err != nil {
		return nil, err
	}
	c, err := New(policy, WithTimeouts(Timeouts{Grace: binding.Linger})) // nobody could use a later answer
	if err != nil {
		return nil, err
	}
	defer c.Close()
	agent, err := c.Agent(ctx, url, options...)
	if err != nil {
		return nil, err
	}
	return agent.Run(ctx, message)
}
