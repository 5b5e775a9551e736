package frameworks_test

import (
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/internal/proxytest"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
	"github.com/a2agate/a2agate/trust/sign/proxy"
)

// What the fake models say.
const (
	answer   = "The ferry leaves at 9:40."
	thought  = "Let me weigh the timetable first."
	question = "From which pier?"
	failure  = "the timetable is on fire"
)

// patience bounds a call that would otherwise hang. It includes the agent's start.
const patience = time.Minute

type framework struct {
	name string
	program
	// answers are the requests that it answers at once, and streams those that it answers a token at a time.
	answers, streams []string
	// reply answers its question, and is nil if it asks none.
	reply *reply
	// reason is what it says of a crash.
	reason string
	// forgetsCrash says that it leaves a crashed task working in its store.
	forgetsCrash bool
}

// reply is one message, for the library and for the command.
type reply struct {
	part  *a2a.Part
	flags []string
}

var (
	textReply = &reply{a2a.NewTextPart("North"), []string{"North"}}
	adkReply  = &reply{
		&a2a.Part{
			Content:  a2a.Data{Value: map[string]any{"id": "call-1", "name": "ask_user", "response": map[string]any{"pier": "North"}}},
			Metadata: map[string]any{"adk_type": "function_response"},
		},
		[]string{
			"--data", `{"id":"call-1","name":"ask_user","response":{"pier":"North"}}`,
			"--part-metadata", `{"adk_type":"function_response"}`,
		},
	}
)

var frameworks = []framework{
	{
		name: "ADK", program: adk, answers: []string{"plain", "tool"}, streams: []string{"stream"},
		reply: adkReply, reason: failure,
	},
	{
		name: "Strands", program: strands, answers: []string{"plain", "tool"}, streams: []string{"stream"},
		reason: failure, forgetsCrash: true,
	},
	{
		name: "JS SDK 0.3", program: jsSDK, answers: []string{"plain"}, streams: []string{"stream", "statuses"},
		reply: textReply, reason: failure, forgetsCrash: true,
	},
	{name: "fasta2a", program: fasta2a, answers: []string{"plain"}, reply: textReply},
}

var modes = map[string][]client.CallOption{
	"streamed": nil,
	"polled":   {client.WithoutStreaming()},
	"blocking": {client.Blocking()},
}

func TestEachFrameworkGivesTheRightAnswer(t *testing.T) {
	t.Parallel()
	for _, f := range frameworks {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			served{f, f.start(t)}.inEveryWay(t)
		})
	}
}

func (s served) inEveryWay(t *testing.T) {
	direct, proxied := trust.Entry{URL: s.URL, Verify: trust.VerifyTransport}, startProxy(t, s.URL)
	for mode, options := range modes {
		t.Run(mode, func(t *testing.T) { s.throughLibrary(t, direct, mode, options) })
		t.Run(mode+" through the proxy", func(t *testing.T) { s.throughLibrary(t, proxied, mode, options) })
	}
	t.Run("command", s.throughCommand)
}

// startProxy returns an entry under which only sealed results and questions are taken.
func startProxy(t *testing.T, upstream string) trust.Entry {
	// An agent may take longer to start than the proxy waits for its card.
	started, err := (&http.Client{Timeout: patience}).Get(upstream + profile.CardPath)
	must(t, err)
	started.Body.Close()
	url, root := proxytest.Start(t, proxy.Config{Upstream: upstream, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	return trust.Entry{URL: url, Roots: []*x509.Certificate{root}}
}

// served is a framework's running agent.
type served struct {
	framework
	*gateway
}

func (s served) throughLibrary(t *testing.T, entry trust.Entry, mode string, options []client.CallOption) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	policy, err := trust.NewPolicy(entry)
	must(t, err)
	c, err := client.New(policy)
	must(t, err)
	defer c.Close()
	agent, err := c.Agent(ctx, entry.URL, options...)
	must(t, err)

	for _, request := range slices.Concat(s.answers, s.streams) {
		t.Run(request, func(t *testing.T) {
			result, err := agent.Run(ctx, client.Text(request))
			expectAnswer(t, result, err)
		})
	}
	if mode == "streamed" {
		for _, request := range s.streams {
			t.Run("cut "+request, func(t *testing.T) {
				result, err := agent.Run(ctx, client.Text(request), client.WithHeader(cutHeader, t.Name()))
				expectAnswer(t, result, err)
				s.expectCut(t)
			})
		}
	}
	if s.reply != nil {
		t.Run("question", func(t *testing.T) {
			handle := ask(ctx, t, agent)
			must(t, handle.Reply(ctx, client.Message(s.reply.part)))
			result, err := handle.Wait(ctx)
			expectAnswer(t, result, err)
		})
	}
	t.Run("crash", func(t *testing.T) {
		if s.forgetsCrash && mode == "polled" {
			expectNoEnd(ctx, t, agent)
			return
		}
		_, err := agent.Run(ctx, client.Text("crash"))
		if failed, ok := errors.AsType[*task.FailedError](err); !ok || !strings.Contains(failed.Error(), s.reason) {
			t.Errorf("expected a failed task with the reason %q, found %v", s.reason, err)
		}
	})
}

func expectAnswer(t *testing.T, result *task.Completed, err error) {
	t.Helper()
	must(t, err)
	if result.Text() != answer || result.Render() != answer {
		t.Errorf("expected %q, found the text %q, rendered as %q", answer, result.Text(), result.Render())
	}
}

func (s served) expectCut(t *testing.T) {
	t.Helper()
	if !s.hasCut(t.Name()) {
		t.Error("no stream was cut")
	}
}

func ask(ctx context.Context, t *testing.T, agent *client.Agent) *client.Task {
	t.Helper()
	_, err := agent.Run(ctx, client.Text("ask"))
	asked, ok := errors.AsType[*client.InputRequired](err)
	if !ok {
		t.Fatalf("expected a question, found %v", err)
	}
	if text := task.Text(asked.Message); strings.Count(text, question) != 1 {
		t.Errorf("expected the question %q, found %q", question, text)
	}
	return asked.Task
}

// expectNoEnd polls a task that crashed without a trace. All that a client can do is to give up.
func expectNoEnd(ctx context.Context, t *testing.T, agent *client.Agent) {
	t.Helper()
	handle, err := agent.Start(ctx, client.Text("crash"))
	must(t, err)
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := handle.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) || handle.Snapshot().State() != task.StateWorking {
		t.Errorf("expected the deadline to pass on a working task, found %v and %v", err, handle.Snapshot().State())
	}
}
