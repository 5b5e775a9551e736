package client_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/trust"
)

// run is one call to a scripted agent, and what must come of it.
type run struct {
	name    string
	card    string
	steps   []step
	client  []client.Option
	options []client.CallOption
	text    string
	err     error  // what the error must match
	says    string // and contain
}

func (r run) check(t *testing.T) {
	t.Run(r.name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			if r.card == "" {
				r.card = streamingCard
			}
			done, err := script(t, r.card, r.steps...).agent(r.client...).Run(t.Context(), client.Text("hi"), r.options...)
			switch {
			case r.err == nil && r.says == "":
				if err != nil || done.Text() != r.text {
					t.Fatalf("got %.80q, %v; want %.80q", done.Text(), err, r.text)
				}
			case done != nil || err == nil || r.err != nil && !errors.Is(err, r.err) || !strings.Contains(err.Error(), r.says):
				t.Fatalf("got %.80q, %v; want an error that is %v and says %q", done.Text(), err, r.err, r.says)
			}
		})
	})
}

func checkAll(t *testing.T, runs []run) {
	for _, r := range runs {
		r.check(t)
	}
}

func TestStreamsAreReadInEveryFraming(t *testing.T) {
	ok, big := chunk("a1", "ok"), strings.Repeat("x", 2<<20)
	sequence := func(contentType string, pieces ...string) []step {
		return []step{{Want: stream, Header: ofType(contentType), Body: pieces, Then: wiretest.Hold}}
	}
	sse := func(pieces ...string) []step { return sequence("text/event-stream", pieces...) }
	checkAll(t, []run{
		{name: "lines end in CRLF and CR", text: "ok", steps: sse("data: "+ok+"\r\n\r\n", "data: "+completed+"\r\r")},
		{name: "a CRLF is split over two reads", text: "ok",
			steps: sse("data: "+ok[:18]+"\r", "\ndata: "+ok[18:]+"\r", "\n\r", "\ndata: "+completed+"\n\n")},
		{name: "no space follows the colon", text: "ok", steps: sse("event:message\ndata:"+ok+"\n\n", "data:"+completed+"\n\n")},
		{name: "a byte order mark, comments, ids and heartbeats come between events", text: "ok",
			steps: sse("\uFEFF: hello\n\nretry: 5\nid: 1\ndata: "+ok+"\n\n",
				"event: ping\ndata: pong\n\ndata:\n\ndata: {}\n\ndata: {\"type\":\"heartbeat\"}\n\n", "data: "+completed+"\n\n")},
		{name: "one event is far larger than 64 KiB", text: big, steps: []step{events(stream, working, chunk("a1", big), completed)}},
		{name: "an event past the limit is refused without a resubscription", err: trust.LimitExceeded, says: "Limits.ReplyBytes",
			client: []client.Option{client.WithLimits(trust.Limits{ReplyBytes: 1 << 20})},
			steps:  []step{events(stream, working, chunk("a1", big), completed)}},
		{name: "a gateway streams NDJSON", text: "ok", steps: sequence("application/x-ndjson", wiretest.Envelope(working)+"\n",
			wiretest.Envelope(ok)+"\n", wiretest.Envelope(completed)+"\n")},
		{name: "NDJSON is labelled as an event stream", text: "ok",
			steps: sse(wiretest.Envelope(ok)+"\r\n", wiretest.Envelope(completed)+"\r\n")},
		{name: "a transcoder streams one JSON array", text: "ok", steps: sequence("application/json", "["+working, ",\n"+ok, ",\n"+completed)},
		{name: "an event stream is labelled as text", text: "ok", steps: sequence("text/plain", "data: "+ok+"\n\ndata: "+completed+"\n\n")},
		{name: "an unreadable type is named", err: a2a.ErrInvalidAgentResponse, says: "text/html",
			steps: sequence("text/html", "<html>Sign in</html>")},
		{name: "a streaming call is answered with one JSON result", text: "ok", steps: []step{result(stream, taskEvent("COMPLETED", "ok"))}},
		{name: "a plain call is answered with a stream", card: pollingCard, text: "ok",
			steps: []step{events(send, working, completed), result(get, taskJSON("COMPLETED", "ok"))}},
		{name: "a streaming call is refused with plain JSON and 200", err: a2a.ErrUnsupportedOperation, steps: []step{rpcError(stream, -32004)}},
		{name: "the refusal has no type", err: a2a.ErrUnsupportedOperation, steps: []step{{Want: stream, Body: rpcError("", -32004).Body}}},
		{name: "a stream has no events", err: trust.DeliveryUnknown, steps: []step{rawEvents(stream, ": nothing\n\n")}},
		{name: "an event is not JSON", err: a2a.ErrInvalidAgentResponse, says: `task "t1"`,
			steps: sse("data: "+working+"\n\n", "data: {oops\n\n")},
	})
}

func TestErrorsAreReadInEveryForm(t *testing.T) {
	rest := cardOf("HTTP+JSON", "1.0", true)
	const info = `{"error":{"code":404,"status":"NOT_FOUND","message":"gone",` +
		`"details":[{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"TASK_NOT_FOUND","domain":"a2a-protocol.org"}]}}`
	const post = "POST /a2a/message:stream"
	checkAll(t, []run{
		{name: "an error object comes inside a REST stream", card: rest, err: a2a.ErrTaskNotFound, says: "gone",
			steps: []step{rawEvents(post, "data: "+info+"\n\n")}},
		{name: "it comes after an error line, mid-task", card: rest, err: a2a.ErrTaskNotFound, says: `task "t1"`,
			steps: []step{rawEvents(post, "data: "+working+"\n\nevent: error\ndata: "+info+"\n\n")}},
		{name: "an error event is bare text", card: rest, says: "it broke",
			steps: []step{rawEvents(post, "data: "+working+"\n\nevent: error\ndata: it broke\n\n")}},
		{name: "a JSON-RPC error comes under 500, and the send isn't repeated", err: a2a.ErrInternalError, says: "code -32603, HTTP 500",
			steps: []step{reply(stream, `{"error":{"code":-32603,"message":"reply failed validation"}}`).Under(500)}},
		{name: "a JSON-RPC error comes under 400, with text as its data", err: a2a.ErrInvalidParams, says: "seats must be positive",
			steps: []step{reply(stream, `{"error":{"code":-32602,"message":"bad","data":"seats must be positive"}}`).Under(400)}},
		{name: "Problem Details come under an unexpected status", card: rest, err: a2a.ErrUnsupportedOperation, says: "task is closed",
			steps: []step{reply(post,
				`{"type":"https://a2a-protocol.org/errors/unsupported-operation","status":409,"title":"task is closed"}`).Under(409)}},
		{name: "the reason outranks the status", card: rest, err: a2a.ErrTaskNotFound, steps: []step{reply(post, info).Under(400)}},
		{name: "a web framework's own error has only a status", card: rest, err: a2a.ErrUnauthorized, says: "not for you",
			steps: []step{reply(post, `{"detail":"not for you"}`).Under(403)}},
		{name: "an agent's text can't steer a terminal", says: `\x1b[2J\n`,
			steps: []step{reply(stream, `{"error":{"code":-32602,"message":"\u001b[2J\n"}}`)}},
		{name: "a secret that the agent echoes is removed", says: "bad key [redacted]",
			options: []client.CallOption{client.WithHeader("X-Key", "hunter2")},
			steps:   []step{reply(stream+"\nX-Key: hunter2", `{"error":"bad key hunter2"}`).Under(401)}},
		{name: "so is the token of a header", says: "token [redacted] has",
			options: []client.CallOption{client.WithHeader("Authorization", "Bearer hunter2")},
			steps:   []step{reply(stream, `{"error":"token hunter2 has expired"}`).Under(401)}},
		{name: "and a secret in a body that isn't a stream", says: "bad key [redacted]",
			options: []client.CallOption{client.WithHeader("X-Key", "hunter2")},
			steps:   []step{{Want: stream, Body: []string{"bad key hunter2"}}}},
		{name: "and a key in the endpoint's query", card: strings.Replace(streamingCard, "/a2a", "/a2a?code=hunter2", 1),
			says:  "code=[redacted] not",
			steps: []step{reply(stream, `{"message":"Route POST:/a2a?code=hunter2 not found"}`).Under(404)}},
	})
}

func TestResultsAreAssembledAsAgentsSendThem(t *testing.T) {
	polled := func(task string) []step { return []step{result(send, task)} }
	checkAll(t, []run{
		{name: "chunks append to artifacts that were never started", text: "Good day",
			steps: []step{events(stream, chunk("x1", "Good "), chunk("x2", "day"), completed)}},
		{name: "an empty final snapshot erases nothing", text: "kept",
			steps: []step{events(stream, working, chunk("a1", "kept"), taskEvent("COMPLETED"))}},
		{name: "a full final snapshot doubles nothing", text: "once",
			steps: []step{events(stream, working, chunk("a1", "on"), chunk("a1", "ce"), taskEvent("COMPLETED", "once"))}},
		{name: "the answer comes as progress and then as an artifact", text: "It is 9.",
			steps: []step{events(stream, statusSaying("WORKING", "m2", "It is 9."), chunk("a1", "It is 9."), completed)}},
		{name: "the answer comes as an artifact and then as the final message", text: "It is 9.",
			steps: []step{events(stream, chunk("a1", "It is 9."), statusSaying("COMPLETED", "m2", "It is 9."))}},
		{name: "the answer is only the final message", text: "It is 9.",
			steps: []step{events(stream, working, statusSaying("COMPLETED", "m2", "It is 9."))}},
		{name: "the answer is only the last progress message", text: "It is 9.", steps: []step{events(stream,
			statusSaying("WORKING", "m1", "Looking."), statusSaying("WORKING", "m2", "It is 9."), completed)}},
		{name: "a bare update follows the answer", text: "It is 9.",
			steps: []step{events(stream, statusSaying("WORKING", "m2", "It is 9."), statusEvent("WORKING"), completed)}},
		{name: "the answer is a message between updates", text: "Still on it.", steps: []step{events(stream, working, remark, completed)}},
		{name: "the final read has no trace of the answer", text: "It is 9.",
			steps: []step{events(stream, working), events(subscribe, statusSaying("WORKING", "m2", "It is 9."), completed),
				result(get, taskJSON("COMPLETED"))}},
		{name: "a lone message comes on a stream that stays open", text: "ok",
			steps: []step{events(stream, `{"message":{"parts":[{"text":"ok"}]}}`).And(wiretest.Hold)}},
		{name: "tokens stop on a stream that stays open", err: trust.DeliveryUnknown,
			steps: []step{events(stream, `{"message":{"parts":[{"text":"o"}]}}`, `{"message":{"parts":[{"text":"k"}]}}`).And(wiretest.Hold)}},
		{name: "an internal error ends the stream of a task that is stored as failed", says: `as failed: "boom"`, steps: []step{
			{Want: stream, Header: ofType("text/event-stream"),
				Body: []string{"data: " + working + "\n\n", `data: {"error":{"code":-32603,"message":"boom"}}` + "\n\n"}},
			result(get, taskJSON("FAILED")),
		}},
		{name: "each token is an artifact", text: "Hello, world",
			steps: []step{events(stream, chunk("x1", "Hel"), chunk("x2", "lo,"), chunk("x3", " world"), completed)}},
		{name: "the envelope has a status and an empty error too", card: pollingCard, text: "ok",
			steps: []step{reply(send, `{"id":"1","status":"completed","error":{},"result":`+taskEvent("COMPLETED", "ok")+`}`)}},
		{name: "a reply with a bad part still names its task", card: pollingCard, err: a2a.ErrInvalidAgentResponse, says: `task "t1"`,
			steps: polled(strings.Replace(taskEvent("COMPLETED", "!!"), `"text"`, `"raw"`, 1))},
		{name: "a task ends with a message and no state", text: "bye",
			steps: []step{events(stream, working, `{"message":{"messageId":"m2","role":"ROLE_AGENT","parts":[{"text":"bye"}]}}`)}},
		{name: "the request is echoed first", text: "ok", steps: []step{events(stream,
			`{"message":{"messageId":"m1","role":"ROLE_USER","parts":[{"text":"hi"}]}}`, chunk("a1", "ok"), completed)}},
		{name: "artifacts have no ids", card: pollingCard, text: "one\ntwo", steps: polled(
			`{"id":"t1","status":{"state":"completed"},"artifacts":[{"parts":[{"text":"one"}]},{"parts":[{"text":"two"}]}]}`)},
		{name: "names are snake case and enums are numbers", card: pollingCard, text: "ok",
			steps: polled(
				`{"task":{"id":7,"context_id":"c1","status":{"state":3},"artifacts":[{"artifact_id":"a","parts":[{"text":"ok",` +
					`"media_type":"text/plain"}]}]}}`)},
		{name: "optional fields are odd", card: pollingCard, text: "ok",
			steps: polled(
				`{"error":null,"id":"t1","contextId":null,"metadata":[],"history":[7,{"parts":[{"raw":"!"},4]}],` +
					`"status":{"state":"Completed","timestamp":"yesterday","message":null},` +
					`"artifacts":[null,{"name":4,"extensions":"x","parts":[{"text":"ok","raw":null,"url":"","data":null}]}],"new":{"member":[]}}`)},
		{name: "text holds half a surrogate pair", card: pollingCard, text: "a\uFFFD",
			steps: polled(`{"message":{"parts":[{"text":"a\ud83d"}]}}`)},
		{name: "a file isn't base64", card: pollingCard, err: a2a.ErrInvalidAgentResponse, says: "base64",
			steps: polled(`{"message":{"parts":[{"raw":"!!"}]}}`)},
		{name: "the result is empty", card: pollingCard, err: a2a.ErrInvalidAgentResponse, steps: polled(`{}`)},
		{name: "an event names another task", err: a2a.ErrInvalidAgentResponse, says: `"t2"`,
			steps: []step{events(stream, working, strings.Replace(completed, "t1", "t2", 1))}},
		{name: "a message names another task", err: a2a.ErrInvalidAgentResponse, says: `"t2"`,
			steps: []step{events(stream, working, strings.Replace(remark, "t1", "t2", 1), completed)}},
		{name: "an event names another context", err: a2a.ErrInvalidAgentResponse, says: `"c2"`,
			steps: []step{events(stream, working, strings.Replace(chunk("a", "x"), "c1", "c2", 1))}},
	})
}

func TestEachDialectIsSpokenAndRead(t *testing.T) {
	const old = `{"kind":"task","id":"t1","status":{"state":"completed"},"artifacts":[{"parts":[{"kind":"text","text":"ok"}]}]}`
	rest03, pinned := cardOf("HTTP+JSON", "0.3", false), []client.CallOption{client.WithVersion("1.0")}
	extension := []client.CallOption{client.WithExtensions("https://ext.example/v1")}
	checkAll(t, []run{
		{name: "the card says 1.0 and the endpoint speaks 0.3", card: pollingCard, text: "ok",
			steps: []step{rpcError(send+"\nA2a-Version: 1.0", -32601), result(`"message/send"`+"\nA2a-Version: 0.3\n"+`"kind":"text"`,
				`{"kind":"task","id":"t1","status":{"state":"working"}}`), result(`"tasks/get"`, old)}},
		{name: "the card says 0.3 and the endpoint speaks 1.0", card: cardOf("JSONRPC", "0.3", true), text: "ok",
			steps: []step{rpcError(`"message/stream"`, -32009), events(stream, taskEvent("COMPLETED", "ok"))}},
		{name: "neither version is spoken", card: pollingCard, err: a2a.ErrMethodNotFound,
			steps: []step{rpcError(send, -32601), rpcError(`"message/send"`, -32601)}},
		{name: "a pinned version is the only one tried", card: pollingCard, options: pinned, err: a2a.ErrMethodNotFound,
			steps: []step{rpcError(send, -32601)}},
		{name: "a 1.0 request gets a 0.3 reply", card: pollingCard, text: "ok", steps: []step{result(send, old)}},
		{name: "0.3 REST has its own paths and names", card: rest03, says: "as canceled",
			steps: []step{reply("POST /a2a/v1/message:send\n"+`"role":"ROLE_USER","content":[{"text":"hi"}]`+"\n"+`"acceptedOutputModes":[]`,
				`{"task":{"id":"t1","status":{"state":"TASK_STATE_CANCELLED"}}}`)}},
		{name: "a 1.0 REST card hides 0.3 REST", card: cardOf("HTTP+JSON", "1.0", false), text: "ok",
			steps: []step{{Want: "POST /a2a/message:send", Status: 404},
				reply("POST /a2a/v1/message:send", `{"msg":{"role":"ROLE_AGENT","content":[{"text":"ok"}]}}`)}},
		{name: "the extensions header goes under both names", card: pollingCard, options: extension, text: "ok",
			steps: []step{result("\nA2a-Extensions: https://ext.example/v1\nX-A2a-Extensions: https://ext.example/v1", old)}},
		{name: "a required extension that isn't enabled stops the send", err: a2a.ErrExtensionSupportRequired, says: "https://ext.example/v1",
			card: strings.Replace(pollingCard, `"streaming"`, `"extensions":[{"uri":"https://ext.example/v1","required":true}],"streaming"`, 1)},
		{name: "an interface's tenant is in every JSON-RPC request",
			card: strings.Replace(pollingCard, `"url"`, `"tenant":"acme","url"`, 1), text: "ok",
			steps: []step{result(`"tenant":"acme"`, working), result(get+"\n"+`"tenant":"acme"`, old)}},
		{name: "and in every REST path, where an id stays one segment",
			card: strings.Replace(cardOf("HTTP+JSON", "1.0", false), `"url"`, `"tenant":"acme","url"`, 1), text: "ok",
			steps: []step{
				reply("POST /a2a/acme/message:send\nContent-Type: application/json", strings.Replace(working, "t1", "../x:cancel?", 1)),
				reply("GET /a2a/acme/tasks/..%2Fx%3Acancel%3F ", strings.Replace(old, "t1", "../x:cancel?", 1)),
			}},
		{name: "a URL with an encoded ARN is called as written, with the session's header", text: "ok",
			card:    strings.Replace(streamingCard, "/a2a", "/runtimes/arn%3Aaws%2Fx/invocations/?qualifier=D", 1),
			options: []client.CallOption{client.WithSessionHeader("X-Session", "s1")},
			steps: []step{
				events("POST /runtimes/arn%3Aaws%2Fx/invocations/?qualifier=D \nX-Session: s1", working),
				events(subscribe+"\nX-Session: s1", completed), result(get+"\nX-Session: s1", old),
			}},
	})
}

func TestATaskIsFollowedThroughItsStreamsFaults(t *testing.T) {
	half, whole := events(stream, working, chunk("a1", "First ha")), result(get, taskJSON("COMPLETED", "First half"))
	rest := cardOf("HTTP+JSON", "1.0", true)
	restHalf, restWhole := rawEvents("message:stream", "data: "+working+"\n\n"),
		reply("GET /a2a/tasks/t1 ", taskJSON("COMPLETED", "First half"))
	slow := events(stream, working, statusEvent("WORKING"), chunk("a1", "late"), completed)
	slow.Gap = 170 * time.Second
	heartbeats := rawEvents(stream, "data: "+working+"\n\n", ":\n", ":\n", ":\n", ":\n", ":\n", "data: "+taskEvent("COMPLETED", "late")+"\n\n")
	heartbeats.Gap = 50 * time.Second
	pings := rawEvents(subscribe, ":\n", ":\n", ":\n", "data: "+taskEvent("FAILED")+"\n\n")
	pings.Gap = 11 * time.Second
	runs := []run{
		{name: "it closes cleanly while the task works", text: "First half",
			steps: []step{half, events(subscribe, taskEvent("WORKING", "First ha"), chunk("a1", "lf"), completed), whole}},
		{name: "it is reset", text: "First half", steps: []step{half.And(wiretest.Reset), events(subscribe, completed), whole}},
		{name: "it goes silent", text: "First half", steps: []step{half.And(wiretest.Hold), events(subscribe, completed), whole}},
		{name: "its last event is unfinished", text: "First half",
			steps: []step{rawEvents(stream, "data: "+working+"\n\ndata: "+completed+"\n"), events(subscribe, completed), whole}},
		{name: "the subscription replays what was heard", text: "First half",
			steps: []step{half, events(subscribe, chunk("a1", "First ha"), chunk("a1", "lf"), completed), whole}},
		{name: "the subscription never answers", text: "First half", steps: []step{half, {Want: subscribe, Then: wiretest.Hold}, whole}},
		{name: "the subscription meets a 503", text: "First half", steps: []step{half, {Want: subscribe, Status: 503}, whole}},
		{name: "it closes after a remark", text: "First half",
			steps: []step{events(stream, working, chunk("a1", "First ha"), remark), rpcError(subscribe, -32004), whole}},
		{name: "it breaks, and the agent has kept no artifacts", err: a2a.ErrInvalidAgentResponse, says: "was missed",
			steps: []step{half, rpcError(subscribe, -32004), result(get, taskJSON("COMPLETED"))}},
		{name: "the subscription sends only heartbeats", text: "First half", steps: []step{half, pings, whole}},
		{name: "the state is none of A2A's", card: pollingCard, says: "none of A2A's",
			client: []client.Option{client.WithTimeouts(client.Timeouts{Outage: time.Millisecond})},
			steps:  []step{result(send, taskEvent("DONE")), result(get, taskJSON("DONE")), result(get, taskJSON("DONE"))}},
		{name: "the store lags behind the stream", text: "First half",
			steps: []step{half, rpcError(subscribe, -32004), result(get, taskJSON("WORKING")), whole}},
		{name: "not found is believed only when reads agree", err: a2a.ErrTaskNotFound, says: "use Blocking",
			client: []client.Option{client.WithTimeouts(client.Timeouts{Outage: time.Millisecond})},
			steps:  []step{half, rpcError(subscribe, -32001), rpcError(get, -32001), rpcError(get, -32001)}},
		{name: "it outlives any whole-request timeout", text: "late",
			client: []client.Option{client.WithTimeouts(client.Timeouts{Silence: 3 * time.Minute})}, steps: []step{slow}},
		{name: "heartbeats keep it alive", text: "late", steps: []step{heartbeats}},
		{name: "it stays open after the task has ended", text: "ok",
			steps: []step{events(stream, taskEvent("COMPLETED", "ok")).And(wiretest.Hold)}},
		{name: "it stays open after a question", says: "Which city?",
			steps: []step{events(stream, statusSaying("INPUT_REQUIRED", "m2", "Which city?")).And(wiretest.Hold)}},
		{name: "a REST server subscribes only by GET, which is remembered", card: rest, text: "First half", steps: []step{
			restHalf, {Want: "POST /a2a/tasks/t1:subscribe\n!null", Status: 405}, rawEvents("GET /a2a/tasks/t1:subscribe", "data: "+working+"\n\n"),
			reply("GET /a2a/tasks/t1 ", taskJSON("WORKING")), rawEvents("GET /a2a/tasks/t1:subscribe", "data: "+completed+"\n\n"), restWhole,
		}},
		{name: "a REST server has no subscribe at all", card: rest, text: "First half",
			steps: []step{restHalf, {Want: "POST /a2a/tasks/t1:subscribe", Status: 404}, restWhole}},
		{name: "a server blocks, though asked not to", card: pollingCard, text: "ok",
			steps: []step{{Want: `"returnImmediately":true`, Body: []string{"", wiretest.Envelope(taskEvent("COMPLETED", "ok"))},
				Gap: 5 * time.Minute}}},
	}
	for _, code := range []int{-32004, -32001, -32602, -32603} {
		runs = append(runs, run{name: "subscribing to the finished task is an error", text: "First half",
			steps: []step{half, rpcError(subscribe, code), whole}})
	}
	checkAll(t, runs)
}

func TestReconnectingToAnIdleTaskBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		steps := []step{events(stream, working)}
		for range 8 {
			steps = append(steps, events(subscribe, working), result(get, taskJSON("WORKING")))
		}
		s := script(t, streamingCard, append(steps, rpcError(subscribe, -32004), result(get, taskJSON("COMPLETED", "ok")))...)
		if _, err := s.agent().Run(t.Context(), client.Text("hi")); err != nil {
			t.Fatal(err)
		}
		if gap := s.Arrivals()[16].Sub(s.Arrivals()[15]); gap < time.Second || gap > 2*time.Second {
			t.Errorf("the last gap between requests was %v, want it near the poll interval", gap)
		}
	})
}

func TestNumbersAndFilesKeepTheirValues(t *testing.T) {
	answer := func(t *testing.T, card, parts string, options ...client.CallOption) []*a2a.Part {
		done, err := script(t, card, reply("", `{"message":{"parts":[`+parts+`]}}`)).agent().Run(t.Context(), client.Text("hi"), options...)
		if err != nil {
			t.Fatal(err)
		}
		var got struct {
			Seats int
			ID    uint64
		}
		if done.Parts()[0].Data() != nil {
			if err := done.Decode(&got); err != nil || got.Seats != 4 || got.ID != 9007199254740993 {
				t.Errorf("decoded %+v, %v", got, err)
			}
		}
		return done.Parts()
	}
	rest03 := cardOf("HTTP+JSON", "0.3", false)
	synctest.Test(t, func(t *testing.T) {
		answer(t, pollingCard, `{"data":{"seats":4.0,"id":9007199254740993}}`)
		answer(t, rest03, `{"data":{"data":{"seats":4e0,"id":9007199254740993}}}`)
		twice := client.WithBase64FileBytes()
		for name, c := range map[string]struct{ got, want []byte }{
			"0.3 REST, as JS writes it":     {answer(t, rest03, `{"file":{"fileWithBytes":"YWJj"}}`)[0].Raw(), []byte("abc")},
			"0.3 REST, as Python writes it": {answer(t, rest03, `{"file":{"fileWithBytes":"WVdKag=="}}`, twice)[0].Raw(), []byte("abc")},
			"0.3 JSON-RPC is never twice": {answer(t, cardOf("JSONRPC", "0.3", false),
				`{"kind":"file","file":{"bytes":"WVdKag=="}}`, twice)[0].Raw(), []byte("YWJj")},
			"1.0 is never twice":              {answer(t, pollingCard, `{"raw":"WVdKag=="}`, twice)[0].Raw(), []byte("YWJj")},
			"the URL alphabet has no padding": {answer(t, pollingCard, `{"raw":"-_8"}`)[0].Raw(), []byte{0xfb, 0xff}},
		} {
			if string(c.got) != string(c.want) {
				t.Errorf("%s: got %q, want %q", name, c.got, c.want)
			}
		}
	})
}

func TestAListEndsOrSaysWhyNot(t *testing.T) {
	page := func(token, id, next string) step {
		return result(list+token, `{"tasks":[{"id":"`+id+`"}],"nextPageToken":"`+next+`"}`)
	}
	for name, c := range map[string]struct {
		steps []step
		ids   string
		err   error
	}{
		"an absent token ends it": {[]step{page("", "t1", "p"), result(`"pageToken":"p"`, `{"tasks":[{"id":"t2"}]}`)}, "t1t2", nil},
		"an empty page doesn't":   {[]step{result(list, `{"nextPageToken":"p"}`), page("", "t2", "")}, "t2", nil},
		"tokens alternate": {[]step{page("", "t1", "p"), page("\n"+`"p"`, "t2", "q"), page("\n"+`"q"`, "t1", "p")},
			"t1t2t1", a2a.ErrInvalidAgentResponse},
		"one token repeats": {[]step{page("", "t1", "p"), page("", "t2", "p")}, "t1t2", a2a.ErrInvalidAgentResponse},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var ids a2a.TaskID
				var last error
				for snapshot, err := range script(t, pollingCard, c.steps...).agent().List(t.Context(), a2a.ListTasksRequest{}) {
					ids, last = ids+snapshot.ID(), err
				}
				if string(ids) != c.ids || !errors.Is(last, c.err) {
					t.Errorf("got %q, %v; want %q, %v", ids, last, c.ids, c.err)
				}
			})
		})
	}
}

func TestACardIsFoundAndItsEndpointReached(t *testing.T) {
	at := func(url string) string { return `{"name":"n","protocolVersion":"0.3.0","url":"` + url + `"}` }
	done := result("POST /rpc \nHost: agent.example", taskEvent("COMPLETED", "ok"))
	for name, c := range map[string]struct {
		url     string
		options []client.CallOption
		steps   []step
	}{
		"it advertises a bind address": {steps: []step{reply("", at("http://[::]:7000/rpc")), done}},
		"it advertises localhost":      {steps: []step{reply("", at("http://localhost:7000/rpc")), done}},
		"its endpoint is relative":     {steps: []step{reply("", at("/rpc")), done}},
		"it lives under a path and a query": {url: "/agents/77?v=2", steps: []step{
			{Want: "GET /agents/77/.well-known/agent-card.json?v=2", Status: 405},
			reply("GET /agents/77/.well-known/agent.json?v=2", at("/rpc")), done,
		}},
		"it needs a token, at its own URL": {url: "/agentCard/v1.0",
			options: []client.CallOption{client.WithHeader("Authorization", "Bearer tok")}, steps: []step{
				{Status: 404}, {Status: 401}, reply("GET /agentCard/v1.0 \nAuthorization: Bearer tok", at("/rpc")), done,
			}},
		"the caller already holds it": {options: []client.CallOption{client.WithCard([]byte(at("/rpc")))}, steps: []step{done}},
		"a second interface is on another host": {steps: []step{
			reply("",
				`{"name":"n","url":"http://other.example/rpc","additionalInterfaces":[{"transport":"JSONRPC","url":"http://agent.example/rpc"}]}`),
			done,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				agent := admit(t, script(t, "", c.steps...).client(), scriptedURL+c.url, c.options...)
				if done, err := agent.Run(t.Context(), client.Text("hi")); err != nil || done.Text() != "ok" {
					t.Errorf("got %q, %v", done.Text(), err)
				}
			})
		})
	}
}
