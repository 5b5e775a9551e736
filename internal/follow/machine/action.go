package machine

import (
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Action is what the driver is to do next. Each one's comment names the members
// of the [Observation] that report on it.
type Action interface{ action() }

// Observation is what came of a call's last action. A call begins with an empty one.
type Observation struct {
	Event  a2a.Event // beside an error, what could be read of one: good only for its ids
	Stream Stream
	Result *gate.Result
	// Age and RequestsUnknown are a sealed question's.
	Age             Age
	RequestsUnknown bool
	// Tasks and NextPageToken are a listing's.
	Tasks         []*a2a.Task
	NextPageToken string
	Known         *streaming.Checkpoint
	Err           error
	// Backoff is the least wait before the request that met Err may be made again.
	Backoff time.Duration
}

// Stream is an open stream. The machine holds it for the driver, and never calls it.
type Stream interface {
	// Next returns io.EOF where the stream ends in good order.
	Next() (a2a.Event, error)
	// Close must not overlap Next. With finished, the connection may be kept.
	Close(finished bool)
	// Abort makes Next return, and may be called at any time.
	Abort()
}

// Request makes one request of the agent: Event and, if it opened one, Stream; a
// listing; or Err.
type Request struct {
	*wire.Request
	// Repeat counts the earlier attempts at a keyed message, so that backoff and budget apply.
	Repeat int
	// Timeout, unless zero, bounds the request with all of its attempts.
	Timeout time.Duration
}

// RefreshCard has the agent's card fetched again, without waiting for that.
type RefreshCard struct{}

// ReadEvent waits for the next event of the stream that is open at this step: Event or Err.
type ReadEvent struct{}

// CloseStream gives a stream up.
type CloseStream struct {
	Stream   Stream
	Finished bool // the agent has nothing more to say on it
	Broken   bool // the task will be followed by other means
}

// Interrupt has the call that follows the task notice that another call has
// ended it.
type Interrupt struct{}

// Sleep waits for about Most, less a jitter. A push or an [Interrupt] cuts that
// short, though not below Least.
type Sleep struct{ Least, Most time.Duration }

// Judge takes a claim through the gate: Result, or a refusal or no verdict as Err.
// For a question, Age and its message as Event take the place of Result.
type Judge struct {
	Claim      gate.Claim
	Checkpoint *streaming.Checkpoint // not to be changed
	Named      a2a.TaskInfo          // the ids that the client itself gave
	Messages   []*a2a.Message        // those sent from this process, for a receipt
	Previews   bool                  // the entry previews seals
	Previewed  []streaming.Request   // see [Sync]
}

// Rehearse takes a question through a preview of the gate. Nothing comes of it for the task.
type Rehearse Judge

// Audit logs a refusal that was reached without the gate.
type Audit struct{ Refusal *trust.Error }

// Sync shares the task with the client's other handles: as Known, all that they
// have sent it, and as Err, the failure or refusal that one has seen it meet.
type Sync struct {
	Checkpoint *streaming.Checkpoint // not to be changed
	Changed    bool                  // since the last Sync
	Outcome    error                 // of a task that is failed, canceled or rejected
	Began      bool                  // the agent has just given a new task this id
	Sending    string                // the id of a message that is about to leave
	Withdrawn  string                // the id of a message that was turned away
	Previewed  []streaming.Request   // this handle's messages, with the digests that only a preview reads
}

// Save stores the checkpoint, unless one of a later revision has been stored: Err.
type Save struct {
	Checkpoint *streaming.Checkpoint // not to be changed
	Revision   int
}

// Emit gives an event to the listener of [Call.EmitFor]: Err is [ErrStopped] if nobody follows any more.
type Emit struct{ Event streaming.Event }

// Return ends the call.
type Return struct {
	Err    error
	State  task.State
	status *task.Snapshot
}

// Status returns the task, less its artifacts, as a call that followed it has left it.
func (r Return) Status() (s task.Snapshot) {
	if r.status != nil {
		s = *r.status
	}
	return s
}

func (Request) action()     {}
func (RefreshCard) action() {}
func (ReadEvent) action()   {}
func (CloseStream) action() {}
func (Interrupt) action()   {}
func (Sleep) action()       {}
func (Judge) action()       {}
func (Rehearse) action()    {}
func (Audit) action()       {}
func (Sync) action()        {}
func (Save) action()        {}
func (Emit) action()        {}
func (Return) action()      {}
