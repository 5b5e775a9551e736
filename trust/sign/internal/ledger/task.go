package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
)

const (
	// pendingFor bounds how long a run whose process has died can delay a seal.
	pendingFor = time.Minute
	// questionsKept is how many questions are remembered between two messages.
	questionsKept = 8
)

// taskRecord is all that is kept of a task. It holds no content and no credential.
// The zero value is that of a task that isn't known.
type taskRecord struct {
	ContextID string `json:"contextId,omitempty"`
	Runs      []run  `json:"runs"`
	Expires   int64  `json:"expires"` // Unix seconds
	// Unwatched says that the task may be asking a question that Runs lacks.
	Unwatched bool `json:"unwatched,omitempty"`
}

// run is a message that the agent took, or may have taken.
//
// A further turn is written before it is forwarded, so that a crash can't lose it,
// and is withdrawn if the agent turns it away. In between it is pending, and should
// reach no seal: anyone who knows a task's id can send one.
type run struct {
	Request string `json:"request"`
	Attempt string `json:"attempt,omitempty"`
	Pending int64  `json:"pending,omitempty"` // until then, in Unix seconds
	// Questions are those that were first seen after this run.
	Questions []string `json:"questions,omitempty"`
}

func taskRecordID(id a2a.TaskID) string {
	sum := sha256.Sum256([]byte(id))
	return hashedTaskID(sum[:])
}

func hashedTaskID(sum []byte) string { return "task/" + hex.EncodeToString(sum) }

// Import returns the id and value of the record of a task whose questions weren't
// watched, from the SHA-256 of its id.
func Import(sum []byte, contextID string, requests []string, expires time.Time) (id string, value []byte, err error) {
	r := taskRecord{ContextID: contextID, Expires: expires.Unix(), Unwatched: true}
	for _, request := range requests {
		r.Runs = append(r.Runs, run{Request: request})
	}
	value, err = json.Marshal(r)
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

// describes is false for a task that isn't known, or another under the same id.
func (r *taskRecord) describes(task a2a.TaskInfo) bool {
	return len(r.Runs) > 0 && (r.ContextID == "" || task.ContextID == "" || r.ContextID == storedContext(task))
}

// open records the task that answered a first request, and reports whether it is
// new. An agent may answer a repeated request with the task that it already has.
// One that gives that id to another request has begun afresh.
func (r *taskRecord) open(task a2a.TaskInfo, request string) bool {
	fresh := len(r.Runs) == 0 || r.Runs[0].Request != request || r.ContextID != storedContext(task)
	if fresh {
		*r = taskRecord{ContextID: storedContext(task), Runs: []run{{Request: request}}}
	}
	return fresh
}

// settle ends a pending run.
func (r *taskRecord) settle(attempt string, turnedAway bool) {
	switch i := slices.IndexFunc(r.Runs, func(r run) bool { return r.Attempt == attempt }); {
	case i < 0:
	case turnedAway:
		r.Runs = slices.Delete(r.Runs, i, i+1)
	default: // taken, or perhaps taken: a seal that left it out could be a lie
		r.Runs[i].Pending = 0
	}
}

// still returns the runs of an earlier reading that haven't been withdrawn. A
// run that was recorded since then can't have led to what was read before it.
func (r *taskRecord) still(earlier []run) []run {
	n := 0
	for _, old := range earlier {
		if n < len(r.Runs) && r.Runs[n].Attempt == old.Attempt && r.Runs[n].Request == old.Request {
			n++
		}
	}
	return r.Runs[:n]
}

func anyPending(runs []run, now time.Time) bool {
	return slices.ContainsFunc(runs, func(r run) bool { return now.Unix() < r.Pending })
}

// askedAfter returns the runs that a question followed, or none if it is a new one.
func askedAfter(runs []run, question string) []run {
	for len(runs) > 0 && !slices.Contains(runs[len(runs)-1].Questions, question) {
		runs = runs[:len(runs)-1]
	}
	return runs
}

func (r *run) ask(question string) {
	if !slices.Contains(r.Questions, question) {
		r.Questions = append(r.Questions[max(0, len(r.Questions)+1-questionsKept):], question)
	}
}

// questionID tells one asking from another. A question that can't be hashed isn't sealed.
func questionID(status a2a.TaskStatus) string {
	var said string
	var at int64
	if status.Message != nil {
		said, _ = digest.Message(status.Message)
	}
	if status.Timestamp != nil {
		at = status.Timestamp.UnixMilli() // task stores drop what is finer
	}
	return digest.Bytes(fmt.Append(nil, status.State, " ", said, " ", at))
}

func requestsOf(runs []run) (requests []string) {
	for _, r := range runs {
		requests = append(requests, r.Request)
	}
	return requests
}
