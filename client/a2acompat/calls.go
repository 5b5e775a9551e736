package a2acompat

import (
	"context"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/task"
)

func (t *transport) GetTask(ctx context.Context, p params, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	options, err := t.options(p, req.Tenant)
	if err != nil {
		return nil, err
	}
	return t.read(t.get(ctx, req.ID, withHistory(options, req.HistoryLength)))
}

// get reads a task, and notes if that shows what came of a reply whose own call didn't.
func (t *transport) get(ctx context.Context, id a2a.TaskID, options []client.CallOption) (task.Snapshot, error) {
	r := t.find(id)
	from := r.kept.Load()
	if from == nil || from.Unshown == "" {
		return t.agent.Get(ctx, id, options...)
	}
	handle, err := t.join(id, from, options)
	if err != nil {
		return task.Snapshot{}, err
	}
	s, err := handle.Get(ctx)
	if err == nil {
		r.markShown(from, handle)
	}
	return s, err
}

func (t *transport) CancelTask(ctx context.Context, p params, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	options, err := t.options(p, req.Tenant)
	if err != nil {
		return nil, err
	}
	return t.read(t.agent.Cancel(ctx, req.ID, append(options, client.WithMetadata(req.Metadata))...))
}

func (t *transport) ListTasks(ctx context.Context, p params, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	options, err := t.options(p, req.Tenant)
	if err != nil {
		return nil, err
	}
	page, err := t.agent.ListPage(ctx, *req, options...)
	if err != nil {
		return nil, err
	}
	tasks := make([]*a2a.Task, len(page.Tasks))
	for i, s := range page.Tasks {
		if kept := t.find(s.ID()).kept.Load(); kept != nil && kept.Unshown != "" && s.State().Interrupted() {
			if s, err = t.get(ctx, s.ID(), withHistory(options, req.HistoryLength)); err != nil {
				return nil, err
			}
		}
		tasks[i] = t.presentTask(s)
	}
	return &a2a.ListTasksResponse{Tasks: tasks, TotalSize: page.TotalSize, PageSize: page.PageSize, NextPageToken: page.NextPageToken}, nil
}

// read presents the outcome of one request about a task.
func (t *transport) read(s task.Snapshot, err error) (*a2a.Task, error) {
	if err != nil {
		return nil, err
	}
	t.forgetEnded(s)
	return t.presentTask(s), nil
}

func withHistory(options []client.CallOption, length *int) []client.CallOption {
	if length == nil {
		return options
	}
	return append(options, client.WithHistoryLength(*length))
}

func (t *transport) CreateTaskPushConfig(ctx context.Context, p params, req *a2a.PushConfig) (*a2a.PushConfig, error) {
	options, err := t.options(p, req.Tenant)
	if err != nil {
		return nil, err
	}
	return t.agent.CreatePushConfig(ctx, *req, options...)
}

func (t *transport) GetTaskPushConfig(ctx context.Context, p params, req *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	options, err := t.options(p, req.Tenant)
	if err != nil {
		return nil, err
	}
	return t.agent.GetPushConfig(ctx, req.TaskID, req.ID, options...)
}

// maxPushConfigs stops an agent from paging for ever into one slice.
const maxPushConfigs = 1000

// ListTaskPushConfigs returns every page, since a2a-go's signature has no room
// for the next one's token.
func (t *transport) ListTaskPushConfigs(ctx context.Context, p params, req *a2a.ListTaskPushConfigRequest) ([]*a2a.PushConfig, error) {
	options, err := t.options(p, req.Tenant)
	if err != nil {
		return nil, err
	}
	var configs []*a2a.PushConfig
	for config, err := range t.agent.ListPushConfigs(ctx, req.TaskID, options...) {
		if err != nil {
			return nil, err
		}
		if configs = append(configs, config); len(configs) > maxPushConfigs {
			return nil, fmt.Errorf("%w: it lists over %d push configs for one task: page through them with client.Agent.ListPushConfigs",
				a2a.ErrInvalidAgentResponse, maxPushConfigs)
		}
	}
	return configs, nil
}

func (t *transport) DeleteTaskPushConfig(ctx context.Context, p params, req *a2a.DeleteTaskPushConfigRequest) error {
	options, err := t.options(p, req.Tenant)
	if err != nil {
		return err
	}
	return t.agent.DeletePushConfig(ctx, req.TaskID, req.ID, options...)
}
