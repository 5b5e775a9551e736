package customers_test

import (
	"context"
	"iter"
	"net/http"
	"sync"
	"testing"

	a2a03 "github.com/a2aproject/a2a-go/a2a"
	client03 "github.com/a2aproject/a2a-go/a2aclient"
	agentcard03 "github.com/a2aproject/a2a-go/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
)

// call is one operation for a client to run. Its params are in the client's own version.
type call struct {
	Agent         string                `json:"agent"`
	Binding       a2a.TransportProtocol `json:"binding"`
	Authorization string                `json:"authorization"`
	Op            string                `json:"op"`
	Params        any                   `json:"params"`
}

// RoundTrip adds the call's credentials.
func (c call) RoundTrip(req *http.Request) (*http.Response, error) {
	if req = req.Clone(req.Context()); c.Authorization != "" {
		req.Header.Set("Authorization", c.Authorization)
	}
	return http.DefaultTransport.RoundTrip(req)
}

// driver has a client run a call, and gives each of its results. The first call is "card", which the client then keeps.
type driver func(ctx context.Context, c call, each func(result any)) error

// customer is an official client. Its driver is nil if it isn't installed.
type customer struct {
	name     string
	versions []a2a.ProtocolVersion
	bindings []a2a.TransportProtocol
	run      driver
	// lacks are the operations that it doesn't have.
	lacks []string
}

func startCustomers(t *testing.T) []customer {
	js := func(compatible bool) driver {
		return remote(startNode(t, jsSDK, "client.js", map[string]any{"compatible": compatible}))
	}
	return []customer{
		{"a2a-go 2", current, bothBindings, new(goClient).run, []string{"delegate", "verifyExtended"}},
		{"a2a-go 2 with 0.3", bothVersions, bothBindings, (&goClient{compatible: true}).run, []string{"delegate", "verifyExtended"}},
		{"a2a-go 0.3", old, bothBindings[:1], new(goClient03).run, []string{"delegate", "list"}},
		{"JS 1", current, bothBindings, js(false), []string{"delegate"}},
		{"JS 1 with 0.3", bothVersions, bothBindings, js(true), []string{"delegate"}},
		{"JS 0.3 and ADK", old, bothBindings, remote(startNode(t, jsSDK03, "client03.js", nil)), []string{"list"}},
	}
}

// cardAt are the params of "card" and "verify".
type cardAt struct {
	Path string `json:"path"`
}

type goClient struct {
	compatible bool
	cards      sync.Map
}

func (g *goClient) run(ctx context.Context, c call, each func(any)) error {
	web, resolver := &http.Client{Transport: c}, agentcard.NewResolver(http.DefaultClient)
	options := []a2aclient.FactoryOption{a2aclient.WithDefaultsDisabled(), a2aclient.WithJSONRPCTransport(web)}
	compatible := a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: web})
	if c.Binding == rest {
		options[1], compatible = a2aclient.WithRESTTransport(web), a2av0.WithRESTTransport(a2av0.RESTTransportConfig{Client: web})
	}
	if g.compatible {
		options, resolver.CardParser = append(options, compatible), a2av0.NewAgentCardParser()
	}
	switch c.Op {
	case "verify":
		keys := a2acrypto.NewJWKSKeyResolver(http.DefaultClient, []string{c.Agent + "/.well-known/jwks.json"})
		resolver.Verifier = a2acrypto.NewVerifier(a2acrypto.VerifierConfig{KeyResolver: keys})
		return one(each)(resolver.Resolve(ctx, c.Agent, agentcard.WithPath(c.Params.(cardAt).Path)))
	case "card":
		card, err := resolver.Resolve(ctx, c.Agent)
		if err != nil {
			return err
		}
		g.cards.Store(c.Agent, card)
	}
	card, _ := g.cards.Load(c.Agent)
	client, err := a2aclient.NewFromCard(ctx, card.(*a2a.AgentCard), options...)
	if err != nil {
		return err
	}
	switch params := c.Params.(type) {
	case *a2a.SendMessageRequest:
		if c.Op == "stream" {
			return all(each, client.SendStreamingMessage(ctx, params))
		}
		return one(each)(client.SendMessage(ctx, params))
	case *a2a.GetTaskRequest:
		return one(each)(client.GetTask(ctx, params))
	case *a2a.CancelTaskRequest:
		return one(each)(client.CancelTask(ctx, params))
	case *a2a.SubscribeToTaskRequest:
		return all(each, client.SubscribeToTask(ctx, params))
	case *a2a.ListTasksRequest:
		return one(each)(client.ListTasks(ctx, params))
	case *a2a.PushConfig:
		return one(each)(client.CreateTaskPushConfig(ctx, params))
	case *a2a.GetTaskPushConfigRequest:
		return one(each)(client.GetTaskPushConfig(ctx, params))
	case *a2a.ListTaskPushConfigRequest:
		return one(each)(client.ListTaskPushConfigs(ctx, params))
	case *a2a.DeleteTaskPushConfigRequest:
		return one(each)(nil, client.DeleteTaskPushConfig(ctx, params))
	case *a2a.GetExtendedAgentCardRequest:
		return one(each)(client.GetExtendedAgentCard(ctx, params))
	}
	return one(each)(card, nil)
}

type goClient03 struct{ cards sync.Map }

func (g *goClient03) run(ctx context.Context, c call, each func(any)) error {
	if c.Op == "card" {
		card, err := agentcard03.DefaultResolver.Resolve(ctx, c.Agent, agentcard03.WithPath(c.Params.(cardAt).Path))
		if err != nil {
			return err
		}
		g.cards.Store(c.Agent, card)
	}
	card, _ := g.cards.Load(c.Agent)
	client, err := client03.NewFromCard(ctx, card.(*a2a03.AgentCard),
		client03.WithDefaultsDisabled(), client03.WithJSONRPCTransport(&http.Client{Transport: c}))
	if err != nil {
		return err
	}
	switch params := c.Params.(type) {
	case *a2a03.MessageSendParams:
		if c.Op == "stream" {
			return all(each, client.SendStreamingMessage(ctx, params))
		}
		return one(each)(client.SendMessage(ctx, params))
	case *a2a03.TaskQueryParams:
		return one(each)(client.GetTask(ctx, params))
	case *a2a03.TaskIDParams:
		if c.Op == "subscribe" {
			return all(each, client.ResubscribeToTask(ctx, params))
		}
		return one(each)(client.CancelTask(ctx, params))
	case *a2a03.TaskPushConfig:
		return one(each)(client.SetTaskPushConfig(ctx, params))
	case *a2a03.GetTaskPushConfigParams:
		return one(each)(client.GetTaskPushConfig(ctx, params))
	case *a2a03.ListTaskPushConfigParams:
		return one(each)(client.ListTaskPushConfig(ctx, params))
	case *a2a03.DeleteTaskPushConfigParams:
		return one(each)(nil, client.DeleteTaskPushConfig(ctx, params))
	case *a2a.GetExtendedAgentCardRequest:
		return one(each)(client.GetAgentCard(ctx))
	}
	return one(each)(card, nil)
}

func one(each func(any)) func(any, error) error {
	return func(result any, err error) error {
		if err == nil {
			each(result)
		}
		return err
	}
}

func all[E any](each func(any), events iter.Seq2[E, error]) error {
	for event, err := range events {
		if err != nil {
			return err
		}
		each(event)
	}
	return nil
}

// oldParams returns a request as 0.3 has it.
func oldParams(params any) any {
	switch params := params.(type) {
	case *a2a.SendMessageRequest:
		return a2av0.FromV1SendMessageRequest(params)
	case *a2a.GetTaskRequest:
		return a2av0.FromV1GetTaskRequest(params)
	case *a2a.CancelTaskRequest:
		return a2av0.FromV1CancelTaskRequest(params)
	case *a2a.SubscribeToTaskRequest:
		return a2av0.FromV1SubscribeToTaskRequest(params)
	case *a2a.PushConfig:
		return a2av0.FromV1PushConfig(params)
	case *a2a.GetTaskPushConfigRequest:
		return a2av0.FromV1GetTaskPushConfigRequest(params)
	case *a2a.ListTaskPushConfigRequest:
		return a2av0.FromV1ListTaskPushConfigRequest(params)
	case *a2a.DeleteTaskPushConfigRequest:
		return a2av0.FromV1DeleteTaskPushConfigRequest(params)
	}
	return params
}
