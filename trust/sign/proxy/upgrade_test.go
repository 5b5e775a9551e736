package proxy_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.etcd.io/bbolt"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign"
)

// goldenRequest is the one request of task t, in store.v1.golden.
const goldenRequest = "UK7_TlzKEYHy2rl1V-YLvzYk1tiWGui8gTIg3PjsP9w"

// firstFormat gives the rig the store in store.v1.golden, with as many more tasks as it is told.
func (r *rig) firstFormat(more int) *rig {
	rows := strings.Split(strings.TrimSpace(string(pki.Must(os.ReadFile("testdata/store.v1.golden")))), "\n")
	for i := range more {
		rows = append(rows, fmt.Sprintf(`tasks.v1 %x={"requests":["r"],"updated":1800000000}`, sha256.Sum256(fmt.Append(nil, i))))
	}
	db := pki.Must(bbolt.Open(r.config.Store, 0o600, nil))
	defer db.Close()
	wiretest.Check(r.t, db.Update(func(tx *bbolt.Tx) (err error) {
		for _, row := range rows {
			bucket, rest, _ := strings.Cut(row, " ")
			key, value, _ := strings.Cut(rest, "=")
			err = errors.Join(err, pki.Must(tx.CreateBucketIfNotExists([]byte(bucket))).Put(pki.Must(hex.DecodeString(key)), []byte(value)))
		}
		return err
	}))
	r.config.Retention = time.Until(time.Unix(1800000000, 0)).Abs() + time.Hour
	return r
}

func (r *rig) offer() profile.Once {
	_, served := r.get(profile.CardPath)
	var card a2a.AgentCard
	wiretest.Check(r.t, json.Unmarshal([]byte(served), &card))
	return profile.OnceOf(card.Capabilities.Extensions)
}

func wantListed(t *testing.T, event a2a.Event, member string, requests ...string) {
	t.Helper()
	var seal profile.Seal
	if compact, ok := event.Meta()[member].(string); ok {
		wiretest.Check(t, json.Unmarshal(pki.Must(base64.RawURLEncoding.DecodeString(strings.Split(compact, ".")[1])), &seal))
	}
	if !slices.Equal(seal.Requests, requests) {
		t.Errorf("%s lists %v, want %v", member, seal.Requests, requests)
	}
}

func TestAStoreInTheFirstFormatOpensWhole(t *testing.T) {
	const more = 5001 // past one commit
	r := newRig(t, cardV1).firstFormat(more).start(0)
	r.answerByMethod(map[string][]string{"GetTask": {completedTask}})
	c := r.dial(jsonrpc)
	c.Sent.TaskID = "t"
	wantListed(t, c.Do(wire.GetTask, "")[0], profile.SealKey, goldenRequest)
	wiretest.Check(t, r.stop())
	if got := dump(t, r.config.Store); strings.Count(got, "records.v2") != more+1 || strings.Contains(got, ".v1 ") {
		t.Errorf("the store has %d records", strings.Count(got, "records.v2"))
	}
}

func TestAQuestionFromBeforeTheUpgradeIsSealedForItsOwnRequests(t *testing.T) {
	asking := func(id string) string {
		return `{"id":"t","contextId":"c","status":{"state":"TASK_STATE_INPUT_REQUIRED","message":{"messageId":"` + id +
			`","role":"ROLE_AGENT","parts":[{"text":"?"}]}}}`
	}
	for _, readFirst := range []bool{true, false} {
		r := newRig(t, cardV1).firstFormat(0).start(0)
		r.answerByMethod(map[string][]string{
			"GetTask":              {asking("q1")},
			"SendStreamingMessage": {`{"task":` + asking("q1") + `}`, `{"task":` + asking("q2") + `}`},
		})
		c := r.dial(jsonrpc)
		if c.Sent.TaskID = "t"; readFirst {
			wantListed(t, c.Do(wire.GetTask, "")[0], profile.QuestionKey, goldenRequest)
		}
		events := c.Do(wire.SendStreaming, "yes")
		wantListed(t, events[0], profile.QuestionKey, goldenRequest)
		wantListed(t, events[1], profile.QuestionKey, goldenRequest, pki.Must(sign.RequestDigest(c.Sent.Messages[0])))
	}
}

func TestAKeyOutlivesARestart(t *testing.T) {
	for _, card := range []string{cardV1, cardREST, card03} {
		for _, word := range []string{"echo", "reply"} {
			r := newRig(t, card).start(0)
			c := r.dial(jsonrpc)
			send := c.Request(wire.Send, word)
			send.Message.SetMeta(profile.KeyMember, r.offer().NewKey())
			first := pki.Must(c.Try(send))[0].TaskInfo()
			r.restart(c)
			c.Sent, send.Op = wiretest.Sent{}, wire.SendStreaming
			if again := pki.Must(c.Try(send)); c.Verified(again) == nil || again[0].TaskInfo() != first {
				t.Errorf("the repeat of %q is of %v, want %v", word, again[0].TaskInfo(), first)
			}
		}
	}
}
