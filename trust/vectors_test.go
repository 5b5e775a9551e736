package trust_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust"
)

var update = flag.Bool("update", false, "write the golden files anew")

func wantGolden(t *testing.T, name string, got []byte) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		write(t, path, got)
	}
	if want := must(os.ReadFile(path)); !bytes.Equal(got, want) {
		t.Fatalf("%s is a stored format, and changed:\n got %s\nwant %s", path, got, want)
	}
}

func write(t testing.TB, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o644); err != nil {
		t.Fatal(err)
	}
}

// vector is a case made by another implementation of the profile.
type vector struct {
	Name        string
	Expect      trust.Code
	Now, SentAt time.Time
	ServedBy    string
	Entry       struct {
		trust.Entry
		Roots    string
		CardKeys json.RawMessage
		Relays   []struct{ URL, MaxAge, Reason string }
	}
	OriginKeys, Card, Result json.RawMessage
	Sent                     []*a2a.Message
}

func vectors(t testing.TB, name string) (cases []vector) {
	for line := range bytes.Lines(must(os.ReadFile("testdata/vectors/" + name + ".jsonl"))) {
		v := vector{ServedBy: cardURL}
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, v)
	}
	if len(cases) == 0 {
		t.Fatal("no cases")
	}
	return cases
}

func (v vector) site(t testing.TB) *site {
	entry := v.Entry.Entry
	entry.Roots = must(trust.ParseRoots([]byte(v.Entry.Roots)))
	if v.Entry.CardKeys != nil {
		entry.CardKeys = must(trust.ParseCardKeys(v.Entry.CardKeys))
	}
	for _, relay := range v.Entry.Relays {
		entry.Relays = append(entry.Relays, trust.Relay{URL: relay.URL, MaxAge: must(time.ParseDuration(relay.MaxAge)), Reason: relay.Reason})
	}
	s := newSite(t, entry)
	s.advance(v.Now.Sub(start))
	s.url = v.ServedBy
	s.serve(v.ServedBy, v.Card)
	s.serve(keysURL, v.OriginKeys)
	return s
}

func (v vector) claim() (gate.Claim, gate.Sent) {
	event := must(wire.Decoder{Strict: true, MaxDepth: 128}.Decode(v.Result)).Event
	claim := gate.Claim{TaskID: event.TaskInfo().TaskID, ContextID: event.TaskInfo().ContextID, Metadata: event.Meta()}
	if task, isTask := event.(*a2a.Task); isTask {
		claim.Message, claim.Artifacts = task.Status.Message, new(digest.Assembly)
		claim.Artifacts.Snapshot(task.Artifacts)
	} else {
		claim.Message, claim.Direct = event.(*a2a.Message), true
	}
	sent := gate.Sent{First: v.SentAt}
	for _, m := range v.Sent {
		sent.Requests = append(sent.Requests, gate.Request{Digest: must(digest.Request(m)), Message: m})
	}
	return claim, sent
}

func (v vector) judge(s *site) (*judged, error) {
	claim, sent := v.claim()
	return judge(context.Background(), s.cards, claim, sent)
}

func TestCardVectorsGiveTheirCodes(t *testing.T) {
	for _, v := range vectors(t, "cards") {
		t.Run(v.Name, func(t *testing.T) {
			_, err := v.site(t).admit()
			wantCode(t, err, v.Expect)
		})
	}
}

func TestGateVectorsGiveTheirCodes(t *testing.T) {
	for _, v := range vectors(t, "gate") {
		t.Run(v.Name, func(t *testing.T) {
			s := v.site(t)
			result, err := v.judge(s)
			wantCode(t, err, v.Expect)
			if err == nil {
				_, err = trust.VerifyReceipt(s.policy(), must(result.Receipt(trust.ReceiptOptions{})), trust.VerifyOptions{Now: s.config.Now})
				wantCode(t, err, ok)
			}
		})
	}
}
