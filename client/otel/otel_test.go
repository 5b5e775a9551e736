package otel_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/client/otel"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// watched is a client of one agent, and all that it reports.
type watched struct {
	*testing.T
	vendor *agenttest.Agent
	client *client.Client
	spans  *tracetest.SpanRecorder
	reader *sdkmetric.ManualReader
}

func watch(t *testing.T, vendor *agenttest.Agent, settings ...otel.Setting) *watched {
	t.Cleanup(vendor.Close)
	w := &watched{T: t, vendor: vendor, spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	settings = append(settings,
		otel.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(w.spans))),
		otel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(w.reader))))
	var err error
	if w.client, err = client.New(vendor.Policy(), otel.Option(settings...), grpc.Option(),
		client.WithRetry(retry.Config{MinWait: time.Millisecond})); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.client.Close() })
	return w
}

func (w *watched) run(ctx context.Context, text string, options ...client.CallOption) error {
	agent, err := w.client.Agent(ctx, w.vendor.URL, options...)
	if err == nil {
		_, err = agent.Run(ctx, client.Text(text))
	}
	return err
}

func (w *watched) named(prefix string) (spans []sdktrace.ReadOnlySpan) {
	for _, span := range w.spans.Ended() {
		if strings.HasPrefix(span.Name(), prefix) {
			spans = append(spans, span)
		}
	}
	return spans
}

func (w *watched) only(prefix string) sdktrace.ReadOnlySpan {
	w.Helper()
	spans := w.named(prefix)
	if len(spans) != 1 {
		w.Fatalf("%d spans are named %s, want 1", len(spans), prefix)
	}
	return spans[0]
}

func (w *watched) collect() (data metricdata.ResourceMetrics) {
	if err := w.reader.Collect(w.Context(), &data); err != nil {
		w.Fatal(err)
	}
	return data
}

// totals returns a counter's sums, or a histogram's counts, by one attribute.
func (w *watched) totals(name string, by attribute.Key) map[string]int {
	totals := map[string]int{}
	for _, m := range w.collect().ScopeMetrics[0].Metrics {
		if m.Name != name {
			continue
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range data.DataPoints {
				value, _ := point.Attributes.Value(by)
				totals[value.AsString()] += int(point.Value)
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				value, _ := point.Attributes.Value(by)
				totals[value.AsString()] += int(point.Count)
			}
		}
	}
	return totals
}

func (w *watched) wantTotals(name string, by attribute.Key, want map[string]int) {
	w.Helper()
	if got := w.totals(name, by); !maps.Equal(got, want) {
		w.Errorf("%s by %s = %v, want %v", name, by, got, want)
	}
}

func attributeOf(span sdktrace.ReadOnlySpan, key attribute.Key) string {
	set := attribute.NewSet(span.Attributes()...)
	value, _ := set.Value(key)
	return value.AsString()
}

// hearing keeps the service parameters of the last streamed message.
type hearing struct {
	a2asrv.RequestHandler
	params atomic.Pointer[a2asrv.ServiceParams]
}

func (h *hearing) option() agenttest.Option {
	return agenttest.WrapHandler(func(next a2asrv.RequestHandler) a2asrv.RequestHandler { h.RequestHandler = next; return h })
}

func (h *hearing) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	call, _ := a2asrv.CallContextFrom(ctx)
	h.params.Store(call.ServiceParams())
	return h.RequestHandler.SendStreamingMessage(ctx, req)
}

func (h *hearing) heard(name string) string {
	values, _ := h.params.Load().Get(name)
	return strings.Join(values, ",")
}

func TestATaskIsOneSpanWhoseContextReachesTheAgentOnEveryBinding(t *testing.T) {
	for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC} {
		t.Run(string(binding), func(t *testing.T) {
			var server hearing
			w := watch(t, agenttest.Start(agenttest.Bindings(binding), server.option(),
				agenttest.Card(func(c *a2a.AgentCard) { c.Name = "Research" })))
			if err := w.run(t.Context(), "hello"); err != nil {
				t.Fatal(err)
			}
			root, attempt := w.only("invoke_agent Research"), w.only("SendStreamingMessage")
			var children []string
			for _, span := range w.spans.Ended() {
				if span.Parent().SpanID() == root.SpanContext().SpanID() {
					children = append(children, span.Name())
				}
			}
			if want := []string{"a2agate.card", "SendStreamingMessage", "a2agate.gate"}; !slices.Equal(children, want) {
				t.Errorf("the task's children are %q, want %q", children, want)
			}
			if want := fmt.Sprintf("00-%s-%s-01", root.SpanContext().TraceID(),
				attempt.SpanContext().SpanID()); server.heard("traceparent") != want {
				t.Errorf("the agent got the traceparent %q, want %q", server.heard("traceparent"), want)
			}
			for key, want := range map[attribute.Key]string{
				"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "Research", "gen_ai.agent.id": w.vendor.URL,
				"server.address": "127.0.0.1", "a2agate.task.state": "completed", "a2agate.assurance": "artifacts", "error.type": "",
			} {
				if got := attributeOf(root, key); got != want {
					t.Errorf("%s = %q, want %q", key, got, want)
				}
			}
			if attributeOf(root, "a2agate.task.id") == "" || attributeOf(root, "gen_ai.conversation.id") == "" {
				t.Errorf("the task's ids are not among %v", root.Attributes())
			}
			w.wantTotals("gen_ai.client.operation.duration", "a2agate.task.state", map[string]int{"completed": 1})
			w.wantTotals("a2agate.attempt.duration", "a2agate.binding", map[string]int{string(binding): 1})
			w.wantTotals("a2agate.gate.duration", "a2agate.assurance", map[string]int{"artifacts": 1})
		})
	}
}

func TestBaggageGoesToAnAgentOnlyWhenAskedFor(t *testing.T) {
	for want, settings := range map[string][]otel.Setting{"": nil, "customer=acme": {otel.WithPropagator(propagation.Baggage{})}} {
		var server hearing
		bag, _ := baggage.Parse("customer=acme")
		if err := watch(t, agenttest.Start(server.option()), settings...).run(baggage.ContextWithBaggage(t.Context(), bag), "hello"); err != nil {
			t.Fatal(err)
		}
		if got := server.heard("baggage"); got != want {
			t.Errorf("the agent got the baggage %q, want %q", got, want)
		}
	}
}

func TestEachRefusalIsCountedOnceByItsCode(t *testing.T) {
	for _, lie := range agenttest.Misbehaviors() {
		t.Run(string(lie), func(t *testing.T) {
			t.Parallel()
			w := watch(t, agenttest.Start(agenttest.Misbehave(lie)))
			if err := w.run(t.Context(), "hello"); !errors.Is(err, lie.Code()) {
				t.Fatalf("got %v, want %s", err, lie.Code())
			}
			w.wantTotals("a2agate.refusals", "a2agate.code", map[string]int{string(lie.Code()): 1})
			ended := w.spans.Ended()
			if got, want := ended[len(ended)-1].Status(), (sdktrace.Status{Code: codes.Error, Description: string(lie.Code())}); got != want {
				t.Errorf("the last span's status is %v, want %v", got, want)
			}
		})
	}
	t.Run("before any request", func(t *testing.T) {
		w := watch(t, agenttest.Start())
		w.client.SetPolicy(nil)
		if err := w.run(t.Context(), "hello"); !errors.Is(err, trust.AgentUnknown) {
			t.Fatal(err)
		}
		w.wantTotals("a2agate.refusals", "a2agate.code", map[string]int{"AGENT_UNKNOWN": 1})
	})
	t.Run("before any gate", func(t *testing.T) {
		w := watch(t, agenttest.Start(agenttest.Unsigned()))
		if err := w.run(t.Context(), "hello", client.Require(trust.VerifyArtifacts)); !errors.Is(err, trust.AssuranceTooLow) {
			t.Fatal(err)
		}
		w.wantTotals("a2agate.refusals", "a2agate.code", map[string]int{"ASSURANCE_TOO_LOW": 1})
	})
}

func TestAFailedTaskIsAnErrorAndNoRefusal(t *testing.T) {
	w := watch(t, agenttest.Start())
	if err := w.run(t.Context(), "fail"); err == nil {
		t.Fatal("the task did not fail")
	}
	w.wantTotals("gen_ai.client.operation.duration", "error.type", map[string]int{"TASK_FAILED": 1})
	w.wantTotals("a2agate.refusals", "a2agate.code", nil)
}

func TestAQuestionIsNoErrorAndItsAnswerStaysInTheTrace(t *testing.T) {
	w := watch(t, agenttest.Start())
	asked, ok := errors.AsType[*client.InputRequired](w.run(t.Context(), "ask"))
	if !ok {
		t.Fatal("the agent did not ask")
	}
	if err := asked.Task.Reply(t.Context(), client.Text("this")); err != nil {
		t.Fatal(err)
	}
	if _, err := asked.Task.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	turns := w.named("invoke_agent")
	if len(turns) != 2 || turns[0].Status().Code != codes.Unset || turns[1].Parent().SpanID() != turns[0].SpanContext().SpanID() {
		t.Errorf("want two turns, the second a child of the first; got %+v", tracetest.SpanStubsFromReadOnlySpans(turns))
	}
	w.wantTotals("gen_ai.client.operation.duration", "a2agate.task.state", map[string]int{"input-required": 1, "completed": 1})
}

// cutWriter ends a stream after its first event.
type cutWriter struct {
	http.ResponseWriter
	cut bool
}

func (c *cutWriter) Write(b []byte) (int, error) {
	if c.cut {
		return len(b), nil
	}
	c.cut = strings.HasSuffix(string(b), "\n\n")
	return c.ResponseWriter.Write(b)
}

func (c *cutWriter) Flush() { c.ResponseWriter.(http.Flusher).Flush() }

func TestRetriesAndResumesAreCounted(t *testing.T) {
	var posts atomic.Int32
	w := watch(t, agenttest.Start(agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				switch posts.Add(1) {
				case 1:
					w.WriteHeader(http.StatusTooManyRequests)
					return
				case 2:
					w = &cutWriter{ResponseWriter: w}
				}
			}
			next.ServeHTTP(w, r)
		})
	})))
	if err := w.run(t.Context(), "hello"); err != nil {
		t.Fatal(err)
	}
	w.wantTotals("a2agate.retries", "server.address", map[string]int{"127.0.0.1": 1})
	w.wantTotals("a2agate.resumes", "server.address", map[string]int{"127.0.0.1": 1})
	w.wantTotals("a2agate.repeats", "server.address", nil)
	if sends := w.named("SendStreamingMessage"); len(sends) != 2 || attributeOf(sends[0], "error.type") != "429" {
		t.Errorf("want two sends, the first a 429; got %+v", tracetest.SpanStubsFromReadOnlySpans(sends))
	}
	if events := w.only("invoke_agent").Events(); len(events) != 2 || events[0].Name != "a2agate.retry" || events[1].Name != "a2agate.resume" {
		t.Errorf("the task's events are %v", events)
	}
}

func TestAQuestionsVerdictIsNotCountedAsAResults(t *testing.T) {
	w := watch(t, agenttest.Start())
	if err := w.run(t.Context(), "ask"); !errors.As(err, new(*client.InputRequired)) {
		t.Fatal(err)
	}
	if gate := w.only("a2agate.gate"); gate.Name() != "a2agate.gate.question" || attributeOf(gate, "a2agate.task.id") == "" {
		t.Errorf("the verdict's span is %s, with %v", gate.Name(), gate.Attributes())
	}
	w.wantTotals("a2agate.gate.question.duration", "a2agate.task.state", map[string]int{"input-required": 1})
	w.wantTotals("a2agate.gate.duration", "a2agate.task.state", nil)
	w.wantNoRecordOf("What else")

	w = watch(t, agenttest.Start(agenttest.Misbehave(agenttest.SwappedQuestion)))
	if err := w.run(t.Context(), "ask"); !errors.Is(err, trust.DigestMismatch) {
		t.Fatal(err)
	}
	w.wantTotals("a2agate.gate.question.duration", "error.type", map[string]int{"DIGEST_MISMATCH": 1})
	w.wantTotals("a2agate.gate.duration", "error.type", nil)
	w.wantTotals("a2agate.refusals", "a2agate.code", map[string]int{"DIGEST_MISMATCH": 1})
	w.wantNoRecordOf(agenttest.ForgedText)
}

func TestAKeyedMessagesRepeatsAreCountedWithoutItsKey(t *testing.T) {
	var posts atomic.Int32
	w := watch(t, agenttest.Start(agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && posts.Add(1) <= 2 {
				w.WriteHeader(http.StatusGatewayTimeout)
				return
			}
			next.ServeHTTP(w, r)
		})
	})))
	var key string
	saving := client.OnCheckpoint(func(_ context.Context, c client.Checkpoint) error { key = cmp.Or(key, c.Key); return nil })
	if err := w.run(t.Context(), "hello", saving); err != nil {
		t.Fatal(err)
	}
	w.wantTotals("a2agate.repeats", "server.address", map[string]int{"127.0.0.1": 2})
	w.wantNoRecordOf(key)
}

func (w *watched) wantNoRecordOf(text string) {
	w.Helper()
	recorded := fmt.Sprintf("%+v %+v", tracetest.SpanStubsFromReadOnlySpans(w.spans.Ended()), w.collect())
	if !strings.Contains(recorded, w.vendor.URL) || strings.Contains(recorded, text) {
		w.Errorf("want the agent's URL and never %q, in %s", text, recorded)
	}
}

func TestNoContentSecretOrAgentTextIsRecorded(t *testing.T) {
	const marker = "SENSITIVE"
	answering := func(answer func(call *a2asrv.ExecutorContext) (a2a.Event, error)) agenttest.Option {
		return agenttest.Executor(a2asrv.AgentExecutorFunc(func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
			return func(yield func(a2a.Event, error) bool) { yield(answer(call)) }
		}))
	}
	for name, option := range map[string]agenttest.Option{
		"a result":         agenttest.NoStreaming(),
		"a card's name":    agenttest.Card(func(c *a2a.AgentCard) { c.Name = "<b>" + marker }),
		"an agent's error": answering(func(*a2asrv.ExecutorContext) (a2a.Event, error) { return nil, errors.New(marker) }),
		"a failure's message": answering(func(call *a2asrv.ExecutorContext) (a2a.Event, error) {
			failed := a2a.NewSubmittedTask(call, call.Message)
			failed.Status = a2a.TaskStatus{State: a2a.TaskStateFailed, Message: a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(marker))}
			return failed, nil
		}),
		"prose for an id": answering(func(*a2asrv.ExecutorContext) (a2a.Event, error) {
			reply := a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("hello"))
			reply.ContextID = "it was " + marker
			return reply, nil
		}),
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t, agenttest.Start(agenttest.Unsigned(), option))
			agent, err := w.client.Agent(t.Context(), w.vendor.URL+"?key="+marker, client.WithHeader("Authorization", marker))
			if err != nil {
				t.Fatal(err)
			}
			_, _ = agent.Run(t.Context(), client.Text(marker))
			w.only("invoke_agent")
			w.wantNoRecordOf(marker)
		})
	}
}

func TestAPreviewIsCountedByItsResultAndIsNoRefusal(t *testing.T) {
	w := watch(t, agenttest.Start(agenttest.Misbehave(agenttest.TamperedArtifact)))
	entry := w.vendor.Entry()
	entry.Verify, entry.Preview = trust.VerifyCard, trust.VerifyArtifacts
	policy, err := trust.NewPolicy(entry)
	if err == nil {
		w.client.SetPolicy(policy)
		err = w.run(t.Context(), "hello")
	}
	if err != nil {
		t.Fatal(err)
	}
	w.wantTotals("a2agate.previews", "a2agate.preview.result", map[string]int{"DIGEST_MISMATCH": 1})
	w.wantTotals("a2agate.previews", "a2agate.preview", map[string]int{"artifacts": 1})
	w.wantTotals("a2agate.gate.duration", "a2agate.assurance", map[string]int{"card": 1})
	w.wantTotals("a2agate.refusals", "a2agate.code", nil)
	if status := w.only("a2agate.gate").Status(); status.Code == codes.Error {
		t.Errorf("the gate's span has the status %v", status)
	}
}
