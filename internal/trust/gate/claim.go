package gate

import (
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/trust/check"
)

// Claim is an agent's word that a task is complete, with what it delivered.
// [Judge] takes its content over.
type Claim struct {
	TaskID    a2a.TaskID
	ContextID string
	Artifacts *digest.Assembly
	Message   *a2a.Message // the final status message, or a direct reply
	Direct    bool         // the agent answered with a message, not a task
	// Question is "input-required" or "auth-required" for a claim that the task asks Message.
	Question string
	Metadata map[string]any // of the completing event, which holds the seal
	Edits    Edits          // only a preview reads them
}

// Request is one message that the client sent. A send that was turned away is
// not one.
type Request struct {
	Digest    string
	Uncertain bool         // it may not have arrived
	Message   *a2a.Message // for receipts; nil after a resume
}

// Sent is what the client knows of a task without the agent's word.
type Sent struct {
	TaskID            a2a.TaskID
	ContextID, Tenant string
	Requests          []Request   // oldest first
	First             time.Time   // of this client's first send; zero if none
	Joined            bool        // the task began elsewhere
	Require           check.Level // the least that the caller accepts, if set

	// Only a preview reads the rest.
	Previewed *Previewed
	Version03 bool
}

// isOldQuestion reports whether a question's list of requests is what had been sent
// at some time before the last message. ran is that list as a set.
func (s Sent) isOldQuestion(sealed []string, ran map[string]bool) bool {
	if len(s.Requests) == 0 || ran[s.Requests[len(s.Requests)-1].Digest] {
		return false
	}
	// Only the messages up to the last one that it lists can have been sent by then.
	for len(s.Requests) > 0 && !ran[s.Requests[len(s.Requests)-1].Digest] {
		s.Requests = s.Requests[:len(s.Requests)-1]
	}
	answered, _ := s.answeredBy(sealed)
	return answered && len(sealed) > 0
}

// answeredBy reports whether a seal's list of requests is what was sent and, for
// a task that began elsewhere, whether it answers more than that.
func (s Sent) answeredBy(sealed []string) (answered, unknown bool) {
	left, ok := s.matchEnd(sealed)
	if !ok {
		return false, false
	}
	if s.Joined {
		return true, left > 0 || len(sealed) == 0
	}
	// A task that this client began can't be the answer to none of its messages.
	return left == 0 && (len(sealed) > 0 || len(s.Requests) == 0), false
}

// matchEnd finds what was sent at the end of a list that has no digest twice, and returns how much comes before it.
func (s Sent) matchEnd(sealed []string) (left int, ok bool) {
	left = len(sealed) - len(s.Requests)
	if left >= 0 && slices.EqualFunc(s.Requests, sealed[left:], func(r Request, sum string) bool { return r.Digest == sum }) {
		return left, true
	}
	// A message that was sent again must have run once. It has its first place,
	// and is certain if any of its sends was.
	first, certain := make(map[string]int, len(s.Requests)), make(map[string]bool, len(s.Requests))
	for i, request := range slices.Backward(s.Requests) {
		first[request.Digest] = i
		certain[request.Digest] = certain[request.Digest] || !request.Uncertain
	}
	left = len(sealed)
	for i, request := range slices.Backward(s.Requests) {
		switch {
		case first[request.Digest] != i:
		case left > 0 && sealed[left-1] == request.Digest:
			left--
		case certain[request.Digest]:
			return 0, false
		}
	}
	return left, true
}
