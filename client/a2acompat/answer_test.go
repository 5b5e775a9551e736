package a2acompat_test

import (
	"context"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/task"
)

func TestAThoughtNeverPassesForAQuestionOrAReason(t *testing.T) {
	for level, options := range map[string][]agenttest.Option{"signed": nil, "unsigned": {agenttest.Unsigned()}} {
		for _, state := range []a2a.TaskState{a2a.TaskStateInputRequired, a2a.TaskStateFailed} {
			t.Run(level+"/"+state.String(), func(t *testing.T) {
				vendor := start(t, append(options, executing(func(_ context.Context, call *a2asrv.ExecutorContext, emit func(a2a.Event)) {
					thought := a2a.NewTextPart("Let me weigh this.")
					thought.SetMeta("adk_thought", true)
					emit(a2a.NewStatusUpdateEvent(call, state, a2a.NewMessage(a2a.MessageRoleAgent, thought, a2a.NewTextPart("Which day?"))))
				}))...)
				expect(t, task.Text(send(t, connect(t, vendor), say("hello", "")).Status.Message), "Which day?")
			})
		}
	}
}
