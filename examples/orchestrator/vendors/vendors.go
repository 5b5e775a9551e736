package vendors

import (
	"context"
	"iter"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/conformance/agenttest"
)

// The names that the vendors seal under. None is the host that it serves from.
const (
	ResearchIssuer  = "vendor-b-signing.example"
	synthesisIssuer = "vendor-c-signing.example"
	recordsIssuer   = "vendor-d-signing.example"
)

// StartResearch starts vendor B's agent, which finds notes. The caller must
// close it.
func StartResearch(options ...agenttest.Option) *agenttest.Agent {
	skill := a2a.AgentSkill{ID: "research", Name: "Research", Description: "Finds notes on a kind of battery."}
	return start("Vendor B research", ResearchIssuer, skill, streamLines("findings", research), options)
}

// StartSynthesis starts vendor C's agent, which picks findings. The caller
// must close it.
func StartSynthesis(options ...agenttest.Option) *agenttest.Agent {
	skill := a2a.AgentSkill{ID: "synthesis", Name: "Synthesis", Description: "Picks the findings that bear on a brief."}
	return start("Vendor C synthesis", synthesisIssuer, skill, streamLines("summary", synthesize), options)
}

func start(name, issuer string, skill a2a.AgentSkill, executor a2asrv.AgentExecutor, options []agenttest.Option) *agenttest.Agent {
	skill.Tags = []string{skill.ID}
	describe := func(card *a2a.AgentCard) {
		card.Name, card.Description, card.Skills = name, skill.Description, []a2a.AgentSkill{skill}
	}
	own := []agenttest.Option{agenttest.Issuer(issuer), agenttest.Card(describe), agenttest.Executor(executor)}
	return agenttest.Start(append(own, options...)...)
}

// streamLines returns an executor that streams the lines of an answer as the
// chunks of one artifact. It knows nothing of signing, which the server adds.
func streamLines(artifact a2a.ArtifactID, answer func(parts []*a2a.Part) []string) a2asrv.AgentExecutor {
	return a2asrv.AgentExecutorFunc(func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			if !yield(a2a.NewSubmittedTask(call, call.Message), nil) {
				return
			}
			lines := answer(call.Message.Parts)
			for i, line := range lines {
				chunk := a2a.NewArtifactUpdateEvent(call, artifact, a2a.NewTextPart(line+"\n"))
				chunk.Append, chunk.LastChunk = i > 0, i == len(lines)-1
				if !yield(chunk, nil) {
					return
				}
			}
			yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
		}
	})
}

// words returns the words of text that are long enough to search by.
func words(text string) []string {
	var found []string
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		if word = strings.Trim(word, `.,:;?!"`); len(word) > 3 {
			found = append(found, word)
		}
	}
	return found
}
