package client_test

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// dictating takes a word of its request each second: "+x" appends x to its artifact,
// "=x" replaces that, "?" asks, and any other is a status.
func dictating(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if call.StoredTask == nil && !yield(a2a.NewSubmittedTask(call, call.Message), nil) {
			return
		}
		end := a2a.TaskStateCompleted
		for word := range strings.FieldsSeq(call.Message.Parts[0].Text()) {
			time.Sleep(time.Second)
			var event a2a.Event = a2a.NewStatusUpdateEvent(call, a2a.TaskStateWorking, a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(word)))
			if word[0] == '+' || word[0] == '=' {
				chunk := a2a.NewArtifactUpdateEvent(call, "answer", a2a.NewTextPart(word[1:]))
				chunk.Append, event = word[0] == '+', chunk
			}
			if word == "?" {
				end = a2a.TaskStateInputRequired
			} else if !yield(event, nil) {
				return
			}
		}
		time.Sleep(time.Second)
		yield(a2a.NewStatusUpdateEvent(call, end, nil), nil)
	}
}

// dictate starts a task on an agent with no socket.
func dictate(t *testing.T, words string, option client.Option, kit ...agenttest.Option) *client.Task {
	var network agenttest.Network
	vendor := network.Start(append(kit, agenttest.Executor(a2asrv.AgentExecutorFunc(dictating)))...)
	t.Cleanup(vendor.Close)
	c := pki.Must(client.New(vendor.Policy(), client.WithTransport(network.Transport()), option))
	t.Cleanup(func() { c.Close() })
	agent := pki.Must(c.Agent(t.Context(), vendor.URL, client.WithUnverifiedChunks(), client.WithPollInterval(100*time.Millisecond)))
	return pki.Must(agent.Start(t.Context(), client.Text(words)))
}

var oneAtATime = client.WithThrottle(client.Throttle{Tasks: 1})

// transcribe writes events as they are dictated, and calls each, unless nil, until that says to leave.
func transcribe(ctx context.Context, handle *client.Task, each func(word string) bool) string {
	var words []string
	for event, err := range handle.Events(ctx) {
		var word string
		switch e := event.(type) {
		case nil:
			word = client.ErrorCode(err)
		case streaming.Progress:
			word = task.Text(e.Message)
		case streaming.Reset:
			word = "RESET"
		case streaming.UnverifiedChunk:
			word = map[bool]string{true: "+", false: "="}[e.Append]
			for _, part := range e.Artifact.Parts {
				word += part.Text()
				part.Content = a2a.Text("a reader's own edit")
			}
		case streaming.Result:
			word = "DONE:" + e.Text()
		}
		if word == "" {
			continue
		}
		if words = append(words, word); each != nil && !each(word) {
			break
		}
	}
	return strings.Join(words, " ")
}

// tab reads as a browser's tab does: under a context of its own, from some time on.
func tab(t *testing.T, tabs *sync.WaitGroup, handle *client.Task, from, until time.Duration, want string, each func(string) bool) {
	tabs.Go(func() {
		ctx, cancel := context.WithTimeout(t.Context(), until)
		defer cancel()
		time.Sleep(from)
		if got := transcribe(ctx, handle, each); got != want {
			t.Errorf("the reader from %v got %q, want %q", from, got, want)
		}
	})
}

const halfway = 2500 * time.Millisecond

func TestEachReaderOfEventsGetsTheWholeTask(t *testing.T) {
	t.Parallel()
	for name, kit := range map[string][]agenttest.Option{"streamed": nil, "polled": {agenttest.NoStreaming()}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				handle, tabs := dictate(t, "=a +b one two +c", oneAtATime, kit...), new(sync.WaitGroup)
				tabs.Go(func() { pki.Must(handle.Wait(t.Context())) })
				synctest.Wait()
				tab(t, tabs, handle, 0, time.Hour, "=a +b one two +c DONE:abc", nil)
				tab(t, tabs, handle, 0, time.Hour, "=a +b one two +c DONE:abc", nil)
				tab(t, tabs, handle, halfway, time.Hour, "=ab one two +c DONE:abc", nil)
				tab(t, tabs, handle, time.Minute, time.Hour, "=abc DONE:abc", nil)
				tabs.Wait()
			})
		})
	}
}

func TestAReaderThatStallsOrLeavesCostsTheOthersNothing(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		handle, tabs, began := dictate(t, "=a +b +c +d", oneAtATime), new(sync.WaitGroup), time.Now()
		tab(t, tabs, handle, 0, time.Hour, "=a +b +c +d DONE:abcd", func(string) bool { time.Sleep(time.Minute); return true })
		tab(t, tabs, handle, 0, time.Hour, "=a", func(string) bool { return false })
		tab(t, tabs, handle, 0, time.Hour, "=a +b +c +d DONE:abcd", func(string) bool { return time.Since(began) < 10*time.Second })
		tabs.Wait()

		// The one whose context ends is the one who is reading the stream.
		handle = dictate(t, "=a +b +c +d", oneAtATime)
		tab(t, tabs, handle, 0, halfway, "=a +b TIMEOUT", nil)
		tab(t, tabs, handle, halfway-time.Millisecond, time.Hour, "=ab +c +d DONE:abcd", nil)
		tabs.Wait()
	})
}

func TestAReaderThatFallsAWholeTaskBehindSkipsAhead(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		words := "=a " + strings.Repeat(strings.Repeat("x", 10_000)+" ", 20) + "+b"
		handle, tabs := dictate(t, words, client.WithLimits(trust.Limits{TaskBytes: 100_000}), agenttest.Unsigned()), new(sync.WaitGroup)
		tab(t, tabs, handle, 0, time.Hour, words+" DONE:ab", nil)
		tabs.Go(func() {
			got := transcribe(t.Context(), handle, func(string) bool { time.Sleep(time.Minute); return true })
			if !strings.HasSuffix(got, "RESET =ab DONE:ab") || len(got) > 100_000 {
				t.Errorf("got %d bytes, which end %q", len(got), got[max(len(got)-40, 0):])
			}
		})
		tabs.Wait()
	})
}

func TestARefusalClearsEveryReadersDisplay(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		handle, tabs := dictate(t, "=a +b", oneAtATime, agenttest.Misbehave(agenttest.ForgedSeal)), new(sync.WaitGroup)
		refused := " RESET " + string(agenttest.ForgedSeal.Code())
		tab(t, tabs, handle, 0, time.Hour, "=a +b"+refused, nil)
		tab(t, tabs, handle, 0, time.Hour, "=a"+refused, func(string) bool { time.Sleep(time.Minute); return true })
		tab(t, tabs, handle, 30*time.Minute, time.Hour, string(agenttest.ForgedSeal.Code()), nil)
		tabs.Wait()
	})
}

func TestEveryReaderIsAskedAndAnyMayReply(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		handle, tabs := dictate(t, "=a ?", oneAtATime), new(sync.WaitGroup)
		tab(t, tabs, handle, 0, time.Hour, "=a INPUT_REQUIRED", nil)
		first := transcribe(t.Context(), handle, nil)
		if err := handle.Reply(t.Context(), client.Text("+b")); err != nil || first != "=a INPUT_REQUIRED" {
			t.Fatalf("after %q, got %v", first, err)
		}
		tabs.Wait()
		// Only the last to leave keeps its place.
		right := []string{"+b DONE:ab", "RESET =ab DONE:ab", "RESET =a +b DONE:ab"}
		if got := transcribe(t.Context(), handle, nil); !slices.Contains(right, got) {
			t.Errorf("got %q", got)
		}
	})
}

func TestAReaderKeepsItsPlaceUnderOneContextAndAnotherStartsOver(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		handle, got := dictate(t, "=a +b +c +d", oneAtATime), []string{}
		for range 3 {
			got = append(got, transcribe(t.Context(), handle, func(string) bool { return false }))
		}
		if !slices.Equal(got, []string{"=a", "+b", "+c"}) {
			t.Errorf("one event at a time, got %q", got)
		}
		var tabs sync.WaitGroup
		tab(t, &tabs, handle, 0, time.Hour, "RESET =abc +d DONE:abcd", nil)
		tabs.Wait()
	})
}

func TestAPollResetsOnlyWhatHasChangedOtherThanByGrowing(t *testing.T) {
	t.Parallel()
	for words, want := range map[string]string{
		"=a one +b two":   "=a one +b two DONE:ab",
		"=a =ab =ab =abc": "=a +b +c DONE:abc",
		"=ab =ax +c":      "=ab RESET =ax +c DONE:axc",
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := transcribe(t.Context(), dictate(t, words, oneAtATime, agenttest.NoStreaming()), nil); got != want {
				t.Errorf("for %q, got %q, want %q", words, got, want)
			}
		})
	}
}

func BenchmarkReadersOfAStream(b *testing.B) {
	vendor := agenttest.Start()
	defer vendor.Close()
	c := pki.Must(client.New(vendor.Policy()))
	defer c.Close()
	agent := pki.Must(c.Agent(b.Context(), vendor.URL, client.WithUnverifiedChunks()))
	for _, readers := range []int{1, 10, 100} {
		b.Run(strconv.Itoa(readers), func(b *testing.B) {
			for b.Loop() {
				handle, all := pki.Must(agent.Start(b.Context(), client.Text("chunks 200"))), new(sync.WaitGroup)
				for range readers {
					all.Go(func() {
						for _, err := range handle.Events(b.Context()) {
							if err != nil {
								b.Error(err)
							}
						}
					})
				}
				all.Wait()
			}
		})
	}
}
