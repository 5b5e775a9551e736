package main

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/a2agate/a2agate/trust"
)

// tree draws each final result above what it was made from. A result that was
// used twice is drawn in full once.
func tree(nodes []*trust.Node) string {
	used, drawn := map[*trust.Node]bool{}, map[*trust.Node]bool{}
	for _, node := range nodes {
		for _, source := range node.Sources {
			used[source.Node] = true
		}
	}
	var b strings.Builder
	var draw func(node *trust.Node, note, indent string)
	draw = func(node *trust.Node, note, indent string) {
		if drawn[node] && len(node.Sources) > 0 {
			fmt.Fprintf(&b, "%s%s, as above\n", oneLine(node.Name), note)
			return
		}
		drawn[node] = true
		fmt.Fprintf(&b, "%s by %s%s%s\n", oneLine(node.Name), oneLine(node.Issuer), note, caveat(": ", node))
		for i, source := range node.Sources {
			branch, below := "├── ", "│   "
			if i == len(node.Sources)-1 {
				branch, below = "└── ", "    "
			}
			b.WriteString(indent + branch)
			draw(source.Node, " ("+edgeLabel(source)+")", indent+below)
		}
	}
	for _, node := range nodes {
		if !used[node] {
			draw(node, "", "")
		}
	}
	return b.String()
}

// caveat flags a result that may have sources that the graph can't show.
func caveat(separator string, node *trust.Node) string {
	if node.MissingRequests == 0 {
		return ""
	}
	const text = "%s%d of %d requests missing, so sources may be too"
	return fmt.Sprintf(text, separator, node.MissingRequests, len(node.RequestDigests))
}

func edgeLabel(source trust.Source) string {
	label := fmt.Sprintf("%d parts", source.Parts)
	if source.Parts == 1 {
		label = "1 part"
	}
	if !source.Compared {
		label += ", not compared"
	}
	return label
}

// mermaid draws an arrow from each result to those that were made from it.
func mermaid(nodes []*trust.Node) string {
	var b strings.Builder
	b.WriteString("flowchart LR\n")
	number := map[*trust.Node]int{}
	for i, node := range nodes {
		number[node] = i + 1
		label := mermaidText(node.Name) + "<br>" + mermaidText(node.Issuer) + caveat("<br>", node)
		fmt.Fprintf(&b, "  r%d[\"%s\"]\n", i+1, label)
		for _, source := range node.Sources {
			fmt.Fprintf(&b, "  r%d -->|\"%s\"| r%d\n", number[source.Node], edgeLabel(source), i+1)
		}
	}
	return b.String()
}

// mermaidText writes as an entity whatever Mermaid might read as markup.
func mermaidText(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" ./-", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
