package limit_test

import (
	"runtime"
	"testing"

	"github.com/a2agate/a2agate/internal/limit"
)

func TestAPoolLendsAThingToOneAtATimeAndLetsGoOfItOnceIdle(t *testing.T) {
	var pool limit.Pool[[1 << 10]byte]
	first := pool.Get()
	first[0] = 1
	pool.Put(first)
	if again, other := pool.Get(), pool.Get(); again != first || other == first {
		t.Fatalf("put %p, and got %p and then %p", first, again, other)
	}
	pool.Put(first)
	for range 3 {
		runtime.GC()
	}
	if pool.Get()[0] != 0 {
		t.Error("the pool still holds what was put three collections ago")
	}
}
