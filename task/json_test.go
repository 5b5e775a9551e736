package task_test

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

func TestAStateIsWrittenByNameAndReadByNameOrNumber(t *testing.T) {
	for state := range task.StateRejected + 1 {
		written, want := pki.Must(json.Marshal(state)), state
		if state == task.StateUnjudged {
			want = task.StateUnknown
		}
		named, numbered := task.State(-1), task.State(-1)
		err := errors.Join(json.Unmarshal(written, &named), json.Unmarshal([]byte(strconv.Itoa(int(state))), &numbered))
		if err != nil || !strings.HasPrefix(string(written), `"TASK_STATE_`) || named != want || numbered != state {
			t.Errorf("%v is written as %s, and read as %d and %d: %v", state, written, named, numbered, err)
		}
	}
	for _, text := range []string{`"done"`, `10`, `[]`} {
		if json.Unmarshal([]byte(text), new(task.State)) == nil {
			t.Errorf("%s was read as a state", text)
		}
	}
}

func TestNoJSONBecomesAResult(t *testing.T) {
	written := pki.Must(json.Marshal(pki.Must(agenttest.Result(client.Text("sealed")))))
	var done task.Completed
	var verified task.Verified
	var snapshot task.Snapshot
	for _, into := range []any{&done, &verified, &snapshot} {
		_ = json.Unmarshal(written, into) // whatever it says, nothing may be stored
	}
	if _, err := done.Verified(); err == nil || done.Text()+verified.Text() != "" || snapshot.Result() != nil {
		t.Errorf("%s became a result", written)
	}
	if empty := string(pki.Must(json.Marshal(&done))); empty != "null" || !strings.Contains(string(written), `"assurance":"artifacts"`) {
		t.Errorf("a result is %s, and none is %s", written, empty)
	}
}

func TestAResultWhoseFileWasChangedHasNoJSON(t *testing.T) {
	done := pki.Must(agenttest.Result(client.Message(a2a.NewRawPart([]byte("sealed")))))
	done.Parts()[0].Raw()[0] = 'S'
	if written, err := json.Marshal(done); !errors.Is(err, trust.DigestMismatch) {
		t.Errorf("got %s, %v", written, err)
	}
}

func BenchmarkMarshalAResult(b *testing.B) {
	for _, size := range []int{1 << 10, 8 << 20} {
		done := pki.Must(agenttest.Result(client.Text(strings.Repeat("x", size))))
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			for b.Loop() {
				pki.Must(json.Marshal(done))
			}
		})
	}
}

func TestAValueHasTheSameJSONAsItsPointer(t *testing.T) {
	done := pki.Must(agenttest.Result(client.Text("sealed")))
	want := string(pki.Must(json.Marshal(done)))
	for _, value := range []any{*done, *pki.Must(done.Verified()), pki.Must(done.Verified())} {
		if got := string(pki.Must(json.Marshal(value))); got != want {
			t.Errorf("a %T is %s, want %s", value, got, want)
		}
	}
	if got := string(pki.Must(json.Marshal((*task.Completed)(nil)))); got != "null" {
		t.Errorf("no result is %s", got)
	}
}
