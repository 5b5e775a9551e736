package view

import (
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Message returns a caller's own copy of m, which may be nil. As with all of
// these copies, only a file's bytes are shared.
func Message(m *a2a.Message) *a2a.Message {
	if m == nil {
		return nil
	}
	c := *m
	c.Extensions, c.ReferenceTasks = slices.Clone(m.Extensions), slices.Clone(m.ReferenceTasks)
	c.Parts, c.Metadata = Each(m.Parts, Part), Object(m.Metadata)
	return &c
}

// Artifact is [Message] for an artifact.
func Artifact(a *a2a.Artifact) *a2a.Artifact {
	c := *a
	c.Extensions, c.Parts, c.Metadata = slices.Clone(a.Extensions), Each(a.Parts, Part), Object(a.Metadata)
	return &c
}

// Part is [Message] for a part.
func Part(p *a2a.Part) *a2a.Part {
	c := *p
	if data, ok := p.Content.(a2a.Data); ok {
		c.Content = a2a.Data{Value: value(data.Value)}
	}
	c.Metadata = Object(p.Metadata)
	return &c
}

// Object is [Message] for a JSON object.
func Object(object map[string]any) map[string]any {
	if object == nil {
		return nil
	}
	c := make(map[string]any, len(object))
	for name, v := range object {
		c[name] = value(v)
	}
	return c
}

func value(v any) any {
	switch v := v.(type) {
	case map[string]any:
		return Object(v)
	case []any:
		return Each(v, value)
	}
	return v
}

// Each returns a copy of each element of list.
func Each[S ~[]T, T any](list S, clone func(T) T) S {
	list = slices.Clone(list)
	for i, element := range list {
		list[i] = clone(element)
	}
	return list
}
