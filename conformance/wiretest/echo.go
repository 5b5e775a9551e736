package wiretest

import (
	"context"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// Card returns a card that names no interface.
func Card() *a2a.AgentCard {
	return &a2a.AgentCard{Name: "Écho", Version: "1", Capabilities: a2a.AgentCapabilities{Streaming: true}}
}

// Awkward returns parts that stores and codecs are known to change.
func Awkward() []*a2a.Part {
	return []*a2a.Part{
		a2a.NewTextPart("naïve 日本語 🙂 <\u2028>"),
		a2a.NewTextPart(""),
		a2a.NewRawPart([]byte{}),
		{Content: a2a.Raw{0, 255}, Filename: "ü.bin", MediaType: "application/octet-stream", Metadata: map[string]any{"tags": []any{}}},
		a2a.NewDataPart(map[string]any{"none": []any{}, "nested": []any{[]any{}, map[string]any{}, nil}, "n": 0.1}),
	}
}

// Options are quiet, and make every caller one user, as listing needs.
func Options() []a2asrv.RequestHandlerOption {
	return []a2asrv.RequestHandlerOption{a2asrv.WithLogger(slog.New(slog.DiscardHandler)), a2asrv.WithCallInterceptors(oneUser{})}
}

type oneUser struct {
	a2asrv.PassthroughCallInterceptor
}

func (oneUser) Before(ctx context.Context, call *a2asrv.CallContext, _ *a2asrv.Request) (context.Context, any, error) {
	call.User = a2asrv.NewAuthenticatedUser("tester", nil)
	return ctx, nil, nil
}

// Script makes an executor that emits the events that script returns.
func Script(script func(*a2asrv.ExecutorContext) []a2a.Event) a2asrv.AgentExecutorFunc {
	return func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			for _, event := range script(call) {
				if !yield(event, nil) {
					return
				}
			}
		}
	}
}

// Echo answers each turn with an artifact of the request's parts, a chunk each.
// The request's first word changes that:
//
//	ask       then asks for input
//	hold      waits for release after the first chunk
//	whole     answers with one completed task
//	reply     answers with a direct reply
//	chunks N  streams N chunks instead
func Echo(release <-chan struct{}) a2asrv.AgentExecutorFunc {
	return func(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			parts := call.Message.Parts
			word, argument, _ := strings.Cut(parts[0].Text(), " ")
			id := a2a.ArtifactID(call.Message.ID)
			end := a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, a2a.NewMessage(a2a.MessageRoleAgent, parts...))
			switch word {
			case "reply":
				yield(end.Status.Message, nil)
				return
			case "whole":
				yield(&a2a.Task{ID: call.TaskID, ContextID: call.ContextID, Status: end.Status, Artifacts: []*a2a.Artifact{{ID: id, Parts: parts}}},
					nil)
				return
			case "ask":
				end.Status.State = a2a.TaskStateInputRequired
			case "chunks":
				n, _ := strconv.Atoi(argument)
				for parts = nil; len(parts) < n; {
					parts = append(parts, a2a.NewTextPart("token "))
				}
			}
			if call.StoredTask == nil && !yield(a2a.NewSubmittedTask(call, call.Message), nil) {
				return
			}
			for i, part := range parts {
				chunk := a2a.NewArtifactUpdateEvent(call, id, part)
				if chunk.Append = i > 0; !yield(chunk, nil) {
					return
				}
				if i == 0 && word == "hold" {
					select {
					case <-release:
					case <-ctx.Done():
						return
					}
				}
			}
			yield(end, nil)
		}
	}
}

// Serve serves handler on loopback until the test ends, and returns its URL.
func Serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}
