package wiretest

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// Protocols are the two JSON bindings.
func Protocols() []a2a.TransportProtocol {
	return []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON}
}

const replyBytes = 1 << 30

// Caller makes single requests about one task, with no retries and no gate. Its methods that return no error fail the test.
type Caller struct {
	Sent     Sent
	Endpoint *binding.Endpoint

	t       testing.TB
	binding binding.Binding
	url     string
	policy  *trust.Policy
	agent   *client.Agent // the next verdict's
	network replayNetwork
}

// Sent is what a caller knows of its task.
type Sent struct {
	TaskID   a2a.TaskID
	Tenant   string
	Messages []*a2a.Message // oldest first, less those that were turned away
}

// Dial admits the agent at url, and chooses its first interface of a protocol.
func Dial(t testing.TB, url string, root *x509.Certificate, protocol a2a.TransportProtocol) *Caller {
	t.Helper()
	policy, err := trust.NewPolicy(trust.Entry{URL: url, Roots: []*x509.Certificate{root}})
	Check(t, err)
	network := new(http.Transport)
	t.Cleanup(network.CloseIdleConnections)
	c := &Caller{t: t, url: url, policy: policy, binding: new(binding.JSONRPC), network: replayNetwork{agent: network}}
	faces := c.Card().Interfaces()
	face := faces[slices.IndexFunc(faces, func(face trust.Interface) bool { return face.Binding == protocol })]
	if protocol == a2a.TransportProtocolHTTPJSON {
		c.binding = new(binding.REST)
	}
	c.Sent.Tenant = face.Tenant
	c.Endpoint = &binding.Endpoint{
		URL: face.URL, Version: face.Version, Decoder: wire.Decoder{Strict: true, MaxDepth: 128}, ReplyBytes: replyBytes,
		Timeouts: binding.Timeouts{}.WithDefaults(), Retry: attempt.New(retry.Config{Attempts: 1}, nil),
		Network: &binding.Network{HTTP: network}, Extensions: []string{profile.ExtensionURI},
	}
	return c
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Card returns the admitted card.
func (c *Caller) Card() *trust.Card {
	c.t.Helper()
	if c.agent == nil {
		judge, err := client.New(c.policy, client.WithTransport(&c.network))
		Check(c.t, err)
		c.t.Cleanup(func() { judge.Close() })
		c.agent, err = judge.Agent(c.t.Context(), c.url)
		Check(c.t, err)
	}
	return c.agent.Card()
}

// Request returns an operation on the caller's task. A send holds text, and then parts.
func (c *Caller) Request(op wire.Op, text string, parts ...*a2a.Part) *wire.Request {
	r := &wire.Request{Op: op, Tenant: c.Sent.Tenant, TaskID: c.Sent.TaskID}
	if op == wire.Send || op == wire.SendStreaming {
		r.Message = a2a.NewMessage(a2a.MessageRoleUser, append([]*a2a.Part{a2a.NewTextPart(text)}, parts...)...)
		r.Message.TaskID = c.Sent.TaskID
	}
	return r
}

// Open starts a request. It returns the first events, and a function that waits
// for the rest and returns them all.
func (c *Caller) Open(ctx context.Context, r *wire.Request, first int) (events []a2a.Event, rest func() ([]a2a.Event, error), err error) {
	var stream binding.Stream
	var reply wire.Reply
	if r.Op == wire.SendStreaming || r.Op == wire.Subscribe {
		reply.Event, stream, err = c.binding.Open(ctx, c.Endpoint, r)
	} else {
		reply, err = c.binding.Call(ctx, c.Endpoint, r)
	}
	if r.Message != nil && !wire.TurnedAway(err) {
		c.Sent.Messages = append(c.Sent.Messages, r.Message)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, task := range reply.Tasks {
		events = append(events, task)
	}
	if reply.Event != nil {
		events, c.Sent.TaskID = append(events, reply.Event), reply.Event.TaskInfo().TaskID
	}
	read := func(most int) ([]a2a.Event, error) {
		for stream != nil && len(events) != most {
			event, err := stream.Next()
			if err != nil {
				stream.Close(false)
				if stream = nil; !errors.Is(err, io.EOF) {
					return events, err
				}
				break
			}
			events = append(events, event)
		}
		return events, nil
	}
	events, err = read(first)
	return events, func() ([]a2a.Event, error) { return read(-1) }, err
}

// Try runs a request to its end.
func (c *Caller) Try(r *wire.Request) ([]a2a.Event, error) {
	events, _, err := c.Open(c.t.Context(), r, -1)
	return events, err
}

// Do runs an operation to its end.
func (c *Caller) Do(op wire.Op, text string, parts ...*a2a.Part) []a2a.Event {
	c.t.Helper()
	events, err := c.Try(c.Request(op, text, parts...))
	Check(c.t, err)
	return events
}
