package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/task"
)

func TestJSONMarshalGivesWhatTheCommandPrints(t *testing.T) {
	for name, options := range map[string][]agenttest.Option{
		"signing": nil, "unsigned": {agenttest.Unsigned()}, "lying": {agenttest.Misbehave(agenttest.TamperedArtifact)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("XDG_STATE_HOME", t.TempDir())
			vendor := agenttest.Start(options...)
			defer vendor.Close()
			policy := pki.Must(agenttest.WritePolicy(t.TempDir(), vendor.Entry()))
			newAgent := func() *client.Agent { // that knows as little of the tasks as the command does
				c := pki.Must(client.New(vendor.Policy()))
				t.Cleanup(func() { c.Close() })
				return pki.Must(c.Agent(t.Context(), vendor.URL))
			}
			same := func(value any, args ...string) {
				t.Helper()
				var out bytes.Buffer
				root := newRoot()
				root.SetOut(&out)
				root.SetErr(io.Discard)
				execute(t.Context(), root, append(args, "-a", vendor.URL, "--policy", policy, "-o", "json"))
				lines := strings.Split(strings.TrimSpace(out.String()), "\n")
				var printed, marshaled any
				err := errors.Join(json.Unmarshal([]byte(lines[len(lines)-1]), &printed), json.Unmarshal(pki.Must(json.Marshal(value)), &marshaled))
				if listing, ok := printed.(map[string]any)["tasks"]; ok {
					printed = listing
				}
				if diff := cmp.Diff(printed, marshaled); err != nil || diff != "" || !strings.Contains(out.String(), task.VerdictKey) {
					t.Errorf("%v printed %s, and then: %v\n%s", args, &out, err, diff)
				}
			}
			var ids []a2a.TaskID
			rich := client.Message(a2a.NewTextPart("<b>"), a2a.NewDataPart(map[string]any{"n": 1.5}), a2a.NewRawPart([]byte{0, 255}))
			for _, message := range []*a2a.Message{rich, client.Text("ask"), client.Text("fail")} {
				handle := pki.Must(newAgent().Start(t.Context(), message))
				_, _ = handle.Wait(t.Context()) // the snapshots tell how it ended
				ids = append(ids, handle.ID())
			}
			same(pki.Must(newAgent().ListPage(t.Context(), a2a.ListTasksRequest{})).Tasks, "task", "list")
			for _, id := range ids {
				s := pki.Must(newAgent().Get(t.Context(), id))
				same(s, "task", "get", string(id))
				if state := pki.Must(json.Marshal(s.State())); !bytes.Contains(pki.Must(json.Marshal(s)), append([]byte(`"state":`), state...)) {
					t.Errorf("the state %s isn't the task's", state)
				}
				if done := s.Result(); done != nil {
					same(done, "task", "subscribe", "--stream", string(id))
				}
			}
		})
	}
}
