package machine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/view"
	"github.com/a2agate/a2agate/task"
)

// ErrForeignEvent matches an event that names another task or context.
var ErrForeignEvent = fmt.Errorf("%w: it is about another task", a2a.ErrInvalidAgentResponse)

// Task adds an agent's events up to a task, and is the one way from them to a
// claim. It owns the events that it is given. An agent's word takes it no further
// than task.StateUnjudged, and a terminal state absorbs whatever follows.
type Task struct {
	maxBytes  int64
	view      view.Task // less its artifacts
	artifacts *digest.Assembly
	sealed    map[string]any // the metadata of the event that set the status
	statuses  int            // how many it has taken
	strays    int            // appends that started an artifact
	// sizes is the memory that each thing in view takes.
	sizes struct{ message, history, metadata limit.Size }
}

// NewTask returns a task whose ids are known as far as info gives them, and whose
// content may be maxBytes long.
func NewTask(info a2a.TaskInfo, maxBytes int64) Task {
	return Task{maxBytes: maxBytes, view: view.Task{Info: info}, artifacts: new(digest.Assembly)}
}

// State returns the task's state.
func (t *Task) State() task.State { return task.State(t.view.State) }

// ID returns the task's id, once it is known.
func (t *Task) ID() a2a.TaskID { return t.view.Info.TaskID }

// Err returns why the task is failed, canceled or rejected.
func (t *Task) Err() error {
	if t.view.Err == nil {
		return nil
	}
	return t.Status().Err()
}

// Size returns about how much memory the artifacts take.
func (t *Task) Size() int64 { return t.artifacts.Size().Total() }

// Status returns the task less its artifacts, in constant time.
func (t *Task) Status() task.Snapshot { return task.Snapshot(opaque.Wrap(t.view)) }

// Snapshot returns the task as it stands.
func (t *Task) Snapshot() task.Snapshot {
	v := t.view
	if state := t.State(); state != task.StateUnjudged && state != task.StateCompleted {
		for _, a := range t.artifacts.Artifacts() {
			held := *a // which later chunks add to
			held.Metadata = maps.Clone(a.Metadata)
			v.Artifacts = append(v.Artifacts, &held)
		}
	}
	return task.Snapshot(opaque.Wrap(v))
}

// claimed returns the state that an agent's word can give a task.
func claimed(said a2a.TaskState) task.State {
	if said == a2a.TaskStateCompleted {
		return task.StateUnjudged
	}
	for s := range task.StateRejected + 1 {
		if s.A2A() == said {
			return s
		}
	}
	return task.StateUnknown
}

// Apply takes an event from the agent. A Message is a direct reply, and so a
// claim of completion.
func (t *Task) Apply(event a2a.Event) error {
	if t.State() >= task.StateUnjudged {
		return nil
	}
	_, isMessage := event.(*a2a.Message)
	t.view.Direct = isMessage && (t.State() == task.StateUnknown && t.Size() == 0 || t.State().Interrupted())
	if err := t.identify(event.TaskInfo()); err != nil {
		return err
	}
	switch e := event.(type) {
	case *a2a.Task:
		t.takeTask(e)
	case *a2a.TaskStatusUpdateEvent:
		t.takeStatus(e.Status, e.Metadata)
	case *a2a.TaskArtifactUpdateEvent:
		if e.Artifact != nil && t.artifacts.Add(e.Artifact, e.Append) {
			t.strays++
		}
	case *a2a.Message:
		if t.view.Direct {
			t.artifacts = new(digest.Assembly)
		}
		t.takeStatus(a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: e}, e.Metadata)
	}
	return t.checkSize()
}

// Replace takes a whole copy of the task in place of all that was held, an
// unjudged claim included. With keep, a copy that has no artifacts doesn't erase
// those that were streamed.
func (t *Task) Replace(copied *a2a.Task, keep bool) error {
	if t.State().Terminal() {
		return nil
	}
	if err := t.identify(copied.TaskInfo()); err != nil {
		return err
	}
	if t.Size() > 0 && (!keep || len(copied.Artifacts) > 0) {
		t.artifacts = new(digest.Assembly)
	}
	t.view.Direct = false
	t.takeTask(copied)
	return t.checkSize()
}

// Identify takes only the ids of something that the agent said.
func (t *Task) Identify(said a2a.TaskInfo) error {
	if t.State() >= task.StateUnjudged {
		return nil
	}
	return t.identify(said)
}

func (t *Task) identify(said a2a.TaskInfo) error {
	known := &t.view.Info
	known.TaskID, known.ContextID = cmp.Or(known.TaskID, said.TaskID), cmp.Or(known.ContextID, said.ContextID)
	if differs(said.TaskID, known.TaskID) || differs(said.ContextID, known.ContextID) {
		return fmt.Errorf("%w: expected task %.100q in context %.100q, found %.100q in %.100q",
			ErrForeignEvent, known.TaskID, known.ContextID, said.TaskID, said.ContextID)
	}
	return nil
}

func (t *Task) takeTask(whole *a2a.Task) {
	t.artifacts.Snapshot(whole.Artifacts)
	t.view.History, t.view.Metadata = whole.History, nil
	t.sizes.history, t.sizes.metadata = limit.Size{}, limit.Size{}
	for _, message := range whole.History {
		digest.StripMessage(message)
		t.sizes.history = t.sizes.history.Plus(digest.MessageSize(message))
	}
	t.takeStatus(whole.Status, whole.Metadata)
}

// maxMetadata stops a stream of updates from growing a task's metadata for ever:
// past this many bytes, an update's replaces it.
const maxMetadata = 16 << 10

func (t *Task) takeStatus(status a2a.TaskStatus, metadata map[string]any) {
	if status.Message != nil { // a copy, since an earlier snapshot may hold it
		status.Message = new(*status.Message)
		digest.StripMessage(status.Message) // so that no agent can pose as the gate
	}
	v, state := &t.view, claimed(status.State)
	v.State, v.Status, v.QuestionVerified, v.Explanation, t.sealed = int(state), status, false, nil, metadata
	t.statuses++
	t.sizes.message = digest.MessageSize(status.Message)
	if len(metadata) > 0 {
		if len(v.Metadata) > 0 && digest.Size(nil, v.Metadata) <= maxMetadata {
			merged := maps.Clone(v.Metadata) // snapshots share the old map
			maps.Copy(merged, metadata)
			metadata = merged
		}
		v.Metadata, t.sizes.metadata = metadata, digest.ObjectSize(metadata)
	}
	if state.Terminal() {
		v.Err = &task.FailedError{TaskID: t.ID(), State: state, Message: clone.Deep.Message(status.Message)}
	}
}

// checkSize drops a task's content once there is too much, and with it any claim
// about that content. A result may weigh maxBytes, and all that the
// task holds has the budget that one reply's decoder has.
func (t *Task) checkSize() error {
	result, budget := t.artifacts.Size().Plus(t.sizes.message), limit.Budget{TaskBytes: t.maxBytes}
	if result.Weight() <= t.maxBytes && budget.Spend(result.Plus(t.sizes.history).Plus(t.sizes.metadata).Total()) {
		return nil
	}
	kept := t.view
	if *t = NewTask(kept.Info, t.maxBytes); kept.Err == nil {
		return budget.Err()
	}
	t.view.State, t.view.Status, t.view.Err = kept.State, kept.Status, kept.Err
	return nil
}

// Claim returns what an unjudged task offers the gate.
func (t *Task) Claim() gate.Claim {
	t.artifacts.Settle() // the gate reads them outside of any step
	v := &t.view
	claim := gate.Claim{
		TaskID: v.Info.TaskID, ContextID: v.Info.ContextID,
		Artifacts: t.artifacts, Message: v.Status.Message, Direct: v.Direct, Metadata: t.sealed,
	}
	if v.Direct {
		claim.TaskID, claim.ContextID = claim.Message.TaskID, claim.Message.ContextID
	}
	return claim
}

// Complete gives an unjudged task the gate's result, and is the only way to task.StateCompleted.
func (t *Task) Complete(result *gate.Result) {
	if t.State() == task.StateUnjudged {
		t.view.State = int(task.StateCompleted)
		done := view.Result{Judged: result, Pieces: t.strays > 1, Task: t.view}
		if result.Grounds().Seal != nil { // which covers neither history nor metadata
			done.Pieces, done.Task.History, done.Task.Metadata = false, nil, nil
		}
		t.view.Result = new(opaque.Wrap(done))
	}
}

// End ends a task with a refusal, or a *task.FailedError that was met elsewhere.
// It withholds all content, and leaves a terminal task as it is.
func (t *Task) End(outcome error) {
	if t.State().Terminal() {
		return
	}
	state := task.StateFailed
	if failed, ok := errors.AsType[*task.FailedError](outcome); ok {
		state = min(max(failed.State, state), task.StateRejected)
	}
	t.view = view.Task{Info: t.view.Info, Direct: t.view.Direct, State: int(state), Err: outcome}
	t.artifacts, t.sealed = new(digest.Assembly), nil
}
