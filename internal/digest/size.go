package digest

import (
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/limit"
)

// artifactCost includes an Assembly's record of an artifact, and its hash's state.
const artifactCost = 512

// Size returns about how many bytes parts and metadata hold.
func Size(parts []*a2a.Part, metadata map[string]any) int {
	return int(partsSize(parts).Plus(ObjectSize(metadata)).Weight())
}

// MessageSize returns the memory that m takes. Only its content counts as text.
func MessageSize(m *a2a.Message) limit.Size {
	if m == nil {
		return limit.Size{}
	}
	s := partsSize(m.Parts).Plus(ObjectSize(m.Metadata))
	s.Structure += limit.MessageCost + int64(len(m.ID)+len(m.TaskID)+len(m.ContextID)) +
		labelsSize(m.Extensions).Total() + labelsSize(m.ReferenceTasks).Total()
	return s
}

// ObjectSize returns the memory that a JSON object takes.
func ObjectSize(m map[string]any) (s limit.Size) {
	if m == nil {
		return s
	}
	s.Structure = limit.ContainerCost + limit.MapCost(len(m))
	for name, value := range m {
		s = s.Plus(memberSize(name, value))
	}
	return s
}

func memberSize(name string, value any) limit.Size {
	return valueSize(value).Plus(limit.Size{Text: int64(len(name))})
}

func valueSize(v any) (s limit.Size) {
	switch v := v.(type) {
	case string:
		s.Text = int64(len(v))
	case json.Number:
		s.Text = int64(len(v))
	case jsonval.Raw:
		s = v.Size()
	case []any:
		s.Structure = limit.ContainerCost + limit.ValueCost*int64(len(v))
		for _, element := range v {
			s = s.Plus(valueSize(element))
		}
	case map[string]any:
		s = ObjectSize(v)
	}
	return s
}

func artifactSize(a *a2a.Artifact) limit.Size {
	s := limit.Size{Text: int64(len(a.ID) + len(a.Name) + len(a.Description)), Structure: artifactCost}
	return s.Plus(labelsSize(a.Extensions)).Plus(partsSize(a.Parts)).Plus(ObjectSize(a.Metadata))
}

func partsSize(parts []*a2a.Part) (s limit.Size) {
	for _, p := range parts {
		if p != nil {
			raw := p.Raw() // whose array is larger where its base64 had line breaks
			s.Text += int64(len(p.Text()) + len(raw) + len(p.URL()) + len(p.Filename) + len(p.MediaType))
			s.Structure += limit.PartCost + int64(cap(raw)-len(raw))
			s = s.Plus(valueSize(p.Data())).Plus(ObjectSize(p.Metadata))
		}
	}
	return s
}

func labelsSize[T ~string](labels []T) (s limit.Size) {
	for _, label := range labels {
		s = s.Plus(limit.Size{Text: int64(len(label)), Structure: limit.ValueCost})
	}
	return s
}
