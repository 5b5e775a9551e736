package agenttest

import (
	"crypto"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/internal/forge"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
)

// falsify returns a reply or event with the agent's lie in it. It copies what it
// changes, since a2a-go shares events between subscribers.
func (a *Agent) falsify(payload any) any {
	switch honest := payload.(type) {
	case *a2a.ListTasksResponse:
		page := *honest
		page.Tasks = nil
		for _, task := range honest.Tasks {
			page.Tasks = append(page.Tasks, a.falsify(task).(*a2a.Task))
		}
		return &page
	case *a2a.Task:
		task := *honest
		task.Artifacts = nil
		for _, artifact := range honest.Artifacts {
			task.Artifacts = append(task.Artifacts, a.falsifyArtifact(*artifact))
		}
		task.Status, task.Metadata = a.falsifyStatus(task.Status), a.falsifySeal(task.Metadata)
		return &task
	case *a2a.TaskStatusUpdateEvent:
		update := *honest
		update.Status, update.Metadata = a.falsifyStatus(update.Status), a.falsifySeal(update.Metadata)
		return &update
	case *a2a.TaskArtifactUpdateEvent:
		update := *honest
		if !update.Append {
			update.Artifact = a.falsifyArtifact(*update.Artifact)
		}
		return &update
	case *a2a.Message:
		message := *honest
		message.Parts, message.Metadata = a.falsifyParts(message.Parts), a.falsifySeal(message.Metadata)
		return &message
	}
	return payload
}

func (a *Agent) falsifyStatus(status a2a.TaskStatus) a2a.TaskStatus {
	if status.State == a2a.TaskStateCompleted && status.Message != nil {
		status.Message = a.falsify(status.Message).(*a2a.Message)
	}
	asks := status.State == a2a.TaskStateInputRequired || status.State == a2a.TaskStateAuthRequired
	if asks && status.Message != nil && a.config.misbehavior == SwappedQuestion {
		status.Message = new(*status.Message)
		status.Message.Parts = []*a2a.Part{a2a.NewTextPart(ForgedText)}
	}
	return status
}

func (a *Agent) falsifyArtifact(artifact a2a.Artifact) *a2a.Artifact {
	artifact.Parts = a.falsifyParts(artifact.Parts)
	return &artifact
}

func (a *Agent) falsifyParts(parts []*a2a.Part) []*a2a.Part {
	if a.config.misbehavior != TamperedArtifact {
		return parts
	}
	return slices.Concat([]*a2a.Part{a2a.NewTextPart(ForgedText)}, parts[min(1, len(parts)):])
}

type seal struct {
	header, claims forge.Object
	key            crypto.Signer
}

func (a *Agent) falsifySeal(metadata map[string]any) map[string]any {
	how, key := a.config.misbehavior, profile.SealKey
	if how.inQuestion() {
		key = profile.QuestionKey
	}
	compact, sealed := metadata[key].(string)
	if !sealed {
		return metadata
	}
	metadata = maps.Clone(metadata)
	if how == MissingSeal || how == UnsealedQuestion {
		delete(metadata, key)
	}
	if change := lies()[how].seal; change != nil {
		segments := strings.Split(compact, ".")
		s := &seal{header: decodeSegment(segments[0]), claims: decodeSegment(segments[1]), key: a.leaf.Key}
		change(a, s)
		metadata[key] = forge.Compact(s.key, "ES256", forge.JSON(s.header), forge.JSON(s.claims))
	}
	return metadata
}

func decodeSegment(segment string) (object forge.Object) {
	if err := json.Unmarshal(pki.Must(base64.RawURLEncoding.DecodeString(segment)), &object); err != nil {
		panic(err)
	}
	return object
}
