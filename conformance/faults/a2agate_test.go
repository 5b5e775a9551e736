package faults_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/a2agate/a2agate/client"
	a2agrpc "github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// patience is how long a stall lasts.
const patience = 750 * time.Millisecond

// ours calls one agent with this project's client.
type ours struct {
	client  *client.Client
	agent   *client.Agent
	options []client.CallOption
}

func newOurs(t *testing.T, s stage, waived bool) caller {
	entry := s.Entry()
	if waived {
		entry.Verify, entry.CardKeys, entry.Roots = trust.VerifyTransport, nil, nil
	}
	policy, err := trust.NewPolicy(entry)
	if err != nil {
		t.Fatal(err)
	}
	// The waits are shortened and the retry budget raised to match the load. The
	// circuit breaker is off, so that every task meets the network.
	c, err := client.New(policy, a2agrpc.Option(),
		client.WithTimeouts(client.Timeouts{Headers: s.headers, Send: 8 * patience, Silence: patience}),
		client.WithThrottle(client.Throttle{BreakAfter: -1}),
		client.WithRetry(retry.Config{MinWait: 5 * time.Millisecond, Budget: 10_000}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	for {
		agent, err := c.Agent(t.Context(), s.URL, client.WithPollInterval(100*time.Millisecond))
		if err == nil {
			return ours{client: c, agent: agent}
		}
		if !mayGiveUp(err) && !retry.Transient(err) && !errors.Is(err, trust.LimitExceeded) {
			t.Fatalf("an honest card was not admitted: %v", err)
		}
	}
}

func (o ours) with(options ...client.CallOption) ours {
	o.options = options
	return o
}

func (o ours) optionsFor(j job) []client.CallOption {
	options := append([]client.CallOption{client.WithBindings(j.binding), client.WithVersion(j.version)}, o.options...)
	if j.polled {
		options = append(options, client.WithoutStreaming())
	}
	return options
}

func (o ours) close() error { return o.client.Close() }

// mayGiveUp reports whether the retry rules leave err to the caller: a 500 is
// never tried again, and a message that is turned away only so many times.
func mayGiveUp(err error) bool {
	answer, ok := errors.AsType[*client.AgentError](err)
	return ok && answer.HTTPStatus == http.StatusInternalServerError || wire.TurnedAway(err) && retry.Transient(err)
}

// maxCalls stops a task that keeps asking the same question.
const maxCalls = 40

// run waits again where the retry rules give up. DELIVERY_UNKNOWN ends a job, so
// that every one is counted, and the caller never repeats a message in doubt.
func (o ours) run(ctx context.Context, j job) (outcome, error) {
	done, err := o.agent.Run(ctx, j.message(0), o.optionsFor(j)...)
	for range maxCalls {
		known, hasHandle := errors.AsType[*client.TaskError](err)
		hasID := hasHandle && known.Task.ID() != ""
		refusal, coded := errors.AsType[*trust.Error](err)
		_, ended := errors.AsType[*task.FailedError](err)
		question, asks := errors.AsType[*client.InputRequired](err)
		switch {
		case err == nil:
			return j.completedWith(done.Parts()), fmt.Errorf("completed with %q", done.Text())
		case j.forged && errors.Is(err, trust.DigestMismatch):
			return forgeryCaught, nil
		case coded && refusal.Code.Refusal():
			return wronglyRefused, err
		case ended:
			return j.failedByAgent(), err
		case errors.Is(err, trust.DeliveryUnknown) && hasID:
			return replyUnknown, err
		case errors.Is(err, trust.DeliveryUnknown):
			return unknown, err
		case !hasID && client.SafeToFailOver(err):
			return neverStarted, err
		case !hasID:
			return unexplained, err
		case asks:
			turn, unreadable := turnAsked(question.Message)
			if unreadable != nil {
				return abandoned, unreadable
			}
			if err = known.Task.Reply(ctx, j.message(turn)); err != nil {
				continue
			}
		case !mayGiveUp(err):
			return abandoned, err
		}
		done, err = known.Task.Wait(ctx)
	}
	return abandoned, fmt.Errorf("no end after %d calls: %w", maxCalls, err)
}
