//go:build unix

// Command bench measures the client against a2a-go's, and prints the tables of
// docs/evidence/performance.md. It counts the client process's CPU and allocations, with
// the server in another process replaying prepared replies.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/a2agate/a2agate/conformance/agenttest"
)

var (
	only    = flag.String("run", "", "measure only the rows that match this regular expression, as table/workload")
	rounds  = flag.Int("rounds", 7, "batches for each contender, of which the median is reported")
	batch   = flag.Duration("batch", 250*time.Millisecond, "how long a batch should last")
	cpuFile = flag.String("cpuprofile", "", "run only a2agate, and write its CPU profile to this file")
	memFile = flag.String("memprofile", "", "run only a2agate, and write a profile of all its allocations to this file")
	streams = flag.Int("streams", 10_000, "how many idle streams to hold open")
	role    = flag.String("role", "", "internal: the part that this process plays")
)

func main() {
	flag.Parse()
	if *role == "server" {
		serve()
		return
	}
	ctx := context.Background()
	server, stop := startServer()
	defer stop()
	if *cpuFile != "" {
		file := must(os.Create(*cpuFile))
		defer file.Close()
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	if *memFile != "" {
		file := must(os.Create(*memFile))
		defer file.Close()
		runtime.MemProfileRate = 512
		defer func() { check(pprof.Lookup("allocs").WriteTo(file, 0)) }()
	}
	fmt.Printf("%s, %s/%s, %d cores, medians of %d batches\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *rounds)
	for _, t := range tables {
		t.print(ctx, server)
	}
	printLimits(ctx, server)
	printFirstReplies(ctx, server)
	printConversations(ctx, server)
	printPolicies(ctx, server)
	printCommands(ctx, server)
	printIdle(ctx, server)
}

// check ends the run at any error, since no figure could be trusted after one.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

type table struct {
	name      string
	protocol  protocol
	workloads []workload
}

var tables = []table{
	{"jsonrpc", jsonrpc, headline},
	{"rest", rest, headline},
	{"grpc", rpc, []workload{text64k, data64k, file8m, chunks10k, waived(text1k)}},
	{"0.3", jsonrpc03, []workload{waived(text64k), waived(data64k), waived(file8m), waived(chunks10k), waived(text1k)}},
	{"shapes", jsonrpc, shapes},
	{"sizes", jsonrpc, sizes},
}

func (t table) print(ctx context.Context, s server) {
	rows := newRows(t.name, "Bare HTTP", "a2a-go", "a2a-go, one check", "a2agate", "a2a-go ÷ a2agate", "a2a-go allocates", "a2agate allocates")
	for _, w := range t.workloads {
		if !rows.wants(w.title()) {
			continue
		}
		costs := t.row(ctx, s, w)
		ours, floor, stock, checked := costs[0], costs[1], costs[2], costs[3]
		rows.print(w.title(), showTime(floor.cpu), showTime(stock.cpu), showTime(checked.cpu), showTime(ours.cpu),
			fmt.Sprintf("**%.1f**", float64(stock.cpu)/float64(ours.cpu)), showBytes(stock.bytes), showBytes(ours.bytes))
	}
}

func (t table) row(ctx context.Context, s server, w workload) []cost {
	ours, closer := s.gate(ctx, t.protocol, w)
	defer closer.Close()
	web := &http.Client{Transport: new(http.Transport)}
	defer web.CloseIdleConnections()
	floor, theirs := s.floor(ctx, t.protocol, w, web), s.stockClient(ctx, t.protocol, web)
	defer theirs.Destroy() //nolint:errcheck // the measuring is over
	var checked call
	if !w.unsigned {
		checked = stock(ctx, theirs, w, s.signatureCheck())
	}
	return measure(w.size(), ours, floor, stock(ctx, theirs, w, nil), checked)
}

const module = "github.com/a2agate/a2agate"

// printCommands compares whole processes, start-up and card fetch included.
func printCommands(ctx context.Context, s server) {
	rows := newRows("command", "a2a-go program", "a2agate send", "CPU ratio", "Elapsed ratio")
	workloads := []workload{text1k, text8m, data6m, file8m, chunks100k}
	workloads = slices.DeleteFunc(workloads, func(w workload) bool { return !rows.wants(w.title()) })
	if len(workloads) == 0 {
		return
	}
	dir := must(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(dir)
	runProcess(exec.CommandContext(ctx, "go", "build", "-o", dir, module+"/cmd/a2agate", module+"/bench/stock"))
	policy := must(agenttest.WritePolicy(dir, s.entry(text1k)))
	for _, w := range workloads {
		commands := [2][]string{
			{"stock", s.URL, w.name},
			{"a2agate", "send", "-a", s.URL, "--policy", policy, "--text", w.name, "--message-id", w.name, "-o", "json"},
		}
		if w.chunks > 0 {
			commands[0], commands[1] = append(commands[0], "stream"), append(commands[1], "--stream")
		} else {
			commands[1] = append(commands[1], "--no-stream")
		}
		var runs [2][]cost
		for range *rounds {
			for i, args := range commands {
				cmd := exec.CommandContext(ctx, filepath.Join(dir, args[0]), args[1:]...)
				cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+dir)
				runs[i] = append(runs[i], runProcess(cmd))
			}
		}
		theirs, ours := median(runs[0]), median(runs[1])
		rows.print(w.title(), showTime(theirs.cpu), showTime(ours.cpu), fmt.Sprintf("**%.2f**", float64(theirs.cpu)/float64(ours.cpu)),
			fmt.Sprintf("%.2f", float64(theirs.elapsed)/float64(ours.elapsed)))
	}
}

// runProcess sends the process's output to the null device.
func runProcess(cmd *exec.Cmd) cost {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	start := time.Now()
	if err := cmd.Run(); err != nil {
		log.Panicf("%v: %v\n%s", cmd, err, &complaint)
	}
	return cost{cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), elapsed: time.Since(start)}
}
