package stagger_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2agate/a2agate/internal/stagger"
)

func TestASlotIsFreedOnceByLeavingOrByTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := stagger.New(1, time.Second)
		enter := func(ctx context.Context, want time.Duration) func() {
			t.Helper()
			began, leave := time.Now(), q.Enter(ctx)
			if waited := time.Since(began); waited != want {
				t.Errorf("waited %v, want %v", waited, want)
			}
			return leave
		}
		enter(t.Context(), 0)()
		slow := enter(t.Context(), 0)
		enter(t.Context(), time.Second)
		slow()
		ended, end := context.WithCancel(t.Context())
		end()
		enter(ended, 0)()
		enter(t.Context(), time.Second)()
	})
}
