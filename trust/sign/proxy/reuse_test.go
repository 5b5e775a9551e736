package proxy_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign"
)

// job returns a send whose message has the id that every caller chooses.
func job(c *wiretest.Caller, text string) *wire.Request {
	send := c.Request(wire.Send, text)
	send.Message.ID = "job-1"
	return send
}

func TestAnAnswerIsNotSealedWhileAnEarlierMessageWithItsIDIsUnanswered(t *testing.T) {
	for name, upstream := range map[string]*clerk{
		"a task with a random id":  {deduplicates: true, noHistory: true, randomIDs: true},
		"a task with a counted id": {deduplicates: true, noHistory: true},
		"a direct reply":           {deduplicates: true, direct: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, b, _ := upstream.replicas(t)
			a := r.dial(jsonrpc)
			finish := r.stallRequest(upstream, b, job(b, "pay invoice 10"))
			r.ahead.Store(int64(time.Second))
			r.wantUnsealed(pki.Must(a.Try(job(a, "pay invoice 99"))), "reused_message_id")
			wantAnswer(t, b, finish(), "done: pay invoice 10")
			if !upstream.direct {
				if done, err := a.Judge(a.Do(wire.GetTask, "")); err == nil {
					t.Errorf("the second caller's read gave %q", done.Text())
				}
			}
		})
	}
}

func TestNeitherOfTwoMessagesThatAreSentTogetherIsSealedTheirOneTask(t *testing.T) {
	t.Parallel()
	upstream := &clerk{deduplicates: true, noHistory: true, randomIDs: true}
	r, now := newRig(t, cardV1), time.Now()
	r.config.Now = func() time.Time { return now }
	r.start(0)
	a, b := r.dial(jsonrpc), r.dial(jsonrpc)
	arrived, overtaken, answer := make(chan struct{}), make(chan struct{}), make(chan []a2a.Event)
	r.answer(func(w http.ResponseWriter, req *http.Request) {
		r.answer(upstream.ServeHTTP)
		close(arrived)
		<-overtaken
		upstream.ServeHTTP(w, req)
	})
	go func() { answer <- pki.Must(a.Try(job(a, "pay invoice 10"))) }()
	<-arrived
	r.wantUnsealed(pki.Must(b.Try(job(b, "pay invoice 99"))), "reused_message_id")
	close(overtaken)
	r.wantUnsealed(<-answer, "reused_message_id")
	r.wantUnsealed(b.Do(wire.GetTask, ""), "reused_message_id")
}

func TestALostAnswerIsNotSealedForAnotherMessageWithItsID(t *testing.T) {
	for name, upstream := range map[string]*clerk{
		"a task":         {deduplicates: true, noHistory: true, randomIDs: true, loseNext: true},
		"a direct reply": {deduplicates: true, direct: true, loseNext: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := upstream.behindProxy(t)
			a := r.dial(jsonrpc)
			_, _ = a.Try(job(a, "pay invoice 10"))
			r.restart()
			for _, text := range []string{"pay invoice 99", "pay invoice 99", "pay invoice 7"} {
				b := r.dial(jsonrpc)
				r.wantUnsealed(pki.Must(b.Try(job(b, text))), "reused_message_id")
			}
		})
	}
}

func TestCallersThatChooseOneIDVerifyOnceTheirTasksDiffer(t *testing.T) {
	honest := func(t *testing.T) (*clerk, *rig, *wiretest.Caller, *wiretest.Caller) {
		upstream := &clerk{noHistory: true, randomIDs: true}
		r := upstream.behindProxy(t)
		return upstream, r, r.dial(jsonrpc), r.dial(jsonrpc)
	}
	t.Run("when the earlier is answered", func(t *testing.T) {
		upstream, r, a, b := honest(t)
		finish := r.stallRequest(upstream, a, job(a, "A"))
		pki.Must(b.Try(job(b, "slow B")))
		wantAnswer(t, a, finish(), "done: A")
		wantAnswer(t, b, b.Do(wire.GetTask, ""), "done: slow B")
	})
	t.Run("when the earlier was turned away", func(t *testing.T) {
		upstream, r, a, b := honest(t)
		r.answer(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
		_, _ = a.Try(job(a, "A"))
		r.answer(upstream.ServeHTTP)
		wantAnswer(t, b, pki.Must(b.Try(job(b, "B"))), "done: B")
	})
	t.Run("when another has been answered since a loss", func(t *testing.T) {
		upstream, r, a, b := honest(t)
		upstream.loseNext = true
		_, _ = a.Try(job(a, "A"))
		r.wantUnsealed(pki.Must(a.Try(job(a, "another"))), "reused_message_id")
		wantAnswer(t, b, pki.Must(b.Try(job(b, "B"))), "done: B")
	})
	t.Run("when many send at once", func(t *testing.T) {
		_, r, _, _ := honest(t)
		var sending sync.WaitGroup
		for i := range 20 {
			c := r.dial(jsonrpc)
			send := job(c, fmt.Sprint("work ", i))
			send.Message.SetMeta(profile.KeyMember, r.offer().NewKey())
			sending.Go(func() {
				if events, err := c.Try(send); !sealed(events) {
					t.Errorf("caller %d has no seal, with %v", i, err)
				}
			})
		}
		sending.Wait()
	})
}

func TestATaskIsNotSealedIfAnothersReplyReachedItBeforeItsFirstAnswer(t *testing.T) {
	for name, test := range map[string]struct{ oneContext, stranger bool }{
		"from an earlier task with its ids":        {oneContext: true},
		"from an earlier task, in another context": {},
		"from a caller that had no task":           {stranger: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			upstream := &clerk{oneContext: test.oneContext, noHistory: true}
			r := upstream.behindProxy(t)
			a, b := r.dial(jsonrpc), r.dial(jsonrpc)
			if a.Sent.TaskID = "task-0"; !test.stranger {
				a.Sent.TaskID = ""
				a.Do(wire.Send, "ask A")
				upstream.restart()
			}
			finish := r.stallRequest(upstream, b, b.Request(wire.Send, "B"))
			a.Do(wire.Send, "yes from A")
			r.wantUnsealed(finish(), "ambiguous")
			r.wantUnsealed(b.Do(wire.GetTask, ""), "ambiguous")
		})
	}
}

func TestAReplyThatDidNotReachATaskLeavesItSealed(t *testing.T) {
	for _, user := range []string{"with a task of that id", "that is turned away"} {
		upstream := &clerk{noHistory: true}
		r := upstream.behindProxy(t)
		a, b := r.as("a"), r.as("b")
		if user == "with a task of that id" {
			a.Do(wire.Send, "ask A")
		}
		finish := r.stallRequest(upstream, b, b.Request(wire.Send, "B"))
		if a.Sent.TaskID = "task-0"; user == "that is turned away" {
			r.answer(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
		}
		_, _ = a.Try(a.Request(wire.Send, "ask again"))
		wantAnswer(t, b, finish(), "done: B")
	}
}

func TestATaskIsNotSealedIfItTookAReplyThatWasListedForAnother(t *testing.T) {
	upstream := &clerk{noHistory: true}
	r := upstream.behindProxy(t)
	a, b := r.dial(jsonrpc), r.dial(jsonrpc)
	a.Do(wire.Send, "ask A")
	upstream.restart()
	b.Do(wire.Send, "slow B")
	r.answer(func(w http.ResponseWriter, _ *http.Request) { // the read that would tell the two apart
		r.answer(upstream.ServeHTTP)
		w.WriteHeader(http.StatusInternalServerError)
	})
	a.Do(wire.Send, "yes from A")
	r.wantUnsealed(b.Do(wire.GetTask, ""), "ambiguous")
}

func TestADirectReplyWithItsOwnIDIsSealedThoughItsWordsAreAnothers(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	for i, replyID := range []string{"first", "second", "second"} {
		r.replay("application/json", `{"result":{"message":{"messageId":"`+replyID+`","role":"ROLE_AGENT","parts":[{"text":"OK"}]}}}`)
		c := r.dial(jsonrpc)
		if events := pki.Must(c.Try(job(c, fmt.Sprint("store ", i)))); i < 2 {
			wantAnswer(t, c, events, "OK")
		} else {
			r.wantUnsealed(events, "reused_message_id")
		}
	}
}

func TestATaskThatHasEndedWithNoSealLeavesItsIDsFree(t *testing.T) {
	ending := func(task, state string) string { return strings.Replace(task, "COMPLETED", state, 1) }
	for name, end := range map[string]func(*rig, *wiretest.Caller){
		"that failed on a stream": func(r *rig, c *wiretest.Caller) {
			r.answerByMethod(map[string][]string{"SendStreamingMessage": {workingTask, ending(completion, "FAILED")}})
			c.Do(wire.SendStreaming, "A")
		},
		"that was canceled": func(r *rig, c *wiretest.Caller) {
			r.answerByMethod(map[string][]string{"SendMessage": {workingTask}, "CancelTask": {ending(bareTask, "CANCELED")}})
			c.Do(wire.Send, "A")
			c.Do(wire.CancelTask, "")
		},
		"that completed for a caller of 0.3": func(r *rig, _ *wiretest.Caller) {
			r.answerByMethod(map[string][]string{"SendStreamingMessage": {workingTask, secondChunk, completion}})
			send := `{"message":{"kind":"message","messageId":"m","role":"user","parts":[{"kind":"text","text":"A"}]}}`
			wantAll(r.t.(*testing.T), "the stream", r.post("/rpc", rpc("message/stream", send)).Body.String(), `"completed"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, cardV1).start(0)
			end(r, r.dial(jsonrpc))
			r.answerByMethod(map[string][]string{"SendMessage": {workingTask}, "GetTask": {completedTask}})
			b := r.dial(jsonrpc)
			b.Do(wire.Send, "B")
			b.Verified(b.Do(wire.GetTask, ""))
		})
	}
}

func TestAMessageThatIsRunAgainAfterARestartBeginsANewTask(t *testing.T) {
	for name, upstream := range map[string]*clerk{"with a history": {oneContext: true}, "with none": {oneContext: true, noHistory: true}} {
		t.Run(name, func(t *testing.T) {
			r := upstream.behindProxy(t)
			for _, reply := range []string{"yes", "no", "slow yes"} {
				c := r.dial(jsonrpc)
				asked := pki.Must(c.Try(job(c, "ask report")))
				first := pki.Must(sign.RequestDigest(c.Sent.Messages[0]))
				wantListed(t, asked[0], profile.QuestionKey, first)
				wantListed(t, c.Do(wire.GetTask, "")[0], profile.QuestionKey, first)
				c.Do(wire.Send, reply)
				wantAnswer(t, c, c.Do(wire.GetTask, ""), "done: "+reply)
				upstream.restart()
			}
		})
	}
}
