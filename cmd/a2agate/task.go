package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/wire"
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
	onTask(cmd, func(p *printer) error { return p.conclude(p.judged(p.taskID, p.cancel)) })
	return cmd
}

func newTaskList() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List an agent's tasks",
		Long: `List one page of an agent's tasks, or --all of them.

Only the gate completes a task, and it needs the artifacts. Without
--include-artifacts, a task that its agent calls completed is listed as unjudged.`,
		Args: takes(),
	}
	c, v, f := addConnectionFlags(cmd), addViewFlags(cmd), cmd.Flags()
	v.addHistoryFlag(cmd)
	var filter a2a.ListTasksRequest
	all := f.Bool("all", false, "follow the pages to the last")
	f.StringVar(&filter.ContextID, "context-id", "", "only tasks in the context with this `id`")
	f.BoolVar(&filter.IncludeArtifacts, "include-artifacts", false, "fetch the results too, and take them through the gate")
	f.Var(count{&filter.PageSize, 1}, "page-size", "ask for pages of this many tasks")
	f.StringVar(&filter.PageToken, "page-token", "", "begin at the page with this `token`")
	f.Func("status", "only tasks that the agent says are in this `state`, such as working", func(name string) error {
		if filter.Status = wire.ParseState(name); filter.Status == a2a.TaskStateUnspecified {
			return errors.New("expected submitted, working, input-required, auth-required, completed, failed, canceled or rejected")
		}
		return nil
	})
	f.Func("since", "only tasks updated since this `time` (RFC 3339), or within this duration", func(written string) error {
		since, err := time.Parse(time.RFC3339, written)
		if ago, notDuration := time.ParseDuration(written); notDuration == nil {
			since = time.Now().Add(-ago)
		} else if err != nil {
			return errors.New("expected a time such as 2027-01-02T10:00:00Z, or a duration such as 2h")
		}
		filter.StatusTimestampAfter = &since
		return nil
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return v.call(cmd, c, func(p *printer) error {
			page, err := p.list(filter, *all)
			if err == nil {
				err = p.judgeListed(page.Tasks)
			}
			if err != nil {
				return err
			}
			return p.printPage(page)
		})
	}
	return cmd
}

func (p *printer) list(filter a2a.ListTasksRequest, all bool) (page client.Page, _ error) {
	if !all {
		return p.agent.ListPage(p.ctx, filter, p.callOptions()...)
	}
	for s, err := range p.agent.List(p.ctx, filter, p.callOptions()...) {
		if err != nil {
			return page, err
		}
		page.Tasks = append(page.Tasks, s)
		p.progress.setf("listed %d tasks", len(page.Tasks))
	}
	page.TotalSize, page.PageSize = len(page.Tasks), len(page.Tasks)
	return page, nil
}

func (p *printer) printPage(page client.Page) error {
	p.progress.stop()
	oneDocument := wantsJSON(p.cmd) && !p.stream
	document := []byte(`{"tasks":[`)
	var refused error
	unjudged := 0
	for i, s := range page.Tasks {
		var err error
		switch t := p.shown(s).(*a2a.Task); { // a listing holds no direct reply
		case oneDocument:
			if document, err = wire.AppendTask(document, t); i < len(page.Tasks)-1 {
				document = append(document, ',')
			}
		case wantsJSON(p.cmd):
			err = p.print(t, s)
		default:
			p.renderState(s)
			p.renderContent(t, s)
		}
		if err != nil {
			return err
		}
		if refusal := refusalOf(s); refusal != nil && refused == nil {
			refused = alreadyShown(p.cmd, refusal)
		} else if s.State() == task.StateUnjudged {
			unjudged++
		}
	}
	switch {
	case oneDocument:
		document = jsonval.AppendString(append(document, `],"nextPageToken":`...), page.NextPageToken)
		if err := p.writeLine(fmt.Appendf(document, `,"pageSize":%d,"totalSize":%d}`, page.PageSize, page.TotalSize), nil); err != nil {
			return err
		}
	case !wantsJSON(p.cmd):
		p.text.field("Listed", strconv.Itoa(len(page.Tasks)))
		p.text.field("Next page token", page.NextPageToken)
	case page.NextPageToken != "":
		p.warnf("there are more tasks: add --all, or --page-token %s", shellWord(page.NextPageToken))
	}
	if err := p.text.finish(); err != nil {
		return err
	}
	if unjudged > 0 {
		p.warnf("%d that the agent calls completed came without artifacts to judge: use --include-artifacts, or task get", unjudged)
	}
	return refused
}
