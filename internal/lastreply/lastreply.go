// Package lastreply keeps a reply from answering a question that nobody saw, where callers hold no task handle:
// between runs of the command, and between calls of the a2a-go adapter. Such a caller, whose call was cut short,
// says its reply again under a new id, though the first may have run. It imports nothing that does I/O.
package lastreply

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
)

// Record is what is kept of a task from one call to the next.
type Record struct {
	streaming.Checkpoint
	// Unshown is the digest of the last reply's content, until a caller has been shown the task as that reply left it.
	Unshown string `json:"unshown,omitempty"`
	// TurnedAwayContent is the same of the reply that the checkpoint names as turned away.
	TurnedAwayContent string `json:"turnedAwayContent,omitempty"`
}

// Task is a handle that was resumed from a Record.
type Task interface {
	Events(context.Context) iter.Seq2[streaming.Event, error]
	Checkpoint() streaming.Checkpoint
	Snapshot() task.Snapshot
}

// Errors of [Reply.Next].
var (
	ErrDelivered = errors.New("the task already has this reply")
	ErrMovedOn   = errors.New("the task has taken an earlier reply, whose outcome nobody has seen, so this reply was not sent")
)

// Reply is the message of one call.
type Reply struct {
	message *a2a.Message
	content string // empty for a task's first message
	before  Record
}

// New returns the Reply of a call that sends message to the task of a record, which may be nil.
func New(message *a2a.Message, before *Record) *Reply {
	r := &Reply{message: new(*message)}
	if before != nil {
		r.before = *before
	}
	if message.ID == "" {
		r.message.ID = a2a.NewMessageID()
	}
	if message.TaskID != "" {
		var err error
		if r.content, err = digest.Request(&a2a.Message{Parts: message.Parts, ReferenceTasks: message.ReferenceTasks}); err != nil {
			r.content = digest.Bytes([]byte(r.message.ID)) // content with no digest is known by its id
		}
	}
	if r.repeats() {
		r.message.ID = Last(r.before.Checkpoint).MessageID
	} else if r.content != "" && r.content == r.before.TurnedAwayContent {
		r.message.ID = r.before.TurnedAway
	}
	return r
}

func (r *Reply) repeats() bool { return r.content != "" && r.content == r.before.Unshown }

// Message returns what to send. A repeat of the unshown reply has that one's id.
func (r *Reply) Message() *a2a.Message { return r.message }

// Record returns what to keep of one of the call's checkpoints.
func (r *Reply) Record(c streaming.Checkpoint) Record {
	kept := Record{Checkpoint: c, Unshown: r.before.Unshown}
	if id := Last(c).MessageID; id == r.message.ID && id != Last(r.before.Checkpoint).MessageID {
		kept.Unshown = r.content
	}
	if c.TurnedAway == r.message.ID {
		kept.TurnedAwayContent = r.content
	} else if c.TurnedAway != "" {
		kept.TurnedAwayContent = r.before.TurnedAwayContent
	}
	return kept
}

// Next learns what became of an unshown reply, and returns nil if the message may now be sent. Where the task shows
// no sign of that reply, its key lets only one of the two run. With no key, only a caller who insists may send.
func (r *Reply) Next(ctx context.Context, t Task, insists bool) (err error) {
	if r.before.Unshown == "" || r.before.Ended != nil {
		return nil
	}
	inDoubt := func() bool {
		c := t.Checkpoint()
		return Last(c).Uncertain && !Answered(c) && !t.Snapshot().State().Terminal()
	}
	if inDoubt() {
		for _, err = range t.Events(ctx) {
			if !inDoubt() {
				break
			}
		}
	}
	switch c := t.Checkpoint(); {
	case inDoubt() && c.Lost && (insists || c.Key != "" && time.Now().Before(c.RepeatUntil)):
		return nil
	case inDoubt():
		return err
	case r.repeats():
		return ErrDelivered
	case t.Snapshot().State().Terminal():
		return nil // the send says why it is too late
	}
	return ErrMovedOn
}

// Answered reports whether a handle with this checkpoint shows the task as its last message left it, or later.
func Answered(c streaming.Checkpoint) bool { return !c.Unanswered && !c.Lost }

// Shown returns the record of a task that a caller has seen, from a handle of which [Answered] holds.
func (r Record) Shown() *Record {
	r.Unshown, r.Key, r.RepeatUntil = "", "", time.Time{}
	return &r
}

// Last returns a checkpoint's last request, or zero.
func Last(c streaming.Checkpoint) (last streaming.Request) {
	if n := len(c.Requests); n > 0 {
		last = c.Requests[n-1]
	}
	return last
}
