package digest_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"pgregory.net/rapid"

	"github.com/a2agate/a2agate/internal/digest"
)

// TestMain sets defaults that the command line may override.
func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.checks", "500") != nil {
		panic("rapid's flags have changed")
	}
	os.Exit(m.Run())
}

func metadata() *rapid.Generator[map[string]any] {
	return rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "é", digest.Reserved + "x"}), rapid.Float64Range(-1e30, 1e30).AsAny(), 0, 3)
}

func part(t *rapid.T) *a2a.Part {
	text := strings.Repeat(rapid.String().Draw(t, "text"), rapid.SampledFrom([]int{1, 1, 1, 2000}).Draw(t, "times"))
	contents := []a2a.PartContent{a2a.Text(text), a2a.Raw(text), a2a.URL(text), a2a.Data{Value: []any{text, nil}}}
	content := contents[rapid.IntRange(0, 3).Draw(t, "kind")]
	return &a2a.Part{Content: content, Filename: rapid.String().Draw(t, "file"), Metadata: metadata().Draw(t, "metadata")}
}

func TestTheDigestIgnoresHowPartsAreGroupedIntoEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want []string
		var pending [][]*a2a.Artifact // each artifact's chunks
		for i := range rapid.IntRange(1, 3).Draw(t, "artifacts") {
			whole := &a2a.Artifact{ID: a2a.ArtifactID(fmt.Sprint(i)), Name: rapid.String().Draw(t, "name"), Metadata: map[string]any{}}
			var chunks []*a2a.Artifact
			for _, parts := range rapid.SliceOfN(rapid.SliceOfN(rapid.Custom(part), 0, 3), 1, 5).Draw(t, "groups") {
				chunk := &a2a.Artifact{ID: whole.ID, Name: "ignored after the first", Parts: parts, Metadata: metadata().Draw(t, "metadata")}
				whole.Parts, chunks = append(whole.Parts, parts...), append(chunks, chunk)
				maps.Copy(whole.Metadata, chunk.Metadata)
			}
			chunks[0].Name = whole.Name
			sum, err := digest.Artifact(whole)
			if err != nil {
				t.Fatal(err)
			}
			want, pending = append(want, sum), append(pending, chunks)
		}

		var s digest.Assembly
		between := []func(){func() {}, s.Release, func() { _, _ = s.Digests() }}
		for i, chunks := range pending {
			if rapid.Bool().Draw(t, "replaces a draft") {
				s.Add(&a2a.Artifact{
					ID: chunks[0].ID, Description: "draft", Parts: a2a.ContentParts{part(t)}, Metadata: metadata().Draw(t, "metadata"),
				}, false)
				s.Snapshot(chunks[:1])
			} else {
				s.Add(chunks[0], rapid.Bool().Draw(t, "append"))
			}
			pending[i] = chunks[1:]
		}
		for {
			if pending = slices.DeleteFunc(pending, func(chunks []*a2a.Artifact) bool { return len(chunks) == 0 }); len(pending) == 0 {
				break
			}
			between[rapid.IntRange(0, 2).Draw(t, "between")]()
			next := &pending[rapid.IntRange(0, len(pending)-1).Draw(t, "next")]
			s.Add((*next)[0], true)
			*next = (*next)[1:]
		}
		if got, err := s.Digests(); !slices.Equal(got, want) {
			t.Fatalf("expected %v, found %v, %v", want, got, err)
		}
	})
}

func TestAppendedPartsComeBackAsTheyWereWheneverTheyAreRead(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var assembly digest.Assembly
	var want a2a.ContentParts
	for range 2000 {
		part := a2a.NewTextPart(strings.Repeat("x", []int{0, 1, 30, 255, 256}[r.IntN(5)]))
		switch r.IntN(12) {
		case 0:
			part.MediaType = "text/markdown"
		case 1:
			part.Filename = "a.md"
		case 2:
			part.SetMeta("thought", true)
		case 3:
			part.Content = a2a.URL(part.Text())
		}
		want = append(want, new(*part))
		assembly.Add(&a2a.Artifact{ID: "a", Parts: a2a.ContentParts{part}}, true)
		if r.IntN(50) == 0 && !reflect.DeepEqual(assembly.Artifacts()[0].Parts, want) {
			t.Fatalf("the first %d parts have changed", len(want))
		}
	}
}

func TestChunksAssembleByTheProfilesRules(t *testing.T) {
	// "a=x" starts or replaces, "a+x" appends, and a list in brackets is a snapshot.
	for _, c := range []struct{ name, events, want string }{
		{"appends add parts", "a=1 b=2 a+3", "a=13 b=2"},
		{"an update replaces, and keeps its place", "a=1 b=2 a+3 a=4", "a=4 b=2"},
		{"an append to nothing starts", "a+1 a+2", "a=12"},
		{"a snapshot replaces what it carries", "a=1 b=2 [b=3,c=4] b+5", "a=1 b=35 c=4"},
		{"updates without an id replace nothing", "=1 =2 +3", "=1 =23"},
		{"twins in a snapshot both stay", "[a=1,a=2]", "a=1 a=2"},
		{"a snapshot that comes again adds no twins", "b=0 [a=1,a=2] [a=3,a=4] [a=5,a=6]", "b=0 a=5 a=6"},
	} {
		t.Run(c.name, func(t *testing.T) {
			artifact := func(s string) *a2a.Artifact {
				i := strings.IndexAny(s, "=+")
				a := &a2a.Artifact{ID: a2a.ArtifactID(s[:i])}
				for _, digit := range s[i+1:] {
					a.Parts = append(a.Parts, a2a.NewTextPart(string(digit)))
				}
				return a
			}
			artifacts := func(list []string) (all []*a2a.Artifact) {
				for _, s := range list {
					all = append(all, artifact(s))
				}
				return all
			}
			var got, want digest.Assembly
			for event := range strings.FieldsSeq(c.events) {
				if list, ok := strings.CutPrefix(event, "["); ok {
					got.Snapshot(artifacts(strings.Split(strings.TrimSuffix(list, "]"), ",")))
				} else {
					got.Add(artifact(event), strings.Contains(event, "+"))
				}
			}
			var sums []string
			for _, a := range artifacts(strings.Fields(c.want)) {
				sum, _ := digest.Artifact(a)
				sums = append(sums, sum)
			}
			want.Snapshot(artifacts(strings.Fields(c.want)))
			if found, err := got.Digests(); !slices.Equal(found, sums) || got.Size() != want.Size() {
				t.Errorf("expected %v of size %v, found %v of size %v, %v", sums, want.Size(), found, got.Size(), err)
			}
		})
	}
}
