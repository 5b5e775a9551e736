package digest_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/wire"
)

// The vectors come from an implementation in another language.
func TestDigestsMatchTheVectors(t *testing.T) {
	file, err := os.ReadFile("testdata/digests.jsonl")
	if err != nil || len(file) == 0 {
		t.Fatal("no vectors: ", err)
	}
	for line := range bytes.Lines(file) {
		var v struct {
			Name, Digest               string
			Artifact, Message, Request json.RawMessage
		}
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		t.Run(v.Name, func(t *testing.T) {
			decode := func(head string, content []byte, tail string) a2a.Event {
				reply, err := wire.Decoder{Strict: true, RawData: true, MaxDepth: 128}.Decode([]byte(head + string(content) + tail))
				if err != nil {
					t.Fatal(err)
				}
				return reply.Event
			}
			var got string
			switch {
			case v.Artifact != nil:
				got, err = digest.Artifact(decode(`{"artifactUpdate":{"artifact":`, v.Artifact, "}}").(*a2a.TaskArtifactUpdateEvent).Artifact)
			case v.Message != nil:
				got, err = digest.Message(decode(`{"message":`, v.Message, "}").(*a2a.Message))
			default:
				got, err = digest.Request(decode(`{"message":`, v.Request, "}").(*a2a.Message))
			}
			if got != v.Digest || err != nil {
				t.Errorf("expected %s, found %s, %v", v.Digest, got, err)
			}
		})
	}
}

// Content is hashed in blocks, whose edges no vector reaches.
func TestLongContentIsHashedAsTheProfileSays(t *testing.T) {
	frames := func(b []byte, items ...string) []byte {
		for _, item := range items {
			b = append(binary.BigEndian.AppendUint64(b, uint64(len(item))), item...)
		}
		return b
	}
	for _, size := range []int{16<<10 - 42, 16<<10 - 1, 16 << 10, 16<<10 + 1, 32 << 10, 100_001} {
		text := strings.Repeat("abcdefg", size)[:size]
		var parts []byte
		for _, part := range [][2]string{{"t", text}, {"r", text}, {"d", `"` + text + `"`}, {"u", text}, {"t", text}} {
			parts = frames(append(parts, part[0]...), part[1], "", "", "")
		}
		sum := sha256.Sum256(parts)
		want := digest.Bytes(append(frames(nil, "a2agate.v1.artifact", "a", "", "", "", ""), sum[:]...))
		got, err := digest.Artifact(&a2a.Artifact{ID: "a", Parts: a2a.ContentParts{
			a2a.NewTextPart(text), a2a.NewRawPart([]byte(text)), a2a.NewDataPart(text), a2a.NewFileURLPart(a2a.URL(text), ""), a2a.NewTextPart(text),
		}})
		if got != want || err != nil {
			t.Errorf("%d bytes: expected %s, found %s, %v", size, want, got, err)
		}
	}
}

func TestEverySignedFieldChangesTheDigest(t *testing.T) {
	seen := map[string]string{}
	for name, change := range map[string]func(*a2a.Artifact){
		"nothing":        func(*a2a.Artifact) {},
		"id":             func(a *a2a.Artifact) { a.ID = "xy" },
		"name":           func(a *a2a.Artifact) { a.Name = "xy" },
		"description":    func(a *a2a.Artifact) { a.Description = "xy" },
		"both, by half":  func(a *a2a.Artifact) { a.Name, a.Description = "x", "y" },
		"an extension":   func(a *a2a.Artifact) { a.Extensions = []string{"xy"} },
		"two extensions": func(a *a2a.Artifact) { a.Extensions = []string{"x", "y"} },
		"metadata":       func(a *a2a.Artifact) { a.Metadata = map[string]any{"x": nil} },
		"nested reserved metadata": func(a *a2a.Artifact) {
			a.Metadata = map[string]any{"x": map[string]any{digest.Reserved + "y": nil}}
		},
		"empty nested metadata": func(a *a2a.Artifact) { a.Metadata = map[string]any{"x": map[string]any{}} },
		"media type":            func(a *a2a.Artifact) { a.Parts[0].MediaType = "xy" },
		"file name":             func(a *a2a.Artifact) { a.Parts[0].Filename = "xy" },
		"part metadata":         func(a *a2a.Artifact) { a.Parts[0].Metadata = map[string]any{"x": nil} },
		"as bytes":              func(a *a2a.Artifact) { a.Parts[0].Content = a2a.Raw("1") },
		"as a URL":              func(a *a2a.Artifact) { a.Parts[0].Content = a2a.URL("1") },
		"as data":               func(a *a2a.Artifact) { a.Parts[0].Content = a2a.Data{Value: 1.0} },
		"an empty part":         func(a *a2a.Artifact) { a.Parts = append(a.Parts, a2a.NewTextPart("")) },
	} {
		a := &a2a.Artifact{Parts: a2a.ContentParts{a2a.NewTextPart("1")}}
		change(a)
		sum, err := digest.Artifact(a)
		if other, collides := seen[sum]; collides || err != nil {
			t.Errorf("%q has the digest of %q, or fails: %v", name, other, err)
		}
		seen[sum] = name
	}
}

func TestHashingReadsNumbersAsDoublesAndLeavesThemAlone(t *testing.T) {
	holding := func(n any) *a2a.Artifact {
		return &a2a.Artifact{Metadata: map[string]any{"n": n}, Parts: a2a.ContentParts{
			a2a.NewDataPart(n), {Content: a2a.Data{Value: []any{map[string]any{"n": n}}}, Metadata: map[string]any{"n": n}},
		}}
	}
	big := json.Number("9007199254740993")
	received, want := holding(big), holding(9007199254740992.0)
	received.Metadata[digest.Reserved+"x"], received.Parts[1].Metadata[digest.Reserved+"x"] = 1.0, 1.0
	var s digest.Assembly
	s.Add(received, false)
	got, err := s.Digests()
	if sum, _ := digest.Artifact(want); err != nil || got[0] != sum || !reflect.DeepEqual(s.Artifacts()[0], holding(big)) {
		t.Errorf("expected the digits and no reserved member, found %+v, %v", s.Artifacts()[0], err)
	}
}

func TestContentThatCannotBeSignedHasNoDigest(t *testing.T) {
	for name, part := range map[string]*a2a.Part{
		"no part":                  nil,
		"no content":               {},
		"a number past any double": a2a.NewDataPart(json.Number("1e999")),
		"the same in metadata":     {Content: a2a.Text(""), Metadata: map[string]any{"n": json.Number("-1e999")}},
		"a Go value":               a2a.NewDataPart(struct{}{}),
	} {
		var s digest.Assembly
		s.Add(&a2a.Artifact{ID: "a", Parts: a2a.ContentParts{part}}, false)
		s.Release()
		s.Add(&a2a.Artifact{ID: "a", Parts: a2a.ContentParts{a2a.NewTextPart("fine")}}, true)
		if sums, err := s.Digests(); err == nil {
			t.Errorf("%s: expected an error, found %v", name, sums)
		}
	}
}
