package limits_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// A handshake that is never answered needs a real socket and the client's own dialer.
func TestAConnectionThatIsNeverMadeTimesOut(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	url := "https://" + mute.Addr().String()
	c := newClient(t, trust.Entry{URL: url, Verify: trust.VerifyTransport},
		client.WithTimeouts(client.Timeouts{Connect: 20 * time.Millisecond}),
		client.WithRetry(retry.Config{Attempts: 2, MinWait: time.Millisecond}))
	expect(t, bounded(t, 8*mib, func(ctx context.Context) error { return errOf(c.Agent(ctx, url)) }), "Timeouts.Connect")
}

const (
	pipedURL  = "http://localhost"
	pipedCard = `{"name":"Slow","capabilities":{"streaming":true},"supportedInterfaces":[{"url":"http://localhost/rest",` +
		`"protocolBinding":"HTTP+JSON","protocolVersion":"1.0"}]}`
)

// slowly calls an agent that serves routes, over HTTP/1.1 and then over HTTP/2.
func slowly(t *testing.T, routes map[string]http.HandlerFunc, call func(*testing.T, *client.Client)) {
	for _, major := range []int{1, 2} {
		t.Run(fmt.Sprint("HTTP", major), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mux, network := http.NewServeMux(), make(wiretest.Pipes)
				mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { send(w, []byte(pipedCard)) })
				for pattern, handler := range routes {
					mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
						_, _ = io.Copy(io.Discard, r.Body) // only then does a server notice that its client has left
						handler(w, r)
					})
				}
				var protocols http.Protocols
				protocols.SetHTTP1(major == 1)
				protocols.SetUnencryptedHTTP2(major == 2)
				server := &http.Server{Handler: mux, Protocols: &protocols}
				go server.Serve(network) //nolint:errcheck // it ends only when closed
				defer server.Close()
				call(t, newClient(t, trust.Entry{URL: pipedURL, Verify: trust.VerifyTransport},
					client.WithTransport(&http.Transport{DialContext: network.Dial, Protocols: &protocols})))
			})
		})
	}
}

// after sends each piece after a wait, and then keeps silent.
func after(wait time.Duration, pieces ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, piece := range pieces {
			if strings.HasPrefix(piece, "data:") {
				startStream(w)
			}
			select {
			case <-time.After(wait):
				send(w, []byte(piece))
			case <-r.Context().Done():
			}
		}
		if len(pieces) == 0 || !strings.Contains(pieces[len(pieces)-1], "COMPLETED") {
			<-r.Context().Done()
		}
	}
}

func TestWaitsEndAtTheirTimeouts(t *testing.T) {
	const (
		card, get          = "GET " + cardPath, "GET /rest/tasks/t"
		stream, subscribe  = "POST /rest/message:stream", "POST /rest/tasks/t:subscribe"
		headers, silence   = 30 * time.Second, time.Minute
		sending, outage    = 10 * time.Minute, 2 * time.Minute
		attempts, backoffs = 5, 2 * time.Second
		search             = 15 * time.Second // for the task of a send whose answer is lost
	)
	type routes = map[string]http.HandlerFunc
	never, begins, ends := after(0), string(event(working)), string(event(completed))
	heartbeats := append([]string{begins}, slices.Repeat([]string{":\n"}, 1440)...)
	read := func(ctx context.Context, a *client.Agent) error { return errOf(a.Get(ctx, "t")) }
	work := func(ctx context.Context, a *client.Agent) error { return run(a)(ctx) }
	for _, c := range []struct {
		name        string
		routes      routes
		call        func(context.Context, *client.Agent) error
		code        trust.Code
		option      string
		least, most time.Duration
	}{
		{"a card that never comes", routes{card: never}, read, trust.LimitExceeded, "Timeouts.Headers", attempts * headers,
			attempts*headers + backoffs},
		{"a read answered just in time", routes{get: after(headers-1, completed)}, read, "", "", headers - 1, headers},
		{"a read that is never answered", routes{get: never}, read, trust.LimitExceeded, "Timeouts.Headers", attempts * headers,
			attempts*headers + backoffs},
		{"a read that stops halfway", routes{get: after(0, working[:20])}, read, trust.LimitExceeded, "Timeouts.Headers",
			attempts * headers, attempts*headers + backoffs},
		{"a send answered just in time", routes{stream: after(sending-1, ends)}, work, "", "", sending - 1, sending + time.Second},
		{"a send that is never answered", routes{stream: never}, work, trust.DeliveryUnknown, "Timeouts.Send", sending,
			sending + search},
		{"a send that is never answered, and nor is a listing", routes{stream: never, "GET /rest/tasks": never}, work,
			trust.DeliveryUnknown, "Timeouts.Send", sending + search, sending + search + backoffs},
		{"a stream that lives a day on heartbeats", routes{stream: after(silence-1, append(heartbeats, ends)...), get: never,
			subscribe: never}, work, "", "", 24 * time.Hour, 25 * time.Hour},
		{"a silent stream, whose task is read", routes{stream: after(0, begins), subscribe: after(0, begins), get: after(0, completed)}, work,
			"", "", silence, 2*silence + backoffs},
		{"a silent stream, and a silent agent", routes{stream: after(0, begins), subscribe: never, get: never}, work,
			trust.LimitExceeded, "Timeouts.Outage", silence + outage, silence + outage + (attempts+1)*headers + backoffs},
	} {
		t.Run(c.name, func(t *testing.T) {
			slowly(t, c.routes, func(t *testing.T, caller *client.Client) {
				start := time.Now()
				agent, err := caller.Agent(t.Context(), pipedURL, client.WithVersion(a2a.Version))
				if err == nil {
					err = c.call(t.Context(), agent)
				}
				if took := time.Since(start); took < c.least || took > c.most {
					t.Errorf("expected the call to take from %v to %v, found %v", c.least, c.most, took)
				}
				if c.code != trust.DeliveryUnknown {
					expect(t, err, c.option)
				} else if !errors.Is(err, c.code) || !strings.Contains(err.Error(), c.option) {
					t.Errorf("expected %s naming %s, found %v", c.code, c.option, err)
				}
			})
		})
	}
}
