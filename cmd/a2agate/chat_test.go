//go:build unix

package main

import (
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/creack/pty"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/term"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
)

// person sits at a pseudo-terminal on which a2agate chat runs.
type person struct {
	*testing.T
	process       *exec.Cmd
	keys, console *os.File
	before        *term.State
	output        chan string
	unread        string
}

func chatArgs(t *testing.T, vendor *agenttest.Agent) []string {
	return []string{"chat", "-a", vendor.URL, "--policy", pki.Must(agenttest.WritePolicy(t.TempDir(), vendor.Entry()))}
}

func chatProcess(t *testing.T, state string, args []string) *exec.Cmd {
	process := exec.CommandContext(t.Context(), "a2agate", args...) // which TestMain has put on the path
	process.Env = append(os.Environ(), "XDG_STATE_HOME="+state, "TERM=xterm", "NO_COLOR=", "GORACE=atexit_sleep_ms=0")
	return process
}

func sitDown(t *testing.T, state string, args ...string) *person {
	keys, console, err := pty.Open()
	if err != nil {
		t.Skipf("there is no pseudo-terminal: %v", err)
	}
	t.Cleanup(func() { console.Close(); keys.Close() })
	p := &person{T: t, process: chatProcess(t, state, args), keys: keys, console: console, output: make(chan string, 1<<16)}
	p.before = pki.Must(term.GetState(int(console.Fd())))
	p.process.Stdin, p.process.Stdout, p.process.Stderr = console, console, console
	p.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := errors.Join(pty.Setsize(keys, &pty.Winsize{Rows: 40, Cols: 200}), p.process.Start()); err != nil {
		t.Fatal(err)
	}
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := keys.Read(buffer)
			if p.output <- strings.ReplaceAll(string(buffer[:n]), "\r", ""); err != nil {
				return
			}
		}
	}()
	return p
}

func (p *person) types(keys string) *person {
	pki.Must(io.WriteString(p.keys, keys))
	return p
}

// sees waits for a pattern, in which FAINT and PLAIN are styles, and returns all up to its end.
func (p *person) sees(pattern string) string {
	p.Helper()
	wanted := regexp.MustCompile("(?s)" + strings.NewReplacer("FAINT", `\x1b\[2m`, "PLAIN", `\x1b\[0m`).Replace(pattern))
	for patience := time.After(time.Minute); ; {
		if at := wanted.FindStringIndex(p.unread); at != nil {
			seen := p.unread[:at[1]]
			p.unread = p.unread[at[1]:]
			return seen
		}
		select {
		case more := <-p.output:
			p.unread += more
		case <-patience:
			p.Fatalf("expected %s, found %q", pattern, p.unread)
		}
	}
}

const prompt, replyPrompt = `2004h> $`, `2004hreply> $`

func (p *person) isLeftWith(status int) {
	p.Helper()
	if _ = p.process.Wait(); p.process.ProcessState.ExitCode() != status { // the status says what the error does
		p.Errorf("expected the exit status %d, found %v", status, p.process.ProcessState)
	}
	if after := pki.Must(term.GetState(int(p.console.Fd()))); *after != *p.before {
		p.Error("the terminal's settings were left changed")
	}
}

func TestAChatShowsFaintTextAndThenTheVerdict(t *testing.T) {
	t.Parallel()
	proceed, contexts := make(chan struct{}), make(chan string, 2)
	vendor := agenttest.Start(agenttest.Executor(a2asrv.AgentExecutorFunc(
		func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
			return func(yield func(a2a.Event, error) bool) {
				contexts <- call.ContextID
				yield(a2a.NewSubmittedTask(call, call.Message), nil)
				if call.Message.Parts[0].Text() == "again" {
					yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateWorking, a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("Unsealed."))), nil)
				}
				first := a2a.NewArtifactUpdateEvent(call, "answer", a2a.NewTextPart("One \x1b[0m"))
				first.Append = false
				yield(first, nil)
				<-proceed
				yield(a2a.NewArtifactUpdateEvent(call, "answer", a2a.NewTextPart("two.")), nil)
				yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
			}
		})))
	defer vendor.Close()
	p := sitDown(t, t.TempDir(), chatArgs(t, vendor)...)
	p.sees(`Agent: "Test agent".*` + prompt)
	if seen := p.types("hello\r").sees(`FAINTUnverified text:\n  One \\x1b\[0mPLAIN`); strings.Contains(seen+p.unread, "Verdict") {
		t.Errorf("there is a verdict before the task's end: %q", seen)
	}
	close(proceed)
	p.sees(`^FAINTtwo\.PLAIN.*Verdict: the text above is verified, signed by signing.agent.example\n.*` + prompt)

	// No seal covers a status, so the answer is given again by itself.
	p.types("again\r").sees(`Unsealed\..*PLAINAnswer:\n  One \\x1b\[0mtwo\.\n\nVerdict: verified, signed by.*` + prompt)
	conversation := <-contexts
	if second := <-contexts; second != conversation {
		t.Errorf("the messages were in the contexts %s and %s", conversation, second)
	}
	p.types("\x04").sees(`Next: a2agate chat .* --context-id ` + conversation)
	p.isLeftWith(exitOK)
}

func TestAChatAsksAndTakesNoReplyThatWasTypedAhead(t *testing.T) {
	t.Parallel()
	vendor := agenttest.Start()
	defer vendor.Close()
	p := sitDown(t, t.TempDir(), chatArgs(t, vendor)...)
	p.sees(prompt)
	p.types("ask\ryes\r").sees(`Question:\n  What else\?\n\nVerdict: the question is verified\n.*` + replyPrompt)
	p.types("dropped\x03").sees(`\^C.*` + replyPrompt)
	p.types("/cancle\r").sees(`there is no command /cancle.*` + replyPrompt)
	p.types("Berlim\x7fn \x1b[200~and\rBonn\x1b[201~\r").sees(`  Berlin and\n  Bonn.*verified, signed by.*` + prompt)
	p.types(strings.Repeat("x", 5000) + "\r").sees(`the line was cut.*` + prompt)
	if runs := len(vendor.Executions()); runs != 2 {
		t.Errorf("the agent ran %d messages", runs)
	}
	p.types("\x03").isLeftWith(exitOK)
}

func TestCtrlCInAChatStopsWaitingAndLosesNoTask(t *testing.T) {
	t.Parallel()
	vendor := agenttest.Start()
	defer vendor.Close()
	state, args := t.TempDir(), chatArgs(t, vendor)
	p := sitDown(t, state, args...)
	p.sees(prompt)
	hold := func(text string) string {
		p.types(text + "\r").sees(`is (submitted|working)`)
		seen := p.types("\x03").sees(`Stopped: task \S+ was not canceled.*` + prompt)
		return regexp.MustCompile(`Stopped: task (\S+)`).FindStringSubmatch(seen)[1]
	}
	first := hold("hold first")
	hold("hold second")
	p.types("/cancel\r").sees(`State: CANCELED.*` + prompt)
	p.types("\x04").sees(`Unfinished: a2agate chat --task-id ` + first + ` [^\n]*\n$`)
	p.isLeftWith(exitOK)

	p = sitDown(t, state, append(args, "--task-id", first)...)
	p.sees(`Help:`)
	vendor.Release(a2a.TaskID(first))
	p.sees(`  hold first.*verified, signed by signing.agent.example\n.*` + prompt)
	p.types("ask\r").sees(replyPrompt)
	if err := p.process.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.sees(`Unfinished: a2agate chat --task-id `)
	p.isLeftWith(exitInterrupted)
	if cancels := vendor.Requests(agenttest.Cancel); cancels != 1 {
		t.Errorf("the agent was sent %d cancels", cancels)
	}
}

func TestCtrlDDuringAnAnswerLeavesAfterIt(t *testing.T) {
	t.Parallel()
	vendor := agenttest.Start()
	defer vendor.Close()
	p := sitDown(t, t.TempDir(), chatArgs(t, vendor)...)
	p.sees(prompt)
	const waiting = `task (\S+) is working`
	id := regexp.MustCompile(waiting).FindStringSubmatch(p.types("hold on\r").sees(waiting))[1]
	p.types("\x04").sees(waiting)
	vendor.Release(a2a.TaskID(id))
	p.sees(`verified, signed by.*Next: a2agate chat`)
	p.isLeftWith(exitOK)
}

func TestAChatGoesOnAfterARefusalAndAScriptDoesNot(t *testing.T) {
	t.Parallel()
	vendor := agenttest.Start(agenttest.Misbehave(agenttest.TamperedArtifact))
	defer vendor.Close()
	p := sitDown(t, t.TempDir(), chatArgs(t, vendor)...)
	p.sees(prompt)
	seen := p.types("hello\r").sees(`Verdict: REFUSED.*Code: A2AGATE_DIGEST_MISMATCH.*` + prompt)
	if plain := regexp.MustCompile(`(?s)\x1b\[2m.*?\x1b\[0m`).ReplaceAllString(seen, ""); strings.Contains(plain, agenttest.ForgedText) {
		t.Errorf("forged text is shown as any other: %q", seen)
	}
	p.types("/quit\r").isLeftWith(exitOK)

	script := chatProcess(t, t.TempDir(), chatArgs(t, vendor))
	script.Stdin = strings.NewReader("hello\nnever sent\n")
	if out, _ := script.CombinedOutput(); script.ProcessState.ExitCode() != exitRefused || len(vendor.Executions()) != 2 {
		t.Errorf("%v, after %d runs: %s", script.ProcessState, len(vendor.Executions()), out)
	}
}

func TestAChatReadsAPipeAndSaysWhatIsNotVerified(t *testing.T) {
	t.Parallel()
	vendor := agenttest.Start(agenttest.Unsigned())
	defer vendor.Close()
	script := chatProcess(t, t.TempDir(), chatArgs(t, vendor))
	script.Stdin = strings.NewReader("\uFEFFask\r\n\r\nBerlin\r\nreply now\r\nfail")
	want := `Unverified question:
  What else?

Verdict: the question is not verified: no seal was checked

Unverified text:
  Berlin

Verdict: the text above is not verified: transport (no signature was checked)

Answer:
  reply now

Verdict: not verified: transport (no signature was checked)

Unverified message:
  Failed, as asked.

State: FAILED

`
	if out, err := script.Output(); err != nil || string(out) != want {
		t.Errorf("%v: %s", err, cmp.Diff(want, string(out)))
	}
}
