package wire

import (
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A stream may have a million chunks, and two thirds of the memory of each is
// what holds its one part. Decoders take that from here.
var (
	spareUpdates   = sync.Pool{New: func() any { return new(a2a.TaskArtifactUpdateEvent) }}
	spareArtifacts = sync.Pool{New: func() any {
		both := new(struct {
			a2a.Artifact
			room [1]*a2a.Part
		})
		both.Parts = both.room[:0]
		return &both.Artifact
	}}
)

// NewUpdate returns an empty artifact update.
func NewUpdate() *a2a.TaskArtifactUpdateEvent {
	return spareUpdates.Get().(*a2a.TaskArtifactUpdateEvent)
}

// NewArtifact returns an empty artifact, and room for its first part.
func NewArtifact() (a *a2a.Artifact, room a2a.ContentParts) {
	a = spareArtifacts.Get().(*a2a.Artifact)
	room, a.Parts = a.Parts, nil
	return a, room
}

// Recycle gives up a decoded update, its artifact and that one's list of parts.
// The parts themselves, and any metadata, stay as they are.
func Recycle(update *a2a.TaskArtifactUpdateEvent) {
	if a := update.Artifact; a != nil && cap(a.Parts) == 1 {
		clear(a.Parts)
		*a = a2a.Artifact{Parts: a.Parts[:0]}
		spareArtifacts.Put(a)
	}
	*update = a2a.TaskArtifactUpdateEvent{}
	spareUpdates.Put(update)
}
