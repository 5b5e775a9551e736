package main

import (
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/task"
)

func newTaskCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "task", Short: "Read, follow, cancel and download tasks"}
	return withSubcommands(cmd, newTaskGet(), newTaskSubscribe(), newTaskCancel(), newTaskList(), newTaskDownload(), newPushConfigCommand())
}

// onTask makes cmd a command whose one argument is a task's id.
func onTask(cmd *cobra.Command, work func(*printer) error) *view {
	c, v := addConnectionFlags(cmd), addViewFlags(cmd)
	cmd.Args, cmd.ValidArgsFunction = takes("a task's id"), cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.taskID = a2a.TaskID(args[0])
		return v.receipt.guard(cmd, func() error {
			return v.call(cmd, c, func(p *printer) error {
				if err := v.receipt.clear(); err != nil {
					return err
				}
				return work(p)
			})
		})
	}
	return v
}

func addWaitFlag(cmd *cobra.Command) *bool {
	cmd.Flags().SetNormalizeFunc(canonicalFlag)
	return cmd.Flags().Bool("wait", false, "poll until the task ends or asks a question")
}

// get reads the session's task, once or until it ends or asks.
func (p *printer) get(wait bool) (task.Snapshot, error) {
	p.stream = false // the result is one line in any case
	if !wait {
		return p.judged(p.taskID, p.readOnce)
	}
	return p.judged(p.taskID, p.readToEnd, client.WithoutStreaming())
}

func newTaskGet() *cobra.Command {
	cmd := &cobra.Command{Use: "get ID", Short: "Print a task; a completed one passes the gate first"}
	wait := addWaitFlag(cmd)
	onTask(cmd, func(p *printer) error { return p.conclude(p.get(*wait)) }).addOutcomeFlags(cmd)
	return cmd
}

func newTaskSubscribe() *cobra.Command {
	cmd := &cobra.Command{Use: "subscribe ID", Short: "Follow a task until it ends or asks a question"}
	onTask(cmd, func(p *printer) error {
		p.wrapped = p.stream
		return p.conclude(p.judged(p.taskID, p.readToEnd))
	}).addOutcomeFlags(cmd)
	return cmd
}

func newTaskCancel() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel ID", Short: "Cancel a task, and print what it then is"}
	onTask(cmd, func(p *printer) error {
		cancel := func(t *client.Task, _ *taskRecord) (task.Snapshot, error) { return t.Cancel(p.ctx) }
		return p.conclude(p.judged(p.taskID, cancel))
	})
	return cmd
}
