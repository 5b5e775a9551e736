package receipt

import (
	"maps"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// SourceKey is the metadata key under which a forwarded part names the seal
// that it came from. It is not a reserved key, so the next seal covers it.
const SourceKey = "a2agate.sourceSeal"

// WithSource returns copies of parts that name a seal's hash as their source, or
// none if it is empty. It replaces any that an agent passed on, or made up.
func WithSource(hash string, parts ...*a2a.Part) []*a2a.Part {
	parts = slices.Clone(parts)
	for i, part := range parts {
		if part == nil {
			continue
		}
		parts[i] = new(*part)
		parts[i].Metadata = maps.Clone(part.Metadata)
		delete(parts[i].Metadata, SourceKey)
		if hash != "" {
			parts[i].SetMeta(SourceKey, hash)
		}
	}
	return parts
}
