package proxy_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
)

func TestEveryResultIsSealedWhateverEachSideSpeaks(t *testing.T) {
	for name, card := range map[string]string{"1.0": cardV1, "REST": cardREST, "0.3": card03} {
		// The unsigned agent's store spoils empty values, so only streams keep them.
		parts := []*a2a.Part{a2a.NewTextPart("日本語 🙂"), a2a.NewRawPart([]byte{0, 255}), a2a.NewDataPart(map[string]any{"é": []any{0.5}})}
		r := newRig(t, card).start(0)
		for _, protocol := range wiretest.Protocols() {
			for _, op := range []wire.Op{wire.Send, wire.SendStreaming} {
				t.Run(name+"/"+string(protocol)+"/"+op.String(), func(t *testing.T) {
					for _, words := range [][]string{{"echo"}, {"whole"}, {"reply"}, {"ask", "ask again", "done"}} {
						c := wiretest.Dial(t, r.config.URL, r.root, protocol)
						var events []a2a.Event
						for _, word := range words {
							events = c.Do(op, word, parts...)
						}
						result := c.Verified(events)
						if got := result.Parts(); len(got) != 4*len(words) || !cmp.Equal(got[1:4], parts) {
							t.Errorf("%v gave %d parts:\n%s", words, len(got), cmp.Diff(got[1:4], parts))
						}
						if !result.Direct() {
							c.Verified(c.Do(wire.GetTask, ""))
						}
					}
				})
			}
		}
	}
}

func TestEmptyValuesPassAsTheyWereSealed(t *testing.T) {
	c := newRig(t, cardV1).start(0).dial(jsonrpc)
	if diff := cmp.Diff(wiretest.Awkward(), c.Verified(c.Do(wire.SendStreaming, "echo", wiretest.Awkward()...)).Parts()[1:]); diff != "" {
		t.Error(diff)
	}
}

func TestChunksArriveBeforeTheTaskEndsAndASubscriberGetsASeal(t *testing.T) {
	for name, card := range map[string]string{"1.0": cardV1, "0.3": card03} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, card).start(0)
			c := r.dial(jsonrpc)
			early, rest, err := c.Open(t.Context(), c.Request(wire.SendStreaming, "hold", a2a.NewTextPart("later")), 2)
			wiretest.Check(t, err)
			if got := early[1].(*a2a.TaskArtifactUpdateEvent).Artifact.Parts[0].Text(); got != "hold" {
				t.Errorf("the first chunk is %q", got)
			}
			_, resumed, err := c.Open(t.Context(), c.Request(wire.Subscribe, ""), 1)
			wiretest.Check(t, err)
			close(r.release)
			c.Verified(pki.Must(rest()))
			c.Verified(pki.Must(resumed()))
		})
	}
}

const (
	workingTask   = `{"task":{"id":"t","contextId":"c","status":{"state":"TASK_STATE_WORKING"}}}`
	secondChunk   = `{"artifactUpdate":{"taskId":"t","contextId":"c","append":true,"artifact":{"artifactId":"a","parts":[{"text":"2"}]}}}`
	completion    = `{"statusUpdate":{"taskId":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED"}}}`
	completedTask = `{"id":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"artifactId":"a",` +
		`"parts":[{"text":"1"},{"text":"2"}]}]}`
	bareTask = `{"id":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED"}}`
)

func TestNoSealCoversPartOfAResult(t *testing.T) {
	for name, test := range map[string]struct {
		op      wire.Op
		list    a2a.ListTasksRequest
		results map[string][]string
		whole   bool // else it must have no seal
	}{
		"a subscription without a snapshot": {op: wire.Subscribe, whole: true,
			results: map[string][]string{"SubscribeToTask": {secondChunk, completion}, "GetTask": {completedTask}}},
		"the same, with the task unreadable": {op: wire.Subscribe, results: map[string][]string{"SubscribeToTask": {secondChunk, completion}}},
		"a subscription that starts with a message": {op: wire.Subscribe, results: map[string][]string{
			"SubscribeToTask": {`{"message":{"messageId":"m","role":"ROLE_AGENT","parts":[{"text":"halfway"}]}}`},
		}},
		"a listing with artifacts": {op: wire.ListTasks, list: a2a.ListTasksRequest{IncludeArtifacts: true}, whole: true,
			results: map[string][]string{"ListTasks": {`{"tasks":[` + completedTask + `]}`}}},
		"a listing that omits artifacts": {op: wire.ListTasks, list: a2a.ListTasksRequest{IncludeArtifacts: true}, whole: true,
			results: map[string][]string{"ListTasks": {`{"tasks":[` + bareTask + `]}`}, "GetTask": {completedTask}}},
		"a listing without artifacts":     {op: wire.ListTasks, results: map[string][]string{"ListTasks": {`{"tasks":[` + bareTask + `]}`}}},
		"a cancel that finds it complete": {op: wire.CancelTask, whole: true, results: map[string][]string{"CancelTask": {completedTask}}},
		"the upstream's own seal": {op: wire.GetTask, results: map[string][]string{
			"GetTask": {`{"id":"t","contextId":"c","status":{"state":"TASK_STATE_FAILED"},"metadata":{"urn:a2agate:signing:v1:seal":"x"}}`},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, cardV1).start(0)
			test.results["SendMessage"] = []string{workingTask}
			r.answerByMethod(test.results)
			c := r.dial(jsonrpc)
			c.Do(wire.Send, "go")
			request := c.Request(test.op, "")
			request.List = &test.list
			events, err := c.Try(request)
			wiretest.Check(t, err)
			if !test.whole && (sealed(events) || len(events) == 0) {
				t.Errorf("got %d events, sealed %v", len(events), sealed(events))
			}
			if test.whole && len(c.Verified(events).Parts()) != 2 {
				t.Error("the seal covers only part of the result")
			}
		})
	}
}

func TestASenderThatVerifiesIsToldWhyAnAnswerCannotBeSealed(t *testing.T) {
	for want, events := range map[string][]string{
		"9007199254740993 at data.id": {workingTask, strings.Replace(secondChunk, `"text":"2"`, `"data":{"id":9007199254740993}`, 1)},
		"found no content":            {workingTask, strings.Replace(secondChunk, `"text":"2"`, `"video":"v"`, 1)},
	} {
		r := newRig(t, cardV1).start(0)
		r.answerByMethod(map[string][]string{"SendStreamingMessage": events})
		c := r.dial(jsonrpc)
		served, err := c.Try(c.Request(wire.SendStreaming, "go"))
		if !errors.Is(err, a2a.ErrInvalidAgentResponse) || !strings.Contains(err.Error(), want) || sealed(served) {
			t.Errorf("got %v, want a mention of %s", err, want)
		}
	}
}

func TestACompletionOfAnotherTaskOrOfNoneIsNotSealed(t *testing.T) {
	for _, events := range [][]string{
		{workingTask, strings.Replace(completion, `"t"`, `"u"`, 1)},
		{`{"statusUpdate":{"status":{"state":"TASK_STATE_COMPLETED"}}}`},
	} {
		r := newRig(t, cardV1).start(0)
		r.answerByMethod(map[string][]string{"SendStreamingMessage": events})
		if served := r.dial(jsonrpc).Do(wire.SendStreaming, "go"); len(served) != len(events) || sealed(served) {
			t.Errorf("got %d events, sealed %v", len(served), sealed(served))
		}
	}
}

func TestARequestThatNoSealCouldListIsRefusedToASenderThatVerifies(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	r.answer(func(http.ResponseWriter, *http.Request) { t.Error("the request was forwarded") })
	send := pki.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, r.config.URL+"/rest/message:send",
		strings.NewReader(`{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"data":{"account":9007199254740993}}]}}`)))
	send.Header.Set("A2A-Version", "1.0")
	send.Header.Set("A2A-Extensions", profile.ExtensionURI)
	resp, err := r.upstream.Client().Do(send)
	wiretest.Check(t, err)
	defer resp.Body.Close()
	if body := pki.Must(io.ReadAll(resp.Body)); resp.StatusCode != http.StatusBadRequest ||
		!strings.Contains(string(body), "data.account") {
		t.Errorf("got %s: %s", resp.Status, body)
	}
}

func TestAStreamThatBreaksUpstreamBreaksForTheCaller(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	defer close(r.release)
	for _, protocol := range wiretest.Protocols() {
		c := r.dial(protocol)
		_, rest, err := c.Open(t.Context(), c.Request(wire.SendStreaming, "hold"), 2)
		wiretest.Check(t, err)
		r.upstream.CloseClientConnections()
		if _, err := rest(); !retry.Transient(err) {
			t.Errorf("over %s the caller got %v, which it wouldn't resume", protocol, err)
		}
	}
}

func TestCredentialsGoToTheUpstreamAndItsChallengeComesBack(t *testing.T) {
	r := newRig(t, card03).start(0)
	var seen *http.Request
	r.answer(func(w http.ResponseWriter, req *http.Request) {
		seen = req.Clone(context.Background())
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
		http.Error(w, "expired", http.StatusUnauthorized)
	})
	for path, body := range map[string]string{
		"/jsonrpc":             `{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{"id":"t"}}`,
		"/rest/message:stream": `{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"hi"}]}}`,
	} {
		req := pki.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, r.config.URL+path+"?key=k%26&A2A-Version=1.0",
			strings.NewReader(body)))
		req.Header = http.Header{
			"Authorization": {"Bearer tok"}, "X-Api-Key": {"k"}, "Cookie": {"s=1"}, "A2a-Extensions": {"urn:x"},
			"Connection": {"X-Hop"}, "X-Hop": {"1"}, "Proxy-Authorization": {"Basic x"},
		}
		resp, err := r.upstream.Client().Do(req)
		wiretest.Check(t, err)
		resp.Body.Close()
		if resp.StatusCode != http.StatusUnauthorized || resp.Header.Get("WWW-Authenticate") != `Bearer error="invalid_token"` {
			t.Errorf("%s: got %s, %v", path, resp.Status, resp.Header)
		}
		for name, want := range map[string]string{
			"Authorization": "Bearer tok", "X-Api-Key": "k", "Cookie": "s=1", "X-A2A-Extensions": "urn:x", "A2A-Version": "0.3",
			"X-Forwarded-For": "127.0.0.1", "X-Forwarded-Host": r.address, "X-Hop": "", "Proxy-Authorization": "",
		} {
			if got := seen.Header.Get(name); got != want {
				t.Errorf("%s: the upstream got %s: %q, want %q", path, name, got, want)
			}
		}
		if got := seen.URL.String(); got != "/old?key=k%26" {
			t.Errorf("%s: the upstream was asked for %s", path, got)
		}
	}
}
