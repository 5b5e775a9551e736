package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/lastreply"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
)

type sendCommand struct {
	*connection
	*view
	parts                       partList
	forward, references, accept []string
	contextID, messageID        string
	metadata                    string
	async, wait, blocking       bool
	noStream                    bool
}

func newSendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send [TEXT]",
		Short: "Send a message, and print its result once that has passed the gate",
		Long: `Send a message, and wait until its task ends or asks a question.

Parts keep the order of their flags, and TEXT follows them. With no part at all,
the text is read from standard input.`,
		Example: `  a2agate send -a https://agent.example --policy trust.yaml "Survey solid-state batteries"
  a2agate send -a https://agent.example --policy trust.yaml --text "Summarise" --file report.pdf --stream
  a2agate send -a https://agent.example --policy trust.yaml --task-id ID "Berlin"`,
	}
	c := &sendCommand{connection: addConnectionFlags(cmd), view: addViewFlags(cmd)}
	c.addOutcomeFlags(cmd)
	f := cmd.Flags()
	c.parts.addFlags(f)
	f.StringArrayVar(&c.forward, "forward", nil, "add the verified result in this `receipt`, so that receipts prove the lineage")
	f.StringVar((*string)(&c.taskID), "task-id", "", "continue the task with this `id`")
	f.StringVar(&c.contextID, "context-id", "", "start a task in the context with this `id`")
	f.StringVar(&c.messageID, "message-id", "", "the message's `id` (default a new one)")
	f.StringArrayVar(&c.references, "reference-task-id", nil, "name an earlier task's `id` as context")
	f.StringVar(&c.metadata, "metadata", "", "the message's and the request's metadata, as a `JSON` object")
	f.StringArrayVar(&c.accept, "accept", nil, "ask for a result of this media `type`")
	f.BoolVar(&c.async, "async", false, "print the task's ids, and don't wait")
	f.BoolVar(&c.wait, "wait", false, "wait, which is the default, even if a setting says --async")
	f.BoolVar(&c.blocking, "blocking", false, "wait within one request, for an agent that keeps no tasks")
	f.BoolVar(&c.noStream, "no-stream", false, "poll, even if the agent offers a stream")
	f.SetNormalizeFunc(canonicalFlag)
	cmd.RunE = c.run
	return cmd
}

// canonicalFlag reads the specification's optional aliases.
func canonicalFlag(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	switch name {
	case "no-wait", "return-immediately":
		return "async"
	case "watch":
		return "wait"
	}
	return pflag.NormalizedName(name)
}

func (c *sendCommand) run(cmd *cobra.Command, args []string) error {
	waits := c.wait && cmd.Flag("wait").Changed || c.stream || c.blocking || c.receipt.path != ""
	switch {
	case c.async && waits && cmd.Flag("async").Changed:
		return usagef("--async doesn't wait, which --wait, --stream, --blocking and --receipt do")
	case c.stream && c.blocking:
		return usagef("--blocking makes one request, and so can't --stream")
	case c.stream && c.noStream:
		return usagef("--stream and --no-stream contradict each other")
	}
	c.async = c.async && !waits
	return c.receipt.guard(cmd, func() error {
		message, err := c.message(cmd, args)
		if err != nil {
			return err
		}
		return c.view.call(cmd, c.connection, func(p *printer) error { return p.conclude(c.deliver(p, message)) })
	})
}

func (c *sendCommand) message(cmd *cobra.Command, args []string) (*a2a.Message, error) {
	if len(args) > 0 {
		c.parts = append(c.parts, partSource{flag: "text", value: strings.Join(args, " ")})
	}
	if len(c.parts)+len(c.forward) == 0 {
		if isTerminal(cmd.InOrStdin()) {
			return nil, usagef("there is nothing to send: give --text, --file or --data")
		}
		c.parts = partList{{flag: "text", value: "-"}}
	}
	parts, err := c.parts.read(cmd, c.limits)
	if err != nil {
		return nil, err
	}
	m := client.Message(parts...)
	m.ID, m.TaskID, m.ContextID = c.messageID, c.taskID, c.contextID
	for _, id := range c.references {
		m.ReferenceTasks = append(m.ReferenceTasks, a2a.TaskID(id))
	}
	if m.Metadata, err = parseMetadata("metadata", c.metadata, c.limits.JSONDepth); err != nil {
		return nil, err
	}
	// An unset variable in a script must not start a new task in silence.
	if cmd.Flag("task-id").Changed && c.taskID == "" {
		return nil, usagef("--task-id is empty")
	}
	return m, nil
}

// deliver sends a message, and returns its task as it is to be printed.
func (c *sendCommand) deliver(p *printer, message *a2a.Message) (none task.Snapshot, _ error) {
	for _, path := range c.forward {
		parts, err := forwardedParts(p.trusted, path, c.limits)
		if err != nil {
			return none, err
		}
		message.Parts = append(message.Parts, parts...)
	}
	if p.signs() {
		if err := wire.Exact(message.Parts, message.Metadata); err != nil {
			return none, usagef("%w", err)
		}
	}
	var following []client.CallOption
	if c.blocking {
		following = append(following, client.Blocking())
	} else if c.noStream || c.async || c.history > 0 && !c.stream { // a stream leaves the history behind
		following = append(following, client.WithoutStreaming())
	}
	options := append(append(p.callOptions(), following...), client.WithMetadata(message.Metadata), client.WithOutputModes(c.accept...))
	if err := p.receipt.clear(); err != nil {
		return none, err
	}
	p.wrapped = true
	r, err := p.recall(message.TaskID)
	if err != nil {
		return none, err
	}
	reply := lastreply.New(message, r.seen)
	options = append(options, client.OnCheckpoint(func(_ context.Context, c client.Checkpoint) error { return r.save(reply.Record(c)) }))
	t, err := p.start(reply, r, c.messageID != "", options)
	switch {
	case errors.Is(err, lastreply.ErrDelivered):
		p.warnf("an earlier command delivered this reply, so it was not sent again")
		if c.async {
			return p.judged(message.TaskID, p.readOnce)
		}
		return p.judged(message.TaskID, p.readToEnd, following...)
	case errors.Is(err, lastreply.ErrMovedOn):
		return none, fail(codeTaskBusy, err, "read the task, and reply again if it still asks: "+p.commandLine("task get --wait", message.TaskID))
	case err != nil:
		return none, p.awaitSend(err)
	}
	defer t.Close()
	s := t.Snapshot()
	if !c.async {
		if s, err = p.await(t); err != nil {
			return none, err
		}
	}
	p.noteAnswer(t, r)
	return p.settle(s, r)
}

// start sends a task's first message, or a reply that joins those on its record. With insists,
// it sends a reply even though an earlier one, which had no key, may yet arrive.
func (p *printer) start(reply *lastreply.Reply, r *taskRecord, insists bool, options []client.CallOption) (*client.Task, error) {
	message := reply.Message()
	if r.seen == nil {
		return p.agent.Start(p.ctx, message, append(r.sessionOf(p.agent, message.ContextID), options...)...)
	}
	t, err := resume(p.agent, message.TaskID, r, options...)
	if err != nil {
		return nil, err
	}
	if err := reply.Next(p.ctx, t, insists); err != nil {
		t.Close()
		return nil, err
	}
	before := r.seen
	err = t.Reply(p.ctx, message)
	if errors.As(err, new(*task.FailedError)) {
		return nil, fmt.Errorf("%w: the reply was not sent: %s", a2a.ErrUnsupportedOperation, err.Error())
	}
	// The look that comes before a reply may have met the result of another run's.
	if err != nil && sameRequests(r.seen, before) && refusalOf(t.Snapshot()) != nil {
		if stored, _ := r.store.load(before.Checkpoint); stored != nil && !sameRequests(stored, before) {
			return nil, errOvertaken
		}
	}
	return t, err
}
