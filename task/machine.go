package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust"
)

// ErrForeignEvent matches an event that names another task or context.
var ErrForeignEvent = fmt.Errorf("%w: it is about another task", a2a.ErrInvalidAgentResponse)

// Machine is one task's state. It owns the events that it is given, which hold
// only JSON values. It is safe for concurrent use.
type Machine struct {
	maxBytes int64
	judging  sync.Mutex // held through a verdict, which may wait for a card

	mu        sync.Mutex
	view      Snapshot // less its artifacts
	artifacts *digest.Assembly
	sizes     sizes
	strays    int  // appends that started an artifact
	frozen    bool // the gate has the claim
}

// sizes is the memory that each thing in a machine's view takes. The values of the
// last metadata are all in the merged metadata too.
type sizes struct{ message, history, metadata limit.Size }

// NewMachine returns a task whose ids are known as far as info gives them, and
// whose content may be maxBytes long: see checkSize.
func NewMachine(info a2a.TaskInfo, maxBytes int64) *Machine {
	return &Machine{maxBytes: maxBytes, view: Snapshot{info: info}, artifacts: new(digest.Assembly)}
}

// Apply takes an event from the agent. A Message is a direct reply, and so a
// claim of completion.
func (m *Machine) Apply(event a2a.Event) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.view.state >= StateUnjudged {
		return nil
	}
	_, message := event.(*a2a.Message)
	m.view.direct = message && (m.view.state == StateUnknown && m.artifacts.Size().Total() == 0 || m.view.state.Interrupted())
	if err := m.identify(event.TaskInfo()); err != nil {
		return err
	}
	switch e := event.(type) {
	case *a2a.Task:
		m.takeTask(e)
	case *a2a.TaskStatusUpdateEvent:
		m.takeStatus(e.Status, e.Metadata)
	case *a2a.TaskArtifactUpdateEvent:
		if e.Artifact != nil && m.artifacts.Add(e.Artifact, e.Append) {
			m.strays++
		}
	case *a2a.Message:
		if m.view.direct {
			m.artifacts = new(digest.Assembly)
		}
		m.takeStatus(a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: e}, e.Metadata)
	}
	return m.checkSize()
}

// Replace takes a whole copy of the task in place of all that was held, an
// unjudged claim included. With keep, a copy that has no artifacts doesn't erase
// those that were streamed.
func (m *Machine) Replace(t *a2a.Task, keep bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.view.state.Terminal() || m.frozen {
		return nil
	}
	if err := m.identify(t.TaskInfo()); err != nil {
		return err
	}
	if m.artifacts.Size().Total() > 0 && (!keep || len(t.Artifacts) > 0) {
		m.artifacts = new(digest.Assembly)
	}
	m.view.direct = false
	m.takeTask(t)
	return m.checkSize()
}

// Identify takes only the ids of something that the agent said.
func (m *Machine) Identify(said a2a.TaskInfo) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.view.state >= StateUnjudged {
		return nil
	}
	return m.identify(said)
}

func (m *Machine) identify(said a2a.TaskInfo) error {
	known := &m.view.info
	known.TaskID, known.ContextID = cmp.Or(known.TaskID, said.TaskID), cmp.Or(known.ContextID, said.ContextID)
	if cmp.Or(said.TaskID, known.TaskID) != known.TaskID || cmp.Or(said.ContextID, known.ContextID) != known.ContextID {
		return fmt.Errorf("%w: expected task %.100q in context %.100q, found %.100q in %.100q",
			ErrForeignEvent, known.TaskID, known.ContextID, said.TaskID, said.ContextID)
	}
	return nil
}

func (m *Machine) takeTask(t *a2a.Task) {
	m.artifacts.Snapshot(t.Artifacts)
	m.sizes = sizes{}
	for _, message := range t.History {
		digest.StripMessage(message)
		m.sizes.history = m.sizes.history.Plus(digest.MessageSize(message))
	}
	m.view.history, m.view.metadata = t.History, nil
	m.takeStatus(t.Status, t.Metadata)
}

// maxMetadata stops a stream of updates from growing a task's metadata for ever:
// past this many bytes, an update's replaces it.
const maxMetadata = 16 << 10

func (m *Machine) takeStatus(status a2a.TaskStatus, metadata map[string]any) {
	digest.StripMessage(status.Message) // so that no agent can pose as the gate
	v := &m.view
	v.state, v.status, v.lastMetadata = claimed(status.State), status, metadata
	m.sizes.message = digest.MessageSize(status.Message)
	switch {
	case len(metadata) == 0:
	case len(v.metadata) == 0 || digest.Size(nil, v.metadata) > maxMetadata:
		v.metadata, m.sizes.metadata = metadata, digest.ObjectSize(metadata)
	default: // snapshots share the old map
		v.metadata = maps.Clone(v.metadata)
		maps.Copy(v.metadata, metadata)
		m.sizes.metadata = digest.ObjectSize(v.metadata)
	}
	if v.state.Terminal() {
		v.err = &FailedError{TaskID: v.info.TaskID, State: v.state, Message: status.Message}
	}
}

// checkSize drops a task's content once there is too much, and with it any claim
// about that content. A result may weigh maxBytes, and all that the task holds has
// the budget that one reply's decoder has.
func (m *Machine) checkSize() error {
	result, budget := m.artifacts.Size().Plus(m.sizes.message), limit.Budget{TaskBytes: m.maxBytes}
	if result.Weight() <= m.maxBytes && budget.Spend(result.Plus(m.sizes.history).Plus(m.sizes.metadata).Total()) {
		return nil
	}
	m.artifacts, m.sizes = new(digest.Assembly), sizes{}
	if v := &m.view; v.state.Terminal() {
		v.history, v.metadata, v.lastMetadata = nil, nil, nil
		return nil
	}
	m.view = Snapshot{info: m.view.info}
	return budget.Err()
}

// Hash hashes the parts that have arrived, so that the verdict needn't.
func (m *Machine) Hash() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.frozen && !m.view.state.Terminal() {
		m.artifacts.Hash()
	}
}

// Judge takes an unjudged task through the gate, which is the only way to
// StateCompleted. A refusal fails the task, and is not Judge's error: that is
// for a verdict that couldn't be had, which leaves the task unjudged.
func (m *Machine) Judge(ctx context.Context, cards trust.CardFunc, sent trust.Sent) error {
	m.judging.Lock()
	defer m.judging.Unlock()
	claim, ok := m.freeze()
	if !ok {
		return nil
	}
	result, err := trust.Judge(ctx, cards, claim, sent)

	m.mu.Lock()
	defer m.mu.Unlock()
	m.frozen = false
	switch {
	case errors.Is(err, trust.ErrNoVerdict):
		return err
	case err != nil:
		m.end(err)
	case !m.view.state.Terminal():
		m.view.state, m.view.result = StateCompleted, &Completed{result: result, pieces: m.strays > 1 && result.Evidence().Assurance != trust.VerifyArtifacts}
	}
	return nil
}

func (m *Machine) freeze() (trust.Claim, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	v := &m.view
	m.frozen = v.state == StateUnjudged
	claim := trust.Claim{
		TaskID: v.info.TaskID, ContextID: v.info.ContextID,
		Artifacts: m.artifacts, Message: v.status.Message, Direct: v.direct, Metadata: v.lastMetadata,
	}
	if m.frozen && v.direct {
		claim.TaskID, claim.ContextID = claim.Message.TaskID, claim.Message.ContextID
	}
	return claim, m.frozen
}

// End ends a task with an outcome that was reached elsewhere: a refusal, or a
// *FailedError. It withholds all content, and leaves a terminal task as it is.
func (m *Machine) End(outcome error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.end(outcome)
}

func (m *Machine) end(outcome error) {
	if m.view.state.Terminal() {
		return
	}
	m.view, m.artifacts = Snapshot{info: m.view.info, direct: m.view.direct, state: StateFailed, err: outcome}, new(digest.Assembly)
	if failed, ok := errors.AsType[*FailedError](outcome); ok && failed.State > StateFailed {
		m.view.state = min(failed.State, StateRejected)
	}
}

// Status returns the task less its artifacts, in constant time.
func (m *Machine) Status() Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.view
}

// State returns the task's state.
func (m *Machine) State() State {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.view.state
}

// ID returns the task's id, once it is known.
func (m *Machine) ID() a2a.TaskID {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.view.info.TaskID
}

// Size returns about how much memory the artifacts take.
func (m *Machine) Size() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.artifacts.Size().Total()
}

// Snapshot returns the task as it stands.
func (m *Machine) Snapshot() Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.view
	if s.state != StateUnjudged && s.state != StateCompleted {
		for _, a := range m.artifacts.Artifacts() {
			// A copy, since the task may yet complete with these very parts.
			if a, err := wire.CopyArtifact(a); err == nil {
				s.artifacts = append(s.artifacts, a)
			}
		}
	}
	return s
}
