package answer

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// longestQuestion is the length from which a text that ends in a question is taken for a draft.
const longestQuestion = 1000

// Fingerprint identifies the artifacts at the end of a run that are only a question, or is empty.
// Files, data and the sentences before it may be a draft for approval, and so the result.
func Fingerprint(run []*a2a.Artifact) string {
	asked, start := "", len(run)
	for ; start > 0 && len(asked) < longestQuestion; start-- {
		before := run[start-1]
		if slices.ContainsFunc(before.Parts, func(p *a2a.Part) bool { return p != nil && !isText(p) }) || parted(textOf(before), asked) {
			break
		}
		asked = textOf(before) + asked
	}
	if len(asked) >= longestQuestion || !strings.HasSuffix(strings.TrimSpace(asked), "?") {
		return ""
	}
	return fingerprint(run[start:])
}

// parted reports whether a statement ends with before, and a new sentence follows.
func parted(before, after string) bool {
	statement := strings.TrimRightFunc(before, unicode.IsSpace)
	spaced := statement != before || unicode.IsSpace(firstRune(after)) || unicode.IsUpper(firstRune(after))
	return strings.ContainsFunc(after, unicode.IsLetter) && !strings.HasSuffix(statement, "?") &&
		(strings.HasSuffix(before, "\n") || spaced && strings.TrimRight(statement, ".!") != statement)
}

// fingerprint is a digest of the last id, the number of artifacts, and a digest of their text.
func fingerprint(question []*a2a.Artifact) string {
	var text strings.Builder
	for _, a := range question {
		text.WriteString(textOf(a))
	}
	return fmt.Sprintf("%s.%d.%s", shortDigest(string(question[len(question)-1].ID)), len(question), shortDigest(text.String()))
}

func shortDigest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// Answered returns the artifacts of the questions that have these fingerprints, and where the last ends.
func Answered(artifacts []*a2a.Artifact, asked []string) (questions []*a2a.Artifact, end int) {
	if len(asked) == 0 {
		return nil, 0
	}
	byLastID := make(map[string][]string, len(asked))
	for _, known := range asked {
		id, _, _ := strings.Cut(known, ".")
		byLastID[id] = append(byLastID[id], known)
	}
	for i, a := range artifacts {
		for _, known := range byLastID[shortDigest(string(a.ID))] {
			_, rest, _ := strings.Cut(known, ".")
			count, _, _ := strings.Cut(rest, ".")
			if n, _ := strconv.Atoi(count); 0 < n && n <= i+1 && fingerprint(artifacts[i+1-n:i+1]) == known {
				questions, end = append(questions, artifacts[i+1-n:i+1]...), i+1
			}
		}
	}
	return questions, end
}

// Retire marks an artifact as a question that has been answered, and so no part of the result.
func Retire(artifact *a2a.Artifact) {
	artifact.Metadata = withRole(&a2a.Part{Metadata: artifact.Metadata}, Asked).Metadata
}
