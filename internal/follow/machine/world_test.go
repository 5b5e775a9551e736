package machine_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/trust"
)

// fault is one way in which the world may depart from a smooth run.
type fault string

const (
	crash        fault = "the client crashes"
	giveUp       fault = "the caller's context ends"
	sideRead     fault = "another goroutine reads"
	sideCancel   fault = "another goroutine cancels"
	slowAnswer   fault = "its answer is slow"
	answerComes  fault = "the slow answer comes"
	runsAhead    fault = "the agent finishes its turn"
	turnedAway   fault = "the request is turned away"
	requestLost  fault = "the request is lost"
	requestLate  fault = "the request is delayed"
	requestHeld  fault = "the request is delayed for a minute"
	doubled      fault = "the request comes twice"
	storeLost    fault = "the agent loses its store"
	otherReplica fault = "the request reaches a replica with another store"
	swapped      fault = "the question is swapped"
	answerLost   fault = "the answer is lost"
	staleRead    fault = "the copy is stale"
	veryStale    fault = "the copy is from the turn before"
	noSnapshot   fault = "the subscription opens with no snapshot"
	streamCut    fault = "the stream is cut"
	streamEnds   fault = "the stream ends early"
	repeated     fault = "the last event comes again"
	altered      fault = "the content is altered"
	saveFails    fault = "the checkpoint can't be saved"
	noCard       fault = "the card can't be fetched"
)

var (
	errUnsent = &wire.NetworkError{Unsent: true, Err: errors.New("no connection")}
	errBroken = &wire.NetworkError{Err: errors.New("the connection broke")}
)

// delayed is a request that the network has yet to deliver.
type delayed struct {
	message *a2a.Message
	at      time.Time
}

// perform does what the driver would, against the model.
func (w *world) perform(action machine.Action) (seen machine.Observation) {
	switch a := action.(type) {
	case machine.Request:
		if a.Message != nil {
			return w.deliver(a.Request)
		}
		if a.Op == wire.ListTasks {
			return w.list()
		}
		return w.swapQuestion(w.read(a.Request))
	case machine.CloseStream:
		a.Stream.Close(a.Finished)
	case machine.Interrupt:
		if open := w.machine.OpenStream(); open != nil {
			open.Abort()
		}
	case machine.Sleep:
		w.pass(max(a.Least, a.Most))
	case machine.Save:
		if w.choose(saveFails) != "" {
			seen.Err = errors.New("the disk is full")
		} else if a.Revision > w.revision {
			w.stored, w.revision = *a.Checkpoint, a.Revision
		}
	case machine.Judge:
		return w.judge(a)
	case machine.Emit:
		w.show(a.Event)
	}
	return seen
}

// pass lets time go by, in which the agent works and a delayed request may arrive.
func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	w.agent.step()
	w.late = slices.DeleteFunc(w.late, func(d delayed) bool {
		if !w.now.Before(d.at) {
			_ = w.agent.receive(d.message) // nobody is left to hear the answer
		}
		return !w.now.Before(d.at)
	})
}

func (w *world) deliver(r *wire.Request) (seen machine.Observation) {
	faults := []fault{turnedAway, requestLost, requestLate, requestHeld, answerLost}
	_, keyed := r.Message.Metadata[profile.KeyMember]
	if keyed {
		faults = append(faults, storeLost, otherReplica, doubled)
	}
	chosen := w.choose(faults...)
	switch chosen {
	case turnedAway:
		return machine.Observation{Err: errUnsent}
	case otherReplica:
		return machine.Observation{Err: keyError(profile.KeyUnavailable, -32004)}
	case storeLost:
		w.agent.keys = nil
	case requestLate, doubled:
		w.late = append(w.late, delayed{r.Message, w.now.Add(time.Second)})
	case requestHeld:
		w.late = append(w.late, delayed{r.Message, w.now.Add(time.Minute)})
	}
	if chosen != requestLost && chosen != requestLate && chosen != requestHeld {
		seen.Err = w.agent.receive(r.Message)
	}
	if chosen == requestLost || chosen == requestLate || chosen == requestHeld || chosen == answerLost {
		seen.Err = errBroken
	}
	if !wire.TurnedAway(seen.Err) {
		w.mayHaveArrived = append(w.mayHaveArrived, r.Message.ID)
	}
	switch {
	case seen.Err != nil:
		return seen
	case r.Op == wire.SendStreaming:
		seen.Stream = w.open()
	case !r.ReturnImmediately:
		w.agent.finishTurn()
	}
	seen.Event = w.agent.now().copy()
	return w.swapQuestion(seen)
}

// swapQuestion may put another question in the place of a sealed one.
func (w *world) swapQuestion(seen machine.Observation) machine.Observation {
	var asked *a2a.Message
	switch e := seen.Event.(type) {
	case *a2a.Task:
		asked = e.Status.Message
	case *a2a.TaskStatusUpdateEvent:
		asked = e.Status.Message
	}
	if asked != nil && w.sealsQuestions() && w.choose(swapped) != "" {
		asked.ID, w.tampered = "swapped", true
	}
	return seen
}

func (w *world) list() (seen machine.Observation) {
	if w.choose(requestLost) != "" {
		seen.Err = errBroken
	} else if w.agent.tasks > 0 {
		seen.Tasks = []*a2a.Task{w.agent.now().copy()}
	}
	return seen
}

func (w *world) open() *stream {
	w.streams = append(w.streams, w.agent.stream())
	return w.streams[len(w.streams)-1]
}

func (w *world) read(r *wire.Request) (seen machine.Observation) {
	versions := w.agent.versions
	stale := versions[max(len(versions)-2, 0)]
	faults := []fault{requestLost}
	switch {
	case r.Op == wire.CancelTask:
		faults = append(faults, answerLost)
	case r.Op == wire.Subscribe && w.agent.stepsDue > 0:
		faults = append(faults, noSnapshot)
	case r.Op == wire.GetTask && len(versions) > 4:
		faults = append(faults, staleRead, veryStale)
	case r.Op == wire.GetTask && len(versions) > 1:
		faults = append(faults, staleRead)
	}
	if r.Op == wire.GetTask && w.signs && w.agent.now().text != "" {
		faults = append(faults, altered)
	}
	chosen := w.choose(faults...)
	switch {
	case chosen == requestLost:
	case r.Op == wire.CancelTask:
		seen.Err = w.agent.cancel()
	case r.Op == wire.Subscribe && w.agent.now().state.Terminal():
		seen.Err = refusal(-32004)
	case r.Op == wire.Subscribe:
		seen.Stream = w.open()
	}
	current := w.agent.now()
	switch chosen {
	case requestLost, answerLost:
		return machine.Observation{Err: errBroken}
	case noSnapshot:
		seen.Event, _ = seen.Stream.Next()
		return seen
	case staleRead:
		current = stale
	case veryStale:
		current = versions[len(versions)-5]
	}
	copied := current.copy()
	if chosen == altered {
		copied.Artifacts, w.tampered = []*a2a.Artifact{artifact("forged")}, true
	}
	if seen.Err == nil {
		seen.Event = copied
	}
	return seen
}

func (w *world) readEvent(s *stream) (seen machine.Observation) {
	if s.closed {
		w.failf("a stream was read after it was closed")
	}
	if s.aborted {
		return machine.Observation{Err: context.Canceled}
	}
	faults, last := []fault{streamCut, streamEnds}, w.agent.versions[s.heard]
	// Nothing but a seal could show that a chunk came twice.
	if last.state == a2a.TaskStateWorking && (w.signs || !last.wrote) {
		faults = append(faults, repeated)
	}
	if w.signs && last.state == a2a.TaskStateWorking && !last.wrote {
		faults = append(faults, altered)
	}
	switch chosen := w.choose(faults...); chosen {
	case streamCut:
		seen.Err = errBroken
	case streamEnds:
		seen.Err = io.EOF
	case repeated:
		seen.Event, w.tampered = last.update(), w.tampered || last.wrote
	default:
		seen.Event, seen.Err = s.Next()
		if chunk, ok := seen.Event.(*a2a.TaskArtifactUpdateEvent); ok && chosen == altered {
			chunk.Artifact, w.tampered = artifact("forged"), true
		}
	}
	return seen
}

func textOf(artifacts ...*a2a.Artifact) (text string) {
	for _, a := range artifacts {
		for _, p := range a.Parts {
			text += p.Text()
		}
	}
	return text
}

// judge is the gate, for the model's seals.
func (w *world) judge(a machine.Judge) (seen machine.Observation) {
	if w.choose(noCard) != "" {
		return machine.Observation{Err: trust.ErrNoVerdict}
	}
	if a.Claim.Question != "" {
		return judgeQuestion(a)
	}
	text := textOf(a.Claim.Artifacts.Artifacts()...)
	seal, _ := a.Claim.Metadata[profile.SealKey].(string)
	sealedText, sealedRuns, _ := strings.Cut(seal, "|")
	runs := strings.Split(sealedRuns, ",")
	sent := slices.DeleteFunc(slices.Clone(a.Checkpoint.Requests), func(r streaming.Request) bool {
		return r.Uncertain && !slices.Contains(runs, r.MessageID)
	})
	switch {
	case w.signs && sealedText != text:
		seen.Err = &trust.Error{Code: trust.DigestMismatch}
	case w.signs && !slices.EqualFunc(sent, runs, func(r streaming.Request, id string) bool { return r.MessageID == id }):
		seen.Err = &trust.Error{Code: trust.BindingMismatch}
	case text != w.agent.answer():
		w.failf("the result is %q, and the agent's answer %q", text, w.agent.answer())
	default:
		seen.Result, w.passed = new(gate.Result), true
	}
	return seen
}

func judgeQuestion(a machine.Judge) machine.Observation {
	seal, _ := a.Claim.Metadata[profile.QuestionKey].(string)
	question, runs, _ := strings.Cut(seal, "|")
	switch sent := a.Checkpoint.Requests; {
	case question != a.Claim.Message.ID:
		return machine.Observation{Err: &trust.Error{Code: trust.DigestMismatch}}
	case strings.HasSuffix(runs, sent[len(sent)-1].MessageID):
		return machine.Observation{Age: machine.Current, Event: a.Claim.Message}
	}
	return machine.Observation{Age: machine.Old, Event: a.Claim.Message}
}

func (w *world) show(event streaming.Event) {
	switch e := event.(type) {
	case streaming.Reset:
		w.displayed = ""
	case streaming.UnverifiedChunk:
		if !e.Append {
			w.displayed = ""
		}
		w.displayed += textOf(e.Artifact)
	}
}
