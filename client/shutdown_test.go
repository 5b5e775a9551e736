package client_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/trust"
)

// store keeps the last checkpoint that was saved.
type store struct {
	mu   sync.Mutex
	last client.Checkpoint
}

func (s *store) option() client.CallOption {
	return client.OnCheckpoint(func(_ context.Context, c client.Checkpoint) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.last = c
		return nil
	})
}

func (s *store) load() client.Checkpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

func TestASendThatHasLeftOutlastsItsContext(t *testing.T) {
	const deadline = time.Second
	canceling := []client.CallOption{client.CancelWithContext()}
	canceled := result(cancel, taskJSON("CANCELED"))
	for name, c := range map[string]struct {
		card    string
		options []client.CallOption
		steps   []step
		unknown bool // as the call returns
		saved   a2a.TaskID
	}{
		"the id comes at once": {card: pollingCard, steps: []step{result(send, working).After(1500 * time.Millisecond)}, saved: "t1"},
		"it comes on a stream": {card: streamingCard,
			steps: []step{events(stream, working).After(1500 * time.Millisecond).And(wiretest.Hold)}, saved: "t1"},
		"it comes after the call": {card: pollingCard, steps: []step{result(send, working).After(8 * time.Second)},
			unknown: true, saved: "t1"},
		"it never comes": {card: pollingCard, steps: []step{{Want: send, Then: wiretest.Hold}}, unknown: true},
		"the task is then canceled": {card: pollingCard, options: canceling,
			steps: []step{result(send, working).After(1500 * time.Millisecond), canceled}, saved: "t1"},
		"or canceled after the call": {card: pollingCard, options: canceling,
			steps: []step{result(send, working).After(8 * time.Second), canceled}, unknown: true, saved: "t1"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				clients, saved, start := script(t, c.card, c.steps...).client(), new(store), time.Now()
				ctx, stop := context.WithTimeout(t.Context(), deadline)
				defer stop()
				_, err := admit(t, clients, scriptedURL).Run(ctx, client.Text("hi"), append(c.options, saved.option())...)
				if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, trust.DeliveryUnknown) != c.unknown ||
					!errors.As(err, new(*client.TaskError)) || time.Since(start) > deadline+time.Second {
					t.Errorf("got %v after %v", err, time.Since(start))
				}
				clients.Close()
				if id := saved.load().TaskID; id != c.saved || time.Since(start) > deadline+10*time.Second {
					t.Errorf("the client closed after %v with the id %q saved", time.Since(start), id)
				}
			})
		})
	}
}

func TestASendThatHasNotLeftEndsWithItsContext(t *testing.T) {
	for name, prepare := range map[string]func(*scripted){
		"it waits to be tried again": func(s *scripted) { s.Add(step{Want: send}.Under(429, "Retry-After", "2")) },
		"it has no connection": func(s *scripted) {
			dials := 0
			s.Transport.DisableKeepAlives = true
			s.Transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				if dials++; dials == 1 {
					return s.Dial(ctx, network, address)
				}
				<-ctx.Done()
				return nil, ctx.Err()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := script(t, pollingCard)
				prepare(s)
				ctx, stop := context.WithCancel(t.Context())
				time.AfterFunc(time.Second, stop)
				if _, err := s.agent().Run(ctx, client.Text("hi")); !errors.Is(err, context.Canceled) || !client.SafeToFailOver(err) {
					t.Errorf("got %v", err)
				}
				time.Sleep(time.Minute) // in which the script would notice a request
			})
		})
	}
}

func TestCloseWaitsForASendAndForTheCancelsThatAreDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, streamingCard, events(stream, working).And(wiretest.Hold), events(stream, working).After(5*time.Second).And(wiretest.Hold),
			result(cancel, taskJSON("CANCELED")).After(7*time.Second))
		c, sending, waiting := s.client(), new(store), new(store)
		agent := admit(t, c, scriptedURL)
		ctx, stop := context.WithCancel(t.Context())
		var calls sync.WaitGroup
		defer calls.Wait()
		calls.Go(func() { _, _ = agent.Run(ctx, client.Text("one"), client.CancelWithContext(), waiting.option()) })
		synctest.Wait()
		calls.Go(func() { _, _ = agent.Run(t.Context(), client.Text("two"), sending.option()) })
		synctest.Wait()
		stop()
		c.Close()
		if sending.load().TaskID != "t1" || waiting.load().Ended == nil {
			t.Errorf("the checkpoints are %+v and %+v", sending.load(), waiting.load())
		}
		if _, err := agent.Run(t.Context(), client.Text("three")); !errors.Is(err, client.ErrClosed) || !client.SafeToFailOver(err) {
			t.Errorf("a later send gave %v", err)
		}
	})
}

func TestAWaitThatIsQueuedOnTheThrottleCancelsToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, streamingCard, events(stream, working).And(wiretest.Hold),
			result(cancel+"\nt2", `{"id":"t2","status":{"state":"TASK_STATE_CANCELED"}}`))
		agent := s.agent(client.WithThrottle(client.Throttle{Tasks: 1}))
		go agent.Run(t.Context(), client.Text("hi")) //nolint:errcheck // it only takes the place
		synctest.Wait()
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		if _, err := agent.Join("t2", client.CancelWithContext()).Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

// gated holds each send's answer until all have arrived and been let go.
type gated struct {
	a2asrv.RequestHandler
	arrived *sync.WaitGroup
	open    chan struct{}
}

func (g gated) SendMessage(ctx context.Context, r *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	answer, err := g.RequestHandler.SendMessage(ctx, r)
	g.arrived.Done()
	<-g.open
	return answer, err
}

func TestAShutdownInMidSendLosesNoTaskOnAnyBinding(t *testing.T) {
	const tasks = 50
	for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC} {
		var arrived, calls sync.WaitGroup
		open := make(chan struct{})
		vendor := vendorOf(t, agenttest.Bindings(binding), agenttest.NoStreaming(),
			agenttest.WrapHandler(func(h a2asrv.RequestHandler) a2asrv.RequestHandler { return gated{h, &arrived, open} }))
		c, stores := newClient(t, vendor.Policy(), grpc.Option()), make([]store, tasks)
		agent := admit(t, c, vendor.URL)
		ctx, stop := context.WithCancel(t.Context())
		arrived.Add(tasks)
		for i := range stores {
			calls.Go(func() { _, _ = agent.Run(ctx, client.Text("hi"), stores[i].option()) })
		}
		arrived.Wait()
		stop()
		close(open)
		c.Close()

		restarted := admit(t, newClient(t, vendor.Policy(), grpc.Option()), vendor.URL)
		for i := range stores {
			handle, err := restarted.Resume(stores[i].load())
			if err == nil {
				_, err = handle.Wait(t.Context())
			}
			if err != nil {
				t.Fatalf("%s: task %d gave %v", binding, i, err)
			}
		}
		calls.Wait()
	}
}
