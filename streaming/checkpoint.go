package streaming

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// CheckpointVersion is the version of the format that this release writes.
const CheckpointVersion = 1

// Checkpoint is what another process needs to go on with a task. It holds no
// content and no secret, and is stored as JSON. It has no way to say that a task
// completed: whoever resumes reads the task, and judges it again.
type Checkpoint struct {
	Version int `json:"version"`
	// Agent is the agent's URL without its query, which may hold a secret.
	// AgentDigest covers the whole URL.
	Agent       string `json:"agent"`
	AgentDigest string `json:"agentDigest"`
	Scope       string `json:"scope,omitempty"`
	// Assurance is the least that the task may be judged at. A resumer's policy
	// can raise it, and nothing lowers it.
	Assurance trust.Assurance `json:"assurance"`

	TaskID    a2a.TaskID `json:"taskId,omitempty"`
	ContextID string     `json:"contextId,omitempty"`
	Tenant    string     `json:"tenant,omitempty"`
	// Joined says that the task's first message was someone else's.
	Joined    bool      `json:"joined,omitempty"`
	Requests  []Request `json:"requests,omitempty"`
	FirstSent time.Time `json:"firstSent,omitzero"`
	// Unanswered says that the agent has not yet reacted to the last request,
	// and Question identifies the status that the request replied to.
	Unanswered bool   `json:"unanswered,omitempty"`
	Question   string `json:"question,omitempty"`
	// Lost says that the task shows no sign of the last request, which may
	// therefore be sent again under its id.
	Lost bool `json:"lost,omitempty"`

	SessionHeaders map[string]string `json:"sessionHeaders,omitempty"`
	Extensions     []string          `json:"extensions,omitempty"`
	PushID         string            `json:"pushId,omitempty"`
	// Ended is set once the task has failed, or been refused.
	Ended *Ending `json:"ended,omitempty"`
}

// Request is one message of the task, oldest first.
type Request struct {
	MessageID string `json:"messageId"`
	// Digest is empty for an agent that doesn't sign.
	Digest string `json:"digest,omitempty"`
	// Uncertain says that the message may or may not have arrived.
	Uncertain bool `json:"uncertain,omitempty"`
}

// Ending is how a task ended without a result. Code is set for a refusal.
type Ending struct {
	State a2a.TaskState `json:"state"`
	Code  trust.Code    `json:"code,omitempty"`
}

// Check refuses a checkpoint that no release up to this one could have written.
func (c Checkpoint) Check() error {
	switch {
	case c.Version != CheckpointVersion:
		return fmt.Errorf("expected a checkpoint of version %d, found version %d", CheckpointVersion, c.Version)
	case !c.Assurance.AtLeast(trust.VerifyTransport):
		return fmt.Errorf("the checkpoint has the unknown assurance %.40q", c.Assurance)
	case c.Ended != nil && c.Ended.Code != "" && (!c.Ended.Code.Refusal() || strings.Trim(string(c.Ended.Code), "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") != ""):
		return fmt.Errorf("expected the code of a refusal in the checkpoint, found %.40q", string(c.Ended.Code))
	case (c.Unanswered || c.Lost) && len(c.Requests) == 0:
		return errors.New("the checkpoint awaits the answer to a request that it doesn't list")
	}
	return nil
}

func (c *Checkpoint) arrive() {
	c.Requests = slices.Clone(c.Requests)
	c.Requests[len(c.Requests)-1].Uncertain = false
}

func (c *Checkpoint) answer() { c.Unanswered, c.Question, c.Lost = false, "", false }

func (e *Ending) err(c Checkpoint) error {
	if e.Code != "" {
		return &trust.Error{Code: e.Code, Agent: c.Agent, TaskID: c.TaskID, Message: "the task was refused before its checkpoint was written"}
	}
	failed := &task.FailedError{TaskID: c.TaskID, State: task.StateFailed}
	for _, state := range []task.State{task.StateCanceled, task.StateRejected} {
		if e.State == state.A2A() {
			failed.State = state
		}
	}
	return failed
}

// Checkpoint returns the task's checkpoint as it stands.
func (f *Follower) Checkpoint() Checkpoint {
	f.mu.Lock()
	c := f.record
	c.Requests = slices.Clone(c.Requests)
	f.mu.Unlock()
	status := f.Status()
	c.TaskID, c.ContextID = status.ID(), status.ContextID()
	if err := status.Err(); err != nil {
		c.Ended = &Ending{State: status.State().A2A()}
		if refusal, ok := errors.AsType[*trust.Error](err); ok {
			c.Ended.Code = refusal.Code
		}
	}
	return c
}

func (f *Follower) pushID() string { return f.Checkpoint().PushID }

func (f *Follower) update(change func(*Checkpoint)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.record)
}

// register tells the ledger what the task has been sent.
func (f *Follower) register() {
	c := f.known()
	if c.TaskID != "" && f.naming.CompareAndSwap(true, false) {
		f.Ledger.begin(c)
	}
	f.Ledger.record(c)
}

const saveTimeout = 30 * time.Second

// save delivers the checkpoint if it has changed.
func (f *Follower) save(ctx context.Context) error {
	f.register()
	if f.Save == nil {
		return nil
	}
	f.saving.Lock()
	defer f.saving.Unlock()
	c := f.Checkpoint()
	if reflect.DeepEqual(&c, f.saved) {
		return nil
	}
	// A context that ends as the task's id arrives must not cost the record of it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	if err := f.Save(ctx, c); err != nil {
		return fmt.Errorf("saving the checkpoint: %w", err)
	}
	f.saved = &c
	return nil
}

// sent is what the gate must find in the seal.
func (f *Follower) sent() trust.Sent {
	c := f.Ledger.Complete(f.known())
	sent := trust.Sent{Tenant: c.Tenant, First: c.FirstSent, Joined: c.Joined, Require: c.Assurance}
	f.mu.Lock()
	defer f.mu.Unlock()
	sent.TaskID, sent.ContextID = f.record.TaskID, f.record.ContextID
	for _, r := range c.Requests {
		if r.Digest == "" { // sent before the policy asked for seals
			sent.Requests, sent.Joined = nil, true
			continue
		}
		request := trust.Request{Digest: r.Digest, Uncertain: r.Uncertain}
		for _, m := range f.messages {
			if m.ID == r.MessageID {
				request.Message = m
			}
		}
		sent.Requests = append(sent.Requests, request)
	}
	return sent
}
