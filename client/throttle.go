package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/a2agate/a2agate/internal/errcode"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
)

// Throttle keeps one sick agent from starving the rest. Each limit is for one
// agent in one scope.
type Throttle struct {
	// Tasks is how many tasks may be sent, run or waited on at once. Other calls
	// wait their turn. A task keeps its place from Start or Reply until it ends or
	// asks, a wait on it fails, or its handle is closed. Zero is no limit.
	Tasks int
	// SendsPerSecond paces messages, with a burst of one second's. Zero is no limit.
	SendsPerSecond float64
	// BreakAfter is how many new tasks in a row must fail to start, through
	// faults of the agent or the network, or be refused by the gate, before others
	// fail at once with ErrCircuitOpen. Zero is 20, and a negative number is never.
	BreakAfter int
	// BreakFor is how long that lasts, before one task is let through as a
	// probe. Zero is 10 seconds. Tasks that have started are followed regardless.
	BreakFor time.Duration
}

// ErrCircuitOpen matches a task that wasn't sent, because its agent is failing.
var ErrCircuitOpen = errors.New("the agent's circuit breaker is open")

type throttle struct {
	Throttle
	tasks *semaphore.Weighted
	kept  sync.Map // a2a.TaskID to the *func() that stops its watch: see Task.keep
	sends *rate.Limiter

	mu        sync.Mutex
	failures  int // to start, in a row
	refusals  int // in a row
	openUntil time.Time
}

func newThrottle(config Throttle) *throttle {
	t := &throttle{Throttle: config}
	t.BreakAfter, t.BreakFor = cmp.Or(t.BreakAfter, 20), cmp.Or(t.BreakFor, 10*time.Second)
	if t.Tasks > 0 {
		t.tasks = semaphore.NewWeighted(int64(t.Tasks))
	}
	if t.SendsPerSecond > 0 {
		t.sends = rate.NewLimiter(rate.Limit(t.SendsPerSecond), int(math.Ceil(min(t.SendsPerSecond, math.MaxInt32))))
	}
	return t
}

// acquire takes a place, unless the task has kept one.
func (t *throttle) acquire(ctx context.Context, id a2a.TaskID) error {
	if t.tasks == nil || t.takeOver(id) {
		return nil
	}
	return t.tasks.Acquire(ctx, 1)
}

func (t *throttle) release() {
	if t.tasks != nil {
		t.tasks.Release(1)
	}
}

func (t *throttle) pace(ctx context.Context) error {
	if t.sends == nil {
		return nil
	}
	return t.sends.Wait(ctx)
}

// admit refuses a new task while the circuit is open. With probe, the task is
// about to be sent, and takes the one place that a circuit has when it reopens.
func (t *throttle) admit(probe bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.BreakAfter < 0 || max(t.failures, t.refusals) < t.BreakAfter {
		return nil
	}
	now := time.Now()
	if now.Before(t.openUntil) {
		n, what := t.failures, "failures"
		if t.refusals > n {
			n, what = t.refusals, "refused results"
		}
		left := t.openUntil.Sub(now).Round(time.Millisecond)
		return fmt.Errorf("%w after %d %s in a row: it lets a task through in %v", ErrCircuitOpen, n, what, left)
	}
	if probe {
		t.openUntil = now.Add(t.BreakFor)
	}
	return nil
}

// record takes the result of starting a task.
func (t *throttle) record(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		t.failures = 0
		return
	}
	cause := errcode.Cause(err)
	broke := cause == errcode.Network && !errors.Is(err, context.Canceled) && !wire.TurnedAway(err)
	if broke || retry.Transient(err) || cause == errcode.Unavailable || cause == errcode.ServerError || cause == errcode.InternalError {
		t.failures, t.openUntil = t.failures+1, time.Now().Add(t.BreakFor)
	}
}

// recordVerdict takes the gate's word on a task that the client sent something to.
func (t *throttle) recordVerdict(refused bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if refused {
		t.refusals, t.openUntil = t.refusals+1, time.Now().Add(t.BreakFor)
	} else {
		t.refusals = 0
	}
}

func (a *Agent) throttle() *throttle { return a.conn.selection.Load().remote.throttle }
