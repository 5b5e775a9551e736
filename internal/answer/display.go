package answer

import (
	"slices"
	"strings"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Artifacts returns the answer's share of each artifact, with a run of pieces as its first.
// One that had parts, and has none left, is left out.
func (a Answer) Artifacts() (artifacts []*a2a.Artifact) {
	for _, s := range a.artifacts {
		if len(s.parts) > 0 || len(s.first.Parts) == 0 {
			share := *s.first
			share.Parts = s.parts
			artifacts = append(artifacts, &share)
		}
	}
	return artifacts
}

// MessageParts returns the answer's share of the message, less a text that the artifacts give.
func (a Answer) MessageParts() []*a2a.Part {
	if a.repeatsArtifacts() {
		return withoutText(a.message.parts)
	}
	return a.message.parts
}

// Marked returns a message of a task at work, with marks on the parts that only their
// shape shows to be asides. It returns nil for an echo of the request.
func Marked(m *a2a.Message) *a2a.Message {
	var h Heard
	h.Add(m)
	return h.Message()
}

// Running is [Heard] for a display, which can take nothing back. It keeps only the last text.
type Running struct {
	text  *text
	given string
}

// Begins reports whether a message's text begins another, and doesn't go on with the last.
func (r *Running) Begins(id, piece string) bool { return r.text == nil || r.text.endsBefore(id, piece) }

// Add takes a message's text, and returns what it adds. A piece that may be either a
// token or all the text so far is held back, for the next piece to settle.
func (r *Running) Add(id, piece string) string {
	if r.text == nil {
		r.text = new(text)
	}
	if r.text.add(id, piece); r.text.growths == 1 && r.text.pieces > 1 && !r.text.oneID {
		return ""
	}
	return r.Rest()
}

// Rest returns what has been held back.
func (r *Running) Rest() string {
	if r.text == nil {
		return ""
	}
	all := r.text.String()
	rest, goesOn := strings.CutPrefix(all, r.given)
	if !goesOn {
		rest, _ = Beyond(r.given, all)
	}
	r.given = all
	return rest
}

// Beyond returns what a text has beyond one that has been shown, and reports whether it
// gives that one again. If it doesn't, all of it is new.
func Beyond(shown, text string) (rest string, again bool) {
	whole := strings.TrimSpace(shown)
	if whole != "" && sameText(whole, text) {
		return "", true
	}
	for _, before := range []string{shown, whole} {
		if rest, again = strings.CutPrefix(text, before); again && len(whole) >= sure {
			return rest, true
		}
	}
	return text, false
}

// Follows reports whether an artifact is the next token of the text so far, which
// another ended. It is a guess, where [Of] has all of the artifacts to go by.
func Follows(soFar string, last, next *a2a.Artifact) bool {
	pair := []*a2a.Artifact{last, next}
	if soFar == "" || countPieces(pair) < 2 || !slices.ContainsFunc(next.Parts, isText) {
		return false
	}
	piece := newSection("", next.Parts).text
	return last.Name != next.Name || arePieces(pair) || len(next.Parts) == 1 && len(piece) <= maxToken && !unicode.IsUpper(firstRune(piece))
}

const maxToken = 16
