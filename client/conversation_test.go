package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
)

func asking(id string) string {
	return `{"id":"t1","contextId":"c1","status":` + saying("INPUT_REQUIRED", id, "Which city?") + `}`
}

func TestAReplyIsFollowedToWhatTheAgentMadeOfIt(t *testing.T) {
	const replying = `"taskId":"t1"` + "\n" + `"contextId":"c1"` + "\nParis"
	done, stale := result(get, taskJSON("COMPLETED", "Sunny")), result(get, asking("q1"))
	lost := step{Want: replying, Then: wiretest.Reset}
	for name, c := range map[string]struct {
		steps []step
		want  string
	}{
		"it is streamed": {[]step{events(replying, chunk("a1", "Sunny"), completed), done}, "Sunny"},
		"its stream opens on the old question": {
			[]step{events(replying, `{"task":`+asking("q1")+`}`, chunk("a1", "Sunny"), completed), done}, "Sunny"},
		"that stream then breaks":          {[]step{events(replying, `{"task":`+asking("q1")+`}`), stale, stale, done}, "Sunny"},
		"the agent keeps no finished task": {[]step{events(replying, chunk("a1", "Sunny"), completed), rpcError(get, -32001)}, "Sunny"},
		"the old question has lost its message": {
			[]step{events(replying, taskEvent("INPUT_REQUIRED"), chunk("a1", "Sunny"), completed), done}, "Sunny"},
		"the store lags behind its stream":      {[]step{events(replying, chunk("a1", "Sunny"), completed), stale, done}, "Sunny"},
		"its answer is lost":                    {[]step{lost, stale, done}, "Sunny"},
		"it brings another question":            {[]step{events(replying, `{"task":`+asking("q2")+`}`).And(wiretest.Hold)}, "q2"},
		"it is lost, and a new question stands": {[]step{lost, result(get, asking("q2"))}, "q2"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := script(t, streamingCard, append([]step{events(stream, `{"task":`+asking("q1")+`}`)}, c.steps...)...)
				_, err := s.agent().Run(t.Context(), client.Text("Weather?"))
				question, ok := errors.AsType[*client.InputRequired](err)
				if !ok || task.Text(question.Message) != "Which city?" {
					t.Fatalf("got %v, want the question", err)
				}
				if err := question.Task.Reply(t.Context(), client.Text("Paris")); err != nil {
					t.Fatal(err)
				}
				done, err := question.Task.Wait(t.Context())
				got := done.Text()
				if again, ok := errors.AsType[*client.InputRequired](err); ok {
					got = again.Message.ID
				}
				if got != c.want {
					t.Errorf("got %q, %v; want %q", got, err, c.want)
				}
			})
		})
	}
}

func TestACallerMayKeepListeningAfterAuthRequired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waiting := `{"id":"t1","contextId":"c1","status":` + saying("AUTH_REQUIRED", "m", "Sign in") + `}`
		s := script(t, streamingCard, events(stream, `{"task":`+waiting+`}`).And(wiretest.Hold),
			events(subscribe, `{"task":`+waiting+`}`, completed), result(get, taskJSON("COMPLETED", "ok")))
		_, err := s.agent().Run(t.Context(), client.Text("hi"))
		need, ok := errors.AsType[*client.AuthRequired](err)
		if !ok {
			t.Fatalf("got %v", err)
		}
		if done, err := need.Task.Wait(t.Context()); err != nil || done.Text() != "ok" {
			t.Errorf("got %q, %v", done.Text(), err)
		}
	})
}

func TestADisplayNeitherRepeatsNorSkipsText(t *testing.T) {
	final := result(get, taskJSON("COMPLETED", "one two three"))
	for name, steps := range map[string][]step{
		"one stream":              {events(stream, working, chunk("a1", "one "), chunk("a1", "two three"), completed)},
		"the first event is text": {events(stream, chunk("a1", "one "), chunk("a1", "two three"), completed)},
		"a resume from a snapshot": {events(stream, working, chunk("a1", "one ")),
			events(subscribe, taskEvent("WORKING", "one two "), chunk("a1", "three"), completed), final},
		"a resume with a gap": {events(stream, working, chunk("a1", "one ")), events(subscribe, chunk("a1", "three"), completed), final},
		"a poll":              {events(stream, working, chunk("a1", "one ")), rpcError(subscribe, -32004), final},
		"all at once":         {events(stream, taskEvent("COMPLETED", "one two three"))},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				handle, err := script(t, streamingCard, steps...).agent().Start(t.Context(), client.Text("hi"), client.WithUnverifiedChunks())
				if err != nil {
					t.Fatal(err)
				}
				var display, result string
				for event, err := range handle.Events(t.Context()) {
					switch e := event.(type) {
					case streaming.Reset:
						display = ""
					case streaming.UnverifiedChunk:
						for _, p := range e.Artifact.Parts {
							display += p.Text()
						}
					case streaming.Result:
						result = e.Text()
					case nil:
						t.Fatal(err)
					}
				}
				if display != "one two three" || result != display {
					t.Errorf("the display shows %q, and the result is %q", display, result)
				}
			})
		})
	}
}

func TestEventsHoldNoContentUnlessAskedAndMayBeLeftEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, streamingCard,
			events(stream, working, chunk("a1", "o"), statusSaying("WORKING", "m", "Half way"), chunk("a1", "k"), completed))
		handle, err := s.agent().Start(t.Context(), client.Text("hi"))
		if err != nil {
			t.Fatal(err)
		}
		for event, err := range handle.Events(t.Context()) {
			progress, ok := event.(streaming.Progress)
			if !ok {
				t.Fatalf("got %T, %v; want progress", event, err)
			}
			if task.Text(progress.Message) == "Half way" {
				break
			}
		}
		if done, err := handle.Wait(t.Context()); err != nil || done.Text() != "ok" {
			t.Errorf("got %q, %v", done.Text(), err)
		}
	})
}

func TestAContextStopsTheWaitingAndOnlyByOptionTheTask(t *testing.T) {
	held := events(stream, working).And(wiretest.Hold)
	for name, c := range map[string]struct {
		options []client.CallOption
		steps   []step
		state   task.State
	}{
		"by default": {nil, []step{held, events(subscribe, completed), result(get, taskJSON("COMPLETED", "ok"))}, task.StateCompleted},
		"by option":  {[]client.CallOption{client.CancelWithContext()}, []step{held, result(cancel, taskJSON("CANCELED"))}, task.StateCanceled},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, stop := context.WithTimeout(t.Context(), time.Second)
				defer stop()
				_, err := script(t, streamingCard, c.steps...).agent().Run(ctx, client.Text("hi"), c.options...)
				failure, ok := errors.AsType[*client.TaskError](err)
				if !ok || !errors.Is(err, context.DeadlineExceeded) {
					t.Fatalf("got %v, want the deadline with the task", err)
				}
				if _, err := failure.Task.Wait(t.Context()); failure.Task.Snapshot().State() != c.state {
					t.Errorf("the task is %v (%v), want %v", failure.Task.Snapshot().State(), err, c.state)
				}
			})
		})
	}
}

func TestCancelAndCloseEndAWaitInAnotherGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		held := events(stream, working).And(wiretest.Hold)
		s := script(t, streamingCard, held, rpcError(cancel, -32002), result(get, taskJSON("CANCELED")),
			events(stream, strings.ReplaceAll(working, "t1", "t2")).And(wiretest.Hold))
		c := s.client()
		wait := func(end func(*client.Task)) error {
			handle, err := admit(t, c, scriptedURL).Start(t.Context(), client.Text("hi"))
			if err != nil {
				t.Fatal(err)
			}
			time.AfterFunc(time.Second, func() { end(handle) })
			_, err = handle.Wait(t.Context())
			return err
		}
		err := wait(func(handle *client.Task) {
			if _, err := handle.Cancel(t.Context()); err != nil {
				t.Errorf("a cancel whose first answer was lost gave %v", err)
			}
		})
		if failed, ok := errors.AsType[*task.FailedError](err); !ok || failed.State != task.StateCanceled {
			t.Errorf("got %v, want canceled", err)
		}
		if err := wait(func(*client.Task) { c.Close() }); !errors.Is(err, client.ErrClosed) {
			t.Errorf("got %v, want ErrClosed", err)
		}
	})
}

func TestNothingRevivesATaskThatItsAgentFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := script(t, streamingCard, events(stream, taskEvent("FAILED")), result(get, taskJSON("COMPLETED", "revived"))).agent()
		_, err := agent.Run(t.Context(), client.Text("hi"))
		failure, _ := errors.AsType[*client.TaskError](err)
		_, waited := agent.Join("t1").Wait(t.Context())
		read, _ := agent.Get(t.Context(), "t1")
		for _, err := range []error{err, waited, failure.Task.Reply(t.Context(), client.Text("again")), read.Err()} {
			if _, ok := errors.AsType[*task.FailedError](err); !ok || read.Result() != nil {
				t.Errorf("got %v, want the task's failure", err)
			}
		}
	})
}

func TestAMessageThatJSONWouldChangeIsNotSent(t *testing.T) {
	loop := map[string]any{}
	loop["self"] = loop
	synctest.Test(t, func(t *testing.T) {
		agent := script(t, streamingCard).agent()
		for says, message := range map[string]*a2a.Message{
			"at least one part": client.Message(),
			"UTF-8":             client.Text("\xff"),
			"no content":        client.Message(&a2a.Part{}),
			"contains itself":   client.Data(loop),
			"chan":              client.Data(make(chan int)),
		} {
			if _, err := agent.Run(t.Context(), message); err == nil || !strings.Contains(err.Error(), says) {
				t.Errorf("got %v, want it to say %q", err, says)
			}
		}
		if _, err := agent.Run(t.Context(), client.Text("hi"), client.WithHeader("X-Key", "a\r\nb")); !client.SafeToFailOver(err) {
			t.Errorf("a header with a line break gave %v", err)
		}
	})
}

func TestAReplyToAWorkingTaskDoesNotEndIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, pollingCard, result(send, taskEvent("WORKING", "First ha")), result(send, remark),
			result(get, taskJSON("COMPLETED", "First half")))
		handle, err := s.agent().Start(t.Context(), client.Text("hi"))
		if err != nil || handle.Reply(t.Context(), client.Text("also cover sodium")) != nil {
			t.Fatal(err)
		}
		if done, err := handle.Wait(t.Context()); done.Text() != "First half" {
			t.Errorf("got %q, %v", done.Text(), err)
		}
	})
}

func TestContinuingByIDLooksPastTheOldQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, streamingCard, result(get, asking("q1")), events(`"contextId":"c1"`, `{"task":`+asking("q1")+`}`),
			result(get, asking("q1")), result(get, taskJSON("COMPLETED", "Sunny")))
		if done, err := s.agent().Run(t.Context(), &a2a.Message{TaskID: "t1", Parts: client.Text("Paris").Parts}); done.Text() != "Sunny" {
			t.Errorf("got %q, %v", done.Text(), err)
		}
	})
}

func TestAHandleThatIsNotWaitedOnCanBePolled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handle, err := script(t, streamingCard, events(stream, working).And(wiretest.Hold),
			result(get, asking("q1"))).agent().Start(t.Context(), client.Text("hi"))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := handle.Get(t.Context()); got.State() != task.StateInputRequired {
			t.Errorf("got %v, %v", got.State(), err)
		}
	})
}

func TestANewTaskDoesNotInheritTheFailureOfOneWithItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := script(t, streamingCard, events(stream, taskEvent("FAILED")), events(stream, taskEvent("COMPLETED", "ok"))).agent()
		_, first := agent.Run(t.Context(), client.Text("one"))
		if done, err := agent.Run(t.Context(), client.Text("two")); first == nil || done.Text() != "ok" {
			t.Errorf("got %v, and then %v", first, err)
		}
	})
}

func TestAResumedSendOfUnknownFateIsNeverSafeToFailOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, pollingCard, step{Want: send, Then: wiretest.Reset})
		agent, message := s.agent(), client.Text("book it")
		message.ID = "m1"
		var saved client.Checkpoint
		_, lost := agent.Run(t.Context(), message,
			client.OnCheckpoint(func(_ context.Context, c client.Checkpoint) error { saved = c; return nil }))
		handle, err := agent.Resume(saved)
		if err != nil {
			t.Fatal(err, lost)
		}
		time.Sleep(time.Hour)
		s.SetCard("down for maintenance", 0)
		if err := handle.Reply(t.Context(), message); err == nil || client.SafeToFailOver(err) {
			t.Errorf("got %v", err)
		}
	})
}

func TestResumingASendThatWasTurnedAwayFindsNoTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := script(t, pollingCard, step{Want: send, Status: 400}).agent()
		var saved client.Checkpoint
		_, refused := agent.Run(t.Context(), client.Text("hi"),
			client.OnCheckpoint(func(_ context.Context, c client.Checkpoint) error { saved = c; return nil }))
		handle, err := agent.Resume(saved)
		if err != nil {
			t.Fatal(err, refused)
		}
		if _, err := handle.Wait(t.Context()); !errors.Is(err, streaming.ErrNothingSent) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAfterAReplyIsTurnedAwayTheTaskIsReadAgain(t *testing.T) {
	for name, c := range map[string]struct {
		read step
		says string
	}{
		"it has ended":             {result(get, taskJSON("CANCELED")), "as canceled"},
		"the question stands":      {result(get, asking("q1")), "Which city?"},
		"the agent keeps no tasks": {rpcError(get, -32001), "Which city?"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := script(t, streamingCard, events(stream, `{"task":`+asking("q1")+`}`), rpcError(stream, -32004), c.read)
				_, err := s.agent().Run(t.Context(), client.Text("Weather?"))
				question, ok := errors.AsType[*client.InputRequired](err)
				if !ok || question.Task.Reply(t.Context(), client.Text("Paris")) == nil {
					t.Fatal(err)
				}
				if _, err := question.Task.Wait(t.Context()); err == nil || !strings.Contains(err.Error(), c.says) {
					t.Errorf("got %v, want it to say %q", err, c.says)
				}
			})
		})
	}
}

func TestAnErrorThatHasNoTaskStillReads(t *testing.T) {
	for want, err := range map[string]error{
		`the task needs input: "Which?"`:   &client.InputRequired{Message: client.Text("Which?")},
		`the task needs authorization: ""`: &client.AuthRequired{Task: new(client.Task)},
		"the client is closed":             &client.TaskError{Err: client.ErrClosed},
	} {
		if err.Error() != want {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}

func TestAReadThatAReplyOvertakesDoesNotBringBackItsQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, pollingCard,
			result(send, `{"task":`+asking("q1")+`}`), result(get, asking("q1")).After(time.Second), result(send, `{"task":`+asking("q2")+`}`))
		handle := started(t, s.agent(), "Weather?")
		go handle.Get(t.Context()) //nolint:errcheck // only its effect on the handle matters
		synctest.Wait()
		if err := handle.Reply(t.Context(), client.Text("Paris")); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		if _, err := handle.Wait(t.Context()); err == nil || handle.Snapshot().Unverified().Message.ID != "q2" {
			t.Errorf("got %v, want the second question", err)
		}
	})
}
