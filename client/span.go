package client

import (
	"cmp"
	"context"
	"sync"

	"github.com/a2agate/a2agate/internal/observe"
)

// span carries a task's trace from call to call.
type span struct {
	mu  sync.Mutex
	ctx context.Context
	end func(observe.Outcome)
}

// joinSpan returns ctx within the task's span, which lasts until the task ends
// or asks. A further turn's span is a child of the one before.
func (t *Task) joinSpan(ctx context.Context) context.Context {
	s, observer := &t.span, t.agent.conn.scope.client.config.Observer
	if observer == nil {
		return ctx
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx != nil {
		ctx = observer.Continue(ctx, s.ctx)
	}
	if s.end == nil && !t.state().Terminal() {
		ctx, s.end = t.agent.conn.begin(ctx, observe.Task)
		s.ctx = ctx
	}
	return ctx
}

func (t *Task) finishSpan(err error) {
	t.span.mu.Lock()
	defer t.span.mu.Unlock()
	if end, now := t.span.end, t.driver.Status(); end != nil {
		t.span.end = nil
		end(observe.Outcome{
			TaskID: now.ID(), ContextID: now.ContextID(), State: now.State().String(),
			Assurance: string(now.Result().Evidence().Assurance), Err: cmp.Or(typed(err, ""), now.Err()),
		})
	}
}
