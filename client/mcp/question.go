package mcp

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/streaming"
)

func questionOf(r *run, need state, asked *a2a.Message, verified bool) *outcome {
	text := answer.Render(asked)
	o := &outcome{state: need, texts: map[string]string{partQuestion: text}, size: len(text)}
	o.verification = &verification{Verified: verified, URL: origin.WithoutQuery(r.agent.url)}
	// An id is the number of messages before the question, and a digest of what it says.
	at := r.task.Checkpoint()
	o.questionID = fmt.Sprintf("%d-%s", len(at.Requests), r.record.digest(fmt.Sprint(len(at.Requests), at.Lost), string(need), text))
	if o.note = "The agent has a question, which is NOT verified."; verified {
		o.note = "The agent has a question, which it signed."
	}
	if o.replyLost = at.Lost || at.TurnedAway != ""; o.replyLost {
		o.note = "The last reply has NOT arrived, so the agent still asks this: give the answer again. " + o.note
	}
	if need == stateAuthRequired {
		o.note += " It needs authorization, which the user must give elsewhere. Show them the question, and then call wait_for_task. " +
			"Never put a password or a token in a reply."
	} else {
		o.note += " Put it to the user, unless they have already said what it asks, and give their answer to reply_to_task."
	}
	return o
}

// digest is keyed by the record's secret.
func (r *record) digest(words ...string) string {
	mac := hmac.New(sha256.New, []byte(r.Secret))
	_ = json.NewEncoder(mac).Encode(words) // a hash takes every write
	return fmt.Sprintf("%.8x", mac.Sum(nil))
}

type replyArguments struct {
	content
	Handle     string `json:"handle"`
	QuestionID string `json:"questionId"`
}

var (
	errAnswered = &misuse{"ALREADY_ANSWERED",
		"That question has had another reply, so this one was not sent. wait_for_task says where the task stands."}
	errNotAsked = &misuse{"QUESTION_NOT_OPEN",
		"The task is not waiting on the question with this id, so the reply was not sent. wait_for_task says where it stands."}
	errNotSeen = &misuse{"TIMEOUT",
		"The task has shown no question in time, so the reply was not sent. wait_for_task says where it stands."}
)

// unconfirmedReply returns the id of a task's last reply, if the agent has shown no sign of it.
func unconfirmedReply(c client.Checkpoint) string {
	if n := len(c.Requests); n > 1 && c.Requests[n-1].Uncertain && (c.Unanswered || c.Lost) {
		return c.Requests[n-1].MessageID
	}
	return ""
}

// mayRepeat reports whether a reply is unconfirmed, and has a key that keeps it from running twice.
func mayRepeat(c client.Checkpoint, replyID string) bool {
	return unconfirmedReply(c) == replyID && c.Key != "" && time.Now().Before(c.RepeatUntil)
}

func (t *Tools) reply(c *call, args replyArguments) (*sdk.CallToolResult, error) {
	r, err := t.deliver(c, args)
	if err != nil {
		return nil, err
	}
	return t.conclude(c, r)
}

// deliver sends a reply, if its question is still open, and returns the run that follows from it. A reply that
// is made again has the same message id, so it is never taken for the answer to a later question. It goes out again
// only if it is lost, and then under its key.
func (t *Tools) deliver(c *call, args replyArguments) (*run, error) {
	for p := toKnow; ; {
		r, err := t.known(c, args.Handle, p)
		if err != nil {
			return nil, err
		}
		if err := args.settle(r.agent.signs()); err != nil {
			return nil, err
		}
		id := r.record.Handle + "_" + r.record.digest(args.QuestionID, args.Message, string(args.Data))
		stored, err := t.records.checkpoint(c.ctx, r.record.Handle)
		if err != nil {
			return nil, err
		}
		prefix, _, _ := strings.Cut(args.QuestionID, "-")
		turn, err := strconv.Atoi(prefix)
		switch {
		case r.replyID == id && !r.finished():
			return r, nil
		case mayRepeat(stored, id) && !r.finished():
			if r.repeat.Store(args.message(id)); !r.finished() {
				return r, nil
			}
			continue
		case mayRepeat(stored, id) && r.outcome.replyLost:
		case slices.ContainsFunc(stored.Requests, func(sent streaming.Request) bool { return sent.MessageID == id }):
			if r.finished() && r.outcome.questionID == args.QuestionID { // another process has sent it
				return t.follow(r.record, toRenew)
			}
			return r, nil
		case err != nil || turn < 1 || turn > len(stored.Requests):
			return nil, errNotAsked
		case turn < len(stored.Requests):
			return nil, errAnswered
		case !c.await(r):
			return nil, errNotSeen
		case r.replyID == id && r.outcome.questionID != args.QuestionID: // it has just been sent, or has failed
			return r, nil
		case r.outcome.questionID == "":
			c.notes, c.answered = append(c.notes, "The reply was not sent."), 0
			return r, nil
		case r.outcome.questionID != args.QuestionID && p == toKnow: // another process may have gone further
			p = toRenew
			continue
		case r.outcome.questionID != args.QuestionID:
			return nil, errNotAsked
		}
		if r, err = t.followReply(r, args.message(id)); r != nil || err != nil {
			return r, err
		}
	}
}
