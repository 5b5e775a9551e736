package answers

import (
	"cmp"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// store returns the task that events make of an earlier one, which may be nil, as the official SDKs' stores do: a status's message
// moves to the history when the next status comes. Events about another task than the first are dropped. Messages alone make no task.
func store(earlier *a2a.Task, events []a2a.Event) *a2a.Task {
	var t a2a.Task
	if earlier != nil {
		t = *earlier
		t.History, t.Artifacts = slices.Clone(t.History), slices.Clone(t.Artifacts)
	}
	for _, event := range events {
		if r, ok := event.(raw); ok {
			event = r.Event
		}
		if event == nil {
			continue
		}
		info := event.TaskInfo()
		if t.ID != "" && info.TaskID != "" && info.TaskID != t.ID {
			continue
		}
		if _, ok := event.(*a2a.Message); !ok {
			t.ID, t.ContextID = info.TaskID, cmp.Or(info.ContextID, t.ContextID)
		}
		switch e := event.(type) {
		case *a2a.Task:
			t = *e
			t.History, t.Artifacts = slices.Clone(t.History), slices.Clone(t.Artifacts)
		case *a2a.Message:
			t.History = append(t.History, e)
		case *a2a.TaskStatusUpdateEvent:
			if t.Status.Message != nil {
				t.History = append(t.History, t.Status.Message)
			}
			t.Status = e.Status
		case *a2a.TaskArtifactUpdateEvent:
			t.Artifacts = storeChunk(t.Artifacts, e)
		}
	}
	if t.ID == "" {
		return nil
	}
	return &t
}

func storeChunk(list []*a2a.Artifact, e *a2a.TaskArtifactUpdateEvent) []*a2a.Artifact {
	i := slices.IndexFunc(list, func(a *a2a.Artifact) bool { return a.ID == e.Artifact.ID })
	switch {
	case i < 0:
		return append(list, e.Artifact)
	case e.Append:
		longer := *list[i]
		longer.Parts = slices.Concat(longer.Parts, e.Artifact.Parts)
		list[i] = &longer
	default:
		list[i] = e.Artifact
	}
	return list
}

// oneMessage is what an agent that streams only messages answers to a plain send.
func oneMessage(events []a2a.Event) *a2a.Message {
	whole := message("whole")
	for _, event := range events {
		if m, ok := event.(*a2a.Message); ok {
			whole.Parts = append(whole.Parts, m.Parts...)
		}
	}
	return whole
}
