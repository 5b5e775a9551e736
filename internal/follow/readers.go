package follow

import (
	"context"
	"slices"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/streaming"
)

// audience is the callers who follow a task at once. They share one [machine.Follow] call, which
// whoever has run out of events takes further, so a slow one holds up no other. Driver.mu guards it.
type audience struct {
	readers []*reader
	call    *machine.Call // nil unless one is under way
	busy    bool          // someone is sending, or is in call
	runner  *reader       // who is in call

	// left is the last reader who left before the task's end, and littered says that any did with chunks on display.
	left     *reader
	littered bool
}

// reader is one call of Follow.
type reader struct {
	done    <-chan struct{}  // its context's
	display *machine.Display // nil unless it listens
	news    chan struct{}
	end     *machine.Return // set once the call has ended, when it is no longer among the readers
}

func (a *audience) notify() {
	for _, r := range a.readers {
		if r != a.runner {
			signal(r.news)
		}
	}
}

// Follow is [machine.Follow]. It gives emit, unless nil, the task so far and then what happens on
// the way. A listener that comes back under the same context gets only what it hasn't had.
func (d *Driver) Follow(ctx context.Context, emit func(streaming.Event) bool) machine.Return {
	r := d.join(ctx, emit != nil)
	defer d.leave(ctx, r)
	if hub := d.config.Receiver; hub != nil {
		defer hub.Listen(d.Peek().PushID, d.Wake)()
		d.Wake() // a read follows at once, so no push from before now is lost
	}
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, func() {
			if ask(d, func(*machine.Machine) bool { return d.runner == r || d.alone(r) }) {
				d.Close()
			}
		})()
	}
	for {
		event, end := d.next(ctx, r)
		if event == nil {
			return end
		}
		if !emit(ownEvent(event)) {
			return machine.Return{Err: machine.ErrStopped}
		}
	}
}

func (a *audience) alone(r *reader) bool { return len(a.readers) == 1 && a.readers[0] == r }

func (d *Driver) join(ctx context.Context, listens bool) *reader {
	r := &reader{done: ctx.Done(), news: make(chan struct{}, 1)}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.readers = append(d.readers, r); !listens {
		return r
	}
	switch {
	case d.left != nil && d.left.done == r.done:
		r.display, d.left = d.left.display, nil
	case d.littered:
		r.display = machine.Replacing()
	default:
		r.display = new(machine.Display)
	}
	d.machine.Attach(r.display)
	return r
}

// next returns a reader's next event or, with none, its outcome.
func (d *Driver) next(ctx context.Context, r *reader) (streaming.Event, machine.Return) {
	for {
		d.mu.Lock()
		// Even under a context that has ended, a claim in hand is judged, unless that would cost others their stream.
		if stopped := ctx.Err() != nil; r.end == nil && !d.busy && (!stopped || d.alone(r)) {
			if d.call == nil {
				d.call = machine.Follow()
			}
			d.busy, d.runner = true, r
			d.call.EmitFor(r.display)
			d.mu.Unlock()
			if stopped {
				d.Close()
			}
			return d.advance(ctx)
		}
		event, end := d.machine.NextEvent(r.display), r.end
		d.mu.Unlock()
		switch {
		case event != nil:
			return event, machine.Return{}
		case end != nil:
			return nil, *end
		}
		select {
		case <-r.news:
		case <-ctx.Done():
			return nil, machine.Return{Err: ctx.Err()}
		}
	}
}

// advance runs the call until it has an event for the runner, or ends. Its end is everyone's,
// unless the runner's context brought it about.
func (d *Driver) advance(ctx context.Context) (event streaming.Event, end machine.Return) {
	shared := false
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.notify()
		if d.busy, d.runner = false, nil; event == nil {
			d.call = nil
		}
		for shared && len(d.readers) > 0 {
			d.readers[0].end = new(end)
			d.remove(d.readers[0])
		}
	}()
	action := d.run(ctx, d.call, machine.Observation{})
	if emit, ok := action.(machine.Emit); ok {
		return emit.Event, end
	}
	end = action.(machine.Return)
	shared = end.Err == nil || ctx.Err() == nil
	return nil, end
}

func (d *Driver) remove(r *reader) {
	d.readers = slices.DeleteFunc(d.readers, func(other *reader) bool { return other == r })
	d.machine.Detach(r.display)
}

// leave keeps a listener's place. The last to leave ends the call, and the task keeps its stream.
func (d *Driver) leave(ctx context.Context, r *reader) {
	d.mu.Lock()
	if d.remove(r); r.display != nil && (r.end == nil || !r.end.State.Terminal()) {
		d.left, d.littered = r, d.littered || r.display.Shown()
	}
	call := d.call
	if call == nil || len(d.readers) > 0 {
		d.mu.Unlock()
		return
	}
	d.call, d.busy = nil, true
	d.mu.Unlock()
	defer d.release()
	d.run(ctx, call, machine.Observation{Err: machine.ErrStopped})
}

func (d *Driver) release() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.busy = false
	d.notify()
}

// ownEvent returns an event with content of its own, which the listener may change.
func ownEvent(event streaming.Event) streaming.Event {
	switch e := event.(type) {
	case streaming.UnverifiedChunk:
		e.Artifact = clone.Deep.Artifact(e.Artifact)
		digest.StripArtifact(e.Artifact)
		return e
	case streaming.Progress:
		e.Message = clone.Deep.Message(e.Message)
		if digest.StripMessage(e.Message); e.Timestamp != nil {
			e.Timestamp = new(*e.Timestamp)
		}
		return e
	}
	return event
}
