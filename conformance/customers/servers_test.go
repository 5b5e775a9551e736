package customers_test

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	a2a03 "github.com/a2aproject/a2a-go/a2a"
	a2asrv03 "github.com/a2aproject/a2a-go/a2asrv"
	"github.com/a2aproject/a2a-go/a2asrv/eventqueue"
	push03 "github.com/a2aproject/a2a-go/a2asrv/push"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/push"

	"github.com/a2agate/a2agate/conformance/wiretest"
)

const (
	authorization = "Bearer customer"
	// anyOrigin stands for a server's own, in the cards that it is given before it listens.
	anyOrigin = "http://origin.invalid"
	tokenURL  = "https://login.invalid/token"

	jsonRPC = a2a.TransportProtocolJSONRPC
	rest    = a2a.TransportProtocolHTTPJSON
)

// server is an agent on an official SDK. Its URL is empty if that isn't installed.
type server struct {
	name, url string
	versions  []a2a.ProtocolVersion
	bindings  []a2a.TransportProtocol
	// base64Twice is for the proxy.
	base64Twice bool
	// subscribesSilently says that a subscription doesn't open with the task, so that no caller can tell when it is open.
	subscribesSilently bool
}

var (
	current      = []a2a.ProtocolVersion{a2a.Version}
	old          = []a2a.ProtocolVersion{a2av0.Version}
	bothVersions = slices.Concat(current, old)
	bothBindings = []a2a.TransportProtocol{jsonRPC, rest}
)

func startServers(t *testing.T) (servers []server) {
	add := func(name string, versions []a2a.ProtocolVersion, bindings []a2a.TransportProtocol, start func(*testing.T, server) string) {
		s := server{name: name, versions: versions, bindings: bindings, subscribesSilently: name == "a2a-go 0.3"}
		if s.url = start(t, s); s.url != "" {
			servers = append(servers, s)
		}
	}
	add("a2a-go 2", current, bothBindings, serveGo)
	add("a2a-go 2 with 0.3", bothVersions, bothBindings, serveGo)
	add("a2a-go 0.3", old, bothBindings[:1], serveGo03)
	add("JS 1", current, bothBindings, serveJS)
	add("JS 1 with 0.3", bothVersions, bothBindings, serveJS)
	add("JS 0.3", old, bothBindings, serveJS)
	return servers
}

// cards returns the public card and the extended one. Nothing contacts the other hosts that they name.
func (s server) cards(origin string) (public, extended *a2a.AgentCard) {
	public = &a2a.AgentCard{
		Name: "Écho", Description: "Echoes, streams, asks and holds.", Version: "1.0.0",
		Provider:          &a2a.AgentProvider{Org: "Vendor", URL: origin},
		DocumentationURL:  "https://docs.invalid/echo",
		Capabilities:      a2a.AgentCapabilities{Streaming: true, PushNotifications: true, ExtendedAgentCard: true},
		DefaultInputModes: []string{"text/plain"}, DefaultOutputModes: []string{"text/plain"},
		SecuritySchemes: a2a.NamedSecuritySchemes{
			"bearer": a2a.HTTPAuthSecurityScheme{Scheme: "Bearer", BearerFormat: "JWT"},
			"key":    a2a.APIKeySecurityScheme{Location: a2a.APIKeySecuritySchemeLocationHeader, Name: "X-Key"},
			"oauth": a2a.OAuth2SecurityScheme{
				Flows: a2a.ClientCredentialsOAuthFlow{TokenURL: tokenURL, Scopes: map[string]string{"echo": "Echo"}},
			},
		},
		SecurityRequirements: a2a.SecurityRequirementsOptions{{"bearer": {}}, {"oauth": {"echo"}}},
		Skills: []a2a.AgentSkill{{
			ID: "echo", Name: "Echo", Description: "Returns what it is sent.", Tags: []string{"test"},
			SecurityRequirements: a2a.SecurityRequirementsOptions{{"oauth": {"echo"}}},
		}},
	}
	for _, version := range s.versions {
		for _, binding := range s.bindings {
			path := map[a2a.TransportProtocol]string{jsonRPC: "/a2a/rpc", rest: "/a2a/http"}[binding]
			if version == a2av0.Version && strings.HasPrefix(s.name, "a2a-go 2") { // which has a handler for each version
				path = "/old" + path
			}
			at := &a2a.AgentInterface{URL: origin + path, ProtocolBinding: binding, ProtocolVersion: version}
			public.SupportedInterfaces = append(public.SupportedInterfaces, at)
		}
	}
	extended = new(*public)
	extended.Description = "For customers only."
	return public, extended
}

// writtenCards returns the cards as JSON, in the server's newest version.
func (s server) writtenCards() (written []string) {
	public, extended := s.cards(anyOrigin)
	for _, card := range []*a2a.AgentCard{public, extended} {
		if s.versions[0] == a2a.Version {
			written = append(written, string(encode(card)))
		} else {
			written = append(written, string(encode(oldCard(card))))
		}
	}
	return written
}

// oldCard adds the security members, which a2a-go's conversion leaves out.
func oldCard(card *a2a.AgentCard) *a2a03.AgentCard {
	old := a2av0.FromV1AgentCard(card)
	flow := &a2a03.ClientCredentialsOAuthFlow{TokenURL: tokenURL, Scopes: map[string]string{"echo": "Echo"}}
	old.SecuritySchemes = a2a03.NamedSecuritySchemes{
		"bearer": a2a03.HTTPAuthSecurityScheme{Scheme: "Bearer", BearerFormat: "JWT"},
		"key":    a2a03.APIKeySecurityScheme{In: a2a03.APIKeySecuritySchemeInHeader, Name: "X-Key"},
		"oauth":  a2a03.OAuth2SecurityScheme{Flows: a2a03.OAuthFlows{ClientCredentials: flow}},
	}
	old.Security = []a2a03.SecurityRequirements{{"bearer": {}}, {"oauth": {"echo"}}}
	old.Skills[0].Security = old.Security[1:]
	return old
}

func serveJS(t *testing.T, s server) string {
	settings := map[string]any{"cards": s.writtenCards(), "origin": anyOrigin, "authorization": authorization}
	if s.versions[0] == a2a.Version {
		return startNode(t, jsSDK, "server.js", settings)
	}
	return startNode(t, jsSDK03, "server03.js", settings)
}

func authenticated(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") == authorization {
			next.ServeHTTP(w, req)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "Who is calling?", http.StatusUnauthorized)
	}
}

func serveGo(t *testing.T, s server) string {
	mux := http.NewServeMux()
	url := wiretest.Serve(t, mux)
	public, extended := s.cards(url)
	sender := push.NewHTTPPushSender(&push.HTTPSenderConfig{AllowPrivateNetworks: true})
	handler := a2asrv.NewHandler(a2asrv.AgentExecutorFunc(new(executor).execute), append(wiretest.Options(),
		a2asrv.WithExtendedAgentCard(extended), a2asrv.WithPushNotifications(push.NewInMemoryStore(), sender))...)
	mux.Handle("/a2a/rpc", authenticated(a2asrv.NewJSONRPCHandler(handler)))
	mux.Handle("/a2a/http/", authenticated(http.StripPrefix("/a2a/http", a2asrv.NewRESTHandler(handler))))
	if len(s.versions) == 1 {
		mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(public))
		return url
	}
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewAgentCardHandler(a2av0.NewStaticAgentCardProducer(public)))
	mux.Handle("/old/a2a/rpc", authenticated(a2av0.NewJSONRPCHandler(handler)))
	mux.Handle("/old/a2a/http/", authenticated(http.StripPrefix("/old/a2a/http", a2av0.NewRESTHandler(handler))))
	return url
}

func serveGo03(t *testing.T, s server) string {
	mux := http.NewServeMux()
	url := wiretest.Serve(t, mux)
	public, extended := s.cards(url)
	handler := a2asrv03.NewHandler(executor03{new(executor)}, a2asrv03.WithLogger(slog.New(slog.DiscardHandler)),
		a2asrv03.WithExtendedAgentCard(oldCard(extended)),
		a2asrv03.WithPushNotifications(push03.NewInMemoryStore(), push03.NewHTTPPushSender(nil)))
	mux.Handle("/a2a/rpc", authenticated(a2asrv03.NewJSONRPCHandler(handler)))
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv03.NewStaticAgentCardHandler(oldCard(public)))
	return url
}

// executor does what the package's documentation says.
type executor struct {
	holds sync.Map // a channel for each task's id
}

func (e *executor) execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		says := func(text string) *a2a.Message { return a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text)) }
		word, argument, _ := strings.Cut(call.Message.Parts[0].Text(), " ")
		switch word {
		case "crash":
			yield(nil, errors.New("crashed, as asked"))
			return
		case "reply":
			yield(says("At once."), nil)
			return
		}
		released, task := make(chan struct{}), a2a.NewSubmittedTask(call, call.Message)
		e.holds.Store(string(call.TaskID), released)
		if task.Status.State = a2a.TaskStateWorking; call.StoredTask == nil && !yield(task, nil) {
			return
		}
		chunks := []a2a.ContentParts{call.Message.Parts}
		switch word {
		case "ask":
			yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateInputRequired, says("What else?")), nil)
			return
		case "fail":
			yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateFailed, says("Failed, as asked.")), nil)
			return
		case "release":
			if held, ok := e.holds.LoadAndDelete(argument); ok {
				close(held.(chan struct{}))
			}
		case "hold":
			select {
			case <-released:
			case <-ctx.Done():
				return
			}
		case "chunks":
			chunks = []a2a.ContentParts{{a2a.NewTextPart("one ")}, {a2a.NewTextPart("two ")}, {a2a.NewTextPart("three")}}
		}
		for i, parts := range chunks {
			chunk := a2a.NewArtifactUpdateEvent(call, "answer", parts...)
			if chunk.Append = i > 0; !yield(chunk, nil) {
				return
			}
		}
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
	}
}

// executor03 runs an executor in a2a-go 0.3.
type executor03 struct{ *executor }

func (e executor03) Execute(ctx context.Context, request *a2asrv03.RequestContext, queue eventqueue.Queue) (err error) {
	call := &a2asrv.ExecutorContext{TaskID: a2a.TaskID(request.TaskID), ContextID: request.ContextID}
	if call.Message, err = a2av0.ToV1Message(request.Message); err != nil {
		return err
	}
	if request.StoredTask != nil {
		call.StoredTask = new(a2a.Task)
	}
	for event, err := range e.execute(ctx, call) {
		if err == nil {
			err = publish03(ctx, queue, event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (executor03) Cancel(ctx context.Context, request *a2asrv03.RequestContext, queue eventqueue.Queue) error {
	task := a2a.TaskInfo{TaskID: a2a.TaskID(request.TaskID), ContextID: request.ContextID}
	return publish03(ctx, queue, a2a.NewStatusUpdateEvent(task, a2a.TaskStateCanceled, nil))
}

func publish03(ctx context.Context, queue eventqueue.Queue, event a2a.Event) error {
	converted, err := a2av0.FromV1Event(event)
	if err != nil {
		return err
	}
	return queue.Write(ctx, converted)
}
