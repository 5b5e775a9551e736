package trust_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/trust"
)

func wantTyped(t *testing.T, err error) {
	t.Helper()
	if err != nil && (!errors.As(err, new(*trust.Error)) || bytes.ContainsAny([]byte(err.Error()), "\x1b\r\n")) {
		t.Fatalf("untyped, or unsafe to print: %q", err)
	}
}

func FuzzUnsignedCardsAreCalledOnlyAtTheirOrigin(f *testing.F) {
	for _, c := range signedCards(f) {
		f.Add(c.bytes())
	}
	f.Add([]byte(`{"url":"http://[::]:1/a","additionalInterfaces":[{"url":"//x","transport":"rest"}],` +
		`"security":["a"],"securitySchemes":{"a":{"type":"oauth2"}}}`))
	f.Fuzz(func(t *testing.T, served []byte) {
		s := newSite(t, trust.Entry{URL: "https://agent.vendor.example", Verify: trust.VerifyTransport})
		s.serve(s.url+profile.CardPath, served)
		card, err := s.admit()
		if wantTyped(t, err); err != nil {
			return
		}
		for _, i := range card.Interfaces() {
			if i.Binding != a2a.TransportProtocolGRPC && !s.lookup().Route.Vouches(i.URL) {
				t.Errorf("%q would be called", i.URL)
			}
		}
		if _, err := json.Marshal(card.AgentCard()); err != nil {
			t.Error(err)
		}
	})
}

func FuzzSignedCardsAdmitOnlySignedInterfaces(f *testing.F) {
	signed := map[trust.Interface]bool{}
	for _, c := range signedCards(f) {
		f.Add(c.bytes())
		for _, i := range must(admitSigned(f, c.bytes())).Interfaces() {
			signed[i] = true
		}
	}
	f.Fuzz(func(t *testing.T, served []byte) {
		card, err := admitSigned(t, served)
		if wantTyped(t, err); err != nil {
			return
		}
		for _, i := range card.Interfaces() {
			if !signed[i] {
				t.Errorf("no one signed %+v", i)
			}
		}
	})
}

func FuzzOnlyTheSignedSealPasses(f *testing.F) {
	cases := vectors(f, "gate")
	for _, v := range cases {
		claim, _ := v.claim()
		seal, _ := claim.Metadata[profile.SealKey].(string)
		f.Add(seal)
	}
	card := must(cases[0].site(f).admit())
	f.Fuzz(func(t *testing.T, seal string) {
		claim, sent := cases[0].claim()
		genuine := claim.Metadata[profile.SealKey]
		claim.Metadata[profile.SealKey] = seal
		_, err := resolver.Judge(t.Context(), func(context.Context, *resolver.Card) (*resolver.Card, error) { return card, nil }, claim, sent)
		if wantTyped(t, err); (err == nil) != (seal == genuine) {
			t.Fatal(err)
		}
	})
}

func FuzzAPolicyFileLoadsOrIsRefused(f *testing.F) {
	f.Add(policyFile("trust.yaml"), home)
	f.Add([]byte(`{"agents":[&a {"url":"http://localhost/a","verify":"transport"},{<<: *a, url: "http://[::1]"}]}`), "http://localhost/a/%2e")
	f.Fuzz(func(t *testing.T, file []byte, url string) {
		policy, err := trust.ParsePolicy(file, policyDir)
		if (policy == nil) == (err == nil) {
			t.Fatal(policy, err)
		}
		route, err := resolver.Route(policy, url)
		if wantTyped(t, err); err == nil && !route.Relayed() && !route.Vouches(route.URL) {
			t.Fatalf("%q is routed to another origin's entry", url)
		}
	})
}

func FuzzAReceiptProvesOnlyWhatWasSealed(f *testing.F) {
	policy := must(trust.LoadPolicy(policyDir + "/trust.yaml"))
	genuine := must(os.ReadFile("testdata/receipt-v1.json"))
	want := must(trust.VerifyReceipt(policy, genuine, yearsLater()))
	f.Add(genuine)
	f.Add(append(bytes.Clone(genuine[:bytes.Index(genuine, []byte(`,"countersignature"`))]), '}'))
	f.Add(must(os.ReadFile("testdata/receipt-v1-digests.json")))
	f.Fuzz(func(t *testing.T, receipt []byte) {
		proof, err := trust.VerifyReceipt(policy, receipt, yearsLater())
		if wantTyped(t, err); err == nil &&
			(proof.SealHash != want.SealHash || proof.HasContent && !bytes.Equal(encode(proof.Artifacts), encode(want.Artifacts))) {
			t.Fatalf("it proves %+v", proof)
		}
	})
}
