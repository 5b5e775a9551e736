package proxy_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign/proxy"
	"github.com/a2agate/a2agate/trust/sign/turns"
)

// severable is one replica's way to a shared store.
type severable struct {
	turns.Store
	severed atomic.Bool
	// reported has a value once the replica has written what it has in flight.
	reported chan struct{}
}

func (s *severable) Swap(ctx context.Context, now time.Time, changes ...turns.Change) error {
	if s.severed.Load() {
		return errors.New("the replica is gone")
	}
	if changes[0].ID == "flights" {
		select {
		case s.reported <- struct{}{}:
		default:
		}
	}
	return s.Store.Swap(ctx, now, changes...)
}

// replicas starts two proxies on one store, and returns a caller of the second.
func (k *clerk) replicas(t *testing.T) (*rig, *wiretest.Caller, *severable) {
	r := newRig(t, cardV1)
	r.config.Store, r.config.Turns = "", turns.NewMemory(turns.DefaultMemoryBytes)
	r.start(0).answer(k.ServeHTTP)
	config, store := r.config, &severable{Store: r.config.Turns, reported: make(chan struct{}, 1)}
	config.Turns = store
	other := pki.Must(proxy.New(t.Context(), config))
	t.Cleanup(func() { wiretest.Check(t, other.Close()) })
	c := r.dial(jsonrpc)
	c.Endpoint.URL = wiretest.Serve(t, other) + "/jsonrpc"
	return r, c, store
}

// stall has the upstream run a caller's message, and hold its answer back until finish is called.
func (r *rig) stall(upstream *clerk, c *wiretest.Caller, text string) (finish func()) {
	answer := r.stallRequest(upstream, c, c.Request(wire.Send, text))
	return func() { answer() }
}

func (r *rig) stallRequest(upstream *clerk, c *wiretest.Caller, send *wire.Request) (finish func() []a2a.Event) {
	ran, release := make(chan struct{}), make(chan struct{})
	r.answer(func(w http.ResponseWriter, req *http.Request) {
		answer := httptest.NewRecorder()
		upstream.ServeHTTP(answer, req)
		r.answer(upstream.ServeHTTP)
		close(ran)
		<-release
		fmt.Fprint(w, answer.Body)
	})
	var sending sync.WaitGroup
	var events []a2a.Event
	sending.Go(func() { events, _ = c.Try(send) })
	<-ran
	finish = sync.OnceValue(func() []a2a.Event { close(release); sending.Wait(); return events })
	r.t.Cleanup(func() { finish() })
	return finish
}

func TestATaskIsNotSealedWhileAnUnansweredSendMayHaveItsIDs(t *testing.T) {
	for _, where := range []string{"on this replica", "on another", "on one that was killed", "on one that can't record it"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			upstream := &clerk{oneContext: true, noHistory: true}
			r, b, store := upstream.replicas(t)
			a := r.dial(jsonrpc)
			if where == "on this replica" {
				b = r.dial(jsonrpc)
			}
			a.Do(wire.Send, "slow A")
			upstream.restart()
			finish := r.stall(upstream, b, "B")
			defer finish()
			switch where {
			case "on one that was killed":
				store.severed.Store(true)
				r.ahead.Store(int64(time.Hour))
			case "on one that can't record it":
				store.severed.Store(true)
				finish()
				store.severed.Store(false)
			}
			r.wantUnsealed(a.Do(wire.GetTask, ""), "ambiguous")
		})
	}
}

func TestATaskIsNotSealedOnceItsIDsAndItsMessageIDHaveComeAgain(t *testing.T) {
	upstream := &clerk{oneContext: true, noHistory: true}
	r := upstream.behindProxy(t)
	a, b := r.dial(jsonrpc), r.dial(jsonrpc)
	a.Do(wire.Send, "slow A")
	upstream.restart()
	second := b.Request(wire.Send, "B")
	second.Message.ID = a.Sent.Messages[0].ID
	r.wantUnsealed(pki.Must(b.Try(second)), "reused_message_id")
	r.wantUnsealed(a.Do(wire.GetTask, ""), "ambiguous")
}

func TestCountedTasksAreSealedThoughSomeSendIsAlwaysInFlight(t *testing.T) {
	upstream := &clerk{oneContext: true, noHistory: true}
	r, far, _ := upstream.replicas(t)
	owner := r.dial(jsonrpc)
	first := owner.Request(wire.Send, "slow A")
	first.Message.SetMeta(profile.KeyMember, r.offer().NewKey())
	pki.Must(owner.Try(first))
	// Each send is answered only when a later one has come.
	var waiting atomic.Pointer[chan struct{}]
	steady := make(chan struct{})
	markSteady := sync.OnceFunc(func() { close(steady) })
	r.answer(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "" {
			next := make(chan struct{})
			if earlier := waiting.Swap(&next); earlier != nil {
				close(*earlier)
				markSteady()
			}
			select {
			case <-next:
			case <-t.Context().Done():
			}
		}
		upstream.ServeHTTP(w, req)
	})
	upstream.tasks["others"] = []*a2a.Task{{ID: "unused"}} // so that none has the owner's id
	var traffic sync.WaitGroup
	t.Cleanup(traffic.Wait)
	for i := range 4 {
		c := r.as("others")
		if i%2 == 0 {
			c.Endpoint.URL = far.Endpoint.URL
		}
		traffic.Go(func() {
			for ; t.Context().Err() == nil; c.Sent = (wiretest.Sent{}) {
				_, _ = c.Try(c.Request(wire.Send, "B"))
			}
		})
	}
	<-steady
	wantAnswer(t, owner, owner.Do(wire.GetTask, ""), "done: slow A")
}

func TestATaskFromBeforeTheProxyIsNotTakenForANewOne(t *testing.T) {
	const none = time.Duration(-1)
	for name, test := range map[string]struct {
		id             string
		keyed          bool
		age, clockSkew time.Duration // of the task's status, and of the agent
		history        string
		sealed         bool
	}{
		"a chosen id, and an old status":         {id: "job-1", keyed: true, age: time.Minute},
		"an old status, by a clock that is fast": {id: "job-1", age: time.Minute, clockSkew: time.Hour},
		"a status that is dated in the future":   {id: "job-1", age: -time.Hour},
		"an id of words":                         {id: "payInvoiceForAcmeCorp", keyed: true, age: time.Minute},
		"an id of words and digits":              {id: "invoice-2027Q1-b2b", keyed: true, age: time.Minute},
		"a counter after a UUID":                 {id: a2a.NewMessageID() + "/1", keyed: true, age: time.Minute},

		"a chosen id, and a new status":         {id: "job-1", keyed: true, sealed: true},
		"a chosen id, and no date":              {id: "job-1", keyed: true, age: none, sealed: true},
		"a new status, by a clock that is slow": {id: "job-1", clockSkew: -time.Hour, sealed: true},
		"a random id, and no date":              {id: a2a.NewMessageID(), age: none, sealed: true},
		"a random id with few changes of kind":  {id: "12345678-9012-4345-8678-abcdefabcdef", age: time.Minute, sealed: true},
		"a random id, and a bad date":           {id: "msg-" + a2a.NewMessageID(), age: time.Minute, sealed: true},
		"a history that has the message": {
			id: "job-1", age: time.Minute, sealed: true,
			history: `"history":[{"messageId":"job-1","role":"ROLE_USER","parts":[{"text":"pay invoice 99"}]}],`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, now := newRig(t, cardV1).start(0), time.Now().Add(test.clockSkew).UTC()
			task := "{" + test.history + completedTask[1:]
			if test.age != none {
				task = strings.Replace(task, `"state"`, `"timestamp":"`+now.Add(-test.age).Format(time.RFC3339)+`","state"`, 1)
			}
			c := r.dial(jsonrpc)
			c.Endpoint.Extensions = nil
			send := c.Request(wire.Send, "pay invoice 99")
			if send.Message.ID = test.id; test.keyed {
				send.Message.SetMeta(profile.KeyMember, r.offer().NewKey())
			}
			for _, request := range []*wire.Request{send, {Op: wire.GetTask, TaskID: "t"}} {
				r.answer(func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Date", now.Format(http.TimeFormat))
					fmt.Fprintf(w, `{"result":%s}`, task)
				})
				if events := pki.Must(c.Try(request)); !test.sealed {
					r.wantUnsealed(events, "maybe_earlier_task")
				} else if !sealed(events) {
					t.Errorf("%v has no seal:\n%s", request.Op, r.metrics())
				}
			}
		})
	}
}

func TestATaskIsNotSealedOnceAnotherMayHaveItsID(t *testing.T) {
	const lost = ""
	const reply = `{"message":{"messageId":"m","role":"ROLE_AGENT","taskId":"ID","contextId":"CONTEXT","parts":[{"text":"accepted"}]}}`
	for name, test := range map[string]struct{ id, context, second string }{
		"in a random context":                 {"1", a2a.NewContextID(), lost},
		"after a prefix that has digits":      {"a2a-k8s-task-0001", "c", lost},
		"as a direct reply that names a task": {"1", "c", reply},
	} {
		t.Run(name, func(t *testing.T) {
			ids := strings.NewReplacer(`"t"`, `"`+test.id+`"`, `"c"`, `"`+test.context+`"`, "ID", test.id, "CONTEXT", test.context)
			r := newRig(t, cardV1).start(0)
			a, b := r.dial(jsonrpc), r.dial(jsonrpc)
			r.replay("application/json", `{"result":`+ids.Replace(workingTask)+`}`)
			a.Do(wire.Send, "A")
			if r.replay("application/json", `{"result":`+ids.Replace(test.second)+`}`); test.second == lost {
				r.answer(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
			}
			second := b.Request(wire.Send, "B")
			second.Message.ContextID = test.context
			_, _ = b.Try(second)
			r.replay("application/json", `{"result":`+ids.Replace(completedTask)+`}`)
			r.wantUnsealed(a.Do(wire.GetTask, ""), "ambiguous")
		})
	}
}

func TestATaskOfTheFirstFormatIsNotSealedAfterALostAnswer(t *testing.T) {
	r := newRig(t, cardV1).firstFormat(0).start(0)
	r.answer(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	a, b := r.dial(jsonrpc), r.dial(jsonrpc)
	_, _ = b.Try(b.Request(wire.Send, "B"))
	r.answerByMethod(map[string][]string{"GetTask": {completedTask}})
	a.Sent.TaskID = "t"
	r.wantUnsealed(a.Do(wire.GetTask, ""), "ambiguous")
}

func TestATaskThatTheProxyPollsForASendIsHeldAgainstItsHistory(t *testing.T) {
	const working = `{"kind":"task","id":"t","contextId":"c","status":{"state":"working"}}`
	anothers := `{"history":[{"messageId":"b","role":"user","parts":[{"text":"B"}]}],` + completedTask[1:]
	r := newRig(t, card03).start(0)
	r.answerByMethod(map[string][]string{"message/send": {working}, "tasks/get": {anothers}})
	r.wantUnsealed(r.dial(jsonrpc).Do(wire.Send, "A"), "other_history")
}

func TestAListingWaitsOnceForAnUnansweredSend(t *testing.T) {
	t.Parallel()
	const listed = 1300 // to wait for each would outlast the tests
	upstream := &clerk{oneContext: true, noHistory: true}
	r := upstream.behindProxy(t)
	var tasks []a2a.Event
	for i := range listed {
		r.dial(jsonrpc).Do(wire.Send, "slow A")
		tasks = append(tasks, upstream.show(upstream.tasks[""][i], false))
	}
	defer r.stall(upstream, r.dial(jsonrpc), "B")()
	r.answer(func(w http.ResponseWriter, _ *http.Request) {
		r.answer(upstream.ServeHTTP)
		fmt.Fprintf(w, `{"result":{"tasks":%s}}`, pki.Must(json.Marshal(tasks)))
	})
	wantAll(t, "the page", r.post("/rpc", rpc("ListTasks", `{"includeArtifacts":true}`)).Body.String(), `"task-1299"`)
	wantAll(t, "the metrics", r.metrics(), `unsealed_total{reason="ambiguous"} 1300`)
}

func TestACountedTaskIsSealedThoughAnotherReplicaHasSeenOnlyRandomOnes(t *testing.T) {
	t.Parallel()
	upstream := &clerk{noHistory: true, randomIDs: true}
	r, far, store := upstream.replicas(t)
	far.Do(wire.Send, "B")
	<-store.reported // as the send began
	far.Sent = wiretest.Sent{}
	far.Do(wire.Send, "B")
	<-store.reported // and from now on, once a minute

	upstream.randomIDs = false
	owner := r.dial(jsonrpc)
	first := owner.Request(wire.Send, "slow A")
	first.Message.SetMeta(profile.KeyMember, r.offer().NewKey())
	pki.Must(owner.Try(first))
	wantAnswer(t, owner, owner.Do(wire.GetTask, ""), "done: slow A")
}
