package answers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/wiretest"
)

var commandDir string

func TestMain(m *testing.M) {
	var err error
	commandDir, err = os.MkdirTemp("", "answers")
	must(err)
	defer os.RemoveAll(commandDir)
	m.Run()
}

var buildCommand = sync.OnceValues(func() (string, error) {
	build := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-s", "-o", commandDir, "../../cmd/a2agate")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return filepath.Join(commandDir, "a2agate"), nil
})

// command runs a2agate against the agent, with home as its only folder. Its error holds the standard error.
func command(t *testing.T, a *agent, home string, args ...string) (string, error) {
	t.Helper()
	path, err := buildCommand()
	wiretest.Check(t, err)
	cmd := exec.CommandContext(t.Context(), path, append(args, "-a", a.url, "--verify", "transport")...)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "XDG_STATE_HOME=" + home, "A2ACLI_TIMEOUT=" + patience.String()}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(out), err
}

func playCommand(t *testing.T, a *agent, output string, flags ...string) {
	home := t.TempDir()
	args := append([]string{"send", "-o", output, "--poll-interval", "1ms"}, flags...)
	if a.mode == blocking {
		args = append(args, "--blocking")
	}
	if a.historyLength != nil {
		args = append(args, "--history", strconv.Itoa(*a.historyLength))
	}
	for _, turn := range []*turn{&a.turn, a.then} {
		if turn == nil || t.Failed() {
			return
		}
		out, err := command(t, a, home, slices.Concat(args, partFlags(turn.part()))...)
		switch {
		case err != nil && (!turn.mayFail || strings.Contains(err.Error(), "exit status 5")):
			t.Errorf("%v\n%s", err, out)
		case err != nil:
		case output == "json":
			turn.checkJSON(t, out)
		case a.historyLength != nil:
			turn.checkText(t, historyBlock.ReplaceAllString(out, ""))
		default:
			turn.checkText(t, out)
		}
		if turn.question != "" {
			args = append(args, "--task-id", taskID)
		} else {
			args = append(args, "--context-id", contextID)
		}
	}
}

func partFlags(part *a2a.Part) []string {
	flags := []string{"--text", part.Text()}
	if part.Data() != nil {
		flags = []string{"--data", string(marshal(part.Data()))}
	}
	if part.Metadata != nil {
		flags = append(flags, "--part-metadata", string(marshal(part.Metadata)))
	}
	return flags
}

func (want *turn) state() a2a.TaskState {
	switch {
	case want.question != "":
		return a2a.TaskStateInputRequired
	case want.failure != "":
		return a2a.TaskStateFailed
	}
	return a2a.TaskStateCompleted
}

// checkJSON wants an answer that no artifact holds to be the final message, and artifacts to be as the agent sent them.
func (want *turn) checkJSON(t *testing.T, out string) {
	t.Helper()
	var printed a2a.StreamResponse
	wiretest.Check(t, json.Unmarshal([]byte(out), &printed))
	got, ok := printed.Event.(*a2a.Task)
	if !ok {
		got = &a2a.Task{Status: a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: printed.Event.(*a2a.Message)}}
	}
	if got.Status.State != want.state() {
		t.Fatalf("the state is %s, want %s:\n%s", got.Status.State, want.state(), out)
	}
	var final, artifacts string
	if m := got.Status.Message; m != nil {
		final = want.spoken(m.Parts)
	}
	for _, a := range got.Artifacts {
		artifacts += want.spoken(a.Parts)
	}
	switch {
	case want.state() != a2a.TaskStateCompleted:
		if !strings.Contains(out, want.question+want.failure) && !strings.Contains(final+artifacts, want.question+want.failure) {
			t.Errorf("the task doesn't hold %q:\n%s", want.question+want.failure, out)
		}
	case artifacts == "":
		want.checkAnswer(t, "the final message", final)
	case !strings.Contains(unspaced(artifacts+final), unspaced(want.answer)):
		t.Errorf("the task doesn't hold %q:\n%s", want.answer, out)
	}
}

func unspaced(s string) string { return strings.Join(strings.Fields(s), "") }

// thoughtBlock is a block of text output under a label that calls it a thought, or a tool's call or result.
var thoughtBlock = regexp.MustCompile(`(?mi)^(thought|tool):.*\n(  .*\n|\n)*`)

// historyBlock is a message of the history, which the command shows only to a caller who asks for it.
var historyBlock = regexp.MustCompile(`(?m)^History:.*\n((Text:|Data:|  .*|)\n)*`)

func (want *turn) checkText(t *testing.T, out string) {
	t.Helper()
	state := "State: " + strings.TrimPrefix(want.state().String(), "TASK_STATE_")
	if !strings.Contains(out, state) {
		t.Fatalf("the output lacks %q:\n%s", state, out)
	}
	shown := strings.ReplaceAll(thoughtBlock.ReplaceAllString(out, ""), "\n  ", "\n")
	want.checkHolds(t, "the output", shown, want.answer+want.question+want.failure)
}
