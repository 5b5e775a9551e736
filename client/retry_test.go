package client_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

func TestOnlyASendThatProvablyDidNotArriveIsRepeated(t *testing.T) {
	ok := events(stream, taskEvent("COMPLETED", "ok"))
	status := func(code int, header ...string) step { return step{Want: stream}.Under(code, header...) }
	resend := []client.Option{client.WithRetry(retry.Config{ResendUnknown: true})}
	runs := []run{
		{name: "429", text: "ok", steps: []step{status(429), ok}},
		{name: "503 with Retry-After", text: "ok", steps: []step{status(503, "Retry-After", "1"), ok}},
		{name: "429 to the end of its attempts", says: "429", steps: slices.Repeat([]step{status(429)}, 5)},
		{name: "a Retry-After too long to wait for", says: "429", steps: []step{status(429, "Retry-After", "3600")}},
		{name: "a reset", err: trust.DeliveryUnknown, steps: []step{{Want: stream, Then: wiretest.Reset}}},
		{name: "silence", err: trust.DeliveryUnknown, says: "Timeouts.Send", steps: []step{{Want: stream, Then: wiretest.Hold}}},
		{name: "a reply that breaks off", card: pollingCard, err: trust.DeliveryUnknown,
			steps: []step{reply(send, `{"result":{"task":`).And(wiretest.Reset)}},
		{name: "a reset, where resending is allowed", client: resend, text: "ok", steps: []step{{Want: stream, Then: wiretest.Reset}, ok}},
		{name: "a refusal after a resend doesn't hide the first try", client: resend, err: trust.DeliveryUnknown,
			steps: []step{status(502), status(400)}},
		{name: "a failed task", says: `as failed: "no luck"`, client: resend,
			steps: []step{events(stream, working, statusSaying("FAILED", "m", "no luck"), completed)}},
		{name: "a 429 inside a 200, which may be the agent's own model's", says: "quota",
			steps: []step{rawEvents(stream, `data: {"error":{"code":429,"message":"quota"}}`+"\n\n")}},
		{name: "an empty success", card: pollingCard, err: trust.DeliveryUnknown, steps: []step{{Want: send, Status: 202}}},
		{name: "a 307 within the origin", text: "ok",
			steps: []step{status(307, "Location", "/a2a/"), events("POST /a2a/ \n"+stream, taskEvent("COMPLETED", "ok"))}},
		{name: "a 307 to another origin", says: "another origin", steps: []step{status(307, "Location", "http://other.example/a2a")}},
		{name: "a 302, which would become a GET", says: "302", steps: []step{status(302, "Location", "/login")}},
	}
	for _, code := range []int{408, 500, 502, 503, 504} {
		runs = append(runs, run{name: "a bare status that proves nothing", err: trust.DeliveryUnknown, steps: []step{status(code)}})
	}
	checkAll(t, runs)
}

func TestASendThatFoundNoConnectionIsRepeatedUnderItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, streamingCard, step{Want: `"messageId":"m-1"`}.Under(429, "Retry-After", "7"),
			events(`"messageId":"m-1"`, taskEvent("COMPLETED", "ok")))
		dials := 0
		s.Transport.DisableKeepAlives = true
		s.Transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			if dials++; dials == 2 {
				return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
			}
			return s.Dial(ctx, network, address)
		}
		message := client.Text("hi")
		message.ID = "m-1"
		if _, err := s.agent().Run(t.Context(), message); err != nil {
			t.Fatal(err)
		}
		if waited := s.Arrivals()[1].Sub(s.Arrivals()[0]); dials != 4 || waited != 7*time.Second {
			t.Errorf("dialled %d times and waited %v, want 4 and what Retry-After said", dials, waited)
		}
	})
}

func TestReadsAreRepeatedWhileTheFaultIsTransient(t *testing.T) {
	sent, done := result(send, working), result(get, taskJSON("COMPLETED", "ok"))
	status := func(code int) step { return step{Want: get, Status: code} }
	checkAll(t, []run{
		{name: "each transient status", card: pollingCard, text: "ok",
			steps: []step{sent, status(408), status(429), status(502), status(503), status(504), status(503), done}},
		{name: "a reset and a cut body", card: pollingCard, text: "ok",
			steps: []step{sent, {Want: get, Then: wiretest.Reset}, reply(get, `{"res`).And(wiretest.Reset), done}},
		{name: "a 500", card: pollingCard, err: a2a.ErrInternalError, says: `task "t1"`, steps: []step{sent, status(500)}},
		{name: "a protocol error under a transient status", card: pollingCard, err: a2a.ErrInvalidParams,
			steps: []step{sent, rpcError(get, -32602).Under(503)}},
		{name: "an outage that outlasts its timeout", card: pollingCard, says: "Timeouts.Outage",
			steps: []step{sent, status(503).Under(503, "Retry-After", "600")}},
	})
}

func TestRetriesShareOneBudgetForEachAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Ten retries of burst, and so eleven requests, whatever Attempts allows.
		s := script(t, pollingCard, slices.Repeat([]step{{Want: get, Status: 503}}, 12)...)
		c := s.client(client.WithRetry(retry.Config{Attempts: 100, Budget: 1, MinWait: time.Microsecond, MaxWait: time.Microsecond}))
		for range 2 {
			if _, err := admit(t, c, scriptedURL).Get(t.Context(), "t1"); !retry.Transient(err) {
				t.Fatalf("got %v, want the 503", err)
			}
		}
	})
}

func TestFailingOverIsSafeOnlyWhereNoWorkCanBeRepeated(t *testing.T) {
	for name, c := range map[string]struct {
		steps []step
		safe  bool
	}{
		"turned away":             {[]step{rpcError(stream, -32602)}, true},
		"unauthenticated":         {[]step{{Status: 401}}, true},
		"rejected":                {[]step{events(stream, taskEvent("REJECTED"))}, true},
		"failed":                  {[]step{events(stream, taskEvent("FAILED"))}, true},
		"canceled":                {[]step{events(stream, taskEvent("CANCELED"))}, false},
		"unknown delivery":        {[]step{{Status: 504}}, false},
		"an internal error":       {[]step{rpcError(stream, -32603)}, false},
		"a question":              {[]step{events(stream, taskEvent("INPUT_REQUIRED"))}, false},
		"lost sight of, mid-task": {[]step{events(stream, working), {Status: 401}, {Status: 401}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, err := script(t, streamingCard, c.steps...).agent().Run(t.Context(), client.Text("hi"))
				if err == nil || client.SafeToFailOver(err) != c.safe {
					t.Errorf("SafeToFailOver(%v) is not %v", err, c.safe)
				}
			})
		})
	}
}

func TestTheCircuitOpensOnASickAgentAndProbesItLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ok := events(stream, taskEvent("COMPLETED", "ok"))
		agent := script(t, streamingCard, step{Status: 502}, step{Status: 500}, ok,
			ok).agent(client.WithThrottle(client.Throttle{BreakAfter: 2, BreakFor: time.Minute}))
		for i, want := range []error{trust.DeliveryUnknown, trust.DeliveryUnknown, client.ErrCircuitOpen, nil, nil} {
			_, err := agent.Run(t.Context(), client.Text("hi"))
			if !errors.Is(err, want) {
				t.Fatalf("call %d: got %v, want %v", i, err, want)
			}
			if errors.Is(err, client.ErrCircuitOpen) {
				if _, chosen := client.Choose(t.Context(), client.Need{}, agent); !client.SafeToFailOver(err) || !errors.Is(chosen, client.ErrNoAgent) {
					t.Errorf("an open circuit should send work elsewhere; Choose said %v", chosen)
				}
				time.Sleep(time.Minute)
			}
		}
	})
}

func TestAThrottleSpacesAnAgentsTasks(t *testing.T) {
	slow := events(stream, working, taskEvent("COMPLETED", "ok"))
	slow.Gap = 10 * time.Second
	for name, c := range map[string]struct {
		throttle client.Throttle
		third    time.Duration
	}{
		"no limit":       {client.Throttle{}, 0},
		"by concurrency": {client.Throttle{Tasks: 2}, 10 * time.Second},
		"by rate":        {client.Throttle{SendsPerSecond: 0.5}, 4 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := script(t, streamingCard, slow, slow, slow)
				agent, errs := s.agent(client.WithThrottle(c.throttle)), make(chan error)
				for range 3 {
					go func() {
						_, err := agent.Run(t.Context(), client.Text("hi"))
						errs <- err
					}()
				}
				if err := errors.Join(<-errs, <-errs, <-errs); err != nil {
					t.Fatal(err)
				}
				if got := s.Arrivals()[2].Sub(s.Arrivals()[0]); got != c.third {
					t.Errorf("the third task was sent after %v, want %v", got, c.third)
				}
			})
		})
	}
}
