package sign

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// once runs a keyed message once. It lies inside every interceptor, so a repeat is
// authenticated like any call, and a call that they turn away leaves no record.
type once struct {
	a2asrv.RequestHandler
	ledger *ledger.Ledger
}

// turnKey holds a keyed message's *ledger.Turn in its call's context.
type turnKey struct{}

func (o once) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	run := func(ctx context.Context, req *a2a.SendMessageRequest) ledger.Events {
		return func(yield func(a2a.Event, error) bool) { yield(o.RequestHandler.SendMessage(ctx, req)) }
	}
	for event, err := range o.send(ctx, req, run, nil) {
		result, _ := event.(a2a.SendMessageResult)
		return result, err
	}
	return nil, a2a.ErrInternalError
}

func (o once) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return o.send(ctx, req, o.RequestHandler.SendStreamingMessage, func(id a2a.TaskID) ledger.Events {
		return o.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{Tenant: req.Tenant, ID: id})
	})
}

func (o once) send(
	ctx context.Context, req *a2a.SendMessageRequest,
	run func(context.Context, *a2a.SendMessageRequest) ledger.Events, subscribe func(a2a.TaskID) ledger.Events,
) ledger.Events {
	turn, _ := ctx.Value(turnKey{}).(*ledger.Turn)
	if turn == nil {
		return run(ctx, req)
	}
	if call, ok := a2asrv.CallContextFrom(ctx); ok && call.User != nil {
		turn.Caller = call.User.Name
	}
	return o.ledger.Send(ctx, turn, ledger.Agent{
		Run: func(yield func(a2a.Event, error) bool) {
			// The executor inherits this context, and mustn't lend its key to a message of its own.
			detached, cancel := context.WithCancel(context.WithValue(context.WithoutCancel(ctx), turnKey{}, nil))
			defer cancel()
			var stop func() bool
			for event, err := range run(detached, req) {
				if stop == nil { // the answer has come, so the rest ends with its caller
					stop = context.AfterFunc(ctx, cancel)
					defer stop()
				}
				if !yield(event, err) {
					return
				}
			}
		},
		TurnedAway: turnedAway,
		Read: func(id a2a.TaskID) (*a2a.Task, error) {
			get := &a2a.GetTaskRequest{Tenant: req.Tenant, ID: id}
			if req.Config != nil {
				get.HistoryLength = req.Config.HistoryLength
			}
			return o.GetTask(ctx, get)
		},
		Subscribe: subscribe,
	})
}

// turnedAway reports whether a send's error names what was wrong with the call, which
// clients take to mean that nothing ran, or is a2a-go's for one that it never started.
func turnedAway(err error) bool {
	return ledger.NeverStarted(err.Error()) || slices.ContainsFunc([]error{
		a2a.ErrUnauthenticated, a2a.ErrUnauthorized, a2a.ErrInvalidRequest, a2a.ErrInvalidParams, a2a.ErrTaskNotFound,
		a2a.ErrUnsupportedOperation, a2a.ErrUnsupportedContentType, a2a.ErrPushNotificationNotSupported,
		a2a.ErrExtensionSupportRequired,
	}, func(kind error) bool { return errors.Is(err, kind) }) && !errors.Is(err, a2a.ErrInvalidAgentResponse)
}
