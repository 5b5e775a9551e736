package machine_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"reflect"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"pgregory.net/rapid"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "2000")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// sealed returns a task of two parts, "0 " and "1 ", as a real agent sealed it,
// and a way to get that agent's card.
func sealed(t *testing.T) (*a2a.Task, resolver.CardFunc) {
	vendor := agenttest.Start()
	t.Cleanup(vendor.Close)
	result, err := a2aclient.NewJSONRPCTransport(vendor.URL+"/jsonrpc", vendor.HTTPClient()).SendMessage(t.Context(),
		a2aclient.ServiceParams{a2a.SvcParamVersion: {"1.0"}},
		&a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("chunks 2"))})
	if err != nil {
		t.Fatal(err)
	}
	route, err := resolver.Route(vendor.Policy(), vendor.URL)
	if err != nil {
		t.Fatal(err)
	}
	cards := resolver.New(resolver.Config{})
	t.Cleanup(cards.Close)
	return result.(*a2a.Task), func(ctx context.Context, outdated *resolver.Card) (*resolver.Card, error) {
		return cards.Card(ctx, resolver.Lookup{Route: route, Transport: vendor.HTTPClient().Transport}, outdated)
	}
}

// events draws from the honest task's own events, and from near misses.
func events(honest *a2a.Task) *rapid.Generator[a2a.Event] {
	return rapid.Custom(func(t *rapid.T) a2a.Event {
		mostly := func(label string) bool { return rapid.IntRange(0, 5).Draw(t, label) < 5 }
		artifact := *honest.Artifacts[0]
		artifact.Parts = nil
		for _, text := range rapid.SampledFrom([][]string{{"0 ", "1 "}, {"0 "}, {"1 "}, {"0 1 "}, {"forged"}}).Draw(t, "parts") {
			artifact.Parts = append(artifact.Parts, a2a.NewTextPart(text))
		}
		if !mostly("own artifact") {
			artifact.ID = "other"
		}
		info, metadata := honest.TaskInfo(), map[string]any{}
		if !mostly("own task") {
			info.TaskID = "other"
		}
		if mostly("sealed") {
			metadata[profile.SealKey] = honest.Metadata[profile.SealKey]
		}
		status := a2a.TaskStatus{State: rapid.SampledFrom([]a2a.TaskState{
			a2a.TaskStateCompleted, a2a.TaskStateWorking, a2a.TaskStateInputRequired,
			a2a.TaskStateFailed, a2a.TaskStateCanceled, a2a.TaskStateUnspecified,
		}).Draw(t, "state")}
		switch rapid.IntRange(0, 4).Draw(t, "kind") {
		case 0:
			return &a2a.Task{ID: info.TaskID, ContextID: info.ContextID, Status: status, Artifacts: []*a2a.Artifact{&artifact}, Metadata: metadata}
		case 1:
			return &a2a.TaskStatusUpdateEvent{TaskID: info.TaskID, ContextID: info.ContextID, Status: status, Metadata: metadata}
		case 2:
			return &a2a.Message{TaskID: info.TaskID, ContextID: info.ContextID, Parts: artifact.Parts, Metadata: metadata}
		}
		return &a2a.TaskArtifactUpdateEvent{
			TaskID: info.TaskID, ContextID: info.ContextID, Artifact: &artifact, Append: rapid.Bool().Draw(t, "append"),
		}
	})
}

func TestNoSequenceOfEventsCompletesATaskWithoutTheGate(t *testing.T) {
	honest, cards := sealed(t)
	ends := map[task.State]int{}
	rapid.Check(t, func(t *rapid.T) {
		m := machine.NewTask(honest.TaskInfo(), 1<<20)
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			before, judged := m.Snapshot(), false
			var err error
			switch event := events(honest).Draw(t, "event"); rapid.SampledFrom([]string{"apply", "judge", "replace"}).Draw(t, "action") {
			case "judge":
				if judged = m.State() == task.StateUnjudged; !judged {
					break
				}
				if result, refusal := resolver.Judge(t.Context(), cards, m.Claim(), gate.Sent{Joined: true}); refusal != nil {
					m.End(refusal)
				} else {
					m.Complete(result)
				}
			case "replace":
				if whole, ok := event.(*a2a.Task); ok {
					err = m.Replace(whole, false)
				}
			default:
				err = m.Apply(event)
			}
			if err != nil && !errors.Is(err, machine.ErrForeignEvent) {
				t.Fatal(err)
			}
			now := m.Snapshot()
			completed := now.State() == task.StateCompleted
			_, refused := errors.AsType[*trust.Error](now.Err())
			switch {
			case before.State().Terminal() && !reflect.DeepEqual(before, now):
				t.Fatalf("a %v task changed", before.State())
			case completed != (now.Result() != nil):
				t.Fatalf("a %v task has the result %v", now.State(), now.Result())
			case completed && before.State() != task.StateCompleted && !judged:
				t.Fatal("the task completed without the gate")
			case completed && (!reflect.DeepEqual(now.Result().Artifacts(), honest.Artifacts) || now.Result().Message() != nil):
				t.Fatalf("the task completed with %q, which was not sealed", now.Result().Text())
			case (refused || now.State() == task.StateUnjudged) && !reflect.DeepEqual(now.Unverified(), task.Unverified{}):
				t.Fatalf("a %v task shows its content", now.State())
			}
		}
		ends[m.Status().State()]++
	})
	if ends[task.StateCompleted] == 0 || ends[task.StateFailed] == 0 || ends[task.StateUnjudged] == 0 {
		t.Errorf("the sequences reached only %v", ends)
	}
}
