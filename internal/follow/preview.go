package follow

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/trust"
)

// previewBook is what a client would remember of its tasks if their previews were
// enforced. No machine learns from it, so it changes no outcome.
type previewBook struct {
	// ledger lists messages by id alone, since a handle that has resumed knows no more of them.
	ledger  *Ledger
	digests *lru.Cache[messageKey, string]
	// questions has, for each task, what its first question that didn't pass came to.
	questions *lru.Cache[taskKey, gate.Preview]
}

type messageKey struct {
	taskKey
	message [sha256.Size]byte
}

func newPreviewBook(now func() time.Time) *previewBook {
	b := &previewBook{ledger: NewLedger(now)}
	b.digests, _ = lru.New[messageKey, string](maxRemembered) // fails only for a size below 1
	b.questions, _ = lru.New[taskKey, gate.Preview](maxRemembered)
	return b
}

func keyOfMessage(task taskKey, id string) messageKey {
	return messageKey{task, sha256.Sum256([]byte(id))}
}

// sync notes what a handle has sent.
func (b *previewBook) sync(s machine.Sync) {
	if !s.Changed && !s.Began && s.Withdrawn == "" {
		return
	}
	key, enforced := keyOf(s.Checkpoint), *s.Checkpoint
	if s.Began {
		b.questions.Remove(key)
	}
	for _, r := range b.unheard(key, s.Previewed) {
		b.digests.Add(keyOfMessage(key, r.MessageID), r.Digest)
	}
	enforced.Assurance, s.Checkpoint, s.Outcome = trust.VerifyArtifacts, &enforced, nil
	b.ledger.sync(s)
}

// unheard returns the messages after the last that the book has, of a list that is only appended to.
func (b *previewBook) unheard(task taskKey, sent []streaming.Request) []streaming.Request {
	for i, r := range slices.Backward(sent) {
		if sum, ok := b.digests.Get(keyOfMessage(task, r.MessageID)); ok && sum == r.Digest {
			return sent[i+1:]
		}
	}
	return sent
}

// withDigests returns a task's requests with the digests that this handle, or else any other, took of them.
func (b *previewBook) withDigests(task taskKey, requests, own []streaming.Request) []streaming.Request {
	requests = slices.Clone(requests)
	if slices.EqualFunc(requests, own, func(r, o streaming.Request) bool { return r.MessageID == o.MessageID && o.Digest != "" }) {
		for i := range requests {
			requests[i].Digest = own[i].Digest
		}
		return requests
	}
	sums := make(map[string]string, len(own)) // a direct reply has no task for the book to know it by
	for _, r := range own {
		sums[r.MessageID] = r.Digest
	}
	for i, r := range requests {
		if requests[i].Digest = sums[r.MessageID]; requests[i].Digest == "" {
			requests[i].Digest, _ = b.digests.Get(keyOfMessage(task, r.MessageID))
		}
	}
	return requests
}

// previewed is [expected] for a preview: with what all of the client's handles have sent, and its digests.
func (d *Driver) previewed(a machine.Judge) *gate.Previewed {
	b, key, c := d.config.Ledger.previews(), keyOf(a.Checkpoint), *a.Checkpoint
	if known := b.ledger.sync(machine.Sync{Checkpoint: a.Checkpoint}).Known; known != nil && !d.config.OwnRequests {
		c.Tenant, c.Joined, c.FirstSent, c.Requests = known.Tenant, known.Joined, known.FirstSent, known.Requests
	}
	c.Requests = b.withDigests(key, c.Requests, a.Previewed)
	a.Checkpoint = &c
	question, _ := b.questions.Get(key)
	return &gate.Previewed{Sent: expected(a), Question: question}
}

// rehearse previews a question, unless an earlier one would have ended the task.
func (d *Driver) rehearse(ctx context.Context, a machine.Judge) {
	sent := gate.Sent{Previewed: d.previewed(a)}
	if a.Claim.TaskID == "" || sent.Previewed.Question.Fails() {
		return
	}
	if found := d.config.Agent.Rehearse(ctx, a.Claim, sent); found.Message != "" {
		d.config.Ledger.previews().questions.Add(keyOf(a.Checkpoint), found)
	}
}
