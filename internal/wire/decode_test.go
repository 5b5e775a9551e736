package wire_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/wire"
)

var (
	strict  = wire.Decoder{Strict: true, MaxDepth: 128}
	lenient = wire.Decoder{MaxDepth: 128}
)

// events are in the 1.0 form, just as AppendEvent writes it.
var events = []string{
	`{"message":{"messageId":"m","contextId":"c","taskId":"t","role":"ROLE_AGENT","parts":[{"text":"é\n"},` +
		`{"raw":"+/8=","filename":"f","mediaType":"a/b"},{"url":"https://files.example/a"},` +
		`{"data":{"a":[1,1e+21,null]},"metadata":{"k":true}}],` +
		`"metadata":{"k":"v"},"extensions":["urn:x"],"referenceTaskIds":["r"]}}`,
	`{"task":{"id":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED",` +
		`"message":{"messageId":"m","role":"ROLE_AGENT","parts":[{"text":""}]},"timestamp":"2027-01-02T10:00:00.5Z"},` +
		`"artifacts":[{"artifactId":"a","name":"n","description":"d","parts":[{"data":"x"}],"metadata":{"k":0.1},"extensions":["urn:x"]}],` +
		`"history":[{"messageId":"h","role":"ROLE_USER","parts":[{"text":"q"}]}],"metadata":{"k":[]}}}`,
	`{"statusUpdate":{"taskId":"t","contextId":"c","metadata":{"k":{}},"status":{"state":"TASK_STATE_INPUT_REQUIRED"}}}`,
	`{"artifactUpdate":{"taskId":"t","contextId":"c","artifact":{"artifactId":"a","parts":[{"raw":""}]},"append":true,"lastChunk":true}}`,
}

func rewritten(d wire.Decoder, text string) (string, error) {
	reply, err := d.Decode([]byte(text))
	if err != nil || reply.Event == nil {
		return "", err
	}
	b, err := wire.AppendEvent(nil, reply.Event)
	return string(b), err
}

func TestAnEventSurvivesReadingAndWriting(t *testing.T) {
	for _, event := range events {
		for _, text := range []string{event, "\uFEFF" + event + "\r\n", `{"result":` + event + `,"error":null,"id":1,"jsonrpc":"2.0"}`} {
			if got, err := rewritten(strict, text); got != event {
				t.Errorf("%s\nbecame %s, %v", text, got, err)
			}
		}
	}
}

const (
	doneTask   = `{"task":{"id":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED"}}}`
	doneUpdate = `{"statusUpdate":{"taskId":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED"}}}`
	greeting   = `{"message":{"messageId":"m","role":"ROLE_AGENT","parts":[{"text":"hi"}]}}`
)

var dialects = []struct{ name, text, want string }{
	{"a bare task", `{"id":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED"}}`, doneTask},
	{"0.3, with the kind last", `{"result":{"id":"t","contextId":"c","status":{"state":"completed"},"kind":"task"},"id":"9"}`, doneTask},
	{"a 0.3 update", `{"kind":"status-update","taskId":"t","contextId":"c","status":{"state":"completed"},"final":true}`, doneUpdate},
	{"proto names and enum numbers", `{"status_update":{"task_id":"t","context_id":"c","status":{"state":3}}}`, doneUpdate},
	{"a bare state", `{"taskId":"t","contextId":"c","status":"COMPLETED"}`, doneUpdate},
	{"a status alone", `{"result":{"state":"working","message":{"kind":"message","messageId":"m","role":"agent","parts":["hi"]}}}`,
		`{"statusUpdate":{"taskId":"","contextId":"","status":{"state":"TASK_STATE_WORKING",` + greeting[1:] + `}}`},
	{"a failure alone", `{"message":{"messageId":"m","role":"agent","parts":["hi"]},"state":"failed"}`,
		`{"statusUpdate":{"taskId":"","contextId":"","status":{"state":"TASK_STATE_FAILED",` + greeting[1:] + `}}`},
	{"a completion alone", `{"state":"completed","message":{"messageId":"m","role":"agent","parts":["hi"]}}`, greeting},
	{"a state beside the ids", `{"taskId":"t","contextId":"c","state":"completed"}`, doneUpdate},
	{"a state beside a wrapper", `{"state":"working",` + doneTask[1:], doneTask},
	{"nulls", `{"message":null,"task":{"id":"t","contextId":"c","artifacts":null,"history":[null],"metadata":null,` +
		`"status":{"state":"completed","message":null,"timestamp":null}}}`, doneTask},
	{"a 0.3 message", `{"kind":"message","messageId":"m","role":"agent","parts":[{"kind":"text","text":"hi"}]}`, greeting},
	{"0.3 in protobuf's JSON", `{"msg":{"messageId":"m","role":"ROLE_AGENT","content":[{"text":"hi"}]}}`, greeting},
	{"unknown members", `{"x":{"task":{}},"message":{"x":[],"messageId":"m","role":2,"parts":[{"x":1,"text":"hi"}]}}`, greeting},
	{"empty contents beside the real one", `{"messageId":"m","role":"agent","parts":[{"raw":"","text":"hi","url":""}]}`, greeting},
	{"a heartbeat", `{"jsonrpc":"2.0","id":1,"result":{}}`, ""},
}

func TestEveryDialectIsReadAsTheSameEvent(t *testing.T) {
	for _, c := range dialects {
		for _, d := range []wire.Decoder{strict, lenient} {
			if got, err := rewritten(d, c.text); got != c.want || err != nil {
				t.Errorf("%s: expected %s, found %s, %v", c.name, c.want, got, err)
			}
		}
	}
}

func TestOnlyAKnownSpellingIsACompletion(t *testing.T) {
	for _, s := range []string{"", "complete", "not completed", "TASK_STATE_COMPLETED_PARTLY", "30", "done"} {
		if got := wire.ParseState(s); got != a2a.TaskStateUnspecified {
			t.Errorf("%q was read as %s", s, got)
		}
	}
}

var invalid = []struct {
	name, text string
	tolerated  bool // by a reader that isn't strict
}{
	{"nothing", ``, false},
	{"a page", `<html>`, false},
	{"a cut", doneTask[:40], false},
	{"more after the end", doneTask + `{}`, false},
	{"two events", `{"task":{"id":"t"},"message":{"messageId":"m"}}`, false},
	{"a number for a part", `{"parts":[1]}`, false},
	{"an object for text", `{"parts":[{"text":{}}]}`, false},
	{"text for an artifact", `{"task":{"id":"t","artifacts":["a"]}}`, false},
	{"an object for the artifacts", `{"task":{"id":"t","artifacts":{"artifactId":"a","parts":[{"text":"x"}]}}}`, false},
	{"bad base64", `{"parts":[{"raw":"!"}]}`, false},
	{"a name twice", `{"parts":[{"text":"a","text":"b"}]}`, true},
	{"a name twice, where nothing is read", `{"x":{"a":1,"a":2},"parts":[]}`, true},
	{"bad UTF-8", "{\"parts\":[{\"text\":\"\xff\"}]}", true},
}

func TestAnInvalidReplyIsAnErrorAndNeverLessContent(t *testing.T) {
	for _, c := range invalid {
		if _, err := strict.Decode([]byte(c.text)); !errors.Is(err, a2a.ErrInvalidAgentResponse) {
			t.Errorf("%s: a strict reader gives %v", c.name, err)
		}
		if _, err := lenient.Decode([]byte(c.text)); (err == nil) != c.tolerated {
			t.Errorf("%s: a lenient reader gives %v", c.name, err)
		}
	}
}

func TestAPartWithTwoContentsIsLeftForTheGateToRefuse(t *testing.T) {
	const text = `{"parts":[{"text":"a","url":"b"}]}`
	if reply, err := strict.Decode([]byte(text)); err != nil || reply.Event.(*a2a.Message).Parts[0].Content != nil {
		t.Errorf("expected a part without content, found %v", err)
	}
	if got, err := rewritten(lenient, text); !strings.Contains(got, `[{"text":"a"},{"url":"b"}]`) {
		t.Errorf("expected a lenient reader to keep both, found %s, %v", got, err)
	}
}

func TestAListingKeepsItsTasksAndItsPlace(t *testing.T) {
	reply, err := strict.Decode([]byte(`{"result":{"tasks":[{"id":"a"},null,{"id":"b"}],"nextPageToken":"n","pageSize":2,"totalSize":"7"}}`))
	if err != nil || len(reply.Tasks) != 2 || reply.Tasks[1].ID != "b" || reply.NextPageToken != "n" ||
		reply.PageSize != 2 || reply.TotalSize != 7 {
		t.Errorf("found %+v, %v", reply, err)
	}
}

func TestASentMessageIsReadBackInEveryDialect(t *testing.T) {
	m := &a2a.Message{ID: "m", Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{
		a2a.NewTextPart("a"), {Content: a2a.Raw{0xfb, 0xff}, Filename: "f", MediaType: "a/b"},
		a2a.NewFileURLPart("https://files.example/a", "a/b"),
		a2a.NewDataPart(map[string]any{"data": 1.0}), a2a.NewDataPart([]any{"not an object"}), a2a.NewDataPart(json.Number("9007199254740993")),
	}}
	want, _ := wire.AppendEvent(nil, m)
	for _, e := range []wire.Encoder{{}, {Dialect: wire.JSONRPC03}, {Dialect: wire.Proto03}, {Dialect: wire.Proto03, Base64Twice: true}} {
		body, err := e.Body(&wire.Request{Op: wire.Send, Message: m})
		if err != nil {
			t.Fatal(err)
		}
		d := wire.Decoder{RawData: true, MaxDepth: 128, Dialect: e.Dialect, Base64Twice: e.Base64Twice}
		if got, err := rewritten(d, string(body)); got != string(want) {
			t.Errorf("%+v: %s\nbecame %s, %v", e, body, got, err)
		}
	}
}
