package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/lastreply"
	"github.com/a2agate/a2agate/trust"
)

// session is one command's dealings with one agent.
type session struct {
	*connection
	cmd      *cobra.Command
	ctx      context.Context // ends with --timeout, or a signal
	progress progress
	options  []client.CallOption

	shown agentCredentials

	url      string
	name     string // of the agent's policy entry, if any
	inSurvey bool   // so it has only its name's credentials
	card     []byte // where the agent was named by a card file

	trusted *trust.Policy
	clients *client.Client
	agent   *client.Agent
}

var errTimeout = errors.New("--timeout ran out")

// newSession starts the clock of --timeout.
func (c *connection) newSession(cmd *cobra.Command) (*session, context.CancelFunc) {
	s, cancel := &session{connection: c, cmd: cmd, ctx: cmd.Context()}, func() {}
	if c.timeout > 0 {
		s.ctx, cancel = context.WithTimeoutCause(s.ctx, time.Duration(c.timeout), errTimeout)
		c.timeouts.Grace = min(c.timeouts.Grace, max(time.Duration(c.timeout), time.Second))
	}
	return s, cancel
}

// within gives work a session that has no agent yet, and explains its error.
func (c *connection) within(cmd *cobra.Command, work func(*session) error) (err error) {
	s, cancel := c.newSession(cmd)
	defer cancel()
	if s.url, s.card, err = c.target(); err != nil {
		return err
	}
	if s.card == nil { // a card file may name any tenant
		s.name = cmp.Or(c.nameAt(s.url), c.newName)
	}
	if s.shown, err = c.credentials(cmd, s.name); err != nil {
		return err
	}
	if s.options, err = c.optionsWith(s.shown); err != nil {
		return err
	}
	if s.card != nil {
		s.options = append(s.options, client.WithCard(s.card))
	}
	err = work(s)
	s.closeClient()
	s.progress.stop()
	return s.explain(err)
}

// call admits the agent's card, and gives work the session.
func (c *connection) call(cmd *cobra.Command, work func(*session) error) error {
	return c.within(cmd, func(s *session) error {
		if err := s.open(c.policy(s.url)); err != nil {
			return err
		}
		if err := s.admit("fetching the card"); err != nil {
			return err
		}
		declared, _ := s.agent.Interface()
		defer s.reportFallback(declared.Version)
		return work(s)
	})
}

// open gives the session a new client under a policy, unless making that met err.
func (s *session) open(policy *trust.Policy, err error) error {
	if s.closeClient(); err == nil {
		s.trusted = policy
		s.clients, err = s.newClient(s.cmd, policy)
	}
	return err
}

func (s *session) closeClient() {
	if s.clients != nil {
		s.clients.Close()
		s.clients = nil
	}
}

// reportFallback keeps a change of version from being silent.
func (s *session) reportFallback(declared a2a.ProtocolVersion) {
	if spoken, err := s.agent.Interface(); err == nil && declared != "" && spoken.Version != declared {
		s.warnf("the agent's card says A2A %s, but it answered in %s; --a2a-version pins the version", declared, spoken.Version)
	}
}

func (s *session) admit(doing string) (err error) {
	s.showProgress(doing)
	preferring := append([]client.CallOption{client.WithBindings(s.bindings...)}, s.options...)
	if s.agent, err = s.clients.Agent(s.ctx, s.url, preferring...); err != nil {
		return s.noCard(err)
	}
	// --transport is only a preference. The card is not fetched again.
	if _, unusable := s.agent.Interface(); unusable != nil && len(s.bindings) > 0 {
		s.warnf("the agent can't be called over %s, so its card's order decides", &s.bindings)
		if s.agent, err = s.clients.Agent(s.ctx, s.url, s.options...); err != nil {
			return s.noCard(err)
		}
	}
	if chosen, _ := s.agent.Interface(); chosen.Version == "0.3" && s.version.value == "" {
		s.warnf("the agent is called in A2A 0.3, as its card asks; --a2a-version 0.3 says that this is expected")
	}
	s.progress.setf("waiting for the agent")
	return nil
}

// noCard gives a code to a fetch that the server answered with something else.
func (s *session) noCard(err error) error {
	if err != nil && classify(s.cmd, err).exit == exitFailure && !errors.As(err, new(*trust.Error)) && s.ctx.Err() == nil {
		return fail(codeCardNotFound, err, "")
	}
	return err
}

func (s *session) showProgress(text string) {
	if s.progress.stop(); !s.debug && !s.showWire {
		s.progress.start(s.cmd.ErrOrStderr(), text)
	}
}

// stdout clears the terminal's line for what is about to be written.
func (s *session) stdout() io.Writer {
	s.progress.stop()
	return s.cmd.OutOrStdout()
}

func (s *session) warnf(format string, args ...any) {
	s.progress.erase()
	warnf(s.cmd, format, args...)
}

// awaitSend waits for a send that has outlasted the session's context, since only its
// answer has the task's id. It returns the error that then holds, or any other as it is.
func (s *session) awaitSend(err error) error {
	sending, ok := errors.AsType[*client.TaskError](err)
	if !ok || s.ctx.Err() == nil || !errors.Is(err, s.ctx.Err()) {
		return err
	}
	s.warnf("waiting up to %v for the agent's answer to the message; a second signal ends the wait", s.timeouts.Grace)
	if sending.Task.Close(); sending.Task.ID() != "" {
		return &client.TaskError{Task: sending.Task, Err: s.ctx.Err()}
	}
	return err
}

// adviseOnDelivery gives an unknown delivery a hint for a caller who has no handle to wait on.
func (s *session) adviseOnDelivery(err error) {
	unknown, _ := errors.AsType[*trust.Error](err)
	held, ok := errors.AsType[*client.TaskError](err)
	if !ok || unknown == nil || unknown.Code != trust.DeliveryUnknown {
		return
	}
	switch c := held.Task.Checkpoint(); {
	case c.TaskID == "":
		unknown.Hint = "sending it again may do the work twice, so first look for its task with: " + s.commandLine("task list --since 1h", "")
	case c.Key != "" && time.Now().Before(c.RepeatUntil):
		unknown.Hint = "the reply has a key, so it is safe to send it again"
	default:
		unknown.Hint = "send repeats the reply only with --message-id " + shellWord(lastreply.Last(c).MessageID) + ", and it may then run twice"
	}
}

// signs reports whether the agent's results must be sealed.
func (s *session) signs() bool { return s.agent.Card().Assurance() == trust.VerifyArtifacts }

// explain adds what only the session knows: why its context ended, whether there
// were credentials, and how to go on with the task.
func (s *session) explain(err error) error {
	if err == nil {
		return nil
	}
	s.adviseOnDelivery(err)
	f := classify(s.cmd, err)
	if f.shown || f.code == codeUsage {
		return f
	}
	unfinished, known := errors.AsType[*client.TaskError](err)
	if known {
		s.taskID = unfinished.Task.ID()
	} else if id := fmt.Sprintf("task %.200q", s.taskID); s.taskID != "" && !strings.Contains(err.Error(), id) {
		f.err = fmt.Errorf("%s: %w", id, err)
	}
	stopped := s.ctx.Err() != nil && f.exit != exitRefused
	switch {
	case stopped && errors.Is(context.Cause(s.ctx), errTimeout):
		f.code, f.exit, f.err = codeTimeout, exitTimeout, stoppedBy(fmt.Sprintf("%v after %v", errTimeout, &s.timeout), f.err)
	case stopped:
		f.code, f.exit, f.err = codeInterrupted, exitInterrupted, stoppedBy("interrupted", f.err)
	case f.code == codeAuthFailed && s.shown.none():
		f.code, f.hint = codeCredentialsMissing, s.credentialsHint()
	case f.code == codeAuthFailed:
		f.hint = "check that the credentials are current, and of a kind that a2agate card get lists"
	case errors.Is(err, trust.AgentUnknown):
		f.hint += "; a2agate trust add writes an entry"
	case f.hint == "" && strings.HasSuffix(f.code, "Error") && !s.debug: // one of the protocol's
		f.hint = "--debug logs each request, and the agent's error"
	}
	undecided := errors.Is(err, trust.ErrNoVerdict) || errors.Is(err, trust.DeliveryUnknown)
	if s.taskID != "" && (stopped || f.exit == exitUnreachable || undecided) {
		f.hint = strings.TrimPrefix(f.hint+"; the task was not canceled, so go on with: ", "; ") + s.commandLine("task get --wait", s.taskID)
	}
	f.noPolicyFile = !s.fromFile
	return f
}

// stoppedBy puts the reason why a context ended in place of the context's own words.
func stoppedBy(reason string, err error) error {
	text := reason + ": " + err.Error()
	if unknown, ok := errors.AsType[*trust.Error](err); ok {
		text = strings.TrimSuffix(text, "; "+unknown.Hint)
	}
	for _, vague := range []error{context.Canceled, context.DeadlineExceeded, errTimeout} {
		text = strings.ReplaceAll(text, ": "+vague.Error(), "")
	}
	return errors.New(withFlags(text, err, false))
}

// commandLine spells a command that reaches the same agent. It leaves out what
// may be a secret: credentials, headers, and the query of a URL.
func (s *session) commandLine(command string, id a2a.TaskID) string {
	var flags []string
	for _, name := range []string{"agent-card", "policy", "verify", "config", "tls-roots", "endpoint", "allow-plaintext", "insecure"} {
		switch f := s.cmd.Flag(name); {
		case !f.Changed:
		case f.Value.Type() == "bool":
			flags = append(flags, "--"+name+"="+f.Value.String())
		case strings.Contains(f.Value.String(), "?"):
			flags = append(flags, "--"+name, "URL")
		default:
			flags = append(flags, "--"+name, shellWord(f.Value.String()))
		}
	}
	for _, origin := range s.endpoints {
		flags = append(flags, "--allow-endpoint", shellWord(origin))
	}
	words := append([]string{shellWord(string(id))}, flags...)
	if id == "" {
		words = flags
	} else if strings.HasPrefix(string(id), "-") && !strings.HasSuffix(command, "--task-id") {
		words = append(flags, "--", words[0]) // or an agent could add a flag
	}
	return strings.TrimSpace("a2agate " + command + " " + strings.Join(words, " "))
}

// shellWord quotes text that a POSIX shell would otherwise act on.
func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@%+,"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// report prints a result that is not a task.
func (s *session) report(value any, render func(*textWriter)) error {
	s.progress.stop()
	return report(s.cmd, value, render)
}
