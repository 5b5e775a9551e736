package temporal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/client"

	"github.com/a2agate/a2agate/client"
)

// errUnrecorded ends an attempt whose heartbeat the server didn't simply accept.
var errUnrecorded = errors.New("the Temporal server didn't take the checkpoint")

// heartbeat keeps an attempt's checkpoint with the Temporal server.
//
// activity.RecordHeartbeat can't do that: it reports no error, and holds most
// calls back for up to 80% of the heartbeat timeout. The client's call returns
// once the server has persisted the details, and fails for an attempt that has
// been superseded. So of all attempts, only one gets to send.
type heartbeat struct {
	activity context.Context
	abandon  context.CancelCauseFunc
	// simulated is for the SDK's test environment, whose client can't be called.
	simulated bool
	// inherited says that an earlier attempt left the checkpoint.
	inherited bool

	mu     sync.Mutex // held through each call, so that none overtakes another
	latest client.Checkpoint
	broken error
}

// beginHeartbeat takes the checkpoint that an earlier attempt left, or else from.
// The context that it returns ends with the first heartbeat that fails.
func beginHeartbeat(ctx context.Context, from client.Checkpoint, simulated bool) (_ context.Context, _ *heartbeat, stop func(), _ error) {
	h := &heartbeat{activity: ctx, latest: from, simulated: simulated}
	if activity.HasHeartbeatDetails(ctx) {
		h.latest, h.inherited = client.Checkpoint{}, true
		if err := activity.GetHeartbeatDetails(ctx, &h.latest); err != nil {
			return nil, nil, nil, fmt.Errorf("reading the last attempt's checkpoint: %w", err)
		}
	}
	ctx, h.abandon = context.WithCancelCause(ctx)
	var pulse sync.WaitGroup
	pulse.Go(func() { h.pulse(ctx) })
	return ctx, h, func() { h.abandon(nil); pulse.Wait() }, nil
}

func (h *heartbeat) timeout() time.Duration {
	if timeout := activity.GetInfo(h.activity).HeartbeatTimeout; timeout > 0 {
		return timeout
	}
	return defaultHeartbeatTimeout
}

// pulse shows that the worker lives. Each beat repeats the checkpoint, since it
// replaces the one before.
func (h *heartbeat) pulse(ctx context.Context) {
	for ticks := time.Tick(max(h.timeout()/3, time.Millisecond)); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			h.mu.Lock()
			h.beat(h.latest)
			h.mu.Unlock()
		}
	}
}

// save is the task's client.OnCheckpoint.
func (h *heartbeat) save(_ context.Context, c client.Checkpoint) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.beat(c)
	return h.broken
}

func (h *heartbeat) beat(c client.Checkpoint) {
	// After a failure none follows: the failed call may yet land, on top of a later one.
	if h.broken == nil {
		if err := h.record(c); err != nil {
			h.broken = fmt.Errorf("%w: %w", errUnrecorded, err)
			defer h.giveUp()
		}
	}
	// A checkpoint that announces a send is void if it wasn't recorded, as the send won't happen.
	if h.broken == nil || len(c.Requests) <= len(h.latest.Requests) {
		h.latest = c
	}
}

func (h *heartbeat) record(c client.Checkpoint) error {
	if h.simulated {
		activity.RecordHeartbeat(h.activity, c)
		return nil
	}
	// A worker that is stopping must still store the id of a task that it has just begun.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(h.activity), h.timeout())
	defer cancel()
	info := activity.GetInfo(ctx)
	options := sdk.RecordActivityHeartbeatOptions{
		TaskToken: info.TaskToken, Details: []any{c},
		// A payload codec may key on these, and the next attempt decodes with them.
		Namespace: info.Namespace, WorkflowID: info.WorkflowExecution.ID, ActivityType: info.ActivityType.Name, TaskQueue: info.TaskQueue,
	}
	if info.WorkflowType != nil {
		options.WorkflowType = info.WorkflowType.Name
	}
	return activity.GetClient(ctx).RecordActivityHeartbeatWithOptions(ctx, options)
}

// giveUp ends the attempt. The SDK learns of a cancellation or a pause only from
// a heartbeat of its own, and the first of those is never held back.
func (h *heartbeat) giveUp() {
	activity.RecordHeartbeat(h.activity, h.latest)
	h.abandon(h.broken)
}

func (h *heartbeat) checkpoint() client.Checkpoint {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.latest
}
