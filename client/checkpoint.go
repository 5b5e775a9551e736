package client

import (
	"cmp"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/trust"
)

// Checkpoint is what another process needs to go on with a task. Store it as JSON.
type Checkpoint = streaming.Checkpoint

// Checkpoint returns the task's checkpoint as it stands. To survive a crash at
// any point, use [OnCheckpoint].
func (t *Task) Checkpoint() Checkpoint { return t.follower.Checkpoint() }

// Resume returns a handle to the task in a checkpoint, and makes no request. Its
// result is verified against the same requests, at no lower assurance. A task
// that was refused stays so. Credentials aren't in a checkpoint: give them again.
func (a *Agent) Resume(from Checkpoint, options ...CallOption) (*Task, error) {
	if err := from.Check(); err != nil {
		return nil, err
	}
	own := a.checkpoint(a2a.TaskInfo{})
	if from.AgentDigest != own.AgentDigest || from.Scope != own.Scope {
		return nil, fmt.Errorf("expected a checkpoint of %s in scope %q, found one of %.200q in scope %.200q", own.Agent, own.Scope, from.Agent, from.Scope)
	}
	var kept []CallOption
	for name, value := range from.SessionHeaders {
		kept = append(kept, WithSessionHeader(name, value))
	}
	if len(from.Extensions) > 0 {
		kept = append(kept, WithExtensions(from.Extensions...))
	}
	a = a.with(append(kept, options...))
	level := a.level()
	if !level.AtLeast(a.settings.require) {
		return nil, tooLow(own.Agent, level, a.settings.require)
	}
	if err := belowTask(level, from); err != nil {
		return nil, err
	}
	from.Agent, from.Assurance = own.Agent, a.assurance()
	return a.follower(from, false), nil
}

func (a *Agent) checkpoint(info a2a.TaskInfo) Checkpoint {
	link := a.line.link.Load()
	return Checkpoint{
		Version: streaming.CheckpointVersion, Agent: withoutQuery(link.peer.agent), AgentDigest: link.peer.digest, Scope: link.peer.scope,
		TaskID: info.TaskID, ContextID: info.ContextID, Tenant: link.chosen.Tenant, Joined: info.TaskID != "",
	}
}

func (a *Agent) newTask(message *a2a.Message) *Task {
	var info a2a.TaskInfo
	if message != nil {
		info = message.TaskInfo()
	}
	return a.follower(a.checkpoint(info), true)
}

// The longest waits between reads of a task.
const (
	pollInterval     = 2 * time.Second
	pushPollInterval = 30 * time.Second
)

// follower returns a handle that is about to send, or one that only follows.
func (a *Agent) follower(from Checkpoint, sends bool) *Task {
	s, c, link := &a.settings, a.line.scope.client, a.line.link.Load()
	from.Assurance, from.SessionHeaders, from.Extensions = cmp.Or(from.Assurance, a.assurance()), s.sessionHeaders, s.extensions
	config := streaming.Config{
		Source: a.line, Ledger: c.ledger, Retry: link.peer.retry, Timeouts: c.timeouts, MaxBytes: c.limits.TaskBytes, Now: c.now,
		Stream: !s.noStream, Block: s.block, MaxPoll: cmp.Or(s.maxPoll, pollInterval),
		HistoryLength: s.historyLength, Chunks: s.chunks, Save: s.save,
	}
	if s.receiver != nil && link.card.Capabilities().PushNotifications && (sends || from.PushID != "") {
		config.Receiver, config.MaxPoll = s.receiver, cmp.Or(s.maxPoll, pushPollInterval)
	}
	return &Task{agent: a, follower: streaming.New(config, from)}
}

// level returns the agent's level in the current policy, which may be newer than its card.
func (a *Agent) level() trust.Assurance {
	link, policy := a.line.link.Load(), a.line.scope.policy.Load()
	if link.policy != policy {
		if route, err := policy.Route(a.line.url); err == nil {
			return route.Assurance()
		}
	}
	return link.card.Assurance()
}

// belowTask reports a policy that checks less than a task began with. That is no
// fault of the task's, which can go on once the policy is restored.
func belowTask(level trust.Assurance, c Checkpoint) error {
	if level.AtLeast(c.Assurance) {
		return nil
	}
	return fmt.Errorf("%w: %w", trust.ErrNoVerdict, tooLow(c.Agent, level, c.Assurance))
}

// assurance returns the least that a task begun now may be judged at.
func (a *Agent) assurance() trust.Assurance {
	level := a.level()
	if least := a.settings.require; least != "" && !level.AtLeast(least) {
		return least
	}
	return level
}
