package sign

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// ErrKeyFailed is what a caller is told when a key can't sign. The cause, which
// may describe the key's service, goes to the log.
var ErrKeyFailed = errors.New("the agent's signing key failed: its operator can find the cause in its log")

// Sealer follows one task's events, and seals each question and the one that completes it. It
// keeps a running hash for each artifact, and no content. It is not safe for
// concurrent use.
type Sealer struct {
	// Requests holds the [RequestDigest] of the user's message for each time that the
	// task has run one, oldest first. While it is empty, nothing is sealed.
	Requests []string

	signer        *Signer
	agent, tenant string
	task          a2a.TaskInfo
	begun         bool
	artifacts     digest.Assembly
	started       map[a2a.ArtifactID]bool
	unnamed       int
}

// RequestDigest returns the digest by which a seal lists a user's message. Take
// it as the message arrives: servers trim and alter history.
func RequestDigest(message *a2a.Message) (string, error) {
	if message == nil {
		return "", fmt.Errorf("%w: the request has no message", a2a.ErrInvalidParams)
	}
	request := *message
	request.Metadata = nil // no digest covers it, so nothing in it is refused
	clean, err := cleanMessage(&request, "message")
	if err != nil {
		return "", fmt.Errorf("%w: %w", a2a.ErrInvalidParams, err)
	}
	return digest.Request(clean)
}

// Sealer starts on a task that was sent to tenant, which must be the tenant of
// one of the card's interfaces. Info holds the ids that the request named, if any.
func (s *Signer) Sealer(tenant string, info a2a.TaskInfo) (*Sealer, error) {
	agent, err := s.site.sealedURL(tenant)
	if err != nil {
		return nil, err
	}
	return &Sealer{signer: s, agent: agent, tenant: tenant, task: info, started: map[a2a.ArtifactID]bool{}}, nil
}

// Next takes the agent's next event, which it leaves as it is, and returns the
// events to serve in its place: one, unless a later snapshot became updates.
// After an error the task can't be sealed. The error wraps
// a2a.ErrInvalidAgentResponse where the event is at fault, and not the key.
func (t *Sealer) Next(event a2a.Event) ([]a2a.Event, error) {
	served, err := t.normalize(event)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", a2a.ErrInvalidAgentResponse, err)
	}
	last, first := served[len(served)-1], !t.begun
	t.begun = true
	status := ledger.StatusOf(last)
	// Within a task, a message is progress: sealed, it could pass for the result.
	if reply, ok := last.(*a2a.Message); ok && first {
		status = a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: reply}
	}
	if (status.State == a2a.TaskStateCompleted || ledger.IsQuestion(status)) && len(t.Requests) > 0 {
		if err := t.seal(last, status); err != nil {
			return nil, err
		}
	}
	return served, nil
}

// normalize returns the event in a form that every store and client reads alike.
func (t *Sealer) normalize(event a2a.Event) ([]a2a.Event, error) {
	if event == nil {
		return nil, errors.New("expected an event, found nil")
	}
	info := event.TaskInfo()
	if t.begun && info.TaskID != "" && info.TaskID != t.task.TaskID {
		return nil, fmt.Errorf("expected an event of task %.80q, found one of %.80q", t.task.TaskID, info.TaskID)
	}
	t.task = a2a.TaskInfo{TaskID: cmp.Or(info.TaskID, t.task.TaskID), ContextID: cmp.Or(info.ContextID, t.task.ContextID)}

	switch event := event.(type) {
	case *a2a.Message:
		reply, err := cleanMessage(event, "message")
		if err != nil {
			return nil, err
		}
		reply.TaskID, reply.ContextID = t.task.TaskID, t.task.ContextID
		return []a2a.Event{reply}, nil
	case *a2a.TaskArtifactUpdateEvent:
		update, err := t.chunk(event)
		return []a2a.Event{update}, err
	case *a2a.TaskStatusUpdateEvent:
		update, err := t.status(event.Status, event.Metadata)
		return []a2a.Event{update}, err
	}
	return t.snapshot(event.(*a2a.Task))
}

func (t *Sealer) chunk(event *a2a.TaskArtifactUpdateEvent) (*a2a.TaskArtifactUpdateEvent, error) {
	artifact, err := cleanArtifact(event.Artifact)
	if err != nil {
		return nil, err
	}
	t.name(artifact, event.Append)
	update := t.update(artifact)
	update.LastChunk, update.Metadata = event.LastChunk, unreserved(event.Metadata)
	// Stores disagree on an append to nothing, and on one that renames its artifact.
	if update.Append = event.Append && t.started[artifact.ID]; update.Append {
		artifact.Name, artifact.Description, artifact.Extensions = "", "", nil
	}
	t.add(artifact, update.Append)
	return update, nil
}

func (t *Sealer) update(artifact *a2a.Artifact) *a2a.TaskArtifactUpdateEvent {
	return &a2a.TaskArtifactUpdateEvent{TaskID: t.task.TaskID, ContextID: t.task.ContextID, Artifact: artifact}
}

// name gives an id to an artifact without one, since a seal lists them by id.
func (t *Sealer) name(artifact *a2a.Artifact, appended bool) {
	if artifact.ID != "" {
		return
	}
	if !appended || t.unnamed == 0 {
		t.unnamed++
	}
	artifact.ID = a2a.ArtifactID(fmt.Sprintf("unnamed-%d", t.unnamed))
}

func (t *Sealer) add(artifact *a2a.Artifact, appended bool) {
	t.started[artifact.ID] = true
	t.artifacts.Add(artifact, appended)
	t.artifacts.Release()
}

func (t *Sealer) status(status a2a.TaskStatus, metadata map[string]any) (*a2a.TaskStatusUpdateEvent, error) {
	if status.Message != nil {
		clean, err := cleanMessage(status.Message, "status.message")
		switch {
		case err == nil:
			status.Message = clean
		case status.State == a2a.TaskStateCompleted || ledger.IsQuestion(status) && len(t.Requests) > 0:
			return nil, err
		default: // no seal covers it, so it is served as it would be without one
			interim := *status.Message
			interim.Metadata = unreserved(interim.Metadata)
			status.Message = &interim
		}
	}
	return &a2a.TaskStatusUpdateEvent{TaskID: t.task.TaskID, ContextID: t.task.ContextID, Status: status, Metadata: unreserved(metadata)}, nil
}

// snapshot keeps a task's first snapshot whole. Stores disagree on what a later
// one does to the artifacts that it leaves out, so that becomes updates.
func (t *Sealer) snapshot(task *a2a.Task) ([]a2a.Event, error) {
	status, err := t.status(task.Status, task.Metadata)
	if err != nil {
		return nil, err
	}
	artifacts, err := t.snapshotArtifacts(task)
	if err != nil {
		return nil, err
	}
	if !t.begun {
		for _, artifact := range artifacts {
			t.add(artifact, false)
		}
		return []a2a.Event{&a2a.Task{
			ID: t.task.TaskID, ContextID: t.task.ContextID, Status: status.Status,
			Artifacts: artifacts, History: task.History, Metadata: status.Metadata,
		}}, nil
	}

	digests, err := t.artifacts.Digests()
	if err != nil {
		return nil, err
	}
	held := make(map[string]bool, len(digests))
	for _, sum := range digests {
		held[sum] = true
	}
	var events []a2a.Event
	for _, artifact := range artifacts {
		sum, err := digest.Artifact(artifact)
		if err != nil {
			return nil, err
		}
		// An update must have a part.
		if !held[sum] && len(artifact.Parts) > 0 {
			t.add(artifact, false)
			events = append(events, t.update(artifact))
		}
	}
	return append(events, status), nil
}

// snapshotArtifacts returns clean copies of a snapshot's artifacts, each with an id of its own.
func (t *Sealer) snapshotArtifacts(task *a2a.Task) ([]*a2a.Artifact, error) {
	var artifacts []*a2a.Artifact
	seen := make(map[a2a.ArtifactID]bool, len(task.Artifacts))
	named := t.unnamed
	t.unnamed = 0 // a snapshot repeats the unnamed artifacts, in their order
	for _, given := range task.Artifacts {
		artifact, err := cleanArtifact(given)
		if err != nil {
			return nil, err
		}
		if t.name(artifact, false); seen[artifact.ID] {
			return nil, fmt.Errorf("two artifacts have the id %.80q: give each its own", artifact.ID)
		}
		seen[artifact.ID], artifacts = true, append(artifacts, artifact)
	}
	t.unnamed = max(t.unnamed, named)
	return artifacts, nil
}

// seal signs a question, or all that a completed task holds, and puts the seal on the event.
func (t *Sealer) seal(event a2a.Event, status a2a.TaskStatus) error {
	claim, err := t.Claim(status)
	if err != nil {
		return err
	}
	seal, _, err := claim.Sign(t.Requests, "")
	if err == nil {
		event.SetMeta(claim.Member(), seal)
	}
	return err
}
