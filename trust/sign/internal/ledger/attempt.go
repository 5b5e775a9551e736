package ledger

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/log"

	"github.com/a2agate/a2agate/internal/profile"
)

// A repeat waits for a first attempt for as long as that renews its lease.
const lease, renewal = 15 * time.Second, 4 * time.Second

// ErrNotRun wraps the store's failure, where a message was turned away for it.
var ErrNotRun = errors.New("the message can't be recorded, so nothing was run")

// attempt is one delivery of a message, from its arrival to its first answer.
type attempt struct {
	*Ledger
	*Turn
	name    string
	claim   string // the id of the record that it holds while it runs, if any
	message []byte
	leased  []byte // that record, as it was last written
	renewer renewer
	// named is the task that it names, with a context only where several have that id.
	named    a2a.TaskInfo
	listedIn string // the record that has it as a run of that task, if any
	flight   uint64 // zero unless it has taken off
	// inspected is the context in which the agent has shown that task, if it was asked.
	inspected  string
	admittedAt int64 // Unix microseconds
	// idRecord is where a first message with a chosen id is noted, as use. Rivalry is set with its answer.
	idRecord string
	use      idUse
	rivalry  *rivalry
}

func (l *Ledger) newAttempt(turn *Turn) *attempt {
	a := &attempt{Ledger: l, Turn: turn, name: rand.Text()[:16]}
	a.message = turn.Key.derive("message", turn.Request, string(turn.Task.TaskID), turn.Task.ContextID, turn.Tenant, turn.Caller)
	if turn.Key != "" {
		a.claim = turn.Key.recordID()
	} else if turn.Task.TaskID == "" {
		a.claim = "unkeyed/" + a.name // which shows, before it runs, that its task can be recorded
	}
	if turn.ChosenID && turn.Task.TaskID == "" {
		a.idRecord = "message/" + string(turn.Mark[:markBytes])
	}
	return a
}

// hold makes this the only attempt in the process to use a record, so that the others needn't poll the store.
func (a *attempt) hold(ctx context.Context, id string) (release func(), _ error) {
	done := make(chan struct{})
	for id != "" {
		other, busy := a.held.LoadOrStore(id, done)
		if !busy {
			break
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return func() { a.held.CompareAndDelete(id, done); close(done) }, nil
}

// begin records that the message is about to run, or returns the answer to an earlier attempt.
func (a *attempt) begin(ctx context.Context, agent Agent) (*keyRecord, error) {
	if store, _ := profile.StoreOf(string(a.Key)); a.Key != "" && store != a.Store.Name() {
		return nil, profile.KeyUnavailable.Answer()
	}
	a.watch(ctx, agent)
	for pause := firstPoll; ; pause = min(2*pause, lastPoll) {
		var earlier *keyRecord
		var next step
		admit := func(t *transaction) { earlier, next = a.admit(t) }
		err := a.commit(ctx, func(t *transaction) {
			if a.claim != "" && pause == firstPoll {
				t.expect(a.claim, nil)
			}
			admit(t)
		})
		if err != nil && a.Key != "" && pause == firstPoll { // the key may not be new, and a repeat needs no write
			err = a.commit(ctx, admit)
		}
		switch {
		case err != nil:
			return nil, a.refuse(ctx, err, !errors.Is(err, errUnread))
		case next == runIt:
			return nil, a.depart(ctx)
		case next == answerAgain:
			return earlier, nil
		case next == refuseReuse:
			return nil, profile.KeyReused.Answer()
		case next == sayUnknown:
			a.noteOrphan(ctx)
			a.stopAwaiting(ctx, earlier.Attempt)
			return nil, profile.KeyUnknown.Answer()
		}
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
		if a.Ended != nil && a.Ended() != nil {
			return nil, a.Ended()
		}
	}
}

// depart makes a first message a flight.
func (a *attempt) depart(ctx context.Context) (err error) {
	if a.Retention == 0 || a.Task.TaskID != "" {
		return nil
	}
	if a.flight, err = a.takeOff(ctx); err != nil {
		a.flights.land(a.flight, "", true)
		return a.refuse(ctx, err, true)
	}
	return nil
}

func (a *attempt) admit(t *transaction) (*keyRecord, step) {
	t.admits, a.listedIn, a.admittedAt = true, "", t.now.UnixMicro()
	if a.claim != "" {
		earlier := read[keyRecord](t, a.claim)
		if next := earlier.next(a.message, t.now); next != runIt && earlier.Attempt != a.name {
			return earlier, next
		}
		a.leased = a.lease(t)
	}
	if a.Retention > 0 && a.Task.TaskID != "" {
		a.list(t)
		if mayRecur(a.Task.TaskID) {
			a.noteReply(t, &replyNote{Context: a.inspected, Until: t.now.Add(pendingFor).UnixMicro()})
		}
	}
	if a.idRecord != "" {
		a.noteUse(t)
	}
	return nil, runIt
}

func (a *attempt) lease(t *transaction) []byte {
	return t.write(a.claim, keyRecord{Message: a.message, Attempt: a.name, Lease: t.now.Add(lease).Unix()}, t.now.Add(a.Store.Window()))
}

func (a *attempt) holdsClaim(t *transaction) bool {
	return a.leased != nil && bytes.Equal(t.old(a.claim), a.leased) || read[keyRecord](t, a.claim).Attempt == a.name
}

// refuse turns a message away for its store's failure. A client sends it again without
// its key on "unavailable", so that is said only of a key that is known to be new: one that was, or may have been, admitted.
func (a *attempt) refuse(ctx context.Context, cause error, admitted bool) error {
	log.Error(ctx, "a message was turned away, because it can't be recorded", cause)
	if admitted {
		_ = a.record(ctx, nil, true) // in case the write was made, for all that it failed
		if a.Key != "" {
			return profile.KeyUnavailable.Answer()
		}
	}
	return ErrNotRun
}

// renewer keeps a key's lease alive until it is stopped.
type renewer struct {
	mu    sync.Mutex
	timer *time.Timer // nil once it is stopped
}

func (a *attempt) keepAlive(ctx context.Context) {
	if a.Key == "" {
		return
	}
	r := &a.renewer
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(renewal, func() { // most attempts are answered sooner
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.timer == nil {
			return
		}
		_ = a.updateRegardless(ctx, func(t *transaction) { // if it lapses, a repeat is told "unknown"
			if a.holdsClaim(t) {
				a.leased = a.lease(t)
			}
		})
		r.timer.Reset(renewal)
	})
}

func (r *renewer) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
}

// settle records the attempt's fate. It fails only where a seal would now list a message that its
// caller takes for turned away. An answer that can't be recorded is still its caller's.
func (a *attempt) settle(ctx context.Context, answer a2a.Event, turnedAway bool) error {
	err := a.record(ctx, answer, turnedAway)
	for pause := 50 * time.Millisecond; err != nil && pause < time.Second; pause *= 4 {
		time.Sleep(pause) // the work has run, so this is worth a wait
		err = a.record(ctx, answer, turnedAway)
	}
	if a.flight != 0 {
		var task a2a.TaskID
		if answer != nil {
			task = answer.TaskInfo().TaskID
		}
		a.flights.land(a.flight, task, err == nil || turnedAway)
	}
	if err != nil && a.listedIn != "" && turnedAway {
		return fmt.Errorf("recording what became of a message: %w", err)
	} else if err != nil {
		log.Error(ctx, "what became of a message can't be recorded", err)
	}
	return nil
}

// record is safe to repeat.
func (a *attempt) record(ctx context.Context, answer a2a.Event, turnedAway bool) error {
	return a.commit(ctx, func(t *transaction) {
		if a.claim != "" {
			t.expect(a.claim, a.leased)
			switch {
			case !a.holdsClaim(t):
			case turnedAway || a.Key == "":
				t.write(a.claim, nil, t.now)
			default:
				t.write(a.claim, settled(a.message, a.Key, answer), t.now.Add(a.Store.Window()))
			}
		}
		if a.idRecord != "" {
			a.rivalry = a.settleUse(t, answer != nil, turnedAway)
		}
		if a.Retention > 0 {
			a.recordRun(t, answer, turnedAway)
		}
	})
}
