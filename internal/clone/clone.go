// Package clone copies A2A content. A copy always shares a file's bytes. The
// package imports only a2a-go's types and jsonval.
package clone

import (
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// Mode says what a copy holds for data and metadata.
type Mode int

const (
	// Deep gives plain JSON values of the copy's own, and is the only mode whose copies a user may see.
	Deep Mode = iota
	// Rounded gives the numbers that a digest covers. It is for content that has been hashed,
	// and shares a list of parts in which none would change.
	Rounded
	// Shallow shares the values.
	Shallow
)

func (mode Mode) value(v any) any {
	switch mode {
	case Deep:
		return jsonval.Clone(v)
	case Rounded:
		return jsonval.Round(v)
	}
	return v
}

// Message copies a message, which may be nil.
func (mode Mode) Message(m *a2a.Message) *a2a.Message {
	if m == nil {
		return nil
	}
	c := *m
	c.Extensions, c.ReferenceTasks = slices.Clone(m.Extensions), slices.Clone(m.ReferenceTasks)
	c.Parts, c.Metadata = mode.Parts(m.Parts), mode.Object(m.Metadata)
	return &c
}

// Artifact copies an artifact.
func (mode Mode) Artifact(a *a2a.Artifact) *a2a.Artifact {
	c := *a
	c.Extensions, c.Parts, c.Metadata = slices.Clone(a.Extensions), mode.Parts(a.Parts), mode.Object(a.Metadata)
	return &c
}

// Parts copies parts, and leaves a nil one nil.
func (mode Mode) Parts(parts []*a2a.Part) []*a2a.Part {
	if mode == Rounded && !slices.ContainsFunc(parts, mayRound) {
		return slices.Clip(parts)
	}
	parts, copies := slices.Clone(parts), make([]a2a.Part, len(parts))
	for i, p := range parts {
		if p != nil {
			copies[i], parts[i] = *p, &copies[i]
			copies[i].Metadata = mode.Object(p.Metadata)
			if data, ok := p.Content.(a2a.Data); ok {
				copies[i].Content = a2a.Data{Value: mode.value(data.Value)}
			}
		}
	}
	return parts
}

func mayRound(p *a2a.Part) bool { return p != nil && (p.Metadata != nil || p.Data() != nil) }

// Object copies a JSON object, which may be nil.
func (mode Mode) Object(object map[string]any) map[string]any {
	if object == nil {
		return nil
	}
	return mode.value(object).(map[string]any)
}

// Each returns a copy of each element of list.
func Each[S ~[]T, T any](list S, clone func(T) T) S {
	list = slices.Clone(list)
	for i, element := range list {
		list[i] = clone(element)
	}
	return list
}
