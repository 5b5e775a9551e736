package sign

import (
	"context"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/internal/clone"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
	"github.com/a2agate/a2agate/trust/sign/turns"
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
	record := &ledger.Ledger{Store: config.Turns}
	if record.Store == nil {
		record.Store = turns.NewMemory(turns.DefaultMemoryBytes)
	}
	signer, err := newSigner(card, config, record.Offer())
	if err != nil {
		return nil, err
	}
	record.Now = signer.config.Now
	sealing := &executor{inner: agent, signer: signer, turns: map[a2a.TaskID]*turn{}}
	own := []a2asrv.RequestHandlerOption{a2asrv.WithUpdateMaterializer(materializer()), a2asrv.WithCallInterceptors(interceptor{signer})}
	requests := a2asrv.NewHandler(sealing, append(own, options...)...).(*a2asrv.InterceptedHandler)
	requests.Handler = once{requests.Handler, record}
	return &Agent{Signer: signer, requests: requests, routes: signer.Handler(requests)}, nil
}

// ServeHTTP serves the agent. Mount it at the server's root.
func (a *Agent) ServeHTTP(w http.ResponseWriter, req *http.Request) { a.routes.ServeHTTP(w, req) }

// RequestHandler returns the sealing handler, for another binding or for
// routes of your own. Package trust/sign/grpc serves it over gRPC.
func (a *Agent) RequestHandler() a2asrv.RequestHandler { return a.requests }

// interceptor comes before the user's own. So it hashes each request and takes its key
// before they see it, and restores each task on its way out of the store.
type interceptor struct{ signer *Signer }

func (i interceptor) Before(ctx context.Context, _ *a2asrv.CallContext, req *a2asrv.Request) (context.Context, any, error) {
	send, ok := req.Payload.(*a2a.SendMessageRequest)
	if !ok {
		return ctx, nil, nil
	}
	if _, err := i.signer.site.sealedURL(send.Tenant); err != nil {
		return ctx, nil, err
	}
	request, err := RequestDigest(send.Message)
	if err != nil {
		return ctx, nil, err
	}
	key, message, err := ledger.TakeKey(send.Message)
	if err != nil {
		return ctx, nil, err
	}
	if key != "" {
		ctx = context.WithValue(ctx, turnKey{}, &ledger.Turn{Key: key, Request: request, Task: message.TaskInfo(), Tenant: send.Tenant})
	}
	hashed := *send
	hashed.Message, hashed.Metadata = message, unreserved(send.Metadata)
	hashed.SetMeta(arrivalKey, request)
	req.Payload = &hashed
	return ctx, nil, nil
}

func (i interceptor) After(ctx context.Context, call *a2asrv.CallContext, reply *a2asrv.Response) error {
	serve := func(task *a2a.Task) *a2a.Task {
		return i.signer.withQuestionSealed(ctx, call.Tenant(), withoutOldQuestion(restore(task)))
	}
	switch payload := reply.Payload.(type) {
	case *a2a.Task:
		reply.Payload = serve(payload)
	case *a2a.ListTasksResponse:
		if payload != nil {
			page := *payload
			page.Tasks = append([]*a2a.Task{}, clone.Each(page.Tasks, serve)...) // never null
			reply.Payload = &page
		}
	}
	return nil
}
