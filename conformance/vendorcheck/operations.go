package vendorcheck

import (
	"context"
	"errors"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

const (
	needsSend   skipped = "the first send failed"
	needsTask   skipped = "the first send gave no task"
	noStreaming skipped = "the card doesn't claim streaming"
)

// operationChecks are in order: some use what an earlier one kept.
func operationChecks() []check {
	sealed := func(path, name string, of func(*probe) *work) check {
		return check{id: "seal/" + path, name: name + " passes the gate", clause: gateClause,
			fix: "keep the card available while results are judged",
			run: func(p *probe, ctx context.Context) error { return p.judge(ctx, of(p)) }}
	}
	return []check{
		{id: "send", name: "a send waits, and gives a task or a reply", clause: "A2A 3.1.1, 3.2.2", run: (*probe).checkSend,
			fix: "without returnImmediately, answer once the task has ended or needs its caller"},
		{id: "completes", name: "the test message is completed", clause: "A2A 4.1.3", run: (*probe).checkCompletes,
			fix: "test with a message that the agent completes in one turn"},
		sealed("send", "the send's result", func(p *probe) *work { return p.first }),
		{id: "get", name: "a read gives the task as it ended", clause: "A2A 3.1.3", run: (*probe).checkGet,
			fix: "keep each task after it ends: a client whose stream breaks reads it"},
		sealed("get", "the stored result", func(p *probe) *work { return p.read }),
		{id: "history", name: "historyLength 0 gives no history", clause: "A2A 3.2.4", tolerated: true, run: (*probe).checkHistory,
			fix: "tell a historyLength of 0 from none"},
		{id: "list", name: "a listing of the context has the task", clause: "A2A 3.1.4", run: (*probe).checkList,
			fix: "list the caller's tasks, filtered by contextId, with artifacts only under includeArtifacts"},
		sealed("list", "the listed result", func(p *probe) *work { return p.listed }),
		{id: "stream", name: "a stream gives a reply, or a task to its end", clause: "A2A 3.1.2", run: (*probe).checkStream,
			fix: "send one message, or the task and then its updates, and close after a terminal state"},
		sealed("stream", "the streamed result", func(p *probe) *work { return p.streamed }),
		{id: "seal/resume", name: "a result that is collected later passes the gate", clause: gateClause, run: (*probe).checkResume,
			fix: "seal a task that was sent with returnImmediately as any other"},
		{id: "subscribe", name: "a subscription gives the task, and its end", clause: "A2A 3.1.6", run: (*probe).checkSubscribe,
			fix: "begin with the task as it stands, pass on its updates, and close after a terminal state"},
		{id: "cancel", name: "a running task can be canceled", clause: "A2A 3.1.5", run: (*probe).checkCancel,
			fix: "answer with the task in its new state, or with TaskNotCancelableError"},
		{id: "extended", name: "the extended card is served", clause: "A2A 3.1.11", run: (*probe).checkExtended,
			fix: "serve an extended card, signed like the public one or not at all, or don't claim one"},
	}
}

func (p *probe) checkSend(ctx context.Context) (err error) {
	if p.first, err = p.send(ctx, p.Message, true); err == nil && p.first.running() {
		defer p.abandon(ctx, p.first)
		return fmt.Errorf("it returned while the task was %v", p.first.claimed())
	}
	return err
}

func (p *probe) checkCompletes(ctx context.Context) error {
	if p.first == nil || p.first.running() {
		return needsSend
	}
	if state := p.first.claimed(); state != task.StateCompleted {
		p.abandon(ctx, p.first)
		return fmt.Errorf("the task was left %v: %.200q", state, task.Text(p.first.Status().Unverified().Message))
	}
	return nil
}

// ended returns the first send's task, for a check that needs one that is over.
func (p *probe) ended() (a2a.TaskID, error) {
	if p.first == nil || p.first.sent.TaskID == "" || !p.first.claimed().Terminal() {
		return "", needsTask + " that has ended"
	}
	return p.first.sent.TaskID, nil
}

func (p *probe) checkGet(ctx context.Context) (err error) {
	if _, err := p.ended(); err != nil {
		return err
	}
	if p.read, err = p.about(ctx, p.first, wire.GetTask); err == nil && p.read.claimed() != p.first.claimed() {
		return fmt.Errorf("expected it to be %v, found it %v", p.first.claimed(), p.read.claimed())
	}
	return err
}

func (p *probe) checkHistory(ctx context.Context) error {
	if p.read == nil {
		return skipped("no task was read")
	}
	event, err := p.request(ctx, &wire.Request{Op: wire.GetTask, TaskID: p.read.sent.TaskID, HistoryLength: new(0)})
	if t, ok := event.(*a2a.Task); ok && len(t.History) > 0 {
		return fmt.Errorf("found %d messages", len(t.History))
	}
	return err
}

func (p *probe) checkList(ctx context.Context) error {
	id, err := p.ended()
	switch {
	case p.legacy:
		return skipped("the listing is new in A2A 1.0")
	case err != nil:
		return err
	}
	for _, whole := range []bool{true, false} {
		reply, _, err := p.source.Request(ctx,
			&wire.Request{Op: wire.ListTasks, List: &a2a.ListTasksRequest{ContextID: p.first.sent.ContextID, IncludeArtifacts: whole}})
		if err != nil {
			return unlessAnonymous(err)
		}
		var found *a2a.Task
		for _, t := range reply.Tasks {
			if t.ID == id {
				found = t
			} else if asked := p.first.sent.ContextID; asked != "" && t.ContextID != asked {
				return fmt.Errorf("asked for the context %.80q, found a task of %.80q", asked, t.ContextID)
			}
		}
		switch {
		case found == nil:
			return fmt.Errorf("the task is not among the %d listed", len(reply.Tasks))
		case whole:
			if p.listed, err = p.copyOf(p.first, found); err != nil {
				return err
			}
		case len(found.Artifacts) > 0:
			return warning{errors.New("it has artifacts that weren't asked for")}
		}
	}
	return nil
}

// unlessAnonymous excuses an agent that keeps an operation for callers whom it knows.
func unlessAnonymous(err error) error {
	if errors.Is(err, a2a.ErrUnauthenticated) {
		return skipped("the agent wants credentials for it")
	}
	return err
}

func (p *probe) streams() bool { return p.capabilities().Streaming }

func (p *probe) checkStream(ctx context.Context) error {
	if !p.streams() {
		return noStreaming
	}
	m := fresh(p.Message)
	w, err := p.newWork(m)
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	first, stream, err := p.source.Request(ctx, &wire.Request{Op: wire.SendStreaming, Message: m})
	if err != nil {
		return err
	}
	defer p.abandon(ctx, w)
	defer stream.Close(false)
	if err := w.begin(first.Event); err != nil {
		return err
	}
	p.streamed = w
	return w.drain(stream, abort)
}

// checkResume goes the way of a client that has restarted: it subscribes or polls.
func (p *probe) checkResume(ctx context.Context) error {
	if level := p.report.Assurance; level != trust.VerifyArtifacts {
		return waived(level)
	}
	if p.read == nil || p.read.claimed() != task.StateCompleted {
		return skipped("no completed task was read")
	}
	started, err := p.agent.Start(ctx, fresh(p.Message), client.WithoutStreaming())
	if err != nil {
		return err
	}
	resumed, err := p.agent.Resume(started.Checkpoint())
	if err == nil {
		_, err = resumed.Wait(ctx)
	}
	return err
}

func (p *probe) checkSubscribe(ctx context.Context) error {
	if !p.streams() {
		return noStreaming
	}
	w, err := p.startSlow(ctx)
	if err != nil {
		return err
	}
	defer p.abandon(ctx, w)
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	first, stream, err := p.source.Request(ctx, &wire.Request{Op: wire.Subscribe, TaskID: w.sent.TaskID})
	if err != nil {
		return p.unlessEnded(ctx, w, err)
	}
	defer stream.Close(false)
	watched, err := p.copyOf(w, first.Event)
	if err != nil {
		return err
	}
	if p.SlowMessage != nil && watched.running() {
		if _, err := p.about(ctx, w, wire.CancelTask); err != nil {
			return skipped("it began with the task, which could not then be ended: " + err.Error())
		}
	}
	return watched.drain(stream, abort)
}

func (p *probe) checkCancel(ctx context.Context) error {
	w, err := p.startSlow(ctx)
	if err != nil {
		return err
	}
	answer, err := p.about(ctx, w, wire.CancelTask)
	switch {
	case errors.Is(err, a2a.ErrTaskNotCancelable):
		return p.unlessEnded(ctx, w, skipped("the agent declines, as it may"))
	case err != nil:
		return p.unlessEnded(ctx, w, err)
	case answer.claimed() != task.StateCanceled:
		return p.unlessEnded(ctx, w, warning{fmt.Errorf("it answered with a task that is %v", answer.claimed())})
	}
	if answer, err = p.about(ctx, w, wire.GetTask); err == nil && answer.claimed() != task.StateCanceled {
		return fmt.Errorf("it was canceled, and a read then found it %v", answer.claimed())
	}
	return err
}

func (p *probe) checkExtended(ctx context.Context) error {
	if !p.capabilities().ExtendedAgentCard {
		return skipped("the card doesn't claim one")
	}
	_, err := p.agent.ExtendedCard(ctx)
	return unlessAnonymous(err)
}
