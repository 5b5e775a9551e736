package trust_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math/big"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

func TestEachGateStepRefusesWhatItShould(t *testing.T) {
	type change = func(*vendor, *delivery)
	claim := func(name string, value any) change { return func(_ *vendor, d *delivery) { d.claims[name] = value } }
	header := func(name string, value any) change { return func(_ *vendor, d *delivery) { d.header[name] = value } }
	spoil := func(f func(string) any) change { return func(_ *vendor, d *delivery) { d.spoil = f } }
	payload := func(text string) change {
		return spoil(func(seal string) any {
			parts := strings.Split(seal, ".")
			return parts[0] + "." + base64.RawURLEncoding.EncodeToString([]byte(text)) + "." + parts[2]
		})
	}
	use := func(v *vendor, d *delivery, leaf *pki.Identity) { v.delegate(leaf); d.key = leaf.Key }
	leaf := func(alter func(*x509.Certificate)) change {
		return func(v *vendor, d *delivery) { use(v, d, must(v.ca.Leaf(spec(issuer, alter)))) }
	}
	ca := func(alter func(*x509.Certificate)) change {
		return func(v *vendor, d *delivery) {
			v.ca = must(pkitest.Intermediate(v.root, spec("delegation", alter)))
			leaf(nil)(v, d)
		}
	}
	keyed := func(kind pki.KeyType, alg string) change {
		return func(v *vendor, d *delivery) {
			s := spec(issuer, nil)
			s.KeyType, d.alg = kind, alg
			use(v, d, must(v.ca.Leaf(s)))
		}
	}
	crl := func(v *vendor, by *pki.Identity, next time.Duration, revoked ...*x509.Certificate) {
		v.entry.CRLs = append(v.entry.CRLs, must(trust.ParseCRLs(must(pkitest.CRL(by, start.Add(-time.Hour), start.Add(next), revoked...))))...)
	}
	lapsed := func(c *x509.Certificate) { c.NotAfter = start.Add(-time.Second) }
	// A capital letter is a send whose fate is unknown.
	requests := func(sent, sealed string, joined bool) change {
		return func(_ *vendor, d *delivery) {
			d.sent.Requests, d.sent.Joined, d.claims["requests"] = nil, joined, strings.Fields(sealed)
			for _, id := range strings.Fields(sent) {
				d.sent.Requests = append(d.sent.Requests, gate.Request{Digest: strings.ToLower(id), Uncertain: id != strings.ToLower(id)})
			}
		}
	}
	direct := func(context string) change {
		return func(_ *vendor, d *delivery) {
			d.artifacts, d.claim.Direct, d.claim.TaskID, d.claim.ContextID, d.sent.ContextID = nil, true, "", context, "c-1"
			d.claims["taskId"], d.claims["contextId"] = "", context
			d.sealContent()
		}
	}
	for _, c := range []struct {
		name   string
		want   trust.Code
		change change
	}{
		{"an honest result", ok, func(*vendor, *delivery) {}},
		{"an unknown claim", ok, claim("later", object{"a": []any{1}})},
		{"ES384", ok, keyed(pki.ES384, "ES384")},
		{"PS256", ok, keyed(pki.RS256, "PS256")},
		{"1: no key", trust.SigningUndeclared, func(v *vendor, _ *delivery) { v.params["keys"] = []any{} }},
		{"2: a null seal", trust.SealMissing, spoil(func(string) any { return nil })},
		{"3: not a string", trust.SealMalformed, spoil(func(string) any { return object{} })},
		{"3: four parts", trust.SealMalformed, spoil(func(s string) any { return s + ".AAAA" })},
		{"3: padding", trust.SealMalformed, spoil(func(s string) any { return s + "==" })},
		{"3: a line break", trust.SealMalformed, spoil(func(s string) any { return s + "\n" })},
		{"3: another header member", trust.SealMalformed, header("jku", "https://evil.example")},
		{"3: an unencoded payload", trust.SealMalformed, header("b64", false)},
		{"3: no kid", trust.SealMalformed, header("kid", nil)},
		{"3: a kid that is a number", trust.SealMalformed, header("kid", 1)},
		{"3: HMAC", trust.SealMalformed, func(_ *vendor, d *delivery) { d.alg, d.key = "HS256", make([]byte, 32) }},
		{"3: no createdAt", trust.SealMalformed, claim("createdAt", nil)},
		{"3: a createdAt without a zone", trust.SealMalformed, claim("createdAt", "2027-01-02T10:00:00")},
		{"3: requests that are no list", trust.SealMalformed, claim("requests", "abc")},
		{"3: an artifact twice", trust.SealMalformed, claim("artifacts", []profile.SealedArtifact{{ID: "a"}, {ID: "a"}})},
		{"3: a claim twice", trust.SealMalformed, payload(`{"createdAt":"2027-01-02T10:00:00Z","iss":"a","iss":"b"}`)},
		{"3: too deep", trust.SealMalformed, payload(`{"x":` + strings.Repeat("[", 200))},
		{"4: an undeclared key", trust.SignerMismatch, header("kid", "k2")},
		{"5: another issuer", trust.SignerMismatch, claim("iss", "other.example")},
		{"5: outside the pin", trust.SignerMismatch, func(v *vendor, _ *delivery) { v.entry.Issuers = []string{"other.example"} }},
		{"5: a pin in capitals", ok, func(v *vendor, _ *delivery) { v.entry.Issuers = []string{strings.ToUpper(issuer)} }},
		{"6: ahead by the skew", ok, claim("createdAt", stamp(time.Minute))},
		{"6: ahead by more", trust.SealTimeInvalid, claim("createdAt", stamp(61*time.Second))},
		{"6: before the send by the skew", ok, claim("createdAt", stamp(-time.Minute))},
		{"6: before the send by more", trust.SealTimeInvalid, claim("createdAt", stamp(-61*time.Second))},
		{"7: a leaf that is not yet valid", trust.ChainExpired, leaf(func(c *x509.Certificate) { c.NotBefore = start.Add(time.Second) })},
		{"7: an expired intermediate", trust.ChainExpired, ca(lapsed)},
		{"7: expired since the seal", ok, func(v *vendor, d *delivery) { leaf(lapsed)(v, d); d.claims["createdAt"] = stamp(-time.Minute) }},
		{"7: expired since the seal, with no known send", trust.ChainExpired, func(v *vendor, d *delivery) {
			leaf(lapsed)(v, d)
			d.claims["createdAt"], d.sent.First = stamp(-time.Minute), time.Time{}
		}},
		{"8: a leaf without usages", trust.ChainKeyUsage, leaf(func(c *x509.Certificate) { c.KeyUsage = 0 })},
		{"8: a leaf that is an authority", trust.ChainKeyUsage, leaf(func(c *x509.Certificate) { c.IsCA, c.BasicConstraintsValid = true, true })},
		{"9: any extended usage", ok, leaf(func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning} })},
		{"9: an intermediate as the anchor", ok, func(v *vendor, _ *delivery) {
			v.entry.Roots = []*x509.Certificate{v.ca.Cert}
			v.declare(v.leaf.Cert, v.ca.Cert, v.root.Cert)
		}},
		{"9: a missing intermediate", trust.ChainUntrusted, func(v *vendor, _ *delivery) { v.declare(v.leaf.Cert) }},
		{"9: links out of order", trust.ChainUntrusted, func(v *vendor, d *delivery) {
			lower := must(pkitest.Intermediate(v.ca, spec("lower", nil)))
			use(v, d, must(lower.Leaf(spec(issuer, nil))))
			v.declare(v.leaf.Cert, v.ca.Cert, lower.Cert)
		}},
		{"9: a link after the root", trust.ChainUntrusted, func(v *vendor, _ *delivery) {
			v.declare(v.leaf.Cert, v.ca.Cert, v.root.Cert, v.ca.Cert)
		}},
		{"9: only the root", trust.ChainUntrusted, func(v *vendor, d *delivery) { v.declare(v.root.Cert); d.key = v.root.Key }},
		{"9: a link that is no certificate", trust.ChainUntrusted, func(v *vendor, _ *delivery) { v.key["delegationCert"] = []string{"AAAA"} }},
		{"9: an intermediate that is no authority", trust.ChainUntrusted, func(v *vendor, d *delivery) {
			use(v, d, must(v.leaf.Leaf(spec(issuer, nil))))
		}},
		{"9: a name that the intermediate may not give", trust.ChainUntrusted, ca(func(c *x509.Certificate) {
			c.PermittedDNSDomains = []string{"other.example"}
		})},
		{"10: a name in capitals", ok, leaf(func(c *x509.Certificate) { c.DNSNames = []string{strings.ToUpper(issuer)} })},
		{"10: only a common name", trust.SignerMismatch, leaf(func(c *x509.Certificate) { c.DNSNames = nil })},
		{"10: a wildcard", trust.SignerMismatch, func(v *vendor, d *delivery) {
			leaf(func(c *x509.Certificate) { c.DNSNames = []string{"*.example"} })(v, d)
			v.key["issuer"], d.claims["iss"] = "*.example", "*.example"
		}},
		{"10: a letter that only folds alike", trust.SignerMismatch, func(v *vendor, d *delivery) {
			lookalike := strings.Replace(issuer, "s", "ſ", 1)
			v.key["issuer"], d.claims["iss"] = lookalike, lookalike
		}},
		{"11: a denied intermediate", trust.KeyRevoked, func(v *vendor, _ *delivery) {
			v.entry.Revoked = []string{strings.ToUpper(trust.Fingerprint(v.ca.Cert))}
		}},
		{"11: a denied root", trust.KeyRevoked, func(v *vendor, _ *delivery) { v.entry.Revoked = []string{trust.Fingerprint(v.root.Cert)} }},
		{"11: a current CRL without it", ok, func(v *vendor, _ *delivery) { crl(v, v.ca, time.Hour, v.ca.Cert) }},
		{"11: a leaf on its CRL", trust.KeyRevoked, func(v *vendor, _ *delivery) { crl(v, v.ca, time.Hour, v.leaf.Cert) }},
		{"11: an intermediate on the root's CRL", trust.KeyRevoked, func(v *vendor, _ *delivery) { crl(v, v.root, time.Hour, v.ca.Cert) }},
		{"11: a CRL that ran out", trust.CRLUnusable, func(v *vendor, _ *delivery) { crl(v, v.ca, -time.Second) }},
		{"11: a leaf on a CRL that ran out", trust.KeyRevoked, func(v *vendor, _ *delivery) {
			crl(v, v.ca, -time.Second, v.leaf.Cert)
		}},
		{"11: a revoked intermediate above a CRL that ran out", trust.KeyRevoked, func(v *vendor, _ *delivery) {
			crl(v, v.ca, -time.Second)
			crl(v, v.root, time.Hour, v.ca.Cert)
		}},
		{"12: a forgery under a CRL that ran out", trust.SignatureInvalid, func(v *vendor, d *delivery) {
			crl(v, v.ca, -time.Second)
			d.key = v.ca.Key
		}},
		{"14: altered content under a CRL that ran out", trust.DigestMismatch, func(v *vendor, d *delivery) {
			crl(v, v.ca, -time.Second)
			d.artifacts[0].Name = "Other"
		}},
		{"11: an old CRL beside a current one", ok, func(v *vendor, _ *delivery) { crl(v, v.ca, -time.Second); crl(v, v.ca, time.Hour) }},
		{"11: the CRL of an authority with the same name", ok, func(v *vendor, _ *delivery) {
			crl(v, must(pki.NewRoot(spec("delegation", nil))), time.Hour, v.leaf.Cert)
		}},
		{"11: a leaf on a CRL that names its issuer's key otherwise", trust.KeyRevoked, func(v *vendor, _ *delivery) {
			renewed := spec("delegation", func(c *x509.Certificate) { c.SubjectKeyId = []byte{1} })
			renewed.Key = v.ca.Key
			crl(v, must(pkitest.Intermediate(v.root, renewed)), time.Hour, v.leaf.Cert)
		}},
		{"11: a CRL that its issuer didn't sign", trust.CRLUnusable, func(v *vendor, _ *delivery) {
			crl(v, must(pki.NewRoot(spec("delegation", func(c *x509.Certificate) { c.SubjectKeyId = v.ca.Cert.SubjectKeyId }))), time.Hour)
		}},
		{"12: the intermediate's key", trust.SignatureInvalid, func(v *vendor, d *delivery) { d.key = v.ca.Key }},
		{"12: an algorithm that doesn't fit the leaf", trust.SignatureInvalid, func(_ *vendor, d *delivery) {
			d.alg, d.key = "EdDSA", must(pki.NewKey(pki.EdDSA))
		}},
		{"12: no signature", trust.SignatureInvalid, spoil(func(s string) any { return s[:strings.LastIndex(s, ".")+1] })},
		{"13: an interface that was dropped", trust.BindingMismatch, func(v *vendor, d *delivery) {
			v.card["supportedInterfaces"], d.claims["agent"] = []any{rpc(home + "/a2a"), rpc("https://other.example")}, "https://other.example"
		}},
		{"13: the card's URL where an endpoint is called", ok, func(v *vendor, _ *delivery) { v.entry.Endpoint = "https://gw.example/x" }},
		{"13: another tenant", trust.BindingMismatch, func(_ *vendor, d *delivery) { d.sent.Tenant = "acme" }},
		{"13: the URL of one interface and the tenant of another", trust.BindingMismatch, func(v *vendor, d *delivery) {
			v.card["supportedInterfaces"] = []any{rpc(home + "/a2a"), tenantRPC(home+"/acme", "acme")}
			d.sent.Tenant, d.claims["tenant"] = "acme", "acme"
		}},
		{"13: another context", trust.BindingMismatch, claim("contextId", "c-2")},
		{"13: not the task that was asked about", trust.BindingMismatch, func(_ *vendor, d *delivery) { d.sent.TaskID = "t-2" }},
		{"13: not the context that was sent", trust.BindingMismatch, func(_ *vendor, d *delivery) { d.sent.ContextID = "c-2" }},
		{"13: a direct reply without ids, where none was sent", ok, func(v *vendor, d *delivery) { direct("")(v, d); d.sent.ContextID = "" }},
		{"13: a direct reply in the context that was sent", ok, direct("c-1")},
		{"13: a direct reply without the context that was sent", trust.BindingMismatch, direct("")},
		{"13: a direct reply without the task that was sent", trust.BindingMismatch, func(v *vendor, d *delivery) {
			direct("c-1")(v, d)
			d.sent.TaskID = "t-1"
		}},
		{"13: a direct reply in another context", trust.BindingMismatch, direct("c-2")},
		{"13: several turns", ok, requests("a b c", "a b c", false)},
		{"13: turns out of order", trust.BindingMismatch, requests("a b", "b a", false)},
		{"13: a turn left out", trust.BindingMismatch, requests("a b", "b", false)},
		{"13: a turn put before", trust.BindingMismatch, requests("b", "a b", false)},
		{"13: a turn put after", trust.BindingMismatch, requests("a", "a b", false)},
		{"13: a turn listed twice", trust.BindingMismatch, requests("a a", "a a", false)},
		{"13: an uncertain turn that arrived", ok, requests("a B c", "a b c", false)},
		{"13: an uncertain turn that didn't", ok, requests("a B c", "a c", false)},
		{"13: an uncertain turn that was sent again", ok, requests("a B b", "a b", false)},
		{"13: a turn that was sent again, left out", trust.BindingMismatch, requests("a B b", "a", false)},
		{"13: an answer to nothing", trust.BindingMismatch, requests("A", "", false)},
		{"13: a late join", ok, requests("c", "a b c", true)},
		{"13: a late join that isn't the end", trust.BindingMismatch, requests("b", "a b c", true)},
		{"14: a renamed artifact", trust.DigestMismatch, func(_ *vendor, d *delivery) { d.artifacts[0].Name = "Other" }},
		{"14: an artifact twice", trust.DigestMismatch, func(_ *vendor, d *delivery) { d.artifacts = append(d.artifacts, d.artifacts[0]) }},
		{"14: a part without content", trust.DigestMismatch, func(_ *vendor, d *delivery) { d.artifacts[0].Parts[0].Content = nil }},
		{"14: a dropped message", trust.DigestMismatch, func(_ *vendor, d *delivery) { d.claim.Message = nil }},
		{"14: an added message", trust.DigestMismatch, claim("message", nil)},
		{"less than the caller requires", trust.AssuranceTooLow, func(v *vendor, d *delivery) {
			v.entry.Verify, d.sent.Require = trust.VerifyCard, check.Artifacts
		}},
		{"a misspelt requirement", trust.AssuranceTooLow, func(_ *vendor, d *delivery) { d.sent.Require = "artifact" }},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := newVendor(t)
			d := v.deliver("t-1", "Sulfide cells lead.")
			c.change(v, d)
			v.publish()
			result, err := v.judge(d)
			wantCode(t, err, c.want)
			refusal, _ := errors.AsType[*trust.Error](err)
			if err != nil && (result != nil || refusal.Agent != home || refusal.TaskID != d.claim.TaskID || refusal.Hint == "") {
				t.Fatalf("result %v came with %#v", result, refusal)
			}
			if open := c.want == trust.CRLUnusable || c.want == trust.AssuranceTooLow; errors.Is(err, trust.ErrNoVerdict) != open {
				t.Fatalf("want no verdict: %t, got %v", open, err)
			}
		})
	}
}

func TestALinkWithAHugeKeyIsRefusedUnchecked(t *testing.T) {
	v := newVendor(t)
	d := v.deliver("t-1", "Sulfide cells lead.")
	huge := &rsa.PublicKey{N: new(big.Int).SetBit(big.NewInt(1), 16384, 1), E: 65537}
	link := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: v.ca.Cert.Subject, NotBefore: v.ca.Cert.NotBefore, NotAfter: v.ca.Cert.NotAfter,
		KeyUsage: v.ca.Cert.KeyUsage, IsCA: true, BasicConstraintsValid: true,
	}, v.root.Cert, huge, v.root.Key))))
	for _, chain := range [][]*x509.Certificate{{v.leaf.Cert, link}, {v.leaf.Cert, v.ca.Cert, v.root.Cert, link}} {
		v.declare(chain...)
		v.scope += "afresh"
		v.publish()
		_, err := v.judge(d)
		wantCode(t, err, trust.ChainUntrusted)
		wantText(t, err, "16385 bits")
	}
}

func TestAResultHoldsOnlyWhatWasSealed(t *testing.T) {
	v := newVendor(t)
	v.publish()
	d := v.deliver("t-1", "Sulfide cells lead.")
	slices.Reverse(d.artifacts)
	unsigned := object{profile.VerdictKey: "forged"}
	d.artifacts[0].Metadata, d.artifacts[0].Parts[0].Metadata, d.claim.Message.Metadata = unsigned, unsigned, unsigned
	d.claim.Message.ReferenceTasks, d.claim.Message.ContextID = []a2a.TaskID{"forged"}, "forged"
	result := must(v.judge(d))
	if text := string(encode([]any{result.Artifacts(), result.Message()})); strings.Contains(text, "forged") ||
		result.Artifacts()[0].ID != "report" {
		t.Errorf("the result is %s", text)
	}
	e := result.Evidence()
	wantChain := []string{trust.Fingerprint(v.leaf.Cert), trust.Fingerprint(v.ca.Cert)}
	if e.Assurance != trust.VerifyArtifacts || e.Issuer != issuer || e.KeyID != "k1" || e.Peer != home ||
		!slices.Equal(e.Chain, wantChain) || !e.SealedAt.Equal(start) {
		t.Errorf("the evidence is %+v", e)
	}
}

func TestLowerLevelsWaiveTheSealAndSaySo(t *testing.T) {
	for _, level := range []trust.Assurance{trust.VerifyCard, trust.VerifyTransport} {
		v := newVendor(t)
		v.entry.Verify = level
		v.publish()
		d := v.deliver("t-1", "Sulfide cells lead.")
		d.key = v.ca.Key
		result := must(v.judge(d))
		if e := result.Evidence(); e.Assurance != level || e.Issuer != "" || e.SealHash != "" || len(result.Parts()) != 3 ||
			result.Parts()[0].Metadata != nil {
			t.Errorf("at %s the evidence is %+v", level, e)
		}
		_, err := result.Receipt(trust.ReceiptOptions{})
		wantCode(t, err, trust.AssuranceTooLow)
	}
}

func TestAKeyRotationCostsOneCardFetch(t *testing.T) {
	v := newVendor(t)
	v.publish()
	must(v.admit())
	v.key["keyId"] = "k2"
	v.delegate(must(v.ca.Leaf(spec(issuer, nil))))
	v.publish()
	for range 3 {
		must(v.judge(v.deliver("t-1", "Sulfide cells lead.")))
	}
	if n := v.count(cardURL); n != 2 {
		t.Fatalf("%d fetches", n)
	}
}

func TestARootThatExpiresWithinACardsWindowStopsVouching(t *testing.T) {
	v := newVendor(t)
	v.root = must(pki.NewRoot(spec("root", func(c *x509.Certificate) { c.NotAfter = start.Add(time.Minute) })))
	v.entry.Roots = []*x509.Certificate{v.root.Cert}
	v.delegate(must(v.root.Leaf(spec(issuer, nil))))
	v.publish()
	early := v.deliver("t-1", "Sulfide cells lead.")
	must(v.judge(early))
	v.advance(2 * time.Minute)
	_, err := v.judge(v.deliver("t-2", "Sulfide cells lead."))
	wantCode(t, err, trust.ChainUntrusted)
	must(v.judge(early))
}

func TestWithoutACurrentCardThereIsNoVerdict(t *testing.T) {
	v := newVendor(t)
	v.publish()
	old := must(v.admit())
	d := v.deliver("t-1", "Sulfide cells lead.")
	v.advance(5 * time.Minute)
	v.status(cardURL, http.StatusServiceUnavailable)
	var unmarshalled trust.Card
	_ = json.Unmarshal(encode(old.AgentCard()), &unmarshalled) //nolint:staticcheck // that it can't work is the point
	for name, cards := range map[string]resolver.CardFunc{
		"the fetch fails": v.cards,
		"an old card":     func(context.Context, *resolver.Card) (*resolver.Card, error) { return old, nil },
		"a made-up card": func(context.Context, *resolver.Card) (*resolver.Card, error) {
			return &resolver.Card{Card: &unmarshalled}, nil
		},
		"no card": func(context.Context, *resolver.Card) (*resolver.Card, error) { return nil, nil },
	} {
		if _, err := resolver.Judge(t.Context(), cards, d.sealed(), d.sent); !errors.Is(err, trust.ErrNoVerdict) ||
			!strings.Contains(err.Error(), "t-1") {
			t.Errorf("%s: %v", name, err)
		}
	}
	v.publish()
	must(v.judge(d))
}

func TestZeroValuesAreInert(t *testing.T) {
	result := judged{new(task.Completed)}
	if _, err := result.Receipt(trust.ReceiptOptions{}); err == nil || result.Evidence().Assurance.AtLeast("") ||
		len(new(task.Verified).Forward()) > 0 {
		t.Error("a zero Result passes for one")
	}
	var card trust.Card
	if new(resolver.Card).Fresh() || card.Assurance() != "" || len(card.AgentCard().SupportedInterfaces) > 0 {
		t.Error("a zero Card passes for one")
	}
	for _, policy := range []*trust.Policy{nil, {}} {
		_, err := resolver.Route(policy, home)
		wantCode(t, err, trust.AgentUnknown)
	}
}
