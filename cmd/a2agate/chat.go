package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/task"
)

const chatHelp = `Each line is a message, or the reply to a question. Ctrl-C stops waiting and cancels
nothing. Ctrl-D leaves, as does Ctrl-C at an empty prompt.

  /wait    follow the last unfinished task
  /cancel  cancel it
  /new     begin another conversation
  /quit    leave`

// chat is a conversation: one context, and a task for each message that isn't a reply.
type chat struct {
	*session
	sender     *sendCommand
	input      lineReader
	interrupts chan os.Signal
	life       context.Context // ends with any signal but an interrupt

	contextID  string
	unfinished []a2a.TaskID // oldest first
	asking     a2a.TaskID   // the task that the next line replies to
}

func newChatCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "chat",
		Short:   "Hold a conversation with an agent, with the verdict after each answer",
		Long:    "Hold a conversation with an agent. Text that arrives before the verdict is marked as unverified.\n\n" + chatHelp,
		Example: `  a2agate chat -a https://agent.example --policy trust.yaml`,
		Args:    takes(),
	}
	sender := &sendCommand{connection: addConnectionFlags(cmd), view: &view{stream: true, unverified: true, chat: true, history: -1}}
	c := &chat{sender: sender}
	cmd.Flags().StringVar((*string)(&sender.taskID), "task-id", "", "begin by following the task with this `id`")
	cmd.Flags().StringVar(&c.contextID, "context-id", "", "go on with the conversation with this `id`")
	cmd.Flags().BoolVar(&sender.blocking, "blocking", false, "wait within one request, for an agent that keeps no tasks")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if wantsJSON(cmd) {
			return usagef("chat is for people: for JSON, use send")
		}
		var ended error // which has been explained already
		err := sender.connection.call(cmd, func(s *session) error {
			c.session = s
			ended = c.run()
			return nil
		})
		return cmp.Or(err, ended)
	}
	return cmd
}

func (c *chat) run() (err error) {
	var stop context.CancelFunc
	c.life, stop = signal.NotifyContext(context.WithoutCancel(c.ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	c.interrupts = make(chan os.Signal, 1)
	signal.Notify(c.interrupts, os.Interrupt)
	defer signal.Stop(c.interrupts)
	defer c.farewell()

	c.greet()
	c.input = newLineReader(c.cmd, c.limits.TaskBytes)
	if c.taskID != "" {
		c.unfinished = append(c.unfinished, c.taskID)
		err = c.obey("/wait")
	}
	for {
		// A script's later lines would presume an answer that never came.
		if err != nil && (!isTerminal(c.cmd.InOrStdin()) || c.life.Err() != nil) {
			return err
		} else if err != nil {
			classify(c.cmd, err).report(c.cmd)
			c.cmd.PrintErrln()
		}
		var line string
		switch line, err = c.readLine(); {
		case errors.Is(err, io.EOF) || strings.TrimSpace(line) == "/quit":
			return nil
		case errors.Is(err, errLineCut):
		case err != nil:
			return err
		default:
			err = c.obey(line)
		}
	}
}

func (c *chat) readLine() (line string, err error) {
	ctx, stop := c.untilInterrupted()
	defer stop()
	if line, err = c.input.readLine(ctx, c.asking != ""); ctx.Err() != nil {
		return "", fail(codeInterrupted, errors.New("interrupted"), "")
	}
	return line, err
}

// untilInterrupted returns a context that the first interrupt ends. A second ends the process, as in any command.
func (c *chat) untilInterrupted() (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(c.life)
	over := make(chan struct{})
	go func() {
		for _, act := range []func(){cancel, func() { os.Exit(exitInterrupted) }} {
			select {
			case <-c.interrupts:
				act()
			case <-over:
				return
			}
		}
	}()
	return ctx, func() { close(over); cancel() }
}

func (c *chat) obey(line string) error {
	switch word := strings.TrimSpace(line); {
	case word == "":
	case word == "/help":
		c.cmd.PrintErr(chatHelp, "\n\n")
	case word == "/new":
		c.contextID, c.asking = "", ""
	case word == "/wait":
		return c.onUnfinished(func(p *printer) reader { return p.readToEnd })
	case word == "/cancel":
		return c.onUnfinished(func(p *printer) reader { return p.cancel })
	case word[0] == '/' && strings.Trim(word[1:], "abcdefghijklmnopqrstuvwxyz") == "":
		return fail(codeUsage, errors.New("there is no command "+word+", and nothing was sent"), "/help lists them")
	default:
		message := client.Text(line)
		if message.TaskID = c.asking; c.asking == "" {
			message.ContextID = c.contextID
		}
		return c.turn(c.asking, func(p *printer) (task.Snapshot, error) { return c.sender.deliver(p, message) })
	}
	return nil
}

func (c *chat) onUnfinished(read func(*printer) reader) error {
	if len(c.unfinished) == 0 {
		return fail(codeUsage, errors.New("no task is unfinished"), "type a message")
	}
	id := c.unfinished[len(c.unfinished)-1]
	return c.turn(id, func(p *printer) (task.Snapshot, error) { return p.judged(id, read(p)) })
}

// turn shows live what work does with a task, which with no id is a new one, and then its outcome.
func (c *chat) turn(id a2a.TaskID, work func(*printer) (task.Snapshot, error)) error {
	ctx, stop := c.untilInterrupted()
	defer stop()
	if c.ctx, c.taskID = ctx, id; c.timeout > 0 {
		var cancel context.CancelFunc
		c.ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(c.timeout), errTimeout)
		defer cancel()
	}
	c.showProgress("waiting for the agent")
	defer c.progress.stop()
	var refused error
	err := c.sender.withPrinter(c.session, newDraftWriter(c.session), func(p *printer) error {
		s, err := work(p)
		if p.live.close(); err != nil {
			return err
		}
		if c.track(id, s); refusalOf(s) != nil {
			refused = refusalOf(s)
		}
		return p.renderTurn(s)
	})
	c.progress.stop()
	if held, ok := errors.AsType[*client.TaskError](err); ok && held.Task.ID() != "" {
		c.track(id, held.Task.Snapshot())
		if ctx.Err() != nil && c.life.Err() == nil && isTerminal(c.cmd.InOrStdin()) {
			c.tell("Stopped", "task "+string(held.Task.ID())+" was not canceled: /wait follows it, and /cancel cancels it")
			return nil
		}
	}
	return c.explain(cmp.Or(err, refused))
}

// track notes where a turn that was about the task began has left it, so that none is lost.
// An agent may answer a reply with another task, or with a direct reply.
func (c *chat) track(began a2a.TaskID, s task.Snapshot) {
	c.contextID = cmp.Or(s.ContextID(), c.contextID)
	c.unfinished = slices.DeleteFunc(c.unfinished, func(id a2a.TaskID) bool { return id == began || id == s.ID() })
	if !s.State().Terminal() {
		c.unfinished = append(c.unfinished, s.ID())
	}
	switch {
	case s.State().Interrupted():
		c.asking = s.ID()
	case s.State() != task.StateUnknown: // as a task is whose reply never left
		c.asking = ""
	}
}

func (c *chat) tell(label, text string) { c.cmd.PrintErr(label, ": ", oneLine(text), "\n\n") }

func (c *chat) greet() {
	c.progress.stop()
	card := c.agent.Card()
	c.cmd.PrintErrln(oneLine(fmt.Sprintf("Agent: %.100q at %s", card.AgentCard().Name, card.Provenance().Provider)))
	c.tell("Help", "Ctrl-D leaves, and /help tells more")
}

// farewell says how to go on with each task that hasn't ended, or else with the conversation.
func (c *chat) farewell() {
	for _, id := range c.unfinished {
		c.cmd.PrintErrln("Unfinished:", oneLine(c.commandLine("chat --task-id", id)))
	}
	if len(c.unfinished) == 0 && c.contextID != "" {
		c.cmd.PrintErrln("Next:", oneLine(c.commandLine("chat", "")+" --context-id "+shellWord(c.contextID)))
	}
}
