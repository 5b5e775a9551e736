// The race detector pads small allocations, so the heap would not be a real program's.
//go:build !race

package limits_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func many(n int, unit string) string { return strings.TrimSuffix(strings.Repeat(unit+",", n), ",") }

func members(n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf(`"%d":1.5`, i)
	}
	return "{" + strings.Join(list, ",") + "}"
}

// Each case's events are small, and its last is sent until the task is refused.
// The machine is driven directly, so that the heap can be read between events.
func TestAStreamedTaskNeverHoldsMuchMoreThanFourTimesItsLimit(t *testing.T) {
	const taskBytes = 2 * mib
	chunk := func(artifact string) string {
		return `{"artifactUpdate":{"taskId":"t","append":true,"artifact":{` + artifact + `}}}`
	}
	parts := func(n int, part string) string { return chunk(`"artifactId":"a","parts":[` + many(n, part) + `]`) }
	data := func(n int, value string) string { return parts(1, `{"data":[`+many(n, value)+`]}`) }
	dense := `{"d":[` + many(16_000, `{"a":1}`) + `]}` // most of what one reply may hold
	snapshot := func(more string) string { return `{"task":{"id":"t","status":{"state":"working"},` + more + `}}` }
	status := func(message string) string {
		return `{"statusUpdate":{"taskId":"t","status":{"state":"working","message":{` + message + `}}}}`
	}
	small := data(500, `{"a":1}`)
	for name, events := range map[string][]string{
		"small objects":        {small},
		"wide objects":         {data(4, members(1000))},
		"numbers":              {data(8000, "1.5")},
		"long numbers":         {data(8000, "-1.2345678901234567e-100")},
		"escapes":              {data(100, `"`+strings.Repeat(`\u0000`, 500)+`"`)},
		"empty lists":          {data(4000, "[]")},
		"empty parts":          {parts(2000, `{"text":""}`)},
		"parts' metadata":      {parts(500, `{"text":"","metadata":{"a":1}}`)},
		"padded bytes":         {parts(1, `{"raw":"QUFB`+strings.Repeat(`\n`, 200*kib)+`QUFB"}`)},
		"artifacts' metadata":  {chunk(`"artifactId":"a","metadata":{"#":[` + many(500, `{"a":1}`) + `]}`)},
		"artifacts":            {snapshot(`"artifacts":[` + many(200, `{"artifactId":"#","metadata":{"a":1}}`) + `]`)},
		"history":              {snapshot(`"history":[{"parts":[{"data":` + dense + `}]}]`), small},
		"empty history":        {snapshot(`"history":[` + many(40_000, `{}`) + `]`), small},
		"the task's metadata":  {snapshot(`"metadata":` + dense), status(""), small},
		"a status message":     {status(`"parts":[{"data":` + dense + `}]`), small},
		"a message's own text": {status(`"extensions":["` + strings.Repeat("x", 7*mib) + `"]`), small},
	} {
		t.Run(name, func(t *testing.T) {
			held := machine.NewTask(a2a.TaskInfo{}, taskBytes)
			runtime.GC() // which, with the next, empties the pools
			before := liveHeap()
			for i := 0; ; i++ {
				text := strings.ReplaceAll(events[min(i, len(events)-1)], "#", fmt.Sprint(i))
				reply, err := wire.Decoder{RawData: true, MaxDepth: 128, TaskBytes: taskBytes}.Decode([]byte(text))
				if err != nil {
					t.Fatal(err)
				}
				if err := held.Apply(reply.Event); err != nil {
					if past, ok := errors.AsType[*limit.Error](err); !ok || past.Option != "Limits.TaskBytes" {
						t.Fatal(err)
					}
					return
				}
				var values []*a2a.Artifact
				if strings.Contains(text, `"data"`) { // which is held as text, until a caller asks for its values
					values = held.Snapshot().Unverified().Artifacts
				}
				used := liveHeap() - before
				if runtime.KeepAlive(values); used > 5*taskBytes {
					t.Fatalf("after %d events, the task holds %d KiB under a limit of %d", i+1, used/kib, taskBytes/kib)
				}
			}
		})
	}
}

func TestWhatAStreamReplacesIsNotCountedTwice(t *testing.T) {
	held := machine.NewTask(a2a.TaskInfo{}, 64*kib)
	for i := range 5000 {
		metadata := func() map[string]any { return map[string]any{"progress": fmt.Sprintf("%100d", i)} }
		note := a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(strings.Repeat("x", kib)))
		status := a2a.TaskStatus{State: a2a.TaskStateWorking, Message: note}
		for _, event := range []a2a.Event{
			&a2a.Task{ID: "t", Status: status, History: []*a2a.Message{note}, Metadata: metadata()},
			&a2a.TaskStatusUpdateEvent{Status: status, Metadata: metadata()},
			&a2a.TaskArtifactUpdateEvent{Append: true, Artifact: &a2a.Artifact{ID: "a", Metadata: metadata()}},
		} {
			if err := held.Apply(event); err != nil {
				t.Fatalf("round %d: %v", i, err)
			}
		}
	}
}
