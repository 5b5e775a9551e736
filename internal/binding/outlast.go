package binding

import (
	"context"
	"sync/atomic"
	"time"
)

// Linger is how long a call waits, past the end of its context, for a send that
// is under way. An attempt that has no connection by then is given up.
const Linger = time.Second

// outlast is what the attempts of one send share with Outlast.
type outlast struct {
	life    context.Context
	attempt atomic.Pointer[trace] // the latest over HTTP
}

type outlastKey struct{}

// Outlast lets an attempt at a send go on for grace after ctx ends, since its
// answer is the only way to learn the task's id. No further attempt begins. Once
// answered has been called, the attempt ends with ctx again. End ends it at once.
func Outlast(ctx context.Context, grace time.Duration) (_ context.Context, answered func(), end context.CancelCauseFunc) {
	life, cancel := context.WithCancelCause(context.Background())
	o := &outlast{life: life}
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		wait := func(d time.Duration) {
			select {
			case <-time.After(d):
			case <-done:
			}
		}
		if wait(min(Linger/2, grace)); !o.attempt.Load().unconnected() {
			wait(grace - Linger/2)
		}
		cancel(context.Cause(ctx))
	})
	return context.WithValue(ctx, outlastKey{}, o), func() { close(done) }, func(cause error) { stop(); cancel(cause) }
}

// AttemptContext returns the context for one attempt of a request.
func AttemptContext(ctx context.Context) context.Context {
	if o, ok := ctx.Value(outlastKey{}).(*outlast); ok && ctx.Err() == nil {
		return outlasting{o.life, context.WithoutCancel(ctx)}
	}
	return ctx
}

// outlasting ends with one context, and has another's values.
type outlasting struct {
	context.Context
	values context.Context
}

func (c outlasting) Value(key any) any {
	if v := c.values.Value(key); v != nil {
		return v
	}
	return c.Context.Value(key)
}
