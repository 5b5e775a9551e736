package ledger

import (
	"context"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
)

// watch reads the task that a reply names, where the record can't say which of several that is, or
// which question is answered: that would pass for a new one, if the agent went on showing it.
func (a *attempt) watch(ctx context.Context, agent Agent) {
	if a.Retention == 0 || a.Task.TaskID == "" {
		return
	}
	a.named = a2a.TaskInfo{TaskID: a.Task.TaskID}
	var r *taskRecord
	// Whatever fails here is met again, and reported, when the reply is recorded or sent.
	_ = a.update(ctx, func(t *transaction) { _, r = t.task(a.named) })
	shared := r.Shared > a.Now().Unix()
	if shared {
		a.named = a.Task
	}
	if !shared && len(r.Lives) <= 1 && (len(r.Lives) == 0 || !r.Lives[0].Unwatched || a.Unwatched) {
		return
	}
	task, history, question, err := agent.Inspect(a.Task.TaskID)
	if err != nil {
		return
	}
	if a.inspected = storedContext(task); shared {
		a.named.ContextID = task.ContextID
	}
	_ = a.update(ctx, func(t *transaction) {
		if _, r = t.task(a.named); len(r.Lives) > 1 {
			if f, _ := r.choose(history.in(a.Task.TaskID), ""); f != nil {
				a.first = &f.Runs[0]
			}
		}
	})
	if question.ID != "" {
		seen := Sighting{TaskInfo: a.named, Tenant: a.Tenant, Turn: a.Turn, History: func() (History, error) { return history, nil }}
		_, _, _ = a.Asked(ctx, seen, question, "")
	}
}

// list records a reply as pending: in its task's life or, where that can't be told from others, in each.
// A task that isn't known stays so, since a seal would leave out its earlier requests.
func (a *attempt) list(t *transaction) {
	id, r := t.task(a.named)
	pending := run{Request: a.Request, Mark: a.Mark.in(a.Task.TaskID), Attempt: a.name, Pending: t.now.Add(pendingFor).Unix(), Unsure: true}
	for i := range r.Lives {
		if f := &r.Lives[i]; a.first == nil || f == r.begunBy(a.first) {
			f.settle(a.name, false, true) // a try that failed may have been written
			f.Runs, f.Expires, a.listedIn = append(f.Runs, pending), t.now.Add(a.Retention).Unix(), id
			f.Unwatched = f.Unwatched || a.Unwatched
		}
	}
	if a.listedIn != "" {
		t.write(id, r, r.expires())
	}
}

// recordRun settles a reply that was listed, and records a task or a direct reply that the message began.
func (a *attempt) recordRun(t *transaction, answer a2a.Event, turnedAway bool) {
	_, direct := answer.(*a2a.Message)
	moved := answer != nil && !direct && answer.TaskInfo().TaskID != "" && answer.TaskInfo().TaskID != a.Task.TaskID
	if a.listedIn != "" {
		id, r := t.task(a.named)
		a.Moved = moved && a.Key != "" && len(r.Lives) == 1 && r.Shared == 0 && r.ContextID == storedContext(answer.TaskInfo()) &&
			StatusOf(answer).State != a2a.TaskStateFailed && len(answer.TaskInfo().TaskID) <= maxKeptID
		for i := range r.Lives {
			r.Lives[i].settle(a.name, answer != nil && (!moved || a.Moved), turnedAway)
		}
		if a.Moved {
			r.Lives[0].Successor = answer.TaskInfo().TaskID
		}
		t.write(id, r, r.expires())
	}
	if a.Task.TaskID != "" && mayRecur(a.Task.TaskID) {
		a.settleReply(t, answer, turnedAway)
	}
	switch {
	case answer == nil && !turnedAway && a.Task.TaskID == "":
		t.recordLoss(t.now.UnixMicro(), a.Retention)
	case moved && !a.Moved:
		a.open(t, answer.TaskInfo(), a.Retention, StatusOf(answer).State.Terminal())
	case direct && a.Task.TaskID == "":
		a.open(t, ReplyTask(a.Mark, answer.(*a2a.Message)), min(a.Retention, a.Store.Window()), true)
		if named := answer.TaskInfo(); named.TaskID != "" && mayRecur(named.TaskID) {
			if id, r := t.task(named); r.describes(named) {
				r.contest(named)
				t.write(id, r, r.expires())
			}
		}
	}
}

// contest notes that a task which has no record may have taken the ids of those that have.
func (r *taskRecord) contest(task a2a.TaskInfo) {
	if mayRecur(task.TaskID) {
		for i := range r.Lives {
			r.Lives[i].Contested = true
		}
	}
}

// replyPrefix begins the task id under which a direct reply is recorded.
const replyPrefix = "\x00"

// ReplyTask returns the ids under which a direct reply is recorded, as a task of its own. An agent that
// deduplicates by message id gives the reply that it stored, and so the same ids here. One with a new id is a new answer.
func ReplyTask(request Mark, reply *a2a.Message) a2a.TaskInfo {
	content, _ := digest.Request(&a2a.Message{ID: reply.ID, Parts: reply.Parts}) // what can't be hashed isn't sealed
	return a2a.TaskInfo{TaskID: a2a.TaskID(replyPrefix + string(request[:min(len(request), markBytes)]) + content)}
}

func (a *attempt) open(t *transaction, task a2a.TaskInfo, retention time.Duration, ended bool) {
	expires := t.now.Add(retention).Unix()
	first, opening := taskRecordID(task.TaskID), run{Request: a.Request, Mark: a.Mark.in(task.TaskID)}
	if !a.idsRecur.Load() {
		t.expect(first, nil)
	}
	id, r := t.taskAt(first, task)
	if len(r.Lives) > 0 && r.begunBy(&opening) == nil || id != first {
		a.idsRecur.Store(true)
	}
	if id != first {
		// The flag outlasts the life, so that it is seldom written, and a reply can lengthen the life.
		if r := read[taskRecord](t, first); r.Shared < expires+int64(retention/time.Second) {
			r.Shared = expires + 2*int64(retention/time.Second)
			t.write(first, r, r.expires())
		}
	}
	if len(r.Lives) == 0 {
		r.ContextID = storedContext(task)
	}
	history := a.History.in(task.TaskID)
	displaced := a.displace(r)
	f, fresh, doubt := r.open(a.Tenant, opening, history, !ended && mayRecur(task.TaskID))
	if a.Doubt, a.Sealed, a.Opened = doubt, false, fresh; f == nil { // an earlier try may have found no record
		if len(history) == 0 {
			r.contest(task)
			t.write(id, r, r.expires())
		}
		return
	}
	if fresh {
		f.MayBeEarlier = a.MayBeEarlier
	}
	if fresh && len(history) == 0 {
		f.Rivalry = a.rivalry
		f.Contested = displaced != nil && mayRecur(task.TaskID)
		f.Joined = displaced != nil && len(displaced.Runs) > 1 || a.mayHaveStrays(t, task)
	}
	f.Expires, f.Ended, f.Unwatched = expires, f.Ended || ended, f.Unwatched || fresh && a.Unwatched
	if a.first = &f.Runs[0]; fresh && (mayRecur(task.TaskID) || f.Rivalry != nil) {
		f.Began, f.Keyed = t.now.UnixMicro(), a.Key != ""
	}
	if a.Result != nil && fresh && f.Rivalry == nil { // which saves a write
		doubt, err := f.seal(a.Result, history)
		if a.Sealed = doubt == "" && err == nil; !a.Sealed {
			f.Seals = nil
		}
	}
	t.write(id, r, r.expires())
}

// task reads the record that has a task, or that would be given it.
func (t *transaction) task(task a2a.TaskInfo) (id string, r *taskRecord) {
	return t.taskAt(taskRecordID(task.TaskID), task)
}

func (t *transaction) taskAt(id string, task a2a.TaskInfo) (string, *taskRecord) {
	r := read[taskRecord](t, id)
	if r.dropExpired(t.now); !r.describes(task) && task.ContextID != "" && (len(r.Lives) > 0 || r.Shared > t.now.Unix()) {
		id = sharedRecordID(task)
		r = read[taskRecord](t, id)
		r.dropExpired(t.now)
	}
	return id, r
}
