package sign_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign"
)

// BenchmarkSealer is one task's whole cost: its chunks and its signature.
func BenchmarkSealer(b *testing.B) {
	v := newVendor(b)
	signer := pki.Must(sign.NewSigner(v.card, v.config))
	task := a2a.TaskInfo{TaskID: "t", ContextID: "c"}
	for _, size := range []struct{ chunks, bytes int }{{1, 16}, {1, 1 << 20}, {1_000, 16}, {100_000, 16}} {
		b.Run(fmt.Sprintf("%dx%dB", size.chunks, size.bytes), func(b *testing.B) {
			chunk := a2a.NewArtifactUpdateEvent(task, "a", a2a.NewTextPart(strings.Repeat("x", size.bytes)))
			b.ReportAllocs()
			for b.Loop() {
				sealer := pki.Must(signer.Sealer("", task))
				sealer.Requests = []string{"request"}
				for range size.chunks {
					pki.Must(sealer.Next(chunk))
				}
				pki.Must(sealer.Next(a2a.NewStatusUpdateEvent(task, a2a.TaskStateCompleted, nil)))
			}
		})
	}
}

// BenchmarkAgent is a blocking send over loopback, to a2a-go with and without
// the signer. The text is in the request, the artifact and the final message.
func BenchmarkAgent(b *testing.B) {
	for _, size := range []int{16, 1 << 20} {
		for _, kind := range []string{"stock", "signing", "keyed"} {
			b.Run(fmt.Sprintf("%dB/%s", size, kind), func(b *testing.B) {
				v := newVendor(b).start(wiretest.Echo(nil))
				c, text := v.dial(jsonrpc), strings.Repeat("x", size)
				if kind == "stock" {
					c.Endpoint.URL = wiretest.Serve(b, a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(wiretest.Echo(nil), wiretest.Options()...)))
				}
				offer := profile.OnceOf(v.Describe(v.card).Capabilities.Extensions)
				for b.Loop() {
					c.Sent.TaskID = ""
					send := c.Request(wire.Send, text)
					if kind == "keyed" {
						send.Message.SetMeta(profile.KeyMember, offer.NewKey())
					}
					pki.Must(c.Try(send))
				}
			})
		}
	}
}
