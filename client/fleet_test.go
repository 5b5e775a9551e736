package client_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/trust"
)

func TestRefusalsInARowOpenTheCircuit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNotary(t)
		var steps []step
		calls := []struct {
			id   string
			want error
		}{
			{"m1", trust.DigestMismatch}, {"m2", nil}, {"m3", trust.DigestMismatch}, {"m4", trust.DigestMismatch},
			{"m5", client.ErrCircuitOpen}, {"m6", trust.DigestMismatch}, {"m7", client.ErrCircuitOpen}, {"m8", nil}, {"m9", nil},
		}
		for _, call := range calls {
			if answer := n.task("ok", numbered(call.id)); call.want == nil {
				steps = append(steps, result(call.id, answer))
			} else if errors.Is(call.want, trust.DigestMismatch) {
				steps = append(steps, result(call.id, forged(answer)))
			}
		}
		agent := n.agent(n.script(steps...), client.WithThrottle(client.Throttle{BreakAfter: 2}))
		for _, call := range calls {
			_, err := agent.Run(t.Context(), numbered(call.id))
			if !errors.Is(err, call.want) {
				t.Fatalf("%s: got %v, want %v", call.id, err, call.want)
			}
			if errors.Is(err, client.ErrCircuitOpen) {
				time.Sleep(10 * time.Second)
			}
		}
	})
}

func TestTasksThatAreQueuedAreNotSentOnceTheCircuitOpens(t *testing.T) {
	vendor := vendorOf(t, agenttest.Misbehave(agenttest.MissingSeal))
	throttle := client.WithThrottle(client.Throttle{Tasks: 1, BreakAfter: 3, BreakFor: time.Hour})
	agent, errs := admit(t, newClient(t, vendor.Policy(), throttle), vendor.URL), make(chan error)
	for range 30 {
		go func() {
			_, err := agent.Run(t.Context(), client.Text("hi"))
			errs <- err
		}()
	}
	for range 30 {
		<-errs
	}
	if n := len(vendor.Executions()); n != 3 {
		t.Errorf("%d tasks ran", n)
	}
}

func TestChoosePassesOverAnAgentNoneOfWhoseKeysCouldPass(t *testing.T) {
	honest := vendorOf(t)
	for _, how := range []agenttest.Misbehavior{
		agenttest.NoSigningKey, agenttest.ExpiredChain, agenttest.WrongKeyUsage, agenttest.SelfSignedKey, agenttest.RevokedKey,
	} {
		doomed := vendorOf(t, agenttest.Misbehave(how))
		c := newClient(t, honest.Policy(doomed))
		chosen, err := client.Choose(t.Context(), client.Need{}, admit(t, c, doomed.URL), admit(t, c, honest.URL))
		if err != nil || len(chosen) != 1 || chosen[0].URL() != honest.URL {
			t.Errorf("%s: got %d agents, %v", how, len(chosen), err)
		}
		if _, err := client.Choose(t.Context(), client.Need{}, admit(t, c, doomed.URL)); !errors.Is(err, how.Code()) {
			t.Errorf("%s: alone, got %v", how, err)
		}
	}
}

func TestChooseIsNotHeldUpByASlowCard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowCard := reply("agent-card.json", pollingCard).After(20 * time.Second)
		healthy := script(t, pollingCard).agent()
		slow := script(t, "", reply("agent-card.json", pollingCard), slowCard, slowCard, slowCard).agent()
		choose := func(most time.Duration, want []*client.Agent, among ...*client.Agent) {
			t.Helper()
			start := time.Now()
			chosen, err := client.Choose(t.Context(), client.Need{}, among...)
			if !slices.Equal(chosen, want) || time.Since(start) > most {
				t.Errorf("got %d agents after %v, %v", len(chosen), time.Since(start), err)
			}
			synctest.Wait()
		}
		time.Sleep(6 * time.Minute)
		choose(time.Second, []*client.Agent{healthy}, healthy, slow)
		choose(0, []*client.Agent{healthy}, slow, healthy)
		time.Sleep(time.Minute)
		choose(0, []*client.Agent{slow, healthy}, slow, healthy)
		time.Sleep(6 * time.Minute)
		choose(20*time.Second, []*client.Agent{slow}, slow) // with no other match, it is worth the wait
	})
}

func TestACallFollowsAnEndpointThatHasMoved(t *testing.T) {
	moved := strings.Replace(pollingCard, "/a2a", "/v2", 1)
	ok := result("POST /v2 ", taskEvent("COMPLETED", "ok"))
	old := step{Want: "POST /a2a "}
	for name, c := range map[string]struct {
		card  string
		steps []step
		says  string
	}{
		"404":                           {moved, []step{old.Under(404), ok}, ""},
		"410":                           {moved, []step{old.Under(410), ok}, ""},
		"a redirect that can't be used": {moved, []step{old.Under(301, "Location", "/v2"), ok}, ""},
		"the card still names it":       {pollingCard, []step{old.Under(404)}, "404"},
		"the message may have arrived":  {moved, []step{old.Under(303, "Location", "/v2")}, "DELIVERY_UNKNOWN"},
		"the card names another origin": {strings.Replace(moved, "agent.example", "other.example", 1), []step{old.Under(404)}, "404"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := script(t, pollingCard, c.steps...)
				agent := s.agent()
				s.SetCard(c.card, 0)
				done, err := agent.Run(t.Context(), client.Text("hi"))
				if c.says == "" && done.Text() != "ok" || c.says != "" && (err == nil || !strings.Contains(err.Error(), c.says)) {
					t.Errorf("got %q, %v", done.Text(), err)
				}
			})
		})
	}
}

func TestARunningTaskIsFollowedToItsAgentsNewPort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		at := func(port string) string { return strings.Replace(pollingCard, "example/", "example:"+port+"/", 1) }
		s := script(t, at("1000"), result(send, working), result(get+"\nHost: agent.example:2000", taskJSON("COMPLETED", "ok")))
		closed := false
		s.Transport.DisableKeepAlives = true
		s.Transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			if closed && strings.HasSuffix(address, ":1000") {
				return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
			}
			return s.Dial(ctx, network, address)
		}
		entry := trust.Entry{URL: scriptedURL, Verify: trust.VerifyTransport, AllowPlaintext: true,
			Endpoints: []string{scriptedURL + ":1000", scriptedURL + ":2000"}}
		handle := started(t, admit(t, newClient(t, policyOf(t, entry), client.WithTransport(s.Transport)), scriptedURL), "hi")
		closed = true
		s.SetCard(at("2000"), 0)
		if done, err := handle.Wait(t.Context()); done.Text() != "ok" {
			t.Error(err)
		}
	})
}

func TestAThrottleBoundsTasksBetweenStartAndWait(t *testing.T) {
	vendor := vendorOf(t)
	agent := admit(t, newClient(t, vendor.Policy(), client.WithThrottle(client.Throttle{Tasks: 1})), vendor.URL)
	for name, free := range map[string]func(*client.Task){
		"it ends unwatched": func(h *client.Task) { vendor.Release(h.ID()) },
		"it is closed":      (*client.Task).Close,
		"it is canceled":    func(h *client.Task) { _, _ = h.Cancel(t.Context()) },
		"it is waited on":   func(h *client.Task) { vendor.Release(h.ID()); _, _ = h.Wait(t.Context()) },
	} {
		first := started(t, agent, "hold")
		ctx, stop := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if _, err := agent.Start(ctx, client.Text("hi")); !errors.Is(err, context.DeadlineExceeded) || !client.SafeToFailOver(err) {
			t.Errorf("%s: a second task gave %v while the first was running", name, err)
		}
		stop()
		free(first)
		if _, err := agent.Run(t.Context(), client.Text("hi")); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheCircuitHearsOfVerdictsThatComeByID(t *testing.T) {
	vendor := vendorOf(t, agenttest.Misbehave(agenttest.MissingSeal))
	agent := admit(t, newClient(t, vendor.Policy(), client.WithThrottle(client.Throttle{BreakAfter: 2, BreakFor: time.Hour})), vendor.URL)
	for range 2 {
		if _, err := agent.Join(started(t, agent, "hi").ID()).Wait(t.Context()); !errors.Is(err, trust.SealMissing) {
			t.Fatal(err)
		}
	}
	if _, err := agent.Run(t.Context(), client.Text("hi")); !errors.Is(err, client.ErrCircuitOpen) {
		t.Errorf("got %v", err)
	}
}

func TestATaskKeepsItsPlaceThroughFailedReadsAndLendsItToItsOtherHandles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sick := step{Want: get, Status: 500}
		s := script(t, pollingCard, result(send, working), sick, sick, sick, sick, result(get, taskJSON("COMPLETED", "ok")))
		agent := s.agent(client.WithThrottle(client.Throttle{Tasks: 1}))
		first := started(t, agent, "one")
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		if _, err := agent.Start(ctx, client.Text("two")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a second task gave %v", err)
		}
		if done, err := agent.Join(first.ID()).Wait(t.Context()); done.Text() != "ok" {
			t.Error(err)
		}
	})
}
