package ledger

import (
	"context"
	"time"
)

// deadline ends the uses of the store that began within one second, so that none needs a timer of its own.
type deadline struct {
	context.Context
	cancel     context.CancelFunc // it is left to run out
	takesUntil time.Time
}

// detached has a caller's values, and outlasts the caller until a deadline.
type detached struct {
	*deadline
	values context.Context //nolint:containedctx // it is itself a context
}

func (d detached) Value(key any) any { return d.values.Value(key) }

// updateRegardless is [Ledger.update] for changes that must be made even if their caller has gone.
func (l *Ledger) updateRegardless(ctx context.Context, edit func(*transaction)) error {
	d := l.deadline.Load()
	if now := time.Now(); d == nil || now.After(d.takesUntil) {
		d = &deadline{takesUntil: now.Add(time.Second)}
		d.Context, d.cancel = context.WithDeadline(context.Background(), now.Add(storeTimeout))
		l.deadline.Store(d)
	}
	return l.transact(detached{d, context.WithoutCancel(ctx)}, edit)
}
