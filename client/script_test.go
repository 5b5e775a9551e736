package client_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/trust"
)

// A scripted agent is a real HTTP server on in-memory connections, so that it
// can run in a synctest bubble, under any host name, with time for free.
type scripted struct {
	t         *testing.T
	transport *http.Transport
	conns     chan net.Conn

	mu      sync.Mutex
	card    string
	steps   []step
	arrived []time.Time
	fetches int
	// cardStatus, unless zero, answers each request for the card.
	cardStatus int
}

// step answers one request, which must contain each line of want.
type step struct {
	want   string
	status int
	header map[string]string
	// body is written and flushed piece by piece, gap apart.
	body []string
	gap  time.Duration
	// delay comes before the answer.
	delay time.Duration
	// then is what follows the body: nothing, "hold" or "reset".
	then string
}

const scriptedURL = "http://agent.example"

func cardOf(binding, version string, streaming bool) string {
	return fmt.Sprintf(`{"name":"n","capabilities":{"streaming":%v},"supportedInterfaces":[{"url":"%s/a2a","protocolBinding":%q,"protocolVersion":%q}]}`,
		streaming, scriptedURL, binding, version)
}

var (
	streamingCard = cardOf("JSONRPC", "1.0", true)
	pollingCard   = cardOf("JSONRPC", "1.0", false)
)

// script starts an agent that expects exactly these requests, besides those for its card.
func script(t *testing.T, card string, steps ...step) *scripted {
	s := &scripted{t: t, card: card, steps: steps, conns: make(chan net.Conn)}
	s.transport = &http.Transport{DialContext: s.dial}
	server := &http.Server{Handler: s}
	go server.Serve(s) //nolint:errcheck // it ends when the test closes it
	t.Cleanup(func() {
		server.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.steps) > 0 {
			t.Errorf("no request came for %d steps, the first wanting %q", len(s.steps), s.steps[0].want)
		}
	})
	return s
}

func (s *scripted) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	s.conns <- far
	return near, nil
}

func (s *scripted) Accept() (net.Conn, error) {
	if conn, ok := <-s.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (s *scripted) Close() error   { close(s.conns); return nil }
func (s *scripted) Addr() net.Addr { return &net.TCPAddr{} }

func (s *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	dump, _ := httputil.DumpRequest(r, true)
	s.mu.Lock()
	if s.card != "" && strings.HasSuffix(r.URL.Path, "/agent-card.json") {
		s.fetches++
		w.WriteHeader(cmp.Or(s.cardStatus, http.StatusOK))
		io.WriteString(w, s.card) //nolint:errcheck // the client reports a broken card
		s.mu.Unlock()
		return
	}
	if s.cardStatus != 0 && r.Method == http.MethodGet { // the other places where a card may be
		w.WriteHeader(s.cardStatus)
		s.mu.Unlock()
		return
	}
	if len(s.steps) == 0 {
		s.mu.Unlock()
		s.t.Errorf("a request came that the script doesn't have:\n%.600s", dump)
		w.WriteHeader(http.StatusTeapot)
		return
	}
	next := s.steps[0]
	s.steps, s.arrived = s.steps[1:], append(s.arrived, time.Now())
	s.mu.Unlock()

	for want := range strings.SplitSeq(next.want, "\n") {
		if absent, ok := strings.CutPrefix(want, "!"); ok == strings.Contains(string(dump), absent) {
			s.t.Errorf("expected %q of the request:\n%.600s", want, dump)
		}
	}
	select {
	case <-time.After(next.delay):
	case <-r.Context().Done():
	}
	w.Header()["Content-Type"] = nil
	for name, value := range next.header {
		w.Header().Set(name, value)
	}
	if next.body != nil || next.status != 0 {
		w.WriteHeader(cmp.Or(next.status, http.StatusOK))
	}
	for i, piece := range next.body {
		if i > 0 {
			select {
			case <-time.After(next.gap):
			case <-r.Context().Done():
			}
		}
		io.WriteString(w, piece) //nolint:errcheck // the client may have heard enough
		w.(http.Flusher).Flush()
	}
	switch next.then {
	case "hold":
		<-r.Context().Done()
	case "reset":
		panic(http.ErrAbortHandler)
	}
}

func (s *scripted) setCard(card string, status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.card, s.cardStatus = card, status
}

func (s *scripted) client(options ...client.Option) *client.Client {
	s.t.Helper()
	entry := trust.Entry{URL: scriptedURL, Verify: trust.VerifyTransport, AllowPlaintext: true}
	return newClient(s.t, policyOf(s.t, entry), append(options, client.WithTransport(s.transport))...)
}

func (s *scripted) agent(options ...client.Option) *client.Agent {
	s.t.Helper()
	return admit(s.t, s.client(options...), scriptedURL)
}

func policyOf(t *testing.T, entries ...trust.Entry) *trust.Policy {
	t.Helper()
	policy, err := trust.NewPolicy(entries...)
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func newClient(t *testing.T, policy *trust.Policy, options ...client.Option) *client.Client {
	t.Helper()
	c, err := client.New(policy, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func admit(t *testing.T, c interface {
	Agent(context.Context, string, ...client.CallOption) (*client.Agent, error)
}, url string, options ...client.CallOption,
) *client.Agent {
	t.Helper()
	agent, err := c.Agent(t.Context(), url, options...)
	if err != nil {
		t.Fatal(err)
	}
	return agent
}

// What a request for each operation holds.
const (
	send      = `"SendMessage"`
	stream    = `"SendStreamingMessage"`
	get       = `"GetTask"`
	subscribe = `"SubscribeToTask"`
	cancel    = `"CancelTask"`
	list      = `"ListTasks"`
)

func ofType(contentType string) map[string]string {
	return map[string]string{"Content-Type": contentType}
}

func reply(want, body string) step {
	return step{want: want, header: ofType("application/json"), body: []string{body}}
}

func result(want, value string) step { return reply(want, envelope(value)) }
func envelope(value string) string   { return `{"jsonrpc":"2.0","id":"1","result":` + value + `}` }

func rpcError(want string, code int) step {
	return reply(want, fmt.Sprintf(`{"jsonrpc":"2.0","id":"1","error":{"code":%d,"message":"no"}}`, code))
}

func rawEvents(want string, pieces ...string) step {
	return step{want: want, header: ofType("text/event-stream"), body: append([]string{}, pieces...)}
}

func events(want string, values ...string) step {
	s := rawEvents(want)
	for _, v := range values {
		s.body = append(s.body, "data: "+envelope(v)+"\n\n")
	}
	return s
}

func (s step) and(then string) step { s.then = then; return s }

func (s step) after(delay time.Duration) step { s.delay = delay; return s }

func (s step) under(status int, header ...string) step {
	s.status = status
	if s.header == nil {
		s.header = map[string]string{}
	}
	for i := 0; i < len(header); i += 2 {
		s.header[header[i]] = header[i+1]
	}
	return s
}

// taskJSON returns task t1 with one artifact for each text.
func taskJSON(state string, texts ...string) string {
	var artifacts []string
	for i, text := range texts {
		artifacts = append(artifacts, fmt.Sprintf(`{"artifactId":"a%d","parts":[{"text":%q}]}`, i+1, text))
	}
	return fmt.Sprintf(`{"id":"t1","contextId":"c1","status":{"state":"TASK_STATE_%s"},"artifacts":[%s]}`, state, strings.Join(artifacts, ","))
}

func taskEvent(state string, texts ...string) string {
	return `{"task":` + taskJSON(state, texts...) + `}`
}

func statusEvent(state string) string {
	return `{"statusUpdate":{"taskId":"t1","contextId":"c1","status":{"state":"TASK_STATE_` + state + `"}}}`
}

func saying(state, id, text string) string {
	return fmt.Sprintf(`{"state":"TASK_STATE_%s","message":{"messageId":%q,"role":"ROLE_AGENT","parts":[{"text":%q}]}}`, state, id, text)
}

func statusSaying(state, id, text string) string {
	return `{"statusUpdate":{"taskId":"t1","contextId":"c1","status":` + saying(state, id, text) + `}}`
}

func chunk(id, text string) string {
	return fmt.Sprintf(`{"artifactUpdate":{"taskId":"t1","contextId":"c1","append":true,"artifact":{"artifactId":%q,"parts":[{"text":%q}]}}}`, id, text)
}

var (
	working   = taskEvent("WORKING")
	completed = statusEvent("COMPLETED")
	remark    = `{"message":{"messageId":"m9","taskId":"t1","role":"ROLE_AGENT","parts":[{"text":"Still on it."}]}}`
)
