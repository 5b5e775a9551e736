package wire

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/segmentio/asm/base64"

	"github.com/a2agate/a2agate/internal/limit"
)

func (p *parser) message() *a2a.Message {
	switch p.Kind() {
	case '{':
	case '"':
		if text := p.Text(); text != "" {
			return &a2a.Message{Role: a2a.MessageRoleAgent, Parts: a2a.ContentParts{a2a.NewTextPart(text)}}
		}
		return nil
	default:
		p.Skip()
		return nil
	}
	m := new(a2a.Message)
	for name := range p.Members {
		if !p.messageMember(name, m) {
			p.Skip()
		}
	}
	return m
}

func (p *parser) messageMember(name []byte, m *a2a.Message) bool {
	switch string(name) {
	case "taskId", "task_id":
		m.TaskID = a2a.TaskID(p.Label())
	case "contextId", "context_id":
		m.ContextID = p.Label()
	case "messageId", "message_id":
		m.ID = p.Text()
	case "role":
		m.Role = parseRole(p.Label())
	case "parts", "content":
		m.Parts = p.parts(m.Parts)
	case "metadata":
		m.Metadata = p.Object()
	case "extensions":
		m.Extensions = labels[string](p)
	case "referenceTaskIds", "reference_task_ids":
		m.ReferenceTasks = labels[a2a.TaskID](p)
	default:
		return false
	}
	return true
}

func labels[T ~string](p *parser) (list []T) {
	for range p.Elements {
		if p.Kind() == '"' {
			list = append(list, T(p.Label()))
		} else {
			p.Skip()
		}
	}
	return list
}

func (p *parser) artifacts() (list []*a2a.Artifact) {
	if p.Kind() != '[' {
		p.misplaced("a list of artifacts")
		return nil
	}
	for range p.Elements {
		if a := p.artifact(); a != nil {
			list = append(list, a)
		}
	}
	return list
}

func (p *parser) artifact() *a2a.Artifact {
	if p.Kind() != '{' {
		p.misplaced("an artifact")
		return nil
	}
	a, room := NewArtifact()
	for name := range p.Members {
		switch string(name) {
		case "artifactId", "artifact_id":
			a.ID = a2a.ArtifactID(p.Label())
		case "parts", "content":
			if a.Parts == nil {
				a.Parts = room
			}
			a.Parts = p.parts(a.Parts)
		case "name":
			a.Name = p.Label()
		case "description":
			a.Description = p.Text()
		case "metadata":
			a.Metadata = p.Object()
		case "extensions":
			a.Extensions = labels[string](p)
		default:
			p.Skip()
		}
	}
	return a
}

// misplaced passes over a null. Any other value where content belongs is an
// error, since to skip it would pass off a part of the result for the whole.
func (p *parser) misplaced(expected string) {
	if kind := p.Kind(); kind != 'n' && !p.optional {
		p.Fail(fmt.Errorf("expected %s at byte %d, found JSON of the kind %v", expected, p.Offset(), kind))
	}
	p.Skip()
}

func (p *parser) parts(parts a2a.ContentParts) a2a.ContentParts {
	if p.Kind() != '[' {
		return p.part(parts)
	}
	for range p.Elements {
		parts = p.part(parts)
	}
	return parts
}

// part appends the next part to parts.
func (p *parser) part(parts a2a.ContentParts) a2a.ContentParts {
	switch p.Kind() {
	case '{':
	case '"':
		return append(parts, a2a.NewTextPart(p.Text()))
	default:
		p.misplaced("a part")
		return parts
	}
	part := new(a2a.Part)
	var room [2]a2a.PartContent
	var unknown map[string]any
	contents, tagged := p.partMembers(part, room[:0], &unknown)
	if len(contents) > 1 {
		contents = p.dropEmpty(contents)
	}
	switch {
	case len(contents) == 1:
		part.Content = contents[0]
	case p.Strict && !p.optional: // left without content, for the gate to refuse
	case len(contents) == 0 && unknown != nil: // a form that isn't known is kept, as data
		part.Content = a2a.Data{Value: unknown}
	case len(contents) == 0:
		part.Content = a2a.Text("")
	default:
		if !p.Budget.Spend(limit.PartCost * int64(len(contents))) {
			p.Fail(p.Budget.Err())
			return parts
		}
		for _, content := range contents {
			one := *part
			one.Content = content
			parts = append(parts, &one)
		}
		return parts
	}
	if data, ok := part.Content.(a2a.Data); ok && p.Dialect != V1 {
		if outer, ok := data.Value.(map[string]any); ok && p.Dialect == Proto03 && !tagged && len(outer) == 1 && outer["data"] != nil {
			data.Value = outer["data"]
		}
		part.Content = a2a.Data{Value: UnwrapData(data.Value, part.Metadata)}
	}
	return append(parts, part)
}

// partMembers reads a part, or the file object inside a 0.3 one.
func (p *parser) partMembers(part *a2a.Part, contents []a2a.PartContent, unknown *map[string]any) (_ []a2a.PartContent, tagged bool) {
	for name := range p.Members {
		switch string(name) {
		case "text":
			if p.present() {
				contents = append(contents, a2a.Text(p.Text()))
			}
		case "url", "uri", "fileWithUri", "file_with_uri":
			if p.present() {
				contents = append(contents, a2a.URL(p.Text()))
			}
		case "raw", "bytes":
			contents = p.raw(contents, false)
		case "fileWithBytes", "file_with_bytes":
			contents = p.raw(contents, p.Base64Twice && p.Dialect == Proto03)
		case "data":
			contents = append(contents, p.data())
		case "file":
			contents, _ = p.partMembers(part, contents, unknown)
		case "mediaType", "media_type", "mimeType", "mime_type":
			part.MediaType = p.Label()
		case "filename", "name":
			part.Filename = p.Text()
		case "metadata":
			part.Metadata = p.Object()
		case "kind", "type":
			tagged = true
			p.Skip()
		default:
			if *unknown == nil {
				*unknown = map[string]any{}
			}
			name := string(name)
			(*unknown)[name] = p.Value()
		}
	}
	return contents, tagged
}

func (p *parser) data() a2a.Data {
	if p.RawData && p.Dialect != Proto03 { // whose data is inside a wrapper, which part must look into
		return a2a.Data{Value: p.Raw()}
	}
	return a2a.Data{Value: p.Value()}
}

// present reports whether a string comes next, and passes over a null.
func (p *parser) present() bool {
	if kind := p.Kind(); kind == '"' || kind == '0' {
		return true
	}
	p.misplaced("a string")
	return false
}

func (p *parser) raw(contents []a2a.PartContent, twice bool) []a2a.PartContent {
	if !p.present() { // a2a-go's server writes an empty raw part as null
		return append(contents, a2a.Raw{})
	}
	b, err := DecodeBase64(p.Bytes())
	if err == nil && twice {
		b, err = DecodeBase64(b)
	}
	if err != nil && !p.optional {
		p.Fail(fmt.Errorf("a file's bytes: %w", err))
	}
	return append(contents, a2a.Raw(b))
}

// DecodeBase64 takes either alphabet, with or without padding, as ProtoJSON does.
func DecodeBase64(text []byte) ([]byte, error) {
	text = bytes.TrimRight(text, "=\r\n")
	b := make([]byte, base64.RawStdEncoding.DecodedLen(len(text)))
	n, err := base64.RawStdEncoding.Decode(b, text)
	if err != nil {
		n, err = base64.RawURLEncoding.Decode(b, text)
	}
	return b[:n], err
}

// dropEmpty removes what servers write for the contents that a part doesn't
// have. A null is a real datum, so a strict reader keeps it.
func (p *parser) dropEmpty(contents []a2a.PartContent) []a2a.PartContent {
	first := contents[0]
	contents = slices.DeleteFunc(contents, func(c a2a.PartContent) bool {
		raw, isRaw := c.(a2a.Raw)
		data, isData := c.(a2a.Data)
		if isRaw || isData {
			return isRaw && len(raw) == 0 || isData && data.Value == nil && !p.Strict
		}
		return c == a2a.Text("") || c == a2a.URL("")
	})
	if len(contents) == 0 {
		return append(contents, first)
	}
	return contents
}
