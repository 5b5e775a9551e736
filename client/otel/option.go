package otel

import (
	"cmp"
	"errors"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0" // the last with the GenAI conventions
	"go.opentelemetry.io/otel/semconv/v1.41.0/genaiconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/setup"
)

// scope is the instrumentation scope's name.
const scope = "github.com/a2agate/a2agate/client/otel"

// Setting replaces one of [Option]'s defaults.
type Setting func(*config)

type config struct {
	tracers    trace.TracerProvider
	meters     metric.MeterProvider
	propagator propagation.TextMapPropagator
}

// WithTracerProvider replaces the global tracer provider.
func WithTracerProvider(p trace.TracerProvider) Setting { return func(c *config) { c.tracers = p } }

// WithMeterProvider replaces the global meter provider.
func WithMeterProvider(p metric.MeterProvider) Setting { return func(c *config) { c.meters = p } }

// WithPropagator chooses the headers that agents get. The default is W3C trace
// context alone, and not the global propagator, whose baggage is seldom meant
// for another company's agent.
func WithPropagator(p propagation.TextMapPropagator) Setting {
	return func(c *config) { c.propagator = p }
}

// Option returns the option that makes a client report its work.
func Option(settings ...Setting) client.Option {
	var c config
	for _, set := range settings {
		set(&c)
	}
	c.tracers, c.meters = cmp.Or(c.tracers, global.GetTracerProvider()), cmp.Or(c.meters, global.GetMeterProvider())
	c.propagator = cmp.Or[propagation.TextMapPropagator](c.propagator, propagation.TraceContext{})
	metrics, err := newMetrics(c.meters.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL)))
	if err != nil {
		global.Handle(err)
	}
	o := &observer{tracer: c.tracers.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)), propagator: c.propagator, metrics: metrics}
	return func(c *setup.Config) { c.Observer = o }
}

type metrics struct {
	durations map[observe.Kind]metric.Float64Histogram
	counts    map[observe.Kind]metric.Int64Counter
	refusals  metric.Int64Counter
	previews  metric.Int64Counter
}

// newMetrics returns no instrument at all with an error, since a provider need
// not return a usable one with its own.
func newMetrics(meter metric.Meter) (metrics, error) {
	var errs []error
	histogram := func(name, description string, bounds metric.Float64HistogramOption) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithDescription(description), metric.WithUnit("s"), bounds)
		errs = append(errs, err)
		return h
	}
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithDescription(description), metric.WithUnit(unit))
		errs = append(errs, err)
		return c
	}
	// The SDK's default buckets are for milliseconds, and tasks run for up to days.
	long := metric.WithExplicitBucketBoundaries(0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600, 6*3600, 24*3600)
	short := metric.WithExplicitBucketBoundaries(0.0001, 0.0005, 0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120)
	var operation genaiconv.ClientOperationDuration
	m := metrics{
		durations: map[observe.Kind]metric.Float64Histogram{
			observe.Task:     histogram(operation.Name(), operation.Description(), long),
			observe.Card:     histogram("a2agate.card.duration", "Time to get an admitted card, from the cache or the agent.", short),
			observe.Attempt:  histogram("a2agate.attempt.duration", "Time until an agent answers one request.", short),
			observe.Gate:     histogram("a2agate.gate.duration", "Time to judge one result.", short),
			observe.Question: histogram("a2agate.gate.question.duration", "Time to judge one question.", short),
		},
		counts: map[observe.Kind]metric.Int64Counter{
			observe.Retry:  counter("a2agate.retries", "{retry}", "Requests that were repeated."),
			observe.Repeat: counter("a2agate.repeats", "{repeat}", "Keyed messages that were sent again after an answer was lost."),
			observe.Resume: counter("a2agate.resumes", "{resume}", "Streams that were lost while their task went on."),
		},
		refusals: counter("a2agate.refusals", "{refusal}", "Cards, results and questions that were refused."),
		previews: counter("a2agate.previews", "{result}", "Results that were also checked at a higher level, to no effect."),
	}
	if err := errors.Join(errs...); err != nil {
		return metrics{}, err
	}
	return m, nil
}
