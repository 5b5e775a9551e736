package a2acompat

import (
	"context"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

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
