package wiretest

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// Judge returns package client's verdict on exactly these events. The client sends the caller's messages again, to a
// [Server] that is at work after each but the last, and then answers with what the events add up to. So the client
// can't hide a bad copy by reading the task from the agent.
func (c *Caller) Judge(events []a2a.Event) (*task.Completed, error) {
	c.t.Helper()
	c.network.replay.Store(Start(c.t, "", c.script(c.addUp(events))...))
	faces := c.Card().Interfaces()
	face := faces[slices.IndexFunc(faces, func(face trust.Interface) bool { return face.Tenant == c.Sent.Tenant })]
	handle, err := c.agent.Start(c.t.Context(), c.Sent.Messages[0], client.WithBindings(face.Binding), client.Blocking())
	c.agent = nil // its client now remembers the task, so the next verdict takes a new one
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	for _, message := range c.Sent.Messages[1:] {
		if err := handle.Reply(c.t.Context(), message); err != nil {
			return nil, err
		}
	}
	return handle.Wait(c.t.Context())
}

// Verified is Judge for events that must pass.
func (c *Caller) Verified(events []a2a.Event) *task.Completed {
	c.t.Helper()
	result, err := c.Judge(events)
	Check(c.t, err)
	_, err = result.Verified()
	Check(c.t, err)
	return result
}

// addUp returns the direct reply or the whole task that events amount to, with the last one's status and seal.
func (c *Caller) addUp(events []a2a.Event) a2a.Event {
	last := events[len(events)-1]
	end, isUpdate := last.(*a2a.TaskStatusUpdateEvent)
	if !isUpdate {
		return last
	}
	sum := machine.NewTask(end.TaskInfo(), replyBytes)
	for _, event := range events[:len(events)-1] {
		Check(c.t, sum.Apply(event))
	}
	return &a2a.Task{
		ID: end.TaskID, ContextID: end.ContextID, Status: end.Status, Metadata: end.Metadata,
		Artifacts: sum.Snapshot().Unverified().Artifacts,
	}
}

func (c *Caller) script(result a2a.Event) (steps []Step) {
	answer := func(want string, event a2a.Event) Step {
		encoded, err := a2a.StreamResponse{Event: event}.MarshalJSON()
		Check(c.t, err)
		return Result(want, string(encoded))
	}
	info := result.TaskInfo()
	for _, message := range c.Sent.Messages[:len(c.Sent.Messages)-1] {
		working := a2a.TaskStatus{State: a2a.TaskStateWorking} // a question would need a seal
		steps = append(steps, answer(message.ID, &a2a.Task{ID: info.TaskID, ContextID: info.ContextID, Status: working}))
	}
	reread := answer("", result) // the client may read a task once more before its verdict
	reread.Optional = true
	return append(steps, answer(c.Sent.Messages[len(steps)].ID, result), reread)
}

// replayNetwork takes requests for the card and its keys to the agent, and all others to the latest replay.
type replayNetwork struct {
	agent  http.RoundTripper
	replay atomic.Pointer[Server]
}

func (n *replayNetwork) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.Contains(r.URL.Path, "/.well-known/") {
		return n.agent.RoundTrip(r)
	}
	return n.replay.Load().Transport.RoundTrip(r)
}
