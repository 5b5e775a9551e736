//go:build unix

package main

import (
	"cmp"
	"fmt"
	"log"
	"regexp"
	"runtime"
	"slices"
	"strings"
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
func repeat(c call, n, size int) cost {
	runtime.GC() // of the last contender's garbage
	cpuBefore, bytesBefore := spent()
	start := time.Now()
	for range n {
		if got := c(); got != size {
			log.Panicf("expected a result of size %d, found %d", size, got)
		}
	}
	cpu, bytes := spent()
	return cost{(cpu - cpuBefore) / time.Duration(n), time.Since(start) / time.Duration(n), (bytes - bytesBefore) / uint64(n)}
}

// measure runs batches of each call in turn, so that all meet the same noise, and
// returns their medians. A nil call costs zero, and so does any but the first under a profiler.
func measure(size int, calls ...call) (medians []cost) {
	batches, samples := make([]int, len(calls)), make([][]cost, len(calls))
	const warmUp = 2
	for round := range warmUp + *rounds {
		for i, c := range calls {
			if c == nil || i > 0 && *cpuFile+*memFile != "" {
				continue
			}
			sample := repeat(c, max(batches[i], 1), size)
			if batches[i] = int(*batch / sample.elapsed); round >= warmUp {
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

// rows prints a table in Markdown, unless none of its rows is wanted.
type rows struct{ name, header string }

func newRows(name string, columns ...string) *rows {
	return &rows{name, "\n| " + name + " | " + strings.Join(columns, " | ") + " |\n|---|" + strings.Repeat("--:|", len(columns)) + "\n"}
}

func (r *rows) wants(title string) bool { return must(regexp.MatchString(*only, r.name+"/"+title)) }

func (r *rows) print(cells ...string) {
	fmt.Print(r.header, "| ", strings.Join(cells, " | "), " |\n")
	r.header = ""
}
