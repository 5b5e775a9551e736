package answers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
)

const question = "From which pier?"

func asking() turn {
	return turn{stream: events(submitted(), status(a2a.TaskStateInputRequired, taskMessage("q", text(question)))), question: question}
}

// replied is a reply's turn, in which the agent sends these events.
func replied(items ...any) *turn {
	return &turn{says: text("Pier 3."), stream: events(items...), answer: answer, absent: []string{question}}
}

func answerArtifact() []a2a.Event { return events(artifact(9, "", text(answer)), completed()) }

// needContext refuses a reply that doesn't name its task's context.
func needContext(a *agent, w http.ResponseWriter, c *call) bool {
	m := c.Params.Message
	if m.TaskID == "" || m.ContextID == contextID {
		return false
	}
	a.t.Errorf("a reply named the context %q", m.ContextID)
	c.refuse(w, -32602, "the context is not the task's")
	return true
}

// refuseReads answers the first n reads with an error, or all of them if n is negative.
func refuseReads(code, n int) func(*agent, http.ResponseWriter, *call) bool {
	return func(a *agent, w http.ResponseWriter, c *call) bool {
		refused := c.reads() && (n < 0 || a.count((*call).reads) <= n)
		if refused {
			c.refuse(w, code, "not here")
		}
		return refused
	}
}

func (a *agent) count(match func(*call) bool) (n int) {
	for _, c := range a.calls {
		if match(c) {
			n++
		}
	}
	return n
}

func TestAReplyNamesItsTasksContext(t *testing.T) {
	play(t,
		row{name: "1.0", turn: asking(), then: replied(answerArtifact()), intercept: needContext},
		row{name: "0.3", version: "0.3", turn: asking(), then: replied(answerArtifact()), intercept: needContext},
	)
}

func TestAReplyFromAnotherProcessReadsTheTaskForItsContext(t *testing.T) {
	t.Parallel()
	reply := func(t *testing.T, a *agent) *a2a.Message {
		_, err := connect(t, a).Run(t.Context(), client.Text(request))
		a.checkResult(t, nil, err)
		return client.Message(a.then.says)
	}
	for name, send := range map[string]func(*testing.T, *agent, *a2a.Message){
		"Run": func(t *testing.T, a *agent, m *a2a.Message) {
			m.TaskID = taskID
			done, err := connect(t, a).Run(t.Context(), m)
			a.then.checkResult(t, done, err)
		},
		"Join": func(t *testing.T, a *agent, m *a2a.Message) {
			joined := connect(t, a).Join(taskID)
			wiretest.Check(t, joined.Reply(t.Context(), m))
			done, err := joined.Wait(t.Context())
			a.then.checkResult(t, done, err)
		},
		"the command": func(t *testing.T, a *agent, m *a2a.Message) {
			out, err := command(t, a, t.TempDir(), "send", "--task-id", taskID, m.Parts[0].Text())
			wiretest.Check(t, err)
			a.then.checkText(t, out)
		},
	} {
		for _, version := range []a2a.ProtocolVersion{"1.0", "0.3"} {
			r := row{version: version, turn: asking(), then: replied(answerArtifact()), intercept: needContext}
			for _, m := range r.modes() {
				t.Run(name+"/"+string(version)+"/"+string(m), func(t *testing.T) {
					a := serve(t, r, m)
					send(t, a, reply(t, a))
				})
			}
		}
	}
}

func TestAnAnswerIsGatheredFromTheLastTurnOnly(t *testing.T) {
	const earlier = "Let me look that up."
	chatty := asking()
	chatty.stream = slices.Insert(chatty.stream, 1, a2a.Event(working(0, text(earlier))))
	afterChat := replied(statusEach(tokens), completed())
	afterChat.absent = append(afterChat.absent, earlier)
	play(t,
		row{name: "tokens after a question", version: "0.3", turn: asking(), then: replied(statusEach(tokens), completed())},
		row{name: "tokens after progress and a question", turn: chatty, then: afterChat},
		row{name: "a status after a question", turn: asking(), then: replied(working(1, text(answer)), completed())},
		row{name: "nothing after a question", turn: asking(), then: &turn{
			says: text("Pier 3."), stream: events(status(a2a.TaskStateWorking, nil), completed()), absent: []string{question},
		}},
	)
}

func TestAQuestionIsFoundWhereverItIsPut(t *testing.T) {
	bare := status(a2a.TaskStateInputRequired, nil)
	pieces := []string{"From wh", "ich pi", "er?"}
	of := func(name string, items ...any) row {
		return row{name: name, turn: turn{stream: events(submitted(), events(items...)), question: question, thoughts: []string{thought}}}
	}
	again := of("a second one in another artifact", artifact(1, "", text(question)), bare)
	again.then = &turn{says: text("Pier 3."), stream: events(artifact(2, "", text("On which day?")), bare), question: "On which day?"}
	play(t,
		of("in an artifact", artifact(1, "Assistant Response", text(question)), bare),
		of("in chunks", chunks(1, "", pieces), bare),
		of("in statuses", statusEach(pieces), bare),
		of("after a thought", status(a2a.TaskStateInputRequired, taskMessage(1, adkThought(thought), text(question)))),
		of("in both an artifact and the status", artifact(1, "", text(question)), asking().stream[1]),
		again,
	)
}

// askingIn is a turn whose question is only in these artifacts.
func askingIn(question string, artifacts ...any) turn {
	return turn{stream: events(events(artifacts...), status(a2a.TaskStateInputRequired, nil)), question: question}
}

// tokenArtifacts gives each token an artifact of its own, numbered from 1 unless they have a name.
func tokenArtifacts(id, name string, tokens ...string) []a2a.Event {
	return each(tokens, func(n int, token *a2a.Part) a2a.Event {
		return artifact(fmt.Sprint(id, n), cmp.Or(name, fmt.Sprint(n)), token)
	})
}

func TestAQuestionInTokenArtifactsIsWhole(t *testing.T) {
	var rows []row
	for kind, name := range map[string]string{"numbered": "", "named alike": "response"} {
		second := askingIn("On which day?", tokenArtifacts("b", name, "On", " which", " day?"))
		second.says, second.absent = text("Pier 3."), []string{"pier?"}
		r := row{name: kind, turn: askingIn(question, submitted(), tokenArtifacts("a", name, "From", " which pi", "er?"))}
		rows, r.then = append(rows, r), &second
		for _, m := range r.modes() {
			playLibrary(t, serve(t, r, m))
			playProxy(t, serve(t, r, m))
		}
	}
	play(t, rows...)
}

func TestWhatCameBeforeAQuestionStaysInTheResult(t *testing.T) {
	t.Parallel()
	file := a2a.NewRawPart([]byte("%PDF"))
	file.Filename = "report.pdf"
	for kept, part := range map[string]*a2a.Part{
		"report.pdf": file, `{"price":42}`: data(map[string]any{"price": 42}), "Dear Ann": text("Dear Ann, it is attached. "),
	} {
		first := askingIn(question, submitted(), artifact(1, "response", part), tokenArtifacts("a", "response", "From", " which pi", "er?"))
		r := row{turn: first, then: replied(completed())}
		for _, m := range r.modes() {
			_, err := connect(t, serve(t, r, m)).Run(t.Context(), client.Text(request))
			asked, ok := errors.AsType[*client.InputRequired](err)
			if !ok {
				t.Fatalf("got %v, want a question", err)
			}
			wiretest.Check(t, asked.Task.Reply(t.Context(), client.Message(r.then.says)))
			done, err := asked.Task.Wait(t.Context())
			wiretest.Check(t, err)
			r.then.checkHolds(t, "the result", done.Render(), kept)
		}
	}
}

func TestAnAnsweredQuestionLeavesTheResultInAnyProcessThatGoesOn(t *testing.T) {
	t.Parallel()
	for name, r := range map[string]row{
		"whole": {turn: askingIn(question, submitted(), artifact(1, "", text(question))), then: replied(answerArtifact())},
		"then tokens that start with a digit": {
			turn: askingIn(question, submitted(), tokenArtifacts("a", "response", "From", " which pi", "er?")),
			then: &turn{says: text("3"), stream: events(tokenArtifacts("b", "response", "42", " euros", "."), completed()), answer: "42 euros."},
		},
		"numbered": {
			turn: askingIn(question, submitted(), tokenArtifacts("a", "", "From", " which pi", "er?")),
			then: replied(tokenArtifacts("b", "", tokens...), completed()),
		},
	} {
		for _, m := range r.modes() {
			t.Run(name+"/"+string(m), func(t *testing.T) {
				playLibrary(t, serve(t, r, m))
				playCommand(t, serve(t, r, m), "text")

				a := serve(t, r, m)
				_, err := connect(t, a).Run(t.Context(), client.Text(request))
				asked, ok := errors.AsType[*client.InputRequired](err)
				if !ok {
					t.Fatalf("got %v, want a question", err)
				}
				wiretest.Check(t, asked.Task.Reply(t.Context(), client.Message(a.then.says)))
				var stored client.Checkpoint
				wiretest.Check(t, json.Unmarshal(marshal(asked.Task.Checkpoint()), &stored))
				resumed, err := connect(t, a).Resume(stored)
				wiretest.Check(t, err)
				done, err := resumed.Wait(t.Context())
				a.then.checkResult(t, done, err)
			})
		}
	}
}

func TestDownloadSavesTheAnswerAndNotTheQuestion(t *testing.T) {
	t.Parallel()
	a := serve(t, row{
		turn: askingIn(question, submitted(), artifact(1, "", text(question))),
		then: replied(status(a2a.TaskStateCompleted, taskMessage(2, text(answer)))),
	}, streamed)
	home, dir := t.TempDir(), t.TempDir()
	for _, args := range [][]string{{"send", request}, {"send", "--task-id", taskID, "Pier 3."}, {"task", "download", taskID, "--dir", dir}} {
		_, err := command(t, a, home, args...)
		wiretest.Check(t, err)
	}
	files, _ := os.ReadDir(dir)
	if saved, _ := os.ReadFile(filepath.Join(dir, "message.txt")); len(files) != 1 || string(saved) != answer {
		t.Errorf("saved %v, with the message %q", files, saved)
	}
}

func longRunningCall() row {
	ask := marked(data(object{"id": "f-1", "name": "choose_pier", "args": object{"prompt": question}}), "adk_type", "function_call")
	ask.SetMeta("adk_is_long_running", true)
	then := replied(answerArtifact())
	then.says = marked(data(object{"id": "f-1", "name": "choose_pier", "response": object{"pier": 3}}), "adk_type", "function_response")
	return row{
		name: "a long-running function call",
		turn: turn{stream: events(submitted(), status(a2a.TaskStateInputRequired, taskMessage(1, ask))), question: question},
		then: then,
		intercept: func(a *agent, _ http.ResponseWriter, c *call) bool {
			if m := c.Params.Message; m.TaskID != "" && m.Parts[0].Metadata["adk_type"] != "function_response" {
				a.t.Errorf("the reply's part has the metadata %v", m.Parts[0].Metadata)
			}
			return false
		},
	}
}

func TestAFunctionCallIsAskedAndAnswered(t *testing.T) {
	older := longRunningCall()
	older.name, older.version = "in 0.3", "0.3"
	play(t, longRunningCall(), older)
}

func TestAReplyThatIsAnsweredAsANewTaskIsFollowed(t *testing.T) {
	moved := func(items ...any) *turn { return replied(under("t-2", events(items...)...)) }
	asksAgain := moved(submitted(), status(a2a.TaskStateInputRequired, taskMessage(2, text("On which day?"))))
	asksAgain.answer, asksAgain.question = "", "On which day?"
	cut := moved(submitted(), chunks(1, "", tokens), completed())
	cut.cutAfter = 2
	play(t,
		row{name: "to its artifact", turn: asking(), then: moved(submitted(), answerArtifact())},
		row{name: "to its statuses, with no opening task", turn: asking(), then: moved(statusEach(tokens), completed())},
		row{name: "to another question", turn: asking(), then: asksAgain},
		row{name: "past a cut", only: []mode{streamed}, turn: asking(), then: cut},
	)
}

func TestAReplyThatIsAnsweredInAnotherContextIsRefused(t *testing.T) {
	t.Parallel()
	foreign := store(nil, under("t-2", answerArtifact()...))
	foreign.ContextID = "c-2"
	a := serve(t, row{turn: asking(), then: replied(foreign)}, streamed)
	_, err := connect(t, a).Run(t.Context(), client.Text(request))
	asked, ok := errors.AsType[*client.InputRequired](err)
	if !ok {
		t.Fatalf("got %v, want a question", err)
	}
	if err = asked.Task.Reply(t.Context(), client.Message(a.then.says)); err == nil {
		_, err = asked.Task.Wait(t.Context())
	}
	if !errors.Is(err, a2a.ErrInvalidAgentResponse) {
		t.Errorf("got %v, want an invalid response", err)
	}
}

func TestAFailureGivesItsReason(t *testing.T) {
	const reason = "Agent execution error: no timetable"
	failed := status(a2a.TaskStateFailed, taskMessage(9, text(reason)))
	bare, begun := status(a2a.TaskStateFailed, nil), status(a2a.TaskStateWorking, nil)
	of := func(name string, items ...any) row {
		return row{name: name, version: "0.3", turn: turn{stream: events(items...), failure: reason, thoughts: []string{thought}}}
	}
	// The stored task stays working, so only the stream and a blocking send can tell.
	thrown := func(name string, last a2a.Event, items ...any) row {
		r := of(name, submitted(), events(items...), under("t-9", last))
		r.only, r.blocking = []mode{streamed, blocking}, store(nil, under("t-9", failed))
		return r
	}
	play(t,
		thrown("under a new id", failed, begun),
		thrown("under a new id, after half an answer", failed, chunks(1, "", tokens)[:2]),
		thrown("under a new id, as a whole task", store(nil, events(failed)), begun),
		of("in an earlier status", submitted(), working(1, text(reason)), bare),
		of("after a thought", submitted(), status(a2a.TaskStateFailed, taskMessage(1, adkThought(thought), text(reason)))),
	)
}

func TestACompletionUnderAnotherIDIsNotTheTasks(t *testing.T) {
	t.Parallel()
	stream := events(submitted(), chunks(1, "", tokens)[:2], under("t-9", completed()))
	read := store(nil, plainChunks(tokens).stream)
	playLibrary(t, serve(t, row{turn: turn{stream: stream, read: read, answer: answer, mayFail: true}}, streamed))
}

func TestAnAgentThatOnlyStreamsWorksByDefault(t *testing.T) {
	onlyStreams := func(_ *agent, w http.ResponseWriter, c *call) bool {
		if !c.streams() {
			http.Error(w, `{"detail":"this route only streams"}`, http.StatusBadRequest)
		}
		return !c.streams()
	}
	rows := []row{shape{"messages", agno}.of(tokens), shape{"chunks", plainChunks}.of(tokens)}
	for i := range rows {
		rows[i].only, rows[i].intercept = []mode{streamed}, onlyStreams
	}
	play(t, rows...)
}

func TestATaskThatAReplicaDoesNotKnowIsReadAgain(t *testing.T) {
	const notFound = -32001
	of := func(name string, m mode, intercept func(*agent, http.ResponseWriter, *call) bool) row {
		r := shape{name, plainChunks}.of(tokens)
		r.only, r.cutAfter, r.intercept = []mode{m}, 2, intercept
		return r
	}
	everyOther := func(a *agent, w http.ResponseWriter, c *call) bool {
		return a.count((*call).reads)%2 == 0 && refuseReads(notFound, -1)(a, w, c)
	}
	play(t,
		of("at first", polled, refuseReads(notFound, 2)),
		of("after it was found", polled, everyOther),
		of("after a cut stream", streamed, refuseReads(notFound, 2)),
	)
}

func TestATaskThatAnotherClientBeganIsNotFoundAtOnce(t *testing.T) {
	t.Parallel()
	a := serve(t, row{}, polled)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err := connect(t, a).Join(taskID).Wait(ctx)
	if reads := a.count((*call).reads); !errors.Is(err, a2a.ErrTaskNotFound) || reads != 1 {
		t.Errorf("after %d reads got %v", reads, err)
	}
}

func TestTaskGetGathersTheAnswerToo(t *testing.T) {
	t.Parallel()
	for _, r := range inEveryShape(tokens, nil) {
		if store(nil, r.stream) == nil {
			continue
		}
		t.Run(r.name, func(t *testing.T) {
			a := serve(t, r, blocking)
			playLibrary(t, a)
			read, err := connect(t, a).Get(t.Context(), taskID)
			a.checkResult(t, read.Result(), err)
			out, err := command(t, a, t.TempDir(), "task", "get", taskID)
			wiretest.Check(t, err)
			a.checkText(t, out)
		})
	}
}

func TestTheCommandsStreamEndsWithTheAnswer(t *testing.T) {
	t.Parallel()
	for _, r := range inEveryShape(tokens, nil) {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			out, err := command(t, serve(t, r, streamed), t.TempDir(), "send", "--stream", "--poll-interval", "1ms", "-o", "json", request)
			wiretest.Check(t, err)
			lines := strings.Split(strings.TrimSpace(out), "\n")
			if slices.ContainsFunc(lines, func(line string) bool { return !json.Valid([]byte(line)) }) {
				t.Errorf("a line isn't JSON:\n%s", out)
			}
			r.checkJSON(t, lines[len(lines)-1])
		})
	}
}
