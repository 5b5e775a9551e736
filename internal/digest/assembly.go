package digest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"maps"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/limit"
)

// Assembly builds a task's artifacts from its chunks, by the profile's rules,
// in linear time. It owns the parts that it is given, and removes their
// reserved metadata. The zero value is empty, and so is a nil one to a reader.
type Assembly struct {
	order     []*building
	byID      map[a2a.ArtifactID]*building // nil until there are two
	size      limit.Size
	snapshots int
	released  bool
}

type building struct {
	artifact a2a.Artifact
	packed   packed    // the parts that follow those in artifact
	released hash.Hash // over the parts that were dropped, if any
	snapshot int       // the one that last carried it
	size     limit.Size
	twinned  bool  // an earlier artifact has the same id
	err      error // of hashing those parts
}

// Add starts or replaces an artifact or, with appendParts, adds to it. A chunk
// without an id replaces nothing, since it can't say what. It reports an append
// that found nothing to add to.
func (s *Assembly) Add(a *a2a.Artifact, appendParts bool) (stray bool) {
	b := s.find(a.ID)
	if b == nil || !appendParts {
		s.start(a, b, a.ID != "")
		return appendParts
	}
	stripParts(a.Parts)
	for _, p := range a.Parts {
		if s.released || !b.packed.add(p) {
			b.unpack()
			b.artifact.Parts = append(b.artifact.Parts, p)
		}
	}
	s.grow(b, partsSize(a.Parts).Plus(b.merge(signed(a.Metadata))))
	return false
}

func (b *building) unpack() { b.packed.moveTo(&b.artifact.Parts) }

// merge adds to the artifact's metadata, and returns how much that has grown.
func (b *building) merge(more map[string]any) (grown limit.Size) {
	if b.artifact.Metadata == nil {
		b.artifact.Metadata = maps.Clone(more)
		return ObjectSize(more)
	}
	grown.Structure -= limit.MapCost(len(b.artifact.Metadata))
	for name, value := range more {
		if old, ok := b.artifact.Metadata[name]; ok {
			grown = grown.Minus(memberSize(name, old))
		}
		b.artifact.Metadata[name], grown = value, grown.Plus(memberSize(name, value))
	}
	grown.Structure += limit.MapCost(len(b.artifact.Metadata))
	return grown
}

// Snapshot replaces the artifacts that a task snapshot carries, and keeps the
// rest. Two with one id both stay: no seal lists such a pair, and an agent that
// doesn't sign loses nothing.
func (s *Assembly) Snapshot(artifacts []*a2a.Artifact) {
	s.snapshots++
	outdated := false
	for _, a := range artifacts {
		if a != nil {
			last := s.find(a.ID)
			replace := last != nil && last.snapshot != s.snapshots
			outdated = outdated || replace && last.twinned
			b := s.start(a, last, replace)
			b.snapshot, b.twinned = s.snapshots, b.twinned && !replace
		}
	}
	if outdated { // twins are replaced together
		s.order = slices.DeleteFunc(s.order, func(b *building) bool {
			replaced := b.snapshot != s.snapshots && s.byID[b.artifact.ID].snapshot == s.snapshots
			if replaced {
				s.size = s.size.Minus(b.size)
			}
			return replaced
		})
	}
}

// find returns the last artifact with an id.
func (s *Assembly) find(id a2a.ArtifactID) *building {
	if n := len(s.order); n > 0 && s.order[n-1].artifact.ID == id {
		return s.order[n-1]
	}
	return s.byID[id]
}

// start begins an artifact: with replace, in place of the last with its id.
func (s *Assembly) start(a *a2a.Artifact, last *building, replace bool) *building {
	b := last
	if b != nil && replace {
		s.size = s.size.Minus(b.size)
		*b = building{twinned: b.twinned}
	} else {
		if len(s.order) == 1 && s.byID == nil {
			s.byID = map[a2a.ArtifactID]*building{s.order[0].artifact.ID: s.order[0]}
		}
		b = &building{twinned: last != nil}
		if s.order = append(s.order, b); s.byID != nil {
			s.byID[a.ID] = b
		}
	}
	stripParts(a.Parts)
	b.artifact = *a
	// a.Parts may lie inside a, and would then keep all of it in memory.
	b.artifact.Parts, b.artifact.Metadata = slices.Clone(a.Parts), maps.Clone(signed(a.Metadata))
	s.grow(b, artifactSize(&b.artifact))
	return b
}

// Size returns the memory that the artifacts take.
func (s *Assembly) Size() limit.Size { return s.size }

func (s *Assembly) grow(b *building, grown limit.Size) {
	b.size, s.size = b.size.Plus(grown), s.size.Plus(grown)
	if s.released {
		b.release()
	}
}

// Release hashes and drops all parts, and those that are added later. It is for a
// signer, which needs only digests.
func (s *Assembly) Release() {
	if !s.released {
		s.released = true
		for _, b := range s.order {
			b.release()
		}
	}
}

func (b *building) release() {
	b.unpack()
	if b.released == nil {
		b.released = sha256.New()
	}
	b.err, b.artifact.Parts = cmp.Or(b.err, hashParts(b.released, b.artifact.Parts)), nil
}

// Settle does the work that [Assembly.Add] puts off. Until the next chunk, any number may then read at once.
func (s *Assembly) Settle() {
	for _, b := range s.order {
		b.unpack()
	}
}

// Artifacts returns the artifacts in the order of their first chunks.
func (s *Assembly) Artifacts() []*a2a.Artifact {
	if s == nil || len(s.order) == 0 {
		return nil
	}
	s.Settle()
	artifacts := make([]*a2a.Artifact, len(s.order))
	for i, b := range s.order {
		artifacts[i] = &b.artifact
	}
	return artifacts
}

// Digests hashes each of Artifacts as it is now.
func (s *Assembly) Digests() ([]string, error) {
	if s == nil {
		return nil, nil
	}
	s.Settle()
	digests := make([]string, len(s.order))
	for i, b := range s.order {
		sum := b.released // to which no part is left to add
		if sum == nil {
			sum = sha256.New()
		}
		var err error
		digests[i], err = artifactHeader(&b.artifact).digest(sum, b.artifact.Parts)
		if err = cmp.Or(b.err, err); err != nil {
			return nil, fmt.Errorf("artifact %.80q: %w", b.artifact.ID, err)
		}
	}
	return digests, nil
}
