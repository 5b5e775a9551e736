package conformance_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/jspeer"
	"github.com/a2agate/a2agate/trust"
)

// behindGateway visits a signing JS agent on each binding, with and without streams.
func behindGateway(t *testing.T, config jspeer.Config, scenario func(*visit, *client.Agent)) {
	t.Parallel()
	entry := startJS(t, config, true)
	for _, binding := range allBindings() {
		for path, options := range map[string][]client.CallOption{
			"stream": nil, "poll": {client.WithoutStreaming()}, "blocking": {client.WithoutStreaming(), client.Blocking()},
		} {
			t.Run(string(binding)+"/"+path, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), playTimeout)
				defer cancel()
				v := &visit{T: t, ctx: ctx, entry: entry, version: a2a.Version, binding: binding}
				scenario(v, v.agent(append(options, client.WithPollInterval(10*time.Millisecond))...))
			})
		}
	}
}

// asked returns the task that err says is waiting with a verified question.
func (v *visit) asked(_ any, err error) *client.Task {
	v.Helper()
	asked, ok := errors.AsType[*client.InputRequired](err)
	if !ok || !asked.Verified {
		v.Fatalf("want a verified question, got %v", err)
	}
	return asked.Task
}

// interview answers two questions. Its seal shows that each message ran once in the
// task, and the listing that there is no other task.
func interview(v *visit, agent *client.Agent) {
	first := client.Text("ask")
	first.ContextID = a2a.NewContextID()
	handle := v.asked(agent.Run(v.ctx, first))
	v.must(handle.Reply(v.ctx, client.Text("ask")))
	v.asked(handle.Wait(v.ctx))
	v.must(handle.Reply(v.ctx, client.Text("no")))
	v.gives(a2a.NewTextPart("no"))(handle.Wait(v.ctx))

	page, err := agent.ListPage(v.ctx, a2a.ListTasksRequest{ContextID: first.ContextID})
	if v.must(err); len(page.Tasks) != 1 {
		v.Errorf("the first message began %d tasks", len(page.Tasks))
	}
}

func TestAKeyedMessageRunsOnceInTheJSSignerWhateverItsGatewayDoes(t *testing.T) {
	for _, fault := range []jspeer.Fault{jspeer.LoseAnswers, jspeer.DoubleRequests} {
		t.Run(string(fault), func(t *testing.T) {
			behindGateway(t, jspeer.Config{Keyed: true, Fault: fault}, func(v *visit, agent *client.Agent) {
				interview(v, agent)
				v.gives(a2a.NewTextPart("reply"))(agent.Run(v.ctx, client.Text("reply")))
			})
		})
	}
}

func TestWithoutKeysATaskIsFoundAfterEachLostAnswer(t *testing.T) {
	behindGateway(t, jspeer.Config{Fault: jspeer.LoseAnswers}, interview)
}

func TestWithoutKeysADoubledReplyIsRefusedAtTheNextQuestion(t *testing.T) {
	behindGateway(t, jspeer.Config{Fault: jspeer.DoubleRequests}, func(v *visit, agent *client.Agent) {
		handle := v.asked(agent.Run(v.ctx, client.Text("ask")))
		v.must(handle.Reply(v.ctx, client.Text("ask")))
		_, err := handle.Wait(v.ctx)
		if checkCode(v.T, trust.BindingMismatch, err); !strings.Contains(err.Error(), "twice") {
			v.Errorf("the refusal doesn't say why: %v", err)
		}
	})
}
