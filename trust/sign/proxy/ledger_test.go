package proxy_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.etcd.io/bbolt"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

func TestARestartLosesNoTurn(t *testing.T) {
	r := newRig(t, card03).start(0)
	c := r.dial(jsonrpc)
	c.Do(wire.SendStreaming, "ask")
	r.restart(c)
	c.Do(wire.Send, "ask again")
	r.restart(c)
	c.Verified(c.Do(wire.SendStreaming, "done"))
	r.restart(c)
	c.Verified(c.Do(wire.GetTask, ""))
}

func TestAFirstRequestThatTheUpstreamKnowsKeepsItsTasksTurns(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	r.answerByMethod(map[string][]string{"SendMessage": {workingTask}, "SendStreamingMessage": {secondChunk, completion},
		"GetTask": {completedTask}})
	c, again := r.dial(jsonrpc), r.dial(jsonrpc)
	first := c.Request(wire.Send, "one")
	pki.Must(c.Try(first))
	c.Do(wire.Send, "two")
	first.Op = wire.SendStreaming
	if parts := c.Verified(pki.Must(again.Try(first))).Parts(); len(parts) != 2 {
		t.Errorf("the seal covers %d parts", len(parts))
	}

	other := r.dial(jsonrpc) // the upstream gives its task the same id
	other.Do(wire.Send, "another")
	r.answerByMethod(map[string][]string{"GetTask": {strings.Replace(completedTask, `"2"`, `"other"`, 1)}})
	other.Verified(other.Do(wire.GetTask, ""))
}

func TestATaskThatBeganElsewhereIsNeverSealed(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	around := r.direct()
	around.Do(wire.Send, "ask")
	c := r.dial(jsonrpc)
	c.Sent = around.Sent
	for _, op := range []wire.Op{wire.Send, wire.GetTask} {
		if _, err := c.Judge(c.Do(op, "done")); !errors.Is(err, trust.SealMissing) {
			t.Errorf("%s gave %v", op, err)
		}
	}
}

func TestTheSealListsATurnUnlessItWasTurnedAway(t *testing.T) {
	status := func(code int, retryAfter string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Retry-After"] = strings.Fields(retryAfter)
			w.WriteHeader(code)
		}
	}
	rpcError := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"error":{"code":%d,"message":"no"}}`, code)
		}
	}
	for name, test := range map[string]struct {
		answer                http.HandlerFunc
		turnedAway, transient bool
	}{
		"401":                  {status(http.StatusUnauthorized, ""), true, false},
		"429":                  {status(http.StatusTooManyRequests, "1"), true, true},
		"503 with Retry-After": {status(http.StatusServiceUnavailable, "1"), true, true},
		"invalid params":       {rpcError(-32602), true, false},
		"408":                  {status(http.StatusRequestTimeout, ""), false, true},
		"500":                  {status(http.StatusInternalServerError, ""), false, false},
		"an internal error":    {rpcError(-32603), false, false},
		"an unknown error":     {rpcError(7), false, false},
		"not JSON":             {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }, false, false},
		"a broken connection":  {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, cardV1).start(0)
			for _, protocol := range wiretest.Protocols() {
				for _, op := range []wire.Op{wire.Send, wire.SendStreaming} {
					c := r.dial(protocol)
					c.Do(wire.Send, "ask")
					r.answer(test.answer)
					_, err := c.Try(c.Request(op, "lost"))
					if err == nil || wire.TurnedAway(err) != test.turnedAway || retry.Transient(err) != test.transient {
						t.Errorf("%s over %s: the caller got %v (turned away %v, transient %v)", op, protocol, err, wire.TurnedAway(err),
							retry.Transient(err))
					}
					r.answer(r.withoutHistory)
					c.Verified(c.Do(wire.Send, "done")) // against every message that wasn't turned away
					r.answer(nil)
				}
			}
		})
	}
}

func TestAnUnreachableUpstreamTurnsASendAway(t *testing.T) {
	r := newRig(t, cardV1)
	r.upstream.Config.SetKeepAlivesEnabled(false)
	c := r.start(0).dial(jsonrpc)
	r.upstream.Close()
	_, err := c.Try(c.Request(wire.Send, "echo"))
	if !wire.TurnedAway(err) || !retry.Transient(err) || strings.Contains(err.Error(), "127.0.0.1") {
		t.Errorf("got %v", err)
	}
}

func TestAStrangersTurnInFlightReachesNoSeal(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	c, stranger := r.dial(jsonrpc), r.dial(jsonrpc)
	c.Do(wire.Send, "echo")
	stranger.Sent.TaskID = c.Sent.TaskID

	arrived, read := make(chan struct{}), make(chan struct{})
	r.answer(func(w http.ResponseWriter, _ *http.Request) {
		r.answer(func(w http.ResponseWriter, req *http.Request) { r.agent.ServeHTTP(w, req); close(read) })
		close(arrived)
		<-read
		w.WriteHeader(http.StatusForbidden)
	})
	refused := make(chan error)
	go func() { _, err := stranger.Try(stranger.Request(wire.Send, "mine")); refused <- err }()
	<-arrived
	c.Verified(c.Do(wire.GetTask, ""))
	if err := <-refused; !errors.Is(err, a2a.ErrUnauthorized) {
		t.Errorf("the stranger got %v", err)
	}
}

func TestATurnSentTwiceAtOnceIsListedIfEitherWasTaken(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	c, twin := r.dial(jsonrpc), r.dial(jsonrpc)
	c.Do(wire.Send, "ask")
	turn := c.Request(wire.Send, "ask again")
	copied := *turn

	arrived, taken, refused := make(chan struct{}), make(chan struct{}), make(chan error)
	r.answer(func(w http.ResponseWriter, _ *http.Request) {
		r.answer(nil)
		close(arrived)
		<-taken
		w.WriteHeader(http.StatusConflict)
	})
	go func() { _, err := twin.Try(&copied); refused <- err }()
	<-arrived
	turn.Op = wire.SendStreaming
	_, rest, err := c.Open(t.Context(), turn, 1)
	wiretest.Check(t, err)
	close(taken)
	pki.Must(rest())
	if err := <-refused; !wire.TurnedAway(err) {
		t.Fatalf("the twin got %v", err)
	}
	c.Verified(c.Do(wire.Send, "done"))
}

func TestACallersLongContextIDDoesNotFillTheStore(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	c := r.dial(jsonrpc)
	first := c.Request(wire.Send, "ask")
	first.Message.ContextID = strings.Repeat("c", 10_000)
	pki.Must(c.Try(first))
	c.Verified(c.Do(wire.Send, "done"))
	wiretest.Check(t, r.stop())
	if held := len(dump(t, r.config.Store)); held > 1000 {
		t.Errorf("the store holds %d bytes for one task", held)
	}
}

func TestACallerThatLeavesMidSendKeepsItsRecord(t *testing.T) {
	for _, op := range []wire.Op{wire.Send, wire.SendStreaming} {
		r := newRig(t, cardV1).start(time.Minute)
		c, gone := r.dial(jsonrpc), make(chan struct{})
		ctx, leave := context.WithCancel(t.Context())
		r.answer(func(w http.ResponseWriter, req *http.Request) {
			leave()
			<-gone
			whole := httptest.NewRecorder() // so that the task is over before it is named
			r.agent.ServeHTTP(whole, req)
			w.Header().Set("Content-Type", whole.Header().Get("Content-Type"))
			_, _ = whole.Body.WriteTo(w)
		})
		if _, _, err := c.Open(ctx, c.Request(op, "echo"), 1); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		r.answer(nil)
		close(gone)
		r.restart(c)

		list := c.Request(wire.ListTasks, "")
		list.List = &a2a.ListTasksRequest{IncludeArtifacts: true}
		c.Verified(pki.Must(c.Try(list)))
	}
}

func TestRecordsAgeOutAndLeaveTheStore(t *testing.T) {
	r := newRig(t, cardV1)
	r.config.Retention = time.Hour
	c := r.start(0).dial(jsonrpc)
	c.Do(wire.Send, "echo")
	r.ahead.Store(int64(59 * time.Minute))
	if !sealed(c.Do(wire.GetTask, "")) {
		t.Error("the task was forgotten early")
	}
	r.ahead.Store(int64(61 * time.Minute))
	if sealed(c.Do(wire.GetTask, "")) {
		t.Error("the task was sealed after its retention")
	}
	c.Sent = wiretest.Sent{}
	c.Do(wire.Send, "echo")
	wiretest.Check(t, r.stop())

	if got := dump(t, r.config.Store); strings.Count(got, "task/") != 1 {
		t.Errorf("want one task, got\n%s", got)
	}
}

func TestTheStoresFormatIsPinned(t *testing.T) {
	r := newRig(t, cardV1).at(time.Unix(1800000000, 0))
	r.start(0).answerByMethod(map[string][]string{"SendMessage": {workingTask}})
	send := httptest.NewRequest(http.MethodPost, "/rest/message:send?A2A-Version=1.0",
		strings.NewReader(`{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"hi"}]}}`))
	r.proxy.ServeHTTP(httptest.NewRecorder(), send)
	wiretest.Check(t, r.stop())
	got := dump(t, r.config.Store)
	if want := string(pki.Must(os.ReadFile("testdata/store.v2.golden"))); got != want {
		t.Errorf("the store holds\n%s\nwant\n%s", got, want)
	}
}

// at stops the proxy's clock.
func (r *rig) at(when time.Time) *rig {
	r.config.Keys.Seal[0] = sealKey(pki.Must(pki.NewRoot(pki.Spec{Name: "root"})), pki.Spec{NotBefore: when})
	r.config.Now = func() time.Time { return when }
	return r
}

func dump(t *testing.T, path string) string {
	db := pki.Must(bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true}))
	defer db.Close()
	var out strings.Builder
	wiretest.Check(t, db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(_, row []byte) (err error) {
				if string(name) == "records.v2" { // after a checksum and the id's length
					_, err = fmt.Fprintf(&out, "%s %s=%s\n", name, row[5:][:row[4]], row[5:][row[4]:])
				} else if strings.HasSuffix(string(name), ".v1") {
					_, err = fmt.Fprintf(&out, "%s %s\n", name, row)
				}
				return err
			})
		})
	}))
	return out.String()
}
