//go:build linux || darwin

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"golang.org/x/sync/errgroup"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/faults"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pgtest"
	"github.com/a2agate/a2agate/trust"
)

var (
	fullSize = flag.Bool("full", false, "run 10,000 verified tasks on the replicas, and 2,000 plain ones")
	jobSeed  = flag.Uint64("seed", 1, "the seed of the replicas' tasks")
)

func usualOrFull[T any](usual, full T) T {
	if *fullSize {
		return full
	}
	return usual
}

// The rows of a campaign's tally that a test names.
const (
	rightVerified = "verified, with the right answer"
	rightPlain    = "plain, with the right answer"
	unknownAtKill = "unknown: in flight at a kill"
	brokenAtKill  = "plain, and broken: in flight at a kill"
	refused       = "refused"
)

// cluster is three proxies behind a balancer, and what their callers have seen.
type cluster struct {
	*site
	*balancer
	url      string
	store    func(replica int) string
	network  *faults.Proxy
	replicas []*exec.Cmd

	restarts, rotations int
	kills               []interval
	endings             []*ending
	ended               atomic.Int64
	sealKeys            sync.Map
}

func newCluster(t *testing.T, store func(replica int) string) *cluster {
	s := newSite(t, agenttest.Executor(a2asrv.AgentExecutorFunc(pacedEcho)),
		agenttest.Bindings(wiretest.Protocols()...), agenttest.Versions("1.0", "0.3"))
	c := &cluster{site: s, balancer: newBalancer(t, 3), store: store, network: faults.New(cutOnce())}
	front := httptest.NewUnstartedServer(c.handler())
	front.Listener = c.network.Front(front.Listener)
	front.Start()
	t.Cleanup(front.Close)
	t.Cleanup(c.network.Close)
	c.url = front.URL
	for i := range c.backends {
		c.replicas = append(c.replicas, c.startReplica(i))
	}
	return c
}

func (c *cluster) startReplica(i int) *exec.Cmd {
	cmd := c.start(c.proxy("", "--listen", c.backends[i].address, "--url", c.url, "--store", c.store(i), "--notice", "500ms"))
	c.until("the balancer took a replica back", func() bool { return !c.backends[i].down.Load() })
	return cmd
}

// restart replaces the next replica.
func (c *cluster) restart(kill bool) {
	i := c.restarts % len(c.replicas)
	if began := time.Now(); kill {
		wiretest.Check(c, c.replicas[i].Process.Kill())
		if err := c.replicas[i].Wait(); fmt.Sprint(err) != "signal: killed" {
			c.Errorf("a replica had ended by itself: %v", err)
		}
		c.backends[i].network.CloseIdleConnections() // the kill is over once no send can be written to a dead connection
		c.kills = append(c.kills, interval{c.backends[i], began, time.Now()})
	} else {
		terminate(c.replicas[i])
		wiretest.Check(c, c.replicas[i].Wait())
	}
	c.restarts++
	c.replicas[i] = c.startReplica(i)
}

// rotate adds a seal key. Only a full run lasts long enough for the replicas to find it by themselves.
func (c *cluster) rotate() {
	after := 3*time.Second + usualOrFull(0, reloadEvery)
	wiretest.Check(c, c.command("", "keys", "rotate", "--after", after.String()).Run())
	for i := 0; i < len(c.replicas) && !*fullSize; i++ {
		wiretest.Check(c, c.replicas[i].Process.Signal(syscall.SIGHUP))
	}
	c.rotations++
}

func (c *cluster) keysSeen() (n int) {
	for range c.sealKeys.Range {
		n++
	}
	return n
}

// run runs at least so many jobs side by side. It calls disturb until they have all begun, and goes on until that reports enough.
func (c *cluster) run(jobs, atOnce int, disturb func() (enough bool)) {
	agent, reader, customers := c.verifier(c.url), c.verifier(c.url), c.customers(c.url)
	var enough, begun atomic.Bool
	var feeder sync.WaitGroup
	var group errgroup.Group
	group.SetLimit(atOnce)
	feeder.Go(func() {
		for i := 0; i < jobs || !enough.Load(); i++ {
			j, e := newJob(*jobSeed, i), new(ending)
			c.endings = append(c.endings, e)
			group.Go(func() error {
				ctx, cancel := context.WithTimeout(c.Context(), 2*time.Minute)
				defer cancel()
				defer c.ended.Add(1)
				if j.plain != "" {
					*e = j.runPlain(ctx, customers)
				} else if *e = j.runVerified(ctx, agent); e.err == nil {
					c.sealKeys.Store(e.evidence.KeyID, true)
					e.readAgain(ctx, reader)
				}
				return nil
			})
		}
		begun.Store(true)
	})
	defer enough.Store(true) // should the test end early
	for !begun.Load() {
		before := c.ended.Load()
		c.until("tasks went on", func() bool { return begun.Load() || c.ended.Load() > before+int64(jobs/50) })
		enough.Store(begun.Load() || disturb())
	}
	feeder.Wait()
	_ = group.Wait() // no job returns an error

	// By now most results were sealed by a process that is gone, with a key that has been replaced.
	reader = c.verifier(c.url)
	for _, e := range c.endings {
		group.Go(func() error { e.readAgain(c.Context(), reader); return nil })
	}
	_ = group.Wait()
	for _, replica := range c.backends {
		if status := health(replica.address); status != http.StatusOK {
			c.Errorf("at the end, a replica's health gave %d", status)
		}
	}
}

// tally returns the jobs by what became of them, and logs their numbers.
func (c *cluster) tally() map[string][]*ending {
	rows, runs, inFlight := map[string][]*ending{}, c.upstream.Executions(), c.inFlight(c.kills)
	for _, e := range c.endings {
		twice, unrun := false, false
		for turn := range e.turn + 1 {
			n := runs[e.messageID(turn)]
			twice, unrun = twice || n > 1, unrun || n == 0
		}
		row, struck := "lost", inFlight[e.messageID(e.turn)]
		switch refusal, coded := errors.AsType[*trust.Error](e.err); {
		case twice:
			row = "run twice"
		case errors.Is(e.err, errWrongAnswer) || e.err == nil && unrun:
			row = "wrong"
		case errors.Is(e.err, errOtherSeal):
			row = "another seal on a later read"
		case e.err == nil && e.plain == "":
			row = rightVerified
		case e.err == nil:
			row = rightPlain
		case coded && refusal.Code.Refusal():
			row = refused
		case struck && errors.Is(e.err, trust.DeliveryUnknown):
			row = unknownAtKill
		case struck && e.plain != "":
			row = brokenAtKill
		}
		rows[row] = append(rows[row], e)
	}
	for _, row := range slices.Sorted(maps.Keys(rows)) {
		c.Logf("%s: %d", row, len(rows[row]))
	}
	return rows
}

func TestThreeReplicasServeEveryTaskThroughRestartsAndRotations(t *testing.T) {
	database := pgtest.Start(t)
	for name, kills := range map[string]bool{"SIGTERM": false, "SIGKILL": true} {
		store := database.NewSchema()
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, began := newCluster(t, func(int) string { return store }), time.Now()
			c.run(usualOrFull(72, 12_000), usualOrFull(12, 64), func() bool {
				if c.keysSeen() > c.rotations && (*fullSize || c.rotations == 0) {
					c.rotate()
				}
				// A repeat waits 15 seconds for an attempt that was killed, so a small run has one kill, as its last restart.
				owed := func() bool { return kills && len(c.inFlight(c.kills)) == 0 }
				if *fullSize {
					c.restart(kills && c.restarts%2 == 1)
				} else if c.restarts < 3 || owed() {
					c.restart(c.restarts >= 2 && owed())
				}
				return c.restarts >= 3 && c.keysSeen() > 1 && !owed() || time.Since(began) > time.Minute
			})

			counts, struck := c.network.Counts(), len(c.inFlight(c.kills))
			t.Logf("%d tasks, %d messages run, %d requests, %d cuts; %d restarts, %d by kills with %d sends in flight; %d seal keys",
				len(c.endings), len(c.upstream.Executions()), counts.Requests, counts.Faults[faults.Reset],
				c.restarts, len(c.kills), struck, c.keysSeen())
			if c.keysSeen() < 2 || kills && struck == 0 || c.upstream.Requests(agenttest.Subscribe) == 0 {
				t.Error("expected seals by a new key, streams that were resumed, and sends in flight at a kill")
			}
			for row, endings := range c.tally() {
				if !slices.Contains([]string{rightVerified, rightPlain, unknownAtKill, brokenAtKill}, row) {
					for _, e := range endings[:min(len(endings), 10)] {
						t.Errorf("%s: %+v, turn %d: %v", row, e.job, e.turn, e.err)
					}
				}
			}
		})
	}
}

// This shows that the zeros above come from the shared store, and that the tally can fail.
func TestReplicasWithAFileEachHaveHonestTasksRefused(t *testing.T) {
	c := newCluster(t, func(replica int) string { return fmt.Sprint(replica, ".db") })
	c.run(24, 24, func() bool { return true })
	if len(c.tally()[refused]) == 0 {
		t.Error("no task was refused")
	}
}
