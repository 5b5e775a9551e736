package crash

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// edited returns a checkpoint with members replaced by those of a JSON object.
func edited(t *testing.T, c client.Checkpoint, members string) client.Checkpoint {
	t.Helper()
	text, err := json.Marshal(c)
	check(t, err)
	var object map[string]json.RawMessage
	check(t, errors.Join(json.Unmarshal(text, &object), json.Unmarshal([]byte(members), &object)))
	text, err = json.Marshal(object)
	check(t, err)
	return open(t, text)
}

// ran returns the last checkpoint of a task that has been run as far as it goes.
func ran(t *testing.T, entry trust.Entry, text string) (client.Checkpoint, error) {
	t.Helper()
	var s store
	_, err := connect(t, entry, s.option()).Run(t.Context(), client.Text(text))
	return s.last(t), err
}

func TestARefusedTaskStaysRefusedWithNoRequest(t *testing.T) {
	for _, how := range []agenttest.Misbehavior{agenttest.MissingSeal, agenttest.SelfSignedKey, agenttest.ReplayedSeal,
		agenttest.TamperedArtifact} {
		t.Run(string(how), func(t *testing.T) {
			server := start(t, agenttest.Misbehave(how))
			from, err := ran(t, server.Entry(), "echo")
			expect(t, err, how.Code())
			before := aboutTasks(server)

			agent := connect(t, server.Entry())
			resumed, err := agent.Resume(from)
			check(t, err)
			_, err = resumed.Wait(t.Context())
			expect(t, err, how.Code())
			expect(t, resumed.Reply(t.Context(), client.Text("again")), how.Code())
			snapshot, _ := resumed.Cancel(t.Context())
			expect(t, snapshot.Err(), how.Code())
			snapshot, _ = agent.Get(t.Context(), from.TaskID)
			expect(t, snapshot.Err(), how.Code())
			if made := aboutTasks(server) - before; made != 0 {
				t.Errorf("expected no request about the task, found %d", made)
			}
		})
	}
}

func TestNoEditMakesAForgedTaskCompleted(t *testing.T) {
	server := start(t, agenttest.Misbehave(agenttest.TamperedArtifact))
	refused, err := ran(t, server.Entry(), "echo")
	expect(t, err, trust.DigestMismatch)
	for _, edit := range []string{
		`{"ended": {"state": "TASK_STATE_COMPLETED"}}`,
		`{"ended": {}}`,
		`{"ended": null}`,
		`{"ended": null, "assurance": "transport"}`,
		`{"ended": null, "assurance": "card", "requests": null, "joined": true, "firstSent": null}`,
		`{"ended": null, "requests": [{"messageId": "m"}]}`,
		`{"ended": null, "state": "completed", "status": {"state": "TASK_STATE_COMPLETED"}, "artifacts": [{"parts": [{"text": "trust me"}]}]}`,
	} {
		t.Run(edit, func(t *testing.T) {
			resumed := resume(t, server.Entry(), edited(t, refused, edit))
			if done, err := resumed.Wait(t.Context()); done != nil || err == nil || resumed.Snapshot().State() != task.StateFailed {
				t.Errorf("expected a failed task, found it %v, with %q and the error %v", resumed.Snapshot().State(), done.Text(), err)
			}
		})
	}
}

func TestAResumerJudgesAtTheHigherOfItsPolicyAndTheCheckpoint(t *testing.T) {
	entry := start(t).Entry()
	strict, err := ran(t, entry, "echo")
	check(t, err)
	waived, err := ran(t, waiving(entry), "echo")
	check(t, err)
	for name, from := range map[string]client.Checkpoint{"edited down": edited(t, strict, `{"assurance": "transport"}`),
		"begun under a waiver": waived} {
		resumed := resume(t, entry, from)
		done, err := resumed.Wait(t.Context())
		if got := done.Evidence().Assurance; err != nil || got != trust.VerifyArtifacts || resumed.Checkpoint().Assurance != got {
			t.Errorf("%s: expected a verified result, found %q, %v", name, got, err)
		}
	}
	_, err = connect(t, waiving(entry)).Resume(strict)
	expect(t, err, trust.AssuranceTooLow)
}

func TestAResumerThatAsksTooMuchDoesNotSpoilTheCheckpoint(t *testing.T) {
	entry := waiving(start(t).Entry())
	var s store
	_, err := connect(t, entry, s.option()).Run(t.Context(), client.Text("echo"))
	check(t, err)
	resumed, err := connect(t, entry, s.option()).Resume(s.last(t), client.Require(trust.VerifyArtifacts))
	if err == nil {
		_, err = resumed.Wait(t.Context())
	}
	expect(t, err, trust.AssuranceTooLow)
	_, err = resume(t, entry, s.last(t)).Wait(t.Context())
	check(t, err)
}

func TestAResumedResultIsBoundToTheSameRequests(t *testing.T) {
	entry := start(t).Entry()
	mine, err := ran(t, entry, "mine")
	check(t, err)
	other, err := ran(t, entry, "another")
	check(t, err)
	mine.TaskID, mine.ContextID = other.TaskID, other.ContextID
	_, err = resume(t, entry, mine).Wait(t.Context())
	expect(t, err, trust.BindingMismatch)
}

func TestResumeTurnsAwayACheckpointThatIsNotItsOwn(t *testing.T) {
	entry := start(t).Entry()
	from, err := ran(t, entry, "echo")
	check(t, err)
	agent := connect(t, entry)
	for edit, cause := range map[string]string{
		`{"version": 2}`:                         "found version 2",
		`{"version": null}`:                      "found version 0",
		`{"assurance": ""}`:                      "assurance",
		`{"assurance": "none"}`:                  `"none"`,
		`{"agentDigest": "other"}`:               "expected a checkpoint of",
		`{"scope": "scope:acme"}`:                "acme",
		`{"requests": null, "unanswered": true}`: "request",
		`{"ended": {"code": "\u001b[2J"}}`:       "code",
	} {
		if _, err := agent.Resume(edited(t, from, edit)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: expected an error with %q, found %v", edit, cause, err)
		}
	}
}
