package answers

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/streaming"
)

// forgetful is a finished task as a store holds it that keeps neither status messages nor chunks.
func forgetful() *a2a.Task { return wholeTask(a2a.TaskStateCompleted, sent) }

func TestAStreamIsTheAnswerWhereTheStoreKeepsNone(t *testing.T) {
	playQuickly(t, inEveryShape(tokens, func(r *row) {
		if r.only = []mode{streamed}; r.cutAfter == 0 {
			r.read = forgetful()
		}
	})...)
}

func TestHalfAnAnswerIsNoResultWhereTheStoreKeepsNone(t *testing.T) {
	var rows []row
	for _, s := range []shape{{"messages", agno}, {"statuses", beeAI}, {"artifacts", springAlibaba}, {"chunks", plainChunks}} {
		r := s.of(tokens)
		r.only, r.cutAfter, r.read, r.mayFail = []mode{streamed}, 3, forgetful(), true
		rows = append(rows, r)
	}
	sampled := shape{"statuses, of which a poll sees one", beeAI}.of(tokens)
	sampled.only, sampled.read, sampled.mayFail = []mode{polled}, forgetful(), true
	playQuickly(t, append(rows, sampled)...)
}

// resumeAfter answers a subscription with the task as n events left it, and then the other events.
func resumeAfter(n int, historyLength *int) func(*agent, http.ResponseWriter, *call) bool {
	return func(a *agent, w http.ResponseWriter, c *call) bool {
		if c.Method != "SubscribeToTask" {
			return false
		}
		copied := withHistory(store(nil, a.stream[:n]), historyLength)
		c.Params.Message = a.calls[0].Params.Message
		a.streamTurn(w, c, &turn{stream: events(copied, a.stream[n:])})
		return true
	}
}

func TestAResumedStreamNeitherLosesNorRepeatsAToken(t *testing.T) {
	repeating := []string{"It leaves", " at 9:", "5", "5", " today", "."}
	var rows []row
	for _, s := range []shape{{"statuses", beeAI}, {"growing", growingStatus}, {"artifacts", springAlibaba}, {"chunks", plainChunks}} {
		for missed := range 3 {
			for name, length := range map[string]*int{"with its history": nil, "without its history": new(0)} {
				r := s.of(repeating)
				r.name = fmt.Sprintf("%s, %d missed, %s", r.name, missed, name)
				r.version, r.only, r.cutAfter, r.intercept = "", []mode{streamed}, 3, resumeAfter(3+missed, length)
				rows = append(rows, r)
			}
		}
	}
	playQuickly(t, rows...)
}

// The agent fails the test on a subscription.
func TestWatchingAnOldAgentsTaskLeavesItsCopyWhole(t *testing.T) {
	t.Parallel()
	a := serve(t, row{version: "0.3", turn: turn{stream: events(submitted(), chunks(1, "", tokens), completed()), answer: answer}}, streamed)
	_, err := connect(t, a).Start(t.Context(), client.Text(request), client.WithoutStreaming())
	wiretest.Check(t, err)
	var last streaming.Event
	for last, err = range connect(t, a).Join(taskID).Events(t.Context()) {
		wiretest.Check(t, err)
	}
	a.checkResult(t, last.(streaming.Result).Completed, nil)
}

func TestAMessagesIDDoesNotDecideHowTokensJoin(t *testing.T) {
	repeating := []string{"It leaves", " at 9:", "5", "5", "."}
	of := func(name string, event func(n int, token *a2a.Part) a2a.Event) row {
		return row{name: name, turn: turn{stream: events(submitted(), each(repeating, event), completed()), answer: "It leaves at 9:55."}}
	}
	playQuickly(t,
		of("tokens as statuses under one id", func(_ int, token *a2a.Part) a2a.Event { return working(1, token) }),
		of("tokens as statuses with no id", func(_ int, token *a2a.Part) a2a.Event {
			nameless := working(1, token)
			nameless.Status.Message.ID = ""
			return nameless
		}),
		of("all so far as statuses under new ids", func(n int, _ *a2a.Part) a2a.Event { return working(n, joined(repeating[:n])) }),
		of("all so far as messages under one id", func(n int, _ *a2a.Part) a2a.Event { return taskMessage(1, joined(repeating[:n])) }),
	)
}

func TestAHistoryIsReadFromTheCallersLastMessage(t *testing.T) {
	const old = "The bus leaves at 8:15."
	earlier := []*a2a.Message{{ID: "m-old", Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{text("And the bus?")}}, message(0, text(old))}
	of := func(name, want string, history ...*a2a.Message) row {
		whole := wholeTask(a2a.TaskStateCompleted, slices.Concat(earlier, history)...)
		return row{name: name, turn: turn{stream: events(whole), answer: want}}
	}
	playQuickly(t,
		of("an answer after the context's earlier one", answer, sent, message(1, text(answer))),
		of("no answer after the context's earlier one", "", sent),
	)
}
