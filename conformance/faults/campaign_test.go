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
	compare = flag.Bool("compare", false, "run the keyed agent's tasks with a2a-go's client too")
	seed    = flag.Uint64("seed", 1, "the seed of the tasks and of the faults")
)

// caller runs jobs on one agent. The error explains an outcome that is unsound.
type caller interface {
	run(context.Context, job) (outcome, error)
	close() error
}

func size(usual, ifFull int) int {
	if *full {
		return ifFull
	}
	return usual
}

func jobs(n int) []job {
	r := rand.New(rand.NewPCG(*seed, 1))
	all := make([]job, n)
	for i := range all {
		fate := r.IntN(10)
		all[i] = job{
			name: fmt.Sprint("job", i), binding: bindings[i%len(bindings)], secure: r.IntN(2) == 0, polled: r.IntN(3) == 0,
			questions: max(r.IntN(6)-3, 0), fails: fate == 0, forged: fate == 1, waived: fate != 1 && r.IntN(3) == 0,
		}
	}
	return all
}

// tally is what became of a campaign.
type tally struct {
	outcomes                      map[outcome]int
	requests, faults, held        int
	arrivedTwice, overtaken       int
	ranTwice                      int
	ranUnstarted, ranUnknown      int
	openRequests, openConnections int
	why                           map[outcome][]string
}

// campaign is a kind of agent, a network and a client.
type campaign struct {
	vendor  vendor
	share   float64       // of the requests, which meet a fault
	also    []faults.Kind // of the faults that come only if named
	connect func(t *testing.T, s stage, waived bool) caller
}

const third = 1.0 / 3

var (
	lateAndDoubled = []faults.Kind{faults.Late, faults.Double}
	// No client can keep an agent without keys from running what the network has doubled.
	lateOnly = []faults.Kind{faults.Late}
)

// run runs the jobs side by side.
func (c campaign) run(t *testing.T, all []job) tally {
	type kind struct{ secure, forged, waived bool }
	plan, stages, callers := faults.Random(*seed, c.share, c.also...), map[kind]stage{}, map[kind]caller{}
	for _, k := range []kind{{}, {forged: true}, {waived: true}, {secure: true}, {secure: true, forged: true},
		{secure: true, waived: true}} {
		options := append(c.vendor.options(), agenttest.Executor(worker(10*time.Millisecond)))
		if k.forged {
			options = append(options, agenttest.Misbehave(agenttest.TamperedArtifact))
		} else if k.waived && c.vendor != keyed {
			options = append(options, agenttest.Unsigned(), agenttest.Versions("1.0", "0.3"))
		}
		s := newStage(t, plan, k.secure, options...)
		if c.vendor == listing && *full { // on a busy machine, a page of 100 tasks can outlast a stall
			s.headers = 3 * time.Second
		}
		stages[k], callers[k] = s, c.connect(t, s, k.waived)
	}

	result := tally{outcomes: map[outcome]int{}, why: map[outcome][]string{}}
	byFirstMessage := map[string]outcome{}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(min(len(all)/3, 100)) // more would starve a small machine into timeouts
	for _, j := range all {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			got, why := callers[kind{j.secure, j.forged, j.waived}].run(ctx, j)
			mu.Lock()
			defer mu.Unlock()
			result.outcomes[got]++
			byFirstMessage[j.message(0).ID] = got
			if len(result.why[got]) < 10 {
				result.why[got] = append(result.why[got], fmt.Sprintf("%+v: %v", j, why))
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
		result.add(s, s.settled(t, noConnection), byFirstMessage)
	}
	return result
}

// add takes in what one agent and its proxy have counted.
func (r *tally) add(s stage, counts faults.Counts, byFirstMessage map[string]outcome) {
	r.requests, r.openConnections = r.requests+counts.Requests, r.openConnections+counts.OpenConnections
	r.held += counts.Faults[faults.Late] + counts.Faults[faults.Double]
	for _, n := range counts.Faults {
		r.faults += n
	}
	repeated, overtaken := s.arrivals.counts()
	r.arrivedTwice, r.overtaken = r.arrivedTwice+repeated, r.overtaken+overtaken
	r.ranTwice += aboveOne(s.Executions())
	for id := range s.Executions() {
		switch byFirstMessage[id] {
		case neverStarted:
			r.ranUnstarted++
		case unknown:
			r.ranUnknown++
		}
	}
}

// The rows that aren't outcomes, as far as a test names them.
const (
	arrivedTwice = "messages that reached the agent twice"
	ranTwice     = "messages run twice"
	notFound     = "`DELIVERY_UNKNOWN`, though the task had started"
)

type row struct {
	name  string
	count int
	bad   bool // any but zero breaks a promise, whatever the agent
}

func (r tally) rows() []row {
	rows := []row{
		{"requests", r.requests, false},
		{"faults that struck", r.faults, false},
		{"of those, late or doubled", r.held, false},
		{arrivedTwice, r.arrivedTwice, false},
		{"arrivals after a later message of the task", r.overtaken, false},
	}
	for _, o := range slices.Concat(sound, unsound) {
		rows = append(rows, row{string(o), r.outcomes[o], slices.Contains(unsound, o)})
	}
	return append(rows,
		row{ranTwice, r.ranTwice, true},
		row{notFound, r.ranUnknown, false},
		row{"reported as not started, yet run", r.ranUnstarted, true},
		row{"requests left open", r.openRequests, true},
		row{"connections open after closing", r.openConnections, true})
}

func table(heading string, columns ...tally) string {
	var b strings.Builder
	fmt.Fprintf(&b, "\n%s\n|---|%s\n", heading, strings.Repeat("--:|", len(columns)))
	for i, r := range columns[0].rows() {
		fmt.Fprintf(&b, "| %s |", r.name)
		for _, column := range columns {
			fmt.Fprintf(&b, " %d |", column.rows()[i].count)
		}
		b.WriteString("\n")
	}
	return b.String()
}

// endure runs the jobs with this project's client. It holds the client to the promises
// that it makes of every agent, and to a zero in each of the further rows.
func endure(t *testing.T, v vendor, also []faults.Kind, all []job, zeros ...string) tally {
	got := campaign{v, third, also, newOurs}.run(t, all)
	for _, r := range got.rows() {
		if (r.bad || slices.Contains(zeros, r.name)) && r.count > 0 {
			t.Errorf("%s: %d\n%s", r.name, r.count, strings.Join(got.why[outcome(r.name)], "\n"))
		}
	}
	if got.outcomes[failed] == 0 || got.outcomes[forgeryCaught] == 0 || got.outcomes[verified] < len(all)/3 {
		t.Error("expected many tasks completed, and some failed and refused")
	}
	if got.faults < got.requests/4 || got.held == 0 {
		t.Error("expected a fault on about a third of the requests, and late deliveries among them")
	}
	t.Log(table(fmt.Sprintf("| Of %d tasks | %s |", len(all), v), got))
	return got
}

func TestEveryTaskOfAKeyedAgentRunsOnceAndReachesItsTrueOutcome(t *testing.T) {
	t.Parallel()
	all := jobs(size(200, 10_000))
	if got := endure(t, keyed, lateAndDoubled, all, string(unknown), string(replyUnknown)); got.arrivedTwice == 0 {
		t.Error("no message arrived twice, so the keys went untested")
	}
	if *compare {
		t.Log(table("| | a2a-go |", campaign{keyed, third, lateAndDoubled, newStock}.run(t, all)))
	}
}

func TestEveryTaskThatStartedIsFoundWhereTheAgentLists(t *testing.T) {
	t.Parallel()
	endure(t, listing, lateOnly, jobs(size(90, 10_000)), arrivedTwice, notFound)
}

func TestNothingIsSentTwiceWhereTheAgentHasNeitherKeysNorListings(t *testing.T) {
	t.Parallel()
	all := jobs(size(120, 2000))
	for i := range all {
		if all[i].waived {
			all[i].version = "0.3"
		}
	}
	if got := endure(t, bare, lateOnly, all, arrivedTwice); got.ranUnknown == 0 {
		t.Error("no task was lost, so the count of those that aren't found went untested")
	}
}

// This shows that the keyed agent's zeros come from its keys, and that the tally can fail.
func TestWithoutKeysTheSameFaultsRunMessagesTwice(t *testing.T) {
	t.Parallel()
	all := jobs(size(90, 2000))
	got := campaign{bare, third, slices.Repeat(lateAndDoubled, size(3, 1)), newOurs}.run(t, all)
	if got.ranTwice == 0 || got.outcomes[unknown] == 0 {
		t.Error("expected messages run twice, and deliveries unknown")
	}
	t.Log(table(fmt.Sprintf("| Of %d tasks | keys off |", len(all)), got))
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
	ours, stock := campaign{vendor: keyed, connect: newOurs}.run(t, all), campaign{vendor: keyed, connect: newStock}.run(t, all)
	for theirs, o := range map[outcome]outcome{verified: verified, failed: failed, forgeryAccepted: forgeryCaught} {
		if ours.outcomes[o] != want[o] || stock.outcomes[theirs] != want[o] {
			t.Errorf("%s: expected %d, found%s%q\n%q", o, want[o], table("| | a2agate | a2a-go |", ours, stock), ours.why, stock.why)
		}
	}
}
