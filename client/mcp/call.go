package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// call is one request from a host.
type call struct {
	req *sdk.CallToolRequest
	// ctx ends when the host gives up, or the tools close. The deadline is when to stop waiting for a task.
	ctx      context.Context
	deadline time.Time
	watched  atomic.Pointer[run]
	// answered counts the questions that the user has answered since the model made the call.
	answered int
	notes    []string
}

// enter begins a call, and sends its progress if the host has asked for that.
func (t *Tools) enter(ctx context.Context, req *sdk.CallToolRequest) (_ *call, leave func()) {
	ctx, cancel := context.WithCancel(ctx)
	unhook := context.AfterFunc(t.life, cancel)
	c := &call{req: req, ctx: ctx, deadline: time.Now().Add(t.config.Wait)}
	var progress sync.WaitGroup
	if req != nil && req.Params.GetProgressToken() != nil {
		progress.Go(func() { c.sendProgress(min(2*time.Second, max(t.config.Wait/4, 10*time.Millisecond))) })
	}
	return c, func() {
		unhook()
		cancel()
		progress.Wait() // none may follow the result
	}
}

// sendProgress never passes on an agent's own words of progress, which no seal covers.
func (c *call) sendProgress(every time.Duration) {
	for n := 1; await(c.ctx, time.After(every)); n++ {
		if r := c.watched.Load(); r != nil {
			text := fmt.Sprintf("%s: %s, %v since it began", r.agent.name, r.record.Handle, time.Since(r.record.Started).Round(time.Second))
			progress := &sdk.ProgressNotificationParams{ProgressToken: c.req.Params.GetProgressToken(), Progress: float64(n), Message: text}
			_ = c.req.Session.NotifyProgress(c.ctx, progress) // a host that has gone ends the call too
		}
	}
}

// bounded returns a context that also ends at the call's deadline.
func (c *call) bounded() (context.Context, context.CancelFunc) {
	return context.WithDeadline(c.ctx, c.deadline)
}

// await reports whether a run finishes in time for this call.
func (c *call) await(r *run) bool {
	c.watched.Store(r)
	ctx, cancel := c.bounded()
	defer cancel()
	return await(ctx, r.done) || r.finished()
}

// handler makes a tool of a function. It reads the arguments itself, since the SDK's typed tools round large integers.
func handler[A any](t *Tools, serve func(*call, A) (*sdk.CallToolResult, error)) sdk.ToolHandler {
	return func(ctx context.Context, req *sdk.CallToolRequest) (result *sdk.CallToolResult, err error) {
		c, leave := t.enter(ctx, req)
		defer leave()
		var arguments A
		if req.Params.RequestState != "" {
			result, err = t.resume(c)
		} else if err = decode(req.Params.Arguments, &arguments); err == nil {
			result, err = serve(c, arguments)
		}
		if err != nil && c.ctx.Err() != nil {
			return nil, c.ctx.Err()
		} else if err != nil {
			why := t.explain(err)
			return (&report{State: stateError, Code: why.code, Note: why.note}).result(), nil
		}
		return result, nil
	}
}

func decode(arguments json.RawMessage, into any) error {
	if len(arguments) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid(fmt.Sprintf("The arguments don't fit the tool's schema: %.80q can't be a %.40s.", wrong.Field, wrong.Value))
	} else if err != nil {
		return invalid(fmt.Sprintf("The arguments don't fit the tool's schema: %.200v.", err))
	}
	return nil
}
