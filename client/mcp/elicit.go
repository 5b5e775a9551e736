package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/printable"
)

const (
	elicitationSince = "2025-06-18"
	// From roundTripsSince on, a server asks by returning, and the host makes the call again with the answer.
	roundTripsSince = "2026-07-28"
	// maxRounds stays below the ten after which the official clients fail a call, which would lose its handle.
	maxRounds = 8
	answerKey = "answer"
)

var answerSchema = json.RawMessage(`{"type":"object","required":["answer"],` +
	`"properties":{"answer":{"type":"string","title":"Your answer","minLength":1}}}`)

func (c *call) canElicit() bool {
	host := c.req.ClientCapabilities()
	if host == nil || host.Elicitation == nil || c.req.ProtocolVersion() < elicitationSince {
		return false
	}
	return host.Elicitation.Form != nil || host.Elicitation.URL == nil // one that names no mode has forms
}

// elicit puts a run's question to the user.
func (t *Tools) elicit(c *call, r *run) (*sdk.CallToolResult, error) {
	if c.answered >= maxRounds {
		return t.withhold(c, r, "The agent has a further question for the user. Call wait_for_task to have it shown to them.")
	}
	params := &sdk.ElicitParams{Mode: "form", Message: prompt(r), RequestedSchema: answerSchema}
	if r.reported.Store(true); c.req.ProtocolVersion() >= roundTripsSince {
		state := fmt.Sprintf("%s %s %d", r.record.Handle, r.outcome.questionID, c.answered)
		return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{answerKey: params}, RequestState: state}, nil
	}
	// The SDK would do this for an older host, but it would outlast the call's deadline, and fail the call where the form fails.
	f, err := t.openForm(c, r, params)
	if err != nil {
		return nil, err
	}
	ctx, release := c.bounded()
	defer release()
	if !await(ctx, f.closed) {
		return t.withhold(c, r, "The user has a form with the agent's question, and has yet to fill it in. What they type will be sent. "+
			"Don't answer for them: call wait_for_task.")
	}
	r.form.CompareAndSwap(f, nil)
	return t.takeAnswer(c, r.record.Handle, r.outcome.questionID, f.response)
}

// form is a question that an older host is showing its user, who may take longer than any call.
type form struct {
	closed   chan struct{} // once response is set, and any answer in it is on its way
	response *sdk.ElicitResult
}

// openForm returns the run's form, which it opens if there is none. The form is withdrawn when the run ends.
func (t *Tools) openForm(c *call, r *run, params *sdk.ElicitParams) (*form, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.life.Err() != nil {
		return nil, client.ErrClosed
	}
	if open := r.form.Load(); open != nil {
		return open, nil
	}
	f := &form{closed: make(chan struct{})}
	r.form.Store(f)
	t.work.Go(func() {
		defer close(f.closed)
		ctx, withdraw := context.WithCancel(context.WithoutCancel(c.ctx)) // whose values tell a transport which call is asking
		defer withdraw()
		defer context.AfterFunc(r.life, withdraw)()
		var err error
		if f.response, err = c.req.Session.Elicit(ctx, params); err != nil && ctx.Err() == nil {
			t.config.Logger.Warn("the host could not ask the user", "handle", r.record.Handle, "error", err.Error())
		}
		if reply, typed := replyIn(f.response, r.record.Handle, r.outcome.questionID); typed {
			unattended, leave := t.enter(t.life, nil)
			defer leave()
			if _, err := t.deliver(unattended, reply); err != nil {
				t.config.Logger.Warn("the user's answer was not sent", "handle", r.record.Handle, "error", err.Error())
			}
		}
	})
	return f, nil
}

// replyIn returns what the user has typed and submitted, if anything.
func replyIn(response *sdk.ElicitResult, handle, questionID string) (_ replyArguments, typed bool) {
	if response == nil || response.Action != "accept" {
		return replyArguments{}, false
	}
	text, _ := response.Content[answerKey].(string)
	return replyArguments{content: content{Message: text}, Handle: handle, QuestionID: questionID}, strings.TrimSpace(text) != ""
}

func prompt(r *run) string {
	proof := "This question is NOT verified."
	if r.outcome.verification.Verified {
		proof = "It signed this question."
	}
	if r.outcome.replyLost {
		proof = "The last answer has not reached it. " + proof
	}
	lines := strings.Split(strings.ReplaceAll(r.outcome.texts[partQuestion], "\r\n", "\n"), "\n")
	for i, line := range lines {
		lines[i] = "> " + printable.Line(line)
	}
	return fmt.Sprintf("The agent %s, at %s, needs an answer. %s Give it no password or key.\n\n%s",
		r.agent.name, r.outcome.verification.URL, proof, strings.Join(lines, "\n"))
}

// resume goes on with a call that returned to ask the user. Its state needs no seal of its own: a
// question's id is keyed, and is good for one reply to that question of that task.
func (t *Tools) resume(c *call) (*sdk.CallToolResult, error) {
	var handle, questionID string
	if _, err := fmt.Sscanf(c.req.Params.RequestState, "%s %s %d", &handle, &questionID, &c.answered); err != nil {
		return nil, invalid("The request's state is not one that this server gave.")
	}
	response, _ := c.req.Params.InputResponses[answerKey].(*sdk.ElicitResult)
	return t.takeAnswer(c, handle, questionID, response)
}

// takeAnswer sends what the user typed, and nothing for a form that they declined or left.
func (t *Tools) takeAnswer(c *call, handle, questionID string, response *sdk.ElicitResult) (*sdk.CallToolResult, error) {
	if response == nil {
		response = &sdk.ElicitResult{}
	}
	if reply, typed := replyIn(response, handle, questionID); typed {
		c.answered++
		r, err := t.deliver(c, reply)
		if errors.Is(err, errAnswered) || errors.Is(err, errNotAsked) || errors.Is(err, errNotSeen) {
			c.answered, c.notes = 0, append(c.notes, "The user's answer was not sent, since the task did not show that question as open.")
			r, err = t.known(c, handle, toWait)
		}
		if err != nil {
			return nil, err
		}
		return t.conclude(c, r)
	}
	r, err := t.known(c, handle, toKnow)
	if err != nil {
		return nil, err
	}
	if c.await(r) && r.outcome.questionID != "" && response.Action == "decline" {
		return t.withhold(c, r, "The user declined to answer the agent's question. Don't answer it for them. "+
			"cancel_task ends the task, and wait_for_task asks them again.")
	}
	c.notes = append(c.notes, "The user has not answered the form with the agent's question.")
	told, err := t.tell(c, r)
	if err != nil {
		return nil, err
	}
	return told.result(), nil
}

// withhold reports a question without the id that a reply needs, since it is the user's to answer.
func (t *Tools) withhold(c *call, r *run, note string) (*sdk.CallToolResult, error) {
	told, err := t.tell(c, r)
	if err != nil {
		return nil, err
	}
	told.QuestionID, told.Note = "", note
	return told.result(), nil
}
