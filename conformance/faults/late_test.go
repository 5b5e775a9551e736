package faults_test

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/faults"
)

// The campaigns leave the order to chance. Here a message is held until its task has
// taken the next one and asks again, when a second run would answer the wrong question.
func TestAMessageThatArrivesAfterALaterOneRunsOnce(t *testing.T) {
	for _, binding := range bindings {
		for _, kind := range []faults.Kind{faults.Late, faults.Double} {
			for _, polled := range []bool{false, true} {
				for held := range 2 {
					t.Run(fmt.Sprint(binding, "/", kind, "/polled=", polled, "/turn=", held), func(t *testing.T) {
						overtake(t, job{name: "job", binding: binding, polled: polled, questions: 3}, kind, held)
					})
				}
			}
		}
	}
}

func overtake(t *testing.T, j job, kind faults.Kind, held int) {
	var due atomic.Bool
	release := make(chan struct{})
	s := newStage(t, func(r *http.Request) faults.Fault {
		if r.Method != http.MethodPost || !due.Swap(false) {
			return faults.Fault{}
		}
		return faults.Fault{Kind: kind, At: faults.BeforeAgent, Code: http.StatusGatewayTimeout, Release: release}
	}, true, agenttest.Executor(worker(0)))
	o := newOurs(t, s, false).(ours)

	due.Store(held == 0)
	done, err := o.agent.Run(t.Context(), j.message(0), o.optionsFor(j)...)
	for turn := 1; turn <= j.questions; turn++ {
		question, ok := errors.AsType[*client.InputRequired](err)
		if !ok {
			t.Fatalf("expected question %d, found %v", turn, err)
		}
		if due.Store(held == turn); turn == j.questions {
			close(release)
			s.settled(t, noRequest)
		}
		if err = question.Task.Reply(t.Context(), j.message(turn)); err == nil {
			done, err = question.Task.Wait(t.Context())
		}
	}
	if err != nil || j.completedWith(done.Parts()) != verified {
		t.Errorf("expected %q, found %q, %v", j.result(), done.Text(), err)
	}
	if _, overtaken := s.arrivals.counts(); overtaken != 1 || aboveOne(s.Executions()) > 0 {
		t.Errorf("expected one arrival out of order and no second run, found %d and the runs %v", overtaken, s.Executions())
	}
}
