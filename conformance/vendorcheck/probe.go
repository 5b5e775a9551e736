package vendorcheck

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/follow"
	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/opaque"
	trustcheck "github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// probe makes single requests on one interface, and keeps what later checks build on.
type probe struct {
	*runner
	options []client.CallOption
	agent   *client.Agent
	source  follow.Agent
	called  trust.Interface
	legacy  bool // it speaks 0.3

	checkCRLs func() error

	// first is the work that the blocking send started, as that send, a read and
	// a listing showed it.
	first, read, listed *work
	streamed            *work
	usedKey             string // of a message that has run
}

// work is one message, and what some path has shown of its task.
type work struct {
	machine.Task
	sent gate.Sent
}

func (p *probe) connect(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	if p.agent, err = p.client.Agent(ctx, p.url, p.options...); err == nil {
		conn := opaque.OpenEmbedded(p.agent)
		p.source, p.checkCRLs = conn, conn.CheckCRLs
	}
	return err
}

// fresh returns a copy of m, with an id of its own.
func fresh(m *a2a.Message) *a2a.Message {
	m, _ = wire.CopyMessage(m) // Run has seen it copied
	m.ID, m.Role = a2a.NewMessageID(), a2a.MessageRoleUser
	return m
}

func (p *probe) newWork(m *a2a.Message) (*work, error) {
	sum, err := digest.Request(m)
	return p.another(gate.Sent{Tenant: p.called.Tenant, Requests: []gate.Request{{Digest: sum}}, First: time.Now()}), err
}

func (p *probe) another(sent gate.Sent) *work {
	info := a2a.TaskInfo{TaskID: sent.TaskID, ContextID: sent.ContextID}
	return &work{machine.NewTask(info, trustcheck.Limits{}.WithDefaults().TaskBytes), sent}
}

// begin takes the first answer to a message.
func (w *work) begin(event a2a.Event) error {
	switch e := event.(type) {
	case *a2a.Message:
		if e.ID == "" || e.Role != a2a.MessageRoleAgent || len(e.Parts) == 0 {
			return fmt.Errorf("expected a reply with a messageId, the agent's role and a part, found %.80q, %v and %d parts", e.ID,
				e.Role, len(e.Parts))
		}
	case *a2a.Task:
		if e.ID == "" || e.Status.State == a2a.TaskStateUnspecified {
			return fmt.Errorf("expected a task with an id and a state, found %.80q and %v", e.ID, e.Status.State)
		}
		w.sent.TaskID, w.sent.ContextID = e.ID, e.ContextID
	default:
		return fmt.Errorf("expected a task or a message, found %s", kindOf(event))
	}
	return w.Apply(event)
}

func kindOf(event a2a.Event) string {
	switch event.(type) {
	case *a2a.Task:
		return "a task"
	case *a2a.Message:
		return "a message"
	case *a2a.TaskStatusUpdateEvent:
		return "a status update"
	case *a2a.TaskArtifactUpdateEvent:
		return "an artifact update"
	}
	return "nothing known"
}

// claimed is the agent's word on the task.
func (w *work) claimed() task.State {
	if w.State() != task.StateUnjudged {
		return w.State()
	}
	return task.StateCompleted
}

func (w *work) running() bool { return w.claimed() < task.StateInputRequired }

// request makes one request, and returns its answer or first event.
func (p *probe) request(ctx context.Context, r *wire.Request) (a2a.Event, error) {
	reply, stream, err := p.source.Request(ctx, r)
	if stream != nil {
		stream.Close(false)
	}
	return reply.Event, err
}

func (p *probe) send(ctx context.Context, m *a2a.Message, wait bool) (*work, error) {
	m = fresh(m)
	w, err := p.newWork(m)
	if err != nil {
		return nil, err
	}
	event, err := p.request(ctx, &wire.Request{Op: wire.Send, Message: m, ReturnImmediately: !wait})
	if err == nil {
		err = w.begin(event)
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

// about runs an operation whose answer is w's task, and returns that copy alone.
func (p *probe) about(ctx context.Context, w *work, op wire.Op) (*work, error) {
	event, err := p.request(ctx, &wire.Request{Op: op, TaskID: w.sent.TaskID})
	if err != nil {
		return nil, err
	}
	return p.copyOf(w, event)
}

func (p *probe) copyOf(w *work, event a2a.Event) (*work, error) {
	if _, ok := event.(*a2a.Task); !ok {
		return nil, fmt.Errorf("expected the task, found %s", kindOf(event))
	}
	copied := p.another(w.sent)
	if err := copied.begin(event); err != nil {
		return nil, err
	}
	return copied, nil
}

const tooQuick skipped = "the task ended too soon; give a slow message"

// startSlow returns a task that was running when the agent answered.
func (p *probe) startSlow(ctx context.Context) (*work, error) {
	if p.first == nil {
		return nil, needsSend
	}
	w, err := p.send(ctx, cmp.Or(p.SlowMessage, p.Message), false)
	if err == nil && w.claimed().Terminal() {
		return nil, tooQuick
	}
	return w, err
}

// unlessEnded excuses the error of an operation that lost a race with w's end.
func (p *probe) unlessEnded(ctx context.Context, w *work, err error) error {
	if now, _ := p.about(ctx, w, wire.GetTask); now != nil && now.claimed().Terminal() && now.claimed() != task.StateCanceled {
		return tooQuick
	}
	return err
}

// abandon cancels a task that a check may have left running, even after a timeout.
func (p *probe) abandon(ctx context.Context, w *work) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if w.sent.TaskID != "" && !w.claimed().Terminal() {
		_, _ = p.about(ctx, w, wire.CancelTask) // it may have ended by itself
	}
}

// grace is how long what should happen at once is waited for.
const grace = 5 * time.Second

// drain applies a stream's updates until the task ends or asks, and expects the
// stream to close after an end. abort ends the stream.
func (w *work) drain(stream binding.Stream, abort context.CancelFunc) error {
	for w.running() {
		event, err := stream.Next()
		if err != nil {
			return fmt.Errorf("the stream ended while the task was %v: %w", w.claimed(), err)
		}
		if _, isMessage := event.(*a2a.Message); isMessage || event == nil {
			return fmt.Errorf("expected an update after the task, found %s", kindOf(event))
		}
		if err := w.Apply(event); err != nil {
			return err
		}
	}
	if !w.claimed().Terminal() {
		return nil
	}
	defer time.AfterFunc(grace, abort).Stop()
	switch event, err := stream.Next(); {
	case err == nil:
		return fmt.Errorf("expected the stream to close after the task's end, found %s", kindOf(event))
	case err != io.EOF: //nolint:errorlint // a wrapped EOF is a broken stream
		return warning{fmt.Errorf("the stream didn't close in good order within %v of the task's end", grace)}
	}
	return nil
}

// judge takes one path's copy of a result through the gate.
func (p *probe) judge(ctx context.Context, w *work) error {
	if level := p.report.Assurance; level != trust.VerifyArtifacts {
		return waived(level)
	}
	if w == nil || w.claimed() != task.StateCompleted {
		return skipped("this path gave no completed result")
	}
	_, err := p.source.Judge(ctx, w.Claim(), w.sent)
	return err
}

func (p *probe) capabilities() a2a.AgentCapabilities { return p.agent.Card().AgentCard().Capabilities }
