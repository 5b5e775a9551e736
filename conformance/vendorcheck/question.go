package vendorcheck

import (
	"context"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust"
)

func questionChecks() []check {
	sealed := func(path, name string, op wire.Op) check {
		return check{id: "question/" + path, name: name + " passes the gate", clause: gateClause,
			fix: "test with a message that the agent answers with input-required or auth-required",
			run: func(p *probe, ctx context.Context) error { return p.checkQuestion(ctx, op) }}
	}
	return []check{
		sealed("send", "the send's question", wire.Send),
		sealed("get", "the stored question", wire.GetTask),
		sealed("stream", "the streamed question", wire.SendStreaming),
	}
}

// checkQuestion has the agent ask, and judges the question as op shows it.
func (p *probe) checkQuestion(ctx context.Context, op wire.Op) error {
	promises := func(e a2a.AgentExtension) bool {
		return e.URI == profile.ExtensionURI && e.Params["questions"] == profile.SealedQuestions
	}
	switch level := p.report.Assurance; {
	case level != trust.VerifyArtifacts:
		return waived(level)
	case !slices.ContainsFunc(p.capabilities().Extensions, promises):
		return skipped("the card doesn't promise sealed questions")
	case p.AskMessage == nil:
		return skipped("give a message that makes the agent ask")
	case op == wire.SendStreaming && !p.streams():
		return noStreaming
	}
	m := fresh(p.AskMessage)
	w, err := p.newWork(m)
	if err != nil {
		return err
	}
	defer p.abandon(ctx, w)
	last, err := p.ask(ctx, w, m, op)
	if err != nil {
		return err
	}
	if !w.claimed().Interrupted() {
		return fmt.Errorf("expected a question, found the task %v", w.claimed())
	}
	_, err = p.source.Judge(ctx, gate.Claim{
		TaskID: w.sent.TaskID, ContextID: w.sent.ContextID,
		Question: w.claimed().String(), Message: w.Claim().Message, Metadata: last.Meta(),
	}, w.sent)
	return err
}

// ask sends m, and returns the event that gave w its last status.
func (p *probe) ask(ctx context.Context, w *work, m *a2a.Message, op wire.Op) (a2a.Event, error) {
	r := &wire.Request{Op: wire.Send, Message: m}
	if op == wire.SendStreaming {
		r.Op = op
	}
	reply, stream, err := p.source.Request(ctx, r)
	if err != nil {
		return nil, err
	}
	if stream != nil {
		defer stream.Close(false)
	}
	last := reply.Event
	for err = w.begin(last); err == nil && stream != nil && w.running(); {
		if last, err = stream.Next(); err == nil {
			err = w.Apply(last)
		}
	}
	if err == nil && op == wire.GetTask && w.claimed().Interrupted() {
		if last, err = p.request(ctx, &wire.Request{Op: op, TaskID: w.sent.TaskID}); err == nil {
			err = w.begin(last)
		}
	}
	return last, err
}
