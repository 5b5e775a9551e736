//go:build unix

package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// cost is what one call takes.
type cost struct {
	cpu   time.Duration
	bytes uint64
}

func spent() cost {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for a bad argument
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return cost{time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), memory.TotalAlloc}
}

// measure runs batches of each call in turn, so that all meet the same noise, and
// returns their medians. A nil call costs zero.
func measure(ctx context.Context, parts int, calls ...call) ([]cost, error) {
	repeat := func(c call, n int) (cost, time.Duration, error) {
		runtime.GC() // of the last contender's garbage
		before, start := spent(), time.Now()
		for range n {
			if got, err := c(ctx); err != nil || got != parts {
				return cost{}, 0, fmt.Errorf("expected %d parts, found %d: %w", parts, got, err)
			}
		}
		after := spent()
		each := cost{(after.cpu - before.cpu) / time.Duration(n), (after.bytes - before.bytes) / uint64(n)}
		return each, time.Since(start) / time.Duration(n), nil
	}
	sizes, samples := make([]int, len(calls)), make([][]cost, len(calls))
	const warmUp = 2
	for round := range warmUp + *rounds {
		for i, c := range calls {
			if c == nil {
				continue
			}
			sample, took, err := repeat(c, max(sizes[i], 1))
			if err != nil {
				return nil, err
			}
			if sizes[i] = int(*batch / took); round >= warmUp {
				samples[i] = append(samples[i], sample)
			}
		}
	}
	medians := make([]cost, len(calls))
	for i := range calls {
		medians[i].cpu = median(samples[i], func(c cost) time.Duration { return c.cpu })
		medians[i].bytes = median(samples[i], func(c cost) uint64 { return c.bytes })
	}
	return medians, nil
}

func median[S any, T cmp.Ordered](samples []S, of func(S) T) (middle T) {
	var values []T
	for _, s := range samples {
		values = append(values, of(s))
	}
	if slices.Sort(values); len(values) > 0 {
		middle = values[len(values)/2]
	}
	return middle
}

func showTime(d time.Duration) string {
	switch {
	case d == 0:
		return "-"
	case d < time.Millisecond:
		return fmt.Sprintf("%d µs", d.Microseconds())
	case d < 100*time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1e3)
	}
	return fmt.Sprintf("%d ms", d.Milliseconds())
}

func showBytes(n uint64) string {
	if n < mib {
		return fmt.Sprintf("%d KiB", (n+kib/2)/kib)
	}
	return fmt.Sprintf("%.1f MiB", float64(n)/mib)
}
