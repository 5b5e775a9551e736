package answers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// inEveryShape returns a row for each shape, which change may alter.
func inEveryShape(tokens []string, change func(*row)) (rows []row) {
	for _, s := range shapes {
		r := s.of(tokens)
		if change != nil {
			change(&r)
		}
		rows = append(rows, r)
	}
	return rows
}

func TestEveryShapeGivesTheAnswerWholeAndOnce(t *testing.T) { play(t, inEveryShape(tokens, nil)...) }

func TestAShapeIsKnownInEitherVersion(t *testing.T) {
	playQuickly(t, inEveryShape(tokens, func(r *row) {
		if r.version == "" {
			r.version = "0.3"
		} else if r.frame == nil {
			r.version = ""
		}
	})...)
}

func TestTokensAreJoinedAsTheyCame(t *testing.T) {
	for name, tokens := range map[string][]string{
		"one token":                       {answer},
		"two tokens":                      {"The ferry leaves", " at 9:40."},
		"a letter each":                   strings.Split(answer, ""),
		"a word each":                     {"The", " ferry", " leaves", " at", " 9", ":", "40", "."},
		"a token twice":                   {"It leaves at 9:", "5", "5", "."},
		"the first token twice":           {"5", "5", " minutes from now."},
		"the last token twice":            {"It leaves at 9:", "5", "5"},
		"a token that begins as the last": {"1", "10", " minutes from now."},
		"a line twice":                    {"All aboard!\n", "All aboard!\n", "It leaves at 9:40."},
		"a token that repeats the rest":   {"Ding", " dong. ", "Ding dong. ", "It leaves at 9:40."},
		"blank tokens":                    {"Ferries:", "\n", "\n", "-", " ", " ", "9:40", "\n", "-", " ", "11:10"},
		"empty tokens":                    {"", "The ferry", "", " leaves at 9:40.", ""},
		"sentences":                       {"The ferry leaves at 9:40.", " Boarding ends at 9:30.", " Bring a coat."},
		"not ASCII":                       {"フェリー", "は", "9時40分", "に出ます。", "⛴", "\uFE0F", " Fa", "\u0308hre"},
		"the request among them":          {"You asked: ", request, " At 9:40."},
	} {
		t.Run(name, func(t *testing.T) { playQuickly(t, inEveryShape(tokens, nil)...) })
	}
}

func TestTheCommandShowsAnAnswerOfSeveralLines(t *testing.T) {
	lines := []string{"Fäh", "ren:", "\n", "\n", "- 9:", "5", "5", "\n", "  ", "- 11:10 ⛴"}
	play(t, inEveryShape(lines, func(r *row) { r.only = []mode{streamed} })...)
}

func TestACallersHistoryLengthCostsNoPartOfTheAnswer(t *testing.T) {
	for _, length := range []int{0, 1, 2} {
		t.Run(fmt.Sprint(length), func(t *testing.T) {
			rows := inEveryShape(tokens, func(r *row) { r.historyLength = &length })
			if length == 1 {
				play(t, rows...)
			} else {
				playQuickly(t, rows...)
			}
		})
	}
}

// A task can be read after its stream breaks, so only a stream that named none may fail.
func TestACutStreamGivesTheWholeAnswerOrAnError(t *testing.T) {
	var rows, halves []row
	for _, whole := range inEveryShape(tokens, nil) {
		for n := 1; n < len(whole.stream); n++ {
			r := whole
			r.name, r.only, r.cutAfter = fmt.Sprint(r.name, ", after ", n), []mode{streamed}, n
			r.mayFail = store(nil, r.stream[:n]) == nil
			if n == len(r.stream)/2 {
				halves = append(halves, r)
			} else {
				rows = append(rows, r)
			}
		}
	}
	t.Run("half way", func(t *testing.T) { play(t, halves...) })
	t.Run("elsewhere", func(t *testing.T) { playQuickly(t, rows...) })
}

func TestACutStreamFailsIfItsAgentKeepsNoTasks(t *testing.T) {
	var rows []row
	for _, r := range []row{shape{"Agno", agno}.of(tokens), shape{"BeeAI", beeAI}.of(tokens)} {
		r.only, r.cutAfter, r.mayFail, r.intercept = []mode{streamed}, 3, true, refuseReads(-32601, -1)
		rows = append(rows, r)
	}
	play(t, rows...)
}

func TestASecondTaskInAContextHasOnlyItsOwnAnswer(t *testing.T) {
	later := []string{"The next", " one is", " at 11:10."}
	var rows []row
	for _, s := range shapes {
		r, second := s.of(tokens), s.of(later).turn
		second.says, second.stream, second.absent = text("And the next?"), under("t-2", second.stream...), []string{answer}
		r.then = &second
		rows = append(rows, r)
	}
	playQuickly(t, rows...)
}

func TestProgressIsKeptOnlyWhereItCannotBeToldFromTheAnswer(t *testing.T) {
	const wait = "One moment."
	progress := working(0, text(wait))
	final := status(a2a.TaskStateCompleted, taskMessage(9, text(answer)))
	of := func(name string, noise []string, items ...any) row {
		return row{name: name, turn: turn{stream: events(submitted(), events(items...)), answer: answer, noise: noise}}
	}
	play(t,
		of("before the answer as a status", []string{wait}, progress, working(1, text(answer)), completed()),
		of("before tokens as statuses", []string{wait}, progress, statusEach(tokens), completed()),
		of("after the answer as a status", []string{wait}, working(1, text(answer)), progress, completed()),
		of("before an artifact", nil, progress, artifact(1, "", text(answer)), completed()),
		of("before a final message", nil, progress, final),
		of("tokens and then a final message", nil, statusEach(tokens), final),
		of("tokens and then the whole as a status", nil, statusEach(tokens), working(9, text(answer)), completed()),
		of("an artifact and the same final message", nil, artifact(1, "", text(answer)), final),
		of("a status that is sent twice", nil, working(1, text(answer)), working(1, text(answer)), completed()),
	)
}

func TestTheRequestIsNeverTheAnswer(t *testing.T) {
	echo, renamed := status(a2a.TaskStateSubmitted, sent), *sent
	renamed.ID = "m-1"
	play(t,
		row{name: "echoed alone", turn: turn{stream: events(echo, completed())}},
		row{name: "echoed as working", version: "0.3", turn: turn{stream: events(submitted(), status(a2a.TaskStateWorking, sent), completed())}},
		row{name: "echoed under a new id", turn: turn{stream: events(submitted(), status(a2a.TaskStateWorking, &renamed), completed())}},
		row{name: "only in the history", turn: turn{stream: events(wholeTask(a2a.TaskStateCompleted, sent))}},
		row{name: "echoed before tokens", turn: turn{stream: events(echo, statusEach(tokens), completed()), answer: answer}},
	)
}

func TestThoughtsAndToolCallsAreLeftOut(t *testing.T) {
	const second = "The winter one applies."
	toolCall := marked(data(object{"id": "f-1", "name": "timetable", "args": object{}}), "adk_type", "function_call")
	toolResult := marked(data(object{"id": "f-1", "name": "timetable", "response": object{"at": "9:40"}}), "adk_type", "function_response")
	of := func(name string, items ...any) row {
		return row{name: name, turn: turn{stream: events(submitted(), events(items...)), answer: answer, thoughts: []string{thought, second}}}
	}
	appended := artifact(1, "", text(answer))
	appended.Append = true
	onlyThoughts := of("and nothing else", artifact(1, "", adkThought(thought)), completed())
	onlyThoughts.answer = ""
	play(t,
		of("in an artifact of their own", artifact(1, "", adkThought(thought)), artifact(2, "", text(answer)), completed()),
		of("in an earlier chunk", artifact(1, "", adkThought(thought)), appended, completed()),
		of("before and after", artifact(1, "", adkThought(thought), text(answer), adkThought(second)), completed()),
		of("as statuses", working(0, adkThought(thought)), working("call", toolCall), working("result", toolResult),
			statusEach(tokens), completed()),
		of("in the final message", status(a2a.TaskStateCompleted, taskMessage(1, adkThought(thought), text(answer)))),
		of("in the only artifact, after the answer as a status", working(1, text(answer)), artifact(1, "", adkThought(thought)), completed()),
		of("but not a part marked as no thought", artifact(1, "", marked(text(answer), "adk_thought", false)), completed()),
		row{name: "in a direct reply", turn: turn{
			stream: events(message(1, adkThought(thought), text(answer))), answer: answer, thoughts: []string{thought},
		}},
		onlyThoughts,
	)
}

func TestADraftArtifactIsTheAnswerOnlyWithoutAFinalOne(t *testing.T) {
	of := func(name string, items ...any) row {
		return row{name: name, version: "0.3", turn: turn{stream: events(submitted(), events(items...), completed()), answer: answer}}
	}
	play(t,
		of("no final one", chunks(1, "streaming_result", tokens)),
		of("an empty final one", chunks(1, "streaming_result", tokens), artifact(2, "final_result", text(""))),
		of("a final one in chunks", chunks(1, "streaming_result", tokens), chunks(2, "final_result", tokens)),
		of("a draft of half of it", chunks(1, "streaming_result", tokens[:2]), artifact(2, "final_result", text(answer))),
	)
}

func TestSeparateArtifactsStayApart(t *testing.T) {
	for name, names := range map[string][]string{"named": {"outward", "return"}, "unnamed": {"", ""}, "named by year": {"2026", "2027"}} {
		stream := events(submitted(), artifact(1, names[0], text(answer)), artifact(2, names[1], text("It is back at 17:15.")), completed())
		t.Run(name, func(t *testing.T) {
			playQuickly(t, row{name: "two", turn: turn{stream: stream, answer: answer + "\nIt is back at 17:15."}})
		})
	}
}

func TestAStreamOfMessagesIsReadToItsEnd(t *testing.T) {
	framed := agentFramework(tokens).stream
	of := func(name string, stream []a2a.Event) row {
		return row{name: name, turn: turn{stream: stream, answer: answer}}
	}
	play(t,
		of("with no empty ones", framed[1:len(framed)-1]),
		of("with an empty one in the middle", slices.Insert(slices.Clone(framed), 3, framed[0])),
		of("each under a new id", each(tokens, func(n int, token *a2a.Part) a2a.Event { return message(n, token) })),
		of("of one message", events(message(1, text(answer)))),
	)
}
