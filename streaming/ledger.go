package streaming

import (
	"crypto/sha256"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Ledger is what a client remembers of its tasks, for all handles to them: what
// each was sent, and how it failed. An agent may give two tasks one id, so a
// task is known by its first message as well.
type Ledger struct {
	mu      sync.Mutex
	sent    *simplelru.LRU[taskKey, Checkpoint]
	endings *simplelru.LRU[taskKey, ending]
}

const (
	maxRemembered = 1 << 16
	// maxRememberedID keeps an entry small, since the agent chooses how long an id is.
	maxRememberedID = 512
)

type taskKey struct {
	scope, agent string
	id           [sha256.Size]byte
}

type ending struct {
	outcome error
	first   Request // zero where the task began elsewhere
	at      time.Time
}

// NewLedger returns an empty ledger.
func NewLedger() *Ledger {
	l := new(Ledger)
	l.sent, _ = simplelru.NewLRU[taskKey, Checkpoint](maxRemembered, nil) // fails only for a size below 1
	l.endings, _ = simplelru.NewLRU[taskKey, ending](maxRemembered, nil)
	return l
}

func (c *Checkpoint) key() taskKey {
	return taskKey{c.Scope, c.AgentDigest, sha256.Sum256([]byte(c.TaskID))}
}

// first returns the message that began the task, or zero if that isn't known.
func (c *Checkpoint) first() Request {
	if c.Joined || len(c.Requests) == 0 {
		return Request{}
	}
	return Request{MessageID: c.Requests[0].MessageID, Digest: c.Requests[0].Digest}
}

func sameTask(a, b *Checkpoint) bool {
	return a.first() == b.first() || a.first() == Request{} || b.first() == Request{}
}

// Complete adds to c the messages that other handles have sent its task.
func (l *Ledger) Complete(c Checkpoint) Checkpoint {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.complete(c)
}

func (l *Ledger) complete(c Checkpoint) Checkpoint {
	if c.TaskID == "" || l.sent.Len() == 0 {
		return c
	}
	known, ok := l.sent.Get(c.key())
	if !ok || !sameTask(&known, &c) {
		return c
	}
	if !c.Assurance.AtLeast(known.Assurance) {
		c.Assurance = known.Assurance
	}
	if c.FirstSent.IsZero() || known.FirstSent.Before(c.FirstSent) {
		c.FirstSent = known.FirstSent
	}
	if len(c.Requests) == 0 {
		c.Tenant = known.Tenant
		c.Unanswered, c.Question, c.Lost = known.Unanswered, known.Question, known.Lost
	}
	c.Joined, c.Requests = c.Joined && known.Joined, mergeRequests(known.Requests, c.Requests)
	return c
}

// mergeRequests lists each message once, in the order of whichever list has them all.
func mergeRequests(known, own []Request) []Request {
	if len(own) >= len(known) && own[0].MessageID == known[0].MessageID {
		known, own = own, known
	}
	merged, places := slices.Clone(known), make(map[string]int, len(known))
	for i, r := range known {
		places[r.MessageID] = i
	}
	for _, r := range own {
		if i, listed := places[r.MessageID]; listed {
			merged[i].Uncertain = merged[i].Uncertain && r.Uncertain
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// record notes what a task has been sent. Only a seal can be held to that, so
// tasks below the artifacts level take no room.
func (l *Ledger) record(c Checkpoint) {
	if c.TaskID == "" || len(c.Requests) == 0 || c.Assurance != trust.VerifyArtifacts {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.superseded(&c) {
		c = l.complete(c)
		l.sent.Add(c.key(), Checkpoint{
			Assurance: c.Assurance, Tenant: c.Tenant, Joined: c.Joined, Requests: c.Requests, FirstSent: c.FirstSent,
			Unanswered: c.Unanswered, Question: c.Question, Lost: c.Lost,
		})
	}
}

// superseded reports whether a later task has taken the id of c's.
func (l *Ledger) superseded(c *Checkpoint) bool {
	known, ok := l.sent.Peek(c.key())
	return ok && !sameTask(&known, c) && !known.FirstSent.Before(c.FirstSent)
}

// withdraw takes back a message that was turned away.
func (l *Ledger) withdraw(c Checkpoint, messageID string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	known, ok := l.sent.Peek(c.key())
	if !ok || !sameTask(&known, &c) {
		return
	}
	known.Requests = slices.DeleteFunc(slices.Clone(known.Requests), func(r Request) bool { return r.MessageID == messageID && r.Uncertain })
	known.answer()
	if l.sent.Add(c.key(), known); len(known.Requests) == 0 {
		l.sent.Remove(c.key())
	}
}

// begin clears the way for a task that the agent has just named. Only a refusal
// of the very same message stays, since sending it again must not revive that.
func (l *Ledger) begin(c Checkpoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.endings.Len()+l.sent.Len() == 0 {
		return
	}
	key := c.key()
	if e, ok := l.endings.Peek(key); ok && (e.first != c.first() || !errors.As(e.outcome, new(*trust.Error))) {
		l.endings.Remove(key)
	}
	if known, ok := l.sent.Peek(key); ok && known.first() != c.first() {
		l.sent.Remove(key)
	}
}

// ended returns the failure or the refusal that c's task is known to have met, or nil.
func (l *Ledger) ended(c Checkpoint) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.TaskID == "" || l.endings.Len() == 0 {
		return nil
	}
	if e, ok := l.endings.Get(c.key()); ok && e.binds(l.complete(c)) {
		return e.outcome
	}
	return nil
}

// Refusal returns the refusal that c's task is known to have met, or nil.
func (l *Ledger) Refusal(c Checkpoint) *trust.Error {
	refusal, _ := errors.AsType[*trust.Error](l.ended(c))
	return refusal
}

func (e ending) binds(c Checkpoint) bool {
	switch first := c.first(); {
	case first == Request{}:
		return true
	case e.first != Request{}:
		return e.first == first
	}
	// A reader who doesn't know when the task began must refuse a certificate
	// that has since expired. That says nothing to one who does.
	return !c.FirstSent.After(e.at) && !errors.Is(e.outcome, trust.ChainExpired)
}

// end notes that c's task has failed or been refused. The first end stays.
func (l *Ledger) end(c Checkpoint, outcome error, now time.Time) {
	if c.TaskID == "" {
		return
	}
	short := a2a.TaskID([]byte(c.TaskID[:min(len(c.TaskID), maxRememberedID)]))
	if failed, ok := errors.AsType[*task.FailedError](outcome); ok {
		outcome = &task.FailedError{TaskID: short, State: failed.State}
	} else if refusal, ok := errors.AsType[*trust.Error](outcome); ok && short != c.TaskID {
		clipped := *refusal
		clipped.TaskID, outcome = short, &clipped
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c = l.complete(c)
	if e, ok := l.endings.Peek(c.key()); (!ok || !e.binds(c)) && !l.superseded(&c) {
		l.endings.Add(c.key(), ending{outcome, c.first(), now})
	}
}
