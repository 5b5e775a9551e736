package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"github.com/a2agate/a2agate/internal/wire"
)

// Config sets how hard a client tries. A zero field means its default.
type Config struct {
	// Attempts is the most tries of one request, the first included: 5.
	Attempts int
	// MinWait and MaxWait bound the backoff, which doubles: 100 ms and 10 s.
	MinWait, MaxWait time.Duration
	// MaxRetryAfter is the longest Retry-After that is waited for: 2 minutes.
	// A longer one ends the call with the agent's error.
	MaxRetryAfter time.Duration
	// Budget is how many retries an agent gets each second, over all requests,
	// and a tenth of its burst: 10.
	Budget int
	// ResendUnknown also repeats a send that may have arrived. A2A promises no
	// deduplication, so the agent may then do the work twice.
	ResendUnknown bool
}

// Policy applies a Config to one agent, whose budget it holds. A nil *Policy
// applies the defaults, with a budget for each request.
type Policy struct {
	config Config
	budget *rate.Limiter
	notify func(context.Context, error)
}

// New returns a policy that calls onRetry, unless nil, before each retry.
func New(c Config, onRetry func(ctx context.Context, cause error)) *Policy {
	c.Attempts, c.Budget = cmp.Or(c.Attempts, 5), cmp.Or(c.Budget, 10)
	c.MinWait, c.MaxWait = cmp.Or(c.MinWait, 100*time.Millisecond), cmp.Or(c.MaxWait, 10*time.Second)
	c.MaxRetryAfter = cmp.Or(c.MaxRetryAfter, 2*time.Minute)
	return &Policy{config: c, budget: rate.NewLimiter(rate.Limit(c.Budget), 10*c.Budget), notify: onRetry}
}

func (p *Policy) orDefault() *Policy {
	if p == nil {
		return New(Config{}, nil)
	}
	return p
}

// Backoff returns the wait after a request's nth failure in a row, from zero:
// the Retry-After in err if there is one, and otherwise a jittered doubling.
func (p *Policy) Backoff(n int, err error) time.Duration {
	c := p.orDefault().config
	wait := retryablehttp.DefaultBackoff(c.MinWait, c.MaxWait, n, nil)
	return max(wait/2+rand.N(wait/2+1), retryAfter(err))
}

// retryAfter returns the wait that the agent asked for, or that a server on the way
// to it did, such as a token endpoint.
func retryAfter(err error) time.Duration {
	if answer, ok := errors.AsType[*wire.Error](err); ok {
		return wire.ParseRetryAfter(answer.RetryAfter)
	}
	var says interface{ RetryAfter() time.Duration }
	if errors.As(err, &says) {
		return says.RetryAfter()
	}
	return 0
}

// again decides whether, and after how long, to repeat a request whose nth try
// met err.
func (p *Policy) again(ctx context.Context, kind Kind, n int, err error) (time.Duration, bool) {
	if !Transient(err) || ctx.Err() != nil || n+1 >= p.config.Attempts || retryAfter(err) > p.config.MaxRetryAfter {
		return 0, false
	}
	if kind == Subscribe || kind == Send && !TurnedAway(err) && !p.config.ResendUnknown {
		return 0, false
	}
	wait := p.Backoff(n, err)
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait || !p.budget.Allow() {
		return 0, false
	}
	if p.notify != nil {
		p.notify(ctx, err)
	}
	return wait, true
}

// tries follows one request through its attempts.
type tries struct {
	n       int
	last    error
	arrived bool // an attempt may have started work
}

func (t *tries) failed(err error) {
	t.n, t.last, t.arrived = t.n+1, err, t.arrived || !TurnedAway(err)
}

// err keeps a last attempt that was turned away from hiding an earlier one that
// may have arrived.
func (t *tries) err(ctx context.Context, kind Kind) error {
	err := t.last
	if ended := ctx.Err(); ended != nil && Transient(err) && !errors.Is(err, ended) {
		err = fmt.Errorf("%w, after %w", ended, err)
	}
	if kind == Send && t.arrived && TurnedAway(err) {
		return &NetworkError{Err: err}
	}
	return err
}

// Do runs attempt until it succeeds or may not be repeated, for a binding that
// isn't built on net/http. Its errors are *NetworkErrors or the agent's own.
func (p *Policy) Do(ctx context.Context, kind Kind, attempt func() error) error {
	p = p.orDefault()
	var t tries
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		wait, ok := p.again(ctx, kind, t.n, err)
		if t.failed(err); !ok {
			return t.err(ctx, kind)
		}
		select {
		case <-ctx.Done():
			return t.err(ctx, kind)
		case <-time.After(wait):
		}
	}
}
