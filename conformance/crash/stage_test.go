package crash

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/agenttest"
)

const midStream = "turn %d: mid-stream"

// stage runs one job against one interview, in as many processes as it takes.
type stage struct {
	t     *testing.T
	agent *agenttest.Agent
	job   job

	mu      sync.Mutex
	changed *sync.Cond
	fatal   []string // the points at which a process is yet to be killed
	reached []string // each once, in order
	process *os.Process
	kills   int
	read    bool // the task has been read since the last kill
	called  bool // so has the agent been called
}

func newStage(t *testing.T, polls bool, fatal []string, options ...agenttest.Option) *stage {
	s := &stage{t: t, fatal: slices.Clone(fatal)}
	s.changed = sync.NewCond(&s.mu)
	s.agent = start(t, append(options, interview(s.pause), agenttest.Middleware(s.noteCalls),
		afterReads(func(*a2a.Task) { s.update(func() { s.read = true }) }))...)
	dir := t.TempDir()
	policy, err := agenttest.WritePolicy(dir, s.agent.Entry())
	check(t, err)
	s.job = job{Agent: s.agent.URL, Policy: policy, Store: filepath.Join(dir, "checkpoint.json"), Polls: polls}
	return s
}

func (s *stage) noteCalls(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.update(func() { s.called = s.called || r.Method == http.MethodPost })
		next.ServeHTTP(w, r)
	})
}

func (s *stage) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

func (s *stage) until(ctx context.Context, holds func() bool) {
	defer context.AfterFunc(ctx, func() { s.update(func() {}) })()
	s.mu.Lock()
	defer s.mu.Unlock()
	for !holds() && ctx.Err() == nil {
		s.changed.Wait()
	}
}

// reach notes a point, and kills the orchestrator if it is a fatal one.
func (s *stage) reach(point string) (killed bool) {
	s.update(func() {
		if !slices.Contains(s.reached, point) {
			s.reached = append(s.reached, point)
		}
		if i := slices.Index(s.fatal, point); i >= 0 {
			killed, s.fatal, s.kills, s.read, s.called = true, slices.Delete(s.fatal, i, i+1), s.kills+1, false, false
			if err := s.process.Kill(); err != nil {
				s.t.Errorf("killing the orchestrator at %q: %v", point, err)
			}
		}
	})
	return killed
}

// pause keeps the agent in step with the orchestrator, so that each point means
// the same on every run.
func (s *stage) pause(ctx context.Context, place string, turn int) {
	after := func(format string) {
		s.until(ctx, func() bool { return s.kills > 0 || slices.Contains(s.reached, fmt.Sprintf(format, turn)) })
	}
	switch {
	case place == accepted && turn == 1:
		after("turn %d: after storing its answer")
		return
	case place == accepted:
		return
	case place == halfway && !s.job.Polls:
		after(midStream)
	}
	if !s.reach(fmt.Sprintf(place, turn)) {
		return
	}
	if place == arrived && turn == 1 { // there is no id yet to read it by
		s.until(ctx, func() bool { return s.called })
		return
	}
	// The next process meets the turn unfinished. After other kills, the agent runs on.
	s.until(ctx, func() bool { return s.read })
}

// finish starts orchestrators until one lives to report an outcome.
func (s *stage) finish() string {
	for range len(s.fatal) + 1 {
		if outcome, ok := s.orchestrate(); ok {
			return outcome
		}
	}
	s.t.Fatalf("an orchestrator died unasked, after %q", s.points())
	return ""
}

func (s *stage) orchestrate() (outcome string, ok bool) {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	self, err := os.Executable()
	check(s.t, err)
	text, err := json.Marshal(s.job)
	check(s.t, err)
	cmd := exec.CommandContext(ctx, self)
	// By default the race detector sleeps for a second at exit.
	cmd.Env, cmd.Stderr = append(os.Environ(), jobVariable+"="+string(text), "GORACE=atexit_sleep_ms=0"), os.Stderr
	leave, err := cmd.StdinPipe()
	check(s.t, err)
	points, err := cmd.StdoutPipe()
	check(s.t, err)
	check(s.t, cmd.Start())
	s.update(func() { s.process = cmd.Process })

	for lines := bufio.NewScanner(points); !ok && lines.Scan(); {
		if outcome, ok = strings.CutPrefix(lines.Text(), outcomePrefix); !ok && !s.reach(lines.Text()) {
			fmt.Fprintln(leave)
		}
	}
	if err := cmd.Wait(); ok && err != nil {
		s.t.Errorf("the orchestrator reported %q, and then: %v", outcome, err)
	}
	return outcome, ok
}

func (s *stage) points() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.reached)
}

func (s *stage) killed() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kills
}

// keyless makes an agent that declares neither keys nor sealed questions.
var keyless = agenttest.ResultsOnly()

func start(t *testing.T, options ...agenttest.Option) *agenttest.Agent {
	agent := agenttest.Start(options...)
	t.Cleanup(agent.Close)
	return agent
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
