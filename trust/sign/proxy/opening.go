package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/wire"
)

// holdFor is how long a message waits for its stream's end, before a caller that doesn't verify gets it with no seal.
const holdFor = time.Second

// opening holds back the events with which a stream opens while they name no task: messages, and a bare status. If the
// stream ends there, messages are one direct reply. If it goes on, they follow a snapshot of their task. A caller
// that doesn't verify gets them as they came, unless there is just one message.
func (d *delivery) opening(events items) items {
	return func(yield func(*item, error) bool) {
		var held heldBack
		begun, wanted := false, true
		release := func() {
			if d.onSilence = nil; !begun && held.count == 1 && !held.hasStatus && !d.verifies(d.turn.Key) {
				begun, d.sealing.doubt = true, cmp.Or(d.sealing.doubt, partial)
				wanted = yield(&held.first, nil)
			}
		}
		for it, err := range events {
			if release(); !wanted {
				return
			}
			if err == nil && !begun && d.holdsBack(it) {
				if err = held.add(d.call, it); err == nil {
					d.onSilence = release
					continue
				}
			}
			if err == nil && !begun && held.count > 0 && !yield(held.snapshot(d.call, it.Event.TaskInfo())) {
				return
			}
			if begun = true; !yield(it, err) {
				return
			}
		}
		if d.onSilence = nil; !begun && held.count > 0 {
			yield(held.reply(d.call))
		}
	}
}

func (c *call) holdsBack(it *item) bool {
	switch event := it.Event.(type) {
	case *a2a.Message:
		return !c.spoken.old
	case *a2a.TaskStatusUpdateEvent:
		return event.TaskID == "" && (event.Status.State == a2a.TaskStateWorking || event.Status.State == a2a.TaskStateSubmitted)
	}
	return false
}

type heldBack struct {
	heard     answer.Heard
	count     int
	first     item
	hasStatus bool
}

func (h *heldBack) add(c *call, it *item) error {
	if h.count++; h.count == 1 {
		h.first = *it
		h.first.text = bytes.Clone(it.text)
	}
	err := c.decode(it, c.decoder(c.spoken, false), false, func(event a2a.Event) error {
		said, _ := event.(*a2a.Message)
		if status := wire.StatusOf(event); status != nil {
			said, h.hasStatus = status.Message, true
		}
		h.heard.Add(said)
		return nil
	})
	if c.gathered = h.heard.Size(); c.gathered > c.config.MaxBytes {
		return c.tooLarge("the agent's answer")
	}
	if h.count == 1 && !c.verifies(c.turn.Key) { // it is passed on as it is, whatever it holds
		return nil
	}
	return err
}

func (h *heldBack) snapshot(c *call, task a2a.TaskInfo) (*item, error) {
	working := a2a.TaskStatus{State: a2a.TaskStateWorking, Message: h.heard.Message()}
	return c.write(&a2a.Task{ID: task.TaskID, ContextID: task.ContextID, Status: working}, nil)
}

func (h *heldBack) reply(c *call) (*item, error) {
	said := h.heard.Message()
	switch {
	case h.hasStatus:
		return nil, &wire.NetworkError{Err: errors.New("the stream ended before it named its task")}
	case h.count == 1 || said == nil:
		return &h.first, nil
	}
	return c.write(said, nil)
}
