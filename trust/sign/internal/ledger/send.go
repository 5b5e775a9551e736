package ledger

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/log"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
)

// Events is an answer: one event, or a stream of them, up to any error.
type Events = iter.Seq2[a2a.Event, error]

// Turn is a message as it arrived.
type Turn struct {
	Key     Key
	Request string       // its digest, or "" if it has none
	Task    a2a.TaskInfo // as the message names it
	Tenant  string
	Caller  string // where the agent knows who that is

	// The rest is for a ledger that keeps runs.
	Mark Mark
	// ChosenID says that its id isn't random, so that another message may have it.
	ChosenID bool
	// Unwatched says that the questions which follow it won't be given to [Ledger.Asked].
	Unwatched bool
	// Streams says that its answer is a stream.
	Streams bool
	// History and Result are what the first event has of each. Agent.Run sets them before it yields that.
	History History
	Result  *Result
	// MayBeEarlier, set with them, says that its task's date in that event isn't that of a new one.
	MayBeEarlier bool

	// These are set before the first event is yielded. Opened says that it is of a task that no one has seen before,
	// and Moved that it goes on with the named task under another id. Sealed says that Result has been.
	Opened, Moved, Sealed bool
	// Doubt is why nothing in the answer may be sealed.
	Doubt Doubt
	// Repeated says that the message had run before, and doesn't now.
	Repeated bool

	first *run // of its task, where that is known
}

// Reread says that what follows is a later read of the task, which may by then be another with its ids.
func (t *Turn) Reread() { t.Opened, t.first = false, nil }

// Agent is what a message is sent to. Each of its calls carries the caller's credentials.
type Agent struct {
	// Run runs the message. It must go on to its first event even if the caller leaves.
	Run Events
	// TurnedAway reports whether an error in place of that event proves that nothing ran.
	TurnedAway func(error) bool
	Read       func(a2a.TaskID) (*a2a.Task, error)
	// Inspect reads a task for its ids, its history and any question. Only a ledger that keeps runs calls it.
	Inspect func(a2a.TaskID) (_ a2a.TaskInfo, _ History, _ Question, _ error)
	// Subscribe is nil for a send that doesn't stream.
	Subscribe func(a2a.TaskID) Events
	// Authenticate is asked before a direct reply is given again. It is nil where that has been done.
	Authenticate func() error
}

// Send runs a message, or answers it as a repeat. An event is recorded before it is
// yielded. The context is the caller's, and bounds the wait for an earlier attempt.
func (l *Ledger) Send(ctx context.Context, turn *Turn, agent Agent) Events {
	return func(yield func(a2a.Event, error) bool) {
		a := l.newAttempt(turn)
		var key string
		if a.Key != "" {
			key = a.claim
		}
		release, err := a.hold(ctx, key)
		if err != nil {
			yield(nil, err)
			return
		}
		release = sync.OnceFunc(release)
		defer release()
		switch earlier, err := a.begin(ctx, agent); {
		case err != nil:
			yield(nil, err)
		case earlier == nil:
			a.run(ctx, agent, release, yield)
		default:
			release()
			turn.Repeated = true
			a.repeat(ctx, earlier, agent, yield)
		}
	}
}

func (a *attempt) run(ctx context.Context, agent Agent, release func(), yield func(a2a.Event, error) bool) {
	a.keepAlive(ctx)
	settled := false
	settle := func(answer a2a.Event, turnedAway bool) error {
		if settled {
			return nil
		}
		settled = true
		a.renewer.stop()
		defer release()
		return a.settle(ctx, answer, turnedAway)
	}
	defer func() { _ = settle(nil, false) }() // after no event, or a panic; that fate is never an error
	for event, err := range agent.Run {
		if err != nil {
			event = nil
		}
		if failure := settle(event, err != nil && agent.TurnedAway(err)); failure != nil {
			event, err = nil, failure
		}
		if !yield(event, err) || err != nil {
			return
		}
	}
}

func (a *attempt) repeat(ctx context.Context, earlier *keyRecord, agent Agent, yield func(a2a.Event, error) bool) {
	if earlier.Reply != nil {
		yield(a.keptReply(ctx, earlier.Reply, agent))
		return
	}
	task, err := agent.readRepeated(earlier.Task)
	if err != nil || agent.Subscribe == nil || endsTurn(task) {
		yield(task, err)
		return
	}
	begun := false
	for event, err := range agent.Subscribe(earlier.Task) {
		if err != nil && !begun { // as when the task has ended since it was read
			break
		}
		if _, opens := event.(*a2a.Task); !begun && !opens && !yield(task, nil) {
			return
		}
		if begun = true; !yield(event, err) || err != nil || endsTurn(event) {
			return
		}
	}
	if !begun {
		yield(agent.readRepeated(earlier.Task))
	}
}

func (a *attempt) keptReply(ctx context.Context, kept []byte, agent Agent) (a2a.Event, error) {
	if agent.Authenticate != nil {
		if err := agent.Authenticate(); err != nil {
			return nil, err
		}
	}
	reply, err := a.Key.decrypt(kept)
	if err != nil {
		log.Error(ctx, "a kept reply can't be read", err)
		return nil, profile.KeyUnknown.Answer()
	}
	return reply, nil
}

// readRepeated doesn't pass on "no such task", which would say that the message never ran.
func (g Agent) readRepeated(id a2a.TaskID) (a2a.Event, error) {
	task, err := g.Read(id)
	if errors.Is(err, a2a.ErrTaskNotFound) {
		err = profile.KeyUnknown.Answer()
	}
	if err != nil {
		return nil, err
	}
	return task, nil
}

// StatusOf returns an event's status, or the zero value if it has none.
func StatusOf(event a2a.Event) a2a.TaskStatus {
	return *cmp.Or(wire.StatusOf(event), &a2a.TaskStatus{})
}

// IsQuestion reports whether a status waits for the caller.
func IsQuestion(status a2a.TaskStatus) bool {
	return status.State == a2a.TaskStateInputRequired || status.State == a2a.TaskStateAuthRequired
}

// endsTurn is false for auth-required, which an agent may resolve by itself.
func endsTurn(event a2a.Event) bool {
	state := StatusOf(event).State
	return state.Terminal() || state == a2a.TaskStateInputRequired
}

// NeverStarted reports whether the text of an internal error is a2a-go's for a message
// that it gave to no executor, as when the task is busy. It exports no value for those.
func NeverStarted(text string) bool {
	return slices.ContainsFunc(
		[]string{"task execution is already in progress", "create execution failure: ", "executor setup failed: "},
		func(opening string) bool { return strings.HasPrefix(text, opening) })
}
