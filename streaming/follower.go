package streaming

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Source is an agent, as package client presents it to a Follower.
type Source interface {
	Call(context.Context, *wire.Request) (wire.Reply, error)
	Open(context.Context, *wire.Request) (a2a.Event, binding.Stream, error)
	// Card is a trust.CardFunc, and Admitted returns what it last returned.
	Card(ctx context.Context, outdated *trust.Card) (*trust.Card, error)
	Admitted() *trust.Card
	Begin(context.Context, observe.Kind) (context.Context, func(observe.Outcome))
	Count(context.Context, observe.Kind)
}

// Config is how one task is followed.
type Config struct {
	Source   Source
	Ledger   *Ledger
	Retry    *retry.Policy
	Timeouts binding.Timeouts
	MaxBytes int64
	Now      func() time.Time

	// Stream allows streams, where the card does. Block has a send that doesn't
	// stream wait for its answer.
	Stream, Block bool
	// MaxPoll is the longest wait between reads.
	MaxPoll       time.Duration
	Receiver      *Receiver
	HistoryLength *int
	// Chunks adds UnverifiedChunk and Reset to the events.
	Chunks bool
	// Save, unless nil, gets the checkpoint before each send and when it changes.
	Save func(context.Context, Checkpoint) error
}

// Follower is one task's connection to its agent.
type Follower struct {
	Config
	machine *task.Machine
	turn    chan struct{} // held by whoever sends or follows
	wake    chan struct{} // a cue to stop waiting and look

	mu       sync.Mutex
	record   Checkpoint
	messages []*a2a.Message     // those sent from this process, for a receipt
	whole    bool               // nothing can be missing from what the machine holds
	abort    context.CancelFunc // ends the open stream

	gaps     atomic.Bool                 // some event may have been missed, on any turn
	lastSaid atomic.Pointer[a2a.Message] // by the agent, on this turn

	naming atomic.Bool // the first message is on its way, and the task has no id yet

	saving sync.Mutex
	saved  *Checkpoint

	// The rest belongs to the holder of turn.
	stream   binding.Stream
	position position
	display  display
}

// New returns a follower of the task that from describes: one not yet sent, one
// that began elsewhere, or one that an earlier process followed.
func New(c Config, from Checkpoint) *Follower {
	if from.Requests = slices.Clone(from.Requests); len(from.Requests) == 0 {
		from = c.Ledger.Complete(from)
	} else {
		c.Ledger.record(from)
	}
	f := &Follower{
		Config: c, record: from, whole: from.TaskID == "",
		machine: task.NewMachine(a2a.TaskInfo{TaskID: from.TaskID, ContextID: from.ContextID}, c.MaxBytes),
		turn:    make(chan struct{}, 1), wake: make(chan struct{}, 1),
	}
	if from.Ended != nil {
		f.machine.End(from.Ended.err(from))
		f.Ledger.end(from, f.Status().Err(), f.Now())
	}
	f.recallRefusal()
	return f
}

// Status returns the task less its artifacts.
func (f *Follower) Status() task.Snapshot { return f.machine.Status() }

// State returns the task's state.
func (f *Follower) State() task.State { return f.machine.State() }

// ID returns the task's id, once it is known.
func (f *Follower) ID() a2a.TaskID { return f.machine.ID() }

// Unsent reports whether there is no task yet, and no message that may have begun one.
func (f *Follower) Unsent() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.record.Requests) == 0 && f.record.TaskID == ""
}

// Snapshot returns the task as it stands, with no request.
func (f *Follower) Snapshot() task.Snapshot { return f.machine.Snapshot() }

func (f *Follower) setWhole(whole bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.whole = whole
}

// signs goes by the task's own level too, since a policy that is lowered may be restored.
func (f *Follower) signs() bool {
	return f.Source.Admitted().Assurance() == trust.VerifyArtifacts || f.known().Assurance == trust.VerifyArtifacts
}

// known returns the record with the task's id, for reading only.
func (f *Follower) known() Checkpoint {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.record
	c.TaskID = f.machine.ID()
	return c
}

// Refused reports whether the task is known to have been refused.
func (f *Follower) Refused() bool { return f.Ledger.Refusal(f.known()) != nil }

// SetAssurance sets the least that a task not yet sent may be judged at.
func (f *Follower) SetAssurance(least trust.Assurance) {
	f.update(func(c *Checkpoint) { c.Assurance = least })
}

// refuseForeign makes a signing agent's word about another task a refusal, as
// the gate would have.
func (f *Follower) refuseForeign(ctx context.Context, err error) error {
	if !errors.Is(err, task.ErrForeignEvent) || !f.signs() {
		return err
	}
	card := f.Source.Admitted()
	refusal := &trust.Error{Code: trust.BindingMismatch, Agent: card.Provenance().Agent, TaskID: f.machine.ID(), Err: err}
	card.Refuse(ctx, refusal)
	f.machine.End(refusal)
	return nil
}

// recall gives the task any end that this client has already seen it meet.
func (f *Follower) recall() {
	if outcome := f.Ledger.ended(f.known()); outcome != nil {
		f.machine.End(outcome)
	}
}

// recallRefusal is recall for a read, which may still show a task that its agent ended.
func (f *Follower) recallRefusal() {
	if refusal := f.Ledger.Refusal(f.known()); refusal != nil {
		f.machine.End(refusal)
	}
}

func (f *Follower) judge(ctx context.Context) error {
	if f.recall(); f.machine.State() == task.StateUnjudged {
		gateCtx, end := f.Source.Begin(ctx, observe.Gate)
		err := f.machine.Judge(gateCtx, f.Source.Card, f.sent())
		end(f.Outcome(err))
		if err != nil {
			return errors.Join(err, f.save(ctx))
		}
	}
	return f.settle(ctx)
}

// settle records the task's state for whoever asks next.
func (f *Follower) settle(ctx context.Context) error {
	if f.recall(); f.machine.State() >= task.StateFailed {
		f.Ledger.end(f.known(), f.Status().Err(), f.Now())
	}
	return f.save(ctx)
}

// Outcome describes the task for telemetry, after a step that met err.
func (f *Follower) Outcome(err error) observe.Outcome {
	s := f.Status()
	if err == nil {
		err = s.Err()
	}
	return observe.Outcome{TaskID: s.ID(), ContextID: s.ContextID(), State: s.State().String(), Assurance: string(s.Result().Evidence().Assurance), Err: err}
}

// interrupt has whoever follows the task notice that it has ended.
func (f *Follower) interrupt() {
	if f.machine.State() >= task.StateUnjudged {
		f.Close()
		cue(f.wake)
	}
}

func cue(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Close ends any open stream. The task goes on, and may be followed again.
func (f *Follower) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.abort != nil {
		f.abort()
	}
}
