package sign

import (
	"context"
	"maps"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/log"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// withoutOldQuestion returns the task less the seal of a question that it no longer
// asks, which a2a-go leaves there when it merges metadata.
func withoutOldQuestion(task *a2a.Task) *a2a.Task {
	if task == nil || task.Metadata[profile.QuestionKey] == nil || ledger.IsQuestion(task.Status) {
		return task
	}
	changed := *task
	changed.Metadata = maps.Clone(task.Metadata)
	delete(changed.Metadata, profile.QuestionKey)
	return &changed
}

// withQuestionSealed returns the task with a seal on its question, where it was stored
// without one. Its requests were stored with its status, so they are those that had run.
func (s *Signer) withQuestionSealed(ctx context.Context, tenant string, task *a2a.Task) *a2a.Task {
	if task == nil || task.Metadata[profile.QuestionKey] != nil || !ledger.IsQuestion(task.Status) {
		return task
	}
	sealer, err := s.Sealer(tenant, task.TaskInfo())
	if err != nil {
		return task // the reader named no tenant that a seal could
	}
	if sealer.Requests = storedRequests(task); len(sealer.Requests) == 0 {
		return task
	}
	served, err := sealer.Next(&a2a.TaskStatusUpdateEvent{Status: task.Status})
	if err != nil {
		log.Error(ctx, "a stored question could not be sealed", err)
		return task
	}
	sealed := *task
	sealed.Status, sealed.Metadata = ledger.StatusOf(served[0]), maps.Clone(task.Metadata)
	maps.Copy(sealed.Metadata, served[0].Meta())
	return &sealed
}
