package proxy_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign"
)

// The first release's "a2agate proxy" wrote the store, and tasks.jsonl is what its upstream then held: tasks
// of one turn and of several, finished and asking. Neither file is ever edited.
func TestEveryTaskInTheFirstReleasesStoreIsReadAnsweredAndVerified(t *testing.T) {
	const dir = "testdata/first-release/"
	r, held := newRig(t, cardV1), taskstore.NewInMemory(nil)
	packed := bytes.NewReader(pki.Must(os.ReadFile(dir + "store.db.gz")))
	wiretest.Check(t, os.WriteFile(r.config.Store, pki.Must(io.ReadAll(pki.Must(gzip.NewReader(packed)))), 0o600))
	var tasks []*a2a.Task
	for line := range bytes.Lines(pki.Must(os.ReadFile(dir + "tasks.jsonl"))) {
		task := new(a2a.Task)
		wiretest.Check(t, json.Unmarshal(line, task))
		pki.Must(held.Create(t.Context(), task))
		tasks = append(tasks, task)
	}
	r.config.Retention = time.Since(*tasks[0].Status.Timestamp).Abs() + time.Hour
	r.answer(a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(wiretest.Echo(nil), a2asrv.WithTaskStore(held))).ServeHTTP)
	r.start(0)

	for _, task := range tasks {
		c := r.dial(jsonrpc)
		c.Sent.TaskID = task.ID
		var requests []string
		for _, said := range task.History {
			if said.Role == a2a.MessageRoleUser {
				c.Sent.Messages, requests = append(c.Sent.Messages, said), append(requests, pki.Must(sign.RequestDigest(said)))
			}
		}
		events := c.Do(wire.GetTask, "")
		if task.Status.State == a2a.TaskStateInputRequired {
			wantListed(t, events[0], profile.QuestionKey, requests...)
			events = c.Do(wire.Send, "yes")
		}
		if got := len(c.Verified(events).Artifacts()); got != len(c.Sent.Messages) {
			t.Errorf("task %s has %d artifacts after %d turns", task.ID, got, len(c.Sent.Messages))
		}
	}
}
