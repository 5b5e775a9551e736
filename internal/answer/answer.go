package answer

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Answer is a finished result less its asides, with nothing in it twice. It shares the result's parts.
type Answer struct {
	artifacts []section
	message   section
	// afterQuestion says that the artifacts' text is of earlier turns, so the message isn't its cover.
	afterQuestion bool
}

// section is one artifact's or message's share of the answer, or that of a run
// of artifacts that are the pieces of one text.
type section struct {
	first  *a2a.Artifact // nil for a message
	name   string
	parts  []*a2a.Part
	text   string
	pieces int // how many parts the text came in
}

// Of returns the answer in a result. With pieces, its artifacts are known to be the chunks of one.
func Of(artifacts []*a2a.Artifact, message *a2a.Message, pieces bool) Answer {
	questions, afterQuestion := QuestionsBefore(message, artifacts)
	a := Answer{message: sectionOf(message), afterQuestion: afterQuestion}
	onlyDrafts := a.message.text == "" && !HasText(artifacts)
	for run := range split(runs(artifacts, pieces), endsQuestion) {
		var parts []*a2a.Part
		for _, artifact := range run {
			whole := named(artifact)
			if questions[artifact] {
				whole = Asked
			}
			parts = appendSaid(parts, artifact.Parts, func(p *a2a.Part) bool {
				role := cmp.Or(whole, RoleOf(p, artifact.Metadata))
				return role == Said || role == Draft && onlyDrafts && isText(p)
			})
		}
		s := newSection(run[0].Name, parts)
		s.first = run[0]
		a.artifacts = append(a.artifacts, s)
	}
	a.dropDrafts()
	return a
}

// runs yields the artifacts that are the tokens of one text together, and each other by itself.
func runs(artifacts []*a2a.Artifact, pieces bool) iter.Seq[[]*a2a.Artifact] {
	return func(yield func([]*a2a.Artifact) bool) {
		for rest := artifacts; len(rest) > 0; {
			n := len(rest)
			if !pieces {
				n = countPieces(rest)
			}
			size := 1
			if pieces || arePieces(rest[:n]) {
				size = n
			}
			for ; n > 0; n, rest = n-size, rest[size:] {
				if !yield(rest[:size]) {
					return
				}
			}
		}
	}
}

// split also ends a run between any two artifacts that parts is true of.
func split(runs iter.Seq[[]*a2a.Artifact], parts func(before, after *a2a.Artifact) bool) iter.Seq[[]*a2a.Artifact] {
	return func(yield func([]*a2a.Artifact) bool) {
		for run := range runs {
			start := 0
			for i := 1; i <= len(run); i++ {
				if i < len(run) && !parts(run[i-1], run[i]) {
					continue
				}
				if !yield(run[start:i]) {
					return
				}
				start = i
			}
		}
	}
}

// endsQuestion reports whether an answered question ends between two artifacts, and its turn with it.
func endsQuestion(before, after *a2a.Artifact) bool {
	return marked(before.Metadata) == Asked && marked(after.Metadata) != Asked
}

// countPieces returns how many artifacts, from the first, share a name or have names that count up.
// A count may begin again, as it does in each turn.
func countPieces(artifacts []*a2a.Artifact) (n int) {
	if len(artifacts) == 1 {
		return 1
	}
	name := artifacts[0].Name
	first, err := strconv.Atoi(name)
	counts := func(i, by int) bool {
		return err == nil && i < len(artifacts) && artifacts[i].Name == strconv.Itoa(first+by)
	}
	for n = 1; counts(n, n); {
		n++
	}
	if n > 1 {
		return n
	}
	for n < len(artifacts) && artifacts[n].Name == name && !counts(n+1, 1) {
		n++
	}
	return n
}

// arePieces reports whether artifacts that are named alike are the tokens of one text: their
// names count from 1 and they aren't sentences, or one is cut at a space or is only punctuation, as no whole text is.
func arePieces(run []*a2a.Artifact) bool {
	textOf := func(i int) string {
		if len(run[i].Parts) != 1 {
			return ""
		}
		return run[i].Parts[0].Text()
	}
	if len(run) < 2 || run[0].Name != run[1].Name {
		return run[0].Name == "1" && (len(run) < 2 || !IsSentence(textOf(0)) || !IsSentence(textOf(1)))
	}
	for i := 1; i < len(run); i++ {
		before, after := textOf(i-1), textOf(i)
		cutAtSpace := strings.HasSuffix(before, " ") && !strings.Contains(before, "\n") ||
			strings.HasPrefix(after, " ") && !strings.Contains(after, "\n")
		if cutAtSpace || len(run) > 2 && after != "" && strings.TrimFunc(after, unicode.IsPunct) == "" {
			return true
		}
	}
	return false
}

func sectionOf(m *a2a.Message) section {
	if m == nil {
		return section{}
	}
	return newSection("", appendSaid(nil, m.Parts, func(p *a2a.Part) bool { return !RoleOf(p, m.Metadata).Aside() }))
}

func appendSaid(said, parts []*a2a.Part, belongs func(*a2a.Part) bool) []*a2a.Part {
	said = slices.Grow(said, len(parts))
	for _, p := range parts {
		if p != nil && belongs(p) {
			said = append(said, p)
		}
	}
	return said
}

// sure is the length from which two texts that are equal are taken for one that was repeated.
const sure = 8

// shortest is the same for a text that repeats several pieces, which chance does far more seldom.
const shortest = 4

func newSection(name string, parts []*a2a.Part) section {
	texts, last := make([]string, 0, len(parts)), 0
	for i, p := range parts {
		if text := p.Text(); text != "" {
			texts, last = append(texts, text), i
		}
	}
	s := section{name: name, parts: parts, text: strings.Join(texts, ""), pieces: len(texts)}
	if s.pieces > 2 { // the pieces may have been followed by the whole
		whole := texts[s.pieces-1]
		varied := slices.ContainsFunc(texts[1:s.pieces-1], func(text string) bool { return text != texts[0] })
		if len(whole) >= shortest && varied && sameText(s.text[:len(s.text)-len(whole)], whole) {
			s.parts, s.text, s.pieces = append(withoutText(parts[:last]), parts[last:]...), whole, 1
		}
	}
	return s
}

func sameText(a, b string) bool { return strings.TrimSpace(a) == strings.TrimSpace(b) }

func isText(p *a2a.Part) bool {
	_, ok := p.Content.(a2a.Text)
	return ok
}

func isData(p *a2a.Part) bool { return p != nil && p.Data() != nil }

// HasData reports whether artifacts hold any of an answer's data.
func HasData(artifacts []*a2a.Artifact) bool {
	return slices.ContainsFunc(artifacts, func(a *a2a.Artifact) bool {
		return a != nil && slices.ContainsFunc(a.Parts, func(p *a2a.Part) bool { return isData(p) && RoleIn(p, a) == Said })
	})
}

func withoutText(parts []*a2a.Part) []*a2a.Part {
	return slices.DeleteFunc(slices.Clone(parts), isText)
}

// dropDrafts removes a text that a later artifact gives again: one that a framework
// names as a draft, or one that came in pieces and then whole.
func (a *Answer) dropDrafts() {
	if len(a.artifacts) < 2 {
		return
	}
	var later section // the next that has text
	names := map[string]bool{}
	for i, s := range slices.Backward(a.artifacts) {
		if s.text == "" {
			continue
		}
		if isSuperseded(s.name, names) || s.pieces > 1 && later.pieces == 1 && sameText(s.text, later.text) {
			a.artifacts[i] = section{first: s.first, name: s.name, parts: withoutText(s.parts)}
		} else if later = s; s.name != "" {
			names[s.name] = true
		}
	}
}

// sections returns the artifacts' and, unless one of them has text, the message's.
// Beside text, a message only covers the answer.
func (a Answer) sections() []section {
	if !a.afterQuestion && slices.ContainsFunc(a.artifacts, func(s section) bool { return s.text != "" }) {
		return a.artifacts
	}
	return append(slices.Clip(a.artifacts), a.message)
}

// repeatsArtifacts reports whether the message's text is only the artifacts' again.
func (a Answer) repeatsArtifacts() bool {
	return len(a.sections()) == len(a.artifacts) && sameText(a.message.text, a.Text())
}

// Parts returns the answer's parts.
func (a Answer) Parts() (parts []*a2a.Part) {
	for _, s := range a.sections() {
		parts = append(parts, s.parts...)
	}
	return parts
}

// Text returns the answer's text, with a line break between artifacts that have no space there.
func (a Answer) Text() string {
	var texts []string
	for _, s := range a.sections() {
		if n := len(texts); n > 0 && s.text != "" && !spaceBetween(texts[n-1], s.text) {
			texts = append(texts, "\n")
		}
		if s.text != "" {
			texts = append(texts, s.text)
		}
	}
	return strings.Join(texts, "")
}

func spaceBetween(before, after string) bool {
	return strings.ContainsAny(before[len(before)-1:]+after[:1], " \t\r\n")
}

// HasText reports whether artifacts hold any of an answer's text.
func HasText(artifacts []*a2a.Artifact) bool {
	return slices.ContainsFunc(artifacts, func(a *a2a.Artifact) bool {
		return a != nil && slices.ContainsFunc(a.Parts, func(p *a2a.Part) bool { return p != nil && p.Text() != "" && RoleIn(p, a) == Said })
	})
}

// Text returns the text of a message, which may be nil. A question that is only a
// call of a tool is given as JSON.
func Text(m *a2a.Message) string {
	s := sectionOf(m)
	if s.text == "" && slices.ContainsFunc(s.parts, func(p *a2a.Part) bool { return RoleOf(p, m.Metadata) == Asked }) {
		return Render(m)
	}
	return s.text
}
