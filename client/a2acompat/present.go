package a2acompat

import (
	"crypto/sha256"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// present returns as much of a task, or a direct reply, as a caller may see who
// will act on all of it.
func (t *transport) present(s task.Snapshot) a2a.SendMessageResult {
	result := s.A2A()
	shown, isTask := result.(*a2a.Task)
	if !isTask || s.Result() != nil {
		return result
	}
	if t.signs() {
		verdict := shown.Metadata[task.VerdictKey]
		shown.Artifacts, shown.History, shown.Metadata = nil, nil, nil
		if verdict != nil {
			shown.SetMeta(task.VerdictKey, verdict)
		}
		shown.Status.Message = withoutMetadata(shown.Status.Message)
	}
	// Only the code: callers hand this text to a model, and the error quotes the agent.
	if refusal, ok := errors.AsType[*trust.Error](s.Err()); ok {
		reason := a2a.NewTextPart("a2agate refused the result: " + string(refusal.Code))
		shown.Status.Message = a2a.NewMessageForTask(a2a.MessageRoleAgent, shown, reason)
	}
	return shown
}

// presentTask is present where only a task will do, as when a later turn ends
// in a direct reply.
func (t *transport) presentTask(s task.Snapshot) *a2a.Task {
	result := t.present(s)
	if shown, isTask := result.(*a2a.Task); isTask {
		return shown
	}
	return &a2a.Task{
		ID: s.ID(), ContextID: s.ContextID(), Metadata: map[string]any{task.VerdictKey: result.Meta()[task.VerdictKey]},
		Status: a2a.TaskStatus{State: s.State().A2A(), Message: s.Result().Message()},
	}
}

// withoutMetadata leaves out thoughts and tool calls too, which only their metadata tells from the rest.
func withoutMetadata(m *a2a.Message) *a2a.Message {
	if m == nil {
		return nil
	}
	bare := &a2a.Message{ID: m.ID, Role: m.Role, TaskID: m.TaskID, ContextID: m.ContextID}
	for _, part := range m.Parts {
		if !answer.RoleOf(part, m.Metadata).Aside() {
			bare.Parts = append(bare.Parts, &a2a.Part{Content: part.Content, Filename: part.Filename, MediaType: part.MediaType})
		}
	}
	if len(bare.Parts) == 0 && len(m.Parts) > 0 {
		return nil
	}
	return bare
}

// chunks is what a caller has been given of a task's artifacts. A2A has no event
// for a reset, so where the gate gives an artifact again from its start, only
// what is new in it is passed on. The zero value is empty.
type chunks struct {
	artifacts map[artifactKey]*given
	resets    int
	nameless  int // artifacts without an id, since the last reset
}

// artifactKey tells artifacts without an id apart by their order.
type artifactKey struct {
	id      [sha256.Size]byte
	ordinal int
}

// given keeps a digest in place of the parts, which are the caller's to change.
type given struct {
	parts  int
	hash   digest.Assembly
	resets int // as of its last chunk
}

func (c *chunks) reset() { c.resets, c.nameless = c.resets+1, 0 }

// maxCarried bounds what a task's record keeps between turns. Past it, a later
// turn gives the earlier ones' artifacts again, as replacements.
const maxCarried = 32

func (c *chunks) endTurn() {
	if c.reset(); len(c.artifacts) > maxCarried {
		c.artifacts = nil
	}
}

// add returns what is new in a chunk, if anything is.
func (c *chunks) add(e streaming.UnverifiedChunk) (_ streaming.UnverifiedChunk, news bool) {
	key := artifactKey{id: sha256.Sum256([]byte(e.Artifact.ID))}
	if e.Artifact.ID == "" {
		if !e.Append || c.nameless == 0 {
			c.nameless++
		}
		key.ordinal = c.nameless
	}
	g := c.artifacts[key]
	repeated := g != nil && !e.Append && g.resets != c.resets && g.begins(e.Artifact.Parts)
	if repeated {
		rest := *e.Artifact
		rest.Parts = rest.Parts[g.parts:]
		e.Artifact, e.Append = &rest, true
	} else if g == nil || !e.Append {
		if g = new(given); c.artifacts == nil {
			c.artifacts = map[artifactKey]*given{}
		}
		c.artifacts[key] = g
	}
	g.parts, g.resets = g.parts+len(e.Artifact.Parts), c.resets
	g.hash.Add(&a2a.Artifact{Parts: e.Artifact.Parts}, true)
	g.hash.Release()
	return e, !repeated || len(e.Artifact.Parts) > 0
}

// begins reports whether parts begin with those that were given.
func (g *given) begins(parts a2a.ContentParts) bool {
	if len(parts) < g.parts {
		return false
	}
	had, err := g.hash.Digests()
	has, again := digest.Artifact(&a2a.Artifact{Parts: parts[:g.parts]})
	return err == nil && again == nil && had[0] == has
}
