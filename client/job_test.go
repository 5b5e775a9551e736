package client_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/trust"
)

// oneJob is a store of one record. After its last write, it is as if its process had died.
type oneJob struct {
	mu         sync.Mutex
	record     []byte
	writesLeft int // or 0 for no end
}

var errDead = errors.New("the store is down")

func (s *oneJob) Load(context.Context, string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record, nil
}

func (s *oneJob) Swap(_ context.Context, _ string, old, next []byte) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writesLeft < 0 {
		return false, errDead
	}
	if !bytes.Equal(old, s.record) {
		return false, nil
	}
	if s.record = next; s.writesLeft == 1 {
		s.writesLeft = -1
	} else if s.writesLeft > 1 {
		s.writesLeft--
	}
	return true, nil
}

func (s *oneJob) option() client.CallOption { return client.Job("j", s) }

func TestAJobGoesOnFromWhereItsProcessDied(t *testing.T) {
	done := result(get, taskJSON("COMPLETED", "ok"))
	listed := `{"tasks":[{"id":"t1","contextId":"c1","history":[{"messageId":"m1","role":"ROLE_USER","parts":[{"text":"hi"}]}]}]}`
	for name, c := range map[string]struct {
		card  string
		steps []step
		err   error
	}{
		"under its key":     {keyedCard, []step{result(withKey, working), done}, nil},
		"by listing":        {pollingCard, []step{result(list, listed), done}, nil},
		"or not, unguessed": {pollingCard, []step{rpcError(list, -32601)}, trust.DeliveryUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, job := script(t, c.card, result(send, working)), &oneJob{writesLeft: 1}
				if _, err := s.agent().Run(t.Context(), numbered("m1"), job.option()); !errors.Is(err, errDead) {
					t.Fatal(err)
				}
				job.writesLeft = 0
				s.Add(c.steps...)
				start := time.Now()
				got, err := s.agent().Run(t.Context(), client.Text("hi"), job.option())
				waited := time.Since(start)
				if !errors.Is(err, c.err) || err == nil && got.Text() != "ok" || waited < 10*time.Second || waited > 12*time.Second {
					t.Errorf("got %q, %v after %v", got.Text(), err, waited)
				}
			})
		})
	}
}

func TestTheLoserOfAJobWaitsForTheWinnersTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		done := result(get, taskJSON("COMPLETED", "ok"))
		s, job := script(t, keyedCard, result(send, working).After(5*time.Second), done, done), new(oneJob)
		var both sync.WaitGroup
		for _, agent := range []*client.Agent{s.agent(), s.agent()} {
			both.Go(func() {
				if got, err := agent.Run(t.Context(), client.Text("hi"), job.option()); got.Text() != "ok" {
					t.Error(err)
				}
			})
		}
		both.Wait()
	})
}

func TestAUsedNameTakesNothingElse(t *testing.T) {
	vendor, other, job := vendorOf(t, agenttest.Unsigned()), vendorOf(t, agenttest.Unsigned()), new(oneJob)
	c := newClient(t, vendor.Policy(other))
	const big = int64(1) << 60
	if _, err := admit(t, c, vendor.URL).Run(t.Context(), client.Data(map[string]any{"n": big}), job.option()); err != nil {
		t.Fatal(err)
	}
	tagged, inContext := client.Data(map[string]any{"n": big}), client.Data(map[string]any{"n": big})
	tagged.Metadata, inContext.ContextID = map[string]any{"skill": "delete"}, "c2"
	for name, call := range map[string]struct {
		url     string
		message *a2a.Message
		says    string
	}{
		"the next integer": {vendor.URL, client.Data(map[string]any{"n": big + 1}), "other content"},
		"metadata":         {vendor.URL, tagged, "other content"},
		"a context":        {vendor.URL, inContext, "other content"},
		"another agent":    {other.URL, client.Data(map[string]any{"n": big}), "expected a checkpoint of"},
	} {
		_, err := admit(t, c, call.url).Run(t.Context(), call.message, job.option())
		if err == nil || !strings.Contains(err.Error(), call.says) || client.SafeToFailOver(err) || errors.As(err, new(*client.TaskError)) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	renamed := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewDataPart(struct {
		N int64 `json:"n"`
	}{big}))
	_, err := admit(t, c, vendor.URL).Run(t.Context(), renamed, job.option())
	if err != nil || len(vendor.Executions())+len(other.Executions()) != 1 {
		t.Errorf("the same content under a new id gave %v, and the runs %v", err, vendor.Executions())
	}
}

func TestAJobThatWasTurnedAwayCanBeRunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, job := script(t, keyedCard, step{Want: send, Status: 401}, result(send, taskEvent("COMPLETED", "ok"))), new(oneJob)
		unsaved := client.OnCheckpoint(func(context.Context, client.Checkpoint) error { return errDead })
		for _, option := range []client.CallOption{unsaved, client.OnCheckpoint(nil)} {
			if _, err := s.agent().Run(t.Context(), client.Text("hi"), job.option(), option); !client.SafeToFailOver(err) {
				t.Fatal(err)
			}
		}
		if done, err := s.agent().Run(t.Context(), client.Text("hi"), job.option()); done.Text() != "ok" {
			t.Error(err)
		}
	})
}

func TestAJobThatHasEndedStaysSoAndOneThatCompletedIsJudgedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		options    []agenttest.Option
		text, code string
		reads      int
	}{
		"completed": {nil, "secret", "", 1},
		"failed":    {nil, "fail secret", "TASK_FAILED", 0},
		"refused":   {[]agenttest.Option{agenttest.Misbehave(agenttest.TamperedArtifact)}, "secret", "DIGEST_MISMATCH", 0},
	} {
		t.Run(name, func(t *testing.T) {
			vendor, job, before := vendorOf(t, c.options...), new(oneJob), 0
			for range 2 {
				agent := admit(t, newClient(t, vendor.Policy()), vendor.URL, client.WithoutStreaming())
				before = vendor.Requests()
				if _, err := agent.Run(t.Context(), client.Text(c.text), job.option()); client.ErrorCode(err) != c.code {
					t.Fatal(err)
				}
			}
			if n := vendor.Requests() - before; n != c.reads || bytes.Contains(job.record, []byte("secret")) {
				t.Errorf("the second run made %d requests, with the record %s", n, job.record)
			}
		})
	}
}

func TestOnlyOneHandleAnswersAJobsQuestion(t *testing.T) {
	for _, late := range []string{"yes", "no", ""} {
		for _, shared := range []bool{false, true} {
			vendor, job := vendorOf(t), new(oneJob)
			c := newClient(t, vendor.Policy())
			var handles []*client.Task
			for range 2 {
				_, err := admit(t, c, vendor.URL).Run(t.Context(), client.Text("ask"), job.option())
				asked, ok := errors.AsType[*client.InputRequired](err)
				if !ok {
					t.Fatal(err)
				}
				if handles = append(handles, asked.Task); !shared {
					c = newClient(t, vendor.Policy())
				}
			}
			if err := handles[0].Reply(t.Context(), client.Text("yes")); err != nil {
				t.Fatal(err)
			}
			if late != "" {
				if err := handles[1].Reply(t.Context(), client.Text(late)); (err != nil) != (late == "no") {
					t.Errorf("the late reply %q gave %v", late, err)
				}
			}
			for _, handle := range handles {
				if done, err := handle.Wait(t.Context()); done.Text() != "yes" || len(vendor.Executions()) != 2 {
					t.Errorf("after the late reply %q: got %q, %v and the runs %v", late, done.Text(), err, vendor.Executions())
				}
			}
		}
	}
}

func TestAJobsReplyThatNeverArrivedIsNotSentAgainUnasked(t *testing.T) {
	question := strings.Replace(asking("q1"), `"status"`,
		`"history":[{"messageId":"m1","role":"ROLE_USER","parts":[{"text":"hi"}]}],"status"`, 1)
	for code, card := range map[string]string{"INPUT_REQUIRED": keyedCard, "DELIVERY_UNKNOWN": pollingCard} {
		synctest.Test(t, func(t *testing.T) {
			s, job := script(t, card, result(send, `{"task":`+question+`}`), lost(send)), new(oneJob)
			handle, err := s.agent(client.WithTimeouts(client.Timeouts{Outage: 1})).Start(t.Context(), numbered("m1"), job.option())
			if err != nil {
				t.Fatal(err)
			}
			_ = handle.Reply(t.Context(), numbered("m2")) // an error only where it has a key
			key := handle.Checkpoint().Key

			s.Add(result(get, question), result(get, question).After(3*time.Second))
			_, err = s.agent().Run(t.Context(), client.Text("hi"), job.option())
			held, ok := errors.AsType[*client.TaskError](err)
			if !ok || client.ErrorCode(err) != code {
				t.Fatalf("expected %s, got %v", code, err)
			}
			s.Add(result(`"m2"`+"\n"+key, taskEvent("COMPLETED", "ok")))
			if err := held.Task.Reply(t.Context(), client.Text("hi")); err != nil {
				t.Fatal(err)
			}
			if done, err := held.Task.Wait(t.Context()); done.Text() != "ok" {
				t.Error(err)
			}
		})
	}
}

func TestAJobSendsNothingWithoutItsRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := script(t, keyedCard).agent()
		for name, option := range map[string]client.CallOption{
			"no name":         client.Job("", new(oneJob)),
			"no store":        client.Job("j", nil),
			"a failed write":  (&oneJob{writesLeft: -1}).option(),
			"an empty record": (&oneJob{record: []byte{}}).option(),
			"a later version": (&oneJob{record: []byte(`{"version":2}`)}).option(),
		} {
			if _, err := agent.Run(t.Context(), client.Text("hi"), option); err == nil {
				t.Errorf("%s gave no error", name)
			}
		}
	})
}
