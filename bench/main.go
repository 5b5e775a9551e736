//go:build unix

// Command bench measures the client against a2a-go's, and prints the tables of
// docs/evidence/performance.md. It counts the client process's CPU and allocations, with
// the server in another process replaying prepared replies.
package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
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
	flag.Parse()
	if *role == "server" {
		serve()
		return
	}
	ctx, wanted := context.Background(), must(regexp.Compile(*only))
	server, stop := startServer()
	defer stop()
	if *cpuFile != "" {
		file := must(os.Create(*cpuFile))
		defer file.Close()
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%s, %s/%s, %d cores, medians of %d batches\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *rounds)
	for _, t := range tables {
		t.print(ctx, server, wanted)
	}
	printCommands(ctx, server, wanted)
	if wanted.MatchString("idle") {
		printIdle(ctx, server)
	}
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

func (t table) print(ctx context.Context, s server, wanted *regexp.Regexp) {
	header := "\n| " + t.name + " | Bare HTTP | a2a-go | a2a-go, one check | a2agate | a2a-go ÷ a2agate " +
		"| a2a-go allocates | a2agate allocates |\n|---|--:|--:|--:|--:|--:|--:|--:|\n"
	var note string
	for _, w := range t.workloads {
		if !wanted.MatchString(t.name + "/" + w.title()) {
			continue
		}
		costs := t.row(ctx, s, w)
		ours, floor, stock, checked, check, both := costs[0], costs[1], costs[2], costs[3], costs[4], costs[5]
		fmt.Printf("%s| %s | %s | %s | %s | %s | **%.1f** | %s | %s |\n",
			header, w.title(), showTime(floor.cpu), showTime(stock.cpu), showTime(checked.cpu),
			showTime(ours.cpu), float64(stock.cpu)/float64(ours.cpu), showBytes(stock.bytes), showBytes(ours.bytes))
		if header = ""; check.cpu > 0 {
			note = fmt.Sprintf("\nOne bare signature check takes %s. A verified 1 KiB call costs %.2f times the floor plus that, "+
				"and %.2f times a loop that does both (%s).\n",
				showTime(check.cpu), float64(ours.cpu)/float64(floor.cpu+check.cpu), float64(ours.cpu)/float64(both.cpu), showTime(both.cpu))
		}
	}
	fmt.Print(note)
}

func (t table) row(ctx context.Context, s server, w workload) []cost {
	ours, closer := s.gate(ctx, t.protocol, w)
	defer closer.Close()
	if *cpuFile != "" {
		return measure(w.parts(), ours, nil, nil, nil, nil, nil)
	}
	web := &http.Client{Transport: new(http.Transport)}
	defer web.CloseIdleConnections()
	floor, theirs := s.floor(ctx, t.protocol, w, web), s.stockClient(ctx, t.protocol, web)
	defer theirs.Destroy() //nolint:errcheck // the measuring is over
	var checked, bare, both call
	if checkSeal := s.signatureCheck(); !w.unsigned {
		checked = stock(ctx, theirs, w, checkSeal)
		if w.name == text1k.name && floor != nil {
			reply := must(theirs.SendMessage(ctx, &a2a.SendMessageRequest{Message: w.message()}))
			bare = func() int {
				checkSeal(reply.Meta())
				return 1
			}
			both = func() int { return min(floor(), bare()) }
		}
	}
	return measure(w.parts(), ours, floor, stock(ctx, theirs, w, nil), checked, bare, both)
}
