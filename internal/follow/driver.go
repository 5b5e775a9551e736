package follow

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/push"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Agent is what a task's actions are performed on.
type Agent interface {
	// Request makes one request. With an operation that streams, it returns at the first event.
	Request(context.Context, *wire.Request) (wire.Reply, machine.Stream, error)
	// Judge takes a claim through the gate.
	Judge(context.Context, gate.Claim, gate.Sent) (*gate.Result, error)
	// Rehearse takes a question through the preview of the agent's entry. It returns zero if there is none.
	Rehearse(context.Context, gate.Claim, gate.Sent) gate.Preview
	// Refuse logs a refusal that was reached without the gate.
	Refuse(context.Context, *trust.Error)
	// Traits returns what the card that was last admitted says of the agent.
	Traits() machine.Traits
	// RefreshCard begins to fetch the card again.
	RefreshCard(context.Context)
	// Count tells telemetry of a step.
	Count(context.Context, observe.Kind)
}

// Config is what a driver works with.
type Config struct {
	machine.Config
	Agent  Agent
	Ledger *Ledger
	Retry  *attempt.Policy
	// Receiver is set where Push is, and Save where Saves is.
	Receiver *push.Hub
	Save     func(context.Context, streaming.Checkpoint) error
	// OwnRequests says that Save keeps the list of what was sent, so the ledger's isn't taken.
	OwnRequests bool
}

func (c *Config) sync(s machine.Sync) machine.Observation {
	if len(s.Previewed) > 0 {
		c.Ledger.previews().sync(s)
	}
	seen := c.Ledger.sync(s)
	if c.OwnRequests {
		seen.Known = nil
	}
	return seen
}

// Driver is one task's handle. It is safe for concurrent use.
type Driver struct {
	config *Config
	wake   chan struct{} // cuts a sleep short

	mu      sync.Mutex // held for a step, and never through an action
	machine *machine.Machine
	audience

	saving  sync.Mutex
	stored  int // the revision that was last saved
	judging sync.Mutex
	// The verdict is kept, so that calls that meet at the gate pass it once.
	result  *gate.Result
	refusal error
}

// New returns the driver of the task that from describes. It makes no request.
func New(config *Config, from streaming.Checkpoint) *Driver {
	from.Requests = slices.Clone(from.Requests)
	m := machine.New(&config.Config, from)
	if from.TaskID != "" {
		m.Learn(config.sync(machine.Sync{Checkpoint: m.Checkpoint(), Changed: true, Outcome: m.Err()}), false)
	}
	return &Driver{config: config, machine: m, wake: make(chan struct{}, 1)}
}

var errBusy = errors.New("the task is being followed: reply once Wait or Events has returned")

// Send is [machine.Send].
func (d *Driver) Send(ctx context.Context, r *wire.Request, s machine.Sending) error {
	d.mu.Lock()
	if d.busy || len(d.readers) > 0 {
		d.mu.Unlock()
		return errBusy
	}
	d.busy = true
	d.mu.Unlock()
	defer d.release()
	if hub := d.config.Receiver; hub != nil {
		r.Push = hub.Config(d.Peek().PushID)
		s.PushID = r.Push.ID
	}
	return d.Once(ctx, machine.Send(r, s))
}

// Once runs a call of one request, such as [machine.Read], beside any other.
func (d *Driver) Once(ctx context.Context, call *machine.Call) error {
	return d.run(ctx, call, machine.Observation{}).(machine.Return).Err
}

// Lister takes the tasks of a listing through one machine, one after another.
type Lister struct {
	Config  *Config
	driver  Driver
	machine machine.Machine
	call    machine.Call
}

// Take returns what a listing's copy of the task that from describes amounts to. See [machine.Listed].
func (l *Lister) Take(ctx context.Context, from streaming.Checkpoint, copied *a2a.Task, hasArtifacts bool) (task.Snapshot, error) {
	l.machine.Reset(&l.Config.Config, from)
	l.driver, l.call = Driver{config: l.Config, machine: &l.machine}, *machine.Listed(copied, hasArtifacts)
	err := l.driver.Once(ctx, &l.call)
	return l.machine.Snapshot(), err
}

// run takes a call on from what came of its last action, up to a Return or an Emit.
func (d *Driver) run(ctx context.Context, call *machine.Call, seen machine.Observation) machine.Action {
	var action machine.Action
	var at machine.Moment
	for {
		if _, instant := action.(machine.Sync); !instant {
			at = machine.Moment{Now: time.Now(), Stopped: ctx.Err(), Traits: d.config.Agent.Traits()}
		}
		d.mu.Lock()
		action = d.machine.Step(call, at, seen)
		stream := d.machine.OpenStream()
		d.notify()
		d.mu.Unlock()
		if update, ok := seen.Event.(*a2a.TaskArtifactUpdateEvent); ok && !d.config.Chunks {
			wire.Recycle(update)
		}
		switch action.(type) {
		case machine.Return, machine.Emit:
			return action
		case machine.ReadEvent: // not in perform, whose large frame an idle stream's stack would hold
			seen = machine.Observation{}
			seen.Event, seen.Err = stream.Next()
		default:
			seen = d.perform(ctx, action)
		}
		if seen.Err != nil {
			request, _ := action.(machine.Request)
			seen.Backoff = d.config.Retry.Backoff(request.Repeat, seen.Err)
		}
	}
}

func (d *Driver) perform(ctx context.Context, action machine.Action) (seen machine.Observation) {
	switch a := action.(type) {
	case machine.Request:
		if a.Repeat > 0 {
			d.config.Retry.Spend(ctx) // if ctx ends meanwhile, the request says so
			d.config.Agent.Count(ctx, observe.Repeat)
		}
		if a.Timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, a.Timeout)
			defer cancel()
		}
		var reply wire.Reply
		reply, seen.Stream, seen.Err = d.config.Agent.Request(ctx, a.Request)
		seen.Event, seen.Tasks, seen.NextPageToken = reply.Event, reply.Tasks, reply.NextPageToken
	case machine.RefreshCard:
		d.config.Agent.RefreshCard(ctx)
	case machine.CloseStream:
		if a.Stream.Close(a.Finished); a.Broken {
			d.config.Agent.Count(ctx, observe.Resume)
		}
	case machine.Interrupt:
		d.Close()
		d.Wake()
	case machine.Sleep:
		sleep(ctx, a.Least, nil)
		sleep(ctx, a.Most-rand.N(a.Most/4+1)-a.Least, d.wake)
	case machine.Sync:
		return d.config.sync(a)
	case machine.Save:
		seen.Err = d.save(ctx, a)
	case machine.Judge:
		if a.Claim.Question != "" {
			return d.judgeQuestion(ctx, a)
		}
		return d.judge(ctx, a)
	case machine.Rehearse:
		d.rehearse(ctx, machine.Judge(a))
	case machine.Audit:
		d.config.Agent.Refuse(ctx, a.Refusal)
	}
	return seen
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-wake:
		case <-ctx.Done():
		}
	}
}

const saveTimeout = 30 * time.Second

func (d *Driver) save(ctx context.Context, a machine.Save) error {
	d.saving.Lock()
	defer d.saving.Unlock()
	if a.Revision <= d.stored {
		return nil
	}
	// A context that ends as the task's id arrives must not cost the record of it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	err := d.config.Save(ctx, own(a.Checkpoint))
	if err == nil {
		d.stored = a.Revision
	}
	return err
}

func own(shared *streaming.Checkpoint) streaming.Checkpoint {
	c := *shared
	if c.Requests, c.Asked, c.Before = slices.Clone(c.Requests), slices.Clone(c.Asked), slices.Clone(c.Before); c.Ended != nil {
		c.Ended = new(*c.Ended)
	}
	return c
}

func (d *Driver) judge(ctx context.Context, a machine.Judge) (seen machine.Observation) {
	d.judging.Lock()
	defer d.judging.Unlock()
	if d.result != nil || d.refusal != nil {
		return machine.Observation{Result: d.result, Err: d.refusal}
	}
	sent := expected(a)
	if a.Previews {
		sent.Previewed = d.previewed(a)
	}
	seen.Result, seen.Err = d.config.Agent.Judge(ctx, a.Claim, sent)
	if !errors.Is(seen.Err, trust.ErrNoVerdict) {
		d.result, d.refusal = seen.Result, seen.Err
	}
	return seen
}

func (d *Driver) judgeQuestion(ctx context.Context, a machine.Judge) (seen machine.Observation) {
	result, err := d.config.Agent.Judge(ctx, a.Claim, expected(a))
	if err != nil || result.Grounds().Seal == nil {
		return machine.Observation{Err: err}
	}
	seen.RequestsUnknown = result.Grounds().RequestsUnknown
	if seen.Age, seen.Event = machine.Current, result.Message(); result.Grounds().OldQuestion {
		seen.Age = machine.Old
	}
	return seen
}

// expected is what the gate must find in the seal.
func expected(a machine.Judge) gate.Sent {
	c := a.Checkpoint
	s := gate.Sent{Tenant: c.Tenant, First: c.FirstSent, Joined: c.Joined, Require: check.Level(c.Assurance)}
	s.TaskID, s.ContextID = a.Named.TaskID, a.Named.ContextID
	s.Requests = make([]gate.Request, 0, len(c.Requests))
	held := map[string]*a2a.Message{}
	if a.Claim.Question == "" { // only a result has a receipt
		for _, m := range a.Messages {
			held[m.ID] = m
		}
	}
	for _, r := range c.Requests {
		s.Requests = append(s.Requests, gate.Request{Digest: r.Digest, Uncertain: r.Uncertain, Message: held[r.MessageID]})
	}
	all := s.Requests
	for i, r := range all {
		if r.Digest == "" { // sent before the policy asked for seals
			s.Requests, s.Joined = all[i+1:], true
		}
	}
	return s
}

// Wake cuts short any wait before the next request.
func (d *Driver) Wake() { signal(d.wake) }

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// Close ends any open stream. The task goes on, and may be followed again.
func (d *Driver) Close() {
	if stream := ask(d, (*machine.Machine).OpenStream); stream != nil {
		stream.Abort()
	}
}

func ask[T any](d *Driver, question func(*machine.Machine) T) T {
	d.mu.Lock()
	defer d.mu.Unlock()
	return question(d.machine)
}

// Status returns the task less its artifacts.
func (d *Driver) Status() task.Snapshot { return ask(d, (*machine.Machine).Status) }

// State returns the task's state.
func (d *Driver) State() task.State { return ask(d, (*machine.Machine).State) }

// ID returns the task's id, once it is known.
func (d *Driver) ID() a2a.TaskID { return ask(d, (*machine.Machine).ID) }

// Snapshot returns the task as it stands.
func (d *Driver) Snapshot() task.Snapshot { return ask(d, (*machine.Machine).Snapshot) }

// Unsent reports whether there is no task yet, and no message that may have begun one.
func (d *Driver) Unsent() bool { return ask(d, (*machine.Machine).Unsent) }

// Peek is [Driver.Checkpoint] for a caller that changes nothing in it.
func (d *Driver) Peek() *streaming.Checkpoint { return ask(d, (*machine.Machine).Checkpoint) }

// Checkpoint returns the task's checkpoint as it stands.
func (d *Driver) Checkpoint() streaming.Checkpoint { return own(d.Peek()) }
