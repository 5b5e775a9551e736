package digest

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"maps"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// Reserved begins the names of metadata members that no digest covers.
const Reserved = "urn:a2agate:"

// Bytes returns the SHA-256 of b, written as the profile writes digests.
func Bytes(b []byte) string {
	sum := sha256.Sum256(b)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// Artifact returns a whole artifact's digest.
func Artifact(a *a2a.Artifact) (string, error) {
	return artifactHeader(a).digest(sha256.New(), a.Parts)
}

// Message returns the digest of an agent's message.
func Message(m *a2a.Message) (string, error) {
	return header{tag: "a2agate.v1.message", id: m.ID, list: m.Extensions, metadata: m.Metadata}.digest(sha256.New(), m.Parts)
}

// Request returns the digest of a user's message.
func Request(m *a2a.Message) (string, error) {
	references := make([]string, len(m.ReferenceTasks))
	for i, id := range m.ReferenceTasks {
		references[i] = string(id)
	}
	return header{tag: "a2agate.v1.request", id: m.ID, list: references}.digest(sha256.New(), m.Parts)
}

// StripMessage removes the metadata that m's digest leaves out.
func StripMessage(m *a2a.Message) {
	if m != nil {
		m.Metadata = signed(m.Metadata)
		stripParts(m.Parts)
	}
}

// StripArtifact is StripMessage for an artifact.
func StripArtifact(a *a2a.Artifact) {
	a.Metadata = signed(a.Metadata)
	stripParts(a.Parts)
}

// stripParts writes only to a part that it changes, so that a stripped part can be shared.
func stripParts(parts []*a2a.Part) {
	for _, p := range parts {
		if p != nil && p.Metadata != nil {
			if kept := signed(p.Metadata); kept == nil || len(kept) < len(p.Metadata) {
				p.Metadata = kept
			}
		}
	}
}

// signed returns metadata without its reserved members, and leaves the map that
// it was given as it is.
func signed(metadata map[string]any) map[string]any {
	reserved := func(name string, _ any) bool { return strings.HasPrefix(name, Reserved) }
	for name, value := range metadata {
		if reserved(name, value) {
			metadata = maps.Clone(metadata)
			maps.DeleteFunc(metadata, reserved)
			metadata = maps.Collect(maps.All(metadata)) // a map keeps the room of what is deleted
			break
		}
	}
	if len(metadata) == 0 {
		return nil
	}
	return metadata
}

// header is what a digest covers besides the parts.
type header struct {
	tag, id, name, description string
	list                       []string
	metadata                   map[string]any
}

func artifactHeader(a *a2a.Artifact) header {
	return header{"a2agate.v1.artifact", string(a.ID), a.Name, a.Description, a.Extensions, a.Metadata}
}

// digest adds parts to sum, which has hashed the parts that come before them.
func (h header) digest(sum hash.Hash, parts []*a2a.Part) (string, error) {
	if err := hashParts(sum, parts); err != nil {
		return "", err
	}
	scratch := buffers.Get().(*[]byte)
	defer buffers.Put(scratch)
	b := frame(frame(frame(frame((*scratch)[:0], h.tag), h.id), h.name), h.description)
	var list []byte
	for _, s := range h.list {
		list = frame(list, s)
	}
	b, err := frameMetadata(frame(b, list), h.metadata)
	if err != nil {
		return "", err
	}
	*scratch = sum.Sum(b)
	return Bytes(*scratch), nil
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// block is how much is gathered before it is hashed: enough to keep calls few,
// and little enough to stay in the processor's cache.
const block = 16 << 10

var errContent = errors.New("a part must have exactly one of text, raw, url and data")

func hashParts(sum hash.Hash, parts []*a2a.Part) (err error) {
	scratch := buffers.Get().(*[]byte)
	defer buffers.Put(scratch)
	b := (*scratch)[:0]
	flush := func() {
		sum.Write(b)
		b = b[:0]
	}
	for _, p := range parts {
		if p == nil {
			return errContent
		}
		switch content := p.Content.(type) {
		case a2a.Text:
			b = length(append(b, 't'), len(content))
			for ; len(content) > block; content = content[block:] {
				b = append(b, content[:block]...)
				flush()
			}
			b = append(b, content...)
		case a2a.Raw:
			b = length(append(b, 'r'), len(content))
			flush()
			sum.Write(content)
		case a2a.URL:
			b = frame(append(b, 'u'), content)
		case a2a.Data:
			raw, _ := content.Value.(jsonval.Raw)
			if text, canonical := raw.Text(); canonical && len(text) > block {
				b = length(append(b, 'd'), len(text))
				flush()
				sum.Write(text)
			} else if b, err = frameJSON(append(b, 'd'), content.Value); err != nil {
				return fmt.Errorf("a data part: %w", err)
			}
		default:
			return errContent
		}
		if b, err = frameMetadata(frame(frame(b, p.MediaType), p.Filename), p.Metadata); err != nil {
			return err
		}
		if len(b) > block {
			flush()
		}
	}
	flush()
	*scratch = b
	return nil
}

func length(b []byte, n int) []byte { return binary.BigEndian.AppendUint64(b, uint64(n)) }

func frame[T ~string | ~[]byte](b []byte, x T) []byte { return append(length(b, len(x)), x...) }

func frameMetadata(b []byte, metadata map[string]any) ([]byte, error) {
	if metadata = signed(metadata); metadata == nil {
		return length(b, 0), nil
	}
	b, err := frameJSON(b, metadata)
	if err != nil {
		return nil, fmt.Errorf("metadata: %w", err)
	}
	return b, nil
}

func frameJSON(b []byte, v any) ([]byte, error) {
	b = length(b, 0)
	start := len(b)
	b, err := jsonval.AppendCanonical(b, v)
	binary.BigEndian.PutUint64(b[start-8:], uint64(len(b)-start))
	return b, err
}
