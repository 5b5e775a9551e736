package client_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/trust"
)

// scripted is a scripted agent, and the way to its clients.
type scripted struct {
	*wiretest.Server
	t    *testing.T
	card string // the one that it began with
}

// Short names, for the tables.
type step = wiretest.Step

var (
	reply, result, rpcError = wiretest.Reply, wiretest.Result, wiretest.RPCError
	events, rawEvents       = wiretest.Events, wiretest.RawEvents
)

const scriptedURL = "http://agent.example"

func cardOf(binding, version string, streaming bool) string {
	return fmt.Sprintf(
		`{"name":"n","capabilities":{"streaming":%v},"supportedInterfaces":[{"url":"%s/a2a","protocolBinding":%q,"protocolVersion":%q}]}`,
		streaming, scriptedURL, binding, version)
}

var (
	streamingCard = cardOf("JSONRPC", "1.0", true)
	pollingCard   = cardOf("JSONRPC", "1.0", false)
)

// script starts an agent that expects exactly these requests, besides those for its card.
func script(t *testing.T, card string, steps ...step) *scripted {
	return &scripted{wiretest.Start(t, card, steps...), t, card}
}

func (s *scripted) client(options ...client.Option) *client.Client {
	s.t.Helper()
	entry := trust.Entry{URL: scriptedURL, Verify: trust.VerifyTransport, AllowPlaintext: true}
	return newClient(s.t, policyOf(s.t, entry), append(options, client.WithTransport(s.Transport))...)
}

func (s *scripted) agent(options ...client.Option) *client.Agent {
	s.t.Helper()
	return admit(s.t, s.client(options...), scriptedURL)
}

func policyOf(t *testing.T, entries ...trust.Entry) *trust.Policy {
	t.Helper()
	policy, err := trust.NewPolicy(entries...)
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func newClient(t *testing.T, policy *trust.Policy, options ...client.Option) *client.Client {
	t.Helper()
	c, err := client.New(policy, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func admit(t *testing.T, c interface {
	Agent(context.Context, string, ...client.CallOption) (*client.Agent, error)
}, url string, options ...client.CallOption,
) *client.Agent {
	t.Helper()
	agent, err := c.Agent(t.Context(), url, options...)
	if err != nil {
		t.Fatal(err)
	}
	return agent
}

// What a request for each operation holds.
const (
	send      = `"SendMessage"`
	stream    = `"SendStreamingMessage"`
	get       = `"GetTask"`
	subscribe = `"SubscribeToTask"`
	cancel    = `"CancelTask"`
	list      = `"ListTasks"`
)

func ofType(contentType string) map[string]string {
	return map[string]string{"Content-Type": contentType}
}

// taskJSON returns task t1 with one artifact for each text.
func taskJSON(state string, texts ...string) string {
	var artifacts []string
	for i, text := range texts {
		artifacts = append(artifacts, fmt.Sprintf(`{"artifactId":"a%d","parts":[{"text":%q}]}`, i+1, text))
	}
	return fmt.Sprintf(`{"id":"t1","contextId":"c1","status":{"state":"TASK_STATE_%s"},"artifacts":[%s]}`, state, strings.Join(artifacts, ","))
}

func taskEvent(state string, texts ...string) string {
	return `{"task":` + taskJSON(state, texts...) + `}`
}

func statusEvent(state string) string {
	return `{"statusUpdate":{"taskId":"t1","contextId":"c1","status":{"state":"TASK_STATE_` + state + `"}}}`
}

func saying(state, id, text string) string {
	return fmt.Sprintf(`{"state":"TASK_STATE_%s","message":{"messageId":%q,"role":"ROLE_AGENT","parts":[{"text":%q}]}}`, state, id, text)
}

func statusSaying(state, id, text string) string {
	return `{"statusUpdate":{"taskId":"t1","contextId":"c1","status":` + saying(state, id, text) + `}}`
}

func chunk(id, text string) string {
	return fmt.Sprintf(
		`{"artifactUpdate":{"taskId":"t1","contextId":"c1","append":true,"artifact":{"artifactId":%q,"parts":[{"text":%q}]}}}`, id, text)
}

var (
	working   = taskEvent("WORKING")
	completed = statusEvent("COMPLETED")
	remark    = `{"message":{"messageId":"m9","taskId":"t1","role":"ROLE_AGENT","parts":[{"text":"Still on it."}]}}`
)
