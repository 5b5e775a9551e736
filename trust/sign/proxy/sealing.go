package proxy

import (
	"errors"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// reason is why a result or a question is left unsealed: one of these, or a ledger.Doubt.
type reason string

const (
	oldCaller    reason = "caller_0_3"
	otherTenant  reason = "unlisted_tenant"
	otherTask    reason = "other_task"
	unhashable   reason = "unhashable_result"
	partial      reason = "partial_result"
	sealerFailed reason = "store_or_key_failed"
)

// sealingError is a failure that may pass, so a caller that can ask again is told to, and not given a result without its seal.
type sealingError struct{ error }

func (e *sealingError) Unwrap() error { return e.error }

// sealing follows one task through one answer, and seals its questions and its result.
type sealing struct {
	*call
	sealer *sign.Sealer
	task   a2a.TaskInfo
	// doubt, once it is set, keeps all that follows unsealed.
	doubt   reason
	refused error

	// taken is the last item that was hashed, status is that item's, and rewritten is what to serve for it.
	taken     *item
	status    a2a.TaskStatus
	rewritten []*item
	events    int
	direct    bool // the answer is a direct reply
	// served says that the caller has had an event, and ended that it has had the result.
	served, ended bool
	spoke         bool // the ledger has been told of its statuses
	// workedOn is the call's request once the task has been seen at work, so that a question which follows is a new one.
	workedOn string

	heard hearing
	sizes map[a2a.ArtifactID]int64 // of a stream's artifacts, as they were written
	size  int64
	// whole is a copy of the task with its whole history, once one has been read.
	whole *item
	// page is the listing that the task came in, if any.
	page *ledger.Page
}

func (c *call) newSealing(id a2a.TaskID) *sealing {
	s := &sealing{call: c, task: a2a.TaskInfo{TaskID: id}}
	if c.turn != nil {
		s.task.ContextID = c.turn.Task.ContextID
	}
	var err error
	if c.spoken.old {
		s.doubt = oldCaller
	} else if c.turn != nil && c.turn.Request == "" {
		s.doubt = reason(ledger.Unhashed)
	} else if s.sealer, err = c.signer.Sealer(c.Tenant, s.task); err != nil {
		s.doubt = otherTenant
	}
	return s
}

// pass returns what to serve for one of the upstream's events.
func (s *sealing) pass(it *item) ([]*item, error) {
	if err := s.take(it, nil); err != nil {
		return nil, err
	}
	var err error
	switch last, state := s.rewritten[len(s.rewritten)-1], ledger.StatusOf(it.Event).State; {
	case s.ended:
	case s.direct || state == a2a.TaskStateCompleted:
		s.ended, err = true, s.finish(last)
	case state == a2a.TaskStateInputRequired || state == a2a.TaskStateAuthRequired:
		err = s.question(last)
	case state == a2a.TaskStateWorking && s.turn != nil && !s.turn.Repeated:
		s.workedOn = s.turn.Request
	}
	if state := ledger.StatusOf(it.Event).State; state == a2a.TaskStateWorking || errors.Is(err, errTorn) {
		s.noteSpeech(it, err != nil)
	}
	s.noteEnd(it)
	_, refused := errors.AsType[*refusal](err)
	verifies := s.turn != nil && s.verifies(s.turn.Key)
	switch {
	case err == nil || refused || errors.Is(err, errTorn) && verifies:
		return s.rewritten, err
	case errors.Is(err, errTorn):
		s.leave(reason(ledger.Unkept))
	// A message without a key can't be sent again, and a subscriber that verifies reads the finished task anyway.
	case s.turn != nil && s.turn.Key == "" || s.Op == wire.Subscribe && s.ended:
		s.config.Logger.Error("a result can't be sealed", "error", loggable(err))
		s.leave(sealerFailed)
	default:
		return nil, &sealingError{err}
	}
	return s.rewritten, nil
}

// noteSpeech records, once, that a task's answer may be in statuses that no history will have.
func (s *sealing) noteSpeech(it *item, torn bool) {
	if !torn {
		kept := it.History.Len() > len("[ ]") || s.turn != nil && len(s.turn.History) > 0
		if s.spoke || kept || s.doubt != "" || it.HasArtifacts || s.heard.hasArtifacts || it.Message.Len() == 0 || it.Message.Len() > smallBytes {
			return
		}
		if said, _ := s.decoder(s.spoken, false).Message(it.Message.Of(it.text)); answer.Substance(said) == "" || s.echoes(said) {
			return
		}
	}
	if s.spoke = true; s.ledger.Spoke(s.ctx, s.sighting(it)) != nil {
		s.config.Logger.Warn("a task's status can't be noted in the store")
	}
}

// noteEnd records an end that no seal has. A result that the ledger has doubted may be another task's, unless it answers a send.
func (s *sealing) noteEnd(it *item) {
	state := ledger.StatusOf(it.Event).State
	doubted := state == a2a.TaskStateCompleted && s.doubt == "" && (s.turn == nil || !s.turn.Opened)
	if !state.Terminal() || doubted || s.doubt == otherTask || s.rewritten[len(s.rewritten)-1].seal != "" {
		return
	}
	seen := s.sighting(it)
	seen.History = func() (ledger.History, error) { return s.marks(it), nil } // which is not worth a read
	if s.ledger.End(s.ctx, seen) != nil {
		s.config.Logger.Warn("a task's end can't be noted in the store")
	}
}

func (s *sealing) echoes(said *a2a.Message) bool { return s.messageID != "" && said.ID == s.messageID }

// leave notes that a result or a question goes unsealed.
func (s *sealing) leave(why reason) {
	if s.metrics.unsealed(why); why == oldCaller {
		return
	}
	about := []any{"task", fmt.Sprintf("%.200s", s.task.TaskID), "reason", string(why)}
	if remedy := remedies[ledger.Doubt(why)]; remedy != "" {
		about = append(about, "remedy", remedy)
	}
	s.config.Logger.Warn("leaving a task unsealed", about...)
}

// remedies are for the doubts that an honest agent's tasks can meet.
var remedies = map[ledger.Doubt]string{
	ledger.Ambiguous:    "have the agent keep each task's history, or give its tasks UUIDs",
	ledger.ReusedID:     "have callers give messages UUIDs",
	ledger.MaybeEarlier: "have the agent keep each task's history or give its timestamps a time zone, or have callers give messages UUIDs",
}

// question seals a question for the requests that it followed.
func (s *sealing) question(it *item) (err error) {
	doubt := ledger.Doubt(s.doubt)
	if doubt == "" {
		status, asked, failure := s.explain(it)
		if failure != nil {
			return failure
		}
		if claim := s.claimOf(it, s.sealer, status); claim == nil {
			doubt = ledger.Doubt(s.doubt)
		} else {
			seen := s.sighting(it)
			seen.SignQuestion = signOn(it, claim)
			_, doubt, err = s.ledger.Asked(s.ctx, seen, asked, s.workedOn)
		}
	}
	if err != nil || doubt != "" {
		it.seal = ""
	}
	switch s.whole = nil; {
	case err != nil:
	case doubt != "":
		it.message = nil
		s.leave(reason(doubt))
	default:
		s.metrics.questions.Inc()
	}
	return err
}
