package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2agate/a2agate/client"
)

// report is a tool's result. The server's words come first, and the agent's only inside JSON values,
// so that they can't pose as the server's.
type report struct {
	State        state         `json:"state"`
	Code         string        `json:"code,omitempty"`
	Note         string        `json:"note"`
	Agent        string        `json:"agent,omitempty"`
	Handle       string        `json:"handle,omitempty"`
	Verification *verification `json:"verification,omitempty"`
	QuestionID   string        `json:"questionId,omitempty"`
	More         []remainder   `json:"more,omitempty"`

	Question    string          `json:"question,omitempty"`
	Explanation string          `json:"explanation,omitempty"`
	Message     string          `json:"message,omitempty"`
	Text        string          `json:"text,omitempty"`
	Data        json.RawMessage `json:"data,omitempty"`
	Files       json.RawMessage `json:"files,omitempty"`

	attached   []sdk.Content
	unattached int
}

// heading returns a report of a run, with none of the agent's words.
func heading(r *run) *report {
	h := &report{Agent: r.agent.name, Handle: r.record.Handle}
	if !r.finished() {
		h.State, h.Note = r.state(), "The task goes on. Call wait_for_task with its handle, and don't send the request again."
		return h
	}
	o := r.outcome
	if h.State, h.Code, h.Note, h.Verification = o.state, o.code, o.note, o.verification; o.unsent {
		h.Handle = ""
	}
	return h
}

func (r *report) add(note string) { r.Note = strings.TrimSpace(r.Note + " " + note) }

func (r *report) result() *sdk.CallToolResult {
	if r.More != nil {
		r.add(`This is not the whole: give each item of "more" to read_result for the rest.`)
	}
	if r.unattached > 0 {
		r.add(fmt.Sprintf("%d of the files are not attached: read_result gives each by its part.", r.unattached))
	}
	result := resultWith(r)
	result.Content, result.IsError = append(result.Content, r.attached...), r.Code != ""
	return result
}

// resultWith gives a value both as structured content and as text, since hosts show a model one or the other.
func resultWith(value any) *sdk.CallToolResult {
	text := marshal(value)
	return &sdk.CallToolResult{StructuredContent: text, Content: []sdk.Content{&sdk.TextContent{Text: string(text)}}}
}

// marshal is for this package's own types. It leaves "<" and "&" as a model reads them best.
func marshal(value any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // they hold only strings, numbers and checked JSON
	return bytes.TrimSpace(text.Bytes())
}

// misuse is why a call couldn't do its job, in words that are all the server's own.
type misuse struct{ code, note string }

func (m *misuse) Error() string { return m.code + ": " + m.note }

const codeInvalid = "INVALID_ARGUMENTS"

func invalid(note string) error { return &misuse{codeInvalid, note} }

// explain returns what a model may know of an error, and logs the rest.
func (t *Tools) explain(err error) *misuse {
	if known, ok := errors.AsType[*misuse](err); ok {
		return known
	}
	t.config.Logger.Warn("a call failed", "error", err.Error())
	return &misuse{client.ErrorCode(err), "The call failed." + advice(err)}
}
