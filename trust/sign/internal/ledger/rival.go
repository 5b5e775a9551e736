package ledger

import (
	"context"
	"slices"
	"time"
)

// An agent that deduplicates by message id answers a message with the task of another that had its id. Once that
// other has been answered, the task's record shows it. Until then it is a rival, and only a history can tell whose
// the task is. So a first message whose id was chosen, and not drawn at random, is noted while it has no answer.

// headStart is how long before another a message must be sent, to be taken for the first to reach the agent.
const headStart = 100 * time.Millisecond

// idRecord is kept under a chosen message id. Its times are in Unix microseconds.
type idRecord struct {
	// Unanswered is in the order of sending.
	Unanswered []idUse `json:"unanswered,omitempty"`
	// Lost stands for all whose answers have been lost since one last came.
	Lost     *idUse `json:"lost,omitempty"`
	LastSent int64  `json:"lastSent"`
	// LastLost is when the last to lose its answer was sent.
	LastLost int64 `json:"lastLost,omitempty"`
}

type idUse struct {
	Attempt string `json:"attempt"`
	Request string `json:"request"`
	Sent    int64  `json:"sent"`
}

// rivalry is kept with a task that may be a rival's.
type rivalry struct {
	Record string `json:"record"`
	// Sent is when its own first message was, and Since when its first rival was.
	Sent  int64 `json:"sent"`
	Since int64 `json:"since"`
	// Tied says that a rival was given the task too, and that neither had a head start.
	Tied bool `json:"tied,omitempty"`
}

func isAhead(sent, other int64) bool { return sent+headStart.Microseconds() <= other }

// rivals reports whether u may have reached the agent before another request.
func (u idUse) rivals(other idUse) bool {
	return u.Request != other.Request && !isAhead(other.Sent, u.Sent)
}

// uses reads an id's record. A message that has long had no answer is taken to have lost it, as when its process has died.
func (t *transaction) uses(id string) *idRecord {
	r := read[idRecord](t, id)
	for len(r.Unanswered) > 0 && r.Unanswered[0].Sent < t.now.Add(-pendingFor).UnixMicro() {
		r.lose(r.Unanswered[0])
		r.Unanswered = r.Unanswered[1:]
	}
	return r
}

func (r *idRecord) lose(u idUse) {
	if r.LastLost = max(r.LastLost, u.Sent); r.Lost == nil {
		r.Lost = &u
	} else if r.Lost.Sent = min(r.Lost.Sent, u.Sent); r.Lost.Request != u.Request {
		r.Lost.Request = "" // which is a rival of any that can be sealed
	}
}

func (r *idRecord) remove(attempt string) (found bool) {
	n := len(r.Unanswered)
	r.Unanswered = slices.DeleteFunc(r.Unanswered, func(u idUse) bool { return u.Attempt == attempt })
	return len(r.Unanswered) < n
}

// noteUse is for a message that is about to be forwarded.
func (a *attempt) noteUse(t *transaction) {
	r := t.uses(a.idRecord)
	r.remove(a.name) // a try that failed may have been written
	r.LastSent = max(r.LastSent+1, t.now.UnixMicro())
	a.use = idUse{Attempt: a.name, Request: a.Request, Sent: r.LastSent}
	r.Unanswered = append(r.Unanswered, a.use)
	t.write(a.idRecord, r, t.now.Add(a.Retention))
}

// settleUse returns nil for an answer that can't be a rival's.
func (a *attempt) settleUse(t *transaction, answered, turnedAway bool) (v *rivalry) {
	r := t.uses(a.idRecord)
	if r.LastSent == 0 { // it wasn't admitted, as to a full store
		return nil
	}
	if r.remove(a.name) && !answered && !turnedAway {
		r.lose(a.use)
	}
	others := r.Unanswered
	// An agent that deduplicates has now shown the one task that it has for this id, so the loss need trouble no later message.
	if answered && r.Lost != nil && !isAhead(a.use.Sent, r.Lost.Sent) {
		others, r.Lost = append([]idUse{*r.Lost}, others...), nil
	}
	for _, u := range others {
		if u.rivals(a.use) && (v == nil || u.Sent < v.Since) {
			v = &rivalry{Record: a.idRecord, Sent: a.use.Sent, Since: u.Sent}
		}
	}
	kept := a.Retention
	if len(r.Unanswered) == 0 && r.LastLost == 0 {
		kept = pendingFor // so that LastSent orders the messages of replicas whose clocks differ
	}
	t.write(a.idRecord, r, t.now.Add(kept))
	return v
}

// mayBeRivals reports whether a task may be the answer to a rival, and if so whether waiting may show that it isn't.
func (t *transaction) mayBeRivals(f *life) (may, pending bool) {
	if f.Rivalry == nil {
		return false, false
	}
	r, own := t.uses(f.Rivalry.Record), idUse{Request: f.Runs[0].Request, Sent: f.Rivalry.Sent}
	if f.Rivalry.Tied || r.LastLost >= f.Rivalry.Since {
		return true, false
	}
	pending = slices.ContainsFunc(r.Unanswered, func(u idUse) bool { return u.rivals(own) })
	return pending, pending
}

// displace removes, and returns, the life of a later message that was answered sooner with this one's task.
func (a *attempt) displace(r *taskRecord) *life {
	for i, f := range r.Lives {
		v := f.Rivalry
		switch {
		case v == nil || v.Record != a.idRecord || !a.use.rivals(idUse{Request: f.Runs[0].Request, Sent: v.Sent}):
		case isAhead(a.use.Sent, v.Sent):
			r.Lives = slices.Delete(r.Lives, i, i+1)
			return &f
		default:
			v.Tied = true
		}
	}
	return nil
}

// commit is [Ledger.updateRegardless]. Messages with one id take turns, since all but one of their swaps would conflict.
func (a *attempt) commit(ctx context.Context, edit func(*transaction)) error {
	if a.idRecord != "" {
		waiting, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		defer cancel()
		if release, err := a.hold(waiting, a.idRecord); err == nil {
			defer release()
		}
	}
	return a.updateRegardless(ctx, edit)
}
