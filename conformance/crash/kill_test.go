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

// blind lists the points between storing the first send and storing its answer,
// with how often the agent has run the message by then. A resumer can't tell them apart.
var blind = map[string]int{
	"turn 1: after storing the send":    0,
	"turn 1: before the send leaves":    0,
	"turn 1: arrived, and not answered": 1,
	"turn 1: before storing its answer": 1,
}

// rehearse returns the points of a run that nothing kills.
func rehearse(t *testing.T, polls bool) []string {
	s := newStage(t, polls, nil)
	expectVerified(t, s)
	points := s.points()
	for _, point := range append(slices.Collect(maps.Keys(blind)), "turn 3: before the send leaves",
		"turn 3: the agent is halfway", "before the verdict", "after the verdict") {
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

func TestAKillAtAnyPointRunsNothingTwiceAndRefusesNothingHonest(t *testing.T) {
	t.Parallel()
	// Some runs wait seconds for a lost reply, so more overlap than -parallel allows.
	var runs errgroup.Group
	runs.SetLimit(12)
	defer func() { check(t, runs.Wait()) }()
	for mode, polls := range modes {
		for _, point := range rehearse(t, polls) {
			runs.Go(func() error {
				t.Run(mode+"/"+point, func(t *testing.T) {
					s := newStage(t, polls, []string{point})
					if ran, unknown := blind[point]; !unknown {
						expectVerified(t, s)
					} else if outcome := s.finish(); outcome != string(trust.DeliveryUnknown) {
						t.Errorf("expected DELIVERY_UNKNOWN, found %q", outcome)
					} else {
						expectRuns(t, s.agent, []string{messageID(1)}[:ran]...)
					}
					if s.killed() != 1 {
						t.Errorf("the orchestrator wasn't killed: it reached only %q", s.points())
					}
				})
				return nil
			})
		}
	}
}

func TestATaskOutlivesOneKillAfterAnother(t *testing.T) {
	t.Parallel()
	fatal := []string{
		"turn 1: before storing the send", "turn 1: after storing its answer", "turn 2: asked for",
		"turn 2: before the send leaves", "turn 2: before storing its loss", "turn 2: after storing its loss",
		"turn 2: arrived, and not answered",
		"turn 3: before storing the send", "turn 3: the agent is halfway", "before the verdict", "after the verdict",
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
		for _, point := range []string{"before the verdict", "after the verdict", "turn 3: before storing the refusal", stored} {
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
