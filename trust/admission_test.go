package trust_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

func TestEachAdmissionStepRefusesWhatItShould(t *testing.T) {
	raw := func(body string) func(*vendor) { return func(v *vendor) { v.serve(cardURL, []byte(body)) } }
	signed := func(change func(*vendor)) func(*vendor) { return func(v *vendor) { change(v); v.publish() } }
	relayed := func(change func(*vendor)) func(*vendor) { return func(v *vendor) { v.useRelay(); change(v) } }
	param := func(name string, value any) func(*vendor) { return signed(func(v *vendor) { v.params[name] = value }) }
	member := func(name string, value any) func(*vendor) { return signed(func(v *vendor) { v.card[name] = value }) }
	afterSigning := func(change func(card object)) func(*vendor) {
		return func(v *vendor) {
			card := v.sign(v.card)
			change(card)
			v.post(card)
		}
	}
	unpinned := func(change func(*vendor)) func(*vendor) {
		return signed(func(v *vendor) { v.entry.CardKeys = nil; change(v) })
	}
	// The entry is one tenant of a shared origin, whose card names its own keys.
	tenant := func(jku string, change func(*vendor)) func(*vendor) {
		return unpinned(func(v *vendor) {
			v.entry.URL, v.url, v.params["agentUrl"], v.cardHeader["jku"] = home+"/a", home+"/a", home+"/a", jku
			v.serve(jku, v.jwks())
			v.serve(home+"/a"+profile.CardPath, encode(v.sign(v.card)))
			change(v)
		})
	}
	withKeyOps := func(v *vendor, operation string) []byte {
		return bytes.Replace(v.jwks(), []byte(`"kty"`), []byte(`"key_ops":["`+operation+`"],"kty"`), 1)
	}
	nothing := func(*vendor) {}
	for _, c := range []struct {
		name    string
		want    trust.Code
		arrange func(*vendor)
	}{
		{"an honest card", ok, signed(nothing)},
		{"an honest relay", ok, relayed(signed(nothing))},
		{"1: another origin", trust.AgentUnknown, signed(func(v *vendor) { v.url = "https://other.example" })},
		{"1: another file of the relay", trust.AgentUnknown, relayed(func(v *vendor) { v.url += "/more" })},
		{"2: a redirect to another origin", trust.CardRelayed, signed(func(v *vendor) { v.url = home + "/c.json"; v.redirect(v.url, relayURL) })},
		{"2: a redirect within the origin", ok, func(v *vendor) { v.redirect(cardURL, "/c"); v.serve(home+"/c", encode(v.sign(v.card))) }},
		{"2: keys redirected to another origin", trust.CardRelayed, unpinned(func(v *vendor) { v.redirect(keysURL, relayURL) })},
		{"3: a web page", trust.CardMalformed, raw("<!doctype html>")},
		{"3: nothing", trust.CardMalformed, raw("")},
		{"3: an error object", trust.CardMalformed, raw(`{"error":"no such agent"}`)},
		{"3: a member twice", trust.CardMalformed, raw(`{"url":"https://a.example","url":"https://b.example"}`)},
		{"3: invalid UTF-8", trust.CardMalformed, raw("{\"url\":\"\xff\"}")},
		{"3: two values", trust.CardMalformed, raw(`{"url":"/"}{}`)},
		{"3: a number that overflows", trust.CardMalformed, func(v *vendor) {
			v.serve(cardURL, bytes.Replace(encode(v.sign(v.card)), []byte("{"), []byte(`{"n":1e999,`), 1))
		}},
		{"3: too large", trust.LimitExceeded, member("description", strings.Repeat("x", 1<<20))},
		{"3: too deep", trust.LimitExceeded, raw(`{"a":` + strings.Repeat("[", 200))},
		{"3: too many signatures", trust.LimitExceeded, afterSigning(func(c object) {
			c["signatures"] = slices.Repeat(c["signatures"].([]any), 9)
		})},
		{"3: too long a chain", trust.LimitExceeded, signed(func(v *vendor) { v.declare(slices.Repeat(v.leaf.Chain, 5)...) })},
		{"3: the longest chain, and then its root", ok, signed(func(v *vendor) {
			v.declare(append(slices.Repeat(v.leaf.Chain, 4), v.root.Cert)...)
		})},
		{"3: the longest chain, and then another link", trust.LimitExceeded, signed(func(v *vendor) {
			v.declare(append(slices.Repeat(v.leaf.Chain, 4), v.ca.Cert)...)
		})},
		{"3: the extension twice", trust.CardMalformed, signed(func(v *vendor) {
			extension := object{"uri": profile.ExtensionURI, "params": v.params}
			v.card["capabilities"] = object{"extensions": []any{extension, extension}}
		})},
		{"3: a key id twice", trust.CardMalformed, signed(func(v *vendor) { v.params["keys"] = []any{v.key, v.key} })},
		{"3: a date without a zone", trust.CardMalformed, param("issuedAt", "2027-01-02T10:00:00")},
		{"3: an expiry that is a number", trust.CardMalformed, param("expires", 5)},
		{"4: no signature", trust.CardUnsigned, func(v *vendor) { v.post(v.card) }},
		{"4: an empty list of signatures", trust.CardUnsigned, afterSigning(func(c object) { c["signatures"] = []any{} })},
		{"5: no provider", trust.CardRelayed, member("provider", nil)},
		{"5: a provider on another port", trust.CardRelayed, member("provider", object{"url": home + ":8443"})},
		{"5: a provider that only begins alike", trust.CardRelayed, member("provider", object{"url": home + "@evil.example"})},
		{"5: a provider spelt otherwise", ok, member("provider", object{"url": "HTTPS://Research.Vendor-B.example:443/about"})},
		{"5: another agent of the origin", trust.CardRelayed, param("agentUrl", home+"/other")},
		{"5: another tenant's query", trust.CardRelayed, param("agentUrl", home+"?tenant=2")},
		{"5: relayed without agentUrl", trust.CardRelayed, relayed(param("agentUrl", nil))},
		{"5: a company's card without agentUrl or an interface here", trust.CardRelayed, signed(func(v *vendor) {
			v.entry.Provider, v.entry.Endpoints = "https://vendor-b.example", []string{"https://api.example"}
			v.card["provider"], v.card["supportedInterfaces"], v.params["agentUrl"] = object{"url": v.entry.Provider},
				[]any{rpc("https://api.example")}, nil
		})},
		{"5: a company's card whose gRPC interface shares only the host", trust.CardRelayed, signed(func(v *vendor) {
			v.entry.Provider, v.params["agentUrl"] = "https://vendor-b.example", nil
			v.card["provider"], v.card["supportedInterfaces"] = object{"url": v.entry.Provider},
				[]any{object{"url": home + ":50051", "protocolBinding": "GRPC"}}
		})},
		{"5: an agentUrl that a relay added outside the signature", trust.CardRelayed, relayed(func(v *vendor) {
			delete(v.card, "capabilities")
			afterSigning(func(c object) {
				c["agentUrl"], c["issuedAt"], c["securityDigest"] = home, stamp(0), v.params["securityDigest"]
			})(v)
		})},
		{"6: a changed member", trust.CardSignatureInvalid, afterSigning(func(c object) { c["name"] = "Other" })},
		{"6: signatures in another shape", trust.CardSignatureInvalid, afterSigning(func(c object) { c["signatures"] = []any{"abc"} })},
		{"6: alg none", trust.CardSignatureInvalid, afterSigning(func(c object) {
			c["signatures"].([]any)[0].(object)["protected"] = "eyJhbGciOiJub25lIn0"
		})},
		{"6: a header that changes the input", trust.CardSignatureInvalid, signed(func(v *vendor) { v.cardHeader["b64"] = true })},
		{"6: the origin's key where another is pinned", trust.CardSignatureInvalid, signed(func(v *vendor) {
			v.cardKey = must(pki.NewKey(pki.ES256))
			v.serve(keysURL, v.jwks())
		})},
		{"6: a key meant for another algorithm", trust.CardSignatureInvalid, signed(func(v *vendor) { v.entry.CardKeys[0].Algorithm = "ES384" })},
		{"6: no key set", trust.CardSignatureInvalid, unpinned(nothing)},
		{"6: a key meant for encryption", trust.CardSignatureInvalid, unpinned(func(v *vendor) { v.serve(keysURL, withKeyOps(v, "encrypt")) })},
		{"6: a key meant for verifying", ok, unpinned(func(v *vendor) { v.serve(keysURL, withKeyOps(v, "verify")) })},
		{"6: a key set that is a web page", trust.CardSignatureInvalid, unpinned(func(v *vendor) { v.serve(keysURL, []byte("<html>")) })},
		{"6: too large a key set", trust.LimitExceeded, unpinned(func(v *vendor) { v.serve(keysURL, make([]byte, 2<<20)) })},
		{"6: a jku under the entry", ok, tenant(home+"/a/keys", nothing)},
		{"6: a jku on another origin", trust.CardSignatureInvalid, tenant("https://evil.example/a/keys", nothing)},
		{"6: a jku of another tenant", trust.CardSignatureInvalid, tenant(home+"/ab/keys", nothing)},
		{"6: a jku that climbs out", trust.CardSignatureInvalid, tenant(home+"/a/%2e%2e/b/keys", nothing)},
		{"6: a jku that redirects to another tenant", trust.CardSignatureInvalid, tenant(home+"/a/keys", func(v *vendor) {
			v.redirect(home+"/a/keys", "/b/keys")
			v.serve(home+"/b/keys", v.jwks())
		})},
		{"6: a wrong securityDigest", trust.CardSignatureInvalid, param("securityDigest", "AAAA")},
		{"6: direct without securityDigest", ok, param("securityDigest", nil)},
		{"6: relayed without securityDigest", trust.CardSignatureInvalid, relayed(param("securityDigest", nil))},
		{"7: undated", trust.CardUndated, param("issuedAt", nil)},
		{"7: a date outside the signature", trust.CardUndated, func(v *vendor) {
			delete(v.card, "capabilities")
			afterSigning(func(c object) { c["issuedAt"] = stamp(0) })(v)
		}},
		{"7: a date that only the second signature covers", ok, func(v *vendor) {
			delete(v.card, "capabilities")
			pruned := v.sign(v.card)["signatures"].([]any)
			v.card["issuedAt"] = stamp(0)
			afterSigning(func(c object) { c["signatures"] = append(pruned, c["signatures"].([]any)...) })(v)
		}},
		{"7: undated and relayed, though allowed", trust.CardUndated, relayed(func(v *vendor) {
			v.entry.AllowUndatedCard = true
			param("issuedAt", nil)(v)
		})},
		{"8: ahead by the skew", ok, param("issuedAt", stamp(time.Minute))},
		{"8: ahead by more", trust.CardFromFuture, param("issuedAt", stamp(61*time.Second))},
		{"9: exactly the max age", ok, param("issuedAt", stamp(-24*time.Hour))},
		{"9: a second older", trust.CardStale, param("issuedAt", stamp(-24*time.Hour-time.Second))},
		{"9: dated at the zero time", trust.CardStale, func(v *vendor) {
			v.entry.AllowUndatedCard = true
			param("issuedAt", "0001-01-01T00:00:00Z")(v)
		}},
		{"9: expires now", trust.CardStale, param("expires", stamp(0))},
		{"9: past the entry's age though not the relay's", trust.CardStale, relayed(func(v *vendor) {
			v.entry.MaxCardAge = time.Minute
			param("issuedAt", stamp(-2*time.Minute))(v)
		})},
		{"11: another port", trust.CardEndpointForeign, member("supportedInterfaces", []any{rpc(home + ":8443")})},
		{"11: plaintext", trust.CardEndpointForeign, member("supportedInterfaces", []any{rpc("http://research.vendor-b.example")})},
		{"11: a relative URL above the transport level", trust.CardEndpointForeign, member("supportedInterfaces", []any{rpc("/a2a")})},
		{"11: the relay's origin", trust.CardEndpointForeign,
			relayed(member("supportedInterfaces", []any{rpc("https://relay.org-b.example/a2a")}))},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := newVendor(t)
			c.arrange(v)
			card, err := v.admit()
			wantCode(t, err, c.want)
			if (card != nil) != (c.want == ok) {
				t.Fatalf("card %v came with %v", card, err)
			}
			for _, asked := range v.requests() {
				if c.want == trust.AgentUnknown || asked != v.url && !strings.HasPrefix(asked, home+"/") {
					t.Errorf("%s was contacted", asked)
				}
			}
		})
	}
}

func TestAnOlderCardThanOneFetchedDirectlyIsStale(t *testing.T) {
	for _, c := range []struct {
		url, scope string
		behind     time.Duration
		want       trust.Code
	}{
		{home, "", 5 * time.Minute, ok},
		{home, "", 5*time.Minute + time.Second, trust.CardStale},
		{relayURL, "", 0, ok},
		{relayURL, "", time.Second, trust.CardStale},
		{relayURL, "another customer", time.Second, ok},
	} {
		t.Run(fmt.Sprint(c.url, c.scope, c.behind), func(t *testing.T) {
			v := newVendor(t)
			v.useRelay()
			v.url, v.entry.Relays[0].MaxAge = home, time.Hour
			v.publish()
			must(v.admit())
			v.advance(5 * time.Minute)
			v.url, v.scope, v.params["issuedAt"] = c.url, c.scope, stamp(-c.behind)
			v.publish()
			_, err := v.admit()
			wantCode(t, err, c.want)
		})
	}
}

func TestTheAdmittedCardHoldsOnlyWhatWasSigned(t *testing.T) {
	for url, wantRequirements := range map[string]int{home: 1, relayURL: 0} {
		v := newVendor(t)
		v.useRelay()
		v.url = url
		card := v.sign(v.card) // its raw and pruned forms are the same
		card["url"], card["security"], card["supportsAuthenticatedExtendedCard"] = home+"/added", []any{object{"added": []any{}}}, true
		v.post(card)
		admitted := must(v.admit())
		if got := admitted.AgentCard(); len(got.SupportedInterfaces) != 1 || got.Capabilities.ExtendedAgentCard ||
			len(got.SecurityRequirements) != wantRequirements {
			t.Errorf("from %s: %s", url, encode(got))
		}
	}
}

func TestACardWithOnlyACustomBindingIsAdmittedThoughUncallable(t *testing.T) {
	v := newVendor(t)
	v.card["supportedInterfaces"] = []any{object{"url": home + "/a2a", "protocolBinding": "SOAP", "protocolVersion": "1.0"}}
	v.publish()
	card, err := v.admit()
	wantCode(t, err, ok)
	if len(card.Interfaces()) != 0 || len(card.AgentCard().SupportedInterfaces) != 1 ||
		!errors.Is(card.Uncallable(), a2a.ErrUnsupportedOperation) {
		t.Errorf("it calls %v, with the error %v", card.Interfaces(), card.Uncallable())
	}
	wantText(t, card.Uncallable(), "SOAP")
	wantText(t, v.resolver().Diagnose(t.Context(), v.lookup()).Err(), "SOAP")
}

func TestChangingTheReturnedCardChangesNothingElse(t *testing.T) {
	v := newVendor(t)
	v.publish()
	card := must(v.admit())
	before := encode(card.AgentCard())
	changed := card.AgentCard()
	changed.SupportedInterfaces[0].URL = "https://evil.example"
	clear(changed.Capabilities.Extensions[0].Params)
	if after := encode(card.AgentCard()); !bytes.Equal(before, after) {
		t.Fatalf("%s became %s", before, after)
	}
}

func TestInterfacesAreCalledWhereThePolicyAllows(t *testing.T) {
	const agent = "https://agent.example"
	grpc := func(url string) object { return object{"url": url, "protocolBinding": "GRPC"} }
	for _, c := range []struct {
		name   string
		entry  trust.Entry
		listed []any
		want   string
	}{
		{"foreign ones are dropped", trust.Entry{URL: agent}, []any{rpc("https://other.example/x"), rpc(agent + "/a%2Fb/?t=1")},
			agent + "/a%2Fb/?t=1"},
		{"endpoints are kept", trust.Entry{URL: agent, Endpoints: []string{"https://API.example/", "g.example:443"}},
			[]any{rpc("https://api.example/x"), grpc("g.example:443"), grpc("g.example:444")}, "https://api.example/x https://g.example:443"},
		{"gRPC needs only the host", trust.Entry{URL: agent}, []any{grpc("agent.example:50051"), grpc("dns:///agent.example:1"),
			grpc(agent), grpc("other.example:443")}, agent + ":50051 " + agent + ":1 " + agent + ":443"},
		{"an endpoint beats every interface", trust.Entry{URL: agent, Endpoint: "https://gw.example/a2a"},
			[]any{grpc("agent.example:1"), rpc("https://other.example"), rpc(agent)}, "https://gw.example/a2a"},
		{"a gRPC endpoint takes the gRPC interface", trust.Entry{URL: agent, Endpoint: "gw.example:50051"},
			[]any{rpc(agent), grpc("inner:1")}, "https://gw.example:50051"},
		{"bind addresses come home", trust.Entry{URL: agent + ":9100"},
			[]any{rpc("http://[::]:7000/a"), rpc("http://0.0.0.0/b"), rpc("http://localhost:1/c?t=1"), rpc("127.0.0.1:8/d")},
			agent + ":9100/a " + agent + ":9100/b " + agent + ":9100/c?t=1 " + agent + ":9100/d"},
		{"a gRPC bind address keeps its port", trust.Entry{URL: agent}, []any{grpc("[::]:50051"), grpc(":7")}, agent + ":50051 " + agent + ":7"},
		{"https is not downgraded", trust.Entry{URL: agent}, []any{rpc("http://agent.example:8080/trips")}, agent + "/trips"},
		{"relative URLs begin at the agent", trust.Entry{URL: agent + "/hub"},
			[]any{rpc("/a2a"), rpc("rpc"), rpc("//other.example/x"), rpc("PUT_YOUR_URL_HERE")}, agent + "/a2a " + agent + "/hub/rpc"},
		{"loopback keeps its port", trust.Entry{URL: "http://127.0.0.1:1"}, []any{rpc("http://localhost:2/a"),
			rpc("http://0.0.0.0:3/b"), rpc("http://localhost:0/c")}, "http://127.0.0.1:2/a http://127.0.0.1:1/b http://127.0.0.1:1/c"},
		{"a listed loopback origin stays", trust.Entry{URL: "http://127.0.0.1:1", Endpoints: []string{"http://localhost:2"}},
			[]any{rpc("http://localhost:2/a")}, "http://localhost:2/a"},
		{"credentials in a URL are not used", trust.Entry{URL: agent}, []any{rpc("https://user:pw@agent.example/a"), rpc(agent)}, agent},
		{"unknown bindings and versions are passed over", trust.Entry{URL: agent}, []any{object{"url": agent + "/a",
			"protocolBinding": "SOAP"}, object{"url": agent + "/b", "protocolVersion": "2.0"}, rpc(agent)}, agent},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.entry.Verify = trust.VerifyTransport
			s := newSite(t, c.entry)
			s.serve(c.entry.URL+profile.CardPath, encode(object{"supportedInterfaces": c.listed}))
			var got []string
			for _, i := range must(s.admit()).Interfaces() {
				got = append(got, i.URL)
			}
			if strings.Join(got, " ") != c.want {
				t.Fatalf("want %s, got %s", c.want, got)
			}
		})
	}
}
