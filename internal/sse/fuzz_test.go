package sse_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/internal/limit"
)

// naive follows the standard's steps on a whole stream, with no care for memory.
func naive(stream string) (events []string) {
	stream = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(stream, "\uFEFF"))
	lines := strings.Split(stream, "\n")
	var kind string
	var data []string
	for _, line := range lines[:len(lines)-1] {
		field, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimPrefix(value, " "); {
		case line == "":
			if data != nil {
				events = append(events, describe(kind, strings.Join(data, "\n")))
			}
			kind, data = "", nil
		case field == "event":
			kind = value
		case field == "data":
			data = append(data, value)
		}
	}
	return events
}

func holdAgainstNaive(t *testing.T, stream string, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 0))
	longest := 1 << (seed % 17)
	split := func() io.Reader { return &pieces{stream, func() int { return 1 + r.IntN(longest) }} }
	got, err := read(split(), eventStream, 1<<30)

	var want []string
	head := strings.TrimLeft(strings.TrimPrefix(stream, "\uFEFF"), " \t\r\n\x1E")
	if strings.HasPrefix(head, "{") || strings.HasPrefix(head, "[") {
		want, _ = read(strings.NewReader(stream), eventStream, 1<<30) // JSON, which the standard doesn't know
	} else if want = naive(stream); !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("ended with %v", err)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("expected %.200q, found %.200q", want, got)
	}
	// A limit may end the events early, and may change none.
	got, err = read(split(), eventStream, int64(1+r.IntN(3000)))
	if len(got) > len(want) || !slices.Equal(got, want[:len(got)]) || len(got) < len(want) && !errors.As(err, new(*limit.Error)) {
		t.Fatalf("under a limit, expected the first of %.200q, found %.200q and %v", want, got, err)
	}
}

// Long lines take the reader from its small buffer to a borrowed one, and back.
func TestRandomStreamsAreReadAsANaiveParserReadsThem(t *testing.T) {
	words := []string{"data:", "data: ", "data", "event:", ":", " ", "\n", "\n", "\n\n", "\r", "\r\n", "\uFEFF", "a", "bc"}
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 1))
		var stream strings.Builder
		for i := range r.IntN(300) {
			stream.WriteString(words[r.IntN(len(words))])
			if r.IntN(20) == 0 {
				stream.WriteString(strings.Repeat(string(rune('a'+i%26)), r.IntN(1<<r.IntN(17))))
			}
		}
		holdAgainstNaive(t, stream.String(), seed)
	}
}

func FuzzReader(f *testing.F) {
	for i, c := range standard {
		f.Add(c.body, uint64(i))
	}
	f.Add("{\"a\":1}\n[2]", uint64(0))
	f.Fuzz(func(t *testing.T, stream string, seed uint64) {
		// Each ~ stands for a long run, which the fuzzer would seldom make by itself.
		holdAgainstNaive(t, strings.Replace(stream, "~", strings.Repeat("0123456789", 101), 40), seed)
	})
}
