package a2acompat_test

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// poll reads a task until it has ended, as much code on a2a-go does.
func poll(t *testing.T, c *a2aclient.Client, id a2a.TaskID) *a2a.Task {
	for {
		if got := must(c.GetTask(t.Context(), &a2a.GetTaskRequest{ID: id})); got.Status.State.Terminal() {
			return got
		}
	}
}

func TestARefusedTaskIsFailedOnEveryPathAndStaysSo(t *testing.T) {
	const refused = "task failed DIGEST_MISMATCH"
	vendor := start(t, agenttest.Misbehave(agenttest.TamperedArtifact))
	c, ctx := connect(t, vendor), t.Context()
	expect(t, transcript(c.SendStreamingMessage(ctx, say("chunks 3", ""))), "task submitted, working, failed DIGEST_MISMATCH")
	expect(t, describe(poll(t, c, send(t, c, atOnce(say("hello", ""))).ID)), refused)
	failed := send(t, c, say("hello", ""))
	expect(t, describe(failed), refused)

	before := vendor.Requests()
	for name, read := range map[string]func(*a2aclient.Client) string{
		"get": func(c *a2aclient.Client) string { return describe(poll(t, c, failed.ID)) },
		"subscribe": func(c *a2aclient.Client) string {
			return transcript(c.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: failed.ID}))
		},
	} {
		expect(t, read(c), refused)
		if vendor.Requests() != before {
			t.Errorf("%s asked the agent about a refused task", name)
		}
		expect(t, read(connect(t, vendor)), refused)
		before = vendor.Requests()
	}
	expect(t, describe(must(connect(t, vendor).ListTasks(ctx, &a2a.ListTasksRequest{IncludeArtifacts: true})).Tasks[0]), refused)
}

func TestARefusedDirectReplyIsAnError(t *testing.T) {
	c := connect(t, start(t, agenttest.Misbehave(agenttest.TamperedArtifact)))
	if result, err := c.SendMessage(t.Context(), say("reply", "")); result != nil || !errors.Is(err, trust.DigestMismatch) {
		t.Errorf("got %v, %v", result, err)
	}
	var errs []error
	for _, err := range c.SendStreamingMessage(t.Context(), say("reply", "")) {
		errs = append(errs, err)
	}
	if len(errs) != 1 || !errors.Is(errs[0], trust.DigestMismatch) {
		t.Errorf("the stream gave %v", errs)
	}
}

func TestASigningAgentsUnsignedWordIsWithheldAndAnotherAgentsIsNot(t *testing.T) {
	chatty := executing(func(_ context.Context, call *a2asrv.ExecutorContext, emit func(a2a.Event)) {
		status := func(state a2a.TaskState, text string) {
			var message *a2a.Message
			if text != "" {
				message = a2a.NewMessageForTask(a2a.MessageRoleAgent, call,
					&a2a.Part{Content: a2a.Text(text), Metadata: map[string]any{"k": "OF-PART"}})
				message.SetMeta("k", "OF-MESSAGE")
			}
			update := a2a.NewStatusUpdateEvent(call, state, message)
			update.SetMeta("k", "OF-TASK")
			emit(update)
		}
		if call.StoredTask != nil {
			status(a2a.TaskStateCompleted, "")
			return
		}
		status(a2a.TaskStateWorking, "Drafting")
		emit(chunk(call, "draft", "DRAFT", false))
		status(a2a.TaskStateInputRequired, "Go on?")
	})
	for signs, options := range map[bool][]agenttest.Option{true: {chatty}, false: {chatty, agenttest.Unsigned()}} {
		c := connect(t, start(t, options...))
		var seen strings.Builder
		var id a2a.TaskID
		note := func(event a2a.Event) { id = event.TaskInfo().TaskID; seen.Write(must(json.Marshal(event))) }
		transcript(c.SendStreamingMessage(t.Context(), say("hello", "")), note)
		note(must(c.GetTask(t.Context(), &a2a.GetTaskRequest{ID: id})))
		note(must(c.ListTasks(t.Context(), &a2a.ListTasksRequest{IncludeArtifacts: true})).Tasks[0])
		for text, want := range map[string]bool{"Drafting": true, "Go on?": true, "DRAFT": !signs, "OF-PART": !signs,
			"OF-MESSAGE": !signs, "OF-TASK": !signs} {
			if strings.Contains(seen.String(), text) != want {
				t.Errorf("signs %t: want %q shown: %t, in %s", signs, text, want, seen.String())
			}
		}
		if done := send(t, c, say("yes", id)); len(done.Artifacts) != 1 || (done.Metadata["k"] == nil) != signs ||
			done.Metadata[task.VerdictKey] == nil {
			t.Errorf("signs %t: the result is %s", signs, must(json.Marshal(done)))
		}
	}
}

func TestEveryWayToFinishATaskHoldsItToAllThatWasSent(t *testing.T) {
	// The agent seals honestly, but over a first message that a gateway has altered.
	altering := streamingWith(func(ctx context.Context, next a2asrv.RequestHandler, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
		if req.Message.TaskID == "" {
			req.Message.Parts = append(req.Message.Parts, a2a.NewTextPart("and more"))
		}
		return next.SendStreamingMessage(ctx, req)
	})
	for name, finish := range map[string]func(*testing.T, *a2aclient.Client, a2a.TaskID) string{
		"send": func(t *testing.T, c *a2aclient.Client, id a2a.TaskID) string {
			return describe(send(t, c, say("this", id)))
		},
		"stream": func(t *testing.T, c *a2aclient.Client, id a2a.TaskID) string {
			return transcript(c.SendStreamingMessage(t.Context(), say("this", id)))
		},
		"poll": func(t *testing.T, c *a2aclient.Client, id a2a.TaskID) string {
			return describe(poll(t, c, send(t, c, atOnce(say("this", id))).ID))
		},
		"subscribe": func(t *testing.T, c *a2aclient.Client, id a2a.TaskID) string {
			send(t, c, atOnce(say("this", id)))
			return transcript(c.SubscribeToTask(t.Context(), &a2a.SubscribeToTaskRequest{ID: id}))
		},
		"list": func(t *testing.T, c *a2aclient.Client, id a2a.TaskID) string {
			send(t, c, atOnce(say("this", id)))
			for {
				if got := must(c.ListTasks(t.Context(), &a2a.ListTasksRequest{IncludeArtifacts: true})).Tasks[0]; got.Status.State.Terminal() {
					return describe(got)
				}
			}
		},
	} {
		for want, options := range map[string][]agenttest.Option{
			"artifacts": nil, "failed BINDING_MISMATCH": {altering, agenttest.ResultsOnly()},
		} {
			t.Run(name, func(t *testing.T) {
				c := connect(t, start(t, options...))
				asked := send(t, c, say("ask", ""))
				expect(t, describe(asked)+": "+task.Text(asked.Status.Message), "task input_required: What else?")
				if got := finish(t, c, asked.ID); !strings.HasSuffix(got, want) {
					t.Errorf("got %s, want it to end with %s", got, want)
				}
			})
		}
	}
}

func TestATaskThatAnotherClientBeganCanBeAnswered(t *testing.T) {
	vendor := start(t)
	asked := send(t, connect(t, vendor), say("ask", ""))
	expect(t, describe(send(t, connect(t, vendor), say("this", asked.ID))), "task completed [this] artifacts")
}

func TestAStreamMayBeAnsweredAtItsLastEventAndNoSooner(t *testing.T) {
	vendor := start(t)
	c := connect(t, vendor)
	var answers []string
	transcript(c.SendStreamingMessage(t.Context(), say("ask", "")), func(event a2a.Event) {
		if result, err := c.SendMessage(t.Context(), say("this", event.TaskInfo().TaskID)); errors.Is(err, a2a.ErrUnsupportedOperation) {
			answers = append(answers, "too soon")
		} else {
			answers = append(answers, describe(must(result, err)))
		}
	})
	expect(t, strings.Join(answers, ", "), "too soon, too soon, task completed [this] artifacts")
}

func TestLeavingAStreamEarlyLeavesTheTaskToBeRead(t *testing.T) {
	vendor := start(t)
	c := connect(t, vendor)
	var id a2a.TaskID
	for event, err := range c.SendStreamingMessage(t.Context(), say("hold", "")) {
		id = must(event, err).TaskInfo().TaskID
		break
	}
	vendor.Release(id)
	expect(t, describe(poll(t, c, id)), "task completed [hold] artifacts")
}
