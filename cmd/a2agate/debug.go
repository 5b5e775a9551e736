package main

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/a2agate/a2agate/internal/observe"
)

// debugLog logs what a telemetry backend would be told, which holds no header
// and no content.
type debugLog struct{ logger *slog.Logger }

func (d debugLog) Begin(ctx context.Context, step observe.Step) (context.Context, func(observe.Outcome)) {
	began := time.Now()
	return ctx, func(o observe.Outcome) {
		attrs := []any{"took", time.Since(began).Round(time.Microsecond)}
		if step.Kind == observe.Attempt {
			attrs = append(attrs, "operation", step.Operation, "binding", step.Binding, "status", o.HTTPStatus)
		}
		if o.State != "" {
			attrs = append(attrs, "task", o.TaskID, "state", o.State)
		}
		if o.Err != nil {
			attrs = append(attrs, "error", o.Err.Error())
		}
		d.logger.DebugContext(ctx, stepNames[step.Kind], attrs...)
	}
}

func (d debugLog) Count(ctx context.Context, step observe.Step) {
	d.logger.DebugContext(ctx, stepNames[step.Kind])
}

func (debugLog) Continue(ctx, _ context.Context) context.Context { return ctx }
func (debugLog) Inject(context.Context, http.Header)             {}

var stepNames = map[observe.Kind]string{
	observe.Task: "task", observe.Card: "card", observe.Attempt: "request",
	observe.Gate: "gate", observe.Retry: "retry", observe.Resume: "resume",
}
