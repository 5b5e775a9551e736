package client

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// conn reaches one agent with one set of credentials and preferences. It is the
// follow.Agent of the agent's tasks.
type conn struct {
	connSettings
	scope     *Scope
	url       string
	selection atomic.Pointer[selection]
	activated *atomic.Pointer[[]string] // shared with the conns derived from this one
}

// admit returns the selection for the current policy and a card inside its window.
func (c *conn) admit(ctx context.Context, outdated *resolver.Card) (_ *selection, err error) {
	client := c.scope.client
	if client.life.Err() != nil {
		return nil, ErrClosed
	}
	ctx, end := c.begin(ctx, observe.Card)
	defer func() { end(observe.Outcome{Err: err}) }()
	policy, current := c.scope.policy.Load(), c.selection.Load()
	if current == nil || current.policy != policy {
		if current, err = c.route(ctx, policy); err != nil {
			return nil, err
		}
	}
	var card *resolver.Card
	fetch := func(ctx context.Context) (err error) {
		card, err = client.resolver.Card(ctx, current.lookup, outdated)
		return err
	}
	err = c.refreshing(ctx, fetch, func(error) bool { return !current.lookup.Route.Relayed() })
	if err != nil {
		return nil, err
	}
	if card != current.card {
		current = c.withCard(*current, card)
		c.selection.Store(current)
	}
	return current, nil
}

// postpone gives the conn a selection with no card, under which no request can be made.
func (c *conn) postpone(ctx context.Context) error {
	if c.scope.client.life.Err() != nil {
		return ErrClosed
	}
	selected, err := c.route(ctx, c.scope.policy.Load())
	if err == nil {
		selected.unusable = errors.New("the agent's card has not been admitted yet: the first call fetches it")
		c.selection.Store(selected)
	}
	return err
}

// route is newSelection that also logs a refusal.
func (c *conn) route(ctx context.Context, policy *trust.Policy) (*selection, error) {
	selected, err := c.newSelection(policy)
	if refusal, ok := errors.AsType[*trust.Error](err); ok {
		c.scope.client.resolver.Refuse(ctx, c.scope.name, refusal)
	}
	return selected, err
}

// newSelection returns a selection that can fetch the card, and nothing else yet.
func (c *conn) newSelection(policy *trust.Policy) (*selection, error) {
	client := c.scope.client
	route, err := resolver.Route(policy, c.url)
	if err != nil {
		return nil, err
	}
	network, err := c.network(route)
	if err != nil {
		return nil, err
	}
	fetcher := &binding.Endpoint{Timeouts: client.timeouts, Network: network, Prepare: c.preparer(route, nil, false)}
	if route.Relayed() {
		fetcher.Prepare = nil
		if fetcher.Network, err = client.networks.Network(c.anonymousWay(route)); err != nil {
			return nil, err
		}
	}
	remote := client.remote(remoteKey{c.scope.name, route.Agent})
	return &selection{policy: policy, remote: remote, network: network, lookup: resolver.Lookup{
		Route: route, Scope: c.scope.name, Transport: fetcher.Reads(), Retry: remote.retry, Given: c.card,
	}}, nil
}

// current returns the selection for a request that needs no fresh card, such as a
// poll. It fetches one only if it has none, or the policy has changed.
func (c *conn) current(ctx context.Context) (*selection, error) {
	selected := c.selection.Load()
	if selected.card == nil || selected.policy != c.scope.policy.Load() || c.scope.client.life.Err() != nil {
		var err error
		if selected, err = c.admit(ctx, nil); err != nil {
			return nil, err
		}
	}
	return selected, selected.unusable
}

// admitted is nil until a [Lazy] handle's first admission.
func (c *conn) admitted() *resolver.Card { return c.selection.Load().card }

// CheckCRLs returns CRL_UNUSABLE if no task is to be begun under the card that was last admitted.
func (c *conn) CheckCRLs() error { return c.admitted().CheckCRLs() }

// Traits implements follow.Agent.
func (c *conn) Traits() machine.Traits {
	selected := c.selection.Load()
	card := selected.card
	if card == nil { // only a task that has ended gets this far
		return machine.Traits{Signs: selected.level() == trust.VerifyArtifacts}
	}
	spoken, _ := selected.endpoints()
	return machine.Traits{
		Version03: spoken != nil && spoken.Version == binding.Version03, Pinned: c.version != "",
		Signs: card.Assurance() == trust.VerifyArtifacts, SealsQuestions: card.SealsQuestions(), PreviewsSeals: card.PreviewsSeals(),
		Streams: card.Capabilities().Streaming, Lists: selected.chosen.Version == a2a.Version,
	}
}

// Refuse implements follow.Agent.
func (c *conn) Refuse(ctx context.Context, refusal *trust.Error) {
	c.admitted().Refuse(ctx, refusal)
	c.selection.Load().remote.throttle.recordVerdict(true)
}

// RefreshCard implements follow.Agent. Closing the client ends the fetch.
func (c *conn) RefreshCard(ctx context.Context) {
	go c.admit(context.WithoutCancel(ctx), c.admitted()) //nolint:errcheck // the next send meets any error for itself
}

// Judge implements follow.Agent.
func (c *conn) Judge(ctx context.Context, claim gate.Claim, sent gate.Sent) (*gate.Result, error) {
	kind := observe.Gate
	if claim.Question != "" {
		kind = observe.Question
	}
	ctx, end := c.begin(ctx, kind)
	sent.Version03 = c.Traits().Version03
	result, err := resolver.Judge(ctx, func(ctx context.Context, outdated *resolver.Card) (*resolver.Card, error) {
		selected, err := c.admit(ctx, outdated)
		if err != nil {
			return nil, err
		}
		return selected.card, nil
	}, claim, sent)
	outcome := observe.Outcome{TaskID: claim.TaskID, ContextID: claim.ContextID, State: task.StateFailed.String(), Err: err}
	if err == nil {
		outcome.State, outcome.Assurance = cmp.Or(claim.Question, task.StateCompleted.String()), string(result.Grounds().Card.Level())
		outcome.Preview, outcome.PreviewResult = string(result.Grounds().Preview.Level), result.Grounds().Preview.Result
	} else if errors.Is(err, trust.ErrNoVerdict) {
		outcome.State = task.StateUnjudged.String()
	}
	end(outcome)
	// The circuit hears of tasks that this client sent. A question that passes says nothing of the result.
	ours := len(sent.Requests) > 0 || trust.Assurance(sent.Require) != trust.VerifyArtifacts
	if ours && !errors.Is(err, trust.ErrNoVerdict) && (err != nil || claim.Question == "") {
		c.selection.Load().remote.throttle.recordVerdict(err != nil)
	}
	return result, err
}

// Rehearse implements follow.Agent.
func (c *conn) Rehearse(ctx context.Context, claim gate.Claim, sent gate.Sent) gate.Preview {
	sent.Version03 = c.Traits().Version03
	return c.admitted().Rehearse(ctx, claim, sent)
}

// Request implements follow.Agent. A request also ends when the client is closed.
func (c *conn) Request(ctx context.Context, r *wire.Request) (reply wire.Reply, _ machine.Stream, err error) {
	client := c.scope.client
	mayEnd := ctx.Done() != nil
	ctx, abort := context.WithCancelCause(ctx)
	s, end := new(stream), abort
	if binding.KindOf(r.Op) == attempt.Send && mayEnd {
		var answered func()
		var endAttempt context.CancelCauseFunc
		ctx, answered, endAttempt = binding.Outlast(ctx, client.timeouts.Grace)
		defer answered()
		end = func(cause error) { endAttempt(cause); abort(cause) }
	}
	s.abort, s.stop = end, context.AfterFunc(client.life, func() { end(ErrClosed) })
	err = c.do(ctx, r, func(ctx context.Context, b binding.Binding, e *binding.Endpoint) (err error) {
		if r.Op == wire.SendStreaming || r.Op == wire.Subscribe {
			reply.Event, s.Stream, err = b.Open(ctx, e, r)
		} else {
			reply, err = b.Call(ctx, e, r)
		}
		return err
	})
	if err != nil || s.Stream == nil {
		s.Abort()
		return reply, nil, err
	}
	return reply, s, nil
}

// stream is a binding's stream with the means to end its request.
type stream struct {
	binding.Stream
	abort context.CancelCauseFunc
	stop  func() bool
}

func (s *stream) Abort() {
	s.stop()
	s.abort(nil)
}

func (s *stream) Close(finished bool) {
	s.Stream.Close(finished)
	s.Abort()
}

type bindingCall func(context.Context, binding.Binding, *binding.Endpoint) error

func (c *conn) do(ctx context.Context, r *wire.Request, try bindingCall) error {
	selected, err := c.current(ctx)
	if err != nil {
		return binding.Unsent(err)
	}
	r.Tenant = selected.chosen.Tenant
	repeatable := func(err error) bool { return binding.KindOf(r.Op) != attempt.Send || wire.TurnedAway(err) }
	request := func(ctx context.Context) error {
		if err := ctx.Err(); err != nil {
			return binding.Unsent(context.Cause(ctx))
		}
		return c.negotiate(ctx, selected, r.Op, try)
	}
	err = c.refreshing(ctx, request, repeatable)
	if err == nil || !repeatable(err) || !selected.mayHaveMoved(err) {
		return err
	}
	newer, failed := c.admit(ctx, selected.card)
	if failed != nil || newer.unusable != nil || newer.chosen == selected.chosen ||
		newer.chosen.Tenant != r.Tenant || newer.policy != selected.policy {
		return err
	}
	selected = newer
	return c.refreshing(ctx, request, repeatable)
}

func (c *conn) step(kind observe.Kind) observe.Step {
	step := observe.Step{Kind: kind, Agent: origin.WithoutQuery(c.url)}
	if selected := c.selection.Load(); selected != nil {
		step.Name = selected.name
	}
	return step
}

func (c *conn) begin(ctx context.Context, kind observe.Kind) (context.Context, func(observe.Outcome)) {
	if observer := c.scope.client.config.Observer; observer != nil {
		return observer.Begin(ctx, c.step(kind))
	}
	return ctx, func(observe.Outcome) {}
}

func (c *conn) Count(ctx context.Context, kind observe.Kind) {
	if observer := c.scope.client.config.Observer; observer != nil {
		observer.Count(ctx, c.step(kind))
	}
}
