package streaming

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// position is how far following has come since the last send.
type position struct {
	polls    bool         // the agent won't take a subscription
	pollNext bool         // a subscription has just ended or failed
	polled   bool         // the last news was a copy of the task
	idle     int          // rounds without progress
	size     int64        // the most content that a stream has brought the task to
	failure  error        // the last request's, if it was transient
	failing  time.Time    // since when requests have failed
	waiting  time.Time    // since when a message has gone unanswered
	unknown  time.Time    // since when the task's state has been none of A2A's
	question string       // the mark of the status that the last message replied to
	reported bool         // the caller knows of this auth-required status
	doubted  bool         // a reply was turned away, so the question may no longer stand
	reply    *a2a.Message // the stream's last event, if it was an agent's message
}

// errStopped ends following because the caller wants no more events.
var errStopped = errors.New("the caller stopped listening")

// Follow returns the task's status when it has ended, the verdict included, or waits for its
// caller. It gives emit, unless nil, what happens on the way, and stops early, with
// no status, if that returns false. After an error the task may be followed again.
func (f *Follower) Follow(ctx context.Context, emit func(Event) bool) (end *task.Snapshot, err error) {
	select {
	case f.turn <- struct{}{}: // even under a context that has ended, a claim in hand is judged
	default:
		select {
		case f.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	defer func() { <-f.turn }()
	if f.Receiver != nil {
		// A read follows at once, so no push from before now is lost.
		defer f.Receiver.listen(f.pushID(), f.wake)()
		cue(f.wake)
	}
	defer context.AfterFunc(ctx, f.Close)()
	f.position.failing, f.position.unknown = time.Time{}, time.Time{}

	for end == nil && err == nil {
		end, err = f.step(ctx, emit)
	}
	if errors.Is(err, errStopped) {
		return nil, nil
	}
	if err != nil {
		f.lose()
	}
	return end, err
}

// stop returns the status that following ends on, unless another goroutine's read
// has just moved the task on.
func (f *Follower) stop(ctx context.Context, emit func(Event) bool) (*task.Snapshot, error) {
	f.drop(true)
	if err := f.settle(ctx); err != nil {
		return nil, err
	}
	end := f.Status()
	if !end.State().Terminal() && !end.State().Interrupted() {
		return nil, nil
	}
	f.position.reported = end.State() == task.StateAuthRequired
	return &end, f.show(emit)
}

func (f *Follower) step(ctx context.Context, emit func(Event) bool) (end *task.Snapshot, err error) {
	switch state := f.machine.State(); {
	case state == task.StateUnjudged:
		f.drop(true)
		return nil, f.conclude(ctx)
	case state.Terminal() || state.Interrupted() && !f.position.reported && !f.position.doubted && !f.unanswered():
		return f.stop(ctx, emit)
	}
	if err := f.show(emit); err != nil {
		return nil, err
	}
	if f.stream != nil {
		return nil, f.next(ctx, emit)
	}
	return nil, f.reconnect(ctx, emit)
}

// conclude gives the gate one copy of a task that claims to have completed.
func (f *Follower) conclude(ctx context.Context) error {
	f.mu.Lock()
	whole := f.whole
	f.mu.Unlock()
	if f.recall(); whole || f.machine.State().Terminal() {
		return f.judgeOrWait(ctx)
	}
	if f.position.failure != nil {
		if err := f.pause(ctx); err != nil {
			return err
		}
	}
	err := f.poll(ctx)
	if !f.gaps.Load() && f.keepsNoTasks(err) {
		f.setWhole(true) // every turn was heard in full
		return nil
	}
	return err
}

// judgeOrWait returns nil, with the task still unjudged, while the verdict waits
// for a card that can't be fetched.
func (f *Follower) judgeOrWait(ctx context.Context) error {
	p, err := &f.position, f.judge(ctx)
	lasting := retry.Terminal(err) || errors.Is(err, a2a.ErrUnauthenticated) || errors.Is(err, a2a.ErrUnauthorized)
	if !errors.Is(err, trust.ErrNoVerdict) || lasting || ctx.Err() != nil {
		return err
	}
	if p.failing.IsZero() {
		p.failing, p.idle = time.Now(), 0
	}
	wait := max(min(firstWait<<min(p.idle, 20), time.Second), f.Retry.Backoff(0, err))
	if p.idle++; time.Since(p.failing)+wait > f.Timeouts.Outage {
		return err
	}
	if ended := sleep(ctx, wait, nil); ended != nil {
		return errors.Join(ended, err)
	}
	return nil
}

// keepsNoTasks reports whether a read's error is that of an agent, one that
// doesn't sign, whose stream is all that it has to say.
func (f *Follower) keepsNoTasks(err error) bool {
	return !f.signs() && (errors.Is(err, a2a.ErrTaskNotFound) || errors.Is(err, a2a.ErrUnsupportedOperation) || errors.Is(err, a2a.ErrMethodNotFound))
}

// next takes the open stream's next event.
func (f *Follower) next(ctx context.Context, emit func(Event) bool) error {
	event, err := f.stream.Next()
	if err == nil {
		return f.take(ctx, event, emit)
	}
	return f.streamEnded(ctx, err)
}

// streamEnded returns nil where the task can be followed on.
func (f *Follower) streamEnded(ctx context.Context, err error) error {
	p := &f.position
	ended := err == io.EOF //nolint:errorlint // a wrapped EOF is a broken stream
	switch {
	case ended && p.reply != nil && !f.gaps.Load() && f.machine.Size() == 0 && (!f.signs() || p.reply.Metadata[profile.SealKey] != nil):
		// Some agents answer with a message, and never end the task that they began.
		f.setWhole(true)
		return f.refuseForeign(ctx, f.machine.Apply(p.reply))
	case ctx.Err() != nil && f.machine.ID() == "":
		return f.deliveryUnknown(ctx.Err())
	case ctx.Err() != nil:
		return ctx.Err()
	case !ended && !retry.Transient(err) && !errors.Is(err, context.Canceled) && !f.afterSubscribing(err):
		return err
	}
	f.lose()
	if !ended {
		p.failure = err
	}
	f.Source.Count(ctx, observe.Resume)
	return nil
}

// take applies an event that came on a stream.
func (f *Follower) take(ctx context.Context, event a2a.Event, emit func(Event) bool) error {
	p := &f.position
	p.reply, p.failure, p.polled = nil, nil, false
	switch e := event.(type) {
	case nil:
		return nil
	case *a2a.Message:
		if e.Role == a2a.MessageRoleUser { // an echo of the request
			return nil
		}
		if err := f.machine.Identify(e.TaskInfo()); err != nil {
			return f.refuseForeign(ctx, err)
		}
		p.reply = e
		f.lastSaid.Store(e)
		said := *e // the reply keeps its seal
		digest.StripMessage(&said)
		return f.display.say(emit, f.Status(), &said)
	case *a2a.TaskArtifactUpdateEvent:
		chunk := f.display.chunk(e, f.Chunks && emit != nil)
		if err := f.machine.Apply(e); err != nil {
			return f.refuseForeign(ctx, err)
		}
		if f.signs() {
			f.machine.Hash()
		}
		return f.display.send(emit, chunk)
	}
	return f.takeStatus(ctx, event, emit)
}

// takeStatus applies a status update or a task snapshot.
func (f *Follower) takeStatus(ctx context.Context, event a2a.Event, emit func(Event) bool) error {
	before := f.Status()
	var chunks []Event
	t, snapshot := event.(*a2a.Task)
	if snapshot {
		// A subscription's snapshot follows a gap, and a last one goes to the gate first.
		live := f.Chunks && emit != nil && !f.position.pollNext && !t.Status.State.Terminal()
		for _, a := range t.Artifacts {
			chunks = append(chunks, f.display.chunk(&a2a.TaskArtifactUpdateEvent{Artifact: a}, live))
		}
	}
	f.findAnswer(event)
	if err := f.machine.Apply(event); err != nil {
		return f.refuseForeign(ctx, err)
	}
	f.noteStatus(before, !snapshot)
	if err := f.save(ctx); err != nil {
		return err
	}
	for _, chunk := range chunks {
		if err := f.display.send(emit, chunk); err != nil {
			f.display.outdated = true
			return err
		}
	}
	return nil
}

func (f *Follower) streams() bool {
	return f.Stream && f.Receiver == nil && f.Source.Admitted().Capabilities().Streaming
}

func (f *Follower) open(ctx context.Context, r *wire.Request) (a2a.Event, error) {
	ctx, abort := context.WithCancel(ctx)
	first, stream, err := f.Source.Open(ctx, r)
	if err != nil {
		abort()
		return first, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stream, f.abort = stream, abort
	return first, nil
}

// drop closes the stream, if one is open.
func (f *Follower) drop(finished bool) {
	if f.stream == nil {
		return
	}
	f.stream.Close(finished)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.abort()
	f.stream, f.abort = nil, nil
}

// lose gives up a stream that had more to say.
func (f *Follower) lose() {
	if f.stream == nil {
		return
	}
	f.drop(false)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.machine.State() < task.StateUnjudged {
		f.whole = false
		f.gaps.Store(true)
	}
}
