package frameworks_test

import (
	"context"
	"regexp"
	"testing"

	"github.com/a2agate/a2agate/client"
)

// When a fasta2a worker fails to cancel a task, fasta2a marks that task as failed. For an unknown
// task that raises too, which ends the worker and closes its queue.
func TestConformanceCrashesFasta2aOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name     string
		flags    []string
		outcome  string
		survives bool
	}{
		{"by default", nil, "SKIP", true},
		{"when asked", []string{"--cancel-unknown"}, "PASS", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			agent := fasta2a.start(t)
			out := a2agate(t, append([]string{"conformance", agent.URL, "--text", "plain"}, c.flags...)...)
			if !regexp.MustCompile(c.outcome + ` +error/cancel-unknown`).MatchString(out.Stdout) {
				t.Errorf("expected the check to %s, found %+v", c.outcome, out)
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			if _, err := client.RunUnverified(ctx, agent.URL, client.Text("plain")); (err == nil) != c.survives {
				t.Errorf("expected the agent's survival to be %v, and the next task gave the error %v", c.survives, err)
			}
		})
	}
}
