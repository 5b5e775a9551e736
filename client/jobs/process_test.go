package jobs_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/jobs"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/trust"
)

// TestMain makes the test binary a user's program when it is given "fan-out POLICY URL FOLDER WORD N".
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "fan-out" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	// A process waits for so long on a send that a killed one had begun.
	patience := client.WithTimeouts(client.Timeouts{Grace: 3 * time.Second})
	agent := must(must(client.New(must(trust.LoadPolicy(os.Args[2])), patience)).Agent(ctx, os.Args[3]))
	fmt.Println("ready")
	must(io.ReadAll(os.Stdin))
	if err := fanOut(ctx, agent, must(jobs.Open(os.Args[4])), os.Args[5], must(strconv.Atoi(os.Args[6])), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// fanOut runs n jobs, prints each one's task, and answers a question with what the task began with.
func fanOut(ctx context.Context, agent *client.Agent, store client.JobStore, word string, n int, out io.Writer) error {
	var all errgroup.Group
	all.SetLimit(200)
	for i := range n {
		all.Go(func() error {
			text := fmt.Sprint(word, " ", i)
			t, err := agent.Start(ctx, client.Text(text), client.Job(fmt.Sprint("survey/", i), store))
			if err != nil {
				return err
			}
			fmt.Fprintln(out, t.ID())
			done, err := t.Wait(ctx)
			if errors.As(err, new(*client.InputRequired)) {
				if err = t.Reply(ctx, client.Text(text)); err == nil {
					done, err = t.Wait(ctx)
				}
			}
			if err == nil && done.Text() != text {
				err = fmt.Errorf("%q gave %q", text, done.Text())
			}
			return err
		})
	}
	return all.Wait()
}

type process struct {
	*exec.Cmd
	gate  io.Closer // it begins when this is closed
	lines *bufio.Scanner
}

func start(t *testing.T, vendor *agenttest.Agent, folder, word string, n int) process {
	policy := must(agenttest.WritePolicy(t.TempDir(), vendor.Entry()))
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), "fan-out", policy, vendor.URL, folder, word, strconv.Itoa(n))
	cmd.Stderr = t.Output()
	p := process{cmd, must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))}
	if err := cmd.Start(); err != nil || !p.lines.Scan() {
		t.Fatal("the process didn't start: ", err)
	}
	return p
}

func ranOnce(t *testing.T, vendor *agenttest.Agent, messages int) {
	t.Helper()
	if sends := vendor.Requests(agenttest.Send, agenttest.Stream); len(vendor.Executions()) != messages || sends != messages {
		t.Errorf("expected %d messages, found %d, in %d sends", messages, len(vendor.Executions()), sends)
	}
}

func TestProcessesThatRaceSendEachMessageOnceAndAllGetTheResult(t *testing.T) {
	for name, options := range map[string][]agenttest.Option{
		"signed": nil, "unsigned": {agenttest.Unsigned()}, "polled": {agenttest.NoStreaming()},
	} {
		t.Run(name, func(t *testing.T) {
			vendor, folder := agenttest.Start(options...), t.TempDir()
			defer vendor.Close()
			const n = 25
			racers := []process{start(t, vendor, folder, "ask", n), start(t, vendor, folder, "ask", n), start(t, vendor, folder, "ask", n)}
			for _, p := range racers {
				p.gate.Close()
			}
			for _, p := range racers {
				if err := p.Wait(); err != nil {
					t.Error(err)
				}
			}
			ranOnce(t, vendor, 2*n)
		})
	}
}

func TestAFanOutLosesNoTaskToARestart(t *testing.T) {
	vendor, folder := agenttest.Start(), t.TempDir()
	defer vendor.Close()
	const n = 200
	killed := start(t, vendor, folder, "hold", n)
	killed.gate.Close()
	for range n / 4 { // the rest are unsent, on their way or being stored
		killed.lines.Scan()
	}
	if killed.Process.Kill() != nil || killed.Wait() == nil {
		t.Fatal("the process wasn't killed")
	}

	restarted := start(t, vendor, folder, "hold", n)
	restarted.gate.Close()
	for restarted.lines.Scan() {
		vendor.Release(a2a.TaskID(restarted.lines.Text()))
	}
	if err := restarted.Wait(); err != nil || len(vendor.Executions()) != n {
		t.Errorf("got %v, and %d messages ran", err, len(vendor.Executions()))
	}
	for id, runs := range vendor.Executions() {
		if runs != 1 {
			t.Errorf("message %s ran %d times", id, runs)
		}
	}
}

// BenchmarkJobs runs b.N jobs, 200 at a time, and then all of them again.
func BenchmarkJobs(b *testing.B) {
	vendor, store := agenttest.Start(), must(jobs.Open(b.TempDir()))
	defer vendor.Close()
	for _, pass := range []string{"s/new", "s/again"} {
		c, began := must(client.New(vendor.Policy())), time.Now()
		if err := fanOut(b.Context(), must(c.Agent(b.Context(), vendor.URL)), store, "echo", b.N, io.Discard); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(time.Since(began).Seconds(), pass)
		c.Close()
	}
}
