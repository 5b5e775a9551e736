package trust_test

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/trust"
)

const policyDir = "testdata/policy-v1"

func policyFile(name string) []byte { return must(os.ReadFile(filepath.Join(policyDir, name))) }

func utf16File(text string) []byte {
	return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text)))
}

func TestTheLongestEntryOnWholeSegmentsWins(t *testing.T) {
	const hub = "https://hub.example"
	var entries []trust.Entry
	urls := []string{hub, hub + "/a", hub + "/a/b/", hub + "/a?t=1", hub + "/arn%2F7", "https://one.example/x",
		"https://card.example/.well-known/agent-card.json"}
	mark := func(i int) string { return "https://" + string(rune('a'+i)) + ".mark.example" }
	for i, url := range urls {
		entries = append(entries, trust.Entry{URL: url, Verify: trust.VerifyTransport, Endpoints: []string{mark(i)}})
	}
	policy := must(trust.NewPolicy(entries...))
	const none = -1
	for url, want := range map[string]int{
		hub: 0, "HTTPS://Hub.Example:443/#top": 0, hub + "/ab": 0, hub + "/A": 0,
		hub + "/a/": 1, hub + "/a/bc": 1, hub + "/a?t=2": 1, hub + "/%61": 1, hub + "//a": 1, hub + "/a/.well-known/agent.json": 1,
		hub + "/a/b": 2, hub + "/a/b/c?t=1": 2, hub + "/a/c?t=1": 3, hub + "/arn%2f7/invocations/": 4, hub + "/arn/7": 0,
		"https://card.example": 6, "https://card.example/other": none,
		"https://one.example": none, "https://one.example/xy": none, "https://one.example/x%2Fy": none, "https://one.example/?/x": none,
		"https://one.example/x/../y": none, "https://one.example/x/%2E%2e/y": none, "https://one.example/x/..%2Fy": none,
		`https://one.example/x/..\y`: none, "https://one.example/x/..;/y": none, hub + "/a%2Fb": none,
		"http://hub.example": none, hub + ":8443": none, hub + ".evil.example": none, hub + "@evil.example": none,
		"https://user:secret@hub.example": none, "hub.example": none, "": none,
		hub + strings.Repeat("/a", 200_000): 1,
	} {
		route, err := resolver.Route(policy, url)
		if want == none {
			if wantCode(t, err, trust.AgentUnknown); strings.Contains(err.Error(), "secret") {
				t.Errorf("%v repeats a password", err)
			}
		} else if err != nil || !route.Vouches(mark(want)) {
			t.Errorf("%.80s is not under %s: %v", url, urls[want], err)
		}
	}
}

func TestARouteVouchesOnlyForWhatThePolicyNames(t *testing.T) {
	route := must(resolver.Route(must(trust.LoadPolicy(policyDir+"/trust.yaml")), "HTTPS://Research.Vendor-B.example:443/x%2Fy/?t=1#top"))
	if route.URL != home+"/x%2Fy/?t=1" || route.Agent != home+"/x%2Fy?t=1" {
		t.Errorf("the route is to %s, for %s", route.URL, route.Agent)
	}
	for url, want := range map[string]bool{
		home + "/a2a": true, "https://api.vendor-b.example/x": true, "https://grpc.vendor-b.example:443": true,
		"https://gw.internal.example/token": true,
		"http://research.vendor-b.example":  false, home + ":8443": false, "https://vendor-b.example": false, relayURL: false, "": false,
	} {
		if route.Vouches(url) != want {
			t.Errorf("Vouches(%q) is not %t", url, want)
		}
	}
}

func TestEntriesWithTheSameTLSRootsShareAPool(t *testing.T) {
	policy := must(trust.ParsePolicy([]byte(`agents:
- &common {url: "https://a.example", verify: transport, tlsRoots: corp-ca.pem}
- {<<: *common, url: "https://b.example"}
- {url: "https://c.example", verify: transport}`), policyDir))
	pool := func(url string) *x509.CertPool { return must(resolver.Route(policy, url)).Rule.TLSRoots.Pool }
	if pool("https://a.example") == nil || pool("https://a.example") != pool("https://b.example") || pool("https://c.example") != nil {
		t.Fatal("the pools are wrong")
	}
}

// A resolver fetches a card again for an entry that differs in any way, so one
// fetch shows that all of these mean the same.
func TestVersion1OfThePolicyMeansTheSameHoweverItIsSaved(t *testing.T) {
	s := vectors(t, "gate")[0].site(t)
	s.entry = trust.Entry{
		URL: home, Roots: s.entry.Roots, CardKeys: s.entry.CardKeys, Issuers: []string{issuer},
		MaxCardAge: 12 * time.Hour, AllowUndatedCard: true, Provider: "https://vendor-b.example",
		Endpoints: []string{"https://api.vendor-b.example", "grpc.vendor-b.example:443"}, Endpoint: "https://gw.internal.example/a2a",
		TLSRoots: must(trust.ParseRoots(policyFile("corp-ca.pem"))), AllowPlaintext: true,
		Revoked: []string{strings.Repeat("3F:2A:", 16)}, CRLs: must(trust.ParseCRLs(policyFile("corp-ca.crl"))),
		Relays: []trust.Relay{{URL: "https://relay.org-b.example/cards/research.json", MaxAge: 5 * time.Minute, Reason: "cross-region latency"}},
	}
	card := must(s.admit())
	only := func(file string, save func(string) string) func(name, text string) string {
		return func(name, text string) string {
			if name == file {
				return save(text)
			}
			return text
		}
	}
	for form, save := range map[string]func(name, text string) string{
		"as it is":     func(_, text string) string { return text },
		"CRLF and BOM": func(_, text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16":       func(_, text string) string { return string(utf16File(text)) },
		"capitals and a slash": only("trust.yaml", strings.NewReplacer(home, "HTTPS://Research.Vendor-B.example:443/",
			"https://api.vendor-b.example", "https://API.vendor-b.example/").Replace),
		"lone values": only("trust.yaml",
			strings.NewReplacer("[corp-ca.crl]", "./corp-ca.crl", "["+issuer+"]", issuer, "true", "yes").Replace),
		"JSON with tabs": only("trust.yaml", func(text string) string {
			var policy object
			if err := yaml.Unmarshal([]byte(text), &policy); err != nil {
				t.Fatal(err)
			}
			return strings.NewReplacer("{", "{\n\t", ",", ",\n\t", "/", `\/`).Replace(string(encode(policy)))
		}),
		"a CRL in DER": only("corp-ca.crl", func(text string) string {
			block, _ := pem.Decode([]byte(text))
			return string(block.Bytes)
		}),
	} {
		t.Run(form, func(t *testing.T) {
			dir := t.TempDir()
			for _, file := range must(os.ReadDir(policyDir)) {
				write(t, filepath.Join(dir, file.Name()), []byte(save(file.Name(), string(policyFile(file.Name())))))
			}
			policy, err := trust.LoadPolicy(filepath.Join(dir, "trust.yaml"))
			wantCode(t, err, ok)
			if l := (resolver.Lookup{Route: must(resolver.Route(policy, s.url)), Transport: &s.web}); must(s.resolver().Card(t.Context(),
				l, nil)) != card {
				t.Fatal("the entry differs from the one built in Go")
			}
		})
	}
}

func TestAFaultInAPolicyFileGivesItsLineAndCause(t *testing.T) {
	const head = "agents:\n  - url: https://a.example\n"
	const card, pinned = head + "    verify: card\n", head + "    verify: card\n    cardKeys: card-keys.json\n    relays:\n"
	for file, want := range map[string][]string{
		"":                                        {"empty"},
		"# agents: []\n":                          {"empty"},
		"version: 1\n":                            {"line 1", `"agents"`},
		"version: 2\nagents: []\n":                {"line 1", "version 1"},
		"agent: []\n":                             {"line 1", `did you mean "agents"`},
		"- url: https://a.example\n":              {"line 1", "agents", "a list"},
		"agents:\n\t- url: x\n":                   {"line 2", "spaces"},
		"agents: []\n---\nagents: []\n":           {"line 2", "second document"},
		"agents:\n  - https://a.example\n":        {"line 2", "expected keys and values"},
		"agents:\n  - &a {<<: *a}\n":              {"line 2", "url: it is required"},
		"agents:\n  - url: a.example\n":           {"line 2", "https://"},
		"agents:\n  - url: http://a.example":      {"line 2", "allowPlaintext"},
		"agents:\n  - url: https://*.a.example\n": {"line 2", "wildcard"},
		head:                                              {"line 2", "roots", "verify: transport"},
		head + "    verify: Cards\n":                      {"line 3", "artifacts, card or transport"},
		head + "    verify:\n":                            {"line 3", "nothing"},
		head + "    root: root.pem\n":                     {"line 3", `did you mean "roots"`},
		head + "    max_card_age: 1h\n":                   {"line 3", `did you mean "maxCardAge"`},
		head + "    colour: red\n":                        {"line 3", "the keys here are"},
		head + "    url: https://b.example\n":             {"line 3", "already set on line 2"},
		head + "    roots: missing.pem\n":                 {"line 3", "missing.pem", "no such file"},
		head + "    roots: card-keys.json\n":              {"line 3", "BEGIN CERTIFICATE"},
		card + "    cardKeys: root.pem\n":                 {"line 4", "JWKS"},
		card + "    cardKeys:\n":                          {"line 4", "cardKeys", "nothing"},
		card + "    crls: [root.pem]\n":                   {"line 4", "CRL"},
		card + "    issuers: [s.example]\n":               {"line 4", "issuers", "checks no seal"},
		card + "    crls: corp-ca.crl\n":                  {"line 4", "crls", "checks no seal"},
		card + "    revoked: " + strings.Repeat("3f", 32): {"line 4", "revoked", "checks no seal"},
		card + "    maxCardAge: 30\n":                     {"line 4", "such as 5m"},
		card + "    maxCardAge: 0s\n":                     {"line 4", "positive"},
		card + "    allowPlaintext: maybe\n":              {"line 4", "true or false"},
		card + "    issuers: [https://s.example]\n":       {"line 4", "DNS name"},
		card + "    revoked:\n      - 3f2a\n":             {"line 5", "64 hex digits"},
		card + "    endpoints:\n      - https://b.example\n      - https://c.example/a2a\n":                     {"line 6", "origin"},
		card + "    endpoint: http://gw.example\n":                                                              {"line 4", "allowPlaintext"},
		card + "  - verify: card\n    url: https://A.example/\n":                                                {"line 5", "twice"},
		card + "    relays: [{url: 'https://r.example', maxAge: 5m, reason: x}]\n":                              {"line 4", "cardKeys"},
		head + "    verify: transport\n    relays: [{url: 'https://r.example', maxAge: 5m, reason: x}]\n":       {"line 4", "allows none"},
		pinned + "      - url: https://r.example\n        reason: x\n":                                          {"line 6", "maxAge"},
		pinned + "      - url: https://r.example\n        maxAge: 5m\n":                                         {"line 6", "reason"},
		pinned + "      - maxAge: 5m\n        reason: x\n        url: https://a.example/.well-known/agent.json": {"line 8", "twice"},
	} {
		t.Run(want[len(want)-1], func(t *testing.T) {
			_, err := trust.ParsePolicy([]byte(file), policyDir)
			wantText(t, err, want...)
		})
	}
}

func TestKeysThatCantVouchAreNotPinned(t *testing.T) {
	key := must(pki.NewKey(pki.ES256))
	public := encode(jose.JSONWebKey{Key: key.Public(), KeyID: "good"})
	for want, unusable := range map[string][]byte{
		"private": encode(jose.JSONWebKey{Key: key}),
		"secret":  encode(jose.JSONWebKey{Key: []byte("shared")}),
		`"sig"`:   encode(jose.JSONWebKey{Key: key.Public(), Use: "enc"}),
		"2048":    []byte(`{"kty":"RSA","n":"0AEB","e":"AQAB"}`),
		"key 1":   []byte(`{"kty":"future"}`),
	} {
		_, err := trust.ParseCardKeys(unusable)
		wantText(t, err, want)
		if keys := must(trust.ParseCardKeys([]byte(`{"keys":[` + string(unusable) + "," + string(public) + "]}"))); len(keys) != 1 ||
			keys[0].KeyID != "good" {
			t.Errorf("beside a good key, got %+v", keys)
		}
	}
	_, err := trust.ParseCardKeys([]byte("{\"keys\": [\n{},\n]}"))
	wantText(t, err, "line 2")
	_, err = trust.NewPolicy(trust.Entry{URL: home, Verify: trust.VerifyCard, CardKeys: []jose.JSONWebKey{{Key: key}}})
	wantText(t, err, "entry 1", "cardKeys", "private")
}

func TestCRLFilesLoadAsPeopleSaveThem(t *testing.T) {
	der := must(pkitest.CRL(must(pki.NewRoot(spec("root", nil))), start, start.Add(time.Hour)))
	clean := string(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der}))
	for file, want := range map[string]int{
		string(der):                           1,
		strings.ReplaceAll(clean, "\n", "\r"): 1,
		strings.Repeat("\ufeff"+strings.ReplaceAll(clean, "\n", "\r\n"), 2): 2,
	} {
		if lists, err := trust.ParseCRLs([]byte(file)); len(lists) != want {
			t.Errorf("%.30q gave %d lists: %v", file, len(lists), err)
		}
	}
	_, err := trust.ParseCRLs([]byte(clean + clean[:100]))
	wantText(t, err, "1 of its 2", "cut short")
}
