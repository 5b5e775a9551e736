// Pipeline runs the orchestrator example as a Temporal workflow: research fans
// out, and the verified findings go to synthesis. It starts both demo vendors and
// a worker, runs the workflow, and checks its receipts offline.
//
//	temporal server start-dev &
//	go run ./examples/pipeline -address 127.0.0.1:7233
//
// With -forge, the research agent tampers with its results.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"

	sdk "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/examples/orchestrator/vendors"
	"github.com/a2agate/a2agate/temporal"
	"github.com/a2agate/a2agate/trust"
)

func main() {
	address := flag.String("address", "", "the Temporal server's `host:port` (required)")
	forge := flag.Bool("forge", false, "have the research agent tamper with its results")
	if flag.Parse(); *address == "" || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, *address, *forge)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "pipeline:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, address string, forge bool) error {
	var lies []agenttest.Option
	if forge {
		lies = append(lies, agenttest.Misbehave(agenttest.TamperedArtifact))
	}
	vendorB, vendorC := vendors.StartResearch(lies...), vendors.StartSynthesis()
	defer vendorB.Close()
	defer vendorC.Close()
	entryB, entryC := vendorB.Entry(), vendorC.Entry()
	entryB.Name, entryC.Name = research, synthesis
	policy, err := trust.NewPolicy(entryB, entryC)
	if err != nil {
		return err
	}

	results, err := execute(ctx, address, policy, job{
		Questions: []string{"Survey solid-state batteries", "Survey sodium-ion batteries", "Survey flow batteries"},
		Brief:     "Compare their cost",
	})
	if err != nil {
		return err
	}

	// The history says that each result passed the gate. The receipts prove it.
	receipts := make([]trust.ReceiptFile, len(results))
	for i, r := range results {
		receipts[i] = trust.ReceiptFile{Name: fmt.Sprint("step ", i+1), Bytes: r.Receipt}
	}
	lineage, err := trust.VerifyLineage(policy, receipts, trust.VerifyOptions{})
	if err != nil {
		return err
	}
	for _, node := range lineage.Nodes {
		fmt.Fprintf(out, "%s: sealed by %s, from %d sealed sources\n", node.Name, node.Issuer, len(node.Sources))
	}
	_, err = fmt.Fprint(out, "\n", results[len(results)-1].Text)
	return err
}

// execute is both the worker and the workflow's starter, which are usually two programs.
func execute(ctx context.Context, address string, policy *trust.Policy, j job) ([]*temporal.Result, error) {
	var results []*temporal.Result
	agents, err := client.New(policy)
	if err != nil {
		return nil, err
	}
	defer agents.Close()
	server, err := sdk.DialContext(ctx, sdk.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	if err != nil {
		return nil, fmt.Errorf(`expected a Temporal server at %q, as "temporal server start-dev" starts: %w`, address, err)
	}
	defer server.Close()

	queue := "pipeline-" + rand.Text() // this run's own, as its vendors are
	w := worker.New(server, queue, worker.Options{})
	w.RegisterWorkflow(pipeline)
	temporal.Register(w, temporal.Config{Agent: func(ctx context.Context, name string) (*client.Agent, error) {
		return agents.Agent(ctx, name)
	}})
	if err := w.Start(); err != nil {
		return nil, err
	}
	defer w.Stop()

	execution, err := server.ExecuteWorkflow(ctx, sdk.StartWorkflowOptions{TaskQueue: queue}, pipeline, j)
	if err == nil {
		err = execution.Get(ctx, &results)
	}
	return results, err
}
