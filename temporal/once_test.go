package temporal_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/temporal"
	"github.com/a2agate/a2agate/trust"
)

// gateway shows handle each send of one message, and passes it on unless handle returns true.
func gateway(messageID string, handle func(w http.ResponseWriter, deliver func()) bool) agenttest.Option {
	return agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if !bytes.Contains(body, []byte(`"`+messageID+`"`)) || !handle(w, func() { next.ServeHTTP(httptest.NewRecorder(), r) }) {
				next.ServeHTTP(w, r)
			}
		})
	})
}

func TestAMessageWhoseAnswerIsLostGoesAgainOnlyUnderItsKey(t *testing.T) {
	t.Parallel()
	both := []string{"job/1", "job/2"}
	for name, c := range map[string]struct {
		text, lost                  string
		keyless, arrives, loseBeats bool
		want                        string // or DELIVERY_UNKNOWN
		runs                        []string
	}{
		"a first message":            {text: "ask", lost: "job/1", arrives: true, want: "re What else?", runs: both},
		"one with a direct reply":    {text: "reply", lost: "job/1", arrives: true, want: "reply", runs: both[:1]},
		"a reply that arrived":       {text: "ask", lost: "job/2", arrives: true, want: "re What else?", runs: both},
		"a reply that didn't":        {text: "ask", lost: "job/2", want: "re What else?", runs: both},
		"a keyless first message":    {text: "ask", lost: "job/1", keyless: true},
		"a keyless reply":            {text: "ask", lost: "job/2", keyless: true, runs: both[:1]},
		"and then its attempt fails": {text: "ask", lost: "job/2", keyless: true, loseBeats: true, runs: both[:1]},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var sends atomic.Int32
			options := []agenttest.Option{gateway(c.lost, func(w http.ResponseWriter, deliver func()) bool {
				if sends.Add(1) > 2 {
					return false
				}
				if c.arrives {
					deliver()
				}
				w.WriteHeader(http.StatusGatewayTimeout)
				return true
			})}
			if c.keyless {
				options = append(options, agenttest.ResultsOnly())
			}
			var failed atomic.Bool
			agent := start(t, options...)
			r := newRig(t, func(ctx context.Context, at client.Checkpoint, deliver func(context.Context) error) error {
				if err := deliver(ctx); !c.loseBeats || !at.Lost || failed.Swap(true) {
					return err
				}
				return status.Error(codes.InvalidArgument, "the heartbeat's answer was lost")
			})
			r.work(calling(t, agent, client.WithTimeouts(client.Timeouts{Outage: time.Nanosecond})), nil) // so each repeat is an attempt
			run := r.begin(converse, script{ID: "job", Text: c.text})
			result, err := r.result(run)
			if expectRuns(t, agent, c.runs...); c.want != "" {
				expectText(t, result, err, c.want)
			} else if expectCode(t, err, trust.DeliveryUnknown); sends.Load() != 1 || temporal.SafeToFailOver(err) {
				t.Errorf("expected one send, and no failing over, found %d and %v", sends.Load(), err)
			}
			if retried := r.retried(run); c.keyless && (len(retried) > 0) != c.loseBeats {
				t.Errorf("expected another attempt only for want of a heartbeat, found one after %q", retried)
			}
		})
	}
}

func TestAMessageThatAGatewayPassedOnAndTurnedAwayRunsOnce(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"job/1", "job/2"} {
		var sends atomic.Int32
		agent := start(t, gateway(id, func(w http.ResponseWriter, deliver func()) bool {
			if sends.Add(1) > 1 {
				return false
			}
			deliver()
			w.WriteHeader(http.StatusTooManyRequests)
			return true
		}))
		r := newRig(t, nil).work(calling(t, agent, client.WithRetry(retry.Config{Attempts: 1})), nil)
		result, err := r.result(r.begin(converse, script{ID: "job", Text: "ask", Receipt: true}))
		expectText(t, result, err, "re What else?")
		expectRuns(t, agent, "job/1", "job/2")
		expectReceipt(t, agent, result, 2)
	}
}

func TestAQuestionSaysWhetherItWasVerified(t *testing.T) {
	t.Parallel()
	for sealed, agent := range map[bool]*agenttest.Agent{true: start(t), false: start(t, agenttest.ResultsOnly())} {
		r := newRig(t, nil).work(calling(t, agent), func(ctx workflow.Context) (*temporal.Question, error) {
			task, err := temporal.Start(ctx, temporal.Request{Message: client.Text("ask")})
			if err == nil {
				task, err = temporal.Await(ctx, task)
			}
			return task.Question, err
		})
		var question temporal.Question
		if check(t, r.begin("custom").Get(t.Context(), &question)); question.Verified != sealed || question.Text != "What else?" {
			t.Errorf("expected Verified to be %v, found %+v", sealed, question)
		}
	}
}

func TestAWorkerThatStopsDuringASendStoresTheTasksID(t *testing.T) {
	t.Parallel()
	sending, stopped, stored := make(chan struct{}), make(chan struct{}), make(chan struct{}, 1)
	agent := start(t, agenttest.ResultsOnly(), gateway("job/1", func(http.ResponseWriter, func()) bool {
		close(sending)
		<-stopped
		time.Sleep(time.Second) // longer than a call waits for its send, once its context has ended
		return false
	}))
	r := newRig(t, func(ctx context.Context, c client.Checkpoint, deliver func(context.Context) error) error {
		err := deliver(ctx)
		if err == nil && c.TaskID != "" && len(stored) == 0 {
			stored <- struct{}{}
		}
		return err
	})
	stopping := r.worker(calling(t, agent), nil)
	run := r.begin(converse, script{ID: "job", Text: "echo", Heartbeat: 5 * time.Second})
	<-sending
	stopping.Stop()
	close(stopped)
	select {
	case <-stored:
	case <-time.After(time.Minute):
		t.Fatal("the task's id was never stored")
	}
	result, err := r.work(calling(t, agent), nil).result(run)
	if expectText(t, result, err, "echo"); agent.Requests(agenttest.List) > 0 {
		t.Error("the task had to be looked for")
	}
	expectRuns(t, agent, "job/1")
}
