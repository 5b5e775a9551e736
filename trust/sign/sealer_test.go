package sign_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
)

type call = *a2asrv.ExecutorContext

func artifact(id a2a.ArtifactID, name, text string) *a2a.Artifact {
	return &a2a.Artifact{ID: id, Name: name, Parts: []*a2a.Part{a2a.NewTextPart(text)}}
}

func chunk(c call, appended bool, a *a2a.Artifact) a2a.Event {
	return &a2a.TaskArtifactUpdateEvent{TaskID: c.TaskID, ContextID: c.ContextID, Append: appended, Artifact: a}
}

func snapshot(c call, state a2a.TaskState, artifacts ...*a2a.Artifact) *a2a.Task {
	return &a2a.Task{ID: c.TaskID, ContextID: c.ContextID, Status: a2a.TaskStatus{State: state}, Artifacts: artifacts}
}

func completed(c call) *a2a.TaskStatusUpdateEvent {
	return a2a.NewStatusUpdateEvent(c, a2a.TaskStateCompleted, nil)
}

// working makes an agent that begins a task, and then emits the script's events.
func working(script func(call) []a2a.Event) a2asrv.AgentExecutorFunc {
	return wiretest.Script(func(c call) []a2a.Event { return append([]a2a.Event{snapshot(c, a2a.TaskStateWorking)}, script(c)...) })
}

func describe(result *task.Completed) string {
	var described []string
	for _, a := range result.Artifacts() {
		text := fmt.Sprintf("%s(%s):", a.ID, a.Name)
		for _, part := range a.Parts {
			text += fmt.Sprint(part.Content)
		}
		described = append(described, text)
	}
	return strings.Join(described, " ")
}

func TestTheStreamAndTheStoreAgreeWhateverTheAgentEmits(t *testing.T) {
	type quote struct {
		Symbol string   `json:"symbol"`
		Lots   []int    `json:"lots"`
		Notes  []string `json:"notes"`
	}
	data := func(value any) func(call) []a2a.Event {
		return func(c call) []a2a.Event {
			return []a2a.Event{chunk(c, false, &a2a.Artifact{ID: "a", Parts: []*a2a.Part{a2a.NewDataPart(value)}}), completed(c)}
		}
	}
	for name, test := range map[string]struct {
		script func(call) []a2a.Event
		want   string
	}{
		"no artifact": {func(c call) []a2a.Event { return []a2a.Event{completed(c)} }, ""},
		"a later chunk renames its artifact": {func(c call) []a2a.Event {
			return []a2a.Event{chunk(c, false, artifact("a", "first", "1")), chunk(c, true, artifact("a", "second", "2")), completed(c)}
		}, "a(first):12"},
		"an append to nothing": {func(c call) []a2a.Event {
			return []a2a.Event{chunk(c, true, artifact("a", "n", "1")), chunk(c, true, artifact("a", "", "2")), completed(c)}
		}, "a(n):12"},
		"a replacement": {func(c call) []a2a.Event {
			return []a2a.Event{chunk(c, false, artifact("a", "draft", "1")), chunk(c, false, artifact("a", "final", "2")), completed(c)}
		}, "a(final):2"},
		"artifacts without ids": {func(c call) []a2a.Event {
			return []a2a.Event{chunk(c, false, artifact("", "", "1")), chunk(c, true, artifact("", "", "2")),
				chunk(c, false, artifact("", "", "3")), completed(c)}
		}, "unnamed-1():12 unnamed-2():3"},
		"a later snapshot leaves an artifact out": {func(c call) []a2a.Event {
			return []a2a.Event{
				chunk(c, false, artifact("a", "", "kept")), chunk(c, false, artifact("b", "", "old")),
				snapshot(c, a2a.TaskStateCompleted, artifact("c", "", "added"), artifact("b", "", "new")),
			}
		}, "a():kept b():new c():added"},
		"a struct":              {data(quote{Symbol: "é", Lots: []int{}}), "a():{map[lots:[] notes:<nil> symbol:é]}"},
		"a list":                {data([]int{1, 2}), "a():{[1 2]}"},
		"null":                  {data(nil), "a():{<nil>}"},
		"the largest safe size": {data(int64(1) << 53), "a():{9.007199254740992e+15}"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newVendor(t).start(working(test.script)).dial(jsonrpc)
			stream := c.Do(wire.SendStreaming, "go")
			for _, event := range stream[1:] {
				update, _ := event.(*a2a.TaskArtifactUpdateEvent)
				if _, whole := event.(*a2a.Task); whole || update != nil && update.Append && update.Artifact.Name != "" {
					t.Errorf("served %+v, on which stores disagree", event)
				}
			}
			for source, events := range map[string][]a2a.Event{"stream": stream, "store": c.Do(wire.GetTask, "")} {
				if got := describe(c.Verified(events)); got != test.want {
					t.Errorf("the %s holds %q, want %q", source, got, test.want)
				}
			}
		})
	}
}

func TestContentThatWouldChangeFailsTheTaskAndIsNamed(t *testing.T) {
	holding := func(parts ...*a2a.Part) *a2a.Artifact { return &a2a.Artifact{ID: "report", Parts: parts} }
	for want, artifacts := range map[string][]*a2a.Artifact{
		`"report": parts[1]: the number 9007199254740993 at data.ids[0]`: {holding(a2a.NewTextPart(""),
			a2a.NewDataPart(map[string]any{"ids": []int64{1<<53 + 1}}))},
		"at metadata.n":             {{ID: "a", Parts: []*a2a.Part{a2a.NewTextPart("")}, Metadata: map[string]any{"n": uint64(math.MaxUint64)}}},
		"expected UTF-8":            {holding(a2a.NewTextPart("\xe6\x97"))},
		"NaN":                       {holding(a2a.NewDataPart(math.NaN()))},
		"expected a URL":            {holding(a2a.NewFileURLPart("", ""))},
		"found no content":          {holding(nil)},
		"two artifacts have the id": {artifact("a", "", "1"), artifact("a", "", "2")},
	} {
		t.Run(want, func(t *testing.T) {
			result := func(c call) []a2a.Event { return []a2a.Event{snapshot(c, a2a.TaskStateCompleted, artifacts...)} }
			c := newVendor(t).start(working(result)).dial(jsonrpc)
			task := c.Do(wire.Send, "go")[0].(*a2a.Task)
			if task.Status.State != a2a.TaskStateFailed || task.Metadata[profile.SealKey] != nil ||
				!strings.Contains(task.Status.Message.Parts[0].Text(), want) {
				t.Errorf("got %s, %v, %+v", task.Status.State, task.Metadata, task.Status.Message.Parts[0])
			}

			c = newVendor(t).start(wiretest.Script(result)).dial(jsonrpc)
			_, err := c.Try(c.Request(wire.Send, "go"))
			if answer, _ := errors.AsType[*wire.Error](err); !errors.Is(err, a2a.ErrInvalidAgentResponse) ||
				!strings.Contains(answer.Message, want) {
				t.Errorf("as a first event it gave %v", err)
			}
		})
	}
}

func TestAnExecutorCannotPlantReservedMetadata(t *testing.T) {
	planted := map[string]any{profile.SealKey: "planted", profile.ExtensionURI + ":requests": []any{"planted"},
		profile.VerdictKey: "planted", "own": "kept"}
	c := newVendor(t).start(wiretest.Script(func(c call) []a2a.Event {
		begin, end := snapshot(c, a2a.TaskStateWorking), completed(c)
		if c.StoredTask == nil {
			end.Status.State = a2a.TaskStateInputRequired
		}
		content := a2a.NewArtifactEvent(c, &a2a.Part{Content: a2a.Text("x"), Metadata: planted})
		end.Status.Message = a2a.NewMessage(a2a.MessageRoleAgent, content.Artifact.Parts...)
		begin.Metadata, content.Metadata, content.Artifact.Metadata, end.Metadata, end.Status.Message.Metadata = planted, planted,
			planted, planted, planted
		return []a2a.Event{begin, content, end}
	})).dial(jsonrpc)

	served := append(c.Do(wire.SendStreaming, "one"), c.Do(wire.SendStreaming, "two")...)
	for _, event := range append(served, c.Do(wire.GetTask, "")...) {
		encoded, err := a2a.StreamResponse{Event: event}.MarshalJSON()
		if wiretest.Check(t, err); strings.Contains(string(encoded), "planted") || !strings.Contains(string(encoded), "kept") {
			t.Errorf("served %s", encoded)
		}
	}
	if c.Verified(c.Do(wire.GetTask, "")); len(planted) != 4 {
		t.Errorf("the executor's own map became %v", planted)
	}
}

func TestADirectReplyIsBoundToTheCallersContext(t *testing.T) {
	c := newVendor(t).start(wiretest.Echo(nil)).dial(jsonrpc)
	send := c.Request(wire.Send, "reply")
	send.Message.ContextID = "c-1"
	events, err := c.Try(send)
	wiretest.Check(t, err)
	if got := c.Verified(events).ContextID(); got != "c-1" {
		t.Errorf("the reply's context is %q", got)
	}
}
