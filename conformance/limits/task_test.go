package limits_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/trust"
)

func TestAnEndlessTaskIsRefused(t *testing.T) {
	const chunk = `{"artifactUpdate":{"taskId":"t","contextId":"c","append":true,"artifact":{%s}}}`
	text := strings.Repeat("x", 16*kib)
	for name, artifact := range map[string]func(i int) string{
		"text":  func(int) string { return `"artifactId":"a","parts":[{"text":"` + text + `"}]` },
		"bytes": func(int) string { return `"artifactId":"a","parts":[{"raw":"` + text + `"}]` },
		"data":  func(int) string { return `"artifactId":"a","parts":[{"data":[` + strings.Repeat("{},", 4*kib) + `0]}]` },
		"empty parts": func(int) string {
			return `"artifactId":"a","parts":[` + strings.Repeat(`{"text":""},`, kib) + `{"text":""}]`
		},
		"metadata":        func(i int) string { return fmt.Sprintf(`"artifactId":"a","metadata":{"%d":"%s"}`, i, text) },
		"empty artifacts": func(i int) string { return fmt.Sprintf(`"artifactId":"%d"`, i) },
		"descriptions":    func(i int) string { return fmt.Sprintf(`"artifactId":"%d","description":"%s"`, i, text) },
	} {
		t.Run(name, func(t *testing.T) {
			v := scripted(t, func(w http.ResponseWriter, _ *http.Request) {
				startStream(w)
				for i, ok := 0, send(w, event(working)); ok; i++ {
					ok = send(w, event(fmt.Sprintf(chunk, artifact(i))))
				}
			}, agenttest.PlainHTTP())
			// The agent's own allocations count too, up to what the sockets hold.
			err := bounded(t, 96*mib, run(connect(t, v.Agent, client.WithLimits(trust.Limits{TaskBytes: mib}))))
			expect(t, err, "Limits.TaskBytes")
			v.expectRequests(t, 1)
			if known, ok := errors.AsType[*client.TaskError](err); !ok || len(known.Task.Snapshot().Unverified().Artifacts) > 0 {
				t.Error("expected the task's id, and its content let go")
			}
		})
	}
}

func TestStatusUpdatesCannotPileUpPastTheTaskLimit(t *testing.T) {
	text := strings.Repeat("x", 128*kib)
	v := scripted(t, func(w http.ResponseWriter, _ *http.Request) {
		startStream(w)
		const update = `{"statusUpdate":{"taskId":"t","contextId":"c","status":{"state":"%s"},"metadata":{"%d":"%s"}}}`
		for i := range 100 {
			send(w, event(fmt.Sprintf(update, a2a.TaskStateWorking, i, text)))
		}
		send(w, event(fmt.Sprintf(update, a2a.TaskStateCompleted, -1, "")))
	})
	started, err := connect(t, v.Agent,
		client.WithLimits(trust.Limits{ReplyBytes: 256 * kib, TaskBytes: mib})).Start(t.Context(), client.Text("Hello"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := started.Wait(t.Context()); err != nil {
		expect(t, err, "Limits.TaskBytes")
	}
	if held, _ := json.Marshal(started.Snapshot().Unverified().Metadata); len(held) > mib+256*kib {
		t.Errorf("the task holds %d KiB of metadata, more than a task and an event together may", len(held)/kib)
	}
}

// produce completes a task with one chunk for each part or, with direct, replies with them.
func produce(direct bool, parts ...*a2a.Part) a2asrv.AgentExecutorFunc {
	return func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			if direct {
				yield(a2a.NewMessage(a2a.MessageRoleAgent, parts...), nil)
				return
			}
			ok := yield(a2a.NewSubmittedTask(call, call.Message), nil)
			for i := 0; ok && i < len(parts); i++ {
				update := a2a.NewArtifactUpdateEvent(call, "answer", parts[i])
				update.Append = i > 0
				ok = yield(update, nil)
			}
			if ok {
				yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
			}
		}
	}
}

func TestASignedResultPastALimitIsRefusedOnEveryBinding(t *testing.T) {
	text := func(size int) *a2a.Part { return a2a.NewTextPart(strings.Repeat("x", size)) }
	deep := func(depth int) *a2a.Part {
		var v any = "x"
		for range depth {
			v = map[string]any{"x": v}
		}
		return a2a.NewDataPart(v)
	}
	// The room is for ids, history and the seal, and the depth for the envelope.
	const size, room = 128 * kib, 4 * kib
	for _, c := range []struct {
		name     string
		executor a2asrv.AgentExecutorFunc
		limits   trust.Limits
		option   string
	}{
		{"a reply just below the size", produce(false, text(size-room)), trust.Limits{ReplyBytes: size}, ""},
		{"a reply past it", produce(false, text(size)), trust.Limits{ReplyBytes: size}, "Limits.ReplyBytes"},
		{"a reply past gRPC's own default", produce(true, text(4*mib+1)), trust.Limits{}, ""},
		{"a task just below the size", produce(false, text(size/2), text(size/2-kib)), trust.Limits{TaskBytes: size}, ""},
		{"a task past it", produce(false, text(size/2), text(size/2+1)), trust.Limits{TaskBytes: size}, "Limits.TaskBytes"},
		{"a direct reply past it", produce(true, text(size+1)), trust.Limits{TaskBytes: size}, "Limits.TaskBytes"},
		{"data just below the depth", produce(false, deep(120)), trust.Limits{}, ""},
		{"data past it", produce(false, deep(129)), trust.Limits{}, "Limits.JSONDepth"},
	} {
		for _, binding := range append(jsonBindings, a2a.TransportProtocolGRPC) {
			for path, how := range map[string]client.CallOption{"stream": client.WithBindings(binding), "blocking": client.Blocking()} {
				t.Run(fmt.Sprint(c.name, "/", binding, "/", path), func(t *testing.T) {
					v := agenttest.Start(agenttest.Executor(c.executor), agenttest.Bindings(binding))
					t.Cleanup(v.Close)
					expect(t, run(connect(t, v, client.WithLimits(c.limits)), how)(t.Context()), c.option)
					if v.Requests(agenttest.Send, agenttest.Stream, agenttest.Get, agenttest.Subscribe) != 1 {
						t.Errorf("expected one request, found %v", v.RequestCounts())
					}
				})
			}
		}
	}
}
