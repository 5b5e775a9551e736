package machine

import (
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Config is how one task is followed.
type Config struct {
	// Stream allows streams, where the card offers them. Block has a send that
	// doesn't stream wait for its result. Push says that the agent notifies.
	Stream, Block, Push bool
	// Chunks adds UnverifiedChunk and Reset to the events. Without it, a step keeps nothing
	// of an artifact update but its parts and what its metadata holds.
	Chunks bool
	// Saves says that someone stores checkpoints.
	Saves         bool
	HistoryLength *int
	MaxBytes      int64
	// MaxPoll is the longest wait between reads. The others are the client's timeouts.
	MaxPoll, Outage, SendTimeout time.Duration
	// Skew is how far the agent's clock may be behind.
	Skew time.Duration
}

// Moment is the world as a step finds it.
type Moment struct {
	Now time.Time
	// Stopped is the error of the call's context, once that has ended.
	Stopped error
	Traits
}

// Traits are what the policy and the card say of the agent. Pinned says that the caller chose the version.
type Traits struct{ Signs, PreviewsSeals, SealsQuestions, Streams, Lists, Version03, Pinned bool }

// Machine is the state of one task's conversation.
type Machine struct {
	Task
	config *Config
	at     Moment

	record      record
	spare       *streaming.Checkpoint // to project the record into
	stream      Stream
	unconfirmed *sending // the last message, while it may have to be sent again
	leader      *Call    // the one call that may send, or read the stream
	epoch       int      // counts the sends that have been answered
	verdicts    int      // how many calls are at the gate, while which the claim must not change

	// incomplete says that a claim must be read once more before it is judged.
	// missedEvents says that some event of some turn may not have been heard.
	incomplete, missedEvents bool
	pollsOnly                bool // the agent won't take a subscription

	turn turn

	displays    []*Display
	newStatuses int  // how many statuses have been news
	withheld    bool // it has ended with all of its content withheld
}

// turn is what has happened since the last message was sent.
type turn struct {
	subscribed bool  // the last request was a subscription
	polled     bool  // the last news was a copy of the task
	idleRounds int   // requests since the content last grew
	largest    int64 // the most content that a stream has brought the task to

	failure error // the last request's, if it was transient
	backoff time.Duration

	asked        string    // the fingerprint of the last question that was believed
	waitingSince time.Time // for a sign of the message
	age          Age       // of the question that is being applied
	sawCurrent   bool      // a sealed question has followed the message
	passedOver   bool      // the last news was a sealed question from before the message
	doubted      bool      // the question that the task shows may no longer stand
	doubtedSince time.Time
	authReported bool // the caller knows of this auth-required status

	changedAt time.Time // when a poll last found the task changed

	heard     hearing
	messages  int          // how many of the agent's the stream has brought
	lastEvent *a2a.Message // the stream's, if it was an agent's message
}

// Call is one caller's business with the task. Calls that send or follow must
// take turns. Others may be made at any time.
type Call struct {
	goal    goal
	request *wire.Request
	send    *sending
	display *Display
	listed  *a2a.Task
	judge   bool // a claim that a single request brings

	question *withheld
	// rehearsal is a question that has been taken, and that a preview has yet to see.
	rehearsal *gate.Claim
	search    search
	// lostBy is why a send had no answer, and repeatsOver that it has been repeated for long enough.
	lostBy      error
	repeatsOver bool
	// crash is the internal error that ended the stream, until one read has shown whether the task failed.
	crash error

	last    Action
	pending Action // to do before anything else
	synced  bool
	rested  bool // it has slept since its last request
	epoch   int  // the machine's, when a single request was made
	fetched bool // it has read the task
	reread  bool // and then again, for its history

	failingSince, unknownSince, missingSince time.Time

	over, saveFailed bool
	err              error
}

type goal int

const (
	toSend goal = iota
	toFollow
	toRead
)

// Errors that end a call.
var (
	// ErrStopped ends following because the listener wants no more events.
	ErrStopped = errors.New("the caller stopped listening")
	errNoID    = fmt.Errorf("%w: it named no task to follow", a2a.ErrInvalidAgentResponse)
)

// New returns the machine of the task that from describes: one not yet sent, one
// that began elsewhere, or one that an earlier process followed.
func New(config *Config, from streaming.Checkpoint) *Machine {
	m := new(Machine)
	m.Reset(config, from)
	return m
}

// Reset is [New] in place of another task's machine, whose snapshots stay as they are. Its last checkpoint doesn't.
func (m *Machine) Reset(config *Config, from streaming.Checkpoint) {
	*m = Machine{config: config, incomplete: from.TaskID != "", spare: m.record.projected}
	m.Task = NewTask(a2a.TaskInfo{TaskID: from.TaskID, ContextID: from.ContextID}, config.MaxBytes)
	m.restore(from)
}

// Step takes what came of a call's last action, and returns its next.
func (m *Machine) Step(c *Call, at Moment, seen Observation) Action {
	if m.at = at; c.last == nil && c.goal != toRead {
		m.leader = c
	}
	if m.observe(c, seen); m.unconfirmed != nil && !m.sendsNow() && !m.inDoubt() {
		m.unconfirmed, m.record.first = nil, nil
	}
	for c.last = nil; c.last == nil; {
		c.last = m.decide(c)
	}
	return c.last
}

// decide returns nil where it has only changed the state, and is to be asked again.
// What keeps the records straight comes first, and then the call's own goal.
func (m *Machine) decide(c *Call) Action {
	if m.leads(c) && (m.State() >= task.StateUnjudged || c.goal == toFollow && m.asks()) {
		m.closeStream(c, CloseStream{Finished: true})
	}
	if action := c.pending; action != nil {
		c.pending = nil
		return action
	}
	if !c.synced {
		return m.sync(c)
	}
	if m.unsaved() && !c.saveFailed {
		return Save{m.Checkpoint(), m.record.revision}
	}
	if c.question != nil {
		return m.judgeQuestion(c)
	}
	if claim := c.rehearsal; claim != nil {
		c.rehearsal = nil
		return Rehearse(m.caseFor(*claim))
	}
	if !c.over {
		if event := m.NextEvent(c.display); event != nil {
			return Emit{event}
		}
	}
	switch {
	case c.over:
		if m.leader == c {
			m.leader = nil
		}
		if c.goal == toFollow {
			return Return{c.err, m.State(), new(m.Status())}
		}
		return Return{Err: c.err, State: m.State()}
	case c.goal == toSend:
		return m.send(c)
	case c.goal == toFollow:
		return m.follow(c)
	}
	return m.read(c)
}

func (m *Machine) observe(c *Call, seen Observation) {
	switch action := c.last.(type) {
	case ReadEvent:
		m.observeStream(c, seen)
	case Request:
		c.synced, c.rested = false, false
		switch action.Op {
		case wire.Send, wire.SendStreaming:
			m.observeDelivery(c, action.Request, seen)
		case wire.Subscribe:
			m.observeSubscription(c, seen)
		case wire.ListTasks:
			m.observeListing(c, seen)
		default:
			m.observeCopy(c, action.Request, seen)
		}
	case Sleep:
		c.synced, c.rested = false, true
	case Judge:
		m.observeVerdict(c, seen)
	case Sync:
		if c.synced = action.Checkpoint == m.Checkpoint(); c.synced { // or another call has changed the record meanwhile
			m.Learn(seen, !c.awaitsRead())
		}
	case Save:
		m.observeSave(c, action, seen.Err)
	case Emit:
		if seen.Err != nil { // the task keeps its place, and its stream
			c.over, c.err = true, seen.Err
		}
	}
}

// leads reports whether c may use the stream.
func (m *Machine) leads(c *Call) bool { return m.leader == c || m.leader == nil }

// signs goes by the task's own level too, since a policy that is lowered may be restored.
func (m *Machine) signs() bool { return m.at.Signs || m.record.Assurance == trust.VerifyArtifacts }

func (m *Machine) streams() bool { return m.config.Stream && !m.config.Push && m.at.Streams }

// finish ends a call, once the records are straight.
func (c *Call) finish(err error) Action {
	if c.over = true; c.err == nil {
		c.err = err
	} else if err != nil {
		c.err = errors.Join(c.err, err)
	}
	return nil
}

// fail is finish for a call that gives up any stream. The task may be followed again.
func (m *Machine) fail(c *Call, err error) {
	if m.leader == c {
		m.abandonStream(c, CloseStream{})
	}
	c.finish(err)
}

// accept reports whether the task took in some news. A signing agent's word
// about another task is a refusal, as it would be at the gate.
func (m *Machine) accept(c *Call, err error) bool {
	switch {
	case errors.Is(err, ErrForeignEvent) && m.signs():
		refusal := &trust.Error{Code: trust.BindingMismatch, Agent: m.record.Agent, TaskID: m.ID(), Err: err}
		m.end(refusal)
		c.pending, c.synced = Audit{refusal}, false
	case err != nil:
		m.fail(c, err)
	}
	return err == nil
}

// end gives the task an outcome that withholds all of its content.
func (m *Machine) end(outcome error) {
	if !m.State().Terminal() {
		m.End(outcome)
		m.withheld = true
	}
}
