package proxy

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/log"

	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// delivery is a send on its way through the ledger, which knows an item only by its event.
type delivery struct {
	*call
	sealing *sealing
	// last is the item that the ledger was last given, and read the last task that it asked for.
	last, read  *item
	forwardedAt time.Time
}

// send forwards a message unless it is a repeat, and passes on the answer.
func (c *call) send(out *outgoing) error {
	d := &delivery{call: c, sealing: c.newSealing(c.TaskID)}
	if c.Op.Streams() {
		c.ownContext()
	}
	answered := false
	for event, err := range c.ledger.Send(log.AttachLogger(c.in.Context(), c.config.Logger), c.turn, d.agent(out)) {
		var it *item
		if err == nil {
			it, err = d.itemOf(event)
		}
		if err == nil && !answered {
			answered = true
			it, err = d.begin(it)
		} else if err == nil {
			it, err = d.claimFailure(it)
		}
		if err == nil {
			err = c.deliver(d.sealing, it)
		}
		if err != nil {
			return err
		}
	}
	if c.Op.Streams() {
		c.openStream()
		c.flush()
	}
	return nil
}

// agent is the upstream as the ledger asks it, with the caller's own credentials. Only the message outlives its caller.
func (d *delivery) agent(out *outgoing) ledger.Agent {
	agent := ledger.Agent{
		Run:          d.events(d.run(out)),
		TurnedAway:   turnedAway,
		Authenticate: func() error { return d.authenticate(d.attended()) },
		Inspect:      d.inspect,
		Read: func(id a2a.TaskID) (_ *a2a.Task, err error) {
			if d.read, err = d.readTask(d.attended(), id, false); err != nil {
				return nil, err
			}
			if d.TaskID == "" && d.marks(d.read).Lacks(d.turn.Mark) { // the agent has given its id to another
				return nil, a2a.ErrTaskNotFound
			}
			return d.read.Event.(*a2a.Task), nil
		},
	}
	if d.Op == wire.SendStreaming {
		agent.Subscribe = func(id a2a.TaskID) ledger.Events {
			if d.face.old {
				return d.events(d.watch(d.attended(), id))
			}
			subscription, _ := d.written(wire.Request{Op: wire.Subscribe, TaskID: id}) // it holds only strings
			return d.events(d.stream(d.attended(), subscription))
		}
	}
	return agent
}

// attended is the context for answering a repeat.
func (d *delivery) attended() context.Context {
	d.endWithCaller()
	return d.ctx
}

// run forwards the message, and shows the ledger what it needs of the first event.
func (d *delivery) run(out *outgoing) items {
	answer := func(yield func(*item, error) bool) { yield(d.one(d.ctx, out)) }
	if d.Op == wire.SendStreaming {
		answer = d.opening(d.stream(d.ctx, out))
	}
	return func(yield func(*item, error) bool) {
		first := true
		d.forwardedAt = time.Now()
		for it, err := range answer {
			if first && err == nil {
				d.show(it)
			}
			if first = false; !yield(it, err) {
				return
			}
		}
	}
}

func (d *delivery) show(first *item) {
	_, direct := first.Event.(*a2a.Message)
	if direct {
		// The ledger keeps a direct reply, if it can be read.
		_ = d.decode(first, d.decoder(d.spoken, false), true, func(whole a2a.Event) error { first.Event = whole; return nil })
	}
	first.wholeHistory = d.Op == wire.Send && (!d.face.old || first.HasArtifacts)
	d.turn.History = d.marks(first)
	if d.turn.MayBeEarlier = !direct && len(d.turn.History) == 0 && d.mayBeEarlier(first); d.TaskID == "" {
		d.turn.Result = d.sealing.opening(first)
	}
}

func (d *delivery) events(answer items) ledger.Events {
	return func(yield func(a2a.Event, error) bool) {
		for it, err := range answer {
			var event a2a.Event
			if d.last = it; err == nil {
				event = it.Event
			}
			if !yield(event, err) {
				return
			}
		}
	}
}

func (d *delivery) itemOf(event a2a.Event) (*item, error) {
	for _, it := range []*item{d.last, d.read} {
		if it != nil && it.Event == event {
			return it, nil
		}
	}
	kept, err := d.write(event, nil) // a direct reply, given again
	if err == nil {
		kept.Event = event
	}
	return kept, err
}

// begin takes the first event of the answer, once the ledger has it, and returns the one to serve.
func (d *delivery) begin(first *item) (*item, error) {
	if d.Op.Streams() || !d.turn.Sealed { // there may be more to ask the upstream
		d.endWithCaller()
	}
	if d.turn.Repeated {
		d.metrics.repeats.Inc()
	}
	if d.turn.Moved { // a seal must name the task that the caller did
		d.successor = first.Event.TaskInfo().TaskID
		var err error
		if first, err = d.translate(first, d.spoken); err != nil {
			return nil, err
		}
	}
	state := ledger.StatusOf(first.Event).State
	atWork := state == a2a.TaskStateSubmitted || state == a2a.TaskStateWorking
	if !atWork || d.Op != wire.Send || d.ReturnImmediately || !d.face.old || d.spoken.old {
		return first, nil
	}
	// In 1.0 a send waits, and some 0.3 servers never do. If a read fails, the caller still learns the task's id.
	for it, err := range d.watch(d.ctx, first.Event.TaskInfo().TaskID) {
		if err != nil {
			break
		}
		d.turn.Reread()
		if first = it; ledger.IsQuestion(ledger.StatusOf(it.Event)) {
			break
		}
	}
	d.sealing = d.newSealing(d.TaskID)
	return first, nil
}

// claimFailure gives the task's id to a failure under another, as some SDKs report a crash. A caller that
// verifies would refuse that event, and never learn the reason.
func (d *delivery) claimFailure(it *item) (_ *item, err error) {
	id := d.sealing.task.TaskID
	if ledger.StatusOf(it.Event).State != a2a.TaskStateFailed || it.Event.TaskInfo().TaskID == id || !d.verifies(d.turn.Key) {
		return it, nil
	}
	err = d.decode(it, d.decoder(d.spoken, false), false, func(event a2a.Event) (err error) {
		it, err = d.write(&a2a.TaskStatusUpdateEvent{TaskID: id, ContextID: d.sealing.task.ContextID, Status: ledger.StatusOf(event)}, nil)
		return err
	})
	return it, err
}

// authenticate has the upstream judge the caller's credentials without running
// anything, by asking for a task that doesn't exist.
func (d *delivery) authenticate(ctx context.Context) error {
	_, err := d.readTask(ctx, a2a.NewTaskID(), true)
	refusal, answered := errors.AsType[*wire.Error](err)
	if answered && (refusal.Specific() || refusal.HTTPStatus == http.StatusNotFound) &&
		!errors.Is(err, a2a.ErrUnauthenticated) && !errors.Is(err, a2a.ErrUnauthorized) {
		return nil
	}
	return err
}

func (d *delivery) inspect(id a2a.TaskID) (task a2a.TaskInfo, _ ledger.History, question ledger.Question, _ error) {
	it, err := d.readTask(d.ctx, id, true)
	if err != nil {
		return task, nil, question, err
	}
	if s := d.newSealing(id); ledger.IsQuestion(ledger.StatusOf(it.Event)) && s.take(it, nil) == nil && s.doubt == "" {
		_, question, err = s.explain(it)
	}
	return it.Event.TaskInfo(), d.marks(it), question, err
}
