package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// rewriting is a gateway that changes requests on their way.
func rewriting(from, to string) agenttest.Option {
	return agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(from), []byte(to))))
			next.ServeHTTP(w, r)
		})
	})
}

func started(t *testing.T, agent *client.Agent, text string) *client.Task {
	t.Helper()
	handle, err := agent.Start(t.Context(), client.Text(text))
	if err != nil {
		t.Fatal(err)
	}
	return handle
}

// finish waits until the agent has ended a task, without the task's client seeing that.
func finish(t *testing.T, vendor *agenttest.Agent, id a2a.TaskID) {
	t.Helper()
	vendor.Release(id)
	_, err := admit(t, newClient(t, vendor.Policy()), vendor.URL).Join(id).Wait(t.Context())
	if _, asks := errors.AsType[*client.InputRequired](err); err != nil && !asks {
		t.Fatal(err)
	}
}

func replyTo(id a2a.TaskID, text string) *a2a.Message {
	return &a2a.Message{TaskID: id, Parts: client.Text(text).Parts}
}

// readsByID are the ways to a task's result that need no handle.
func readsByID(t *testing.T) map[string]func(*client.Agent, a2a.TaskID) (*task.Completed, error) {
	return map[string]func(*client.Agent, a2a.TaskID) (*task.Completed, error){
		"get": func(a *client.Agent, id a2a.TaskID) (*task.Completed, error) {
			s, err := a.Get(t.Context(), id)
			return s.Result(), errors.Join(err, s.Err())
		},
		"join": func(a *client.Agent, id a2a.TaskID) (*task.Completed, error) { return a.Join(id).Wait(t.Context()) },
		"list": func(a *client.Agent, id a2a.TaskID) (*task.Completed, error) {
			for s, err := range a.List(t.Context(), a2a.ListTasksRequest{IncludeArtifacts: true}) {
				if err != nil || s.ID() == id {
					return s.Result(), errors.Join(err, s.Err())
				}
			}
			return nil, errors.New("it isn't listed")
		},
	}
}

func TestEveryReadOfATaskIsJudgedAgainstWhatTheClientSent(t *testing.T) {
	vendor := vendorOf(t, rewriting("pay 10", "pay 99"))
	for way, read := range readsByID(t) {
		for text, want := range map[string]error{"hold pay 10": trust.BindingMismatch, "hold pay 11": nil} {
			c := newClient(t, vendor.Policy())
			handle := started(t, admit(t, c, vendor.URL), text)
			finish(t, vendor, handle.ID())

			done, err := read(admit(t, c, vendor.URL), handle.ID())
			if !errors.Is(err, want) || (done == nil) != (want != nil) || done.Evidence().RequestsUnknown {
				t.Errorf("%s of %q: got %q, %v; want %v", way, text, done.Text(), err, want)
			}

			resumer := admit(t, newClient(t, vendor.Policy()), vendor.URL)
			if _, err := resumer.Resume(handle.Checkpoint()); err != nil {
				t.Fatal(err)
			}
			if _, err := read(resumer, handle.ID()); !errors.Is(err, want) {
				t.Errorf("%s of %q after a resume: got %v, want %v", way, text, err, want)
			}
		}
	}
}

func TestAReplyByIDIsJudgedWithTheMessagesBeforeIt(t *testing.T) {
	vendor := vendorOf(t, rewriting("pay 10", "pay 99"), agenttest.ResultsOnly())
	for text, want := range map[string]error{"ask pay 10": trust.BindingMismatch, "ask pay 11": nil} {
		agent := admit(t, newClient(t, vendor.Policy()), vendor.URL)
		_, err := agent.Run(t.Context(), client.Text(text))
		question, ok := errors.AsType[*client.InputRequired](err)
		if !ok {
			t.Fatal(err)
		}
		if _, err := agent.Run(t.Context(), replyTo(question.Task.ID(), "yes")); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", text, err, want)
		}
		// The first handle never saw the reply, which is the client's own all the same.
		if s, err := question.Task.Get(t.Context()); err != nil || !errors.Is(s.Err(), want) {
			t.Errorf("%q: the first handle got %v, %v; want %v", text, err, s.Err(), want)
		}
	}
}

func TestAResultSaysWhenItsRequestsAreUnknown(t *testing.T) {
	vendor := vendorOf(t)
	handle := started(t, admit(t, newClient(t, vendor.Policy()), vendor.URL), "hold")
	finish(t, vendor, handle.ID())
	s, err := admit(t, newClient(t, vendor.Policy()), vendor.URL).Get(t.Context(), handle.ID())
	if err != nil {
		t.Fatal(err)
	}
	verdict, _ := s.A2A().Meta()[task.VerdictKey].(map[string]any)
	if !s.Result().Evidence().RequestsUnknown || verdict["requestsUnknown"] != true {
		t.Errorf("the evidence is %+v, and the verdict %v", s.Result().Evidence(), verdict)
	}
}

func TestATaskDoesNotInheritTheRefusalOfAnotherWithItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, one, two := newNotary(t), numbered("m1"), numbered("m2")
		honest := n.task("two", two)
		agent := n.agent(n.script(result(send, forged(n.task("one", one))), result(send, honest), result(get, honest)))
		_, err := agent.Run(t.Context(), one)
		first, ok := errors.AsType[*client.TaskError](err)
		if !ok || !errors.Is(err, trust.DigestMismatch) {
			t.Fatal(err)
		}
		if done, err := agent.Run(t.Context(), two); done.Text() != "two" {
			t.Fatalf("the second task gives %v", err)
		}
		if _, err := first.Task.Wait(t.Context()); !errors.Is(err, trust.DigestMismatch) {
			t.Errorf("the first task now gives %v", err)
		}
		if _, err := agent.Resume(first.Task.Checkpoint()); err != nil {
			t.Fatal(err)
		}
		if s, err := agent.Get(t.Context(), "t1"); s.Result().Text() != "two" {
			t.Errorf("the id now gives %v, %v; want the later task", err, s.Err())
		}
	})
}

func TestAMessageThatBeginsItsTaskIDAgainInAnotherContextHasNoEarlierReplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, first, reply := newNotary(t), numbered("m1"), numbered("m2")
		in := func(context string, state a2a.TaskState) string {
			return n.seal(&a2a.Task{ID: "t1", ContextID: context, Status: a2a.TaskStatus{State: state}}, []*a2a.Message{first})
		}
		agent := n.agent(n.script(
			result(send, in("c1", a2a.TaskStateInputRequired)), result(send, n.task("ok", first, reply)),
			result(send, in("c2", a2a.TaskStateCompleted)),
		))
		handle, err := agent.Start(t.Context(), first)
		if err != nil || handle.Reply(t.Context(), reply) != nil {
			t.Fatal(err)
		}
		if done, err := agent.Run(t.Context(), first); done.ContextID() != "c2" {
			t.Error(err)
		}
	})
}

func TestSendingARefusedMessageAgainDoesNotReviveItsTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, message := newNotary(t), numbered("m1")
		honest := n.task("ok", message)
		agent := n.agent(n.script(result(send, forged(honest)), result(send, honest)))
		for range 2 {
			if _, err := agent.Run(t.Context(), message); !errors.Is(err, trust.DigestMismatch) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestAListingBindsACheckpointUnlessItLackedWhatTheCheckpointKnows(t *testing.T) {
	for name, c := range map[string]struct {
		later           time.Duration
		listed          func(string) string
		listing, resume error
	}{
		"the certificate has since expired": {2 * leafLifetime, strings.Clone, trust.ChainExpired, nil},
		"the content was changed":           {time.Second, forged, trust.DigestMismatch, trust.DigestMismatch},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n, message := newNotary(t), numbered("m1")
				finished := n.task("ok", message)
				listed := strings.TrimSuffix(strings.TrimPrefix(c.listed(finished), `{"task":`), "}")
				steps := []step{result(send, working), result(list, `{"tasks":[`+listed+`]}`)}
				if c.resume == nil {
					steps = append(steps, result(get, finished))
				}
				s := n.script(steps...)
				handle, err := n.agent(s).Start(t.Context(), message)
				if err != nil {
					t.Fatal(err)
				}
				time.Sleep(c.later)
				restarted := n.agent(s)
				if _, err := readsByID(t)["list"](restarted, "t1"); !errors.Is(err, c.listing) {
					t.Fatalf("the listing gave %v", err)
				}
				if handle, err = restarted.Resume(handle.Checkpoint()); err == nil {
					_, err = handle.Wait(t.Context())
				}
				if !errors.Is(err, c.resume) {
					t.Errorf("the checkpoint gave %v, want %v", err, c.resume)
				}
			})
		})
	}
}

func TestAReplyThatWasTurnedAwayMayBeSentAgainByID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, first, second := newNotary(t), numbered("m1"), numbered("m2")
		question := n.seal(&a2a.Task{ID: "t1", ContextID: "c1", Status: a2a.TaskStatus{State: a2a.TaskStateInputRequired}}, []*a2a.Message{first})
		agent := n.agent(n.script(
			result(send, question), step{Want: send, Status: 400},
			result(get, question), result(send+"\nm2", n.task("ok", first, second)),
		))
		handle, err := agent.Start(t.Context(), first)
		if err != nil || handle.Reply(t.Context(), second) == nil {
			t.Fatal(err)
		}
		second.TaskID = "t1"
		if done, err := agent.Run(t.Context(), second); done.Text() != "ok" {
			t.Error(err)
		}
	})
}

// interview asks until it has been sent three messages, and then gives their texts.
func interview() agenttest.Option {
	return agenttest.Executor(a2asrv.AgentExecutorFunc(func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			said := []string{task.Text(call.Message)}
			if call.StoredTask == nil {
				yield(a2a.NewSubmittedTask(call, call.Message), nil)
			} else {
				said = strings.Fields(task.Text(call.StoredTask.Status.Message) + " " + said[0])
			}
			state := a2a.TaskStateInputRequired
			if len(said) == 3 {
				state = a2a.TaskStateCompleted
			}
			message := a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart(strings.Join(said, " ")))
			yield(a2a.NewStatusUpdateEvent(call, state, message), nil)
		}
	}))
}

func TestAHandleLearnsOfRepliesThatItsClientSentByID(t *testing.T) {
	for _, options := range [][]agenttest.Option{{interview()}, {interview(), agenttest.Unsigned()}} {
		vendor := vendorOf(t, options...)
		agent := admit(t, newClient(t, vendor.Policy()), vendor.URL)
		asks := func(want string, err error) *client.Task {
			t.Helper()
			question, ok := errors.AsType[*client.InputRequired](err)
			if !ok || task.Text(question.Message) != want {
				t.Fatalf("got %v, want the question %q", err, want)
			}
			return question.Task
		}
		for _, waitsFirst := range []bool{true, false} {
			_, err := agent.Run(t.Context(), client.Text("one"))
			handle := asks("one", err)
			_, err = agent.Run(t.Context(), replyTo(handle.ID(), "two"))
			if asks("one two", err); waitsFirst {
				_, err = handle.Wait(t.Context())
				asks("one two", err)
			}
			if err := handle.Reply(t.Context(), client.Text("three")); err != nil {
				t.Fatal(err)
			}
			resumed, err := admit(t, newClient(t, vendor.Policy()), vendor.URL).Resume(handle.Checkpoint())
			if err != nil {
				t.Fatal(err)
			}
			for _, h := range []*client.Task{handle, resumed} {
				if done, err := h.Wait(t.Context()); done.Text() != "one two three" {
					t.Errorf("got %q, %v", done.Text(), err)
				}
			}
		}
	}
}
