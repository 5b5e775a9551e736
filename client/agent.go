package client

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/follow"
	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Agent is an agent that is called only under an admitted card. It fetches the card again as
// that ages, so it may be kept. It is safe for concurrent use.
type Agent struct {
	forConformance
	settings settings
	conn     *conn
	extended atomic.Pointer[extendedCard]
}

// forConformance lets this module's checks of a vendor's agent make single
// requests, with no following. No other program can open it.
type forConformance = opaque.Value[probed]

type probed interface {
	follow.Agent
	CheckCRLs() error
}

// with returns the agent as one call's options configure it.
func (a *Agent) with(options []CallOption) *Agent {
	if len(options) == 0 {
		return a
	}
	derived := &Agent{settings: a.settings, conn: a.conn}
	derived.settings.reconnect = false
	for _, option := range options {
		option(&derived.settings)
	}
	if derived.settings.reconnect {
		derived.conn = &conn{scope: a.conn.scope, url: a.conn.url, connSettings: derived.settings.connSettings, activated: a.conn.activated}
		// Enough to know the agent by, until the first request selects anew.
		inherited := *a.conn.selection.Load()
		inherited.policy = new(trust.Policy)
		derived.conn.selection.Store(&inherited)
	}
	return derived
}

// URL returns the URL that the agent was asked for by, or that its name stood for then.
func (a *Agent) URL() string { return a.conn.url }

// Card returns the card that was last admitted. For a [Lazy] handle it is nil,
// and holds nothing, until a call or [Choose] has admitted one.
func (a *Agent) Card() *trust.Card {
	if card := a.conn.admitted(); card != nil {
		return card.Card
	}
	return nil
}

// Interface returns the interface that calls use, with the version that the agent
// has been found to speak, or why none can be used.
func (a *Agent) Interface() (trust.Interface, error) {
	selected := a.conn.selection.Load()
	if selected.unusable != nil {
		return trust.Interface{}, selected.unusable
	}
	chosen := selected.chosen
	endpoint, _ := selected.endpoints()
	chosen.Version = endpoint.Version
	return chosen, nil
}

// ActiveExtensions returns the extensions that the agent last confirmed. An
// agent may use one without confirming it.
func (a *Agent) ActiveExtensions() []string {
	if uris := a.conn.activated.Load(); uris != nil {
		return slices.Clone(*uris)
	}
	return nil
}

// Run sends a message and follows its task to the end. Any outcome but a result
// that passed the gate is an error: a *trust.Error for a refusal, a
// *task.FailedError, an *InputRequired or an *AuthRequired. A message with a
// TaskID continues that task.
func (a *Agent) Run(ctx context.Context, message *a2a.Message, options ...CallOption) (*task.Completed, error) {
	a = a.with(options)
	if err := a.admitToBegin(ctx, message); err != nil {
		return nil, err
	}
	return a.begin(message).drive(ctx, plan{message: message, send: true, follow: true})
}

// Start sends a message, and returns as soon as the agent has taken it.
func (a *Agent) Start(ctx context.Context, message *a2a.Message, options ...CallOption) (*Task, error) {
	a = a.with(options)
	if err := a.admitToBegin(ctx, message); err != nil {
		return nil, err
	}
	t := a.begin(message)
	if err := t.Reply(ctx, message); err != nil {
		return nil, err
	}
	return t, nil
}

// admitToBegin gives a [Lazy] handle its first card, from which a new task takes its tenant and its session.
func (a *Agent) admitToBegin(ctx context.Context, message *a2a.Message) error {
	if a.conn.admitted() != nil {
		return nil
	}
	if id := taskOf(message).TaskID; id != "" || a.settings.job != nil { // the work may have begun
		_, err := a.conn.admit(ctx, nil)
		return typed(err, id)
	}
	err := a.throttle().admit(false)
	if err == nil {
		if _, err = a.conn.admit(ctx, nil); err == nil {
			return nil
		}
		a.throttle().record(err)
	}
	return notStarted{typed(err, "")}
}

// Join returns a handle to a task that began elsewhere, and makes no request.
// Waiting on it subscribes, or polls.
func (a *Agent) Join(id a2a.TaskID, options ...CallOption) *Task {
	return a.with(options).handle(a.checkpoint(a2a.TaskInfo{TaskID: id}), false)
}

// joinUnsaved is Join for one request. It saves no checkpoint, which could replace a fuller one.
func (a *Agent) joinUnsaved(id a2a.TaskID, options []CallOption) *Task {
	return a.Join(id, append(slices.Clip(options), OnCheckpoint(nil))...)
}

// Get reads a task once. A completed one passes the gate, and if it is refused
// the snapshot is failed and its Err says why. Get's own error is for a task
// that couldn't be read or judged.
func (a *Agent) Get(ctx context.Context, id a2a.TaskID, options ...CallOption) (task.Snapshot, error) {
	return a.joinUnsaved(id, options).Get(ctx)
}

// Cancel is [Task.Cancel] for a task that is known by its id.
func (a *Agent) Cancel(ctx context.Context, id a2a.TaskID, options ...CallOption) (task.Snapshot, error) {
	return a.joinUnsaved(id, options).Cancel(ctx)
}

// ready returns the selection for a new operation, on a card inside its window.
func (a *Agent) ready(ctx context.Context) (*selection, error) {
	selected, err := a.conn.admit(ctx, nil)
	if err != nil {
		return nil, err
	}
	if least := a.settings.require; least != "" && !selected.card.Assurance().AtLeast(least) {
		return nil, tooLow(selected.card.Provenance().Agent, selected.card.Assurance(), least)
	}
	return selected, selected.unusable
}

func tooLow(agent string, level, least trust.Assurance) error {
	return &trust.Error{
		Code: trust.AssuranceTooLow, Agent: agent, Message: "the policy asks less of this agent than the call requires",
		Expected: fmt.Sprintf("%.40q", least), Found: string(level), Hint: `raise its "verify", or call another agent`,
	}
}

// call runs an operation that follows no task.
func (a *Agent) call(ctx context.Context, r *wire.Request) (wire.Reply, error) {
	if refusal := a.conn.scope.client.ledger.Refusal(a.checkpoint(a2a.TaskInfo{TaskID: r.TaskID})); refusal != nil {
		return wire.Reply{}, refusal
	}
	if _, err := a.ready(ctx); err != nil {
		return wire.Reply{}, typed(err, r.TaskID)
	}
	about := a2a.TaskInfo{TaskID: r.TaskID}
	if r.List != nil {
		about.ContextID = r.List.ContextID
	}
	reply, _, err := a.conn.conversation(about, false).Request(ctx, r)
	return reply, typed(err, r.TaskID)
}

type extendedCard struct {
	public *resolver.Card
	served []byte
}

// ExtendedCard returns the card that the agent shows to these credentials: the
// public one with more skills and descriptions, and never other keys or
// interfaces. Without options, it is fetched once for each public card.
func (a *Agent) ExtendedCard(ctx context.Context, options ...CallOption) (*a2a.AgentCard, error) {
	a = a.with(options)
	selected, err := a.ready(ctx)
	if err != nil {
		return nil, typed(err, "")
	}
	cached := a.extended.Load()
	if cached == nil || cached.public != selected.card {
		reply, err := a.call(ctx, &wire.Request{Op: wire.GetExtendedCard})
		if err != nil {
			return nil, err
		}
		cached = &extendedCard{public: selected.card, served: reply.Card}
	}
	card, err := a.conn.scope.client.resolver.Extended(ctx, selected.lookup, selected.card, cached.served)
	if err == nil {
		a.extended.Store(cached)
	}
	return card, err
}
