package answers

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

const (
	request = "When does the ferry leave?"
	answer  = "The ferry leaves at 9:40."

	taskID    = "t-1"
	contextID = "c-1"
)

var tokens = []string{"The fer", "ry lea", "ves at", " 9:40."}

// row is one conversation with an agent that doesn't sign.
type row struct {
	name    string
	version a2a.ProtocolVersion // 1.0 unless given
	only    []mode              // all three unless given
	turn
	// then is a second turn. After a question it is the reply, and otherwise a new task in the same context.
	then *turn

	// historyLength is what the caller asks for, if anything.
	historyLength *int
	// frame writes a streamed JSON-RPC response, in place of a server-sent event and under no content type.
	frame func(response []byte) []byte
	// intercept sees each request first, and reports whether it has answered it.
	intercept func(a *agent, w http.ResponseWriter, c *call) bool
}

// turn is what the agent does with one message, and what the caller must make of it.
type turn struct {
	// says is the caller's part: the text of request, unless given.
	says *a2a.Part
	// stream is what a streaming send gets. A read and a blocking send get what a store makes of it, unless these are given.
	stream   []a2a.Event
	read     *a2a.Task
	blocking a2a.Event
	// cutAfter, unless zero, breaks the connection after so many events. The agent works on.
	cutAfter int

	// The outcome is a question or a failure that holds this text, or else exactly this answer.
	answer, question, failure string
	// mayFail allows an error in place of the answer.
	mayFail bool
	// noise may come with the answer. Thoughts may be shown only under a label, and what is absent is never part of the answer.
	noise, thoughts, absent []string
}

type mode string

const (
	streamed mode = "streamed"
	polled   mode = "polled"
	blocking mode = "blocking"
)

// sent stands for the caller's message of this turn, in a task's history or a status.
var sent = &a2a.Message{ID: "sent", Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{text(request)}}

// events flattens events and lists of them.
func events(items ...any) (list []a2a.Event) {
	for _, item := range items {
		if more, ok := item.([]a2a.Event); ok {
			list = append(list, more...)
		} else {
			list = append(list, item.(a2a.Event))
		}
	}
	return list
}

// each makes an event of each token. n counts from 1.
func each(tokens []string, event func(n int, token *a2a.Part) a2a.Event) (list []a2a.Event) {
	for i, token := range tokens {
		list = append(list, event(i+1, text(token)))
	}
	return list
}

func text(s string) *a2a.Part { return a2a.NewTextPart(s) }

func data(v map[string]any) *a2a.Part { return a2a.NewDataPart(v) }

func marked(part *a2a.Part, key string, value any) *a2a.Part {
	part.SetMeta(key, value)
	return part
}

// message is the agent's, and names no task.
func message(id any, parts ...*a2a.Part) *a2a.Message {
	parts = append([]*a2a.Part{}, parts...) // a list on the wire, even if empty
	return &a2a.Message{ID: fmt.Sprint("m-", id), ContextID: contextID, Role: a2a.MessageRoleAgent, Parts: parts}
}

// taskMessage is the agent's, and names the task.
func taskMessage(id any, parts ...*a2a.Part) *a2a.Message {
	m := message(id, parts...)
	m.TaskID = taskID
	return m
}

func wholeTask(state a2a.TaskState, history ...*a2a.Message) *a2a.Task {
	return &a2a.Task{ID: taskID, ContextID: contextID, Status: a2a.TaskStatus{State: state}, History: history}
}

func submitted() *a2a.Task { return wholeTask(a2a.TaskStateSubmitted, sent) }

func status(state a2a.TaskState, m *a2a.Message) *a2a.TaskStatusUpdateEvent {
	return &a2a.TaskStatusUpdateEvent{TaskID: taskID, ContextID: contextID, Status: a2a.TaskStatus{State: state, Message: m}}
}

func working(id any, parts ...*a2a.Part) *a2a.TaskStatusUpdateEvent {
	return status(a2a.TaskStateWorking, taskMessage(id, parts...))
}

func completed() *a2a.TaskStatusUpdateEvent { return status(a2a.TaskStateCompleted, nil) }

// artifact starts or replaces an artifact.
func artifact(id any, name string, parts ...*a2a.Part) *a2a.TaskArtifactUpdateEvent {
	content := &a2a.Artifact{ID: a2a.ArtifactID(fmt.Sprint("a-", id)), Name: name, Parts: parts}
	return &a2a.TaskArtifactUpdateEvent{TaskID: taskID, ContextID: contextID, Artifact: content}
}

// chunks streams tokens as one artifact.
func chunks(id any, name string, tokens []string) []a2a.Event {
	return each(tokens, func(n int, token *a2a.Part) a2a.Event {
		chunk := artifact(id, name, token)
		chunk.Append, chunk.LastChunk = n > 1, n == len(tokens)
		return chunk
	})
}

// under returns the events as those of another task.
func under(id a2a.TaskID, list ...a2a.Event) []a2a.Event {
	list = slices.Clone(list)
	for i, event := range list {
		switch e := event.(type) {
		case *a2a.Task:
			t := *e
			t.ID, t.Status.Message, t.History, list[i] = id, messageUnder(id, t.Status.Message), nil, &t
			for _, m := range e.History {
				t.History = append(t.History, messageUnder(id, m))
			}
		case *a2a.TaskStatusUpdateEvent:
			u := *e
			u.TaskID, u.Status.Message, list[i] = id, messageUnder(id, u.Status.Message), &u
		case *a2a.TaskArtifactUpdateEvent:
			u := *e
			u.TaskID, list[i] = id, &u
		case *a2a.Message:
			list[i] = messageUnder(id, e)
		}
	}
	return list
}

func messageUnder(id a2a.TaskID, m *a2a.Message) *a2a.Message {
	if m == nil || m.TaskID == "" {
		return m
	}
	moved := *m
	moved.TaskID = id
	return &moved
}
