package mcp

import (
	"context"
	"encoding/json"
	"errors"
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
		return told, nil
	}
	told.QuestionID = r.outcome.questionID
	told.fill(r.outcome, t.config.PageBytes)
	told.attach(r.outcome, t.config.PageBytes)
	if rec := *r.record; !r.reported.Swap(true) && r.outcome.final && rec.Reported == "" {
		rec.Reported = told.State
		if err := t.records.save(t.life, rec); err != nil { // the same request would then get this outcome again
			t.config.Logger.Warn("a task's end was not recorded", "handle", rec.Handle, "error", err.Error())
		}
	}
	return told, nil
}

func (t *Tools) cancel(c *call, args handleArguments) (*sdk.CallToolResult, error) {
	r, err := t.known(c, args.Handle, toRenew)
	if err == nil {
		r, err = t.cancelAtAgent(c, r)
	}
	if err != nil {
		return nil, err
	}
	c.await(r)
	told, err := t.tell(c, r)
	if err != nil {
		return nil, err
	}
	if told.State == stateCanceled || told.State == stateNotSent { // which is what was asked for
		told.Code = ""
	} else {
		told.add("The task has not been canceled.")
	}
	return told.result(), nil
}

// cancelAtAgent returns the run that will have what then became of the task.
func (t *Tools) cancelAtAgent(c *call, r *run) (*run, error) {
	c.watched.Store(r)
	ctx, release := c.bounded()
	defer release()
	if stored, err := t.records.checkpoint(ctx, r.record.Handle); err == nil && len(stored.Requests) == 0 {
		r.stop() // before its message leaves
		if !c.await(r) || r.outcome.unsent {
			return r, nil
		}
		if r, err = t.follow(r.record, toRenew); err != nil {
			return nil, err
		}
	}
	if !await(ctx, r.taken) {
		c.notes = append(c.notes, "The agent has yet to name the task, so it could not be asked to cancel it.")
		return r, nil
	}
	if r.task == nil || r.task.ID() == "" || r.task.Snapshot().State().Terminal() {
		return r, nil
	}
	seen, err := r.task.Cancel(ctx)
	switch {
	case errors.Is(err, a2a.ErrTaskNotCancelable): // it may have ended just now
		c.notes = append(c.notes, "The agent says that the task can't be canceled.")
	case err != nil:
		return nil, &misuse{t.explain(err).code, "The agent has not confirmed the cancellation, so the task may still be running."}
	case seen.State().Terminal():
		c.await(r) // which may have finished with a question from before
	}
	return t.follow(r.record, toRenew)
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
