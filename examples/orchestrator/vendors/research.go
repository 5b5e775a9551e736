package vendors

import (
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Each note begins with its subject.
var notes = []string{
	"Solid-state cells replace the flammable liquid electrolyte with a solid one.",
	"Solid-state cells cost more to make than today's lithium-ion cells.",
	"Sodium-ion cells store less energy for their weight than lithium-ion cells.",
	"Sodium-ion cells use no lithium, which lowers the cost of their materials.",
	"Flow batteries keep their energy in tanks of liquid, outside the cells.",
	"Flow batteries add hours of storage for the cost of a larger tank.",
}

// research answers a question with a line for each note on the subjects that it
// names: solid-state, sodium-ion and flow batteries.
func research(parts []*a2a.Part) []string {
	question := parts[0].Text()
	asked := words(question)
	var findings []string
	for _, note := range notes {
		if slices.Contains(asked, words(note)[0]) {
			findings = append(findings, note)
		}
	}
	if len(findings) == 0 {
		return []string{fmt.Sprintf("No note answers %.200q.", question)}
	}
	return findings
}
