package a2acompat_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os/exec"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/conformance/agenttest"
)

func TestAllElevenOperationsWorkOnEveryBinding(t *testing.T) {
	for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC} {
		t.Run(string(binding), func(t *testing.T) {
			vendor := start(t, agenttest.Bindings(binding), agenttest.Tenant("acme"), agenttest.Push(),
				agenttest.ExtendedCard(func(card *a2a.AgentCard) { card.Description = "extended" }))
			c, ctx := connect(t, vendor), t.Context()

			done := send(t, c, say("hello", ""))
			expect(t, describe(done), "task completed [hello] artifacts")
			expect(t, describe(must(c.GetTask(ctx, &a2a.GetTaskRequest{ID: done.ID}))), "task completed [hello] artifacts")
			expect(t, describe(must(c.ListTasks(ctx, &a2a.ListTasksRequest{IncludeArtifacts: true})).Tasks[0]), "task completed [hello] artifacts")
			expect(t, describe(must(c.ListTasks(ctx, &a2a.ListTasksRequest{})).Tasks[0]), "task  UNJUDGED")
			expect(t, transcript(c.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: done.ID})), "task completed [hello] artifacts")
			expect(t, transcript(c.SendStreamingMessage(ctx, say("chunks 3", ""))), "task submitted, working, [0 1 2 ], completed artifacts")
			expect(t, transcript(c.SendStreamingMessage(ctx, say("reply", ""))), "message[reply] artifacts")
			expect(t, describe(send(t, c, say("fail", ""))), "task failed")

			held := send(t, c, atOnce(say("hold", "")))
			got := transcript(c.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: held.ID}), func(a2a.Event) { vendor.Release(held.ID) })
			if !strings.HasPrefix(got, "task ") || !strings.HasSuffix(got, ", [hold], completed artifacts") {
				t.Errorf("the subscription gave %s", got)
			}

			asked := send(t, c, say("ask", ""))
			config := must(c.CreateTaskPushConfig(ctx, &a2a.PushConfig{TaskID: asked.ID, URL: vendor.URL + "/hook"}))
			expect(t, must(c.GetTaskPushConfig(ctx, &a2a.GetTaskPushConfigRequest{TaskID: asked.ID, ID: config.ID})).URL, vendor.URL+"/hook")
			configs := func() string {
				return fmt.Sprint(len(must(c.ListTaskPushConfigs(ctx, &a2a.ListTaskPushConfigRequest{TaskID: asked.ID}))))
			}
			expect(t, configs(), "1")
			if err := c.DeleteTaskPushConfig(ctx, &a2a.DeleteTaskPushConfigRequest{TaskID: asked.ID, ID: config.ID}); err != nil {
				t.Error(err)
			}
			expect(t, configs(), "0")
			held = send(t, c, atOnce(say("hold", "")))
			expect(t, describe(must(c.CancelTask(ctx, &a2a.CancelTaskRequest{ID: held.ID}))), "task canceled")

			extended := must(c.GetExtendedAgentCard(ctx, &a2a.GetExtendedAgentCardRequest{}))
			expect(t, extended.Description, "extended")
			if err := c.UpdateCard(extended); err != nil {
				t.Error(err)
			}
			if _, err := c.GetTask(ctx, &a2a.GetTaskRequest{ID: "absent"}); !errors.Is(err, a2a.ErrTaskNotFound) {
				t.Errorf("an unknown task gave %v", err)
			}
		})
	}
}

func TestAnAgentOfVersion03OrWithoutStreamsServesToo(t *testing.T) {
	old := connect(t, start(t, agenttest.Unsigned(), agenttest.Versions("0.3")))
	expect(t, transcript(old.SendStreamingMessage(t.Context(), say("chunks 2", ""))),
		"task submitted, working, [0 ], +[1 ], completed transport")
	polled := connect(t, start(t, agenttest.NoStreaming()))
	expect(t, transcript(polled.SendStreamingMessage(t.Context(), say("chunks 2", ""))), "task completed [0 1 ] artifacts")
}

type authorizing struct {
	a2aclient.PassthroughInterceptor
}

func (authorizing) Before(ctx context.Context, req *a2aclient.Request) (context.Context, any, error) {
	req.ServiceParams["Authorization"] = []string{"Bearer token"}
	return ctx, nil, nil
}

func TestServiceParametersAndConfigurationReachTheAgent(t *testing.T) {
	heard := make(chan string, 1)
	vendor := start(t, streamingWith(func(ctx context.Context, next a2asrv.RequestHandler,
		req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
		call, _ := a2asrv.CallContextFrom(ctx)
		param := func(name string) string {
			values, _ := call.ServiceParams().Get(name)
			return "<" + strings.Join(values, ",") + ">"
		}
		heard <- fmt.Sprintln(param("authorization"), param("x-region"), param(a2a.SvcParamExtensions), param(a2a.SvcParamVersion),
			req.Config.AcceptedOutputModes, *req.Config.HistoryLength, req.Config.PushConfig.Token, req.Metadata, req.Message.ID)
		req.Config.PushConfig = nil
		return next.SendStreamingMessage(ctx, req)
	}))
	c := connect(t, vendor, a2aclient.WithCallInterceptors(authorizing{}),
		a2aclient.WithConfig(a2aclient.Config{AcceptedOutputModes: []string{"text/csv"}}))
	req := say("hello", "")
	req.Message.ID, req.Metadata = "m-1", map[string]any{"priority": "low"}
	req.Config = &a2a.SendMessageConfig{HistoryLength: new(3), PushConfig: &a2a.PushConfig{URL: vendor.URL, Token: "hook"}}
	ctx := a2aclient.AttachServiceParams(t.Context(),
		a2aclient.ServiceParams{"X-Region": {"eu", "us"}, a2a.SvcParamExtensions: {"urn:a, urn:b"}})
	must(c.SendMessage(ctx, req))
	expect(t, <-heard, "<Bearer token> <eu,us> <urn:a,urn:b> <1.0> [text/csv] 3 hook map[priority:low] m-1\n")

	req.Message.ID, req.Metadata = "m-2", nil
	must(c.SendMessage(t.Context(), req))
	expect(t, <-heard, "<Bearer token> <> <> <1.0> [text/csv] 3 hook map[] m-2\n")
}

type cancelHandler struct {
	a2asrv.RequestHandler
	heard chan map[string]any
}

func (h cancelHandler) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	h.heard <- req.Metadata
	return h.RequestHandler.CancelTask(ctx, req)
}

func TestACancelCarriesItsMetadata(t *testing.T) {
	heard := make(chan map[string]any, 1)
	c := connect(t, start(t, agenttest.WrapHandler(func(next a2asrv.RequestHandler) a2asrv.RequestHandler {
		return cancelHandler{next, heard}
	})))
	must(c.CancelTask(t.Context(),
		&a2a.CancelTaskRequest{ID: send(t, c, atOnce(say("hold", ""))).ID, Metadata: map[string]any{"reason": "late"}}))
	expect(t, fmt.Sprint(<-heard), "map[reason:late]")
}

func TestAnUnsignedAgentsHistoryIsAsLongAsAskedFor(t *testing.T) {
	c := connect(t, start(t, agenttest.Unsigned()))
	for _, length := range []int{0, 1, 3} {
		answer := say("this", send(t, c, say("ask", "")).ID)
		answer.Config = &a2a.SendMessageConfig{HistoryLength: &length}
		done := send(t, c, answer)
		again := must(c.GetTask(t.Context(), &a2a.GetTaskRequest{ID: done.ID, HistoryLength: &length}))
		if len(done.History) != length || len(again.History) != length {
			t.Errorf("asked for %d messages, and got %d and then %d", length, len(done.History), len(again.History))
		}
	}
}

func TestARequestThatCannotBeHonouredIsNotSent(t *testing.T) {
	vendor := start(t, agenttest.Tenant("acme"))
	c := connect(t, vendor)
	foreign := say("hello", "")
	foreign.Tenant = "another"
	for _, req := range []*a2a.SendMessageRequest{foreign, {}} {
		if _, err := c.SendMessage(t.Context(), req); !errors.Is(err, a2a.ErrInvalidParams) ||
			vendor.Requests(agenttest.Send, agenttest.Stream) > 0 {
			t.Errorf("%+v gave %v", req, err)
		}
	}
}

func TestNoOptionPutsAnotherTransportInTheGatesPlace(t *testing.T) {
	vendor := start(t, agenttest.Misbehave(agenttest.TamperedArtifact))
	c := connect(t, vendor, a2aclient.WithJSONRPCTransport(vendor.HTTPClient()), a2aclient.WithRESTTransport(vendor.HTTPClient()),
		a2aclient.WithConfig(a2aclient.Config{PreferredTransports: []a2a.TransportProtocol{a2a.TransportProtocolHTTPJSON}}))
	expect(t, describe(send(t, c, say("hello", ""))), "task failed DIGEST_MISMATCH")
}

func TestPackageClientLinksNeitherThisNorTelemetry(t *testing.T) {
	deps := string(must(exec.CommandContext(t.Context(), "go", "list", "-deps", "..").Output()))
	if !strings.Contains(deps, "a2a-go/v2/a2a\n") || strings.Contains(deps, "a2aclient") || strings.Contains(deps, "opentelemetry") {
		t.Errorf("package client imports:\n%s", deps)
	}
}
