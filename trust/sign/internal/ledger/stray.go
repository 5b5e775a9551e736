package ledger

import (
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A task has no record until its first message is answered. If its id can recur, a reply that was meant for
// another task may stray into it before then. So each reply to such an id is noted, whatever record lists it.

// repliesKept bounds the notes under one id.
const repliesKept = 64

// replyNotes are the latest replies to a task id, oldest first.
type replyNotes []replyNote

type replyNote struct {
	Attempt string `json:"attempt,omitempty"`
	// Context is that of the task which it reached, if that is known.
	Context string `json:"context,omitempty"`
	// Until is the last moment at which it can have done so, in Unix microseconds.
	Until int64 `json:"until"`
}

func replyNotesID(task a2a.TaskID) string { return "replies/" + taskRecordID(task) }

// noteReply replaces the attempt's note, or with nil withdraws it.
func (a *attempt) noteReply(t *transaction, note *replyNote) {
	id := replyNotesID(a.Task.TaskID)
	notes := slices.DeleteFunc(*read[replyNotes](t, id), func(n replyNote) bool { return n.Attempt == a.name })
	if note != nil {
		note.Attempt = a.name
		notes = append(notes, *note)
	}
	if len(notes) > repliesKept { // one that may be of any context stands for the oldest two
		notes[1] = replyNote{Until: max(notes[0].Until, notes[1].Until)}
		notes = notes[1:]
	}
	if len(notes) == 0 {
		t.write(id, nil, t.now)
	} else {
		t.write(id, notes, t.now.Add(min(a.Retention, a.Store.Window())))
	}
}

// settleReply notes which task a reply reached. If that has been recorded meanwhile, its record lacks the reply.
func (a *attempt) settleReply(t *transaction, answer a2a.Event, turnedAway bool) {
	if turnedAway {
		a.noteReply(t, nil)
		return
	}
	if answer == nil || answer.TaskInfo().TaskID != a.Task.TaskID {
		a.noteReply(t, &replyNote{Context: a.inspected, Until: t.now.UnixMicro()})
		return
	}
	reached := answer.TaskInfo()
	a.noteReply(t, &replyNote{Context: storedContext(reached), Until: t.now.UnixMicro()})
	if id, r := t.task(reached); r.describes(reached) && id != a.listedIn {
		for i := range r.Lives {
			r.Lives[i].Joined = true
		}
		t.write(id, r, r.expires())
	}
}

// mayHaveStrays reports whether a reply may have reached the task that this message began.
func (a *attempt) mayHaveStrays(t *transaction, task a2a.TaskInfo) bool {
	return mayRecur(task.TaskID) && slices.ContainsFunc(*read[replyNotes](t, replyNotesID(task.TaskID)), func(n replyNote) bool {
		return n.Until > a.admittedAt && (n.Context == "" || task.ContextID == "" || n.Context == storedContext(task))
	})
}
