package agenttest

import (
	"context"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/task"
)

// Result returns a result whose one artifact has the parts of answer, for testing code
// that takes one. An agent on a [Network] of its own seals it, and the real gate judges it.
// So with [Misbehave] the error is a real refusal, and with [Unsigned] the result isn't verified.
func Result(answer *a2a.Message, options ...Option) (*task.Completed, error) {
	answering := a2asrv.AgentExecutorFunc(func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			artifact := a2a.NewArtifactUpdateEvent(call, "answer", call.Message.Parts...)
			artifact.Append = false
			_ = yield(a2a.NewSubmittedTask(call, call.Message), nil) && yield(artifact, nil) &&
				yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
		}
	})
	var network Network
	vendor := network.Start(append([]Option{Executor(answering)}, options...)...)
	defer vendor.Close()
	c, err := client.New(vendor.Policy(), client.WithTransport(network.Transport()), client.WithClock(vendor.config.now), grpc.Option())
	if err != nil {
		return nil, err
	}
	defer c.Close()
	agent, err := c.Agent(context.Background(), vendor.URL)
	if err != nil {
		return nil, err
	}
	return agent.Run(context.Background(), answer)
}
