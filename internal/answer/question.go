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

// Last is a task's last artifact that is no aside.
type Last struct {
	// Artifact is nil if there is none. The tokens of a text are given as one, under the first one's id.
	Artifact *a2a.Artifact
	// Run is the artifacts that it stands for.
	Run []*a2a.Artifact
	// Fresh says that it came in this turn.
	Fresh bool
}

// LastOf takes the fingerprints of what the task held before this turn, and of any other questions, this turn's too.
func LastOf(artifacts []*a2a.Artifact, before, asked []string, pieces bool) (l Last) {
	if artifacts = withoutLastAsides(artifacts); len(artifacts) == 0 {
		return l
	}
	for run := range split(runs(artifacts, pieces), beginsTurn) {
		l.Run = run
	}
	n := len(artifacts)
	l.Run = l.Run[max(0, len(l.Run)-(n-Recall(artifacts[:n-1], slices.Concat(asked, before)).All)):]
	l.Artifact, l.Fresh = artifacts[n-1], Recall(artifacts[n-1:], before).All == 0
	if len(l.Run) > 1 {
		if joined := Of(l.Run, nil, true).Artifacts(); len(joined) > 0 {
			l.Artifact = joined[0]
		}
	}
	return l
}

// Asks reports whether the artifact is plainly this turn's question.
func (l Last) Asks() bool {
	return l.Fresh && (named(l.Artifact) == Asked || strings.ContainsAny(textOf(l.Artifact), questionMarks))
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

// Asking returns the parts of a question whose status doesn't have its words, or nil. They are in the task's
// last artifact, or in what the agent said before it stopped. If a fresh artifact is a part of the question,
// even one that the status repeats, it returns its fingerprint.
func Asking(status *a2a.Message, last Last, said *Heard) (parts []*a2a.Part, asked string) {
	parts, inArtifact := wordsOf(status, last, said)
	if inArtifact && last.Fresh {
		asked = fingerprint(last.Run, countQuestion(last.Run))
	}
	return parts, asked
}

func wordsOf(status *a2a.Message, last Last, said *Heard) (parts []*a2a.Part, inArtifact bool) {
	asked, known := Question(cmp.Or(last.Artifact, new(a2a.Artifact)))
	switch own := Render(status); {
	case len(asked) > 0 && known && (last.Fresh || own == ""):
		return asked, true
	case own != "":
		return nil, last.Fresh && sameText(own, textOf(last.Artifact))
	case said.Substantial():
	case len(asked) > 0 && (last.Fresh || said.Last() == nil):
		return asked, true
	default:
		return nil, false
	}
	if parts = said.Message().Parts; !last.Fresh {
		return parts, false
	}
	written, spoken := textOf(last.Artifact), Text(said.Message())
	switch spokenAsks := strings.ContainsAny(spoken, questionMarks); {
	case sameText(written, spoken), !spokenAsks && isQuestion(written):
		return asked, true
	case written == "", spokenAsks && !isQuestion(written), len(written) >= longestQuestion && !last.Asks():
		return parts, false
	}
	return slices.Concat(parts, []*a2a.Part{a2a.NewTextPart("\n")}, asked), true // either may be the question
}
