package answer

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// Render is [Answer.Render] for a message, which may be nil.
func Render(m *a2a.Message) string { return Of(nil, m, false).Render() }

// Render returns the whole answer for a person or a model: the message, and then each
// artifact's text, data as JSON and files by name, with a blank line between them.
func (a Answer) Render() string {
	message := a.message
	if a.repeatsArtifacts() {
		message.text = ""
	}
	var blocks []string
	for _, s := range append([]section{message}, a.artifacts...) {
		if text := strings.TrimRight(s.text, "\r\n"); text != "" {
			blocks = append(blocks, text)
		}
		for _, p := range withoutText(s.parts) {
			blocks = append(blocks, describe(p, s.name))
		}
	}
	return strings.Join(blocks, "\n\n")
}

// describe leaves out a file's URL, which may hold a secret.
func describe(p *a2a.Part, artifactName string) string {
	name, details := p.Filename, p.MediaType
	switch content := p.Content.(type) {
	case a2a.Data:
		text, _ := jsonval.Append(nil, content.Value) // it was read from JSON
		return string(text)
	case a2a.Raw:
		details = strings.TrimPrefix(fmt.Sprintf("%s, %d bytes", details, len(content)), ", ")
	case a2a.URL:
		if u, err := url.Parse(string(content)); err == nil && name == "" && strings.Trim(u.Path, "/") != "" {
			name = path.Base(u.Path)
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("[file %q: %s", cmp.Or(name, artifactName, "unnamed"), details), ": ") + "]"
}
