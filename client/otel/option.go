package otel

import (
	"cmp"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0" // the last with the GenAI conventions
	"go.opentelemetry.io/otel/trace"

	"github.com/a2agate/a2agate/client"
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
