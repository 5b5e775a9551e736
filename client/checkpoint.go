package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/follow"
	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/push"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/trust"
)

// Checkpoint is what another process needs to go on with a task. Store it as JSON.
type Checkpoint = streaming.Checkpoint

// Checkpoint returns the task's checkpoint as it stands. To survive a crash at
// any point, use [OnCheckpoint].
func (t *Task) Checkpoint() Checkpoint {
	t = t.live()
	return t.conversation.withSession(t.driver.Checkpoint())
}

// Resume returns a handle to the task in a checkpoint, and makes no request. Its
// result is verified against the same requests, at no lower assurance. A task
// that was refused stays so. Credentials aren't in a checkpoint: give them again.
func (a *Agent) Resume(from Checkpoint, options ...CallOption) (*Task, error) {
	if a.with(options).settings.job != nil {
		return nil, errors.New("a job has a checkpoint of its own: go on with it by calling Run or Start again")
	}
	return a.resume(nil, from, options)
}

func (a *Agent) resume(l *lease, from Checkpoint, options []CallOption) (*Task, error) {
	if err := a.recognize(from); err != nil {
		return nil, err
	}
	own := a.checkpoint(a2a.TaskInfo{})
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
	t := a.handleUnder(l, from, false)
	t.conversation.remember(a2a.TaskInfo{TaskID: from.TaskID, ContextID: from.ContextID})
	return t, nil
}

// recognize refuses a checkpoint that isn't of this agent.
func (a *Agent) recognize(from Checkpoint) error {
	if err := from.Check(); err != nil {
		return err
	}
	own := a.checkpoint(a2a.TaskInfo{})
	if from.AgentDigest != own.AgentDigest || from.Scope != own.Scope {
		return fmt.Errorf("expected a checkpoint of %s in scope %q, found one of %.200q in scope %.200q",
			own.Agent, own.Scope, from.Agent, from.Scope)
	}
	return nil
}

func (a *Agent) checkpoint(info a2a.TaskInfo) Checkpoint {
	selected := a.conn.selection.Load()
	return Checkpoint{
		Version: 1, Agent: origin.WithoutQuery(selected.remote.agent), AgentDigest: selected.remote.digest, Scope: selected.remote.scope,
		TaskID: info.TaskID, ContextID: info.ContextID, Tenant: selected.chosen.Tenant, Joined: info.TaskID != "",
	}
}

func taskOf(message *a2a.Message) a2a.TaskInfo {
	if message == nil {
		return a2a.TaskInfo{}
	}
	return message.TaskInfo()
}

// The longest waits between reads of a task.
const (
	pollInterval     = 2 * time.Second
	pushPollInterval = 30 * time.Second
)

// handle returns a handle that is about to send, or one that only follows.
func (a *Agent) handle(from Checkpoint, sends bool) *Task { return a.handleUnder(nil, from, sends) }

// handleUnder is handle for a task that is a job's, unless l is nil.
func (a *Agent) handleUnder(l *lease, from Checkpoint, sends bool) *Task {
	from.Assurance = cmp.Or(from.Assurance, a.assurance())
	from.SessionHeaders, from.Extensions = a.settings.sessionHeaders, a.settings.extensions
	config := a.following(sends || from.PushID != "")
	talk := a.conn.conversation(a2a.TaskInfo{TaskID: from.TaskID, ContextID: from.ContextID}, sends && from.TaskID == "")
	config.Agent = talk
	if l != nil {
		config.Agent, config.Save, config.Saves, config.OwnRequests = leasedAgent{config.Agent, l}, l.save, true, true
	}
	if save := config.Save; save != nil {
		config.Save = func(ctx context.Context, c Checkpoint) error { return save(ctx, talk.withSession(c)) }
	}
	t := &Task{agent: a, conversation: talk, lease: l, driver: follow.New(config, from)}
	if a.throttle().tasks != nil {
		t.placing = make(chan struct{}, 1)
	}
	return t
}

// following returns how the agent's tasks are followed. A task can have
// notifications only if they were asked for when it was sent, which shows that its agent has them.
func (a *Agent) following(mayPush bool) *follow.Config {
	s, c, selected := &a.settings, a.conn.scope.client, a.conn.selection.Load()
	config := &follow.Config{
		Agent: a.conn, Ledger: c.ledger, Retry: selected.remote.retry, Save: s.save,
		Config: machine.Config{
			Stream: !s.noStream, Block: s.block, Chunks: s.chunks, Saves: s.save != nil, HistoryLength: s.historyLength,
			MaxBytes: c.limits.TaskBytes, MaxPoll: cmp.Or(s.maxPoll, pollInterval), Outage: c.timeouts.Outage, SendTimeout: c.timeouts.Send,
			Skew: cmp.Or(c.config.Skew, time.Minute),
		},
	}
	if s.receiver != nil && mayPush && (selected.card == nil || selected.card.Capabilities().PushNotifications) {
		config.Receiver, config.Push, config.MaxPoll = (*push.Hub)(s.receiver), true, cmp.Or(s.maxPoll, pushPollInterval)
	}
	return config
}

// level returns the agent's level in the current policy, which may be newer than its card.
func (a *Agent) level() trust.Assurance {
	selected, policy := a.conn.selection.Load(), a.conn.scope.policy.Load()
	if selected.policy != policy {
		if route, err := resolver.Route(policy, a.conn.url); err == nil {
			return trust.Assurance(route.Rule.Level)
		}
	}
	return selected.level()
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
