package trust_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/trust"
)

func BenchmarkAdmission(b *testing.B) {
	v := newVendor(b)
	v.publish()
	l := v.lookup()
	b.Run("cold", func(b *testing.B) {
		for b.Loop() {
			must(resolver.New(v.config).Card(b.Context(), l, nil))
		}
	})
	b.Run("warm", func(b *testing.B) {
		for b.Loop() {
			must(v.resolver().Card(b.Context(), l, nil))
		}
	})
}

func BenchmarkVerdict(b *testing.B) {
	v := newVendor(b)
	v.publish()
	b.Run("bare ECDSA", func(b *testing.B) {
		key, sum := v.leaf.Key.(*ecdsa.PrivateKey), sha256.Sum256(nil)
		signature := must(ecdsa.SignASN1(rand.Reader, key, sum[:]))
		for b.Loop() {
			ecdsa.VerifyASN1(&key.PublicKey, sum[:], signature)
		}
	})
	b.Run("1 KiB", func(b *testing.B) {
		d, l := v.deliver("t-1", strings.Repeat("x", 1<<10)), v.lookup()
		d.artifacts = d.artifacts[:1]
		d.sealContent()
		cards := func(ctx context.Context, outdated *resolver.Card) (*resolver.Card, error) {
			return v.resolver().Card(ctx, l, outdated)
		}
		claim := d.sealed()
		for b.Loop() {
			claim.Artifacts = new(digest.Assembly)
			claim.Artifacts.Snapshot(d.artifacts)
			must(resolver.Judge(b.Context(), cards, claim, d.sent))
		}
	})
}

func BenchmarkPolicyOf10000Agents(b *testing.B) {
	file := []byte("agents:\n")
	for i := range 10000 {
		file = fmt.Appendf(file, "  - url: https://hub.example/agents/%d\n    roots: root.pem\n    cardKeys: card-keys.json\n", i)
	}
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			must(trust.ParsePolicy(file, policyDir))
		}
	})
	b.Run("route", func(b *testing.B) {
		policy := must(trust.ParsePolicy(file, policyDir))
		for b.Loop() {
			must(resolver.Route(policy, "https://hub.example/agents/9999/.well-known/agent-card.json"))
		}
	})
}

func BenchmarkReceipt(b *testing.B) {
	v := newVendor(b)
	v.publish()
	for _, kib := range []int{1, 1 << 10, 10 << 10} {
		result := must(v.judge(v.deliver("t-1", strings.Repeat("x", kib<<10))))
		b.Run(fmt.Sprintf("write %d KiB", kib), func(b *testing.B) {
			for b.Loop() {
				must(result.Receipt(trust.ReceiptOptions{}))
			}
		})
		b.Run(fmt.Sprintf("verify %d KiB", kib), func(b *testing.B) {
			policy, receipt := v.policy(), must(result.Receipt(trust.ReceiptOptions{}))
			for b.Loop() {
				must(trust.VerifyReceipt(policy, receipt, yearsLater()))
			}
		})
	}
}
