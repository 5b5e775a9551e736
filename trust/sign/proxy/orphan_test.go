package proxy_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
)

// orphan sends a keyed message whose answer never reaches the proxy, repeats it, and finds its task by listing.
func (r *rig) orphan(text string) *wiretest.Caller {
	c := r.dial(jsonrpc)
	send := c.Request(wire.Send, text)
	bare := *send.Message
	send.Message.SetMeta(profile.KeyMember, r.offer().NewKey())
	r.answer(func(_ http.ResponseWriter, req *http.Request) {
		r.agent.ServeHTTP(httptest.NewRecorder(), req)
		panic(http.ErrAbortHandler)
	})
	_, lost := c.Try(send)
	r.answer(nil)
	if _, err := c.Try(send); lost == nil || profile.KeyFaultOf(err) != profile.KeyUnknown {
		r.t.Fatalf("the send gave %v, and its repeat %v", lost, err)
	}
	listed := pki.Must(r.direct().Try(&wire.Request{Op: wire.ListTasks, List: &a2a.ListTasksRequest{}}))
	c.Sent = wiretest.Sent{TaskID: listed[0].TaskInfo().TaskID, Messages: []*a2a.Message{&bare}}
	return c
}

func TestATaskWhoseFirstAnswerWasLostIsSealedOnceItIsFound(t *testing.T) {
	c := newRig(t, cardV1).start(0).orphan("echo")
	c.Verified(c.Do(wire.GetTask, ""))

	c = newRig(t, cardV1).start(0).orphan("ask")
	if c.Do(wire.GetTask, "")[0].Meta()[profile.QuestionKey] == nil {
		t.Error("the question has no seal")
	}
	c.Verified(c.Do(wire.Send, "yes"))
}

func TestNoOtherTaskIsTakenForThatOfALostAnswer(t *testing.T) {
	for name, other := range map[string]func(lost, round *wiretest.Caller){
		"another message with its content": func(_, round *wiretest.Caller) { round.Do(wire.Send, "ask") },
		"another message with its id": func(lost, round *wiretest.Caller) {
			send := round.Request(wire.Send, "ask more")
			send.Message.ID = lost.Sent.Messages[0].ID
			pki.Must(round.Try(send))
		},
		"its own, after a turn that went round the proxy": func(lost, round *wiretest.Caller) {
			round.Sent.TaskID = lost.Sent.TaskID
			round.Do(wire.Send, "ask")
		},
		"a second run of it, round the proxy": func(lost, round *wiretest.Caller) {
			lost.Do(wire.GetTask, "")
			pki.Must(round.Try(&wire.Request{Op: wire.Send, Message: lost.Sent.Messages[0]}))
		},
	} {
		r := newRig(t, cardV1).start(0)
		c, round := r.orphan("ask"), r.direct()
		other(c, round)
		if c.Sent.TaskID = round.Sent.TaskID; c.Do(wire.GetTask, "")[0].Meta()[profile.QuestionKey] != nil {
			t.Errorf("%s: the task was sealed", name)
		}
	}
}
