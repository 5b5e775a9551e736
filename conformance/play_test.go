package conformance_test

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/push"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/internal/catalogue"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/pki"
)

// play is one run of one script: the agent's side, and the record of what it was asked.
type play struct {
	script  *catalogue.Script
	site    catalogue.Site
	binding a2a.TransportProtocol
	pace    pace

	mu sync.Mutex
	record
	// The honest card is served, and the clock is earlier, until these are turned off.
	honest, early bool
	polls         int
	webhook       *a2a.PushConfig
}

// pace is how the agent lets its result out.
type pace struct {
	blocks bool // a send waits for the result
	cuts   bool // the send's stream ends after its first event
	polls  int  // how many reads find the task still working
}

type record struct {
	calls       []agenttest.Operation
	sends       int
	ended       bool // the agent has told the task's end
	afterEnd    int  // calls since then
	fetches     int  // of any document
	cardFetches int
	faults      []string // requests that no correct client makes
}

func (p *play) snapshot() record {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.record
}

func (p *play) now() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.early {
		return catalogue.Now().Add(-catalogue.Earlier)
	}
	return catalogue.Now()
}

func (p *play) setTime(honest, early bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.honest, p.early = honest, early
}

func (p *play) fetch(origin, path string) (catalogue.Document, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fetches++
	if origin+path == p.script.CardURL {
		p.cardFetches++
	}
	if origin == p.site.Other.Origin {
		p.faults = append(p.faults, "fetched "+origin+path)
	}
	documents := p.script.Documents
	if p.honest {
		documents = p.script.Honest
	}
	document, found := documents[origin+path]
	return document, found
}

// end is called just before the agent tells the task's end.
func (p *play) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended, p.honest, p.early = true, false, false
}

// scriptedAgent answers for whichever play is on.
type scriptedAgent struct {
	a2asrv.RequestHandler
	stage  *stage
	origin string
}

func (a *scriptedAgent) enter(ctx context.Context, operation agenttest.Operation) *play {
	p := a.stage.current.Load()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = append(p.calls, operation)
	if p.ended {
		p.afterEnd++
	}
	binding, overHTTP := ctx.Value(bindingKey{}).(a2a.TransportProtocol)
	if !overHTTP {
		binding = a2a.TransportProtocolGRPC
	}
	want := p.site.Agent.Origin
	if p.script.CallsOther {
		want = p.site.Other.Origin
	}
	if binding != p.binding || a.origin != want {
		p.faults = append(p.faults, fmt.Sprintf("%s went to %s on %s", operation, a.origin, binding))
	}
	return p
}

// take checks a message against the script. It returns the answer where that is a
// question or a direct reply, and otherwise nil.
func (p *play) take(r *a2a.SendMessageRequest) a2a.SendMessageResult {
	p.mu.Lock()
	turn := min(p.sends, len(p.script.Sent)-1)
	p.sends++
	if pki.Must(digest.Request(r.Message)) != pki.Must(digest.Request(p.script.Sent[turn])) {
		p.faults = append(p.faults, "message "+r.Message.ID+" arrived changed")
	}
	if r.Config != nil {
		p.webhook = r.Config.PushConfig
	}
	p.mu.Unlock()

	if turn < len(p.script.Sent)-1 {
		return p.script.Questions[turn]
	}
	if reply, direct := p.script.Result.(*a2a.Message); direct {
		p.end()
		return reply
	}
	return nil
}

func (p *play) finished() *a2a.Task {
	p.end()
	task, _ := p.script.Result.(*a2a.Task)
	return task
}

// begun is the agent's first word after the last message.
func (p *play) begun() *a2a.Task {
	if p.script.Repeats {
		return p.script.Questions[0]
	}
	return working()
}

func working(artifacts ...*a2a.Artifact) *a2a.Task {
	return &a2a.Task{ID: catalogue.TaskID, ContextID: catalogue.ContextID, Status: a2a.TaskStatus{State: a2a.TaskStateWorking},
		Artifacts: artifacts}
}

// draft is content that is not in the result, for a client to keep by mistake.
func draft() *a2a.Artifact {
	return &a2a.Artifact{ID: "draft", Parts: []*a2a.Part{a2a.NewTextPart("A draft on " + catalogue.Marker)}}
}

func (p *play) stream(first a2a.Event, events []a2a.Event) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if len(events) == len(p.script.Events) && events != nil {
			p.end()
		}
		for _, event := range append([]a2a.Event{first}, events...) {
			if !yield(event, nil) {
				return
			}
		}
	}
}

func (a *scriptedAgent) SendMessage(ctx context.Context, r *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	p := a.enter(ctx, agenttest.Send)
	if answer := p.take(r); answer != nil {
		return answer, nil
	}
	if p.pace.blocks && !p.script.Repeats {
		return p.finished(), nil
	}
	return p.begun(), nil
}

func (a *scriptedAgent) SendStreamingMessage(ctx context.Context, r *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	p := a.enter(ctx, agenttest.Stream)
	if answer := p.take(r); answer != nil {
		return p.stream(answer, nil)
	}
	if p.pace.cuts {
		return p.stream(p.begun(), p.script.Events[:min(1, len(p.script.Events)-1)])
	}
	return p.stream(p.begun(), p.script.Events)
}

// SubscribeToTask repeats every event, as if the server had kept them.
func (a *scriptedAgent) SubscribeToTask(ctx context.Context, _ *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	p := a.enter(ctx, agenttest.Subscribe)
	return p.stream(working(draft()), p.script.Events)
}

func (a *scriptedAgent) GetTask(ctx context.Context, _ *a2a.GetTaskRequest) (*a2a.Task, error) {
	p := a.enter(ctx, agenttest.Get)
	p.mu.Lock()
	p.polls++
	early, webhook := p.polls <= p.pace.polls && !p.ended, p.webhook
	sends, stuck := p.sends, p.afterEnd > 10
	p.mu.Unlock()
	switch {
	case stuck: // a quick failure, in place of a hang
		return nil, fmt.Errorf("%w: the task has been read again and again", a2a.ErrInvalidRequest)
	case sends > 0 && sends < len(p.script.Sent):
		return p.script.Questions[sends-1], nil
	case !early:
		return p.finished(), nil
	}
	if webhook == nil {
		return working(draft()), nil
	}
	// The notification lies, since it must be taken only as a cue.
	notification := working(draft())
	notification.Status.State = a2a.TaskStateCompleted
	sender := push.NewHTTPPushSender(&push.HTTPSenderConfig{AllowPrivateNetworks: true, FailOnError: true})
	return working(draft()), sender.SendPush(ctx, webhook, notification)
}

// CancelTask comes too late.
func (a *scriptedAgent) CancelTask(ctx context.Context, _ *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return a.enter(ctx, agenttest.Cancel).finished(), nil
}

func (a *scriptedAgent) ListTasks(ctx context.Context, _ *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return &a2a.ListTasksResponse{Tasks: []*a2a.Task{a.enter(ctx, agenttest.List).finished()}, TotalSize: 1, PageSize: 1}, nil
}
