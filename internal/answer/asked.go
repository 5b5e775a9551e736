package answer

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A task keeps its artifacts and messages, and doesn't say which turn each is of. Whoever saw it ask knows
// them again by their fingerprints. An artifact's is "id.count.content", of two digests and a number: how
// many artifacts, up to this one, were only the question, or else one of these.
const (
	// shown is an artifact that was given as a question, and may be a result too.
	shown = 0
	// present is one that a task merely had when it asked.
	present = -1
)

// longestQuestion is the length from which a text that ends in a question is taken for a draft.
const longestQuestion = 1000

const questionMarks = "?？؟"

// Fingerprints returns those of what a task holds when it asks: its status's message, which may be nil, and its last artifact.
func Fingerprints(status *a2a.Message, artifacts []*a2a.Artifact) []string {
	if artifacts = withoutLastAsides(artifacts); len(artifacts) == 0 {
		return []string{fingerprintMessage(status)}
	}
	return []string{fingerprintMessage(status), fingerprint(artifacts, present)}
}

// countQuestion returns how many artifacts at the end of a run are only a question. Files, data and the
// sentences before it may be a draft for approval, and so the result.
func countQuestion(run []*a2a.Artifact) (n int) {
	asked := ""
	for ; n < len(run) && len(asked) < longestQuestion; n++ {
		before := run[len(run)-1-n]
		if slices.ContainsFunc(before.Parts, func(p *a2a.Part) bool { return p != nil && !isText(p) }) || parted(textOf(before), asked) {
			break
		}
		asked = textOf(before) + asked
	}
	if !isQuestion(asked) {
		return 0
	}
	return n
}

func isQuestion(text string) bool {
	return len(text) < longestQuestion && strings.ContainsRune(questionMarks, lastRune(strings.TrimSpace(text)))
}

// parted reports whether a statement ends with before, and a new sentence follows.
func parted(before, after string) bool {
	statement := strings.TrimRightFunc(before, unicode.IsSpace)
	spaced := statement != before || unicode.IsSpace(firstRune(after)) || unicode.IsUpper(firstRune(after))
	return strings.ContainsFunc(after, unicode.IsLetter) && !isQuestion(statement) &&
		(strings.HasSuffix(before, "\n") || spaced && strings.TrimRight(statement, ".!") != statement)
}

// fingerprint returns that of the last artifact, with this count.
func fingerprint(artifacts []*a2a.Artifact, count int) string {
	var parts []*a2a.Part
	for _, a := range artifacts[len(artifacts)-max(count, 1):] {
		parts = append(parts, a.Parts...)
	}
	id, content := string(artifacts[len(artifacts)-1].ID), Render(&a2a.Message{Parts: parts})
	return fmt.Sprintf("%s.%d.%s", shortDigest(id), count, shortDigest(content))
}

func fingerprintMessage(m *a2a.Message) string {
	if m == nil {
		return "none"
	}
	return shortDigest(m.ID + "\x00" + sectionOf(m).text)
}

func shortDigest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// Earlier is what some fingerprints show of a task's artifacts.
type Earlier struct {
	// Questions are the artifacts that were only a question.
	Questions []*a2a.Artifact
	// Asked counts the artifacts up to the last that was given as a question, and All those up to the last that has any fingerprint.
	Asked, All   int
	fingerprints []string // of the questions
}

// Recall finds the artifacts that have these fingerprints. An agent may have written those, so
// only the last few are tried for one id, and no two runs that overlap.
func Recall(artifacts []*a2a.Artifact, fingerprints []string) (e Earlier) {
	if len(fingerprints) == 0 {
		return e
	}
	const few = 4
	byID := make(map[string][]string, len(fingerprints))
	for _, known := range fingerprints {
		id, _, _ := strings.Cut(known, ".")
		byID[id] = append(byID[id][max(len(byID[id])+1-few, 0):], known)
	}
	tried := 0
	for i, a := range artifacts {
		most := i + 1 - tried
		for _, known := range byID[shortDigest(string(a.ID))] {
			_, rest, _ := strings.Cut(known, ".")
			count, _, _ := strings.Cut(rest, ".")
			n, _ := strconv.Atoi(count)
			if tried = i + 1; n > most || fingerprint(artifacts[:i+1], n) != known {
				continue
			}
			if e.All = i + 1; n >= shown {
				e.Questions, e.Asked, e.fingerprints = append(e.Questions, artifacts[i+1-n:i+1]...), i+1, append(e.fingerprints, known)
			}
		}
	}
	return e
}

// GuessFingerprints returns those that a completed task suggests to a reader who didn't see it ask.
// Unless its history shows that it had one turn, it may have had more.
func GuessFingerprints(history []*a2a.Message, artifacts []*a2a.Artifact) (fingerprints []string) {
	var turns, firstReply, lastReply int
	for i, m := range history {
		if m.Role == a2a.MessageRoleUser {
			if turns, lastReply = turns+1, i; turns == 2 {
				firstReply = i
			}
		}
	}
	asks := func(i int) bool {
		return i < len(history) && history[i].Role != a2a.MessageRoleUser && isQuestion(sectionOf(history[i]).text)
	}
	// The first reply shows whether the server files a question after its reply. A message with a statement in it stays.
	if turns > 1 && !asks(firstReply-1) && asks(firstReply+1) && asks(lastReply+1) {
		if asked := history[lastReply+1]; !strings.ContainsAny(sectionOf(asked).text, ".!。\n") {
			fingerprints = append(fingerprints, fingerprintMessage(asked))
		}
	}
	if artifacts = withoutLastAsides(artifacts); turns != 1 && len(artifacts) > 0 {
		last := artifacts[len(artifacts)-1]
		if end := last.Parts[len(last.Parts)-1]; end != nil && isQuestion(end.Text()) && isQuestion(textOf(last)) {
			fingerprints = append(fingerprints, fingerprint(artifacts, shown))
		}
	}
	return fingerprints
}

// Retire marks an artifact as a question that has been answered, and so no part of the result.
func Retire(artifact *a2a.Artifact) {
	artifact.Metadata = withRole(&a2a.Part{Metadata: artifact.Metadata}, Asked).Metadata
}

// askedKey is the member of a final message's metadata that has the fingerprints of the questions before it.
const askedKey = "a2agate.asked"

// Before returns a final message, which may be nil, as one that follows these questions, so that they don't take its place.
func (e Earlier) Before(final *a2a.Message) *a2a.Message {
	if final == nil || e.Asked == 0 {
		return final
	}
	final = new(*final)
	final.Metadata = maps.Clone(final.Metadata)
	final.SetMeta(askedKey, strings.Join(e.fingerprints, " "))
	return final
}

// QuestionsBefore returns those of a result's artifacts that its message names as questions.
// It reports whether the message is all that the last turn said, and more than that it is done.
func QuestionsBefore(final *a2a.Message, artifacts []*a2a.Artifact) (questions map[*a2a.Artifact]bool, answers bool) {
	if final == nil || final.Metadata[askedKey] == nil {
		return nil, false
	}
	fingerprints, _ := final.Metadata[askedKey].(string)
	e := Recall(artifacts, strings.Fields(fingerprints))
	questions = make(map[*a2a.Artifact]bool, len(e.Questions))
	for _, a := range e.Questions {
		questions[a] = true
	}
	return questions, !HasText(artifacts[e.Asked:]) && Stands(final) && !isClosing(Text(final))
}
