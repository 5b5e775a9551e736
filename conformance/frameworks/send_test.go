package frameworks_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var taskLine = regexp.MustCompile(`(?m)^Task: (\S+)$`)

func (s served) throughCommand(t *testing.T) {
	send := func(t *testing.T, args ...string) output {
		return a2agate(t, append([]string{"send", "--agent-card", s.URL, "--verify", "transport", "--fail"}, args...)...)
	}
	for _, request := range slices.Concat(s.answers, s.streams) {
		t.Run(request, func(t *testing.T) { expectShown(t, send(t, request)) })
	}
	for _, request := range s.streams {
		t.Run("cut "+request, func(t *testing.T) {
			expectShown(t, send(t, request, "--svc-param", cutHeader+":"+t.Name()))
			s.expectCut(t)
		})
	}
	if s.reply != nil {
		t.Run("question", func(t *testing.T) {
			out := send(t, "ask")
			id := taskLine.FindStringSubmatch(out.Stdout)
			if id == nil || !strings.Contains(out.Stdout, question) || !strings.Contains(out.Stdout, "State: INPUT_REQUIRED") {
				t.Fatalf("expected a task that asks %q, found %+v", question, out)
			}
			expectShown(t, send(t, append([]string{"--task-id", id[1]}, s.reply.flags...)...))
		})
	}
	t.Run("crash", func(t *testing.T) {
		out := send(t, "crash")
		if out.Exit != 1 || !strings.Contains(out.Stdout, "State: FAILED") || !strings.Contains(out.Stdout, s.reason) {
			t.Errorf("expected a failed task with the reason %q, found %+v", s.reason, out)
		}
	})
}

func expectShown(t *testing.T, out output) {
	t.Helper()
	if out.Exit != 0 || strings.Count(out.Stdout, answer) != 1 || strings.Count(out.Stdout, "ry lea") != 1 {
		t.Errorf("expected %q whole and once, found %+v", answer, out)
	}
	if before, _, shown := strings.Cut(out.Stdout, thought); shown && !strings.HasSuffix(strings.TrimSpace(before), "Thought:") {
		t.Errorf("expected the thought to be labeled, found %+v", out)
	}
}
