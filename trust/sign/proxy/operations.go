package proxy

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

func (c *call) operate() (err error) {
	if c.Op.Sends() {
		if c.turn, err = c.readTurn(); err != nil {
			return err
		}
		c.TaskID = c.turn.Task.TaskID
	} else {
		c.endWithCaller()
	}
	if c.TaskID != "" && !c.spoken.old {
		c.successor, _ = c.ledger.Successor(c.ctx, c.TaskID) // a store that fails does so again, where it matters
	}
	if c.Op >= wire.CreatePushConfig && c.Op != wire.GetExtendedCard && c.native() {
		return c.passThrough()
	}
	out, err := c.forwarded()
	if err != nil {
		return err
	}
	switch c.Op {
	case wire.Send, wire.SendStreaming:
		return c.send(out)
	case wire.Subscribe:
		return c.subscribe(out)
	case wire.ListTasks:
		return c.list(out)
	case wire.GetExtendedCard:
		return c.extendedCard(out)
	case wire.GetTask, wire.CancelTask:
		it, err := c.one(c.ctx, out)
		if err != nil {
			return err
		}
		it.wholeHistory = c.Op == wire.GetTask && c.HistoryLength == nil
		return c.deliver(c.newSealing(c.TaskID), it)
	}
	return c.pushConfigs(out)
}

// deliver seals an item, if it may be, and writes it.
func (c *call) deliver(s *sealing, it *item) error {
	served, err := s.pass(it)
	if err != nil {
		return err
	}
	if !c.Op.Streams() {
		c.reply(0, "", c.render(served[len(served)-1])...)
		return nil
	}
	// A stream of 1.0 opens with its task, and one of 0.3 needn't.
	if info := it.Event.TaskInfo(); c.face.old && !c.spoken.old && !s.served && !isWhole(it.Event) {
		opening, err := c.write(&a2a.Task{ID: info.TaskID, ContextID: info.ContextID, Status: a2a.TaskStatus{State: a2a.TaskStateSubmitted}}, nil)
		if err != nil {
			return err
		}
		served = append([]*item{opening}, served...)
	}
	for _, it := range served {
		c.event(c.render(it)...)
	}
	s.served = true
	return nil
}

func isWhole(event a2a.Event) bool {
	_, whole := event.(a2a.SendMessageResult)
	return whole
}

func (c *call) subscribe(out *outgoing) error {
	events := c.stream(c.ctx, out)
	if c.face.old && !c.spoken.old {
		events = c.watch(c.ctx, c.TaskID)
	}
	s := c.newSealing(c.TaskID)
	for it, err := range events {
		if err == nil && c.face.old && !c.spoken.old && !s.served && ledger.StatusOf(it.Event).State.Terminal() {
			err = a2a.NewError(a2a.ErrUnsupportedOperation, "the task has ended, so it can't be subscribed to: get it")
		}
		if err == nil {
			err = c.deliver(s, it)
		}
		if err != nil {
			return err
		}
	}
	c.flush()
	return nil
}

// The waits between the reads that stand in for a subscription, or for a send that blocks.
const (
	firstPoll = 20 * time.Millisecond
	maxPoll   = time.Second
)

// watch follows a task until its turn ends. A subscription can corrupt a 0.3 server's copy of it, so that
// is read instead, and given whenever its status has changed.
func (c *call) watch(ctx context.Context, id a2a.TaskID) items {
	return func(yield func(*item, error) bool) {
		var last string
		for wait := firstPoll; ; wait = min(2*wait, maxPoll) {
			it, err := c.readTask(ctx, id, last != "")
			if err != nil {
				yield(nil, err)
				return
			}
			state := ledger.StatusOf(it.Event).State
			said, _ := c.decoder(c.spoken, false).Message(it.Message.Of(it.text)) // there may be none
			now := string(state) + " " + answer.Text(said)
			if now != last && !yield(it, nil) || state.Terminal() || state == a2a.TaskStateInputRequired {
				return
			}
			if last = now; c.Op.Streams() {
				c.isEvents, c.heard = true, true
				c.flush()
			}
			c.share.keep(c.gathered)
			select {
			case <-time.After(wait):
			case <-ctx.Done(): // which the next read reports
			}
		}
	}
}

func (c *call) list(out *outgoing) error {
	r, err := c.ask(c.ctx, out)
	if err != nil {
		return err
	}
	var edits []jsonval.Edit
	var tasks [][]byte
	page := new(ledger.Page)
	for _, at := range r.places[:min(len(r.places), len(r.Tasks))] {
		it, err := c.newItem(r.text, at, false)
		if err == nil {
			it, err = c.listed(it, page)
		}
		if err != nil {
			return err
		}
		pieces := it.Whole.Edited(it.text, c.editsOf(it))
		if edits = append(edits, at.Whole.Replace(pieces...)); len(tasks) > 0 {
			tasks = append(tasks, []byte(","))
		}
		tasks = append(tasks, pieces...)
	}
	if out.native {
		c.reply(0, "", jsonval.Span{End: len(r.text)}.Edited(r.text, edits)...)
		return nil
	}
	token := jsonval.AppendString(nil, r.NextPageToken)
	end := fmt.Sprintf(`],"nextPageToken":%s,"pageSize":%d,"totalSize":%d}`, token, r.PageSize, r.TotalSize)
	c.reply(0, "", c.enveloped("result", enclosed(`{"tasks":[`, tasks, end)...)...)
	return nil
}

// listed seals a task in a listing only with all of its content.
func (c *call) listed(it *item, page *ledger.Page) (_ *item, err error) {
	status, id := ledger.StatusOf(it.Event), it.Event.TaskInfo().TaskID
	if c.spoken.old || !c.List.IncludeArtifacts && !ledger.IsQuestion(status) { // whose seal covers no artifact
		return it, nil
	}
	// An upstream may have ignored includeArtifacts.
	if status.State == a2a.TaskStateCompleted && !it.HasArtifacts {
		if it, err = c.readTask(c.ctx, id, true); err != nil {
			return nil, &sealingError{err}
		}
		c.historyLength, page = cmp.Or(c.HistoryLength, c.historyLength), nil
	}
	s := c.newSealing(id)
	s.page = page
	served, err := s.pass(it)
	if err != nil {
		return nil, err
	}
	return served[len(served)-1], nil
}

func (c *call) extendedCard(out *outgoing) error {
	r, err := c.ask(c.ctx, out)
	if err != nil {
		return err
	}
	served, err := c.decoder(c.face.speech, false).Payload(r.text)
	if err != nil && out.native {
		return &verbatim{error: err, text: r.text}
	} else if err != nil {
		return err
	}
	extended, err := readCard(served)
	if err != nil {
		return err
	}
	card, err := c.newCard(extended, c.spoken)
	if err == nil {
		served, err = card.Bytes()
	}
	if err != nil {
		return &sealingError{err}
	}
	c.reply(0, "", c.enveloped("result", served)...)
	return nil
}

// pushConfigs translates the answer to an operation on those.
func (c *call) pushConfigs(out *outgoing) error {
	r, err := c.ask(c.ctx, out)
	if err != nil {
		return err
	}
	configs := make([][]byte, len(r.Configs))
	for i, config := range r.Configs {
		config.TaskID = c.TaskID
		if configs[i], err = c.encoder(c.spoken).Config(config); err != nil {
			return err
		}
	}
	result := bytes.Join(configs, []byte(","))
	switch {
	case c.Op == wire.DeletePushConfig && c.spoken.old:
		result = []byte("null")
	case c.Op == wire.DeletePushConfig:
		result = []byte("{}")
	case c.Op == wire.ListPushConfigs && c.spoken.old:
		result = fmt.Appendf(nil, "[%s]", result)
	case c.Op == wire.ListPushConfigs:
		result = fmt.Appendf(nil, `{"configs":[%s],"nextPageToken":%s}`, result, jsonval.AppendString(nil, r.NextPageToken))
	case len(configs) != 1:
		return fmt.Errorf("%w: expected a push configuration, found %d", a2a.ErrInvalidAgentResponse, len(configs))
	}
	c.reply(0, "", c.enveloped("result", result)...)
	return nil
}
