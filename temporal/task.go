package temporal

import (
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/trust"
)

// Request begins a task. All of it enters the workflow's history.
type Request struct {
	// Agent is a name that the worker's [Config.Agent] knows.
	Agent   string
	Message *a2a.Message
	// Require is the least assurance that the task may have, as in [client.Require].
	Require trust.Assurance
	// SessionHeaders are as in [client.WithSessionHeader], and must not be secrets.
	SessionHeaders map[string]string
	// Receipt asks for the result's receipt, and so requires a verified result.
	Receipt bool
	// MaxInputBytes is the most that Temporal takes as an activity's input, before
	// any payload codec. Zero is the server's default limit, 2 MiB.
	MaxInputBytes int
}

// Task is a task as a workflow last knew it. It may be passed to a child
// workflow, or through continue-as-new.
type Task struct {
	Agent      string            `json:"agent"`
	Checkpoint client.Checkpoint `json:"checkpoint,omitzero"`
	// Receipt is the request's. With it, Sent keeps the task's messages, which a
	// receipt holds and a checkpoint doesn't.
	Receipt bool              `json:"receipt,omitempty"`
	Sent    []json.RawMessage `json:"sent,omitempty"`
	// MaxInputBytes is the request's.
	MaxInputBytes int `json:"maxInputBytes,omitempty"`

	// After [Await], exactly one of these is set.
	Question *Question `json:"question,omitempty"`
	Result   *Result   `json:"result,omitempty"`
}

// Question is what an agent needs before it goes on.
type Question struct {
	// Verified is a worker's record that the agent sealed this question, after the messages that were sent.
	Verified bool `json:"verified,omitempty"`
	// Authorization says that the agent needs that, and not input.
	Authorization bool   `json:"authorization,omitempty"`
	Text          string `json:"text,omitempty"`
	Parts         Parts  `json:"parts,omitempty"`
}

// The activities' names, which histories hold.
const (
	sendActivity   = "a2agate.Send"
	awaitActivity  = "a2agate.Await"
	cancelActivity = "a2agate.Cancel"
)

// call is an activity's input.
type call struct {
	Task
	Message        json.RawMessage   `json:"message,omitempty"`
	Require        trust.Assurance   `json:"require,omitempty"`
	SessionHeaders map[string]string `json:"sessionHeaders,omitempty"`
}

// progress is an activity's output.
type progress struct {
	Checkpoint client.Checkpoint `json:"checkpoint"`
	Question   *Question         `json:"question,omitempty"`
	Result     *Result           `json:"result,omitempty"`
}
