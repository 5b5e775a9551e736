package sign

import (
	"context"
	"iter"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/internal/view"
)

// Agent is an a2a-go server that signs. As an http.Handler it serves the card,
// the key set, and the card's JSON-RPC and REST interfaces.
type Agent struct {
	*Signer
	requests a2asrv.RequestHandler
	routes   http.Handler
}

// New makes a signing agent of a card and an executor. The options are those of
// a2asrv.NewHandler.
func New(card *a2a.AgentCard, agent a2asrv.AgentExecutor, config Config, options ...a2asrv.RequestHandlerOption) (*Agent, error) {
	signer, err := NewSigner(card, config)
	if err != nil {
		return nil, err
	}
	sealing := &executor{inner: agent, signer: signer, turns: map[a2a.TaskID]*turn{}}
	options = append([]a2asrv.RequestHandlerOption{a2asrv.WithUpdateMaterializer(materializer())}, options...)
	requests := &handler{RequestHandler: a2asrv.NewHandler(sealing, options...), signer: signer}
	return &Agent{Signer: signer, requests: requests, routes: signer.Handler(requests)}, nil
}

// ServeHTTP serves the agent. Mount it at the server's root.
func (a *Agent) ServeHTTP(w http.ResponseWriter, req *http.Request) { a.routes.ServeHTTP(w, req) }

// RequestHandler returns the sealing handler, for another binding or for
// routes of your own. Package trust/sign/grpc serves it over gRPC.
func (a *Agent) RequestHandler() a2asrv.RequestHandler { return a.requests }

// handler hashes each request before an interceptor can alter it, and restores
// each task on its way out of the store.
type handler struct {
	a2asrv.RequestHandler
	signer *Signer
}

func (h *handler) withDigest(req *a2a.SendMessageRequest) (*a2a.SendMessageRequest, error) {
	if _, err := h.signer.site.sealedURL(req.Tenant); err != nil {
		return nil, err
	}
	request, err := RequestDigest(req.Message)
	if err != nil {
		return nil, err
	}
	stamped := *req
	stamped.Metadata = unreserved(req.Metadata)
	stamped.SetMeta(arrivalKey, request)
	return &stamped, nil
}

func (h *handler) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	req, err := h.withDigest(req)
	if err != nil {
		return nil, err
	}
	result, err := h.RequestHandler.SendMessage(ctx, req)
	if task, ok := result.(*a2a.Task); ok {
		result = restore(task)
	}
	return result, err
}

func (h *handler) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	req, err := h.withDigest(req)
	if err != nil {
		return func(yield func(a2a.Event, error) bool) { yield(nil, err) }
	}
	return restoreEach(h.RequestHandler.SendStreamingMessage(ctx, req))
}

func (h *handler) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return restoreEach(h.RequestHandler.SubscribeToTask(ctx, req))
}

func (h *handler) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	task, err := h.RequestHandler.GetTask(ctx, req)
	return restore(task), err
}

func (h *handler) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	task, err := h.RequestHandler.CancelTask(ctx, req)
	return restore(task), err
}

func (h *handler) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	page, err := h.RequestHandler.ListTasks(ctx, req)
	if err != nil || page == nil {
		return page, err
	}
	restored := *page
	restored.Tasks = append([]*a2a.Task{}, view.Each(page.Tasks, restore)...) // never null
	return &restored, nil
}

func restoreEach(events iter.Seq2[a2a.Event, error]) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for event, err := range events {
			if task, ok := event.(*a2a.Task); ok {
				event = restore(task)
			}
			if !yield(event, err) {
				return
			}
		}
	}
}
