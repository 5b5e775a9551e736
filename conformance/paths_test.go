package conformance_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/internal/catalogue"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/task"
)

// path is one way by which a result can reach the client.
type path struct {
	name string
	pace pace
	// via is the operation that must have been used.
	via agenttest.Operation
	// rereads says that the client may hold gaps, so it reads the finished task once.
	rereads bool
	// joins says that the client sends nothing itself.
	joins bool
	// direct says that a direct reply can come this way.
	direct bool
	drive  func(*caller, context.Context) (task.Snapshot, error)
}

func allPaths() []path {
	sending := func(options ...client.CallOption) func(*caller, context.Context) (task.Snapshot, error) {
		return func(c *caller, ctx context.Context) (task.Snapshot, error) { return c.run(ctx, options...) }
	}
	return []path{
		{name: "blocking", via: agenttest.Send, direct: true, pace: pace{blocks: true},
			drive: sending(client.WithoutStreaming(), client.Blocking())},
		{name: "stream", via: agenttest.Stream, direct: true, drive: sending()},
		{name: "poll", via: agenttest.Get, pace: pace{polls: 1}, drive: sending(client.WithoutStreaming())},
		{name: "resume", via: agenttest.Subscribe, rereads: true, pace: pace{cuts: true, polls: 1}, drive: sending()},
		{name: "checkpoint", via: agenttest.Subscribe, rereads: true, pace: pace{polls: 1}, drive: (*caller).restart},
		{name: "push", via: agenttest.Get, pace: pace{polls: 1}, drive: (*caller).awaitPush},
		{name: "cancel", via: agenttest.Cancel, drive: (*caller).cancel},
		{name: "get", via: agenttest.Get, joins: true, drive: (*caller).get},
		{name: "subscribe", via: agenttest.Subscribe, joins: true, rereads: true, pace: pace{polls: 1}, drive: (*caller).subscribe},
		{name: "list", via: agenttest.List, joins: true, drive: (*caller).list},
	}
}

// carries reports whether a script can be played on this path and binding.
func (p path) carries(script *catalogue.Script, binding a2a.TransportProtocol) bool {
	_, direct := script.Result.(*a2a.Message)
	return (p.direct || !direct) && (p.via == agenttest.Stream || !script.StreamOnly) &&
		(binding != a2a.TransportProtocolGRPC || !script.JSONOnly)
}

// start sends every turn of the script.
func (c *caller) start(ctx context.Context, options ...client.CallOption) (err error) {
	if c.handle, err = c.agent.Start(ctx, c.play.script.Sent[0], options...); err != nil {
		return err
	}
	for _, reply := range c.play.script.Sent[1:] {
		if _, err := c.handle.Wait(ctx); !errors.As(err, new(*client.InputRequired)) {
			return fmt.Errorf("expected a question, found %w", err)
		}
		if err := c.handle.Reply(ctx, reply); err != nil {
			return err
		}
	}
	return nil
}

// follow takes every event, unless err has ended the task's start.
func (c *caller) follow(ctx context.Context, err error) (task.Snapshot, error) {
	if err == nil {
		for event, failure := range c.handle.Events(ctx) {
			c.saw(event)
			err = failure
		}
	}
	if taskError, ok := errors.AsType[*client.TaskError](err); ok {
		c.handle = taskError.Task
	}
	if c.handle == nil {
		return task.Snapshot{}, err
	}
	return c.handle.Snapshot(), err
}

func (c *caller) run(ctx context.Context, options ...client.CallOption) (task.Snapshot, error) {
	return c.follow(ctx, c.start(ctx, options...))
}

// awaitPush would poll only after the play's deadline.
func (c *caller) awaitPush(ctx context.Context) (task.Snapshot, error) {
	return c.run(ctx, client.WithPush(c.stage.receiver), client.WithPollInterval(time.Hour))
}

// restart sends from one client, and goes on in another that has only the checkpoint.
func (c *caller) restart(ctx context.Context) (task.Snapshot, error) {
	if err := c.start(ctx, client.WithoutStreaming()); err != nil {
		return c.follow(ctx, err)
	}
	var checkpoint client.Checkpoint
	err := json.Unmarshal(pki.Must(json.Marshal(c.handle.Checkpoint())), &checkpoint)
	if err == nil {
		c.close()
		err = c.connect(ctx)
	}
	if err == nil {
		c.handle, err = c.agent.Resume(checkpoint)
	}
	return c.follow(ctx, err)
}

func (c *caller) cancel(ctx context.Context) (task.Snapshot, error) {
	if err := c.start(ctx, client.WithoutStreaming()); err != nil {
		return c.follow(ctx, err)
	}
	return c.handle.Cancel(ctx)
}

func (c *caller) get(ctx context.Context) (task.Snapshot, error) {
	return c.agent.Get(ctx, catalogue.TaskID)
}

func (c *caller) subscribe(ctx context.Context) (task.Snapshot, error) {
	c.handle = c.agent.Join(catalogue.TaskID)
	return c.follow(ctx, nil)
}

func (c *caller) list(ctx context.Context) (task.Snapshot, error) {
	page, err := c.agent.ListPage(ctx, a2a.ListTasksRequest{IncludeArtifacts: true})
	if err != nil {
		return c.follow(ctx, err)
	}
	if page.Tasks[0].State() != task.StateUnjudged {
		return page.Tasks[0], nil
	}
	// A listing without artifacts is too little to judge, so its caller reads the task.
	c.saw(page.Tasks[0].A2A())
	c.readAgain = true
	return c.get(ctx)
}
