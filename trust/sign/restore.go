package sign

import (
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/internal/wire"
)

// restore undoes what a2a-go's copying does to a task. It copies with gob, which
// brings an empty list or raw part back as nil; that would be served as null,
// where [] or "" was signed. The task may be shared, so it is left as it is.
func restore(task *a2a.Task) *a2a.Task {
	if task == nil || !holdsEmpty(task) && !slices.ContainsFunc(task.History, messageHoldsEmpty) {
		return task
	}
	restored := *task
	restored.Artifacts = clone.Each(task.Artifacts, recopy(wire.CopyArtifact))
	// No seal covers history, but a2a-go's client can't read a null raw part there.
	restored.History = clone.Each(task.History, recopy(wire.CopyMessage))
	restored.Status.Message = recopy(wire.CopyMessage)(task.Status.Message)
	return &restored
}

// recopy returns a copier that keeps a value that can't be copied. Whatever was sealed can be.
func recopy[T any](deepCopy func(*T) (*T, error)) func(*T) *T {
	return func(v *T) *T {
		if v != nil {
			if copied, err := deepCopy(v); err == nil {
				return copied
			}
		}
		return v
	}
}

// materializer restores a task before it is stored at the end of a turn. a2a-go
// copies a continued task with gob whatever the store, and one that writes JSON
// would turn those nils into nulls for good.
func materializer() taskstore.UpdateMaterializer {
	return taskstore.NewFullUpdateMaterializer(func(task *a2a.Task, event a2a.Event) (*a2a.Task, error) {
		updated, err := a2aevent.ApplyShallowUpdate(task, event)
		if status, ok := event.(*a2a.TaskStatusUpdateEvent); ok && status.Status.State != a2a.TaskStateWorking {
			updated = restore(updated)
		}
		return withoutOldQuestion(updated), err
	})
}

// holdsEmpty reports whether gob would change, or has changed, what a seal covers.
func holdsEmpty(task *a2a.Task) bool {
	return messageHoldsEmpty(task.Status.Message) || slices.ContainsFunc(task.Artifacts, func(a *a2a.Artifact) bool {
		return a != nil && (valueHoldsEmpty(a.Metadata, 0) || slices.ContainsFunc(a.Parts, partHoldsEmpty))
	})
}

func messageHoldsEmpty(m *a2a.Message) bool {
	return m != nil && (valueHoldsEmpty(m.Metadata, 0) || slices.ContainsFunc(m.Parts, partHoldsEmpty))
}

func partHoldsEmpty(p *a2a.Part) bool {
	if p == nil {
		return false
	}
	raw, isRaw := p.Content.(a2a.Raw)
	return isRaw && len(raw) == 0 || valueHoldsEmpty(p.Data(), 0) || valueHoldsEmpty(p.Metadata, 0)
}

func valueHoldsEmpty(v any, depth int) bool {
	if depth > maxDepth { // perhaps a cycle, which a copy reports
		return true
	}
	switch v := v.(type) {
	case []any:
		return len(v) == 0 || slices.ContainsFunc(v, func(element any) bool { return valueHoldsEmpty(element, depth+1) })
	case map[string]any:
		for _, member := range v {
			if valueHoldsEmpty(member, depth+1) {
				return true
			}
		}
	}
	return false
}
