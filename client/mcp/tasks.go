package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/wire"
)

// content is what a model sends an agent.
type content struct {
	Message string          `json:"message,omitempty"`
	Data    json.RawMessage `json:"data,omitempty"`
}

// settle checks the content, and spells its data in one way, so that a repeat is known for one.
func (c *content) settle(signed bool) error {
	if c.Data != nil {
		value, err := jsonval.From(c.Data)
		if _, object := value.(map[string]any); err != nil || !object && value != nil {
			return invalid(`"data" must be a JSON object.`)
		}
		if c.Data = nil; value != nil {
			c.Data, _ = json.Marshal(value) // it was read from JSON
		}
		if signed && wire.Exact([]*a2a.Part{a2a.NewDataPart(value)}, nil) != nil {
			return invalid(`"data" has a number with more digits than a signature covers. Give it as a string.`)
		}
	}
	if strings.TrimSpace(c.Message) == "" && c.Data == nil {
		return invalid(`There is nothing to send: give "message", "data" or both.`)
	}
	return nil
}

func (c content) message(id string) *a2a.Message {
	m := client.Message()
	if m.ID = id; c.Message != "" {
		m.Parts = append(m.Parts, a2a.NewTextPart(c.Message))
	}
	if c.Data != nil {
		m.Parts = append(m.Parts, a2a.NewDataPart(c.Data))
	}
	return m
}

type askArguments struct {
	content
	Continues string `json:"continues"`
}

func (t *Tools) ask(c *call, a *agent, args askArguments) (*sdk.CallToolResult, error) {
	if err := args.settle(a.signs()); err != nil {
		return nil, err
	}
	asked := request{Agent: a.key, content: args.content}
	if args.Continues != "" {
		if err := t.continueFrom(c.ctx, args.Continues, &asked); err != nil {
			return nil, err
		}
	}
	began := time.Now()
	rec, err := t.records.claim(c.ctx, asked)
	if err != nil {
		return nil, err
	}
	if stored, _ := t.records.checkpoint(c.ctx, rec.Handle); rec.Started.Before(began) && len(stored.Requests) > 0 {
		c.notes = append(c.notes, fmt.Sprintf("The same request was made %v ago, so this is that task, and not a second one.",
			began.Sub(rec.Started).Round(time.Second)))
	}
	r, err := t.follow(rec, toStart)
	if err != nil {
		return nil, err
	}
	return t.conclude(c, r)
}

func (t *Tools) continueFrom(ctx context.Context, handle string, asked *request) error {
	earlier, err := t.records.load(ctx, handle)
	if err != nil {
		return err
	}
	stored, err := t.records.checkpoint(ctx, earlier.Handle)
	switch {
	case err != nil:
		return err
	case earlier.Request.Agent != asked.Agent:
		return invalid(`"continues" is the handle of another agent's task.`)
	case stored.ContextID == "":
		return invalid(`The agent has named no conversation for the task in "continues". Leave it out, and say all that the agent needs.`)
	}
	asked.ContextID, asked.Session = stored.ContextID, stored.SessionHeaders
	return nil
}

type handleArguments struct {
	Handle string `json:"handle"`
}

// known returns the run of the task that a handle names.
func (t *Tools) known(c *call, handle string, p purpose) (*run, error) {
	rec, err := t.records.load(c.ctx, handle)
	if err != nil {
		return nil, err
	}
	return t.follow(rec, p)
}

func (t *Tools) wait(c *call, args handleArguments) (*sdk.CallToolResult, error) {
	r, err := t.known(c, args.Handle, toWait)
	if err != nil {
		return nil, err
	}
	return t.conclude(c, r)
}

// conclude waits for a run, and gives its outcome to the model or its question to the user.
func (t *Tools) conclude(c *call, r *run) (*sdk.CallToolResult, error) {
	if c.await(r) && r.outcome.state == stateInputRequired && c.canElicit() && len(r.outcome.texts[partQuestion]) <= t.config.PageBytes {
		return t.elicit(c, r)
	}
	told, err := t.tell(c, r)
	if err != nil {
		return nil, err
	}
	return told.result(), nil
}

// tell returns the report of a run as it stands, and records that a host has had it.
func (t *Tools) tell(c *call, r *run) (*report, error) {
	if err := c.ctx.Err(); err != nil {
		return nil, err
	}
	told := heading(r)
	if c.answered > 0 {
		told.add(fmt.Sprintf("The user was asked, and answered, %d of the agent's questions on the way.", c.answered))
	}
	if told.add(strings.Join(c.notes, " ")); told.State == stateSending || told.State == stateWorking {
		if stored, _ := t.records.checkpoint(c.ctx, r.record.Handle); r.replyID == "" && unconfirmedReply(stored) != "" {
			told.State = stateSending
			told.add("The agent has not confirmed the last reply, which may not have arrived.")
		}
		return told, nil
	}
	told.QuestionID = r.outcome.questionID
	told.fill(r.outcome, t.config.PageBytes)
	told.attach(r.outcome, t.config.PageBytes)
	if rec := r.record; !r.reported.Swap(true) && r.outcome.final && rec.Reported == "" {
		err := t.records.update(t.life, rec.Handle, func(rec *record) { rec.Reported = cmp.Or(rec.Reported, told.State) })
		if err != nil { // the same request would then get this outcome again
			t.config.Logger.Warn("a task's end was not recorded", "handle", rec.Handle, "error", err.Error())
		}
	}
	return told, nil
}

type readArguments struct {
	Handle string `json:"handle"`
	Part   string `json:"part"`
	Offset int    `json:"offset"`
}

func (t *Tools) read(c *call, args readArguments) (*sdk.CallToolResult, error) {
	r, err := t.known(c, args.Handle, toKnow)
	if err != nil {
		return nil, err
	}
	if !c.await(r) {
		return heading(r).result(), nil
	}
	told := heading(r)
	switch text, ok := r.outcome.texts[args.Part]; {
	case r.outcome.texts == nil:
		r.reported.Store(!r.outcome.final || r.reported.Load()) // so that the next call tries again
	case ok:
		err = told.readText(args.Part, text, args.Offset, t.config.PageBytes)
	default:
		var file fetchedFile
		if file, err = t.file(c.ctx, r, args.Part); err == nil {
			err = told.readFile(args.Part, file, args.Offset, t.config.PageBytes)
		}
	}
	return told.result(), err
}
