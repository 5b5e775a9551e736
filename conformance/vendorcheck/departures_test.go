package vendorcheck_test

import (
	"context"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/vendorcheck"
	"github.com/a2agate/a2agate/internal/profile"
)

type events = iter.Seq2[a2a.Event, error]

// flawed is an honest handler with one operation changed.
type flawed struct {
	a2asrv.RequestHandler
	send              func(*a2a.SendMessageRequest)
	sent              func(a2a.SendMessageResult, error) (a2a.SendMessageResult, error)
	get, cancel       func(*a2a.Task, error) (*a2a.Task, error)
	list              func(*a2a.ListTasksRequest)
	stream, subscribe func(a2a.Event) []a2a.Event
}

func (f flawed) SendMessage(ctx context.Context, r *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	if f.send != nil {
		f.send(r)
	}
	if f.sent != nil {
		return f.sent(f.RequestHandler.SendMessage(ctx, r))
	}
	return f.RequestHandler.SendMessage(ctx, r)
}

func (f flawed) GetTask(ctx context.Context, r *a2a.GetTaskRequest) (*a2a.Task, error) {
	if f.get != nil {
		return f.get(f.RequestHandler.GetTask(ctx, r))
	}
	return f.RequestHandler.GetTask(ctx, r)
}

func (f flawed) CancelTask(ctx context.Context, r *a2a.CancelTaskRequest) (*a2a.Task, error) {
	if f.cancel != nil {
		return f.cancel(f.RequestHandler.CancelTask(ctx, r))
	}
	return f.RequestHandler.CancelTask(ctx, r)
}

func (f flawed) ListTasks(ctx context.Context, r *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	if f.list != nil {
		f.list(r)
	}
	return f.RequestHandler.ListTasks(ctx, r)
}

func (f flawed) SendStreamingMessage(ctx context.Context, r *a2a.SendMessageRequest) events {
	return mapped(f.RequestHandler.SendStreamingMessage(ctx, r), f.stream)
}

func (f flawed) SubscribeToTask(ctx context.Context, r *a2a.SubscribeToTaskRequest) events {
	return mapped(f.RequestHandler.SubscribeToTask(ctx, r), f.subscribe)
}

func mapped(honest events, change func(a2a.Event) []a2a.Event) events {
	return func(yield func(a2a.Event, error) bool) {
		for event, err := range honest {
			changed := []a2a.Event{event}
			if err == nil && change != nil {
				changed = change(event)
			}
			for _, event := range changed {
				if !yield(event, err) {
					return
				}
			}
		}
	}
}

// repeat gives each event that matches n times.
func repeat(n int, matches func(a2a.Event) bool) func(a2a.Event) []a2a.Event {
	return func(e a2a.Event) []a2a.Event {
		if matches(e) {
			return slices.Repeat([]a2a.Event{e}, n)
		}
		return []a2a.Event{e}
	}
}

func is[T a2a.Event](e a2a.Event) bool { _, ok := e.(T); return ok }

func isEnd(e a2a.Event) bool {
	update, ok := e.(*a2a.TaskStatusUpdateEvent)
	return ok && update.Status.State.Terminal()
}

func edited(edit func(*a2a.Task)) func(*a2a.Task, error) (*a2a.Task, error) {
	return func(honest *a2a.Task, err error) (*a2a.Task, error) {
		if err != nil {
			return nil, err
		}
		copied := *honest
		edit(&copied)
		return &copied, nil
	}
}

// misnaming gives another error for one fault of a key.
func misnaming(fault profile.KeyFault, instead error) flawed {
	return flawed{sent: func(result a2a.SendMessageResult, err error) (a2a.SendMessageResult, error) {
		if profile.KeyFaultOf(err) == fault {
			return nil, instead
		}
		return result, err
	}}
}

// inHistory edits the history of each task that a send gives.
func inHistory(edit func([]*a2a.Message) []*a2a.Message) flawed {
	return flawed{sent: func(result a2a.SendMessageResult, err error) (a2a.SendMessageResult, error) {
		if honest, ok := result.(*a2a.Task); ok {
			return edited(func(t *a2a.Task) { t.History = edit(t.History) })(honest, err)
		}
		return result, err
	}}
}

func TestEachDepartureIsFoundByItsOwnCheck(t *testing.T) {
	stock := ids(check(t, start(t, oneBinding).Entry(), thorough), vendorcheck.Warn)
	for _, c := range []struct {
		name         string
		flaw         flawed
		fails, warns string
	}{
		{"a stream that begins with an update", flawed{stream: repeat(0, is[*a2a.Task])}, "once/repeat question/stream stream", ""},
		{"a stream that ends early", flawed{stream: repeat(0, isEnd)}, "stream", ""},
		{"a stream that goes on after its end", flawed{stream: repeat(2, isEnd)}, "stream", ""},
		{"a stream that repeats chunks", flawed{stream: repeat(2, is[*a2a.TaskArtifactUpdateEvent])}, "seal/stream", ""},
		{"a subscription that never tells of the end", flawed{subscribe: repeat(0, isEnd)}, "subscribe", ""},
		{"a store that drops metadata", flawed{get: edited(func(t *a2a.Task) { t.Metadata = nil })}, "question/get seal/get seal/resume", ""},
		{"a read of another task", flawed{get: edited(func(t *a2a.Task) { t.ID = "other" })}, "cancel get question/get", ""},
		{"history that wasn't asked for", flawed{get: edited(func(t *a2a.Task) { t.History = []*a2a.Message{thorough.Message} })}, "", "history"},
		{"a listing of another context", flawed{list: func(r *a2a.ListTasksRequest) { r.ContextID = "other" }}, "list", ""},
		{"a listing that always has artifacts", flawed{list: func(r *a2a.ListTasksRequest) { r.IncludeArtifacts = true }}, "", "list"},
		{"a new task for any message", flawed{send: func(r *a2a.SendMessageRequest) { r.Message.TaskID = "" }},
			"error/send-ended error/send-unknown", ""},
		{"a cancel that never fails", flawed{cancel: func(t *a2a.Task, err error) (*a2a.Task, error) {
			if err != nil {
				t = &a2a.Task{ID: "t"}
			}
			return t, nil
		}}, "error/cancel-ended error/cancel-unknown", ""},
		{"keys that are ignored", flawed{send: func(r *a2a.SendMessageRequest) { delete(r.Message.Metadata, profile.KeyMember) }},
			"once/foreign once/malformed once/repeat once/reused", ""},
		{"a repeat that runs in the same task", inHistory(func(h []*a2a.Message) []*a2a.Message { return slices.Concat(h, h) }),
			"once/repeat", ""},
		{"a key that is kept in history", inHistory(func(h []*a2a.Message) []*a2a.Message {
			shown := *h[0]
			shown.Metadata = map[string]any{profile.KeyMember: "the key"}
			return []*a2a.Message{&shown}
		}), "once/repeat", ""},
		{"a reused key's fault unnamed", misnaming(profile.KeyReused, a2a.ErrInvalidParams), "once/reused", ""},
		{"a malformed key taken for a foreign one", misnaming(profile.KeyMalformed, profile.KeyUnavailable.Answer()), "once/malformed", ""},
		{"a foreign key of unknown fate", misnaming(profile.KeyUnavailable, profile.KeyUnknown.Answer()), "once/foreign", ""},
		{"the wrong error", flawed{get: func(t *a2a.Task, err error) (*a2a.Task, error) {
			if err != nil {
				err = a2a.ErrInternalError
			}
			return t, err
		}}, "", "error/get-unknown"},
	} {
		t.Run(c.name, func(t *testing.T) {
			agent := start(t, oneBinding, agenttest.WrapHandler(func(honest a2asrv.RequestHandler) a2asrv.RequestHandler {
				c.flaw.RequestHandler = honest
				return c.flaw
			}))
			report := check(t, agent.Entry(), thorough)
			warned := slices.DeleteFunc(ids(report, vendorcheck.Warn), func(id string) bool { return slices.Contains(stock, id) })
			if failed := ids(report, vendorcheck.Fail); strings.Join(failed, " ") != c.fails || strings.Join(warned, " ") != c.warns {
				t.Errorf("expected %q to fail and %q to warn, found %v and %v", c.fails, c.warns, failed, warned)
			}
		})
	}
}

func TestStrictTurnsWarningsIntoFailures(t *testing.T) {
	entry := start(t, oneBinding, agenttest.Card(func(card *a2a.AgentCard) { card.Description = "" })).Entry()
	strict := thorough
	strict.Strict = true
	warned, failed := ids(check(t, entry, thorough), vendorcheck.Warn), ids(check(t, entry, strict), vendorcheck.Fail)
	if !slices.Contains(warned, "required") || !slices.Equal(warned, failed) {
		t.Errorf("warned of %v, and failed %v", warned, failed)
	}
}
