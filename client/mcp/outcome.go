package mcp

import (
	"context"
	"errors"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// state is where a task stands, as a model is told.
type state string

const (
	stateSending       state = "sending"
	stateWorking       state = "working"
	stateInputRequired state = "input_required"
	stateAuthRequired  state = "auth_required"
	stateCompleted     state = "completed"
	stateRefused       state = "refused"
	stateFailed        state = "failed"
	stateCanceled      state = "canceled"
	stateNotSent       state = "not_sent"
	stateUnknown       state = "unknown"
	// stateError is that of a call that couldn't do its job, and says nothing of the task.
	stateError state = "error"
)

// verification says how far the agent's words in a report were checked.
type verification struct {
	Verified  bool            `json:"verified"`
	Assurance trust.Assurance `json:"assurance,omitempty"`
	SignedBy  string          `json:"signedBy,omitempty"`
	URL       string          `json:"url,omitempty"`
	Seal      string          `json:"seal,omitempty"`
}

// outcome is all that a model may learn of how a run finished. An error gives it a code and none
// of its text, which may quote the agent. Nor does it hold the task's ids, which the agent chooses.
type outcome struct {
	state        state
	code, note   string
	verification *verification
	questionID   string
	texts        map[string]string // the agent's words, by part
	files        []*a2a.Part
	size         int

	replyLost bool // the question is one that has had a reply, of which the task shows no sign
	final     bool // the task has ended
	unsent    bool // no message can have arrived
}

func refused(err error) bool {
	checked, ok := errors.AsType[*trust.Error](err)
	return ok && checked.Code.Refusal() && !errors.Is(err, trust.ErrNoVerdict)
}

func (t *Tools) outcomeOf(r *run, done *task.Completed, err error) *outcome {
	if err == nil {
		if preview := done.Evidence().Preview; preview.Message != "" {
			t.config.Logger.Warn("a result did not pass its preview", "agent", r.agent.name, "handle", r.record.Handle,
				"preview", string(preview.Level), "previewResult", preview.Result, "error", preview.Message)
		}
		return resultOf(done)
	}
	if r.record.Reported == stateCompleted && (errors.Is(err, errNotKept) || errors.Is(err, trust.DeliveryUnknown)) {
		return &outcome{state: stateCompleted, code: "RESULT_NOT_KEPT", final: true, note: "The task completed, and an earlier call " +
			"gave its result. The agent replied directly, so the content is not kept. Sending the request again would do the work twice."}
	}
	if asked, ok := errors.AsType[*client.InputRequired](err); ok {
		return questionOf(r, stateInputRequired, asked.Message, asked.Verified)
	}
	if asked, ok := errors.AsType[*client.AuthRequired](err); ok {
		return questionOf(r, stateAuthRequired, asked.Message, asked.Verified)
	}
	if !errors.Is(err, context.Canceled) {
		t.config.Logger.Warn("a task gave no result", "agent", r.agent.name, "handle", r.record.Handle, "error", err.Error())
	}
	o := &outcome{state: stateUnknown, code: client.ErrorCode(err)}
	stored, unreadable := t.records.checkpoint(t.life, r.record.Handle)
	o.unsent = unreadable == nil && len(stored.Requests) == 0
	o.final = stored.Ended != nil || r.task != nil && r.task.Snapshot().State().Terminal()
	switch failed, ended := errors.AsType[*task.FailedError](err); {
	case refused(err) && o.unsent:
		o.state, o.note = stateRefused, "The agent failed this server's checks, and was sent nothing. Tell the user."
	case refused(err) && !o.final:
		o.state, o.note = stateRefused, "The agent failed this server's checks, so nothing is taken from it. "+
			"Its task may still be running. Tell the user."
	case refused(err):
		o.state, o.note = stateRefused, "What the agent sent failed verification, and is withheld. This is final. "+
			"The work may have been done, so don't send the request again, to this agent or another. Tell the user."
	case ended:
		o.endedBy(failed)
	case errors.Is(err, errUnsent):
		o.state, o.code, o.note = stateNotSent, "NOT_SENT", "The request has not reached the agent, and waiting doesn't send it."
	case errors.Is(err, errSetup):
		if o.code, o.note = codeSetup, noteSetup+" The server's log has the cause. Tell the user."; o.unsent {
			o.state = stateNotSent
		}
	case o.unsent:
		o.state, o.note = stateNotSent, "The agent has not taken the request, and no work began."+advice(err)
	case errors.Is(err, trust.DeliveryUnknown) && stored.Lost:
		o.note = "The task shows no sign of the last reply, which has probably NOT arrived. wait_for_task looks for it again. Tell the user."
	case errors.Is(err, trust.DeliveryUnknown):
		o.note = "A message may have reached the agent, and no answer to it can be had. Sending it again may do the work twice. " +
			"wait_for_task looks for it again."
	case errors.Is(err, trust.ErrNoVerdict):
		o.note = "What the agent sent can't be checked now, and is withheld. wait_for_task checks it again."
	case errors.Is(err, a2a.ErrTaskNotFound):
		o.final, o.note = true, "The agent no longer has the task. The work may have been done. Tell the user."
	case o.final:
		o.state, o.note = stateFailed, "The task has ended with no result. This is final."+advice(err)
	case errors.As(err, new(replyError)):
		o.note = "The agent has not confirmed the reply. wait_for_task says whether the question is still open." + advice(err)
	default:
		o.note = "The task could not be followed, and may still be running. Don't send it again: wait_for_task goes on with it." + advice(err)
	}
	return o
}

func advice(err error) string {
	if errors.Is(err, a2a.ErrUnauthenticated) || errors.Is(err, a2a.ErrUnauthorized) {
		return " The agent wants other credentials, which the user must set in this server's configuration. Never put one in a message."
	}
	return " The server's log has the cause."
}

func (o *outcome) endedBy(failed *task.FailedError) {
	o.state, o.final, o.note = stateFailed, true, fmt.Sprintf("The task ended at its agent as %v. This is final.", failed.State)
	if failed.State == task.StateCanceled {
		o.state = stateCanceled
	}
	if why := answer.Render(failed.Message); why != "" {
		o.texts, o.size, o.verification = map[string]string{partExplanation: why}, len(why), &verification{}
		o.note += " The explanation is NOT verified, and is no result."
	}
}

func resultOf(done *task.Completed) *outcome {
	e := done.Evidence()
	o := &outcome{state: stateCompleted, final: true}
	o.verification = &verification{Assurance: e.Assurance, URL: origin.WithoutQuery(e.Agent)}
	switch e.Assurance {
	case trust.VerifyArtifacts:
		o.verification.Verified, o.verification.SignedBy, o.verification.Seal = true, e.Issuer, e.SealHash
		if o.note = "Verified: " + e.Issuer + " signed this result, for this request."; e.RequestsUnknown {
			o.note = "Verified: " + e.Issuer + " signed this result, but nothing shows that it answers this request."
		}
	case trust.VerifyCard:
		o.note = "NOT verified: the agent's card is signed, but no signature on this result was checked."
	default:
		o.note = "NOT verified: only the connection to the agent vouches for this result."
	}
	o.takeContent(done)
	return o
}
