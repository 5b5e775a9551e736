package vendors

import (
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// synthesize takes a brief as a message's first part and a finding as each of the
// others. It answers with the findings that share a word with the brief.
func synthesize(parts []*a2a.Part) []string {
	brief, findings := words(parts[0].Text()), parts[1:]
	inBrief := func(word string) bool { return slices.Contains(brief, word) }
	var kept []string
	for _, finding := range findings {
		if slices.ContainsFunc(words(finding.Text()), inBrief) {
			kept = append(kept, "- "+strings.TrimSpace(finding.Text()))
		}
	}
	return slices.Insert(kept, 0, fmt.Sprintf("%d of %d findings bear on the brief.", len(kept), len(findings)))
}
