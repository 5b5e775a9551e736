package otel

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/trust"
)

type observer struct {
	tracer     trace.Tracer
	propagator propagation.TextMapPropagator
	metrics    metrics
}

// countedKey holds an *atomic.Bool in a task's context: whether one of its steps
// has counted the refusal that the task then ends with.
type countedKey struct{}

func (o *observer) Begin(ctx context.Context, step observe.Step) (context.Context, func(observe.Outcome)) {
	began := time.Now()
	name, kind := spanOf(step)
	common, identity := stepAttributes(step)
	ctx, span := o.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(common...), trace.WithAttributes(identity...))
	if step.Kind == observe.Task {
		ctx = context.WithValue(ctx, countedKey{}, new(atomic.Bool))
	}
	return ctx, func(outcome observe.Outcome) {
		ending, ids := outcomeAttributes(step, outcome)
		span.SetAttributes(slices.Concat(ending, ids)...)
		o.reportPreview(ctx, step, outcome)
		// Never RecordError: an error's text quotes the agent.
		if failure := errorType(outcome); failure != "" {
			span.SetStatus(codes.Error, failure)
		}
		span.End()
		if durations := o.metrics.durations[step.Kind]; durations != nil {
			durations.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(slices.Concat(common, ending)...))
		}
		o.countRefusal(ctx, step, outcome.Err)
	}
}

func spanOf(step observe.Step) (name string, kind trace.SpanKind) {
	switch step.Kind {
	case observe.Task:
		if isName(step.Name) {
			return "invoke_agent " + step.Name, trace.SpanKindClient
		}
		return "invoke_agent", trace.SpanKindClient
	case observe.Card, observe.Gate, observe.Question:
		return "a2agate." + string(step.Kind), trace.SpanKindInternal
	}
	return step.Operation, trace.SpanKindClient
}

// reportPreview marks no span as failed, and counts no refusal: the result stands whatever a preview finds.
func (o *observer) reportPreview(ctx context.Context, step observe.Step, outcome observe.Outcome) {
	if outcome.Preview == "" {
		return
	}
	found := []attribute.KeyValue{previewKey.String(outcome.Preview), previewResultKey.String(outcome.PreviewResult)}
	trace.SpanFromContext(ctx).SetAttributes(found...)
	if server, _ := locate(step.Agent); o.metrics.previews != nil {
		o.metrics.previews.Add(ctx, 1, metric.WithAttributes(append(server, found...)...))
	}
}

// countRefusal counts a refusal once, though it ends each step that it passes up through.
func (o *observer) countRefusal(ctx context.Context, step observe.Step, err error) {
	refusal, ok := errors.AsType[*trust.Error](err)
	if !ok || !refusal.Code.Refusal() || o.metrics.refusals == nil || errors.Is(err, trust.ErrNoVerdict) {
		return
	}
	if counted, inTask := ctx.Value(countedKey{}).(*atomic.Bool); inTask && counted.Swap(true) {
		return
	}
	server, _ := locate(step.Agent)
	o.metrics.refusals.Add(ctx, 1, metric.WithAttributes(append(server, codeKey.String(string(refusal.Code)))...))
}

func (o *observer) Count(ctx context.Context, step observe.Step) {
	trace.SpanFromContext(ctx).AddEvent("a2agate." + string(step.Kind))
	if counter := o.metrics.counts[step.Kind]; counter != nil {
		server, _ := locate(step.Agent)
		counter.Add(ctx, 1, metric.WithAttributes(server...))
	}
}

func (o *observer) Continue(ctx, earlier context.Context) context.Context {
	ctx = context.WithValue(ctx, countedKey{}, earlier.Value(countedKey{}))
	return trace.ContextWithSpan(ctx, trace.SpanFromContext(earlier))
}

func (o *observer) Inject(ctx context.Context, header http.Header) {
	o.propagator.Inject(ctx, propagation.HeaderCarrier(header))
}
