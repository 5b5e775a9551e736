package proxy_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
)

// eachRoute runs a benchmark straight at the upstream, and through the proxy.
func eachRoute(b *testing.B, sizes []int, run func(b *testing.B, r *rig, c *wiretest.Caller, text string)) {
	for _, size := range sizes {
		for _, route := range []string{"direct", "proxied"} {
			b.Run(fmt.Sprintf("%dB/%s", size, route), func(b *testing.B) {
				r := newRig(b, cardV1)
				r.config.MaxBytes = 1 << 40 // since one result has as many chunks as the benchmark asks for
				c := r.start(0).direct()
				if route == "proxied" {
					c = r.dial(jsonrpc)
				}
				run(b, r, c, strings.Repeat("x", size))
			})
		}
	}
}

// measure reports how long once takes, at the median and the 99th percentile.
func measure(b *testing.B, once func()) {
	var took []time.Duration
	for b.Loop() {
		start := time.Now()
		once()
		took = append(took, time.Since(start))
	}
	slices.Sort(took)
	b.ReportMetric(float64(took[len(took)/2].Microseconds()), "p50-µs")
	b.ReportMetric(float64(took[len(took)*99/100].Microseconds()), "p99-µs")
}

// BenchmarkChunkDelay times a chunk from the upstream to the caller. The next is
// written only once it has come, so a proxy that held chunks back would hang.
func BenchmarkChunkDelay(b *testing.B) {
	eachRoute(b, []int{16, 4 << 10, 64 << 10, 256 << 10, 1 << 20}, func(b *testing.B, r *rig, c *wiretest.Caller, text string) {
		next := make(chan struct{})
		defer close(next)
		chunk := []byte("data: " + strings.Replace(secondChunk, `"2"`, `"`+text+`"`, 1) + "\n\n")
		r.answer(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "data: %s\n\n", workingTask)
			for more := true; more; _, _ = w.Write(chunk) {
				w.(http.Flusher).Flush()
				_, more = <-next
			}
		})
		_, stream, err := new(binding.JSONRPC).Open(b.Context(), c.Endpoint, c.Request(wire.SendStreaming, "go"))
		wiretest.Check(b, err)
		defer stream.Close(false)
		measure(b, func() {
			next <- struct{}{}
			pki.Must(stream.Next())
		})
	})
}

// BenchmarkSend times a blocking send that is answered at once with a result of
// the size given. Through the proxy, that takes two writes to disk, a key and a signature.
func BenchmarkSend(b *testing.B) {
	eachRoute(b, []int{16, 1 << 20}, func(b *testing.B, r *rig, c *wiretest.Caller, text string) {
		result, tasks := strings.Replace(completedTask, `"2"`, `"`+text+`"`, 1), 0
		r.answer(func(w http.ResponseWriter, _ *http.Request) {
			tasks++
			fmt.Fprintf(w, `{"result":{"task":{"id":"%d%s}}`, tasks, result[len(`{"id":"t`):])
		})
		offer := r.offer()
		measure(b, func() {
			c.Sent.TaskID = ""
			send := c.Request(wire.Send, "go")
			send.Message.SetMeta(profile.KeyMember, offer.NewKey())
			pki.Must(c.Try(send))
		})
	})
}

// BenchmarkRate has 256 callers send keyed messages that are answered at once, through httputil.ReverseProxy and
// then through the proxy, with its store in a file. The callers and the upstream share its cores.
func BenchmarkRate(b *testing.B) {
	var tasks atomic.Int64
	result := completedTask[strings.Index(completedTask, `"status"`):]
	for _, agent := range []struct {
		name string
		task func(message []byte) string
	}{
		{"counted", func([]byte) string { return fmt.Sprintf(`{"id":"%d","contextId":"c",%s`, tasks.Add(1), result) }},
		{"random", func([]byte) string {
			return fmt.Sprintf(`{"id":"%s","contextId":"%s",%s`, a2a.NewTaskID(), a2a.NewContextID(), result)
		}},
		{"history", func(message []byte) string { // as the SDKs answer
			dated := strings.Replace(result, `"state"`, `"timestamp":"`+time.Now().Format(time.RFC3339Nano)+`","state"`, 1)
			return fmt.Sprintf(`{"id":"%s","contextId":"%s","history":[%s],%s`, a2a.NewTaskID(), a2a.NewContextID(), message, dated)
		}},
	} {
		for _, route := range []string{"httputil", "proxy"} {
			b.Run(agent.name+"/"+route, func(b *testing.B) { measureRate(b, route, agent.task) })
		}
	}
}

func measureRate(b *testing.B, route string, task func(message []byte) string) {
	const callers = 256
	r := newRig(b, cardV1).start(0)
	r.answer(func(w http.ResponseWriter, req *http.Request) {
		_, message, _ := bytes.Cut(pki.Must(io.ReadAll(req.Body)), []byte(`"message":`))
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":7,"result":{"task":%s}}`, task(message[:len(message)-len("}}")]))
	})
	pooled := func() *http.Transport {
		transport := &http.Transport{MaxIdleConnsPerHost: callers}
		b.Cleanup(transport.CloseIdleConnections)
		return transport
	}
	front, offer, web := r.config.URL, r.offer(), &http.Client{Transport: pooled()}
	if route == "httputil" {
		plain := httputil.NewSingleHostReverseProxy(pki.Must(url.Parse(r.upstream.URL)))
		plain.Transport, front = pooled(), wiretest.Serve(b, plain)
	}
	b.SetParallelism(callers / runtime.GOMAXPROCS(0))
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			keyed := fmt.Sprintf(`"%s","metadata":{%q:%q}`, a2a.NewMessageID(), profile.KeyMember, offer.NewKey())
			body := strings.NewReader(rpc("SendMessage", strings.Replace(hello, `"`+helloID+`"`, keyed, 1)))
			resp, err := web.Post(front+"/rpc", "application/json", body)
			wiretest.Check(b, err)
			answer := pki.Must(io.ReadAll(resp.Body))
			if resp.Body.Close(); bytes.Contains(answer, []byte(profile.SealKey)) != (route == "proxy") {
				b.Errorf("got %s", answer)
			}
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "sends/s")
}
