package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/mcp"
	"github.com/a2agate/a2agate/trust"
)

func newMCPCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve a policy's agents as MCP tools, on standard input and output",
		Long: `Serve a policy's agents as MCP tools, on standard input and output. An MCP host
starts this command, and its model gets only results that have passed the gate.

A named agent's credentials come from variables such as A2AGATE_NAME_BEARER.
Errors are logged to standard error.`,
		Example: "  a2agate mcp --policy /etc/a2agate/trust.yaml",
		Args:    takes(),
	}
	c := &connection{verify: newChoice(""), version: newChoice("")}
	config := mcp.Config{Wait: mcp.DefaultWait, MaxFileBytes: mcp.DefaultMaxFileBytes, Version: version()}
	page, f := int64(mcp.DefaultPageBytes), cmd.Flags()
	addPolicyFlag(f, &c.policyPath)
	f.StringVar(&config.Dir, "state", "", "keep handles in this `folder` (default: one for this policy file, in the user's state folder)")
	f.Var((*span)(&config.Wait), "wait", "return a handle after this long; keep it below the host's timeout")
	f.Var((*size)(&page), "page-bytes", "give at most this much of a result's text, or of its data, in one call")
	f.String("config", "", "read agents' credentials from this .env `file` too")
	f.BoolVar(&c.debug, "debug", false, "log requests, retries and trust decisions to standard error")
	f.BoolVar(&c.showWire, "show-wire", false, "show each request to an agent, and its reply, on standard error, without secrets")
	addFlagGroup(cmd, "Limit", func(f *pflag.FlagSet) {
		addLimitFlags(f, &c.limits)
		f.Var((*size)(&config.MaxFileBytes), "max-file-bytes", "of a file that is fetched from a URL")
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config.PageBytes = int(min(page, 1<<30))
		return c.serveMCP(cmd, config)
	}
	return cmd
}

func (c *connection) serveMCP(cmd *cobra.Command, config mcp.Config) error {
	protocol := cmd.OutOrStdout()
	cmd.SetOut(cmd.ErrOrStderr()) // or -o json would put an error among the protocol's messages
	policy, err := c.policyFile()
	if err != nil {
		return err
	}
	if policy == nil {
		return fail(codeUsage, errors.New("nothing says which agents to offer"), "give --policy FILE, which a2agate trust add writes")
	}
	if c.sources, err = settingSources(cmd.Flags()); err != nil {
		return err
	}
	// The host chooses the working folder, which is often a stranger's project.
	c.sources = slices.DeleteFunc(c.sources, func(s source) bool { return s.kind == foundFile })
	if config.Dir == "" {
		if config.Dir, err = handlesDir(policyPathOr(c.policyPath)); err != nil {
			return usagef("%w: give --state FOLDER", err)
		}
	}
	config.Options = func(entry trust.Entry) ([]client.CallOption, error) { return c.optionsFor(entry.Name) }
	config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	clients, err := c.newClient(cmd, policy)
	if err != nil {
		return err
	}
	defer clients.Close()
	tools, err := mcp.New(clients, policy, config)
	if err != nil {
		return usagef("%w", err)
	}
	if isTerminal(cmd.InOrStdin()) {
		warnf(cmd, "waiting for an MCP host on standard input; put this command in a host's configuration")
	}
	return tools.Serve(cmd.Context(), cmd.InOrStdin(), protocol)
}

// handlesDir keeps one policy file's tasks apart from another's, which may be for another account.
func handlesDir(policyPath string) (string, error) {
	state := userStateDir()
	if state == "" {
		return "", errNoStateFolder
	}
	path, err := filepath.Abs(policyPath)
	return filepath.Join(state, "mcp", fmt.Sprintf("%.8x", sha256.Sum256([]byte(path)))), err
}
