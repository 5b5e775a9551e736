package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

// tokens starts a token endpoint at $TOKENS, which gives "s3cret" to one client.
func (*stage) tokens(ts *testscript.TestScript, _ []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, secret, _ := r.BasicAuth()
		if id != "orchestrator" || secret != "client-pass" || r.FormValue("scope") != "read write" || r.FormValue("audience") != "agents" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error":"invalid_client"}`)
			return
		}
		fmt.Fprint(w, `{"access_token":"s3cret","token_type":"Bearer"}`)
	}))
	ts.Defer(server.Close)
	ts.Setenv("TOKENS", server.URL)
}

// expiring gives an agent certificates that have two hours left, by making them in the past.
func expiring() (option agenttest.Option, started func()) {
	var ago atomic.Int64
	end := time.Now().Add(150 * time.Minute)
	ago.Store(int64(time.Since(end.AddDate(-1, 1, 0))))
	return agenttest.Clock(func() time.Time { return time.Now().Add(-time.Duration(ago.Load())) }), func() { ago.Store(0) }
}

// announcing publishes the agent's next card key beside the one that it signs with.
func announcing() agenttest.Option {
	next := pki.Must(json.Marshal(jose.JSONWebKey{Key: pki.Must(pki.NewKey(pki.ES256)).Public(), KeyID: "next"}))
	return agenttest.Middleware(func(agent http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != profile.JWKSPath {
				agent.ServeHTTP(w, r)
				return
			}
			served := httptest.NewRecorder()
			agent.ServeHTTP(served, r)
			fmt.Fprint(w, strings.Replace(served.Body.String(), "[", "["+string(next)+",", 1))
		})
	})
}

func TestAWarningComesInTheLastQuarterOfALife(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		kind              string
		life, left, asked time.Duration
		want              bool
	}{
		{kindCertificate, 365 * day, 15 * day, 0, false},
		{kindCertificate, 365 * day, 13 * day, 0, true},
		{kindCertificate, 365 * day, 29 * day, 30 * day, true},
		{kindCertificate, 3 * time.Hour, 2 * time.Hour, 0, true},
		{kindCertificate, 3 * time.Hour, 2 * time.Hour, time.Hour, false},
		{kindCRL, 7 * day, 2 * day, 0, false},
		{kindCRL, 7 * day, 40 * time.Hour, 0, true},
		{kindTLS, 12 * time.Hour, 4 * time.Hour, 0, false},
		{kindCard, day, 23 * time.Hour, 30 * day, false},
		{kindCard, day, 5 * time.Hour, 0, true},
	} {
		if got := (expiry{Kind: c.kind, At: now.Add(c.left), since: now.Add(c.left - c.life)}).due(now, c.asked); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestAnEntryIsUpdatedAndTheRestStaysAsWritten(t *testing.T) {
	dir, vendor, other := t.TempDir(), agenttest.Start(), agenttest.Start()
	vendor.Close()
	other.Close()
	for name, content := range map[string][]byte{
		"old.pem": pki.CertificatePEM(other.Entry().Roots...), "old.json": pki.Must(publicKeysJSON(other.Entry().CardKeys)),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	raise := func(e *trust.Entry) {
		e.Verify, e.Preview, e.Roots = trust.VerifyArtifacts, "", withRoots(e.Roots, vendor.Entry().Roots)
	}
	repin := func(e *trust.Entry) { e.CardKeys = vendor.Entry().CardKeys }
	const head = "agents:\n- url: https://a.example\n"
	for name, c := range map[string]struct {
		change        func(*trust.Entry)
		before, after string // after is an error's text, unless it has a line break
	}{
		"comments": {raise,
			"# fleet\nagents:\n\n    # é\n    -   url: https://a.example  # one\n        verify:   'card'  # two\n\n" +
				"        # three\n        preview: artifacts\n        roots: old.pem # four\n",
			"# fleet\nagents:\n\n    # é\n    -   url: https://a.example  # one\n        verify:   artifacts  # two\n\n" +
				"        # three\n        roots: [old.pem, ROOTS] # four\n"},
		"a comment on a key that goes": {raise, head + "  preview: card # soon\n  verify: transport\n",
			head + "  # soon\n  verify: artifacts\n  roots: ROOTS\n"},
		"the first key goes": {raise, "agents:\n- preview: card\n  url: https://a.example\n  verify: transport",
			"agents:\n- \n  url: https://a.example\n  verify: artifacts\n  roots: ROOTS"},
		"from Windows": {raise, "\ufeffagents:\r\n- url: https://a.example\r\n  verify: transport\r\n  preview: card\r\n",
			"agents:\r\n- url: https://a.example\r\n  verify: artifacts\r\n  roots: ROOTS\r\n"},
		"a list grows": {raise, head + "  roots:\n    - old.pem # until May\n", head + "  roots:\n    - old.pem # until May\n    - ROOTS\n"},
		"a list is replaced": {repin, head + "  cardKeys:\n  - old.json # one\n  - old.json # two\n  - old.json\n  verify: card\n",
			head + "  cardKeys:\n  - KEYS # one\n  # two\n  verify: card\n"},
		"in braces": {raise, "agents: [{url: 'https://a.example/é', verify: transport, preview: card}] # one\n",
			"agents: [{url: 'https://a.example/é', verify: artifacts, roots: ROOTS}] # one\n"},
		"JSON": {raise, "{\"agents\": [{\n\t\"url\": \"https:\\/\\/a.example\",\n\t\"preview\": \"card\",\n\t\"verify\": \"transport\"\n}]}\n",
			"{\"agents\": [{\n\t\"url\": \"https:\\/\\/a.example\",\n\t\"verify\": \"artifacts\",\n\t\"roots\": \"ROOTS\"\n}]}\n"},
		"a level that is merged in": {raise, "agents:\n- &b {url: 'https://b.example', verify: card}\n- <<: *b\n  url: https://a.example\n",
			"agents:\n- &b {url: 'https://b.example', verify: card}\n- <<: *b\n  url: https://a.example\n  verify: artifacts\n  roots: ROOTS\n"},
		"an entry that another merges": {raise, "agents:\n- &a {url: 'https://a.example', verify: card}\n- {<<: *a, url: 'https://b.example'}\n",
			"other entries share this one's keys"},
		"a comment that would go": {repin, head + "  verify: card\n  cardKeys: [\n    old.json, # one\n  ]\n", "a comment would be lost"},
	} {
		t.Run(name, func(t *testing.T) {
			file := policyFile(filepath.Join(dir, name+".yaml"))
			if err := os.WriteFile(string(file), []byte(c.before), 0o600); err != nil {
				t.Fatal(err)
			}
			entries := pki.Must(trust.LoadPolicy(string(file))).Entries()
			old := entries[slices.IndexFunc(entries, func(e trust.Entry) bool { return strings.Contains(e.URL, "//a.") })]
			next := old
			c.change(&next)
			err := file.update(pki.Must(planUpdate(old, next)))
			after := regexp.MustCompile(`a\.example-\w+\.roots\.pem`).ReplaceAllString(string(pki.Must(os.ReadFile(string(file)))), "ROOTS")
			after = regexp.MustCompile(`a\.example-\w+\.jwks\.json`).ReplaceAllString(after, "KEYS")
			if refused := !strings.Contains(c.after, "\n"); refused && (after != c.before || !strings.Contains(fmt.Sprint(err), c.after)) ||
				!refused && after != c.after {
				t.Errorf("got %v and\n%s\nwant\n%s", err, after, c.after)
			}
		})
	}
}
