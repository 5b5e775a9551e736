package a2acompat_test

import (
	"context"
	"iter"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/conformance/agenttest"
)

// onlyChunks keeps the artifact updates of a transcript.
func onlyChunks(transcript string) string {
	var kept []string
	for line := range strings.SplitSeq(transcript, ", ") {
		if strings.HasSuffix(line, "]") {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, " ")
}

func TestAnUnsignedAgentsChunksFlowLiveAndOnceAcrossABrokenStream(t *testing.T) {
	for name, c := range map[string]struct {
		appended bool
		want     string
	}{
		"the artifact grew meanwhile":  {true, "[a] +[b] +[c] [z]"},
		"it was replaced in that time": {false, "[a] +[b] [c] [z]"},
	} {
		t.Run(name, func(t *testing.T) {
			seen := make(chan struct{})
			vendor := start(t, agenttest.Unsigned(),
				executing(func(ctx context.Context, call *a2asrv.ExecutorContext, emit func(a2a.Event)) {
					emit(chunk(call, "first", "a", false))
					emit(chunk(call, "first", "b", true))
					select {
					case <-seen: // so the caller had them before the task went on
					case <-ctx.Done():
					}
					emit(chunk(call, "first", "c", c.appended))
					emit(chunk(call, "second", "z", false))
					emit(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil))
				}),
				streamingWith(func(ctx context.Context, next a2asrv.RequestHandler, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
					return func(yield func(a2a.Event, error) bool) {
						for event, err := range next.SendStreamingMessage(ctx, req) {
							if !yield(event, err) || describe(event) == "+[b]" {
								return
							}
						}
					}
				}))
			got := transcript(connect(t, vendor).SendStreamingMessage(t.Context(), say("hello", "")), func(event a2a.Event) {
				if describe(event) == "+[b]" {
					close(seen)
				}
			})
			expect(t, onlyChunks(got), c.want)
			if !strings.HasSuffix(got, "completed transport") || vendor.Requests(agenttest.Send, agenttest.Stream) != 1 ||
				vendor.Requests(agenttest.Get) == 0 {
				t.Errorf("got %s after %v", got, vendor.RequestCounts())
			}
		})
	}
}

func TestALaterTurnDoesNotRepeatAnEarlierOnesChunks(t *testing.T) {
	c := connect(t, start(t, agenttest.Unsigned(), executing(func(_ context.Context, call *a2asrv.ExecutorContext, emit func(a2a.Event)) {
		text, later := call.Message.Parts[0].Text(), call.StoredTask != nil
		emit(chunk(call, "log", text, later))
		emit(chunk(call, a2a.ArtifactID(text), strings.ToUpper(text), false))
		emit(a2a.NewStatusUpdateEvent(call, map[bool]a2a.TaskState{false: a2a.TaskStateInputRequired, true: a2a.TaskStateCompleted}[later], nil))
	})))
	var id a2a.TaskID
	first := transcript(c.SendStreamingMessage(t.Context(), say("a", "")), func(event a2a.Event) { id = event.TaskInfo().TaskID })
	expect(t, first, "task submitted, [a], [A], input_required")
	expect(t, transcript(c.SendStreamingMessage(t.Context(), say("b", id))), "task working, +[b], [B], completed transport")
}
