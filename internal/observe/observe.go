// Package observe is what the client tells a telemetry backend, so that only a
// program that wants one links it. It imports only a2a-go's types.
package observe

import (
	"context"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Kind is a kind of step, by the name that logs and traces give it.
type Kind string

// Steps that last are begun, and the others are counted.
const (
	Task     Kind = "task"          // from a send or a wait until the task ends or asks
	Card     Kind = "card"          // getting an admitted card, from the cache or the agent
	Attempt  Kind = "request"       // one request on the wire
	Gate     Kind = "gate"          // one verdict on a result
	Question Kind = "gate.question" // one verdict on a question
	Retry    Kind = "retry"         // counted: a request is about to be repeated
	Repeat   Kind = "repeat"        // counted: that request is a keyed message, which may have arrived
	Resume   Kind = "resume"        // counted: a stream was lost, and the task is followed anew
)

// Step is one piece of work for an agent.
type Step struct {
	Kind Kind
	// Agent is the agent's URL without its query, and Name is from its card.
	Agent, Name string
	// Operation and Binding are set for an Attempt.
	Operation string
	Binding   a2a.TransportProtocol
}

// Outcome is how a step ended. It holds no content.
type Outcome struct {
	TaskID     a2a.TaskID
	ContextID  string
	State      string
	Assurance  string
	HTTPStatus int
	Err        error
	// Preview is the level that a Gate step previewed, if any, and PreviewResult what came of it.
	Preview, PreviewResult string
}

// Observer receives steps from many goroutines at once.
type Observer interface {
	// Begin returns the step's context, and a function to call once at its end.
	Begin(ctx context.Context, step Step) (context.Context, func(Outcome))
	Count(ctx context.Context, step Step)
	// Continue returns ctx as a part of the step that earlier belongs to.
	Continue(ctx, earlier context.Context) context.Context
	// Inject writes ctx's trace context into a request's header.
	Inject(ctx context.Context, header http.Header)
}
