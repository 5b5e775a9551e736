package bolt_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust/sign/turns/bolt"
	"github.com/a2agate/a2agate/trust/sign/turns/turnstest"
)

func BenchmarkKeyedSend(b *testing.B) {
	for _, records := range []int{0, 1_000_000} {
		b.Run(fmt.Sprint("records=", records), func(b *testing.B) {
			store := pki.Must(bolt.Open(filepath.Join(b.TempDir(), "turns.db"), time.Hour))
			defer store.Close()
			turnstest.Benchmark(b, store, records)
		})
	}
}
