package limits_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/trust"
)

var jsonBindings = []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON}

// The client reads these on either binding, with or without an envelope.
const (
	working   = `{"task":{"id":"t","contextId":"c","status":{"state":"TASK_STATE_WORKING"}}}`
	completed = `{"task":{"id":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED"}}}`
)

func event(data string) []byte { return []byte("data: " + data + "\n\n") }

func startStream(w http.ResponseWriter) { w.Header().Set("Content-Type", "text/event-stream") }

func run(agent *client.Agent, options ...client.CallOption) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := agent.Run(ctx, client.Text("Hello"), options...)
		return err
	}
}

func TestAReplyPastALimitIsRefusedOnEveryOperation(t *testing.T) {
	operations := map[string]func(context.Context, *client.Agent, client.CallOption) error{
		"send": func(ctx context.Context, a *client.Agent, o client.CallOption) error {
			return run(a, o, client.Blocking())(ctx)
		},
		"poll": func(ctx context.Context, a *client.Agent, o client.CallOption) error {
			return errOf(a.Join("t", o, client.WithoutStreaming()).Wait(ctx))
		},
		"get": func(ctx context.Context, a *client.Agent, o client.CallOption) error {
			return errOf(a.Get(ctx, "t", o))
		},
		"cancel": func(ctx context.Context, a *client.Agent, o client.CallOption) error {
			return errOf(a.Cancel(ctx, "t", o))
		},
		"list": func(ctx context.Context, a *client.Agent, o client.CallOption) error {
			return errOf(a.ListPage(ctx, a2a.ListTasksRequest{}, o))
		},
	}
	for _, c := range []struct {
		name   string
		body   source
		option string
	}{
		{"at the size", padded(mib), ""},
		{"a byte more", padded(mib + 1), "Limits.ReplyBytes"},
		{"endless", endless(" "), "Limits.ReplyBytes"},
		{"announced as a terabyte", announced(), "Limits.ReplyBytes"},
		{"a gzip bomb", bomb(), "Limits.ReplyBytes"},
		{"at the depth", withMember(nested(127)), ""},
		{"a level more", withMember(nested(128)), "Limits.JSONDepth"},
		{"400,000 levels", withMember(nested(400_000)), "Limits.JSONDepth"},
	} {
		for name, call := range operations {
			for _, binding := range jsonBindings {
				t.Run(fmt.Sprint(c.name, "/", name, "/", binding), func(t *testing.T) {
					head := completed
					if name == "list" {
						head = `{"tasks":[]}`
					}
					v := scripted(t, func(w http.ResponseWriter, _ *http.Request) { c.body(w, []byte(head)) })
					agent := connect(t, v.Agent, client.WithLimits(trust.Limits{ReplyBytes: mib}))
					expect(t, bounded(t, 24*mib, func(ctx context.Context) error { return call(ctx, agent, client.WithBindings(binding)) }), c.option)
					v.expectRequests(t, 1)
				})
			}
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestABombStopsAtTheDefaultLimit(t *testing.T) {
	spaces := bomb()
	v := scripted(t, func(w http.ResponseWriter, _ *http.Request) { spaces(w, []byte(completed)) })
	// Under the race detector, a buffer that doubles allocates twice as much again.
	expect(t, bounded(t, 9*64*mib, run(connect(t, v.Agent), client.Blocking())), "Limits.ReplyBytes")
}

func TestAnEndlessErrorBodyIsCutShort(t *testing.T) {
	text := endless("x")
	v := scripted(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		text(w, nil)
	})
	agent := connect(t, v.Agent)
	err := bounded(t, 8*mib, func(ctx context.Context) error { return errOf(agent.Get(ctx, "t")) })
	if !errors.Is(err, a2a.ErrInternalError) || len(err.Error()) > 2*kib {
		t.Errorf("expected a short internal error, found %.200v", err)
	}
}

func TestAnEventPastALimitEndsTheStreamWithNoResubscription(t *testing.T) {
	const sse, ndjson = "text/event-stream", "application/x-ndjson"
	once := func(tail string) source {
		b := []byte(tail)
		return func(w http.ResponseWriter, head []byte) { _ = send(w, head) && send(w, b) }
	}
	sized := func(size int) string { return "{" + strings.Repeat(" ", size-len(completed)) + completed[1:] }
	deep := func(depth int) string { return `{"x":` + nested(depth-1) + "," + completed[1:] }
	for _, c := range []struct {
		name, kind, head string
		body             source
		option           string
	}{
		{"at the size", sse, "data: ", once(sized(mib) + "\n\n"), ""},
		{"a byte more", sse, "data: ", once(sized(mib+1) + "\n\n"), "Limits.ReplyBytes"},
		{"after more comments than the limit", sse, "", once(strings.Repeat(": still here\n\n", mib/7) + string(event(completed))), ""},
		{"an endless line", sse, "data: ", endless("x"), "Limits.ReplyBytes"},
		{"endless lines", sse, "", endless("data: x\n"), "Limits.ReplyBytes"},
		{"endless empty lines", sse, "", endless("data\n"), "Limits.ReplyBytes"},
		{"an endless comment", sse, ":", endless("x"), "Limits.ReplyBytes"},
		{"an endless event type", sse, "event: ", endless("x"), "Limits.ReplyBytes"},
		{"a gzip bomb", sse, "data: ", bomb(), "Limits.ReplyBytes"},
		{"at the depth", sse, "data: ", once(deep(128) + "\n\n"), ""},
		{"a level more", sse, "data: ", once(deep(129) + "\n\n"), "Limits.JSONDepth"},
		{"400,000 levels", sse, "data: ", once(deep(400_000) + "\n\n"), "Limits.JSONDepth"},
		{"a JSON line at the size", ndjson, "", once(sized(mib) + "\n"), ""},
		{"a JSON line a byte longer", ndjson, "", once(sized(mib+1) + "\n"), "Limits.ReplyBytes"},
		{"an endless JSON line", ndjson, `{"x":"`, endless("x"), "Limits.ReplyBytes"},
		{"a JSON line of 400,000 levels", ndjson, "", once(deep(400_000) + "\n"), "Limits.JSONDepth"},
	} {
		first := string(event(working))
		if c.kind == ndjson {
			first = working + "\n"
		}
		paths := []string{"first", "later"}
		if c.option != "" { // this agent's reads never show the end that a subscriber would confirm
			paths = append(paths, "subscribed")
		}
		for _, path := range paths {
			t.Run(c.name+"/"+path, func(t *testing.T) {
				v := scripted(t, func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodGet {
						send(w, []byte(working))
						return
					}
					w.Header().Set("Content-Type", c.kind)
					if path == "first" {
						c.body(w, []byte(c.head))
					} else {
						c.body(w, []byte(first+c.head))
					}
				})
				agent := connect(t, v.Agent, client.WithLimits(trust.Limits{ReplyBytes: mib}))
				if path != "subscribed" {
					expect(t, bounded(t, 24*mib, run(agent)), c.option)
					v.expectRequests(t, 1)
				} else {
					joined := agent.Join("t", client.WithBindings(a2a.TransportProtocolHTTPJSON))
					expect(t, bounded(t, 24*mib, func(ctx context.Context) error { return errOf(joined.Wait(ctx)) }), c.option)
					v.expectRequests(t, 2) // a read, and the subscription
				}
			})
		}
	}
}

// A reply of tiny values costs far more than its size once it is decoded, so it
// must be refused while it is read, and not afterwards.
func TestAReplyOfTinyValuesIsRefusedBeforeItIsAllDecoded(t *testing.T) {
	for name, parts := range map[string]string{
		"parts":   strings.Repeat("{},", 4*mib/3) + "{}",
		"objects": `{"data":[` + strings.Repeat(`{"":0},`, 4*mib/7) + "0]}",
	} {
		t.Run(name, func(t *testing.T) {
			body := []byte(`{"id":"t","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"artifactId":"a","parts":[` + parts + `]}]}`)
			v := scripted(t, func(w http.ResponseWriter, _ *http.Request) { send(w, body) })
			agent := connect(t, v.Agent, client.WithLimits(trust.Limits{ReplyBytes: 5 * mib, TaskBytes: 5 * mib}))
			expect(t, bounded(t, 20*5*mib, run(agent, client.Blocking())), "Limits.")
		})
	}
}

func TestOrdinaryRowsWellBelowTheLimitsAreAccepted(t *testing.T) {
	const row = `{"id":12345,"name":"a battery","price":1.5},`
	body := []byte(`{"id":"t","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"artifactId":"a","parts":[{"data":[` +
		strings.Repeat(row, mib/len(row)) + `0]}]}]}`)
	v := scripted(t, func(w http.ResponseWriter, _ *http.Request) { send(w, body) })
	// The limits are in the proportion of their defaults.
	agent := connect(t, v.Agent, client.WithLimits(trust.Limits{ReplyBytes: mib + kib, TaskBytes: 4 * mib}))
	expect(t, run(agent, client.Blocking())(t.Context()), "")
}
