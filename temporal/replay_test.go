package temporal_test

import (
	"compress/gzip"
	"os"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdk "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/temporal"
	"github.com/a2agate/a2agate/temporal/internal/devserver"
)

// recorded is the workflow whose history is in testdata, so it must not change. Its
// second task's input is one that Temporal takes, and that is refused today.
func recorded(ctx workflow.Context) error {
	t, err := temporal.Start(ctx, temporal.Request{Message: client.Text("ask"), Receipt: true})
	if err == nil {
		t, err = temporal.Await(ctx, t)
	}
	if err == nil {
		t, err = temporal.Answer(ctx, t, client.Text("re "+t.Question.Text))
	}
	if err == nil {
		_, err = temporal.Await(ctx, t)
	}
	if err == nil {
		padding := a2a.NewTextPart(strings.Repeat("x", 2_060_000))
		t, err = temporal.Start(ctx, temporal.Request{Message: client.Message(a2a.NewTextPart("hold"), padding)})
	}
	if err == nil {
		_, err = temporal.Cancel(ctx, t)
	}
	return err
}

func TestAHistoryOfTheFirstReleaseReplays(t *testing.T) {
	t.Parallel()
	file, err := os.Open("testdata/first-release.json.gz")
	check(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	check(t, err)
	history, err := sdk.HistoryFromJSON(text, sdk.HistoryJSONOptions{})
	check(t, err)
	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
	check(t, err)
	replayer.RegisterWorkflowWithOptions(recorded, workflow.RegisterOptions{Name: "custom"})
	check(t, replayer.ReplayWorkflowHistory(devserver.Quiet(), history))
}
