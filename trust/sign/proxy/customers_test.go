package proxy_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
)

const helloID = "5f0c2d9e-7b1a-4c63-9d58-e2a4b6c81f37"

const hello = `{"message":{"messageId":"` + helloID + `","role":"ROLE_USER","parts":[{"text":"hi"}]}}`

func rpc(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":7,"method":%q,"params":%s}`, method, params)
}

// post makes a call as a customer that verifies nothing, in the version that its method shows.
func (r *rig) post(path, body string) *httptest.ResponseRecorder {
	req, recorder := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
	if req.Header.Set("Content-Type", "application/json"); !regexp.MustCompile(`"method":"\w+/`).MatchString(body[:min(len(body), 99)]) {
		req.Header.Set("A2A-Version", "1.0")
	}
	r.proxy.ServeHTTP(recorder, req)
	return recorder
}

func (r *rig) metrics() string {
	recorder := httptest.NewRecorder()
	r.proxy.Metrics().ServeHTTP(recorder, nil)
	return recorder.Body.String()
}

// replay has the upstream give one answer to everything, and returns where its last request's body is kept.
func (r *rig) replay(contentType, answer string) (request *string) {
	request = new(string)
	r.answer(func(w http.ResponseWriter, req *http.Request) {
		*request = string(pki.Must(io.ReadAll(req.Body)))
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("X-Vendor", "kept")
		fmt.Fprint(w, answer)
	})
	return request
}

func wantAll(t *testing.T, what, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s:\n%.2000s", what, want, got)
		}
	}
}

var sealMember = regexp.MustCompile(`,"metadata":\{"` + profile.SealKey + `":"[^"]*"\}`)

func TestACallAndItsAnswerPassByteForByteButForTheSeal(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	const task = `{ "id":"t", "generation":3, "contextId":"c", "status":{"state":"TASK_STATE_COMPLETED","x":1.50},` +
		`"artifacts":[{"artifactId":"a","parts":[{"text":"\u00e9<","x":[]}]}], "history":[]}`
	request := rpc("SendMessage", strings.Replace(hello, `"hi"`, `"hi", "x":9007199254740993`, 1))
	answer := `{"result":{"task":` + task + `},"id":7,"trace":"z"}`
	seen, got := r.replay("application/a2a+json", answer), r.post("/rpc", request)
	if body := got.Body.String(); *seen != request || body == answer || sealMember.ReplaceAllString(body, "") != answer {
		t.Errorf("the upstream got %s\nand the caller %s", *seen, body)
	}
	if h := got.Header(); h.Get("X-Vendor") != "kept" || h.Get("Content-Type") != "application/a2a+json" {
		t.Errorf("the caller got the headers %v", h)
	}

	answer = "retry: 3000\nid: 1\nevent: news\ndata: {\"result\":" + workingTask + "}\n\ndata: {\"result\":{\"usage\":1}}\n\n" +
		"data: {\"result\":" + completion + "}\n\n"
	r.replay("text/event-stream", strings.ReplaceAll(answer, `"t"`, `"u"`))
	body := r.post("/rpc", strings.Replace(request, "SendMessage", "SendStreamingMessage", 1)).Body.String()
	if !sealMember.MatchString(body) || sealMember.ReplaceAllString(body, "") != strings.ReplaceAll(answer, `"t"`, `"u"`) {
		t.Errorf("the caller got the stream %s", body)
	}
}

func TestUnknownMembersOutliveATranslation(t *testing.T) {
	const params = `{"x1":1,"message":{"messageId":"m","x2":2,"role":"ROLE_USER","parts":[{"text":"hi"},{"data":{"k":1},"x3":3}]},` +
		`"configuration":{"x4":4}}`
	const task = `{"id":"t","y1":1,"contextId":"c","status":{"state":"completed","y2":2},"artifacts":[{"y3":3,"parts":[{"text":"a","y4":4}]}]}`
	for _, test := range []struct{ card, path, body string }{
		{card03, "/old", rpc("SendMessage", params)},
		{card03, "/rest/message:send", params},
		{cardV1, "/rest/message:send", params},
		{cardREST, "/jsonrpc", rpc("SendMessage", params)},
		{cardV1, "/rpc", rpc("message/send", params)},
	} {
		r := newRig(t, test.card).start(0)
		seen := r.replay("application/json", `{"result":{"task":`+task+`}}`)
		wantAll(t, "the answer at "+test.path, r.post(test.path, test.body).Body.String(), `"y1":1`, `"y2":2`, `"y3":3`, `"y4":4`)
		wantAll(t, "the request at "+test.path, *seen, `"x1":1`, `"x2":2`, `"x3":3`, `"x4":4`, `{"k":1}`)
	}
}

func TestAHugeIntegerFailsNothingForACallerThatDoesNotVerify(t *testing.T) {
	const huge = `{"data":{"id":9007199254740993}}`
	for _, card := range []string{cardV1, card03} {
		r := newRig(t, card).start(0)
		r.replay("application/json", `{"result":`+strings.Replace(completedTask, `{"text":"2"}`, huge, 1)+`}`)
		wantAll(t, "the answer", r.post("/jsonrpc", rpc("SendMessage", hello)).Body.String(), "9007199254740993")
		seen := r.replay("application/json", `{"result":`+strings.Replace(completedTask, `"t"`, `"u"`, 1)+`}`)
		answer := r.post("/jsonrpc", rpc("SendMessage", strings.Replace(hello, `{"text":"hi"}`, huge, 1))).Body.String()
		if wantAll(t, "the request", *seen, "9007199254740993"); strings.Contains(answer, profile.SealKey) {
			t.Errorf("a seal lists a request that has no digest: %s", answer)
		}
		wantAll(t, "the metrics", r.metrics(), `reason="unhashable_result"} 1`, `reason="unhashable_request"} 1`)
	}
}

func TestAnOldClientsTurnsAreRecordedAndItsAnswersUnsealed(t *testing.T) {
	for _, card := range []string{cardV1, cardREST, card03} {
		for _, op := range []wire.Op{wire.Send, wire.SendStreaming} {
			r := newRig(t, card).start(0)
			old, current := r.dial(jsonrpc), r.dial(jsonrpc)
			old.Endpoint.Version = "0.3"
			old.Do(op, "ask", a2a.NewRawPart([]byte{1}), a2a.NewDataPart([]any{1.0}))
			events := old.Do(op, "done")
			if wire.StatusOf(events[len(events)-1]).State != a2a.TaskStateCompleted || sealed(events) || sealed(old.Do(wire.GetTask, "")) {
				t.Errorf("%v ended with %+v", op, events[len(events)-1])
			}
			current.Sent = old.Sent
			current.Verified(current.Do(wire.GetTask, ""))
		}
	}
}

func TestAnOldClientGetsItsStreamAsItWasFramed(t *testing.T) {
	r := newRig(t, card03).start(0)
	stream := `{"result":{"state":"working"}}` + "\x1e" + `{"result":` + completedTask + "}\x1e"
	r.replay("text/plain", stream)
	if got := r.post("/old", rpc("message/stream", hello)); got.Body.String() != stream || got.Header().Get("Content-Type") != "text/plain" {
		t.Errorf("got %q, as %v", got.Body, got.Header())
	}
	r.replay("application/json", `{"result":`+completedTask+`}`)
	wantAll(t, "a read in 1.0", r.post("/old", rpc("GetTask", `{"id":"t"}`)).Body.String(), profile.SealKey)
}

func (r *rig) readCard(path string) (written map[string]any, interfaces []string) {
	_, served := r.get(path)
	wiretest.Check(r.t, json.Unmarshal([]byte(served), &written))
	for _, i := range agentcard.Read(written).SupportedInterfaces {
		interfaces = append(interfaces, fmt.Sprint(i.ProtocolVersion, " ", i.ProtocolBinding, " ", strings.TrimPrefix(i.URL, r.config.URL)))
	}
	return written, interfaces
}

func TestTheCardKeepsWhatTheUpstreamsCustomersUse(t *testing.T) {
	var logged bytes.Buffer
	r := newRig(t, "\ufeff"+`{"name":"echo","protocolVersion":"0.3.0","url":"https://public.example/old/","x-tier":"gold",
		"additionalInterfaces":[{"transport":"GRPC","url":"public.example:50051"}],
		"provider":{"organization":"Acme","url":"https://acme.example"},"supportsAuthenticatedExtendedCard":true,
		"capabilities":{"streaming":true,"pushNotifications":true,"stateTransitionHistory":true},
		"securitySchemes":{"key":{"type":"apiKey","in":"header","name":"X-Key"}},"security":[{"key":[]}],
		"skills":[{"id":"sum","name":"Sum","x-price":2}]}`)
	r.config.Logger = slog.New(slog.NewTextHandler(&logged, nil))
	card := r.start(0).dial(jsonrpc).Card().AgentCard()
	if !card.Capabilities.PushNotifications || card.Provider.Org != "Acme" || card.Skills[0].ID != "sum" ||
		card.SecuritySchemes["key"].(a2a.APIKeySecurityScheme).Name != "X-Key" || len(card.SecurityRequirements) != 1 {
		t.Errorf("the card is %+v", card)
	}
	wantAll(t, "the log", logged.String(), "binding=GRPC")
	for _, path := range []string{profile.CardPath, profile.OldCardPath} {
		written, interfaces := r.readCard(path)
		served := string(pki.Must(json.Marshal(written)))
		wantAll(t, path, served, `"url":"`+r.config.URL+`/old/"`, `"protocolVersion":"0.3.0"`, `"x-tier":"gold"`, `"x-price":2`,
			`"stateTransitionHistory":true`, `"security":[{"key":[]}]`, `"in":"header"`, `"type":"apiKey"`,
			`"supportsAuthenticatedExtendedCard":true`)
		if want := []string{"1.0 JSONRPC /old/", "1.0 HTTP+JSON /rest", "0.3 JSONRPC /old/"}; !slices.Equal(interfaces, want) ||
			strings.Contains(served, "public.example") {
			t.Errorf("%s has the interfaces %q, want %q, and none round the proxy", path, interfaces, want)
		}
	}
}

func TestTheCardOfAnAgentWithoutTheOldVersionHasItOnlyOnRequest(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	for path, want := range map[string]any{
		profile.CardPath: nil, profile.CardPath + "?A2A-Version=0.3": r.config.URL + "/rpc", profile.OldCardPath: r.config.URL + "/rpc",
	} {
		if written, interfaces := r.readCard(path); written["url"] != want || interfaces[0] != "1.0 JSONRPC /rpc" {
			t.Errorf("%s has the url %v, and the interfaces %q", path, written["url"], interfaces)
		}
	}
}

func TestACallerThatNamesTheNewVersionGetsACardWithoutTheOldOnesMembers(t *testing.T) {
	r := newRig(t, card03).start(0)
	for path, want := range map[string]any{profile.CardPath: r.config.URL + "/old", profile.CardPath + "?A2A-Version=1.0": nil} {
		if written, _ := r.readCard(path); written["url"] != want {
			t.Errorf("%s has the url %v", path, written["url"])
		}
	}
}

func TestTheAgentIsServedBelowThePathOfThePublicURL(t *testing.T) {
	r := newRig(t, cardV1)
	r.path = "/agents/echo"
	c := r.start(0).dial(jsonrpc)
	if c.Verified(c.Do(wire.Send, "echo")); c.Endpoint.URL != r.config.URL+"/rpc" {
		t.Errorf("the interface is at %s", c.Endpoint.URL)
	}
}

func TestATenantOfTheUpstreamsIsKept(t *testing.T) {
	r := newRig(t, strings.Replace(cardV1, `"url"`, `"tenant":"acme","url"`, 1)).start(0)
	for _, protocol := range wiretest.Protocols() {
		var tenants []string
		r.answer(func(w http.ResponseWriter, req *http.Request) {
			body := pki.Must(io.ReadAll(req.Body))
			tenants = append(tenants, regexp.MustCompile(`"tenant":"\w*"`).FindAllString(string(body), -1)...)
			req.Body = io.NopCloser(bytes.NewReader(body))
			r.agent.ServeHTTP(w, req)
		})
		c := r.dial(protocol)
		c.Verified(c.Do(wire.Send, "echo"))
		if c.Verified(c.Do(wire.GetTask, "")); !slices.Equal(tenants, []string{`"tenant":"acme"`, `"tenant":"acme"`}) {
			t.Errorf("over %s the upstream got %v", protocol, tenants)
		}
	}
}

func TestTheExtendedCardIsSigned(t *testing.T) {
	r := newRig(t, strings.Replace(card03, `"url"`, `"supportsAuthenticatedExtendedCard":true,"url"`, 1)).start(0)
	r.replay("application/json", `{"result":{"name":"echo","url":"https://public.example/old","skills":[{"id":"secret"}],`+
		`"signatures":[{"protected":"x","signature":"y"}]}}`)
	card, err := admit(t, r.config.URL, r.root).ExtendedCard(t.Context())
	wiretest.Check(t, err)
	if card.Skills[0].ID != "secret" {
		t.Errorf("the extended card is %+v", card)
	}
	written, _ := r.readCard("/rest/extendedAgentCard")
	signature := agentcard.Read(written).Signatures[0]
	signed := pki.Must(jose.ParseDetached(signature.Protected+".."+signature.Signature, pki.Must(agentcard.Payloads(written))[0].Bytes,
		[]jose.SignatureAlgorithm{jose.ES256}))
	pki.Must(signed.Verify(r.config.Keys.Card[0].Public()))
	wantAll(t, "the card in 0.3", r.post("/old", rpc("agent/getAuthenticatedExtendedCard", "{}")).Body.String(),
		`"url":"`+r.config.URL+`/old"`, "secret")
}

func TestPushConfigurationsPassInEverySpeech(t *testing.T) {
	for _, card := range []string{cardV1, cardREST, card03} {
		r := newRig(t, card).start(0)
		for name, adapt := range map[string]func() (binding.Binding, *wiretest.Caller){
			"JSON-RPC": func() (binding.Binding, *wiretest.Caller) { return new(binding.JSONRPC), r.dial(jsonrpc) },
			"REST": func() (binding.Binding, *wiretest.Caller) {
				return new(binding.REST), r.dial(a2a.TransportProtocolHTTPJSON)
			},
			"0.3": func() (binding.Binding, *wiretest.Caller) {
				c := r.dial(jsonrpc)
				c.Endpoint.Version = "0.3"
				return new(binding.JSONRPC), c
			},
		} {
			b, c := adapt()
			c.Do(wire.Send, "ask")
			call := func(op wire.Op) []*a2a.PushConfig {
				t.Helper()
				request := c.Request(op, "")
				request.Push = &a2a.PushConfig{ID: "p", URL: "https://hooks.example/a", Token: "tok"}
				if op == wire.GetPushConfig || op == wire.DeletePushConfig {
					request.ConfigID = "p"
				}
				reply, err := b.Call(t.Context(), c.Endpoint, request)
				wiretest.Check(t, err)
				return reply.Configs
			}
			for _, op := range []wire.Op{wire.CreatePushConfig, wire.GetPushConfig, wire.ListPushConfigs} {
				if got := call(op); len(got) != 1 || got[0].ID != "p" || got[0].Token != "tok" || got[0].TaskID != c.Sent.TaskID {
					t.Errorf("%v in %s gave %+v", op, name, got)
				}
			}
			if call(wire.DeletePushConfig); len(call(wire.ListPushConfigs)) != 0 {
				t.Errorf("a configuration outlived its deletion in %s", name)
			}
		}
	}
}

func TestAnErrorInPlaceOfAnOldClientsStreamIsAnEvent(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	got := r.post("/rpc", rpc("tasks/resubscribe", `{"id":"none"}`))
	wantAll(t, "the answer", got.Header().Get("Content-Type")+" "+got.Body.String(), `text/event-stream data: {"jsonrpc"`, `"code":-32001`)
}

func TestAnOldClientsErrorHasNoListAsItsData(t *testing.T) {
	got := newRig(t, cardV1).start(0).post("/rpc", rpc("tasks/get", `{"id":"none"}`)).Body.String()
	if wantAll(t, "the answer", got, `"code":-32001`); strings.Contains(got, `"data":[`) {
		t.Errorf("the answer is %s", got)
	}
}

func TestAFailureThatNamesNoErrorIsNotGivenOneInTranslation(t *testing.T) {
	r := newRig(t, card03).start(0)
	r.answer(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"message":"unknown exception"}`, http.StatusInternalServerError)
	})
	for _, protocol := range wiretest.Protocols() {
		c := r.dial(protocol)
		_, err := c.Try(c.Request(wire.Send, "echo"))
		if got, ok := errors.AsType[*wire.Error](err); !ok || got.Code != 0 || got.HTTPStatus != 500 || got.Message != "unknown exception" {
			t.Errorf("over %s the answer is %v", protocol, err)
		}
	}
}

func TestAnErrorInARESTStreamIsAnErrorEvent(t *testing.T) {
	for card, failure := range map[string]string{
		cardV1:   `{"error":{"code":-32603,"message":"no"}}`,
		cardREST: `{"error":{"code":500,"status":"INTERNAL","message":"no"}}`,
	} {
		r := newRig(t, card).start(0)
		r.replay("text/event-stream", "data: "+workingTask+"\n\ndata: "+failure+"\n\n")
		wantAll(t, "the stream", r.post("/rest/message:stream", hello).Body.String(), "event: error\ndata: {\"error\":{\"code\":500")
	}
}

func TestACustomerGetsEachMessageOfAStreamAsItComes(t *testing.T) {
	const token = "data: {\"result\":{\"message\":{\"messageId\":\"m\",\"role\":\"ROLE_AGENT\",\"parts\":[{\"text\":\"a\"}]}}}\n\n"
	r, heard := newRig(t, cardV1).start(0), make(chan struct{})
	r.answer(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, token)
		w.(http.Flusher).Flush()
		<-heard
		fmt.Fprint(w, token+token)
	})
	c := r.dial(jsonrpc)
	c.Endpoint.Extensions = nil
	_, rest, err := c.Open(t.Context(), c.Request(wire.SendStreaming, "go"), 1)
	close(heard)
	wiretest.Check(t, err)
	if events := pki.Must(rest()); len(events) != 3 || sealed(events) {
		t.Errorf("got %d events, sealed: %v", len(events), sealed(events))
	}
	r.replay("text/event-stream", token)
	wantAll(t, "a lone message", r.post("/rpc", rpc("SendStreamingMessage", hello)).Body.String(), profile.SealKey)
}

func TestOtherPathsPassOnlyWhenTheyAreListed(t *testing.T) {
	for listed, wantPassed := range map[string][]string{
		"":       nil,
		"/files": {"/files/a.pdf", "/files"},
		"/":      {"/files/a.pdf", "/files", "/filesystem", "/admin/tasks"},
	} {
		r := newRig(t, cardV1)
		r.config.Pass = strings.Fields(listed)
		r.start(0).replay("text/plain", "passed")
		var passed []string
		for _, path := range []string{
			"/files/a.pdf", "/files", "/filesystem", "/admin/tasks", "/files/../admin", "/files/%2e%2e/admin", "/files/..%252fadmin", "/RPC", "/rpc",
		} {
			if _, body := r.get(path); body == "passed" {
				passed = append(passed, path)
			}
		}
		if !slices.Equal(passed, wantPassed) {
			t.Errorf("with %q listed, these passed: %q", listed, passed)
		}
	}
}

func TestAnExtensionsMethodReachesTheUpstream(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	seen, request := r.replay("application/json", `{"result":"pong"}`), rpc("acme.Ping", "[1]")
	if got := r.post("/rpc", request).Body.String(); got != `{"result":"pong"}` || *seen != request {
		t.Errorf("the upstream got %s, and the caller %s", *seen, got)
	}
}

func TestAnOldUpstreamIsServedByTheRulesOfTheNewVersion(t *testing.T) {
	const working, done = `{"kind":"task","id":"t","contextId":"c","status":{"state":"working"}}`, completedTask
	r := newRig(t, card03).start(0)
	r.answerByMethod(map[string][]string{"message/send": {working}, "tasks/get": {done}})
	c := r.dial(jsonrpc)
	c.Verified(c.Do(wire.Send, "a send waits"))
	if _, err := c.Try(c.Request(wire.Subscribe, "")); !errors.Is(err, a2a.ErrUnsupportedOperation) {
		t.Errorf("a subscription to a finished task gave %v", err)
	}

	r = newRig(t, card03).start(0)
	r.answerByMethod(map[string][]string{"message/stream": {secondChunk, completion}})
	c = r.dial(jsonrpc)
	events := c.Do(wire.SendStreaming, "a stream opens with its task")
	if c.Verified(events); wire.Wrapper(events[0]) != "task" {
		t.Errorf("the stream opens with a %T", events[0])
	}
}

func TestDoubledBase64IsUndoneWhenAskedFor(t *testing.T) {
	twice := base64.StdEncoding.EncodeToString([]byte(base64.StdEncoding.EncodeToString([]byte("%PDF"))))
	r := newRig(t, strings.Replace(cardREST, `"1.0"`, `"0.3"`, 1))
	r.config.Base64FileBytes = true
	task := strings.Replace(completedTask, `"text":"2"`, `"file":{"fileWithBytes":"`+twice+`"}`, 1)
	seen := r.start(0).replay("application/json", `{"task":`+task+`}`)
	c := r.dial(jsonrpc)
	if got := c.Verified(c.Do(wire.Send, "go", a2a.NewRawPart([]byte("%PDF")))).Parts()[1].Raw(); string(got) != "%PDF" {
		t.Errorf("the file is %q", got)
	}
	wantAll(t, "the request", *seen, twice)
}

func TestASendersHistoryLengthIsKept(t *testing.T) {
	for _, card := range []string{cardV1, card03} {
		for _, length := range []int{0, 1, 99} {
			c := newRig(t, card).start(0).dial(jsonrpc)
			c.Do(wire.Send, "ask")
			reply := c.Request(wire.Send, "done")
			reply.HistoryLength = &length
			events := pki.Must(c.Try(reply))
			c.Verified(events)
			got, whole := events[0].(*a2a.Task).History, c.Do(wire.GetTask, "")[0].(*a2a.Task).History
			if len(got) != min(length, len(whole)) || length > 0 && got[len(got)-1].ID != whole[len(whole)-1].ID {
				t.Errorf("a length of %d gave %d of %d messages", length, len(got), len(whole))
			}
		}
	}
}

func TestTheMetricsCountWhatAnOperatorWatches(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	c := r.dial(jsonrpc)
	send := c.Request(wire.Send, "ask")
	send.Message.SetMeta(profile.KeyMember, r.offer().NewKey())
	pki.Must(c.Try(send))
	pki.Must(c.Try(send))
	c.Do(wire.Send, "done")
	wiretest.Check(t, r.stop())
	wantAll(t, "the metrics", r.metrics(), `a2agate_proxy_requests_total{operation="SendMessage",version="1.0",code="200"} 3`,
		`seals_total{kind="question"} 2`, `seals_total{kind="result"} 1`, "repeats_total 1", "bytes_in_flight 0",
		"certificate_days_left 36", "store_healthy 0")
	if r.start(0); !strings.Contains(r.metrics(), "store_healthy 1") {
		t.Error("an open store isn't healthy")
	}
}
