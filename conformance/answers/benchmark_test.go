package answers

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
)

// BenchmarkGather reports the time that each token costs, which must not grow with their number.
func BenchmarkGather(b *testing.B) {
	history := func(tokens []string) row {
		return row{turn: turn{stream: events(store(nil, beeAI(tokens).stream))}}
	}
	for _, s := range []shape{
		{"messages", agentFramework}, {"messages in a task", agno}, {"statuses", beeAI}, {"history", history}, {"artifacts", springAlibaba},
	} {
		for _, n := range []int{1_000, 100_000} {
			b.Run(fmt.Sprint(s.name, "/", n), func(b *testing.B) {
				tokens := make([]string, n)
				for i := range tokens {
					tokens[i] = fmt.Sprintf(" t%03d", i%1000)
				}
				want, admitted := strings.Join(tokens, ""), connect(b, serve(b, recorded(s.row(tokens)), streamed))
				b.ReportAllocs()
				for b.Loop() {
					done, err := admitted.Run(b.Context(), client.Text(request))
					wiretest.Check(b, err)
					if done.Text() != want {
						b.Fatalf("got %d bytes, want %d", len(done.Text()), len(want))
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/token")
			})
		}
	}
}

// recorded encodes a row's stream beforehand and sends it at once, so that the time is the client's. The task can't be read.
func recorded(r row) row {
	var body []byte
	for _, event := range r.stream {
		body = fmt.Appendf(body, "data: %s\n\n", wiretest.Envelope(string(marshal(encode(event, r.version)))))
	}
	r.intercept = func(_ *agent, w http.ResponseWriter, c *call) bool {
		if c.streams() {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = w.Write(body)
		}
		return c.streams()
	}
	return r
}
