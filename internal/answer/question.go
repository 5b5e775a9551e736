package answer

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// utterances groups artifacts as [Of] does, but also ends a run of tokens where a question
// ends and the next token begins a sentence with no space, as a later turn's first does.
func utterances(artifacts []*a2a.Artifact, pieces bool) iter.Seq[[]*a2a.Artifact] {
	return func(yield func([]*a2a.Artifact) bool) {
		for run := range runs(artifacts, pieces) {
			start := 0
			for i := 1; i < len(run); i++ {
				if !strings.HasSuffix(textOf(run[i-1]), "?") {
					continue
				}
				if next := firstRune(textOf(run[i])); unicode.IsLetter(next) && !unicode.IsLower(next) {
					if !yield(run[start:i]) {
						return
					}
					start = i
				}
			}
			if !yield(run[start:]) {
				return
			}
		}
	}
}

func textOf(a *a2a.Artifact) string { return newSection("", appendSaid(nil, a.Parts, isText)).text }

// Last returns a task's last artifact, or nil. If that is the last token of a text, it
// returns the n tokens as one artifact, under the first one's id. The first earlier artifacts are of other turns.
func Last(artifacts []*a2a.Artifact, earlier int, pieces bool) (last *a2a.Artifact, n int) {
	var run []*a2a.Artifact
	for next := range utterances(artifacts, pieces) {
		run = next
	}
	if len(run) == 0 {
		return nil, 0
	}
	if run = run[max(0, len(run)-max(len(artifacts)-earlier, 1)):]; len(run) > 1 {
		if joined := Of(run, nil, true).Artifacts(); len(joined) > 0 {
			return joined[0], len(run)
		}
	}
	return run[len(run)-1], 1
}

// Question returns the parts of an artifact as a question's, with its words as text. It
// reports whether a framework is known to put its questions in such an artifact.
func Question(artifact *a2a.Artifact) (parts []*a2a.Part, known bool) {
	parts = appendSaid(nil, artifact.Parts, func(p *a2a.Part) bool { return !RoleIn(p, artifact).Aside() })
	if slices.ContainsFunc(parts, isText) {
		return parts, named(artifact) == Asked
	}
	words := Render(&a2a.Message{Parts: parts})
	for _, f := range frameworks {
		if f.artifacts[artifact.Name] == Asked && len(parts) == 1 {
			data, _ := jsonval.Clone(parts[0].Data()).(map[string]any)
			said, _ := data[f.question].(string)
			words = cmp.Or(said, words)
		}
	}
	if words != "" {
		parts = append([]*a2a.Part{a2a.NewTextPart(words)}, parts...)
	}
	return parts, named(artifact) == Asked
}

// Asking returns the parts of a question whose status doesn't have its words, or nil. They are in the task's [Last] artifact,
// which may be nil and is fresh if it came in this turn, or in what the agent said before it stopped.
func Asking(status *a2a.Message, last *a2a.Artifact, fresh bool, said *Heard) (parts []*a2a.Part, inArtifact bool) {
	silent := Render(status) == ""
	if last != nil {
		asked, known := Question(last)
		if asked != nil && (known && fresh || silent && (known || fresh && !said.Substantial() || said.Last() == nil)) {
			return asked, true
		}
	}
	if silent && said.Substantial() {
		return said.Message().Parts, false
	}
	return nil, false
}
