package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

const (
	withKey    = `"urn:a2agate:once:v1:key":"s1.`
	withoutKey = "!urn:a2agate:once"
)

// offering returns a card that declares a store of keys.
func offering(card, store, window string) string {
	extension := fmt.Sprintf(`"extensions":[{"uri":"urn:a2agate:once:v1","params":{"store":%q,"window":%q}}],"streaming"`, store, window)
	return strings.Replace(card, `"streaming"`, extension, 1)
}

var keyedCard = offering(pollingCard, "s1", "86400")

func keyFault(code int, fault string) step {
	return reply(withKey, fmt.Sprintf(`{"jsonrpc":"2.0","id":"1","error":{"code":%d,"message":"no","data":[`+
		`{"@type":"type.googleapis.com/google.rpc.ErrorInfo","metadata":{"a2agateOnce":%q}}]}}`, code, fault))
}

func lost(want string) step { return step{Want: want, Then: wiretest.Reset} }

func TestAKeyedMessageIsSentAgainUntilItIsAnswered(t *testing.T) {
	ok, done := result(withKey, taskEvent("COMPLETED", "ok")), result(get, taskJSON("COMPLETED", "ok"))
	unavailable := keyFault(-32004, "unavailable")
	checkAll(t, []run{
		{name: "after each kind of loss", card: keyedCard, text: "ok", steps: []step{
			lost(withKey), {Want: withKey, Status: 504}, {Want: withKey, Status: 500}, ok,
		}},
		{name: "a direct reply", card: keyedCard, text: "hello",
			steps: []step{lost(withKey), result(withKey, `{"message":{"parts":[{"text":"hello"}]}}`)}},
		{name: "a stream, whose task is then read as after a resume", card: offering(streamingCard, "s1", "86400"), text: "ok",
			steps: []step{lost(withKey), events(withKey, working, chunk("a1", "k"), completed), done}},
		{name: "a repeat that is turned away hides nothing", card: keyedCard, err: trust.DeliveryUnknown,
			steps: []step{lost(withKey), {Want: withKey, Status: 401}}},
		{name: "past half of the window", card: offering(pollingCard, "s1", "60"), err: trust.DeliveryUnknown,
			steps: []step{lost(withKey).After(31 * time.Second)}},
		{name: "another store, at first", card: keyedCard, text: "ok",
			steps: []step{unavailable, result(withoutKey, taskEvent("COMPLETED", "ok"))}},
		{name: "and then without a key, at most once", card: keyedCard, err: trust.DeliveryUnknown, steps: []step{unavailable, lost(withoutKey)}},
		{name: "another store, after a loss", card: keyedCard, err: trust.DeliveryUnknown, steps: []step{lost(withKey), unavailable}},
		{name: "a fate that is unknown", card: keyedCard, err: trust.DeliveryUnknown,
			steps: []step{lost(withKey), keyFault(-32603, "unknown")}},
		{name: "an offer that is ill-formed is none", card: offering(pollingCard, "s 1", "60"), err: trust.DeliveryUnknown,
			steps: []step{lost(withoutKey)}},
	})
}

func TestAnotherStoreHasTheCardFetchedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ok := taskEvent("COMPLETED", "ok")
		s := script(t, keyedCard, keyFault(-32004, "unavailable"), result(withoutKey, ok), result(`:key":"s2.`, ok))
		agent := s.agent()
		s.SetCard(offering(pollingCard, "s2", "60"), 0)
		for range 2 {
			if _, err := agent.Run(t.Context(), client.Text("hi")); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
		}
	})
}

func TestAKeyIsSavedBeforeItIsUsedAndKeptOnlyWhileItIsNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, saved, message := script(t, keyedCard, lost(withKey), step{Want: withKey, Status: 401}), new(store), numbered("m1")
		_, err := s.agent().Run(t.Context(), message, saved.option())
		key := saved.load().Key
		if !errors.Is(err, trust.DeliveryUnknown) || len(key) < len("s1.")+22 || strings.Contains(err.Error(), key) {
			t.Fatalf("got %v, with the key %q saved", err, key)
		}

		s.Add(result(key, working), result(get, taskJSON("COMPLETED", "ok")))
		handle, err := s.agent().Resume(saved.load(), saved.option())
		if err != nil {
			t.Fatal(err)
		}
		other := client.Text("something else")
		other.ID = message.ID
		if err := handle.Reply(t.Context(), other); err == nil || !strings.Contains(err.Error(), "other content") {
			t.Errorf("other content under the id gave %v", err)
		}
		if err := handle.Reply(t.Context(), message); err != nil {
			t.Fatal(err)
		}
		if done, err := handle.Wait(t.Context()); done.Text() != "ok" || saved.load().Key != "" || saved.load().Content != "" {
			t.Errorf("got %v, and the checkpoint %+v", err, saved.load())
		}
	})
}

func TestAKeyThatAnErrorEchoesIsRemoved(t *testing.T) {
	var key string
	vendor := agenttest.Start(agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodPost {
				next.ServeHTTP(w, r)
				return
			}
			body, _ := io.ReadAll(r.Body)
			key = regexp.MustCompile(`:key":"([^"]+)`).FindStringSubmatch(string(body))[1]
			http.Error(w, "bad request: "+key, http.StatusBadRequest)
		})
	}))
	t.Cleanup(vendor.Close)
	_, err := admit(t, newClient(t, vendor.Policy()), vendor.URL).Run(t.Context(), client.Text("hi"))
	if said := fmt.Sprint(err); strings.Contains(said, key) || !strings.Contains(said, "bad request: [redacted]") {
		t.Errorf("got %s", said)
	}
}

func TestAnotherReplyGoesUnderTheKeyOfOneThatMayYetArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, keyedCard, result(send, `{"task":`+asking("q1")+`}`), lost(withKey), step{Want: withKey, Status: 401})
		handle, err := s.agent().Start(t.Context(), numbered("m1"))
		if err != nil || handle.Reply(t.Context(), numbered("m2")) != nil || handle.Checkpoint().Key == "" {
			t.Fatalf("got %v, and no reply in doubt", err)
		}
		s.Add(result(get, asking("q1")), result(handle.Checkpoint().Key, taskEvent("COMPLETED", "ok")))
		if handle, err = s.agent().Resume(handle.Checkpoint()); err == nil {
			err = handle.Reply(t.Context(), numbered("m3"))
		}
		if err != nil {
			t.Error(err)
		}
	})
}

func TestAKeyThatACallerSuppliesIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		message := client.Text("hi")
		message.SetMeta("urn:a2agate:once:v1:key", "s1.AAAAAAAAAAAAAAAAAAAAAA")
		if _, err := script(t, pollingCard, result(withoutKey, taskEvent("COMPLETED"))).agent().Run(t.Context(), message); err != nil {
			t.Error(err)
		}
	})
}

func TestALostFirstSendIsLookedForByListing(t *testing.T) {
	listed := func(id, messageID, text string) string {
		return fmt.Sprintf(`{"id":%q,"contextId":"c1","history":[{"messageId":%q,"role":"ROLE_USER","parts":[{"text":%q}]}]}`,
			id, messageID, text)
	}
	page := func(next string, tasks ...string) step {
		return result(list+"\nstatusTimestampAfter", `{"tasks":[`+strings.Join(tasks, ",")+`],"nextPageToken":"`+next+`"}`)
	}
	ours, none, done := listed("t1", "m1", "hi"), page(""), result(get, taskJSON("COMPLETED", "ok"))
	recent := result(list+"\nT23:59:59", `{"tasks":[]}`) // a bubble's clock starts at midnight
	for name, c := range map[string]struct {
		steps []step
		found bool
	}{
		"on the second page":         {[]step{page("p", listed("t0", "m0", "hi")), page("", ours), done}, true},
		"once it has arrived late":   {[]step{none, none, page("", ours), done}, true},
		"past a gateway's 500":       {[]step{{Want: list, Status: 500}, page("", ours), done}, true},
		"before a page that hangs":   {[]step{page("p", ours), {Want: list, Then: wiretest.Hold}, done}, true},
		"by a clock that is behind":  {[]step{recent, recent, recent, result(list+"\nT23:58:59", `{"tasks":[`+ours+`]}`), done}, true},
		"never":                      {[]step{none, none, none, none}, false},
		"twice":                      {[]step{page("p", ours), page("", listed("t2", "m1", "hi"))}, false},
		"with another one's content": {[]step{page("", listed("t1", "m1", "bye")), none, none, none}, false},
		"by an agent that hangs":     {[]step{{Want: list, Then: wiretest.Hold}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				done, err := script(t, pollingCard, append([]step{lost(send)}, c.steps...)...).agent().Run(t.Context(), numbered("m1"))
				if c.found != (done.Text() == "ok") || c.found == errors.Is(err, trust.DeliveryUnknown) || time.Since(start) > 20*time.Second {
					t.Errorf("got %q, %v after %v", done.Text(), err, time.Since(start))
				}
			})
		})
	}
}

func TestAReplyOfWhichThereIsNoSignIsNeitherSentNorAskedForAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		question := strings.Replace(asking("q1"), `"status"`,
			`"history":[{"messageId":"m1","role":"ROLE_USER","parts":[{"text":"hi"}]}],"status"`, 1)
		s := script(t, pollingCard, result(send, `{"task":`+question+`}`), lost(send))
		handle, err := s.agent().Start(t.Context(), numbered("m1"))
		if err != nil || handle.Reply(t.Context(), numbered("m2")) != nil {
			t.Fatal(err)
		}
		s.Add(result(get, question), result(get, question).After(3*time.Second))
		_, err = handle.Wait(t.Context())
		if held, ok := errors.AsType[*client.TaskError](err); !ok || held.Task != handle || !errors.Is(err, trust.DeliveryUnknown) {
			t.Fatalf("got %v", err)
		}
		s.Add(result(get, taskJSON("COMPLETED", "late")))
		if done, err := handle.Wait(t.Context()); done.Text() != "late" {
			t.Errorf("once the reply had come after all, got %v", err)
		}
	})
}

// passingOn is a gateway that, when told to, forwards a send and answers that it didn't.
func passingOn(lies *atomic.Bool) agenttest.Option {
	return agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodPost || !lies.Swap(false) {
				next.ServeHTTP(w, r)
				return
			}
			next.ServeHTTP(httptest.NewRecorder(), r)
			w.Header().Set("Retry-After", "300")
			w.WriteHeader(http.StatusServiceUnavailable)
		})
	})
}

func TestAMessageKeepsItsKeyAfterAGatewayTurnsItAway(t *testing.T) {
	var lies atomic.Bool
	vendor := agenttest.Start(passingOn(&lies), agenttest.Executor(askingOnce))
	t.Cleanup(vendor.Close)
	job := new(oneJob)
	run := func() (*task.Completed, error) { // as a new process
		return admit(t, newClient(t, vendor.Policy()), vendor.URL).Run(t.Context(), client.Text("pay"), job.option())
	}
	lies.Store(true)
	if _, err := run(); client.ErrorCode(err) != "UNAVAILABLE" {
		t.Fatal(err)
	}
	_, err := run()
	asked, ok := errors.AsType[*client.InputRequired](err)
	if !ok {
		t.Fatal(err)
	}
	lies.Store(true)
	if err := asked.Task.Reply(t.Context(), client.Text("yes")); client.ErrorCode(err) != "UNAVAILABLE" {
		t.Fatal(err)
	}
	if err := asked.Task.Reply(t.Context(), client.Text("yes")); err != nil {
		t.Fatal(err)
	}
	if _, err := run(); err != nil || !slices.Equal(slices.Collect(maps.Values(vendor.Executions())), []int{1, 1}) {
		t.Errorf("got %v, and the runs %v", err, vendor.Executions())
	}
}

var askingOnce a2asrv.AgentExecutorFunc = func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		state := a2a.TaskStateCompleted
		if call.StoredTask == nil {
			state = a2a.TaskStateInputRequired
			yield(a2a.NewSubmittedTask(call, call.Message), nil)
		}
		yield(a2a.NewStatusUpdateEvent(call, state, a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(state.String()))), nil)
	}
}

func TestAMessageWhoseKeyIsNotKnownIsLookedFor(t *testing.T) {
	ours := `{"tasks":[{"id":"t1","contextId":"c1","history":[{"messageId":"m1","role":"ROLE_USER","parts":[{"text":"hi"}]}]}]}`
	for fault, code := range map[string]int{"unknown": -32603, "unavailable": -32004} {
		synctest.Test(t, func(t *testing.T) {
			s := script(t, keyedCard, lost(withKey), keyFault(code, fault), result(list, ours), result(get, taskJSON("COMPLETED", "ok")))
			if done, err := s.agent().Run(t.Context(), numbered("m1")); done.Text() != "ok" {
				t.Errorf("after %s: %v", fault, err)
			}
		})
	}
}
