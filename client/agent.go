package client

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Agent is an agent whose card has been admitted. It fetches the card again as
// that ages, so it may be kept. It is safe for concurrent use.
type Agent struct {
	settings settings
	line     *line
	extended atomic.Pointer[extendedCard]
}

// with returns the agent as one call's options configure it.
func (a *Agent) with(options []CallOption) *Agent {
	if len(options) == 0 {
		return a
	}
	derived := &Agent{settings: a.settings, line: a.line}
	derived.settings.relink = false
	for _, option := range options {
		option(&derived.settings)
	}
	if derived.settings.relink {
		derived.line = &line{scope: a.line.scope, url: a.line.url, lineSettings: derived.settings.lineSettings, activated: a.line.activated}
		// Enough to know the agent by, until the first request links it anew.
		inherited := *a.line.link.Load()
		inherited.policy = new(trust.Policy)
		derived.line.link.Store(&inherited)
	}
	return derived
}

// URL returns the URL that the agent was asked for by.
func (a *Agent) URL() string { return a.line.url }

// Card returns the card that was last admitted.
func (a *Agent) Card() *trust.Card { return a.line.Admitted() }

// Interface returns the interface that calls use, with the version that the agent
// has been found to speak, or why none can be used.
func (a *Agent) Interface() (trust.Interface, error) {
	link := a.line.link.Load()
	if link.unusable != nil {
		return trust.Interface{}, link.unusable
	}
	chosen := link.chosen
	endpoint, _ := link.endpoints()
	chosen.Version = endpoint.Version
	return chosen, nil
}

// ActiveExtensions returns the extensions that the agent last confirmed. An
// agent may use one without confirming it.
func (a *Agent) ActiveExtensions() []string {
	if uris := a.line.activated.Load(); uris != nil {
		return slices.Clone(*uris)
	}
	return nil
}

// Run sends a message and follows its task to the end. Any outcome but a result
// that passed the gate is an error: a *trust.Error for a refusal, a
// *task.FailedError, an *InputRequired or an *AuthRequired. A message with a
// TaskID continues that task.
func (a *Agent) Run(ctx context.Context, message *a2a.Message, options ...CallOption) (*task.Completed, error) {
	return a.with(options).newTask(message).drive(ctx, plan{message: message, send: true, follow: true})
}

// Start sends a message, and returns as soon as the agent has taken it.
func (a *Agent) Start(ctx context.Context, message *a2a.Message, options ...CallOption) (*Task, error) {
	t := a.with(options).newTask(message)
	if err := t.Reply(ctx, message); err != nil {
		return nil, err
	}
	return t, nil
}

// Join returns a handle to a task that began elsewhere, and makes no request.
// Waiting on it subscribes, or polls.
func (a *Agent) Join(id a2a.TaskID, options ...CallOption) *Task {
	return a.with(options).follower(a.checkpoint(a2a.TaskInfo{TaskID: id}), false)
}

// glance is Join for one request. It saves no checkpoint, which would replace a
// fuller one.
func (a *Agent) glance(id a2a.TaskID) *Task {
	t := a.Join(id)
	t.follower.Save = nil
	return t
}

// Get reads a task once. A completed one passes the gate, and if it is refused
// the snapshot is failed and its Err says why. Get's own error is for a task
// that couldn't be read or judged.
func (a *Agent) Get(ctx context.Context, id a2a.TaskID, options ...CallOption) (task.Snapshot, error) {
	t := a.with(options).glance(id)
	return t.once(ctx, t.follower.Read)
}

// Cancel is [Task.Cancel] for a task that is known by its id.
func (a *Agent) Cancel(ctx context.Context, id a2a.TaskID, options ...CallOption) (task.Snapshot, error) {
	return a.with(options).glance(id).Cancel(ctx)
}

// Source is for this module's conformance checks, which must see single
// operations with no following and no gate. No other program can open it.
func (a *Agent) Source() opaque.Value[streaming.Source] { return opaque.Wrap[streaming.Source](a.line) }

// ready returns the link for a new operation, on a card inside its window.
func (a *Agent) ready(ctx context.Context) (*link, error) {
	link, err := a.line.admit(ctx, nil)
	if err != nil {
		return nil, err
	}
	if least := a.settings.require; least != "" && !link.card.Assurance().AtLeast(least) {
		return nil, tooLow(link.card.Provenance().Agent, link.card.Assurance(), least)
	}
	return link, link.unusable
}

func tooLow(agent string, level, least trust.Assurance) error {
	return &trust.Error{
		Code: trust.AssuranceTooLow, Agent: agent, Message: "the policy asks less of this agent than the call requires",
		Expected: fmt.Sprintf("%.40q", least), Found: string(level), Hint: `raise its "verify", or call another agent`,
	}
}

// call runs an operation that follows no task.
func (a *Agent) call(ctx context.Context, r *wire.Request) (wire.Reply, error) {
	if refusal := a.line.scope.client.ledger.Refusal(a.checkpoint(a2a.TaskInfo{TaskID: r.TaskID})); refusal != nil {
		return wire.Reply{}, refusal
	}
	if _, err := a.ready(ctx); err != nil {
		return wire.Reply{}, typed(err, r.TaskID)
	}
	reply, err := a.line.Call(ctx, r)
	return reply, typed(err, r.TaskID)
}

type extendedCard struct {
	public *trust.Card
	served []byte
}

// ExtendedCard returns the card that the agent shows to these credentials: the
// public one with more skills and descriptions, and never other keys or
// interfaces. Without options, it is fetched once for each public card.
func (a *Agent) ExtendedCard(ctx context.Context, options ...CallOption) (*a2a.AgentCard, error) {
	a = a.with(options)
	link, err := a.ready(ctx)
	if err != nil {
		return nil, typed(err, "")
	}
	cached := a.extended.Load()
	if cached == nil || cached.public != link.card {
		reply, err := a.call(ctx, &wire.Request{Op: wire.GetExtendedCard})
		if err != nil {
			return nil, err
		}
		cached = &extendedCard{public: link.card, served: reply.Card}
	}
	card, err := a.line.scope.client.resolver.Extended(ctx, link.lookup, link.card, cached.served)
	if err == nil {
		a.extended.Store(cached)
	}
	return card, err
}
