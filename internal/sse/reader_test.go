package sse_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/sse"
)

const eventStream = "text/event-stream"

// pieces is a body each of whose reads has the size that next gives, at most.
type pieces struct {
	rest string
	next func() int
}

func (p *pieces) Read(b []byte) (int, error) {
	if p.rest == "" {
		return 0, io.EOF
	}
	n := copy(b, p.rest[:min(p.next(), len(p.rest))])
	p.rest = p.rest[n:]
	return n, nil
}

// splits yields body under every way of splitting it into reads or, if it is
// long, every split in two and some hundreds of others.
func splits(body string) (all []io.Reader) {
	all = append(all, iotest.DataErrReader(strings.NewReader(body)), iotest.OneByteReader(strings.NewReader(body)))
	if len(body) <= 14 {
		for cuts := range 1 << len(body) {
			all = append(all, &pieces{body, func() (n int) {
				for n = 1; cuts&1 == 0 && n < len(body); n++ {
					cuts >>= 1
				}
				cuts >>= 1
				return n
			}})
		}
		return all
	}
	for i := range body {
		all = append(all, io.MultiReader(strings.NewReader(body[:i]), strings.NewReader(body[i:])))
	}
	r := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		all = append(all, &pieces{body, func() int { return 1 + r.IntN(5) }})
	}
	return all
}

// read returns each event as "data" or "type|data", and the error that ends them.
func read(body io.Reader, contentType string, most int64) (events []string, _ error) {
	r := sse.NewReader(body, contentType, most)
	defer r.Release()
	for {
		data, err := r.Next()
		if err != nil {
			return events, err
		}
		events = append(events, describe(r.Type(), string(data)))
	}
}

func describe(kind, data string) string {
	if kind == "" {
		return data
	}
	return kind + "|" + data
}

type streamCase struct {
	name, body string
	events     []string
	end        error
}

var standard = []streamCase{
	{"no body", "", nil, io.EOF},
	{"LF", "data:a\n\n", []string{"a"}, io.EOF},
	{"CR", "data:a\r\rdata\r\r", []string{"a", ""}, io.EOF},
	{"CRLF is one end", "data:a\r\ndata:b\r\n\r\n", []string{"a\nb"}, io.EOF},
	{"LF CR is two", "data:a\n\rdata\n\r", []string{"a", ""}, io.EOF},
	{"CR, then CRLF", "data:a\r\r\n", []string{"a"}, io.EOF},
	{"one space goes", "data:  a \n\n", []string{" a "}, io.EOF},
	{"a tab stays", "data:\ta\n\n", []string{"\ta"}, io.EOF},
	{"only the first colon parts", "data:a:b\n\n", []string{"a:b"}, io.EOF},
	{"a name alone is empty data", "data\ndata\n\n", []string{"\n"}, io.EOF},
	{"comments and other fields", ":hi\nid:1\ndata:a\nretry:5\n:\nx\ndata:b\n\n", []string{"a\nb"}, io.EOF},
	{"names are exact", "Data:a\ndata :b\n data:c\n\n", nil, io.EOF},
	{"at the start too", " data:a\n\n", nil, io.EOF},
	{"the last type counts, once", "event:x\ndata:a\nevent: y\n\ndata:b\n\n", []string{"y|a", "b"}, io.EOF},
	{"a type without data is forgotten", "event:x\n\ndata:a\n\n", []string{"a"}, io.EOF},
	{"one BOM goes", "\uFEFFdata:a\n\n", []string{"a"}, io.EOF},
	{"a second stays", "\uFEFF\uFEFFdata\n\n", nil, io.EOF},
	{"and a later one", "\n\uFEFFdata\n\n", nil, io.EOF},
	{"other separators are data", "data:a\u2028\x00\f\u0085b\n\n", []string{"a\u2028\x00\f\u0085b"}, io.EOF},
	{"blank lines are nothing", "\n\r\n\ndata:a\n\n\n\n", []string{"a"}, io.EOF},
	{"an unfinished event is dropped", "data\n\ndata:b\n", []string{""}, io.ErrUnexpectedEOF},
	{"and an unfinished line", "data:a\n\nda", []string{"a"}, io.ErrUnexpectedEOF},
	{"and half a BOM", "\xEF\xBB", nil, io.ErrUnexpectedEOF},
}

func check(t *testing.T, c streamCase, contentType string) {
	t.Run(c.name, func(t *testing.T) {
		for i, body := range splits(c.body) {
			if events, err := read(body, contentType, 1<<20); !slices.Equal(events, c.events) || !errors.Is(err, c.end) {
				t.Fatalf("split %d: expected %q and %v, found %q and %v", i, c.events, c.end, events, err)
			}
		}
	})
}

func TestEventsFollowTheWHATWGRulesHoweverReadsAreSplit(t *testing.T) {
	for _, c := range standard {
		check(t, c, eventStream)
	}
}

func TestAMislabelledBodyIsKnownByItsFirstBytes(t *testing.T) {
	for _, c := range []streamCase{
		{"events", "data: a\n\n", []string{"a"}, io.EOF},
		{"events after a comment", ":\n\ndata:a\n\n", []string{"a"}, io.EOF},
		{"JSON lines", "{\"a\":1}\r\n\n{}\n", []string{`{"a":1}`, `{}`}, io.EOF},
		{"a record separator after each", "{}\x1E{\"a\":\"\\u001e\"}\x1E", []string{`{}`, `{"a":"\u001e"}`}, io.EOF},
		{"a record separator before each", "\x1E{}\n\x1E{}\n", []string{`{}`, `{}`}, io.EOF},
		{"a record cut short", "{}\x1E{\"a", []string{`{}`}, io.ErrUnexpectedEOF},
		{"a record separator in a string", "{\"\x1E\":1}", nil, sse.ErrFraming},
		{"one body", "\uFEFF {\n}", []string{"{\n}"}, io.EOF},
		{"an array", `[{"a":"]"}, {}]`, []string{`{"a":"]"}`, `{}`}, io.EOF},
		{"an array cut between values", `[{}`, []string{`{}`}, io.ErrUnexpectedEOF},
		{"an array cut after a comma", `[{},`, []string{`{}`}, io.ErrUnexpectedEOF},
		{"JSON cut short", `{}{"a":`, []string{`{}`}, io.ErrUnexpectedEOF},
		{"bad JSON", `{}{a}`, []string{`{}`}, sse.ErrFraming},
		{"a page", "<html>", nil, sse.ErrFraming},
		{"text that begins like a field", "database down", nil, sse.ErrFraming},
	} {
		check(t, c, "text/plain")
	}
}

func TestAnEventIsGivenWithoutAFurtherRead(t *testing.T) {
	for _, body := range []string{"data:{}\n\n", "data:{}\r\r", "data:{}\r\n\r", "{}", "[{}"} {
		blocked := &pieces{"x", func() int { t.Errorf("%q: a live stream would have blocked", body); return 1 }}
		if data, err := sse.NewReader(io.MultiReader(strings.NewReader(body), blocked), eventStream, 100).Next(); string(data) != "{}" {
			t.Errorf("%q: found %q, %v", body, data, err)
		}
	}
}

func TestABodysOwnErrorComesThroughAsItIs(t *testing.T) {
	broken := errors.New("connection reset")
	for _, body := range []string{"data:a\n\ndata:b\n\n", `{"a":"bc"} {"d":[12,true]}`, `[{"a":"b"},{}`} {
		for i := range len(body) + 1 {
			_, err := read(io.MultiReader(strings.NewReader(body[:i]), iotest.ErrReader(broken)), eventStream, 100)
			if !errors.Is(err, broken) || errors.Is(err, sse.ErrFraming) {
				t.Errorf("after %q: found %v", body[:i], err)
			}
		}
	}
}

func TestTheLimitIsOnOneEventsData(t *testing.T) {
	for _, most := range []int{10, 1024, 32 << 10, 200_000} {
		for name, frame := range map[string]func(size int) string{
			"one line":  func(size int) string { return "event: x\r\ndata: " + strings.Repeat("a", size) + "\r\n\r\n" },
			"two lines": func(size int) string { return "data: a\ndata: " + strings.Repeat("a", size-2) + "\n\n" },
			"many lines": func(size int) string {
				return strings.Repeat("data: a\n", size/2-1) + "data: " + strings.Repeat("a", 2+size%2) + "\n\n"
			},
			"JSON": func(size int) string { return `{"":"` + strings.Repeat("a", size-7) + "\"}\r\n" },
		} {
			for _, piece := range []int{1, 1000, 1 << 20} {
				t.Run(fmt.Sprint(most, "/", name, "/", piece), func(t *testing.T) {
					body := strings.Repeat(frame(most), 3) + frame(most+1)
					events, err := read(&pieces{body, func() int { return piece }}, eventStream, int64(most))
					if len(events) != 3 || !errors.As(err, new(*limit.Error)) {
						t.Errorf("expected 3 events and then the limit, found %d and %v", len(events), err)
					}
				})
			}
		}
	}
}
