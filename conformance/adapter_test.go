package conformance_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/a2agate/a2agate/client/a2acompat"
	"github.com/a2agate/a2agate/conformance/internal/catalogue"
	"github.com/a2agate/a2agate/internal/pki"
)

// adapterPath makes a2a-go's calls for a script, and tells saw all that they return.
type adapterPath func(ctx context.Context, stock *a2aclient.Client, script *catalogue.Script, saw func(...any))

func adapterPaths() map[string]adapterPath {
	turns := func(script *catalogue.Script) (requests []*a2a.SendMessageRequest) {
		for i, sent := range script.Sent {
			message := *sent
			if i > 0 {
				message.TaskID = catalogue.TaskID
			}
			requests = append(requests, &a2a.SendMessageRequest{Message: &message})
		}
		return requests
	}
	return map[string]adapterPath{
		"send": func(ctx context.Context, stock *a2aclient.Client, script *catalogue.Script, saw func(...any)) {
			for _, r := range turns(script) {
				saw(stock.SendMessage(ctx, r))
			}
		},
		"stream": func(ctx context.Context, stock *a2aclient.Client, script *catalogue.Script, saw func(...any)) {
			for _, r := range turns(script) {
				for event, err := range stock.SendStreamingMessage(ctx, r) {
					saw(event, err)
				}
			}
		},
		"get": func(ctx context.Context, stock *a2aclient.Client, _ *catalogue.Script, saw func(...any)) {
			saw(stock.GetTask(ctx, &a2a.GetTaskRequest{ID: catalogue.TaskID}))
		},
		"list": func(ctx context.Context, stock *a2aclient.Client, _ *catalogue.Script, saw func(...any)) {
			saw(stock.ListTasks(ctx, &a2a.ListTasksRequest{}))
		},
		"subscribe": func(ctx context.Context, stock *a2aclient.Client, _ *catalogue.Script, saw func(...any)) {
			for event, err := range stock.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: catalogue.TaskID}) {
				saw(event, err)
			}
		},
	}
}

func TestTheAdapterShowsAQuestionOnlyIfItIsAccepted(t *testing.T) {
	cases := slices.DeleteFunc(catalogue.All(), func(c catalogue.Case) bool { return !strings.HasPrefix(c.Clause, "question") })
	onStages(t, cases, func(t *testing.T, s *stage, c catalogue.Case, script *catalogue.Script) {
		for name, path := range adapterPaths() {
			t.Run(name, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), playTimeout)
				defer cancel()
				user := &caller{stage: s, play: &play{script: script, site: s.site, binding: a2a.TransportProtocolJSONRPC}}
				s.current.Store(user.play)
				defer user.close()
				if err := user.connect(ctx); err != nil {
					t.Fatal(err)
				}
				var returned caller // apart from the log, which has the code too
				path(ctx, pki.Must(a2acompat.New(user.agent)), script, returned.saw)

				want, got := c.Code, returned.transcript()
				if script.IfJoined != nil && user.play.snapshot().sends == 0 {
					want = *script.IfJoined
				}
				if want == "" && (strings.Contains(got, "TASK_STATE_FAILED") || ending(script) != a2a.TaskStateCompleted &&
					script.Message != nil && !strings.Contains(got, script.Message.Parts[0].Text())) {
					t.Errorf("want what the agent said, got:\n%s", got)
				}
				if all := got + user.transcript(); want != "" && (!strings.Contains(got, string(want)) || strings.Contains(all, catalogue.Marker)) {
					t.Errorf("want %s and no content, got:\n%s", want, all)
				}
			})
		}
	})
}
