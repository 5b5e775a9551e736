package answers

import (
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

const thought = "Let me weigh the timetable first."

// shape is how one kind of agent sends an answer that its model gave as these tokens.
type shape struct {
	name string
	row  func(tokens []string) row
}

// shapes are the kinds of agent from which the caller must get exactly the tokens, joined.
var shapes = []shape{
	{"Agent Framework, a message a token", agentFramework},
	{"Agno, messages and then the history", agno},
	{"Agno, the history and a picture", agnoWithPicture},
	{"BeeAI, a status a token", beeAI},
	{"BeeAI, usage after the answer", beeAIWithUsage},
	{"ADK, a thought in the artifact", adk},
	{"Spring AI Alibaba, an artifact a token", springAlibaba},
	{"CAIPE, a draft and a final artifact", caipe},
	{"older Mastra, record separators", olderMastra},
	{"Python SDK 0.3, a cut stream", python03Cut},
	{"statuses that each hold all so far", growingStatus},
	{"statuses and then an artifact", statusesThenArtifact},
	{"chunks of one artifact", plainChunks},
}

func (s shape) of(tokens []string) row {
	r := s.row(tokens)
	r.name, r.answer = s.name, strings.Join(tokens, "")
	return r
}

func joined(tokens []string) *a2a.Part { return text(strings.Join(tokens, "")) }

func statusEach(tokens []string) []a2a.Event {
	return each(tokens, func(n int, token *a2a.Part) a2a.Event { return working(n, token) })
}

func agentFramework(tokens []string) row {
	messages := each(tokens, func(_ int, token *a2a.Part) a2a.Event { return message(1, token) })
	return row{turn: turn{stream: events(message(1), messages, message(1))}}
}

func agno(tokens []string) row {
	messages := each(tokens, func(_ int, token *a2a.Part) a2a.Event { return taskMessage(1, token) })
	whole := wholeTask(a2a.TaskStateCompleted, taskMessage(1, joined(tokens)))
	return row{version: "0.3", turn: turn{stream: events(status(a2a.TaskStateWorking, nil), messages, completed(), whole)}}
}

func picture() *a2a.Part {
	return &a2a.Part{Content: a2a.URL("https://files.example/route.png"), Filename: "route.png", MediaType: "image/png"}
}

func agnoWithPicture(tokens []string) row {
	whole := wholeTask(a2a.TaskStateCompleted, taskMessage(1, joined(tokens)))
	whole.Artifacts = []*a2a.Artifact{artifact(1, "image-0", picture()).Artifact}
	return row{version: "0.3", turn: turn{stream: events(whole)}}
}

func beeAI(tokens []string) row {
	return row{version: "0.3", turn: turn{stream: events(submitted(), statusEach(tokens), completed())}}
}

func beeAIWithUsage(tokens []string) row {
	stream := events(submitted(), working(1, joined(tokens)), working(2, data(object{"tokens": 12})), completed())
	return row{version: "0.3", turn: turn{stream: stream}}
}

func adkThought(s string) *a2a.Part { return marked(text(s), "adk_thought", true) }

func adk(tokens []string) row {
	parts := []*a2a.Part{adkThought(thought)}
	for _, token := range tokens {
		parts = append(parts, text(token))
	}
	return row{turn: turn{stream: events(submitted(), artifact(1, "", parts...), completed()), thoughts: []string{thought}}}
}

func springAlibaba(tokens []string) row {
	artifacts := each(tokens, func(n int, token *a2a.Part) a2a.Event { return artifact(n, fmt.Sprint(n), token) })
	return row{version: "0.3", turn: turn{stream: events(submitted(), artifacts, completed())}}
}

func caipe(tokens []string) row {
	stream := events(submitted(), chunks(1, "streaming_result", tokens), artifact(2, "final_result", joined(tokens)), completed())
	return row{version: "0.3", turn: turn{stream: stream}}
}

const mastraProgress = "Generating response..."

var mastraOpening = raw{json: `{"state":"working","message":{"messageId":"m-0","kind":"message","role":"agent",` +
	`"parts":[{"kind":"text","text":"` + mastraProgress + `"}]}}`}

func recordSeparated(response []byte) []byte { return append(response, 0x1E) }

func olderMastra(tokens []string) row {
	whole := wholeTask(a2a.TaskStateCompleted, sent)
	whole.Status.Message = message(1, joined(tokens))
	return row{version: "0.3", frame: recordSeparated, turn: turn{stream: events(mastraOpening, whole)}}
}

// python03Cut relies on the agent, which fails the test on a tasks/resubscribe.
func python03Cut(tokens []string) row {
	r := plainChunks(tokens)
	r.version, r.cutAfter = "0.3", 2
	return r
}

func growingStatus(tokens []string) row {
	statuses := each(tokens, func(n int, _ *a2a.Part) a2a.Event { return working(1, joined(tokens[:n])) })
	return row{turn: turn{stream: events(submitted(), statuses, completed())}}
}

func statusesThenArtifact(tokens []string) row {
	return row{turn: turn{stream: events(submitted(), statusEach(tokens), artifact(1, "", joined(tokens)), completed())}}
}

func plainChunks(tokens []string) row {
	return row{turn: turn{stream: events(submitted(), chunks(1, "", tokens), completed())}}
}
