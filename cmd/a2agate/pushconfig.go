package main

import (
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/internal/origin"
)

func newPushConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "push-config",
		Short: "Manage a task's webhooks",
		Long: `Manage a task's webhooks. What an agent posts to one has not passed the gate:
take it as a prompt to run task get. Tokens and credentials are never printed.`,
	}
	const taskID, configID = "a task's id", "a config's id"
	cmd.AddCommand(
		newPushConfigCreate(),
		pushCommand("get TASK CONFIG", "Print a webhook", takes(taskID, configID), func(s *session, args []string) error {
			return s.printPushConfig(s.agent.GetPushConfig(s.ctx, s.taskID, args[1]))
		}),
		pushCommand("list TASK", "Print a task's webhooks", takes(taskID), func(s *session, _ []string) error { return s.listPushConfigs() }),
		pushCommand("delete TASK CONFIG", "Remove a webhook", takes(taskID, configID), func(s *session, args []string) error {
			if err := s.agent.DeletePushConfig(s.ctx, s.taskID, args[1]); err != nil {
				return err
			}
			return s.report(struct{}{}, func(w *textWriter) {
				w.field("Task", args[0])
				w.field("Deleted", args[1])
			})
		}),
	)
	return cmd
}

func pushCommand(use, short string, args cobra.PositionalArgs, work func(*session, []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args, ValidArgsFunction: cobra.NoFileCompletions}
	c := addConnectionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.taskID = a2a.TaskID(args[0])
		return c.call(cmd, func(s *session) error { return work(s, args) })
	}
	return cmd
}

func newPushConfigCreate() *cobra.Command {
	var config a2a.PushConfig
	var auth a2a.PushAuthInfo
	args := cobra.MatchAll(takes("a task's id"), func(*cobra.Command, []string) error {
		if _, err := origin.Parse(config.URL); err != nil {
			return usagef("--url: %w", err)
		}
		return nil
	})
	cmd := pushCommand("create TASK --url URL", "Register a webhook", args, func(s *session, _ []string) error {
		if config.TaskID = s.taskID; auth.Credentials != "" {
			config.Auth = &auth
		}
		return s.printPushConfig(s.agent.CreatePushConfig(s.ctx, config))
	})
	f := cmd.Flags()
	f.StringVar(&config.URL, "url", "", "the `URL` that the agent posts to")
	f.StringVar(&config.ID, "id", "", "the config's `id` (default a new one)")
	f.StringVar(&config.Token, "token", "", "a `secret` that the agent sends with each post")
	f.StringVar(&auth.Scheme, "auth-scheme", "Bearer", "the `scheme` of --auth-credentials")
	f.StringVar(&auth.Credentials, "auth-credentials", "", "a `secret` for each post's Authorization header")
	return cmd
}

func (s *session) printPushConfig(config *a2a.PushConfig, err error) error {
	if err != nil {
		return err
	}
	return s.report(withoutSecrets(config), func(w *textWriter) { renderPushConfig(w, config) })
}

func (s *session) listPushConfigs() error {
	configs := []*a2a.PushConfig{}
	for config, err := range s.agent.ListPushConfigs(s.ctx, s.taskID) {
		if err != nil {
			return err
		}
		configs = append(configs, withoutSecrets(config))
	}
	return s.report(map[string]any{"configs": configs}, func(w *textWriter) {
		for _, config := range configs {
			renderPushConfig(w, config)
		}
		w.field("Listed", strconv.Itoa(len(configs)))
	})
}

func withoutSecrets(config *a2a.PushConfig) *a2a.PushConfig {
	if config.Token = ""; config.Auth != nil {
		config.Auth.Credentials = ""
	}
	return config
}

func renderPushConfig(w *textWriter, config *a2a.PushConfig) {
	w.field("Config", config.ID)
	w.field("Task", string(config.TaskID))
	w.field("URL", config.URL)
	if config.Auth != nil {
		w.field("Authentication", config.Auth.Scheme)
	}
}
