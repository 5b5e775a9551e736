//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// workload is one exchange. The request's first part names it to the server.
type workload struct {
	name     string
	unsigned bool // called at the transport level
	unsealed bool // the agent adds no seals
	result   func() []*a2a.Part
	request  func() []*a2a.Part
	history  int
	chunks   int  // streamed, in place of result
	flushed  bool // each chunk is sent on its own, and not back to back
	turns    int  // messages, all but the last of which meet a question
	listed   int  // tasks in a listing, each with result
}

const (
	kib = 1 << 10
	mib = 1 << 20
)

func one(p *a2a.Part) []*a2a.Part { return []*a2a.Part{p} }

func repeated(phrase string, size int) func() []*a2a.Part {
	return func() []*a2a.Part {
		return one(a2a.NewTextPart(strings.ToValidUTF8(strings.Repeat(phrase, size/len(phrase)+1)[:size], "")))
	}
}

func text(size int) func() []*a2a.Part {
	return repeated("Sulfide electrolytes conduct well, but react with moist air. ", size)
}

func file(size int) func() []*a2a.Part {
	return func() []*a2a.Part {
		b := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
		return one(a2a.NewRawPart(b))
	}
}

// records are about 128 bytes each, as JSON.
func records(size int) func() []*a2a.Part {
	return func() []*a2a.Part {
		rows := make([]any, size/128)
		for i := range rows {
			rows[i] = map[string]any{
				"id": float64(i), "name": fmt.Sprintf("cell chemistry %06d", i), "density": float64(i)*0.37 + 240,
				"stable": i%3 == 0, "tags": []any{"solid", "sulfide"}, "source": "lab-notes",
			}
		}
		return one(a2a.NewDataPart(map[string]any{"rows": rows}))
	}
}

func deep() []*a2a.Part {
	towers := make([]any, 40)
	for i := range towers {
		for range 100 {
			towers[i] = map[string]any{"child": towers[i], "n": 1.0}
		}
	}
	return one(a2a.NewDataPart(map[string]any{"towers": towers}))
}

func smallParts(n int) func() []*a2a.Part {
	return func() (parts []*a2a.Part) {
		for i := range n {
			parts = append(parts, a2a.NewTextPart(token(i)))
		}
		return parts
	}
}

func token(i int) string { return fmt.Sprintf("the next few words, %06d ", i) }

var (
	text64k    = workload{name: "64 KiB text", result: text(64 * kib)}
	data64k    = workload{name: "64 KiB data", result: records(64 * kib)}
	file8m     = workload{name: "8 MiB file", result: file(8 * mib)}
	chunks10k  = workload{name: "10,000 chunks", chunks: 10_000}
	list100    = workload{name: "List of 100 tasks", result: text(256), history: 2, listed: 100}
	text1k     = workload{name: "1 KiB text", result: text(kib)}
	text8m     = workload{name: "8 MiB text", result: text(8 * mib)}
	data6m     = workload{name: "6.4 MiB data", result: records(6400 * kib)}
	chunks100k = workload{name: "100,000 chunks", chunks: 100_000}
	plain1k    = workload{name: "1,000 turns without seals", result: text(kib), turns: 1000, unsigned: true, unsealed: true}
	plain4k    = workload{name: "4,000 turns without seals", result: text(kib), turns: 4000, unsigned: true, unsealed: true}
	turns1k    = workload{name: "1,000 turns with sealed questions", result: text(kib), turns: 1000}
	turns4k    = workload{name: "4,000 turns with sealed questions", result: text(kib), turns: 4000}
	idle       = workload{name: "idle", chunks: 200}

	headline = []workload{text64k, data64k, file8m, chunks10k, waived(list100), waived(text1k), text1k}
	shapes   = []workload{
		{name: "64 KiB of escapes", result: repeated("a \"quoted\" <b>line</b>\n\tof C:\\code\n", 64*kib)},
		{name: "64 KiB of non-ASCII text", result: repeated("全固体電池は安全です。Ελληνικά 🔋 ", 64*kib)},
		{name: "2,000 small parts", result: smallParts(2000)},
		{name: "Data 100 levels deep", result: deep},
		{name: "History of 500 messages", result: text(kib), history: 500},
		{name: "1 MiB text request", result: text(kib), request: text(mib)},
		{name: "8 MiB file request", result: text(kib), request: file(8 * mib)},
		{name: "640 KiB data request", result: text(kib), request: records(640 * kib)},
		{name: "10,000 chunks, each flushed", chunks: 10_000, flushed: true},
		list100,
	}
	sizes = []workload{
		{name: "640 KiB text", result: text(640 * kib)}, text8m,
		{name: "640 KiB data", result: records(640 * kib)}, data6m,
		{name: "800 KiB file", result: file(800 * kib)}, {name: "40 MiB file", result: file(40 * mib)},
		chunks100k, {name: "1,000,000 chunks", chunks: 1_000_000},
	}
)

func waived(w workload) workload {
	w.unsigned = true
	return w
}

func (w workload) title() string {
	if w.unsigned {
		return w.name + ", transport"
	}
	return w.name + ", verified"
}

// message has a fixed id, so that the server can replay one sealed reply.
func (w workload) message() *a2a.Message {
	m := &a2a.Message{ID: w.name, Role: a2a.MessageRoleUser, Parts: one(a2a.NewTextPart(w.name))}
	if w.request != nil {
		m.Parts = append(m.Parts, w.request()...)
	}
	return m
}

// parts returns those of one result.
func (w workload) parts() []*a2a.Part {
	if w.chunks > 0 {
		return smallParts(w.chunks)()
	}
	return w.result()
}

// size is how much a contender must have used.
func (w workload) size() int {
	var user partUser
	user.take(w.parts())
	return max(w.listed, 1) * user.finish()
}
