package follow

import (
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Ledger is what a client remembers of its tasks, for all handles to them: what
// each was sent, and how it failed. An agent may give two tasks one id, so a
// task is known by its first message and its context as well.
type Ledger struct {
	now     func() time.Time
	mu      sync.Mutex
	sent    *simplelru.LRU[taskKey, *sent]
	endings *simplelru.LRU[taskKey, ending]
	// previews makes its book when it is first called.
	previews func() *previewBook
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

// sent is the part of a checkpoint that says what a task was sent.
type sent struct {
	streaming.Checkpoint
	// withdrawn is the id of a message that was turned away, which other handles may have heard of.
	withdrawn string
}

type ending struct {
	outcome error
	first   streaming.Request // zero where the task began elsewhere
	at      time.Time
}

// NewLedger returns an empty ledger, which dates failures by the clock of trust decisions.
func NewLedger(now func() time.Time) *Ledger {
	l := &Ledger{now: now}
	l.previews = sync.OnceValue(func() *previewBook { return newPreviewBook(now) })
	l.sent, _ = simplelru.NewLRU[taskKey, *sent](maxRemembered, nil) // fails only for a size below 1
	l.endings, _ = simplelru.NewLRU[taskKey, ending](maxRemembered, nil)
	return l
}

func keyOf(c *streaming.Checkpoint) taskKey {
	return taskKey{c.Scope, c.AgentDigest, sha256.Sum256([]byte(c.TaskID))}
}

// first returns the message that began the task, or zero if that isn't known.
func first(c *streaming.Checkpoint) (r streaming.Request) {
	if !c.Joined && len(c.Requests) > 0 {
		r.MessageID, r.Digest = c.Requests[0].MessageID, c.Requests[0].Digest
	}
	return r
}

func sameTask(a, b *streaming.Checkpoint) bool {
	return first(a) == first(b) || first(a).MessageID == "" || first(b).MessageID == ""
}

// Refusal returns the refusal that c's task is known to have met, or nil.
func (l *Ledger) Refusal(c streaming.Checkpoint) error {
	if outcome := l.sync(machine.Sync{Checkpoint: &c}).Err; errors.As(outcome, new(*trust.Error)) {
		return outcome
	}
	return nil
}

// sync performs a [machine.Sync]. A task's first end stays.
func (l *Ledger) sync(s machine.Sync) (seen machine.Observation) {
	// Only a seal can be held to what was sent, so tasks below that level take no room.
	c := s.Checkpoint
	records := s.Changed && c.Assurance == trust.VerifyArtifacts && (len(c.Requests) > 0 || s.Withdrawn != "")
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.TaskID == "" || !records && s.Outcome == nil && l.endings.Len()+l.sent.Len() == 0 {
		return seen
	}
	key, withdrawn, superseded := keyOf(c), s.Withdrawn, false
	if s.Began {
		l.forgetNamesake(key, c)
	}
	if known, ok := l.sent.Get(key); ok && sameTask(&known.Checkpoint, c) {
		if withdrawn == "" && known.withdrawn != s.Sending {
			withdrawn = known.withdrawn
		}
		c = merge(&known.Checkpoint, *c, withdrawn)
		seen.Known = c
	} else if ok {
		superseded = !known.FirstSent.Before(c.FirstSent) // a later task has taken the id
	}
	if records && !superseded {
		l.sent.Add(key, &sent{withdrawn: withdrawn, Checkpoint: streaming.Checkpoint{
			Assurance: c.Assurance, Tenant: c.Tenant, Joined: c.Joined, Requests: c.Requests, FirstSent: c.FirstSent,
			Unanswered: c.Unanswered, Question: c.Question, Lost: c.Lost, ContextID: clip(c.ContextID),
		}})
	}
	if e, ok := l.endings.Get(key); ok && e.binds(c) {
		seen.Err = e.outcome
	} else if s.Outcome != nil && !superseded {
		l.endings.Add(key, ending{shrink(s.Outcome, c.TaskID), first(c), l.now()})
	}
	return seen
}

// forgetNamesake clears the way for a new task. Only a refusal of the very same
// message stays, since sending it again must not revive that.
func (l *Ledger) forgetNamesake(key taskKey, c *streaming.Checkpoint) {
	message := first(c)
	if e, ok := l.endings.Peek(key); ok && (e.first != message || !errors.As(e.outcome, new(*trust.Error))) {
		l.endings.Remove(key)
	}
	known, ok := l.sent.Peek(key)
	if ok && (first(&known.Checkpoint) != message || known.ContextID != "" && c.ContextID != "" && known.ContextID != clip(c.ContextID)) {
		l.sent.Remove(key)
	}
}

func (e ending) binds(c *streaming.Checkpoint) bool {
	switch {
	case first(c).MessageID == "":
		return true
	case e.first.MessageID != "":
		return e.first == first(c)
	}
	// A reader who doesn't know when the task began must refuse a certificate
	// that has since expired. That says nothing to one who does.
	return !c.FirstSent.After(e.at) && !errors.Is(e.outcome, trust.ChainExpired)
}

func clip[ID ~string](id ID) ID { return ID(strings.Clone(string(id[:min(len(id), maxRememberedID)]))) }

// shrink returns an outcome that is small whatever the agent said.
func shrink(outcome error, id a2a.TaskID) error {
	short := clip(id)
	if failed, ok := errors.AsType[*task.FailedError](outcome); ok {
		return &task.FailedError{TaskID: short, State: failed.State}
	}
	if refusal, ok := errors.AsType[*trust.Error](outcome); ok && short != id {
		clipped := *refusal
		clipped.TaskID = short
		return &clipped
	}
	return outcome
}

// merge returns c with all that is known of its task, less a message that was turned away.
func merge(known *streaming.Checkpoint, c streaming.Checkpoint, withdrawn string) *streaming.Checkpoint {
	if !c.Assurance.AtLeast(known.Assurance) {
		c.Assurance = known.Assurance
	}
	if c.FirstSent.IsZero() || !known.FirstSent.IsZero() && known.FirstSent.Before(c.FirstSent) {
		c.FirstSent = known.FirstSent
	}
	earlier, later := known.Requests, c.Requests
	if known.Joined && !c.Joined {
		earlier, later = later, earlier
	}
	merged := mergeRequests(earlier, later, withdrawn)
	switch last := lastID(merged); last {
	case lastID(c.Requests):
	case lastID(known.Requests):
		c.Tenant, c.Unanswered, c.Question, c.Lost = known.Tenant, known.Unanswered, known.Question, known.Lost
	default:
		c.Unanswered, c.Lost = false, false
	}
	c.Joined, c.Requests = c.Joined && known.Joined, merged
	return &c
}

// mergeRequests shares later where that has all that earlier does, as it has unless another handle has replied.
func mergeRequests(earlier, later []streaming.Request, withdrawn string) []streaming.Request {
	covers := func(known, r streaming.Request) bool {
		return r.MessageID == known.MessageID && r.Digest == known.Digest && (known.Uncertain || !r.Uncertain)
	}
	merged := later
	if !machine.Extends(later, earlier) && (len(later) < len(earlier) || !slices.EqualFunc(earlier, later[:len(earlier)], covers)) {
		merged = slices.Clone(earlier)
		for i, r := range later {
			if i >= len(earlier) || earlier[i].MessageID != r.MessageID {
				i = slices.IndexFunc(earlier, func(listed streaming.Request) bool { return listed.MessageID == r.MessageID })
			}
			if i >= 0 {
				merged[i].Uncertain = merged[i].Uncertain && r.Uncertain
			} else {
				merged = append(merged, r)
			}
		}
	}
	isWithdrawn := func(r streaming.Request) bool { return r.Uncertain && r.MessageID == withdrawn }
	if withdrawn != "" && slices.ContainsFunc(merged, isWithdrawn) {
		return slices.DeleteFunc(slices.Clone(merged), isWithdrawn)
	}
	return merged
}

func lastID(requests []streaming.Request) string {
	if len(requests) == 0 {
		return ""
	}
	return requests[len(requests)-1].MessageID
}
