package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
)

// Doubt is why a result or a question may not be sealed.
type Doubt string

// The doubts that a record can raise.
const (
	// Unrecorded is a task that began elsewhere, or whose record has expired.
	Unrecorded Doubt = "unrecorded"
	// Ambiguous is a task whose ids several have had, or may have, with no history to tell them apart.
	Ambiguous Doubt = "ambiguous"
	// ReusedID is what is, or may be, the answer to one message, given again for another with its id.
	ReusedID Doubt = "reused_message_id"
	// MaybeEarlier is a task that the agent may have had, for the same message id, since before the record began.
	MaybeEarlier Doubt = "maybe_earlier_task"
	// OtherHistory is a task whose history has a message that its record lacks.
	OtherHistory Doubt = "other_history"
	// Changed is a result that differs from the one that was sealed, with no history to vouch for it.
	Changed Doubt = "changed_result"
	// Unkept is an empty result, of a task that gave what may be its answer as a status, and didn't keep it.
	Unkept Doubt = "answer_not_kept"
	// Unhashed is a task with a request that has no digest.
	Unhashed Doubt = "unhashable_request"
)

// maxLives bounds how many tasks are told apart under one id and context.
const maxLives = 64

// taskRecord is all that is kept under a task's id and context. It holds no content and no
// credential. The zero value is that of a task that isn't known.
//
// Agents reuse ids: after a restart, or for each of their users. The first context to have an id is
// recorded under that id alone, and any other under both.
type taskRecord struct {
	ContextID string `json:"contextId,omitempty"`
	// Lives has each task that has had these ids, oldest first.
	Lives []life `json:"lives,omitempty"`
	// Shared is until when, in Unix seconds, another context may have the id too.
	Shared int64 `json:"shared,omitempty"`
}

// lossRecord is when a first message last had no answer, in Unix microseconds. Its task, if it began one, has no record.
type lossRecord struct {
	At int64 `json:"at"`
}

const lossRecordID = "loss"

func (t *transaction) recordLoss(at int64, retention time.Duration) {
	t.write(lossRecordID, lossRecord{max(at, read[lossRecord](t, lossRecordID).At)}, t.now.Add(retention))
}

func taskRecordID(id a2a.TaskID) string {
	sum := sha256.Sum256([]byte(id))
	return hashedTaskID(sum[:])
}

func sharedRecordID(task a2a.TaskInfo) string {
	return "context/" + digest.Bytes([]byte(taskRecordID(task.TaskID)+task.ContextID))
}

func hashedTaskID(sum []byte) string { return hexID("task/", sum) }

func hexID(prefix string, sum []byte) string {
	return string(hex.AppendEncode(append(make([]byte, 0, 80), prefix...), sum))
}

// Import returns the id and value of the record of a task whose questions weren't
// watched, from the SHA-256 of its id.
func Import(sum []byte, contextID string, requests []string, expires time.Time) (id string, value []byte, err error) {
	f := life{Expires: expires.Unix(), Unwatched: true}
	for _, request := range requests {
		f.Runs = append(f.Runs, run{Request: request})
	}
	value, err = json.Marshal(taskRecord{ContextID: contextID, Lives: []life{f}})
	return hashedTaskID(sum), value, err
}

// storedContext is a task's context id or, since callers choose it and could
// fill the disk with it, the digest of a long one.
func storedContext(task a2a.TaskInfo) string {
	const longest = 256
	if len(task.ContextID) > longest {
		return digest.Bytes([]byte(task.ContextID))
	}
	return task.ContextID
}

// describes is false for a task that isn't known, or that of another context.
func (r *taskRecord) describes(task a2a.TaskInfo) bool {
	return len(r.Lives) > 0 && (r.ContextID == "" || task.ContextID == "" || r.ContextID == storedContext(task))
}

func (r *taskRecord) dropExpired(now time.Time) {
	r.Lives = slices.DeleteFunc(r.Lives, func(f life) bool { return f.Expires <= now.Unix() || len(f.Runs) == 0 })
}

func (r *taskRecord) expires() time.Time {
	last := r.Shared
	for _, f := range r.Lives {
		last = max(last, f.Expires)
	}
	return time.Unix(last, 0)
}

// open records the task that answered a first request, and reports whether it is new: an agent may answer
// a repeated request with the task that it already has. No other task's life is given up unless it has ended.
//
// Anew says that the task is unfinished and that its ids may recur, so that it isn't one whose life has ended.
func (r *taskRecord) open(tenant string, opening run, history History, anew bool) (_ *life, fresh bool, _ Doubt) {
	first := life{Tenant: tenant, Runs: []run{opening}}
	same := r.begunBy(&opening)
	if same != nil && (!anew || !same.Ended || same.Contested && len(history) == 0) {
		return same, false, ""
	}
	if _, doubt := first.check(history); doubt != "" {
		return nil, false, doubt
	}
	if same == nil && r.hasID(opening.Mark) && !slices.ContainsFunc(history, func(e Entry) bool { return e.Mark == opening.Mark }) {
		return nil, false, ReusedID
	}
	if len(r.Lives) >= maxLives {
		ended := slices.IndexFunc(r.Lives, func(f life) bool { return f.Ended })
		if ended < 0 {
			return nil, false, Ambiguous
		}
		r.Lives = slices.Delete(r.Lives, ended, ended+1)
	}
	first.KeepsIDs = slices.ContainsFunc(history, func(e Entry) bool { return e.sameID(opening.Mark) })
	r.Lives = append(r.Lives, first)
	return &r.Lives[len(r.Lives)-1], true, ""
}

// hasID reports whether any of its messages had this one's id.
func (r *taskRecord) hasID(message Mark) bool {
	return slices.ContainsFunc(r.Lives, func(f life) bool {
		return slices.ContainsFunc(f.Runs, func(r run) bool { return r.Mark.sameID(message) })
	})
}

// begunBy returns the latest life whose first request this was, or nil.
func (r *taskRecord) begunBy(first *run) *life {
	for i, f := range slices.Backward(r.Lives) {
		if f.Runs[0].Request == first.Request && (f.Runs[0].Mark == first.Mark || f.Runs[0].Mark == "") {
			return &r.Lives[i]
		}
	}
	return nil
}

// choose returns the life that a copy of a task is of, among several. Content is its result's digest, if it has one.
func (r *taskRecord) choose(history History, content string) (*life, Doubt) {
	for _, keepsIDs := range []bool{true, false} {
		for _, entry := range slices.Backward(history) { // one that covers a whole context has the earlier tasks too
			for i, f := range slices.Backward(r.Lives) {
				if slices.ContainsFunc(f.Runs, func(r run) bool { return entry.is(r.Mark, keepsIDs || f.KeepsIDs) }) {
					return &r.Lives[i], ""
				}
			}
		}
	}
	if len(history) > 0 {
		return nil, OtherHistory
	}
	for i, f := range slices.Backward(r.Lives) {
		if f.sealOf(content) != nil {
			return &r.Lives[i], ""
		}
	}
	last := len(r.Lives) - 1
	if slices.ContainsFunc(r.Lives[:last], func(f life) bool { return !f.Ended }) {
		return nil, Ambiguous
	}
	return &r.Lives[last], ""
}
