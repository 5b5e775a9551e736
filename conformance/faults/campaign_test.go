package faults_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/faults"
)

var (
	full    = flag.Bool("full", false, "run 10,000 tasks, and cut streams at every byte")
	compare = flag.Bool("compare", false, "run the same tasks with a2a-go's client, and print both in a table")
	seed    = flag.Uint64("seed", 1, "the seed of the tasks and of the faults")
)

// caller runs jobs on one agent. The error explains an outcome that is unsound.
type caller interface {
	run(context.Context, job) (outcome, error)
	close() error
}

func jobs(n int) []job {
	r := rand.New(rand.NewPCG(*seed, 1))
	all := make([]job, n)
	for i := range all {
		fate := r.IntN(10)
		all[i] = job{
			name: fmt.Sprint("job", i), binding: bindings[i%len(bindings)], secure: r.IntN(2) == 0, polled: r.IntN(3) == 0,
			questions: max(r.IntN(6)-3, 0), fails: fate == 0, forged: fate == 1, unsigned: fate != 1 && r.IntN(3) == 0,
		}
	}
	return all
}

// tally is what became of a campaign.
type tally struct {
	outcomes                      map[outcome]int
	requests, faults              int
	repeated, ranUnstarted        int
	openRequests, openConnections int
	timedOut                      int // sends, which should be only those that a stall met
	complaints                    []string
}

// campaign runs the jobs side by side, with a fault on a share of the requests.
func campaign(t *testing.T, all []job, share float64, connect func(*testing.T, stage) caller) tally {
	type kind struct{ secure, forged, unsigned bool }
	plan, stages, callers := faults.Random(*seed, share), map[kind]stage{}, map[kind]caller{}
	for _, k := range []kind{{}, {forged: true}, {unsigned: true}, {secure: true}, {secure: true, forged: true},
		{secure: true, unsigned: true}} {
		options := []agenttest.Option{agenttest.Executor(worker(10 * time.Millisecond))}
		if k.forged {
			options = append(options, agenttest.Misbehave(agenttest.TamperedArtifact))
		} else if k.unsigned {
			options = append(options, agenttest.Unsigned(), agenttest.Versions("1.0", "0.3"))
		}
		stages[k] = newStage(t, plan, k.secure, options...)
		callers[k] = connect(t, stages[k])
	}

	result := tally{outcomes: map[outcome]int{}}
	unstarted := map[string]bool{}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(min(len(all)/10, 100)) // more would starve a small machine into timeouts
	for _, j := range all {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			got, why := callers[kind{j.secure, j.forged, j.unsigned}].run(ctx, j)
			mu.Lock()
			defer mu.Unlock()
			result.outcomes[got]++
			if got == unknown && strings.Contains(why.Error(), "Timeouts.") {
				result.timedOut++
			}
			unstarted[j.message(0).ID] = got == neverStarted
			if slices.Contains(unsound, got) {
				result.complaints = append(result.complaints, fmt.Sprintf("%+v: %s: %v", j, got, why))
			}
			return nil
		})
	}
	_ = group.Wait() // no job returns an error

	for k, s := range stages {
		result.openRequests += s.settled(t, noRequest).OpenRequests
		if err := callers[k].close(); err != nil {
			t.Error(err)
		}
		counts := s.settled(t, noConnection)
		result.requests, result.openConnections = result.requests+counts.Requests, result.openConnections+counts.OpenConnections
		for _, n := range counts.Faults {
			result.faults += n
		}
		for id, runs := range s.Executions() {
			if runs > 1 {
				result.repeated++
			}
			if unstarted[id] {
				result.ranUnstarted++
			}
		}
	}
	return result
}

type row struct {
	name  string
	count int
	bad   bool // any but zero breaks a promise
}

func (r tally) rows() []row {
	rows := []row{{"requests", r.requests, false}, {"faults that struck", r.faults, false}}
	for _, o := range slices.Concat(sound, unsound) {
		rows = append(rows, row{string(o), r.outcomes[o], slices.Contains(unsound, o)})
	}
	return append(rows,
		row{"messages run twice", r.repeated, true},
		row{"reported as not started, yet run", r.ranUnstarted, true},
		row{"requests left open", r.openRequests, true},
		row{"connections open after closing", r.openConnections, true})
}

func table(heading string, columns ...tally) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n|---|%s\n", heading, strings.Repeat("--:|", len(columns)))
	for i, r := range columns[0].rows() {
		fmt.Fprintf(&b, "| %s |", r.name)
		for _, column := range columns {
			fmt.Fprintf(&b, " %d |", column.rows()[i].count)
		}
		b.WriteString("\n")
	}
	return b.String()
}

// endure runs the jobs with this project's client, and holds it to its promises.
func endure(t *testing.T, all []job) tally {
	got := campaign(t, all, 1.0/3, newOurs)
	for _, complaint := range got.complaints[:min(len(got.complaints), 20)] {
		t.Error(complaint)
	}
	for _, r := range got.rows() {
		if r.bad && r.count > 0 {
			t.Errorf("%s: %d", r.name, r.count)
		}
	}
	for _, o := range []outcome{verified, failed, unknown} {
		if got.outcomes[o] == 0 {
			t.Errorf("no task ended as %q, so that path went untested", o)
		}
	}
	if got.faults < got.requests/4 || got.outcomes[verified] < len(all)/3 {
		t.Errorf("expected a fault on about a third of the requests, and many tasks completed all the same; %d sends timed out", got.timedOut)
	}
	t.Log("\n" + table("| | a2agate |", got))
	return got
}

func TestTasksReachTheirTrueOutcomeThroughFaults(t *testing.T) {
	t.Parallel()
	all := jobs(200)
	if *full {
		all = jobs(10_000)
	}
	got := endure(t, all)
	if got.outcomes[forgeryCaught] == 0 {
		t.Error("no forgery reached the gate")
	}
	if *compare {
		fmt.Print(table(fmt.Sprintf("| Of %d tasks | a2agate | a2a-go |", len(all)), got, campaign(t, all, 1.0/3, newStock)))
	}
}

func TestTasksInVersion03DoToo(t *testing.T) {
	t.Parallel()
	all := jobs(150)
	if *full {
		all = jobs(2000)
	}
	for i := range all {
		all[i].version, all[i].unsigned, all[i].forged = "0.3", true, false
	}
	endure(t, all)
}

// This shows that the table's differences come from the faults and the forgeries,
// and that the tally notices a wrong result.
func TestWithoutFaultsTheClientsDifferOnlyOnForgeries(t *testing.T) {
	all := jobs(60)
	want := map[outcome]int{}
	for _, j := range all {
		switch {
		case j.forged:
			want[forgeryCaught]++
		case j.fails:
			want[failed]++
		default:
			want[verified]++
		}
	}
	ours, stock := campaign(t, all, 0, newOurs), campaign(t, all, 0, newStock)
	for theirs, o := range map[outcome]outcome{verified: verified, failed: failed, forgeryAccepted: forgeryCaught} {
		if ours.outcomes[o] != want[o] || stock.outcomes[theirs] != want[o] {
			t.Errorf("%s: expected %d, found\n%s%q\n%q", o, want[o], table("| | a2agate | a2a-go |", ours, stock), ours.complaints, stock.complaints)
		}
	}
}
