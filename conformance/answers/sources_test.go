package answers

import (
	"errors"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/task"
)

// These cases are modelled on each framework's source, at the versions in docs/frameworks.md.

const (
	pondering  = "The winter timetable applies today."
	toolOutput = "departures: 06:15 and twenty to ten"
	whichQuay  = "Which quay do you leave from?"
	outage     = "the harbour office is closed"
)

func adkPart(prefix, kind string, value object) *a2a.Part {
	return marked(data(value), prefix+"type", kind)
}

// adkSteps are the parts that come before an answer: a thought, a tool's call, and its result.
func adkSteps(prefix string) (thought, call, result *a2a.Part) {
	return marked(text(pondering), prefix+"thought", true),
		adkPart(prefix, "function_call", object{"id": "f-1", "name": "look_up", "args": object{}}),
		adkPart(prefix, "function_response", object{"id": "f-1", "name": "look_up", "response": object{"result": toolOutput}})
}

func appended(update *a2a.TaskArtifactUpdateEvent) *a2a.TaskArtifactUpdateEvent {
	update.Append = true
	return update
}

func messageMarked(m *a2a.Message, key string, value any) *a2a.Message {
	m.Metadata = object{key: value}
	return m
}

func endedWith(state a2a.TaskState, said string) *a2a.TaskStatusUpdateEvent {
	return status(state, taskMessage("end", text(said)))
}

func withArtifacts(t *a2a.Task, updates ...*a2a.TaskArtifactUpdateEvent) *a2a.Task {
	for _, update := range updates {
		t.Artifacts = append(t.Artifacts, update.Artifact)
	}
	return t
}

func tokenStatuses() []a2a.Event {
	return each(tokens, func(n int, token *a2a.Part) a2a.Event { return working(n, token) })
}

func TestGoogleADKGivesItsAnswer(t *testing.T) {
	thought, call, result := adkSteps("adk_")
	draft := func(part *a2a.Part) a2a.Event {
		update := artifact("draft", "", marked(part, "adk_partial", true))
		update.Artifact.Metadata = object{"adk_partial": true}
		return update
	}
	drafts := each(tokens, func(_ int, token *a2a.Part) a2a.Event { return draft(token) })
	asks := marked(adkPart("adk_", "function_call", object{"id": "f-2", "name": "ask", "args": object{"q": whichQuay}}),
		"adk_is_long_running", true)
	hidden := turn{answer: answer, thoughts: []string{pondering}}
	with := func(stream ...any) turn { hidden.stream = events(stream...); return hidden }
	play(t,
		row{name: "Go, with drafts in an artifact of their own", turn: with(
			submitted(), drafts, artifact(1, "", text(answer)), draft(data(object{})), completed())},
		row{name: "Go, with every step in one artifact", turn: with(
			submitted(), artifact(1, "", thought, call), appended(artifact(1, "", result)), drafts,
			appended(artifact(1, "", text(answer))), draft(data(object{})), completed())},
		row{name: "an artifact for each step, whose tokens the whole replaces", turn: with(
			submitted(), artifact(1, "", thought, call), artifact(2, "", result), chunks(3, "", tokens), artifact(3, "", text(answer)),
			completed())},
		row{name: "Python, with each step as a status and the last as an artifact", version: "0.3", turn: with(
			status(a2a.TaskStateSubmitted, sent), working(1, call), working(2, result),
			working(3, thought, marked(text(answer), "adk_thought", false)),
			artifact(1, "", thought, marked(text(answer), "adk_thought", false)), completed())},
		row{name: "Python, whose last step is a tool's result", version: "0.3", turn: with(
			status(a2a.TaskStateSubmitted, sent), working(1, text(answer), call), working(2, result), artifact(1, "", result), completed())},
		row{name: "Go, failing after half an answer", turn: turn{failure: outage, stream: events(
			submitted(), drafts[:2], status(a2a.TaskStateFailed, taskMessage(1, marked(text(outage), "adk_is_error_message", true), thought)),
		), thoughts: []string{pondering}}},
		row{name: "Go, asking after a thought", turn: turn{question: whichQuay, thoughts: []string{pondering}, stream: events(
			submitted(), artifact(1, "", thought), status(a2a.TaskStateInputRequired, message(1, asks)))}},
	)
}

func TestKagentGivesItsAnswer(t *testing.T) {
	thought, call, result := adkSteps("kagent_")
	play(t,
		row{name: "under its own prefix", turn: turn{answer: answer, thoughts: []string{pondering}, stream: events(
			submitted(), artifact(1, "", thought, call), artifact(2, "", result), chunks(3, "", tokens), artifact(3, "", text(answer)),
			completed())}},
		row{
			name: "after a question",
			turn: turn{question: whichQuay, stream: events(submitted(), artifact(1, "", call), endedWith(a2a.TaskStateInputRequired, whichQuay))},
			then: &turn{answer: answer, stream: events(
				status(a2a.TaskStateWorking, nil), artifact(2, "", result), artifact(3, "", text(answer)), completed())},
		},
	)
}

func TestMicrosoftAgentFrameworkGivesItsAnswer(t *testing.T) {
	var parts []*a2a.Part
	for _, token := range tokens {
		parts = append(parts, text(token))
	}
	play(t,
		row{name: ".NET, as one message of several parts", turn: turn{answer: answer, stream: events(message(1, parts...))}},
		row{name: ".NET, in the background", turn: turn{answer: answer, stream: events(
			submitted(), status(a2a.TaskStateWorking, nil), chunks(1, "", tokens), completed())}},
		row{name: ".NET, failing in the background", turn: turn{failure: outage, stream: events(
			submitted(), chunks(1, "", tokens[:2]), endedWith(a2a.TaskStateFailed, outage))}},
		row{name: "Python, with whole messages as statuses", version: "0.3", turn: turn{
			answer: answer, noise: []string{"I will check the timetable."},
			stream: events(submitted(), status(a2a.TaskStateSubmitted, nil), status(a2a.TaskStateWorking, nil),
				working(1, text("I will check the timetable.")), working(2, text(answer)), completed()),
		}},
		row{name: "Python, with an unnamed artifact for each token", version: "0.3", turn: turn{answer: answer, stream: events(
			submitted(), each(tokens, func(n int, token *a2a.Part) a2a.Event { return artifact(n, "", token) }), completed())}},
	)
}

func TestStrandsGivesItsAnswer(t *testing.T) {
	const name = "agent_response"
	play(t,
		row{name: "as tokens that an empty part closes", version: "0.3", turn: turn{answer: answer, stream: events(
			submitted(), chunks(1, name, append(tokens[:len(tokens):len(tokens)], "")), completed())}},
		row{
			name: "after an interrupt", version: "0.3",
			turn: turn{question: whichQuay, stream: events(submitted(), working(0, text("Let me ask.")),
				endedWith(a2a.TaskStateInputRequired, "Agent requires input:\n- quay: "+whichQuay))},
			then: &turn{answer: answer, stream: events(tokenStatuses(), artifact(1, name, text(answer)), completed())},
		},
		row{name: "failing after some tokens", version: "0.3", turn: turn{failure: outage, stream: events(
			submitted(), tokenStatuses()[:2], endedWith(a2a.TaskStateFailed, outage))}},
	)
}

func TestCrewAIGivesItsAnswer(t *testing.T) {
	done := withArtifacts(wholeTask(a2a.TaskStateCompleted, sent, taskMessage(1, text(answer))), artifact(1, "result_t-1", text(answer)))
	play(t, row{name: "once, though its history has it too", version: "0.3", turn: turn{answer: answer, stream: events(done)}})
}

func TestBeeAIGivesItsAnswer(t *testing.T) {
	begun := events(status(a2a.TaskStateSubmitted, nil), status(a2a.TaskStateWorking, nil))
	trajectory := messageMarked(taskMessage("steps"), "https://a2a-extensions.agentstack.beeai.dev/ui/trajectory/v1",
		object{"title": "Looking up", "content": toolOutput})
	play(t,
		row{name: "after a ReAct agent's unmarked steps", version: "0.3", turn: turn{answer: answer, stream: events(
			begun, working(1, text(pondering)), working(2, text(`{"tool_name": "look_up"}`)), working(3, text(toolOutput)),
			working(4, text(answer)), endedWith(a2a.TaskStateCompleted, answer))}},
		row{name: "after a tool's call and result as data", version: "0.3", turn: turn{answer: answer, stream: events(
			begun, working(1, data(object{"type": "tool-call", "id": "f-1", "tool_name": "look_up", "args": "{}"})),
			working(2, data(object{"type": "tool-result", "tool_call_id": "f-1", "tool_name": "look_up", "result": toolOutput})),
			endedWith(a2a.TaskStateCompleted, answer))}},
		row{name: "Agent Stack, with its trajectory in metadata", turn: turn{answer: answer, absent: []string{toolOutput}, stream: events(
			begun, status(a2a.TaskStateWorking, trajectory), working(1, text(answer)), completed())}},
		row{name: "Agent Stack, whose completion has only the rest", turn: turn{answer: answer, stream: events(
			begun, working(1, text("The ferry leaves")), endedWith(a2a.TaskStateCompleted, " at 9:40."))}},
	)
}

func TestAgnoGivesItsAnswer(t *testing.T) {
	const category = "agno_content_category"
	said := each(tokens, func(_ int, token *a2a.Part) a2a.Event {
		return messageMarked(taskMessage(1, token), category, "content")
	})
	reasoning := messageMarked(taskMessage("why", text(pondering)), category, "reasoning")
	whole := wholeTask(a2a.TaskStateCompleted, taskMessage(1, text(answer)))
	lines := func(response []byte) []byte { return append(response, '\n') }
	play(t,
		row{name: "with reasoning between its tokens", version: "0.3", only: []mode{streamed}, frame: lines, turn: turn{
			answer: answer, thoughts: []string{pondering},
			stream: events(status(a2a.TaskStateWorking, nil), said[:2], reasoning, said[2:], completed(), whole),
		}},
		row{name: "beside an artifact with no parts", version: "0.3", turn: turn{answer: answer, stream: events(
			withArtifacts(wholeTask(a2a.TaskStateCompleted, taskMessage(1, text(answer))), artifact(1, "image_0")))}},
	)
}

func TestAgnosCrashUnderNewIDsFailsTheTask(t *testing.T) {
	t.Parallel()
	crash := &a2a.TaskStatusUpdateEvent{TaskID: "t-9", ContextID: "c-9", Status: a2a.TaskStatus{State: a2a.TaskStateFailed}}
	stream := events(status(a2a.TaskStateWorking, nil), taskMessage(1, text(tokens[0])), taskMessage(1, text(tokens[1])), crash)
	a := serve(t, row{version: "0.3", turn: turn{stream: stream}}, streamed)
	_, err := connect(t, a).Run(t.Context(), client.Text(request))
	if failed, ok := errors.AsType[*task.FailedError](err); !ok || failed.TaskID != taskID || strings.Contains(err.Error(), tokens[0]) {
		t.Errorf("got %v, want a failure of %s that doesn't give half an answer as its reason", err, taskID)
	}
}

func TestLangGraphGivesItsAnswer(t *testing.T) {
	calls := taskMessage("call", text(""), data(object{"tool_calls": []any{object{"id": "f-1", "name": "look_up"}}}))
	result := taskMessage("result", text(toolOutput), data(object{"tool_results": []any{object{"toolCallId": "f-1"}}}))
	steps := events(submitted(), status(a2a.TaskStateWorking, calls), status(a2a.TaskStateWorking, result))
	whole := events(steps, tokenStatuses(), endedWith(a2a.TaskStateCompleted, answer))
	soFar := each(tokens, func(n int, _ *a2a.Part) a2a.Event { return working(n, text(strings.Join(tokens[:n], ""))) })
	thread := []*a2a.Message{
		{ID: "earlier", Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{text("Is there a bus?")}}, taskMessage("bus", text("No bus runs.")),
		sent, calls, result, taskMessage("answer", text(answer)),
	}
	done := withArtifacts(wholeTask(a2a.TaskStateCompleted, thread...), artifact(1, "Assistant Response", text(answer)))
	stored := wholeTask(a2a.TaskStateCompleted, thread...)
	stored.Status.Message = taskMessage("stock", text("Task completed successfully"))
	resumed := withArtifacts(wholeTask(a2a.TaskStateCompleted, thread[2:]...), artifact(1, "Assistant Response", text(answer)))
	interrupt := artifact("ask", "Interrupt", data(object{"id": "i-1", "value": whichQuay}))
	play(t,
		row{name: "in its completion, or in an artifact beside the whole thread", only: []mode{streamed, blocking}, turn: turn{
			answer: answer, blocking: done, stream: whole}},
		row{name: "in a read, whose completion has only a stock sentence", only: []mode{streamed, polled}, turn: turn{
			answer: answer, thoughts: []string{toolOutput}, read: stored, stream: whole, cutAfter: 5}},
		row{name: "in a read, whatever history the caller wants", only: []mode{polled}, historyLength: new(0), turn: turn{
			answer: answer, thoughts: []string{toolOutput}, read: stored, stream: whole}},
		row{name: "as tokens, before a bare completion", only: []mode{streamed}, turn: turn{
			answer: answer, thoughts: []string{toolOutput}, stream: events(steps, tokenStatuses(), completed())}},
		row{name: "as all the text so far, under new ids", only: []mode{streamed}, turn: turn{
			answer: answer, thoughts: []string{toolOutput}, stream: events(steps, soFar, completed())}},
		row{
			name: "after an interrupt whose message only repeats the request", only: []mode{streamed, blocking},
			turn: turn{question: whichQuay, stream: events(submitted(), interrupt, endedWith(a2a.TaskStateInputRequired, request))},
			then: &turn{answer: answer, blocking: resumed, stream: events(
				submitted(), tokenStatuses(), status(a2a.TaskStateCompleted, taskMessage(9, text(answer))))},
		},
	)
}

func TestMastraGivesItsAnswer(t *testing.T) {
	play(t,
		row{name: "as tokens, and then an object", version: "0.3", turn: turn{answer: answer, stream: events(
			submitted(), chunks("text", "response.txt", tokens), artifact("data", "response.json", data(object{"leaves": "9:40"})), completed())}},
		row{name: "as text and an object in one artifact", version: "0.3", turn: turn{answer: answer, stream: events(
			withArtifacts(wholeTask(a2a.TaskStateCompleted, sent), artifact(1, "response.json", text(answer), data(object{"leaves": "9:40"}))))}},
	)
}

func TestSpringAIGivesItsAnswer(t *testing.T) {
	result := artifact(1, "conversation_result", text(answer))
	result.Artifact.Metadata = object{"output": answer}
	play(t,
		row{name: "with no task event", version: "0.3", turn: turn{answer: answer, stream: events(
			status(a2a.TaskStateSubmitted, nil), status(a2a.TaskStateWorking, nil), artifact(1, "", text(answer)), completed())}},
		row{name: "Alibaba's, which metadata repeats", version: "0.3", turn: turn{answer: answer, stream: events(
			submitted(), result, completed())}},
		row{name: "Alibaba's, failing after some tokens", version: "0.3", turn: turn{failure: outage, stream: events(
			submitted(), artifact(1, "1", text(tokens[0])), artifact(2, "2", text(tokens[1])),
			status(a2a.TaskStateFailed, message(1, text(outage))))}},
	)
}

func TestPydanticAIGivesItsAnswer(t *testing.T) {
	said := taskMessage(1, marked(text(pondering), "type", "thinking"), text(answer))
	only, thoughts := []mode{polled, blocking}, []string{pondering}
	play(t,
		row{name: "in history, after its thinking", version: "0.3", only: only, turn: turn{
			answer: answer, thoughts: thoughts, stream: events(wholeTask(a2a.TaskStateCompleted, sent, said))}},
		row{name: "in history and in an artifact", version: "0.3", only: only, turn: turn{answer: answer, thoughts: thoughts, stream: events(
			withArtifacts(wholeTask(a2a.TaskStateCompleted, sent, said), artifact(1, "result", text(answer))))}},
	)
}

func TestCAIPEGivesItsAnswer(t *testing.T) {
	play(t,
		row{name: "after its plan and its tools' notices", version: "0.3", turn: turn{
			answer: answer, thoughts: []string{pondering, "Calling the timetable.", "The timetable has answered."},
			stream: events(submitted(), artifact(1, "execution_plan_update", text(pondering)),
				artifact(2, "tool_notification_start", text("Calling the timetable.")),
				artifact(3, "tool_notification_end", text("The timetable has answered.")),
				chunks(4, "streaming_result", tokens), artifact(5, "final_result", text(answer)), completed()),
		}},
		row{name: "as a partial result", version: "0.3", turn: turn{answer: answer, stream: events(
			submitted(), chunks(1, "streaming_result", strings.Fields(answer)), artifact(2, "partial_result", text(answer)), completed())}},
	)
}
