package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/a2agate/a2agate/internal/follow"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/trust"
)

// errOvertaken says that a Task is out of date. It never reaches a caller.
var errOvertaken error = overtakenError{}

type overtakenError struct{}

func (overtakenError) Error() string  { return "another process has gone further with the job" }
func (overtakenError) Terminal() bool { return true }

// lease is one Task's right to write a job's record and to judge its task. It has
// no term: it lasts until the record holds something that the Task doesn't know.
type lease struct {
	job *job

	mu     sync.Mutex
	known  jobRecord // what the Task began from, or last wrote
	stored jobRecord // what the store was last seen to hold
	lost   bool
}

func newLease(j *job, stored jobRecord) *lease { return &lease{job: j, known: stored, stored: stored} }

func (l *lease) record() jobRecord {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.known
}

// check returns errOvertaken once the lease is lost.
func (l *lease) check(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.reload(ctx); err != nil {
		return err
	}
	if l.lost = l.lost || l.stored.overtakes(l.known); l.lost {
		return errOvertaken
	}
	return nil
}

func (l *lease) reload(ctx context.Context) error {
	stored, err := l.job.load(ctx)
	if err == nil {
		l.stored = stored
	}
	return err
}

// save stores a checkpoint, and then gives it to the caller's OnCheckpoint.
func (l *lease) save(ctx context.Context, c Checkpoint) error {
	before := l.record().Checkpoint
	if err := l.write(ctx, c, false); err != nil || l.job.agent.settings.save == nil {
		return err
	}
	err := l.job.agent.settings.save(ctx, c)
	if err != nil && len(c.Requests) > len(before.Requests) { // so the message won't be sent
		err = errors.Join(err, l.write(ctx, before, false))
	}
	return err
}

// announceRepeat keeps the last message's sender from withdrawing it, since a repeat may arrive.
func (l *lease) announceRepeat(ctx context.Context) error {
	return l.write(ctx, l.record().Checkpoint, true)
}

// write stores c. What a Task has learned may replace what another has learned of
// the same messages, but it decides to send or withdraw one only if no other has.
func (l *lease) write(ctx context.Context, c Checkpoint, repeats bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	was, decides := l.known, decidesSend(l.known.Checkpoint, c)
	next := jobRecord{Version: 1, Checkpoint: c, Contents: slices.Clone(was.Contents[:min(len(was.Contents), len(c.Requests))])}
	for _, added := range c.Requests[len(next.Contents):] {
		sum, err := contentOf(added.MessageID, l.job.message(added.MessageID))
		if err != nil {
			return err
		}
		next.Contents = append(next.Contents, sum)
	}
	if i := was.find(c.TurnedAway); i >= 0 {
		next.TurnedAway = was.Contents[i]
	} else if c.TurnedAway != "" {
		next.TurnedAway = was.TurnedAway
	}
	was.Checkpoint.TaskID, was.Checkpoint.Ended = c.TaskID, c.Ended
	for {
		if l.lost = l.lost || l.stored.overtakes(was) || decides && l.stored.Sends != was.Sends; l.lost {
			return errOvertaken
		}
		if next.Sends, next.SentAt = l.stored.Sends, l.stored.SentAt; decides || repeats {
			next.Sends++
		}
		if decides {
			next.SentAt = time.Now().UTC()
		}
		if swapped, err := l.swap(ctx, next); err != nil {
			return l.job.fault(err)
		} else if swapped {
			break
		}
		if err := errors.Join(ctx.Err(), l.reload(ctx)); err != nil {
			return err
		}
	}
	if l.known = next; !decides && !repeats {
		l.known.Sends = was.Sends
	}
	return nil
}

// swap writes nothing where the record wouldn't change, or the task has ended: its first end stays.
func (l *lease) swap(ctx context.Context, next jobRecord) (swapped bool, err error) {
	if next.raw, err = json.Marshal(next); err != nil {
		return false, err
	}
	if bytes.Equal(next.raw, l.stored.raw) || len(l.stored.Contents) > 0 && l.stored.Checkpoint.Ended != nil {
		return true, nil
	}
	if swapped, err = l.job.store.Swap(ctx, l.job.name, l.stored.raw, next.raw); swapped && err == nil {
		l.stored = next
	}
	return swapped, err
}

// decidesSend reports whether a checkpoint comes before a send, or withdraws a message.
func decidesSend(before, after Checkpoint) bool {
	n := len(after.Requests)
	return n != len(before.Requests) ||
		(jobRecord{Checkpoint: after}).inFlight() && (before.Lost && !after.Lost || before.Key != after.Key)
}

// leasedAgent judges only under a lease. A seal that lists another process's reply
// would otherwise be refused, and the job with it.
type leasedAgent struct {
	follow.Agent
	lease *lease
}

func (a leasedAgent) Judge(ctx context.Context, claim gate.Claim, sent gate.Sent) (*gate.Result, error) {
	if err := a.lease.check(ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", trust.ErrNoVerdict, err)
	}
	return a.Agent.Judge(ctx, claim, sent)
}

func (a leasedAgent) Rehearse(ctx context.Context, claim gate.Claim, sent gate.Sent) gate.Preview {
	if a.lease.check(ctx) != nil {
		return gate.Preview{}
	}
	return a.Agent.Rehearse(ctx, claim, sent)
}
