package machine

import (
	"reflect"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/streaming"
)

// additions returns the chunks that turn the artifacts before into those now, and
// reports whether any could: nothing that was there may have changed.
func additions(before, now []*a2a.Artifact) (chunks []streaming.UnverifiedChunk, extends bool) {
	if len(now) < len(before) {
		return nil, false
	}
	grown := map[a2a.ArtifactID]bool{}
	for i, old := range before {
		added := *now[i]
		// An appended chunk goes to the last artifact with its id.
		if added.Parts, extends = addedParts(old.Parts, added.Parts); !extends || !sameHeader(old, &added) || grown[old.ID] {
			return nil, false
		}
		if len(added.Parts) > 0 {
			chunks, grown[old.ID] = append(chunks, streaming.UnverifiedChunk{Artifact: &added, Append: true}), true
		}
	}
	for _, a := range now[len(before):] {
		chunks = append(chunks, streaming.UnverifiedChunk{Artifact: a})
	}
	return chunks, true
}

func sameHeader(a, b *a2a.Artifact) bool {
	return a.ID == b.ID && a.Name == b.Name && a.Description == b.Description &&
		slices.Equal(a.Extensions, b.Extensions) && sameObject(a.Metadata, b.Metadata)
}

func sameObject(a, b map[string]any) bool { return len(a)+len(b) == 0 || reflect.DeepEqual(a, b) }

// addedParts allows for an agent that stores its text so far as one part, which grows.
func addedParts(before, now []*a2a.Part) (added []*a2a.Part, extends bool) {
	if len(now) < len(before) {
		return nil, false
	}
	for i, old := range before {
		switch p := now[i]; {
		case p == old:
		case p == nil || old == nil || p.Filename != old.Filename || p.MediaType != old.MediaType || !sameObject(p.Metadata, old.Metadata):
			return nil, false
		case reflect.DeepEqual(p.Content, old.Content):
		case i == len(before)-1 && old.Text() != "" && strings.HasPrefix(p.Text(), old.Text()):
			rest := *p
			rest.Content = a2a.Text(p.Text()[len(old.Text()):])
			added = append(added, &rest)
		default:
			return nil, false
		}
	}
	return append(added, now[len(before):]...), true
}
