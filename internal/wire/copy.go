package wire

import (
	"errors"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/jsonval"
)

// CopyMessage returns a deep copy of m that holds only JSON values, so that
// what is hashed is what is written. It refuses what JSON would change.
func CopyMessage(m *a2a.Message) (*a2a.Message, error) { return copyMessage(m, jsonval.From) }

// FreezeMessage is CopyMessage with its data as a jsonval.Raw, which no user may be given.
func FreezeMessage(m *a2a.Message) (*a2a.Message, error) { return copyMessage(m, jsonval.Freeze) }

// copyData is jsonval.From or jsonval.Freeze.
type copyData func(any) (any, error)

func copyMessage(m *a2a.Message, data copyData) (*a2a.Message, error) {
	c := clone.Shallow.Message(m)
	return c, convertContent(c.Parts, &c.Metadata, append([]string{m.ID}, m.Extensions...), data)
}

// CopyArtifact is CopyMessage for an artifact.
func CopyArtifact(a *a2a.Artifact) (*a2a.Artifact, error) {
	c := clone.Shallow.Artifact(a)
	return c, convertContent(c.Parts, &c.Metadata, append([]string{string(a.ID), a.Name, a.Description}, a.Extensions...), jsonval.From)
}

// CopyMetadata is CopyMessage for a metadata object. An empty one becomes nil.
func CopyMetadata(metadata map[string]any) (map[string]any, error) {
	if len(metadata) == 0 {
		return nil, nil
	}
	v, err := jsonval.From(metadata)
	if err != nil {
		return nil, fmt.Errorf("metadata: %w", err)
	}
	return v.(map[string]any), nil
}

// convertContent checks a shallow copy, and gives it bytes and JSON values of its own.
func convertContent(parts []*a2a.Part, metadata *map[string]any, names []string, data copyData) (err error) {
	for _, name := range names {
		if err := jsonval.CheckText(name); err != nil {
			return err
		}
	}
	for i, p := range parts {
		if err := convertPart(p, data); err != nil {
			return fmt.Errorf("parts[%d]: %w", i, err)
		}
	}
	*metadata, err = CopyMetadata(*metadata)
	return err
}

func convertPart(p *a2a.Part, data copyData) (err error) {
	if p == nil || p.Content == nil {
		return errors.New("expected text, raw, url or data, found no content")
	}
	switch content := p.Content.(type) {
	case a2a.Text, a2a.URL:
		err = jsonval.CheckText(p.Text() + string(p.URL()))
	case a2a.Raw:
		p.Content = append(a2a.Raw{}, content...)
	case a2a.Data:
		if _, unalterable := content.Value.(jsonval.Raw); !unalterable {
			content.Value, err = data(content.Value)
			p.Content = content
		}
	default:
		err = fmt.Errorf("expected text, raw, url or data, found a %T", content)
	}
	if err = errors.Join(err, jsonval.CheckText(p.Filename), jsonval.CheckText(p.MediaType)); err == nil {
		p.Metadata, err = CopyMetadata(p.Metadata)
	}
	return err
}

// Exact refuses copied content with an integer that would change as a double,
// and names its path.
func Exact(parts []*a2a.Part, metadata map[string]any) error {
	for i, p := range parts {
		if err := errors.Join(jsonval.Exact(p.Data(), "data"), jsonval.Exact(p.Metadata, "metadata")); err != nil {
			return fmt.Errorf("parts[%d]: %w", i, err)
		}
	}
	return jsonval.Exact(metadata, "metadata")
}

// SetTaskID makes an event one of another task.
func SetTaskID(event a2a.Event, id a2a.TaskID) {
	switch e := event.(type) {
	case *a2a.Task:
		e.ID = id
	case *a2a.Message:
		e.TaskID = id
	case *a2a.TaskStatusUpdateEvent:
		e.TaskID = id
	case *a2a.TaskArtifactUpdateEvent:
		e.TaskID = id
	}
}
