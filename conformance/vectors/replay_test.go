package vectors_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// The files are replayed from their own text, so they are known to say all that a verdict needs.
func TestEveryVectorGivesItsVerdict(t *testing.T) {
	for _, v := range slices.Concat(read[vector](t, "cards.jsonl"), read[vector](t, "gate.jsonl"), read[vector](t, "questions.jsonl")) {
		t.Run(v.Name, func(t *testing.T) {
			policy := loadPolicy(t, v.Entry)
			expect(t, v.Expect, replay(t, v, policy, false))
			if bytes.HasPrefix(v.Result, []byte(`{"task"`)) {
				expect(t, cmp.Or(v.ExpectIfJoined, v.Expect), replay(t, v, policy, true))
			}
		})
	}
}

func expect(t *testing.T, want string, err error) {
	t.Helper()
	refusal, _ := errors.AsType[*trust.Error](err)
	if (err == nil) != (want == "OK") || err != nil && (refusal == nil || string(refusal.Code) != want) {
		t.Errorf("want %s, got %v", want, err)
	}
}

func loadPolicy(t *testing.T, entry map[string]any) *trust.Policy {
	dir := t.TempDir()
	for _, key := range []string{"roots", "cardKeys", "crls"} {
		if entry[key] == nil {
			continue
		}
		content, isPEM := entry[key].(string)
		if !isPEM {
			content = string(line(entry[key]))
		}
		if err := os.WriteFile(filepath.Join(dir, key), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		entry[key] = key
	}
	policy, err := trust.ParsePolicy(line(map[string]any{"agents": []any{entry}}), dir)
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func replay(t *testing.T, v vector, policy *trust.Policy, joined bool) error {
	w := &world{vector: v, now: cmp.Or(v.EarlierAt, v.Now)}
	c := pki.Must(client.New(policy, client.WithTransport(w), client.WithLogger(slog.New(slog.DiscardHandler)),
		client.WithClock(func() time.Time { return w.now })))
	defer c.Close()
	if v.EarlierCard != nil {
		if _, err := c.Agent(t.Context(), v.Entry["url"].(string)); err != nil {
			t.Fatalf("the earlier card: %v", err)
		}
		w.now = v.Now
	}
	var options []client.CallOption
	// No task is begun under a CRL that can't be used, so the CRLs come as the first message leaves.
	if entry := policy.Entries()[0]; len(entry.CRLs) > 0 && !joined {
		entry.CRLs = nil
		c.SetPolicy(pki.Must(trust.NewPolicy(entry)))
		options = append(options, client.OnCheckpoint(func(context.Context, client.Checkpoint) error { c.SetPolicy(policy); return nil }))
	}
	agent, err := c.Agent(t.Context(), v.ServedBy, options...)
	if err != nil || v.Sent == nil {
		return err
	}
	if joined {
		snapshot, err := agent.Get(t.Context(), "t-1")
		if err = cmp.Or(err, snapshot.Err()); err == nil && snapshot.QuestionVerified() != v.Verified {
			t.Errorf("to a client that joined, the question's being verified is %t", !v.Verified)
		}
		return err
	}
	_, err = agent.Run(t.Context(), v.Sent[0])
	for _, reply := range v.Sent[1:] {
		if asked, ok := errors.AsType[*client.InputRequired](err); ok {
			if err = asked.Task.Reply(t.Context(), reply); err == nil {
				_, err = asked.Task.Wait(t.Context())
			}
		}
	}
	if asked, ok := errors.AsType[*client.TaskError](err); ok && asked.Task.Snapshot().State().Interrupted() && w.sends == len(v.Sent) {
		shown := asked.Task.Snapshot()
		said := shown.Unverified().Message
		if shown.QuestionVerified() == v.Verified && (said == nil || bytes.Contains(v.Result, []byte(said.ID))) {
			return nil
		}
	}
	return err
}

// world answers every request from a vector, with no socket: the vectors' hosts don't exist.
type world struct {
	vector
	now            time.Time
	sends, fetches int
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	answer.Header().Set("Content-Type", "application/json")
	switch url := r.URL.String(); {
	case r.Method == http.MethodPost:
		w.call(answer, r)
	case w.now.Before(w.Now) && w.Documents[url] == nil:
		answer.Body.Write(w.EarlierCard)
	case url == w.ServedBy && w.Redirect != "":
		http.Redirect(answer, r, w.Redirect, http.StatusFound)
	case url == cmp.Or(w.Redirect, w.ServedBy):
		if w.fetches++; w.fetches > 1 && w.NextCard != nil {
			w.Card = w.NextCard
		}
		answer.Body.Write(w.Card)
		answer.Body.Write(w.CardBytes)
	case w.Documents[url] != nil:
		answer.Body.Write(w.Documents[url])
	default:
		answer.WriteHeader(http.StatusNotFound)
	}
	response := answer.Result()
	response.Request = r
	return response, nil
}

func (w *world) call(answer *httptest.ResponseRecorder, r *http.Request) {
	var call struct {
		ID     json.RawMessage
		Method string
	}
	defer r.Body.Close()
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		answer.WriteHeader(http.StatusBadRequest)
		return
	}
	const envelope = `{"jsonrpc":"2.0","id":%s,"result":%s}`
	if call.Method == "GetTask" {
		fmt.Fprintf(answer, envelope, call.ID, w.Result[len(`{"task":`):len(w.Result)-1])
		return
	}
	snapshot := func(state a2a.TaskState) json.RawMessage {
		return fmt.Appendf(nil,
			`{"task":{"id":"t-1","contextId":"c-1","status":{"state":%q,"message":{"messageId":"q-%d","role":"ROLE_AGENT",`+
				`"parts":[{"text":"?"}]}}}}`, state, w.sends)
	}
	events := []json.RawMessage{w.Result}
	question := func(turn int) json.RawMessage {
		return pki.Must(json.Marshal(a2a.StreamResponse{Event: w.Questions[turn]}))
	}
	if w.sends++; w.sends <= len(w.Questions) {
		events[0] = question(w.sends - 1)
	} else if w.sends < len(w.Sent) {
		events[0] = snapshot(a2a.TaskStateInputRequired)
	} else if w.Repeats {
		events = []json.RawMessage{question(0), w.Result}
	} else if w.Events != nil {
		events = append([]json.RawMessage{snapshot(a2a.TaskStateWorking)}, w.Events...)
	}
	answer.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		fmt.Fprintf(answer, "data: "+envelope+"\n\n", call.ID, event)
	}
}
