//go:build unix

package main

import (
	"cmp"
	"fmt"
	"log"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// cost is what one call, or one process, takes.
type cost struct {
	cpu, elapsed time.Duration
	bytes        uint64
}

func spent() (cpu time.Duration, bytes uint64) {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), memory.TotalAlloc
}

// repeat returns the mean cost of n calls, each of which must bring the whole result.
func repeat(c call, n, parts int) cost {
	runtime.GC() // of the last contender's garbage
	cpuBefore, bytesBefore := spent()
	start := time.Now()
	for range n {
		if got := c(); got != parts {
			log.Panicf("expected %d parts, found %d", parts, got)
		}
	}
	cpu, bytes := spent()
	return cost{(cpu - cpuBefore) / time.Duration(n), time.Since(start) / time.Duration(n), (bytes - bytesBefore) / uint64(n)}
}

// measure runs batches of each call in turn, so that all meet the same noise, and
// returns their medians. A nil call costs zero.
func measure(parts int, calls ...call) (medians []cost) {
	sizes, samples := make([]int, len(calls)), make([][]cost, len(calls))
	const warmUp = 2
	for round := range warmUp + *rounds {
		for i, c := range calls {
			if c == nil {
				continue
			}
			sample := repeat(c, max(sizes[i], 1), parts)
			if sizes[i] = int(*batch / sample.elapsed); round >= warmUp {
				samples[i] = append(samples[i], sample)
			}
		}
	}
	for _, ofOneCall := range samples {
		medians = append(medians, median(ofOneCall))
	}
	return medians
}

// median takes each measure by itself.
func median(samples []cost) cost {
	if len(samples) == 0 {
		return cost{}
	}
	middle := func(order func(a, b cost) int) cost {
		return slices.SortedFunc(slices.Values(samples), order)[len(samples)/2]
	}
	return cost{
		cpu:     middle(func(a, b cost) int { return cmp.Compare(a.cpu, b.cpu) }).cpu,
		elapsed: middle(func(a, b cost) int { return cmp.Compare(a.elapsed, b.elapsed) }).elapsed,
		bytes:   middle(func(a, b cost) int { return cmp.Compare(a.bytes, b.bytes) }).bytes,
	}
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
