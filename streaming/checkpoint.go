package streaming

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/trust"
)

// ErrNothingSent is the outcome of a task whose first message was never taken.
var ErrNothingSent = errors.New("no message has been delivered, so there is no task")

// Checkpoint is what another process needs to go on with a task. It is stored as JSON.
// It holds no content and no credential, but keep it private: while a message is in doubt,
// it holds that message's key. It has no way to say that a task completed: whoever resumes
// reads the task, and judges it again.
type Checkpoint struct {
	// Version is that of the format, 1.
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
	// Asked identifies the questions that came as artifacts, which are no part of the answer.
	Asked []string `json:"asked,omitempty"`
	// Before identifies what the task held when the last request replied, which is no part of that turn.
	Before []string `json:"before,omitempty"`
	// Key lets the last request be sent again until RepeatUntil, while it is in
	// doubt. Whoever has it and the message can read the agent's answer.
	Key         string    `json:"key,omitempty"`
	RepeatUntil time.Time `json:"repeatUntil,omitzero"`
	// TurnedAway is the id of a message that met a 429 or a 503, and TurnedAwayKey its key. A
	// gateway may have passed it on all the same, so it keeps that key if it is sent again.
	TurnedAway    string `json:"turnedAway,omitempty"`
	TurnedAwayKey string `json:"turnedAwayKey,omitempty"`
	// Content is the first request's digest, for an agent that doesn't sign, until its task is known.
	Content string `json:"content,omitempty"`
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
	case c.Version != 1:
		return fmt.Errorf("expected a checkpoint of version 1, found version %d", c.Version)
	case !c.Assurance.AtLeast(trust.VerifyTransport):
		return fmt.Errorf("the checkpoint has the unknown assurance %.40q", c.Assurance)
	case c.Ended != nil && c.Ended.Code != "" &&
		(!c.Ended.Code.Refusal() || strings.Trim(string(c.Ended.Code), "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") != ""):
		return fmt.Errorf("expected the code of a refusal in the checkpoint, found %.40q", string(c.Ended.Code))
	case (c.Unanswered || c.Lost) && len(c.Requests) == 0:
		return errors.New("the checkpoint awaits the answer to a request that it doesn't list")
	}
	return nil
}
