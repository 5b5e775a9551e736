package client

import (
	"context"
	"sync/atomic"

	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/origin"
)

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
	if p, ok := c.remotes.Get(key); ok {
		return p
	}
	var onRetry func(context.Context, error)
	if c.config.Observer != nil {
		onRetry = func(ctx context.Context, _ error) {
			c.config.Observer.Count(ctx, observe.Step{Kind: observe.Retry, Agent: origin.WithoutQuery(key.agent)})
		}
	}
	p := &remote{remoteKey: key, digest: digest.Bytes([]byte(key.agent)), retry: attempt.New(c.config.Retry, onRetry), throttle: newThrottle(Throttle(c.config.Throttle))}
	if earlier, ok, _ := c.remotes.PeekOrAdd(key, p); ok {
		return earlier
	}
	return p
}
