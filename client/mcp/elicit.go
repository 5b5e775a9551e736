package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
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
	form := &sdk.ElicitParams{Mode: "form", Message: prompt(r), RequestedSchema: answerSchema}
	if r.reported.Store(true); c.req.ProtocolVersion() >= roundTripsSince {
		state := fmt.Sprintf("%s %s %d", r.record.Handle, r.outcome.questionID, c.answered)
		return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{answerKey: form}, RequestState: state}, nil
	}
	// The SDK would do this for an older host, but it would fail the call where the form fails.
	response, err := c.req.Session.Elicit(c.ctx, form)
	if err != nil && c.ctx.Err() == nil {
		t.config.Logger.Warn("the host could not ask the user", "handle", r.record.Handle, "error", err.Error())
	}
	if least := time.Now().Add(t.config.Wait / 5); c.deadline.Before(least) { // the user's time may count against the host's timeout
		c.deadline = least
	}
	return t.takeAnswer(c, r.record.Handle, r.outcome.questionID, response)
}

func prompt(r *run) string {
	proof := "This question is NOT verified."
	if r.outcome.verification.Verified {
		proof = "It signed this question."
	}
	visible := func(char rune) rune {
		if unicode.IsControl(char) && char != '\n' && char != '\t' || unicode.Is(unicode.Bidi_Control, char) {
			return unicode.ReplacementChar
		}
		return char
	}
	question := strings.Map(visible, strings.ReplaceAll(r.outcome.texts[partQuestion], "\r\n", "\n"))
	return fmt.Sprintf("The agent %s, at %s, needs an answer. %s Give it no password or key.\n\n> %s",
		r.agent.name, r.outcome.verification.URL, proof, strings.ReplaceAll(question, "\n", "\n> "))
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
	if typed, _ := response.Content[answerKey].(string); response.Action == "accept" && strings.TrimSpace(typed) != "" {
		c.answered++
		r, err := t.deliver(c, replyArguments{content: content{Message: typed}, Handle: handle, QuestionID: questionID})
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
