package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/faults"
	"github.com/a2agate/a2agate/examples/orchestrator/vendors"
	"github.com/a2agate/a2agate/task"
)

// doubledApproval stages a gateway that keeps a copy of a "yes", and delivers it
// while the agent asks something else.
func doubledApproval(ctx context.Context, out io.Writer, options ...agenttest.Option) error {
	var doubleNext atomic.Bool
	release := make(chan struct{})
	gateway := faults.New(func(r *http.Request) faults.Fault {
		if r.Method == http.MethodPost && doubleNext.Swap(false) {
			return faults.Fault{Kind: faults.Double, At: faults.BeforeAgent, Release: release}
		}
		return faults.Fault{}
	})
	defer gateway.Close()
	d := vendors.StartRecords(append(options, agenttest.WrapListener(gateway.Front), agenttest.TLS(gateway.ShareTLS))...)
	defer d.Close()
	c, err := client.New(d.Policy())
	if err != nil {
		return err
	}
	defer c.Close()
	agent, err := c.Agent(ctx, d.URL)
	if err != nil {
		return err
	}

	printHeading(out, "Incident 3: a gateway delivers an approval twice")
	fmt.Fprintln(out, "The copy arrives late, when vendor D's agent is waiting for the answer to its next question.")
	yes := client.Text("yes")
	yes.ID = "approval"
	done, err := agent.Run(ctx, client.Text("File the report."))
	for _, reply := range []*a2a.Message{yes, client.Text("no")} {
		question, ok := errors.AsType[*client.InputRequired](err)
		if !ok {
			return errors.Join(errors.New("expected a question, which did not come"), err)
		}
		printFact(out, "asked", "%q, verified: %t", task.Text(question.Message), question.Verified)
		if doubleNext.Store(reply == yes); reply != yes {
			printFact(out, "gateway", "delivers its copy of the %q", task.Text(yes))
			close(release)
			gateway.Await(ctx, func(c faults.Counts) bool { return c.Held == 0 })
		}
		printFact(out, "replied", "%q", task.Text(reply))
		if err = question.Task.Reply(ctx, reply); err == nil {
			done, err = question.Task.Wait(ctx)
		}
	}

	runs := d.Executions()
	if runs[yes.ID] != 1 {
		return errors.Join(fmt.Errorf("expected the approval to run once, found %d runs", runs[yes.ID]), err)
	}
	if err != nil {
		return err
	}
	printFact(out, "verified", "%q", done.Text())
	printFact(out, "D's count", "%d sends arrived, and %d messages ran; runs of the %q: %d",
		d.Requests(agenttest.Send, agenttest.Stream), len(runs), task.Text(yes), runs[yes.ID])
	return nil
}
