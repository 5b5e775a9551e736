package task_test

import (
	"context"
	"fmt"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/task"
)

// An agent's word doesn't complete a task: one whose content was changed is failed, and shows none of it.
func ExampleSnapshot() {
	vendor := agenttest.Start(agenttest.Misbehave(agenttest.TamperedArtifact))
	defer vendor.Close()
	ctx := context.Background()
	c, _ := client.New(vendor.Policy())
	defer c.Close()
	agent, _ := c.Agent(ctx, vendor.URL)

	handle, _ := agent.Start(ctx, client.Text("Trust me."))
	_, _ = handle.Wait(ctx)
	s := handle.Snapshot()
	fmt.Println(s.State() == task.StateFailed, s.Result() == nil, len(s.Unverified().Artifacts))
	// Output: true true 0
}
