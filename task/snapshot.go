package task

import (
	"cmp"
	"errors"
	"maps"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/view"
	"github.com/a2agate/a2agate/trust"
)

// VerdictKey is the metadata member in which [Snapshot.A2A] puts the verdict.
const VerdictKey = profile.VerdictKey

// Snapshot is a task at one moment. The zero value is an unknown task.
type Snapshot opaque.Value[view.Task]

func (s Snapshot) view() view.Task { return opaque.Open(opaque.Value[view.Task](s)) }

// ID returns the task's id. A direct reply may have none.
func (s Snapshot) ID() a2a.TaskID { return s.view().Info.TaskID }

// ContextID returns the id of the conversation that the task belongs to.
func (s Snapshot) ContextID() string { return s.view().Info.ContextID }

// State returns the task's state.
func (s Snapshot) State() State { return State(s.view().State) }

// QuestionVerified reports whether the task waits for its caller with a question
// that has passed the gate. Only an agent that seals its questions asks such ones.
func (s Snapshot) QuestionVerified() bool { return s.view().QuestionVerified }

// Result returns the result of a completed task, and otherwise nil.
func (s Snapshot) Result() *Completed { return (*Completed)(s.view().Result) }

// Err returns why a task is failed, canceled or rejected: a *trust.Error where
// the gate refused it, and a *FailedError where the agent ended it.
func (s Snapshot) Err() error {
	switch err := s.view().Err.(type) { //nolint:errorlint // only an error that isn't wrapped can be copied
	case *FailedError:
		return &FailedError{TaskID: err.TaskID, State: err.State, Message: clone.Deep.Message(err.Message)}
	case *trust.Error:
		return new(*err)
	default:
		return err
	}
}

// Unverified is what an agent said of a task that no seal covers.
type Unverified struct {
	// Message and Artifacts are those of a task that has not completed. A question
	// is here too, even one that is sealed: see [Snapshot.QuestionVerified].
	Message   *a2a.Message
	Artifacts []*a2a.Artifact
	Timestamp *time.Time
	History   []*a2a.Message
	Metadata  map[string]any
}

// Unverified returns a copy of the agent's unsigned word. It is empty for a task
// that is unjudged or was refused.
func (s Snapshot) Unverified() (u Unverified) {
	v := s.view()
	if s.State() == StateUnjudged {
		return u
	}
	u.Artifacts, u.History = clone.Each(v.Artifacts, v.Copies.Artifact), clone.Each(v.History, v.Copies.Message)
	u.Metadata = v.Copies.Object(v.Metadata)
	if at := v.Status.Timestamp; at != nil {
		u.Timestamp = new(*at)
	}
	if s.State() != StateCompleted {
		u.Message = v.Copies.Message(cmp.Or(v.Explanation, v.Status.Message))
	}
	return u
}

// A2A returns the task, or the direct reply, in a2a-go's types, with the verdict
// in its metadata under [VerdictKey] in place of whatever the agent put there.
// A verified result comes without the history and metadata that aren't signed.
func (s Snapshot) A2A() a2a.SendMessageResult {
	u := s.Unverified()
	t := &a2a.Task{
		ID: s.ID(), ContextID: s.ContextID(), Artifacts: u.Artifacts, History: u.History,
		Status: a2a.TaskStatus{State: s.State().A2A(), Message: u.Message, Timestamp: u.Timestamp},
	}
	if done := s.Result(); done != nil {
		t.Artifacts, t.Status.Message = done.Artifacts(), done.Message()
		if done.Direct() {
			t.Status.Message.Metadata = s.withVerdict(t.Status.Message.Metadata)
			return t.Status.Message
		}
		if done.Evidence().Assurance == trust.VerifyArtifacts {
			t.History, u.Metadata = nil, nil
		}
	}
	t.Metadata = s.withVerdict(u.Metadata)
	return t
}

func (s Snapshot) withVerdict(metadata map[string]any) map[string]any {
	out := make(map[string]any, len(metadata)+1)
	maps.Copy(out, metadata)
	delete(out, VerdictKey)
	if refusal, ok := errors.AsType[*trust.Error](s.Err()); ok {
		out[VerdictKey] = map[string]any{"code": string(refusal.Code), "message": refusal.Error()}
	} else if s.State() == StateUnjudged {
		out[VerdictKey] = map[string]any{
			"code": "UNJUDGED", "message": "the agent calls the task completed, and its result has not been judged: get the task",
		}
	} else if s.State().Interrupted() {
		verdict := map[string]any{"questionVerified": s.QuestionVerified()}
		if s.QuestionVerified() && s.view().RequestsUnknown {
			verdict["requestsUnknown"] = true
		}
		out[VerdictKey] = verdict
	} else if s.Result() != nil {
		e := s.Result().Evidence()
		verdict := map[string]any{"assurance": string(e.Assurance), "provider": e.Provider, "peer": e.Peer, "relayed": e.Relayed}
		if e.KeyID != "" {
			verdict["issuer"], verdict["keyId"] = e.Issuer, e.KeyID
		}
		if p := e.Preview; p.Level != "" {
			verdict["preview"] = map[string]any{"level": string(p.Level), "result": p.Result, "message": p.Message}
		}
		if e.RequestsUnknown {
			verdict["requestsUnknown"] = true
		}
		out[VerdictKey] = verdict
	}
	return out
}
