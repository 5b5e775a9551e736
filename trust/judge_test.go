package trust_test

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/trust"
)

func tenantRPC(url, tenant string) object {
	face := rpc(url)
	face["tenant"] = tenant
	return face
}

func (v *vendor) keepRecords() *bytes.Buffer {
	records := new(bytes.Buffer)
	v.config.Logger = slog.New(slog.NewJSONHandler(records, nil))
	return records
}

func TestEvidenceSaysWhenTheRequestsAreUnknown(t *testing.T) {
	for _, c := range []struct {
		name, sent, sealed string
		joined, want       bool
	}{
		{"a task of our own", "a b", "a b", false, false},
		{"a task that was only read", "", "a", true, true},
		{"a task that was only read, whose seal lists no request", "", "", true, true},
		{"a reply to another's task", "b", "a b", true, true},
		{"a named task that had only our messages", "a b", "a b", true, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := newVendor(t)
			records := v.keepRecords()
			v.publish()
			d := v.deliver("t-1", "Sulfide cells lead.")
			d.sent.Requests, d.sent.Joined, d.claims["requests"] = nil, c.joined, strings.Fields(c.sealed)
			for sum := range strings.FieldsSeq(c.sent) {
				d.sent.Requests = append(d.sent.Requests, gate.Request{Digest: sum})
			}
			got := must(v.judge(d)).Evidence().RequestsUnknown
			if got != c.want || strings.Contains(records.String(), `"requestsUnknown":true`) != c.want {
				t.Errorf("want %t, got %t and the records\n%s", c.want, got, records)
			}
		})
	}
}

func TestAFaultOfOurOwnPolicyGivesNoVerdictUntilItIsMended(t *testing.T) {
	for code, spoil := range map[trust.Code]func(*vendor){
		trust.AssuranceTooLow: func(v *vendor) { v.entry.Verify = trust.VerifyCard },
		trust.CRLUnusable: func(v *vendor) {
			v.entry.CRLs = must(trust.ParseCRLs(must(pkitest.CRL(v.ca, start.Add(-time.Hour), start.Add(-time.Second)))))
		},
	} {
		t.Run(string(code), func(t *testing.T) {
			v := newVendor(t)
			records, good := v.keepRecords(), v.entry
			v.publish()
			d := v.deliver("t-1", "Sulfide cells lead.")
			d.sent.Require = check.Artifacts
			spoil(v)
			_, err := v.judge(d)
			wantCode(t, err, code)
			if !errors.Is(err, trust.ErrNoVerdict) || strings.Contains(records.String(), "task.") {
				t.Fatalf("got %v and the records\n%s", err, records)
			}
			v.entry = good
			v.addCRL(nil)
			must(v.judge(d))
		})
	}
}

func TestAMovedInterfaceCostsOneCardFetch(t *testing.T) {
	for name, moved := range map[string]struct{ url, tenant string }{
		"a new URL":    {home + "/v2", ""},
		"a new tenant": {home + "/a2a", "acme"},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVendor(t)
			v.publish()
			must(v.admit())
			v.card["supportedInterfaces"] = []any{tenantRPC(moved.url, moved.tenant)}
			v.publish()
			d := v.deliver("t-1", "Sulfide cells lead.")
			d.claims["agent"], d.claims["tenant"], d.sent.Tenant = moved.url, moved.tenant, moved.tenant
			for range 3 {
				if _, err := v.judge(d); err != nil || v.count(cardURL) != 2 {
					t.Fatalf("got %v after %d fetches", err, v.count(cardURL))
				}
			}
		})
	}
}

func TestACardSaysWhenNoneOfItsKeysCouldPass(t *testing.T) {
	revoke := func(v *vendor) { v.entry.Revoked = []string{trust.Fingerprint(v.leaf.Cert)} }
	for _, c := range []struct {
		name    string
		want    trust.Code
		arrange func(*vendor)
	}{
		{"a good key", ok, func(*vendor) {}},
		{"no key", trust.SigningUndeclared, func(v *vendor) { v.params["keys"] = []any{} }},
		{"no key, where seals are waived", ok, func(v *vendor) {
			v.params["keys"], v.entry.Verify = []any{}, trust.VerifyCard
		}},
		{"an issuer outside the pin", trust.SignerMismatch, func(v *vendor) {
			v.entry.Issuers = []string{"other.example"}
		}},
		{"no root", trust.ChainUntrusted, func(v *vendor) { v.delegate(must(pkitest.SelfSigned(spec(issuer, nil)))) }},
		{"a revoked key", trust.KeyRevoked, revoke},
		{"a CRL that ran out", trust.CRLUnusable, func(v *vendor) { v.addCRL(nil); v.advance(2 * time.Hour) }},
		{"a revoked key after a good one", ok, func(v *vendor) {
			revoke(v)
			v.publishWith(must(v.ca.Leaf(spec(issuer, nil))))
		}},
		{"a revoked key after an expired one", trust.ChainExpired, func(v *vendor) {
			revoke(v)
			v.publishWith(must(v.ca.Leaf(spec(issuer, expired))))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := newVendor(t)
			c.arrange(v)
			v.publish()
			err := must(v.admit()).CheckKeys()
			if wantCode(t, err, c.want); err != nil {
				wantText(t, err, home)
			}
		})
	}
}

func TestACardsKeysAreCheckedAsOfEachCall(t *testing.T) {
	v := newVendor(t)
	v.entry.CRLs = must(trust.ParseCRLs(must(pkitest.CRL(v.ca, start, start.Add(time.Minute)))))
	v.publish()
	card := must(v.admit())
	wantCode(t, card.CheckKeys(), ok)
	v.advance(2 * time.Minute)
	wantCode(t, card.CheckKeys(), trust.CRLUnusable)
}
