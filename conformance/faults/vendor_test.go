package faults_test

import (
	"context"
	"iter"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/conformance/agenttest"
)

// vendor is what an agent offers to a client whose message may have been lost.
type vendor string

const (
	keyed   vendor = "keyed"
	listing vendor = "lists"
	bare    vendor = "neither"
)

func (v vendor) options() []agenttest.Option {
	switch v {
	case listing:
		return []agenttest.Option{agenttest.ResultsOnly()}
	case bare:
		refuse := func(h a2asrv.RequestHandler) a2asrv.RequestHandler { return unlisted{h} }
		return []agenttest.Option{agenttest.ResultsOnly(), agenttest.WrapHandler(refuse)}
	}
	return nil
}

type unlisted struct{ a2asrv.RequestHandler }

func (unlisted) ListTasks(context.Context, *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return nil, a2a.ErrUnsupportedOperation
}

// arrivals notes the messages that reach an agent, whether or not it runs them.
type arrivals struct {
	a2asrv.RequestHandler

	mu        sync.Mutex
	times     map[string]int // by message id
	latest    map[string]int // each job's furthest turn
	overtaken int            // by a later message of their task
}

func (a *arrivals) wrap(h a2asrv.RequestHandler) a2asrv.RequestHandler {
	a.RequestHandler, a.times, a.latest = h, map[string]int{}, map[string]int{}
	return a
}

func (a *arrivals) note(message *a2a.Message) {
	j, turn, _ := jobOf(message) // the worker reports a message that isn't a job's
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.times[message.ID]++; turn < a.latest[j.name] {
		a.overtaken++
	}
	a.latest[j.name] = max(a.latest[j.name], turn)
}

func (a *arrivals) counts() (repeated, overtaken int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return aboveOne(a.times), a.overtaken
}

func aboveOne(times map[string]int) (messages int) {
	for _, n := range times {
		if n > 1 {
			messages++
		}
	}
	return messages
}

func (a *arrivals) SendMessage(ctx context.Context, r *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	a.note(r.Message)
	return a.RequestHandler.SendMessage(ctx, r)
}

func (a *arrivals) SendStreamingMessage(ctx context.Context, r *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	a.note(r.Message)
	return a.RequestHandler.SendStreamingMessage(ctx, r)
}
