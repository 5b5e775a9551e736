package client

import (
	"context"
	"sync/atomic"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/retry"
)

// peerKey names an agent within a scope, however its card was come by.
type peerKey struct{ scope, agent string }

// peer is what a client remembers of an agent, for all handles to it.
type peer struct {
	peerKey
	digest   string // of the agent's URL, for checkpoints
	retry    *retry.Policy
	throttle *throttle
	rest     binding.REST
	spoken   atomic.Pointer[spoken]
	slow     atomic.Bool // its card is still being fetched, after Choose gave up on it
}

func (c *Client) peer(key peerKey) *peer {
	if p, ok := c.peers.Get(key); ok {
		return p
	}
	var onRetry func(context.Context, error)
	if c.observer != nil {
		onRetry = func(ctx context.Context, _ error) {
			c.observer.Count(ctx, observe.Step{Kind: observe.Retry, Agent: withoutQuery(key.agent)})
		}
	}
	p := &peer{peerKey: key, digest: digest.Bytes([]byte(key.agent)), retry: retry.New(c.retry, onRetry), throttle: newThrottle(c.throttle)}
	if earlier, ok, _ := c.peers.PeekOrAdd(key, p); ok {
		return earlier
	}
	return p
}
