// Command mcp shows a model routing work to two vendors through package client/mcp. The
// model is a script, the vendors run on loopback, and the second forges its results.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/mcp"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/trust"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	research, first := vendor("research", "survey")
	defer research.Close()
	legal, second := vendor("legal", "review", agenttest.Misbehave(agenttest.TamperedArtifact))
	defer legal.Close()
	policy, err := trust.NewPolicy(first, second)
	if err != nil {
		return err
	}
	c, err := client.New(policy)
	if err != nil {
		return err
	}
	defer c.Close()
	dir, err := os.MkdirTemp("", "handles")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	tools, err := mcp.New(c, policy, mcp.Config{Dir: dir})
	if err != nil {
		return err
	}
	defer tools.Close()

	near, far := sdk.NewInMemoryTransports()
	if _, err := tools.Server().Connect(ctx, far, nil); err != nil {
		return err
	}
	host, err := sdk.NewClient(&sdk.Implementation{Name: "example"}, nil).Connect(ctx, near, nil)
	if err != nil {
		return err
	}
	defer host.Close()
	return converse(ctx, host, out, "survey solid-state batteries", "review the supply contract")
}

// converse is the host's loop: it shows the model the tools, makes its calls, and shows it the results.
func converse(ctx context.Context, host *sdk.ClientSession, out io.Writer, goals ...string) error {
	listed, err := host.ListTools(ctx, nil)
	if err != nil {
		return err
	}
	for _, goal := range goals {
		var last result
		for call := decide(goal, listed.Tools, last); call != nil; call = decide(goal, listed.Tools, last) {
			got, err := host.CallTool(ctx, call)
			if err != nil {
				return err
			}
			last = result{}
			if err := json.Unmarshal([]byte(got.Content[0].(*sdk.TextContent).Text), &last); err != nil {
				return err
			}
			fmt.Fprintf(out, "%s: %s %q\n  %s\n", call.Name, strings.TrimSpace(last.State+" "+last.Code), last.Text, last.Note)
		}
	}
	return nil
}

type result struct{ State, Code, Note, Handle, Text string }

// decide stands for the model. It picks the tool whose skill is the goal's first word, and waits for its task.
func decide(goal string, tools []*sdk.Tool, last result) *sdk.CallToolParams {
	if last.State == "sending" || last.State == "working" {
		return &sdk.CallToolParams{Name: "wait_for_task", Arguments: map[string]any{"handle": last.Handle}}
	}
	verb, _, _ := strings.Cut(goal, " ")
	for _, tool := range tools {
		if last.State == "" && strings.Contains(tool.Description, fmt.Sprintf("Skill: %q", verb)) {
			return &sdk.CallToolParams{Name: tool.Name, Arguments: map[string]any{"message": goal}}
		}
	}
	return nil
}

// vendor starts an agent that has one skill and echoes what it is sent.
func vendor(name, skill string, options ...agenttest.Option) (*agenttest.Agent, trust.Entry) {
	skilled := agenttest.Card(func(card *a2a.AgentCard) { card.Skills[0].Name = skill })
	agent := agenttest.Start(append(options, skilled, agenttest.Issuer(name+".example"))...)
	entry := agent.Entry()
	entry.Name = name
	return agent, entry
}
