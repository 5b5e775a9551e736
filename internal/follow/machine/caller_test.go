package machine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// world is one run: a caller who follows the manual's pattern for checkpoints, the
// machine, a network and the model agent. It checks the invariants as it goes.
type world struct {
	*scenario
	agent agent
	now   time.Time

	machine   *machine.Machine
	stopped   error // the caller's context's
	parked    func()
	displayed string
	passed    bool       // the gate, in this process
	ended     task.State // the first terminal state that this process saw

	stored   streaming.Checkpoint
	revision int

	late           []delayed
	streams        []*stream
	mayHaveArrived []string
	lastKey        any // of the last message to leave
	tampered       bool
	steps          int
}

// violation is a broken invariant, and crashed the end of a process. Both unwind a run.
type (
	violation string
	crashed   struct{}
)

func (w *world) failf(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

// play runs a scenario to its end, and returns the outcome or the invariant that broke.
func play(s *scenario) (outcome string, broken violation) {
	w := &world{scenario: s, agent: agent{turns: s.turns, fails: s.fails}, now: time.Unix(1e9, 0)}
	if s.keyed {
		w.agent.keys = map[string]string{}
	}
	w.stored = streaming.Checkpoint{Version: 1, Assurance: w.level()}
	for outcome == "" && broken == "" {
		func() {
			defer func() {
				switch cause := recover().(type) {
				case nil, crashed:
				case violation:
					broken = cause
				default:
					broken = violation(fmt.Sprint("panic: ", cause))
				}
			}()
			outcome = w.conduct()
		}()
	}
	return outcome, broken
}

func (w *world) sealsQuestions() bool { return w.signs && w.keyed }

func (w *world) level() trust.Assurance {
	if w.signs {
		return trust.VerifyArtifacts
	}
	return trust.VerifyTransport
}

// conduct is one process's life.
func (w *world) conduct() string {
	w.machine = machine.New(&machine.Config{
		Stream: true, Block: w.way == "blocking", Chunks: true, Saves: true,
		MaxBytes: 1 << 20, MaxPoll: 2 * time.Second, Outage: 2 * time.Minute, SendTimeout: 20 * time.Second,
	}, w.stored)
	w.parked, w.streams, w.displayed, w.passed, w.revision, w.ended = nil, nil, "", false, 0, task.StateUnknown
	if w.stored.Ended != nil && !w.machine.State().Terminal() {
		w.failf("a failure in the checkpoint didn't stay")
	}
	for display := new(machine.Display); ; {
		end := machine.Return{}
		if w.machine.ID() == "" && w.machine.State() < task.StateUnjudged {
			end = w.send(1)
		}
		if end.Err == nil {
			following := machine.Follow()
			following.EmitFor(display)
			w.machine.Attach(display)
			end = w.run(following, true)
			w.machine.Detach(display)
		}
		switch state := end.State; {
		case errors.Is(end.Err, trust.DeliveryUnknown) && w.stopped == nil:
			return w.checkUnknown()
		case end.Err != nil:
		case state == task.StateInputRequired:
			w.answer(end.Status())
		case state.Terminal():
			return w.checkEnd(end.Status())
		default:
			w.failf("following ended without an error while the task was %v", state)
		}
	}
}

func (w *world) answer(asked task.Snapshot) {
	question, _ := strconv.Atoi(asked.Unverified().Message.ID)
	if len(w.agent.now().runs) > question && !w.machine.Checkpoint().Lost {
		w.failf("the caller was asked question %d again, after the agent ran its answer", question)
	}
	w.send(question + 1)
}

func messageID(turn int) string { return "m" + strconv.Itoa(turn) }

func (w *world) send(turn int) machine.Return {
	message := &a2a.Message{ID: messageID(turn), Role: a2a.MessageRoleUser, Parts: yes}
	sending := machine.Sending{Time: w.now, Assurance: w.level()}
	if w.keyed {
		sending.Key, sending.Window = "store."+strconv.Itoa(w.steps), time.Hour
	}
	return w.run(machine.Send(&wire.Request{Message: message}, sending), true)
}

// maxSteps is several times what the longest run needs once its faults have passed.
const maxSteps = 1500

// run drives a call to its end. Around the caller's own, anything may happen.
func (w *world) run(call *machine.Call, callers bool) machine.Return {
	w.stopped = nil
	w.interfere(nil)
	return w.resume(call, callers, machine.Observation{})
}

func (w *world) resume(call *machine.Call, callers bool, seen machine.Observation) machine.Return {
	for {
		if w.steps++; w.steps > maxSteps {
			w.failf("the task didn't end once the faults did")
		}
		traits := machine.Traits{Signs: w.signs, SealsQuestions: w.sealsQuestions(), Streams: w.way == "streaming", Lists: true}
		at := machine.Moment{Now: w.now, Traits: traits}
		if callers {
			at.Stopped = w.stopped
		}
		action, open := w.machine.Step(call, at, seen), w.machine.OpenStream()
		w.checkState(action)
		w.record(callers, action)
		if end, over := action.(machine.Return); over {
			if callers && end.Err != nil {
				w.pass(100 * time.Millisecond)
			}
			return end
		}
		if callers {
			w.interfere(action)
		}
		if _, waits := action.(machine.ReadEvent); waits && at.Stopped != nil {
			seen = machine.Observation{Err: at.Stopped}
		} else if waits {
			seen = w.swapQuestion(w.readEvent(open.(*stream)))
		} else {
			seen = w.perform(action)
		}
		if seen.Err != nil {
			seen.Backoff = 100 * time.Millisecond
		}
		if _, request := action.(machine.Request); request && !callers && w.parked == nil && w.choose(slowAnswer) != "" {
			w.parked = func() { w.resume(call, false, seen) }
			return machine.Return{}
		}
	}
}

// interfere lets other things happen before a call, or an action that takes time.
func (w *world) interfere(action machine.Action) {
	switch action.(type) {
	case machine.Sync, machine.Emit, machine.CloseStream:
		return
	}
	faults := []fault{crash}
	if _, saving := action.(machine.Save); !saving && w.stopped == nil {
		faults = append(faults, giveUp)
	}
	if w.agent.stepsDue > 1 {
		faults = append(faults, runsAhead)
	}
	if w.parked != nil {
		faults = append(faults, answerComes)
	} else if w.machine.ID() != "" {
		faults = append(faults, sideRead, sideCancel)
	}
	switch w.choose(faults...) {
	case crash:
		panic(crashed{})
	case giveUp:
		w.stopped = context.Canceled
	case runsAhead:
		w.agent.finishTurn()
	case sideRead:
		w.resume(machine.Read(), false, machine.Observation{})
	case sideCancel:
		w.resume(machine.Cancel(nil), false, machine.Observation{})
	case answerComes:
		comes := w.parked
		w.parked = nil
		comes()
	}
}

func (w *world) checkState(next machine.Action) {
	r, request := next.(machine.Request)
	if request {
		w.checkRequest(r.Request)
	}
	var shown *a2a.Message
	if w.tampered {
		shown = w.machine.Status().Unverified().Message
	}
	switch state := w.machine.State(); {
	case shown != nil && shown.ID == "swapped":
		w.failf("a swapped question was shown")
	case state.Terminal() && request:
		w.failf("a request was made about a task that was %v", state)
	case state == task.StateCompleted && !w.passed:
		w.failf("the task completed without the gate")
	case w.ended.Terminal() && state != w.ended:
		w.failf("a task that was %v became %v", w.ended, state)
	case state.Terminal():
		w.ended = state
	}
}

func (w *world) checkRequest(r *wire.Request) {
	switch {
	case r.Message == nil:
	case slices.Contains(w.mayHaveArrived, r.Message.ID) && r.Message.Metadata[profile.KeyMember] == nil:
		w.failf("message %s was sent twice, without a key", r.Message.ID)
	case slices.Contains(w.mayHaveArrived, r.Message.ID) && r.Message.Metadata[profile.KeyMember] != w.lastKey:
		w.failf("message %s was sent twice, under two keys", r.Message.ID)
	case r.Message.Metadata[profile.KeyMember] != nil && r.Message.Metadata[profile.KeyMember] != w.stored.Key:
		w.failf("message %s left before its key was saved", r.Message.ID)
	case !slices.ContainsFunc(w.stored.Requests, func(saved streaming.Request) bool { return saved.MessageID == r.Message.ID }):
		w.failf("message %s left before its checkpoint was saved", r.Message.ID)
	default:
		w.lastKey = r.Message.Metadata[profile.KeyMember]
	}
}

func (w *world) hasMet(faults ...fault) bool {
	return slices.ContainsFunc(w.faults[:w.met], func(f placed) bool { return slices.Contains(faults, f.fault) })
}

// checkUnknown allows an unknown delivery only for a message that the agent hasn't
// run, or where its store could have told and is gone.
func (w *world) checkUnknown() string {
	storeGone, sent := w.hasMet(storeLost, otherReplica), w.machine.Checkpoint().Requests
	switch {
	case w.keyed && !storeGone:
		w.failf("the delivery is unknown, though the agent keeps keys")
	case !w.hasMet(requestLost, requestLate, requestHeld, answerLost, crash):
		w.failf("the delivery is unknown, though no message was lost")
	case !storeGone && w.agent.tasks > 0 && slices.Contains(w.agent.now().runs, sent[len(sent)-1].MessageID) && !w.hasMet(requestHeld):
		w.failf("the delivery is unknown, though the task has run the message")
	}
	w.checkRuns()
	return "the delivery is unknown"
}

// checkRuns lets every request that is still on its way arrive.
func (w *world) checkRuns() {
	w.agent.finishTurn()
	if w.pass(time.Hour); w.agent.tasks == 0 {
		return
	}
	if runs := w.agent.now().runs; w.agent.tasks > 1 || len(slices.Compact(slices.Sorted(slices.Values(runs)))) < len(runs) {
		w.failf("a message ran twice: %v", runs)
	}
}

func (w *world) checkEnd(end task.Snapshot) string {
	if w.parked != nil {
		w.parked()
	}
	truth := w.agent.now()
	_, refused := errors.AsType[*trust.Error](end.Err())
	switch w.checkRuns(); {
	case refused && !w.tampered:
		w.failf("an honest task was refused: %v", end.Err())
	case !refused && end.State().A2A() != truth.state:
		w.failf("the task is %v, and its agent says %v", end.State(), truth.state)
	case end.Err() != nil && w.stored.Ended == nil:
		w.failf("the failure was not saved")
	case refused && w.displayed != "":
		w.failf("the display still shows %q of a task that was refused", w.displayed)
	case slices.ContainsFunc(w.streams, func(s *stream) bool { return !s.closed }):
		w.failf("a stream was left open")
	case refused:
		return "the result is refused"
	}
	return "the task is " + end.State().String()
}
