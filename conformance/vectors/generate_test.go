package vectors_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/internal/catalogue"
	"github.com/a2agate/a2agate/conformance/internal/policydoc"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

var update = flag.Bool("update", false, "write the vectors again from the catalogue")

// vector is a line of cards.jsonl, gate.jsonl or questions.jsonl.
type vector struct {
	Name   string         `json:"name"`
	Expect string         `json:"expect"`
	Now    time.Time      `json:"now"`
	Entry  map[string]any `json:"entry"`

	ServedBy    string                     `json:"servedBy"`
	Redirect    string                     `json:"redirect,omitempty"`
	Card        json.RawMessage            `json:"card,omitempty"`
	CardBytes   []byte                     `json:"cardBytes,omitempty"`
	Documents   map[string]json.RawMessage `json:"documents,omitempty"`
	EarlierAt   time.Time                  `json:"earlierAt,omitzero"`
	EarlierCard json.RawMessage            `json:"earlierCard,omitempty"`
	NextCard    json.RawMessage            `json:"nextCard,omitempty"`

	SentAt         time.Time         `json:"sentAt,omitzero"`
	Sent           []*a2a.Message    `json:"sent,omitempty"`
	Result         json.RawMessage   `json:"result,omitempty"`
	Events         []json.RawMessage `json:"events,omitempty"`
	ExpectIfJoined string            `json:"expectIfJoined,omitempty"`

	Questions []*a2a.Task `json:"questions,omitempty"`
	Repeats   bool        `json:"repeats,omitempty"`
	Verified  bool        `json:"verified,omitempty"`
}

// digestVector is a line of digests.jsonl.
type digestVector struct {
	Name     string        `json:"name"`
	Artifact *a2a.Artifact `json:"artifact,omitempty"`
	Message  *a2a.Message  `json:"message,omitempty"`
	Request  *a2a.Message  `json:"request,omitempty"`
	Digest   string        `json:"digest"`
}

func TestTheFilesHoldEveryCaseOfTheCatalogue(t *testing.T) {
	for file, want := range generate(t) {
		if *update {
			if err := os.WriteFile(file, want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		// Keys and signatures may differ from one Go release to the next.
		type summary struct{ Name, Expect, ExpectIfJoined, Digest string }
		if !slices.Equal(parse[summary](t, want), read[summary](t, file)) {
			t.Errorf("%s is out of date: run go test ./conformance/vectors -update", file)
		}
	}
}

func generate(t *testing.T) map[string][]byte {
	site := catalogue.Site{
		Agent: catalogue.Host{Origin: "https://research.vendor-b.example", GRPC: "research.vendor-b.example:8443"},
		Relay: catalogue.Host{Origin: "https://relay.org-b.example", GRPC: "relay.org-b.example:8443"},
		Other: catalogue.Host{Origin: "https://other.example", GRPC: "other.example:8443"},
	}
	cryptotest.SetGlobalRandom(t, 1)
	keys := catalogue.NewKeys()

	files, hashed := map[string][]byte{}, map[string]bool{}
	for _, c := range catalogue.All() {
		// Limits are a client's own, and A2A's rules are not the profile's.
		if c.Code == trust.LimitExceeded || strings.HasPrefix(c.Clause, "A2A") {
			continue
		}
		cryptotest.SetGlobalRandom(t, 2) // so that a new case changes no other line
		script := c.Script(site, keys)
		v := cardVector(c, script)
		if c.OfCard {
			files["cards.jsonl"] = append(files["cards.jsonl"], line(v)...)
			continue
		}
		addResult(&v, script)
		file := "gate.jsonl"
		if strings.HasPrefix(c.Clause, "question") {
			file, v.Questions, v.Repeats, v.Verified = "questions.jsonl", script.Questions, script.Repeats, script.Verified
		}
		files[file] = append(files[file], line(v)...)
		for _, d := range digestVectors(c, script) {
			if !hashed[d.Digest] {
				hashed[d.Digest] = true
				files["digests.jsonl"] = append(files["digests.jsonl"], line(d)...)
			}
		}
	}
	return files
}

func cardVector(c catalogue.Case, script *catalogue.Script) vector {
	v := vector{
		Name: c.ID(), Expect: expectation(c.Code), Now: catalogue.Now(), ServedBy: script.CardURL,
		Redirect: script.Documents[script.CardURL].Location, Documents: map[string]json.RawMessage{},
	}
	v.Entry = pki.Must(policydoc.Entry(script.Entry, func(key, _ string, content []byte) (any, error) {
		if key == "cardKeys" {
			return json.RawMessage(content), nil
		}
		return string(content), nil
	}))
	for url, document := range script.Documents {
		body := []byte(document.Body)
		switch {
		case document.Location != "":
		case url != cmp.Or(v.Redirect, v.ServedBy):
			v.Documents[url] = body
		case canonical(body):
			v.Card = body
		default:
			v.CardBytes = body
		}
	}
	if script.SeenBefore {
		v.EarlierAt = v.Now.Add(-catalogue.Earlier)
		v.EarlierCard = []byte(script.Honest[script.Entry.URL+profile.CardPath].Body)
	}
	if script.Rotated {
		v.Card, v.NextCard = []byte(script.Honest[script.CardURL].Body), v.Card
	}
	return v
}

// canonical reports whether a card can stand in the line as JSON, with nothing lost.
func canonical(card []byte) bool {
	value, err := jsonval.Parse(card, 128)
	return err == nil && bytes.Equal(card, pki.Must(jsonval.Canonical(value)))
}

func addResult(v *vector, script *catalogue.Script) {
	v.SentAt, v.Sent = v.Now, script.Sent
	if script.IfJoined != nil {
		v.ExpectIfJoined = expectation(*script.IfJoined)
	}
	if !script.StreamOnly {
		v.Result = script.Rewrite(pki.Must(json.Marshal(a2a.StreamResponse{Event: script.Result})))
		return
	}
	for _, event := range script.Events {
		v.Events = append(v.Events, pki.Must(json.Marshal(a2a.StreamResponse{Event: event})))
	}
}

func digestVectors(c catalogue.Case, script *catalogue.Script) []digestVector {
	var vectors []digestVector
	for _, request := range script.Sent {
		vectors = append(vectors, digestVector{Name: c.ID(), Request: request, Digest: pki.Must(digest.Request(request))})
	}
	message, _ := script.Result.(*a2a.Message)
	if task, ok := script.Result.(*a2a.Task); ok {
		message = task.Status.Message
		for _, artifact := range task.Artifacts {
			vectors = append(vectors, digestVector{Name: c.ID(), Artifact: artifact, Digest: pki.Must(digest.Artifact(artifact))})
		}
	}
	if message != nil {
		vectors = append(vectors, digestVector{Name: c.ID(), Message: message, Digest: pki.Must(digest.Message(message))})
	}
	return vectors
}

func expectation(code trust.Code) string { return cmp.Or(string(code), "OK") }

func line(v any) []byte { return append(pki.Must(json.Marshal(v)), '\n') }

func read[T any](t *testing.T, file string) []T {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return parse[T](t, content)
}

func parse[T any](t *testing.T, content []byte) []T {
	t.Helper()
	var all []T
	for line := range bytes.Lines(content) {
		var v T
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatalf("%v in %.80s", err, line)
		}
		all = append(all, v)
	}
	return all
}
