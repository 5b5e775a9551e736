package answer

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// beginsTurn reports whether a question ends with one token, and the next begins a sentence with no space, as a later turn's first does.
func beginsTurn(before, after *a2a.Artifact) bool {
	if !strings.HasSuffix(textOf(before), "?") {
		return false
	}
	next := firstRune(textOf(after))
	return unicode.IsLetter(next) && !unicode.IsLower(next)
}

func textOf(a *a2a.Artifact) string {
	return newSection("", appendSaid(nil, a.Parts, func(p *a2a.Part) bool { return isText(p) && !RoleIn(p, a).Aside() })).text
}

func withoutLastAsides(artifacts []*a2a.Artifact) []*a2a.Artifact {
	for i, a := range slices.Backward(artifacts) {
		if slices.ContainsFunc(a.Parts, func(p *a2a.Part) bool { return p != nil && !RoleIn(p, a).Aside() }) {
			return artifacts[:i+1]
		}
	}
	return nil
}

// Last returns a task's last artifact that is no aside, or nil, and the run that it stands for: the tokens of
// a text are given as one artifact, under the first one's id. The first earlier artifacts are of other turns.
func Last(artifacts []*a2a.Artifact, earlier int, pieces bool) (last *a2a.Artifact, run []*a2a.Artifact) {
	artifacts = withoutLastAsides(artifacts)
	for next := range split(runs(artifacts, pieces), beginsTurn) {
		run = next
	}
	if len(run) == 0 {
		return nil, nil
	}
	if run = run[max(0, len(run)-max(len(artifacts)-earlier, 1)):]; len(run) > 1 {
		if joined := Of(run, nil, true).Artifacts(); len(joined) > 0 {
			return joined[0], run
		}
	}
	return run[len(run)-1], run[len(run)-1:]
}

// IsFresh reports whether a task's [Last] artifact came after the first earlier ones.
func IsFresh(artifacts []*a2a.Artifact, earlier int) bool {
	return len(withoutLastAsides(artifacts)) > earlier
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

// Asks reports whether an artifact, which may be nil, is plainly a question.
func Asks(artifact *a2a.Artifact) bool {
	return artifact != nil && (named(artifact) == Asked || strings.ContainsAny(textOf(artifact), questionMarks))
}

// Asking returns the parts of a question whose status doesn't have its words, or nil. They are in the task's [Last] artifact,
// which may be nil and is fresh if it came in this turn, or in what the agent said before it stopped.
// It reports whether the artifact is a part of the question, even one that the status repeats.
func Asking(status *a2a.Message, last *a2a.Artifact, fresh bool, said *Heard) (parts []*a2a.Part, inArtifact bool) {
	asked, known := Question(cmp.Or(last, new(a2a.Artifact)))
	switch own := Render(status); {
	case len(asked) > 0 && known && (fresh || own == ""):
		return asked, true
	case own != "":
		return nil, len(asked) > 0 && fresh && sameText(own, textOf(last))
	case said.Substantial():
	case len(asked) > 0 && (fresh || said.Last() == nil):
		return asked, true
	default:
		return nil, false
	}
	parts = said.Message().Parts
	if len(asked) == 0 || !fresh {
		return parts, false
	}
	written, spoken := textOf(last), Text(said.Message())
	switch spokenAsks := strings.ContainsAny(spoken, questionMarks); {
	case sameText(written, spoken), !spokenAsks && isQuestion(written):
		return asked, true
	case written == "", spokenAsks && !isQuestion(written), len(written) >= longestQuestion && !Asks(last):
		return parts, false
	}
	return slices.Concat(parts, []*a2a.Part{a2a.NewTextPart("\n")}, asked), true // either may be the question
}
