package crash

import (
	"maps"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/trust"
)

const verified = "artifacts " + transcript

var modes = map[string]bool{"streaming": false, "polling": true}

// inDoubt lists points between storing a send and storing its answer, and whether the
// message has left by then. A resumer can't tell them apart by its checkpoint.
var inDoubt = map[string]struct {
	arrived bool
	before  int // the messages that have run before it
}{
	"turn 1: after storing the send":    {false, 0},
	"turn 1: before the send leaves":    {false, 0},
	"turn 1: arrived, and not answered": {true, 0},
	"turn 1: before storing its answer": {true, 0},
	"turn 2: before the send leaves":    {false, 1},
	"turn 2: arrived, and not answered": {true, 1},
}

// rehearse returns the points of a run that nothing kills.
func rehearse(t *testing.T, polls bool) []string {
	s := newStage(t, polls, nil)
	expectVerified(t, s)
	points := s.points()
	for _, point := range append(slices.Collect(maps.Keys(inDoubt)), "turn 3: before the send leaves",
		"turn 3: the agent is halfway", "turn 1: before the verdict", "turn 3: after the verdict") {
		if !slices.Contains(points, point) {
			t.Fatalf("expected the point %q, found only %q", point, points)
		}
	}
	return points
}

func expectVerified(t *testing.T, s *stage) {
	t.Helper()
	if outcome := s.finish(); outcome != verified {
		t.Errorf("expected %q, found %q after %q", verified, outcome, s.points())
	}
	expectRuns(t, s.agent, messageID(1), messageID(2), messageID(3))
}

// expectRuns holds the agent's own count to these messages, once each.
func expectRuns(t *testing.T, agent *agenttest.Agent, ids ...string) {
	t.Helper()
	want := map[string]int{}
	for _, id := range ids {
		want[id] = 1
	}
	if got := agent.Executions(); !maps.Equal(got, want) {
		t.Errorf("expected the agent to run %v, found %v", want, got)
	}
}

// killAtEach runs a stage for each point, in each mode, and has judge finish it.
func killAtEach(t *testing.T, points func(polls bool) []string, judge func(*stage, string), options ...agenttest.Option) {
	// Some runs wait seconds for a lost reply, so more overlap than -parallel allows.
	var runs errgroup.Group
	runs.SetLimit(12)
	defer func() { check(t, runs.Wait()) }()
	for mode, polls := range modes {
		for _, point := range points(polls) {
			runs.Go(func() error {
				t.Run(mode+"/"+point, func(t *testing.T) {
					s := newStage(t, polls, []string{point}, options...)
					if judge(s, point); s.killed() != 1 {
						t.Errorf("the orchestrator wasn't killed: it reached only %q", s.points())
					}
				})
				return nil
			})
		}
	}
}

func TestAKillAtAnyPointEndsVerifiedWithEachMessageRunOnce(t *testing.T) {
	t.Parallel()
	killAtEach(t, func(polls bool) []string { return rehearse(t, polls) }, func(s *stage, _ string) { expectVerified(s.t, s) })
}

func TestWithoutKeysAMessageThatArrivedIsFoundAndNoOtherIsSentAgain(t *testing.T) {
	t.Parallel()
	killAtEach(t, func(bool) []string { return slices.Collect(maps.Keys(inDoubt)) }, func(s *stage, point string) {
		if inDoubt[point].arrived {
			expectVerified(s.t, s)
			return
		}
		if outcome := s.finish(); outcome != string(trust.DeliveryUnknown) {
			s.t.Errorf("expected DELIVERY_UNKNOWN, found %q", outcome)
		}
		expectRuns(s.t, s.agent, []string{messageID(1)}[:inDoubt[point].before]...)
	}, keyless)
}

func TestATaskOutlivesOneKillAfterAnother(t *testing.T) {
	t.Parallel()
	fatal := []string{
		"turn 1: before storing the send", "turn 1: before the send leaves", "turn 1: arrived, and not answered",
		"turn 1: after storing its answer", "turn 2: asked for",
		"turn 2: before the send leaves", "turn 2: before storing its loss", "turn 2: after storing its loss",
		"turn 2: arrived, and not answered",
		"turn 3: before storing the send", "turn 3: the agent is halfway",
		"turn 3: before the verdict", "turn 3: after the verdict",
	}
	for mode, polls := range modes {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, polls, fatal)
			if expectVerified(t, s); s.killed() != len(fatal) {
				t.Errorf("expected %d kills, found %d: the points reached were %q", len(fatal), s.killed(), s.points())
			}
		})
	}
}

func TestAForgedResultIsRefusedWhereverTheKillFalls(t *testing.T) {
	t.Parallel()
	const stored = "turn 3: after storing the refusal"
	for mode, polls := range modes {
		for _, point := range []string{
			"turn 3: before the verdict", "turn 3: after the verdict", "turn 3: before storing the refusal", stored,
		} {
			t.Run(mode+"/"+point, func(t *testing.T) {
				s := newStage(t, polls, []string{point}, agenttest.Misbehave(agenttest.TamperedArtifact))
				if outcome, lived := s.orchestrate(); lived {
					t.Fatalf("the orchestrator wasn't killed, and reported %q", outcome)
				}
				before := aboutTasks(s.agent)
				if outcome := s.finish(); outcome != string(trust.DigestMismatch) {
					t.Errorf("expected DIGEST_MISMATCH, found %q", outcome)
				}
				want := 1 // the read that the resumer judges
				if point == stored {
					want = 0
				}
				if made := aboutTasks(s.agent) - before; made != want {
					t.Errorf("expected %d requests about the task after the kill, found %d", want, made)
				}
				expectRuns(t, s.agent, messageID(1), messageID(2), messageID(3))
			})
		}
	}
}

// aboutTasks counts all requests but those for the card and its keys.
func aboutTasks(agent *agenttest.Agent) int {
	return agent.Requests() - agent.Requests(agenttest.FetchCard, agenttest.FetchKeys)
}
