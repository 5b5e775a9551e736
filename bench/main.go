//go:build unix

// Command bench measures the client against a2a-go's, and prints the tables of
// docs/evidence/performance.md. It counts the client process's CPU and allocations, with
// the server in another process replaying prepared replies.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"time"
)

var (
	only    = flag.String("run", "", "measure only the rows that match this regular expression, as table/workload")
	rounds  = flag.Int("rounds", 7, "batches for each contender, of which the median is reported")
	batch   = flag.Duration("batch", 250*time.Millisecond, "how long a batch should last")
	cpuFile = flag.String("cpuprofile", "", "run only a2agate, and write its CPU profile to this file")
	streams = flag.Int("streams", 10_000, "how many idle streams to hold open")
	role    = flag.String("role", "", "internal: the part that this process plays")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// must is for setting up, where an error is a fault of this program or its machine. The calls that are measured return theirs.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func run(ctx context.Context) error {
	if *role == "server" {
		return serve()
	}
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	server, stop := startServer()
	defer stop()
	if *cpuFile != "" {
		file, err := os.Create(*cpuFile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%s, %s/%s, %d cores, medians of %d batches\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *rounds)
	for _, t := range tables {
		if err := t.print(ctx, server, wanted); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	if err := printCommands(ctx, server, wanted); err != nil {
		return err
	}
	if wanted.MatchString("idle") {
		return printIdle(ctx, server)
	}
	return nil
}
