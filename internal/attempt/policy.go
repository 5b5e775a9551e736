package attempt

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
)

// Kind says whether repeating a request can repeat work.
type Kind int

const (
	// Read is any request that is safe to repeat, a cancel included.
	Read Kind = iota
	// Send may start work each time that it arrives.
	Send
	// Subscribe is tried once, because its caller has a better second try: a poll.
	Subscribe
)

// Policy applies a retry.Config to one agent, whose budget it holds. A nil *Policy
// applies the defaults, with a budget for each request.
type Policy struct {
	config retry.Config
	budget *rate.Limiter
	notify func(context.Context, error)
}

// New returns a policy that calls onRetry, unless nil, before each retry.
func New(c retry.Config, onRetry func(ctx context.Context, cause error)) *Policy {
	budget := cmp.Or(c.Budget, 10)
	return &Policy{config: c, budget: rate.NewLimiter(rate.Limit(budget), 10*budget), notify: onRetry}
}

func (p *Policy) orDefault() *Policy {
	if p == nil {
		return New(retry.Config{}, nil)
	}
	return p
}

// Backoff returns the wait after a request's nth failure in a row, from zero.
func (p *Policy) Backoff(n int, err error) time.Duration {
	wait, _ := p.orDefault().config.Backoff(n, err)
	return wait
}

// Spend waits for a place in the budget, for a repeat that its caller has decided on.
func (p *Policy) Spend(ctx context.Context) {
	if p.budget.Wait(ctx) == nil && p.notify != nil {
		p.notify(ctx, nil)
	}
}

// again decides whether, and after how long, to repeat a request whose nth try
// met err.
func (p *Policy) again(ctx context.Context, kind Kind, n int, err error) (time.Duration, bool) {
	wait, ok := p.config.Backoff(n, err)
	if !ok || kind == Subscribe || kind == Send && !wire.TurnedAway(err) && !p.config.ResendUnknown {
		return 0, false
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait || !p.budget.Allow() {
		return 0, false
	}
	if p.notify != nil {
		p.notify(ctx, err)
	}
	return wait, true
}
