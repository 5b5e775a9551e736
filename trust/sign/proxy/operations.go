package proxy

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// operations is the proxy as an a2asrv.RequestHandler.
type operations struct{ *Proxy }

var errNoPush = fmt.Errorf("%w: the agent's notifications would go round its signing proxy, so stream or poll",
	a2a.ErrPushNotificationNotSupported)

func (o operations) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (result a2a.SendMessageResult, _ error) {
	err := o.send(ctx, wire.Send, req, func(ctx context.Context, r *response, events ledger.Events) error {
		for event, err := range events { // there is one
			if err != nil {
				return err
			}
			if _, ok := event.(a2a.SendMessageResult); !ok {
				return fmt.Errorf("%w: expected a task or a message, found an update of task %.80q", a2a.ErrInvalidAgentResponse, r.task.TaskID)
			}
			served, err := r.pass(ctx, event)
			if err != nil {
				return err
			}
			result = served[0].(a2a.SendMessageResult)
		}
		return nil
	})
	return result, err
}

func (o operations) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		err := o.send(ctx, wire.SendStreaming, req, func(ctx context.Context, r *response, events ledger.Events) error {
			r.stream(ctx, events, yield)
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// send checks a message, forwards it unless it is a repeat, and gives serve the upstream's answer.
func (o operations) send(
	ctx context.Context, op wire.Op, req *a2a.SendMessageRequest, serve func(context.Context, *response, ledger.Events) error,
) error {
	request, err := sign.RequestDigest(req.Message)
	if err != nil {
		return err
	}
	turn := &ledger.Turn{Request: request, Task: req.Message.TaskInfo(), Tenant: req.Tenant}
	if turn.Key, req.Message, err = ledger.TakeKey(req.Message); err != nil {
		return err
	}
	if err := exact(callOf(ctx), req); err != nil {
		return fmt.Errorf("%w: %w", a2a.ErrInvalidParams, err)
	}
	config := cmp.Or(req.Config, new(a2a.SendMessageConfig))
	if config.PushConfig != nil {
		return errNoPush
	}
	r, err := o.newResponse(req.Tenant, req.Message.TaskInfo())
	if err != nil {
		return err
	}
	caller := ctx
	return o.run(caller, func(ctx context.Context, endWithCaller func()) error {
		attended, leave := context.WithCancel(ctx)
		defer leave()
		defer context.AfterFunc(caller, leave)()
		agent := o.reader(attended, op, config.HistoryLength)
		// This goes on if the caller leaves: only the answer names the task to record.
		agent.Run = o.upstream.events(ctx, &wire.Request{
			Op: op, Message: req.Message, Metadata: req.Metadata,
			OutputModes: config.AcceptedOutputModes, ReturnImmediately: config.ReturnImmediately, HistoryLength: config.HistoryLength,
		})
		if r.cutsHistory = config.HistoryLength != nil; op == wire.SendStreaming {
			agent.Run = wholeReply(agent.Run, o.config.MaxBytes)
		}
		return serve(ctx, r, func(yield func(a2a.Event, error) bool) {
			answered := false
			for event, err := range o.ledger.Send(attended, turn, agent) {
				if err == nil && !answered {
					endWithCaller()
					answered, err = true, r.identify(event, turn)
				}
				if !yield(event, err) {
					return
				}
			}
		})
	})
}

// reader is the upstream as the ledger asks it about a send, with the caller's own credentials.
func (o operations) reader(ctx context.Context, op wire.Op, historyLength *int) ledger.Agent {
	agent := ledger.Agent{
		TurnedAway:   turnedAway,
		Authenticate: func() error { return o.upstream.authenticate(ctx) },
		Read: func(id a2a.TaskID) (*a2a.Task, error) {
			return o.upstream.task(ctx, &wire.Request{Op: wire.GetTask, TaskID: id, HistoryLength: historyLength})
		},
	}
	if op == wire.SendStreaming {
		agent.Subscribe = func(id a2a.TaskID) ledger.Events { return o.upstream.subscribe(ctx, id) }
	}
	return agent
}

// exact refuses a send with an integer that a2a-go's decoder has rounded. The
// upstream would otherwise act on another number than its caller wrote.
func exact(c *call, req *a2a.SendMessageRequest) error {
	defer func() { c.body = bytes.Buffer{} }()
	numbers := req.Metadata != nil || req.Message.Metadata != nil
	for _, part := range req.Message.Parts {
		numbers = numbers || part.Data() != nil || part.Metadata != nil
	}
	if !numbers {
		return nil
	}
	reader := jsonval.NewReader(c.body.Bytes(), false, maxDepth)
	body := reader.Object()
	if err := reader.Close(); err != nil {
		return err
	}
	delete(body, "id") // JSON-RPC's, which isn't forwarded
	return jsonval.Exact(body, "request")
}

// read runs an operation that starts no work, and so ends with its caller.
func read[T any](ctx context.Context, p *Proxy, operation func(context.Context) (T, error)) (result T, _ error) {
	err := p.run(ctx, func(ctx context.Context, endWithCaller func()) (err error) {
		endWithCaller()
		result, err = operation(ctx)
		return err
	})
	return result, err
}

func (o operations) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		r, err := o.newResponse("", a2a.TaskInfo{TaskID: req.ID})
		if err == nil {
			err = o.run(ctx, func(ctx context.Context, endWithCaller func()) error {
				endWithCaller()
				r.stream(ctx, o.upstream.subscribe(ctx, req.ID), yield)
				return nil
			})
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (o operations) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	return o.task(ctx, &wire.Request{Op: wire.GetTask, TaskID: req.ID, HistoryLength: req.HistoryLength})
}

func (o operations) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return o.task(ctx, &wire.Request{Op: wire.CancelTask, TaskID: req.ID, Metadata: req.Metadata})
}

func (o operations) task(ctx context.Context, req *wire.Request) (*a2a.Task, error) {
	if req.TaskID == "" {
		return nil, fmt.Errorf("%w: expected a task's id", a2a.ErrInvalidParams)
	}
	return read(ctx, o.Proxy, func(ctx context.Context) (*a2a.Task, error) {
		task, err := o.upstream.task(ctx, req)
		if err != nil {
			return nil, err
		}
		return o.sealWhole(ctx, task, req.HistoryLength)
	})
}

func (o operations) sealWhole(ctx context.Context, task *a2a.Task, historyLength *int) (*a2a.Task, error) {
	r, err := o.newResponse("", task.TaskInfo())
	if err != nil {
		return nil, err
	}
	r.cutsHistory = historyLength != nil
	served, err := r.pass(ctx, task)
	if err != nil {
		return nil, err
	}
	return served[0].(*a2a.Task), nil
}

func (o operations) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return read(ctx, o.Proxy, func(ctx context.Context) (*a2a.ListTasksResponse, error) {
		list := &wire.Request{Op: wire.ListTasks, List: req, PageToken: req.PageToken, HistoryLength: req.HistoryLength}
		reply, err := o.upstream.call(ctx, list)
		if err != nil {
			return nil, err
		}
		tasks := make([]*a2a.Task, len(reply.Tasks))
		for i, task := range reply.Tasks {
			tasks[i] = o.listed(ctx, task, req)
		}
		return &a2a.ListTasksResponse{
			Tasks: tasks, NextPageToken: reply.NextPageToken, PageSize: reply.PageSize, TotalSize: reply.TotalSize,
		}, nil
	})
}

// listed seals a task in a listing only with all of its content. One that can't
// be sealed is listed without any, and a get of it says why.
func (o operations) listed(ctx context.Context, task *a2a.Task, req *a2a.ListTasksRequest) *a2a.Task {
	if req.IncludeArtifacts || ledger.IsQuestion(task.Status) { // whose seal covers no artifact
		whole, err := task, error(nil)
		// An upstream may have ignored includeArtifacts.
		if task.Status.State == a2a.TaskStateCompleted && len(task.Artifacts) == 0 {
			whole, err = o.upstream.task(ctx, &wire.Request{Op: wire.GetTask, TaskID: task.ID, HistoryLength: req.HistoryLength})
		}
		if err == nil {
			if sealed, err := o.sealWhole(ctx, whole, req.HistoryLength); err == nil {
				return sealed
			}
		}
	}
	bare := *task
	bare.Artifacts = nil
	if r, err := o.newResponse("", task.TaskInfo()); err == nil {
		if served, err := r.sealer.Next(&bare); err == nil { // without requests, this only cleans it
			return served[0].(*a2a.Task)
		}
	}
	status := a2a.TaskStatus{State: task.Status.State, Timestamp: task.Status.Timestamp}
	return &a2a.Task{ID: task.ID, ContextID: task.ContextID, Status: status}
}

func (o operations) GetExtendedAgentCard(ctx context.Context, _ *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return read(ctx, o.Proxy, func(ctx context.Context) (*a2a.AgentCard, error) {
		reply, err := o.upstream.call(ctx, &wire.Request{Op: wire.GetExtendedCard})
		if err != nil {
			return nil, err
		}
		card, err := readCard(reply.Card)
		if err != nil {
			return nil, err
		}
		return o.signer.Describe(o.advertise(card)), nil
	})
}

func (operations) GetTaskPushConfig(context.Context, *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return nil, errNoPush
}

func (operations) ListTaskPushConfigs(context.Context, *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return nil, errNoPush
}

func (operations) CreateTaskPushConfig(context.Context, *a2a.PushConfig) (*a2a.PushConfig, error) {
	return nil, errNoPush
}

func (operations) DeleteTaskPushConfig(context.Context, *a2a.DeleteTaskPushConfigRequest) error {
	return errNoPush
}
