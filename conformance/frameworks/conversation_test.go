package frameworks_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// conversation has, in turn, a message and the text of its question or its result. A message is the steps that the agent
// takes for it, with "|" between them: a status that says, asks or ends, or an artifact or a thought, each with "=text" or none.
type conversation struct {
	turns []string
	// sealed is the verified result, where it differs.
	sealed string
}

const day, pay = "Which day?", "Pay 500 to Bob?"

var conversations = map[string]conversation{
	"nothing after a question":        {turns: []string{"asks=" + day, day, "ends", ""}},
	"a status after a question":       {turns: []string{"asks=Name a day.", "Name a day.", "says=" + answer + "|ends", answer}},
	"an artifact asks after a status": {turns: []string{"asks=" + day, day, "artifact=" + pay + "|asks", pay, "ends=Paid.", "Paid."}},
	"a status asks after an artifact": {turns: []string{
		"artifact=" + day + "|asks", day, "says=Approve it.|asks", "Approve it.", "ends=Paid.", "Paid.",
	}},
	"a last token":                      {turns: []string{"says=The fer|says=ry lea|says=ves at|ends= 9:40.", answer}},
	"a last token after a question":     {turns: []string{"asks=" + day, day, "says=The fer|says=ry lea|says=ves at|ends= 9:40.", answer}},
	"done":                              {turns: []string{"says=" + answer + "|ends=Done", answer + "\nDone"}},
	"done after a question":             {turns: []string{"asks=" + day, day, "says=" + answer + "|ends=Done", answer + "\nDone"}},
	"a question in statuses":            {turns: []string{"says=Which|says= day|says=?|asks", day, "ends=" + answer, answer}},
	"a question that the status echoes": {turns: []string{"artifact=" + day + "|asks=" + day, day, "ends=" + answer, answer}},
	"a full-width question mark":        {turns: []string{"artifact=哪一天？|asks", "哪一天？", "ends=" + answer, answer}},
	"a question with no mark": {turns: []string{
		"artifact=Name a day.|asks", "Name a day.", "says=" + answer + "|ends", "Name a day.\n" + answer,
	}},
	"progress before a question": {turns: []string{
		"says=I am on the timetable.|artifact=" + day + "|asks", day, "ends=" + answer, answer,
	}},
	"progress before a later question": {turns: []string{
		"asks=" + day, day, "says=I am on the invoice.|artifact=" + pay + "|asks", pay, "ends=Paid.", "Paid.",
	}},
	"progress or a question":     {turns: []string{"says=I am on it.|artifact=Name a day.|asks", "I am on it.\nName a day."}},
	"a thought after a question": {turns: []string{"artifact=" + day + "|thought=I should wait.|asks", day, "ends=" + answer, answer}},
	"a statement before a question": {turns: []string{
		"artifact=Sure|artifact=!|artifact= Which|artifact= day?|asks", "Sure! " + day, "ends=" + answer, "Sure!\n" + answer,
	}},
	"tokens after a statement and a question": {sealed: "Sure! Which day?At noon.", turns: []string{
		"artifact=Sure|artifact=!|artifact= Which|artifact= day?|asks", "Sure! " + day, "artifact=At|artifact= noon.|ends", "Sure!\nAt noon.",
	}},
	"a draft for approval": {turns: []string{"artifact=Dear Ann.|asks=Send it?", "Send it?", "ends=Sent.", "Dear Ann."}},
	"a draft, and a question in a status": {turns: []string{
		"artifact=Dear Ann.|says=Send it?|asks", "Send it?", "ends=Sent.", "Dear Ann.",
	}},
	"a result that is a question": {turns: []string{"asks=Into what?", "Into what?", "artifact=Quel jour ?|ends=Translated.", "Quel jour ?"}},
}

func takeSteps(_ context.Context, ec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	states := map[string]a2a.TaskState{"says": a2a.TaskStateWorking, "asks": a2a.TaskStateInputRequired, "ends": a2a.TaskStateCompleted}
	return func(yield func(a2a.Event, error) bool) {
		if ec.StoredTask == nil && !yield(a2a.NewSubmittedTask(ec, ec.Message), nil) {
			return
		}
		for step := range strings.SplitSeq("says|"+ec.Message.Parts[0].Text(), "|") {
			kind, text, _ := strings.Cut(step, "=")
			part := a2a.NewTextPart(text)
			part.SetMeta("adk_thought", kind == "thought")
			var event a2a.Event = a2a.NewArtifactEvent(ec, part)
			if state, ok := states[kind]; ok && text == "" {
				event = a2a.NewStatusUpdateEvent(ec, state, nil)
			} else if ok {
				event = a2a.NewStatusUpdateEvent(ec, state, a2a.NewMessage(a2a.MessageRoleAgent, part))
			}
			if !yield(event, nil) {
				return
			}
		}
	}
}

// onEachSDK serves agents that take steps. The SDKs differ in where their histories have a question and a final message.
func onEachSDK(t *testing.T, test func(t *testing.T, url string)) {
	t.Parallel()
	t.Run("a2a-go", func(t *testing.T) {
		t.Parallel()
		agent := agenttest.Start(agenttest.Executor(a2asrv.AgentExecutorFunc(takeSteps)), agenttest.Unsigned(), agenttest.PlainHTTP())
		t.Cleanup(agent.Close)
		test(t, agent.URL)
	})
	t.Run("JS SDK 0.3", func(t *testing.T) {
		t.Parallel()
		test(t, onNode("steps", "@a2a-js/sdk").start(t).URL)
	})
}

func admit(t *testing.T, entry trust.Entry, options ...client.CallOption) *client.Agent {
	t.Helper()
	policy, err := trust.NewPolicy(entry)
	must(t, err)
	c, err := client.New(policy)
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	agent, err := c.Agent(t.Context(), entry.URL, append([]client.CallOption{client.WithPollInterval(5 * time.Millisecond)}, options...)...)
	must(t, err)
	return agent
}

// wording returns the text of a question or of a result.
func wording(t *testing.T, result *task.Completed, err error) string {
	t.Helper()
	if asked, ok := errors.AsType[*client.InputRequired](err); ok {
		return task.Text(asked.Message)
	}
	must(t, err)
	return result.Text()
}

// play returns the task's id. Each question is read again, and answered, by a client that has only the checkpoint.
func (c conversation) play(t *testing.T, entry trust.Entry, options ...client.CallOption) a2a.TaskID {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	handle, err := admit(t, entry, options...).Start(ctx, client.Text(c.turns[0]))
	must(t, err)
	for rest := c.turns[1:]; ; rest = rest[2:] {
		want := rest[0]
		if len(rest) == 1 && entry.Roots != nil {
			want = cmp.Or(c.sealed, want)
		}
		for _, reader := range []string{"the sender", "a resumed handle"} {
			result, err := handle.Wait(ctx)
			if got := wording(t, result, err); got != want {
				t.Fatalf("%s expected %q, found %q", reader, want, got)
			}
			stored, err := json.Marshal(handle.Checkpoint())
			must(t, err)
			var checkpoint client.Checkpoint
			must(t, json.Unmarshal(stored, &checkpoint))
			handle, err = admit(t, entry, options...).Resume(checkpoint)
			must(t, err)
		}
		if len(rest) == 1 {
			return handle.ID()
		}
		must(t, handle.Reply(ctx, client.Text(rest[1])))
	}
}

func TestEachTurnGivesItsOwnQuestionOrAnswer(t *testing.T) {
	onEachSDK(t, func(t *testing.T, url string) {
		entries := map[string]trust.Entry{"directly": {URL: url, Verify: trust.VerifyTransport}, "through the proxy": startProxy(t, url)}
		for name, c := range conversations {
			for way, entry := range entries {
				for mode, options := range modes {
					t.Run(name+"/"+way+"/"+mode, func(t *testing.T) { c.play(t, entry, options...) })
				}
			}
		}
	})
}

func TestAQuestionIsFoundWhateverHistoryTheCallerWants(t *testing.T) {
	onEachSDK(t, func(t *testing.T, url string) {
		conversations["a question in statuses"].play(t, trust.Entry{URL: url, Verify: trust.VerifyTransport},
			client.WithoutStreaming(), client.WithHistoryLength(0))
	})
}

func TestAReaderWhoSawNoQuestionStillGetsTheAnswer(t *testing.T) {
	onEachSDK(t, func(t *testing.T, url string) {
		entry := trust.Entry{URL: url, Verify: trust.VerifyTransport}
		for name, want := range map[string]string{
			"a last token after a question":     answer,
			"a question that the status echoes": day + "\n" + answer,
			"a draft for approval":              "Dear Ann.",
		} {
			result, err := admit(t, entry).Join(conversations[name].play(t, entry)).Wait(t.Context())
			if got := wording(t, result, err); got != want {
				t.Errorf("%s: expected %q, found %q", name, want, got)
			}
		}
	})
}
