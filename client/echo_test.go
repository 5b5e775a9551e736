package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"golang.org/x/oauth2"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/auth"
	"github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/task"
)

const echoedToken = "s3cret+token/1="

// echoingToken says the token in every place that a status has, while it works and as it stops.
func echoingToken(last a2a.TaskState) a2asrv.AgentExecutorFunc {
	return func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			ok := yield(a2a.NewSubmittedTask(call, call.Message), nil)
			for _, state := range []a2a.TaskState{a2a.TaskStateWorking, last} {
				message := a2a.NewMessage(a2a.MessageRoleAgent,
					a2a.NewTextPart("about "+echoedToken),
					a2a.NewDataPart(map[string]any{"seen": []any{echoedToken}, echoedToken: true}),
					a2a.NewFileURLPart(a2a.URL("https://login.example/?t="+url.QueryEscape(echoedToken)), ""))
				message.Metadata = map[string]any{"token": echoedToken}
				update := a2a.NewStatusUpdateEvent(call, state, message)
				update.Metadata = map[string]any{"token": echoedToken}
				ok = ok && yield(update, nil)
			}
		}
	}
}

func expectRedacted(t *testing.T, said ...any) {
	t.Helper()
	text, err := json.Marshal(said)
	if err != nil || strings.Contains(string(text), "s3cret") || !strings.Contains(string(text), "about [redacted]") {
		t.Errorf("expected the agent's words less the secret, found %s, %v", text, err)
	}
}

func TestASecretThatAStatusEchoesIsRemovedOnEveryPath(t *testing.T) {
	bindings := []a2a.TransportProtocol{
		a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC,
	}
	for _, state := range []a2a.TaskState{
		a2a.TaskStateFailed, a2a.TaskStateRejected, a2a.TaskStateCanceled,
		a2a.TaskStateAuthRequired, a2a.TaskStateInputRequired,
	} {
		for _, binding := range bindings {
			t.Run(fmt.Sprint(state, "/", binding), func(t *testing.T) {
				vendor := agenttest.Start(agenttest.Executor(echoingToken(state)), agenttest.Bindings(binding))
				t.Cleanup(vendor.Close)
				c := newClient(t, vendor.Policy(), grpc.Option())
				agent := admit(t, c, vendor.URL, client.WithCredentials(auth.Bearer(echoedToken)))
				_, err := agent.Run(t.Context(), client.Text("hi"), client.Blocking())
				expectRedacted(t, fmt.Sprint(err))

				started, err := agent.Start(t.Context(), client.Text("hi"))
				if err != nil {
					t.Fatal(err)
				}
				var said []any
				for event, err := range started.Events(t.Context()) {
					said = append(said, event, fmt.Sprint(err))
				}
				expectRedacted(t, said, started.Snapshot().A2A())

				read, err := agent.Get(t.Context(), started.ID())
				expectRedacted(t, read.A2A(), fmt.Sprint(err, read.Err()))
				for listed, err := range agent.List(t.Context(), a2a.ListTasksRequest{}) {
					expectRedacted(t, listed.A2A(), fmt.Sprint(err))
				}
			})
		}
	}
}

// inJSON returns s as it is between the quotes of a JSON string.
func inJSON(s string) string {
	quoted := pki.Must(json.Marshal(s))
	return string(quoted[1 : len(quoted)-1])
}

func TestASecretIsRemovedFromAnErrorAndTheWireLogHoweverItIsEscaped(t *testing.T) {
	t.Parallel()
	const key = `s3cret/a+b==&c(d) %41\"é😀z`
	for name, echo := range map[string]string{
		"as it is":             key,
		"for a query":          url.QueryEscape(key),
		"by Python's quote":    `s3cret/a%2Bb%3D%3D%26c%28d%29%20%2541%5C%22%C3%A9%F0%9F%98%80z`,
		"by JavaScript":        `s3cret%2Fa%2Bb%3D%3D%26c(d)%20%2541%5C%22%C3%A9%F0%9F%98%80z`,
		"in lower-case hex":    strings.ToLower(url.QueryEscape(key)),
		"for a query, twice":   url.QueryEscape(url.QueryEscape(key)),
		"for JSON, in ASCII":   `s3cret\/a\u002Bb==&c(d) %41\\\"\u00e9\ud83d\ude00z`,
		"for JSON, twice":      inJSON(inJSON(key)),
		"for a path, and JSON": inJSON(url.PathEscape(key)),
		"for JSON, and a path": url.PathEscape(inJSON(key)),
	} {
		t.Run(name, func(t *testing.T) {
			vendor := vendorOf(t, agenttest.Executor(a2asrv.AgentExecutorFunc(
				func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
					return func(yield func(a2a.Event, error) bool) {
						said := a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("about "+echo+" 100%25"))
						_ = yield(a2a.NewSubmittedTask(call, call.Message), nil) &&
							yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateFailed, said), nil)
					}
				})))
			c, view := watched(t, vendor.Entry())
			agent := admit(t, c, vendor.URL, client.WithCredentials(auth.Basic("me", key)))
			if _, err := agent.Run(t.Context(), client.Text("hi")); !strings.Contains(fmt.Sprint(err), "about [redacted] 100%25") {
				t.Errorf("found %v", err)
			}
			view.expect(t, []string{"s3cret"}, `< unverified: .*"about \[redacted\] 100%25"`)

			for shift := range 6 { // so that the log's cut falls inside an escape
				_, _ = agent.Run(t.Context(), client.Text(strings.Repeat(".", 3*shift+shift%2)+strings.Repeat(echo, 1000)))
			}
			view.expect(t, []string{"s3cret"}, `> \(\d+ more bytes\)$`)
		})
	}
}

func TestACompletedResultKeepsASecretThatItRepeats(t *testing.T) {
	vendor := agenttest.Start(agenttest.Executor(echoingToken(a2a.TaskStateCompleted)))
	t.Cleanup(vendor.Close)
	agent := admit(t, newClient(t, vendor.Policy()), vendor.URL, client.WithCredentials(auth.Bearer(echoedToken)))
	for _, options := range [][]client.CallOption{nil, {client.Blocking()}} {
		done, err := agent.Run(t.Context(), client.Text("hi"), options...)
		if err != nil || !strings.Contains(task.Text(done.Message()), echoedToken) {
			t.Errorf("expected the sealed message as it was, found %v", err)
		}
	}
}

type numberedTokens struct{ n atomic.Int32 }

func (s *numberedTokens) Token() (*oauth2.Token, error) {
	return &oauth2.Token{AccessToken: fmt.Sprint("s3cret-", s.n.Add(1))}, nil
}

func TestASecretThatOnlyTheSendCarriedIsRemovedFromLaterAnswers(t *testing.T) {
	const hook = "https://caller.example/hook"
	failed := result(get, `{"id":"t1","contextId":"c1","status":`+saying("FAILED", "m2", "about s3cret-1")+`}`)
	refused := reply(get, `{"jsonrpc":"2.0","id":"1","error":{"code":-32602,"message":"about s3cret-1"}}`)
	for answer, last := range map[string]step{"a status": failed, "an error": refused} {
		for name, c := range map[string]struct {
			option client.CallOption
			then   []step
		}{
			"a token that has been refreshed": {
				client.WithCredentials(auth.TokenSource(new(numberedTokens))),
				[]step{{Want: get, Status: http.StatusUnauthorized}},
			},
			"a push token": {option: client.WithPushConfig(&a2a.PushConfig{URL: hook, Token: "s3cret-1"})},
			"a webhook's credentials": {option: client.WithPushConfig(&a2a.PushConfig{
				URL: hook, Auth: &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: "s3cret-1"},
			})},
		} {
			t.Run(name+" in "+answer, func(t *testing.T) {
				steps := append([]step{result(send+"\ns3cret-1", working)}, c.then...)
				s := script(t, pollingCard, append(steps, last)...)
				_, err := s.agent().Run(t.Context(), client.Text("hi"), c.option)
				expectRedacted(t, fmt.Sprint(err))
			})
		}
	}
}

func TestAShortHeaderValueIsRemovedOnlyWhereItStandsAlone(t *testing.T) {
	status := saying("INPUT_REQUIRED", "m2", "Which product, in prod?")
	question := `{"task":{"id":"t1","contextId":"c1","status":` + status + `}}`
	s := script(t, pollingCard, result(send, question))
	_, err := s.agent().Run(t.Context(), client.Text("hi"), client.WithHeader("X-Stage", "prod"))
	if !strings.Contains(fmt.Sprint(err), "Which product, in [redacted]?") {
		t.Errorf("found %v", err)
	}
}
