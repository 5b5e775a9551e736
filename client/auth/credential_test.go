package auth_test

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/oauth2"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/auth"
)

func keyIn(location, name string) string {
	return fmt.Sprintf(`,"securitySchemes":{"k":{"type":"apiKey","in":%q,"name":%q}}`, location, name)
}

func TestACredentialGoesWithTheCardsFetchAndEachCall(t *testing.T) {
	for name, c := range map[string]struct {
		credentials    client.Credentials
		card           string
		onFetch, onRPC string // onRPC is onFetch if empty
	}{
		"bearer":                      {credentials: auth.Bearer("tok"), onFetch: "Authorization: Bearer tok"},
		"bearer, as read from a file": {credentials: auth.Bearer("tok\r\n"), onFetch: "Authorization: Bearer tok"},
		"basic":                       {credentials: auth.Basic("u", "p:é"), onFetch: "Authorization: Basic dTpwOsOp"},
		"a token source": {credentials: auth.TokenSource(oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "tok"})),
			onFetch: "Authorization: Bearer tok"},
		"a key with no scheme":       {credentials: auth.APIKey("k1\n"), onFetch: "X-Api-Key: k1"},
		"a key in the card's header": {auth.APIKey("k1"), keyIn("header", "X-Gate"), "X-Api-Key: k1", "X-Gate: k1"},
		"a key in the card's query":  {auth.APIKey("k&1"), keyIn("query", "code"), "X-Api-Key: k&1", "?code=k%261"},
		"a key in the card's cookie": {auth.APIKey("k1"), keyIn("cookie", "sid"), "X-Api-Key: k1", "Cookie: sid=k1"},
		"a key in a nameless header": {credentials: auth.APIKey("k1"), card: keyIn("header", ""), onFetch: "X-Api-Key: k1"},
		"a key in the required one": {auth.APIKey("k1"),
			`,"security":[{"b":[]}],"securitySchemes":{"a":{"type":"apiKey","in":"header","name":"X-A"},` +
				`"b":{"type":"apiKey","in":"header","name":"X-B"}}`,
			"X-Api-Key: k1", "X-B: k1"},
		"a key in a given header": {credentials: auth.APIKeyHeader("X-Own", "k1"), card: keyIn("query", "code"), onFetch: "X-Own: k1"},
		"a key in a given query":  {credentials: auth.APIKeyQuery("key", "k1"), onFetch: "?key=k1"},
		"a key in a given cookie": {credentials: auth.APIKeyCookie("sid", "k1"), onFetch: "Cookie: sid=k1"},
		"several": {auth.All(auth.Bearer("tok"), nil, auth.APIKey("k1")), keyIn("header", "X-Gate"),
			"Authorization: Bearer tok | X-Api-Key: k1", "Authorization: Bearer tok | X-Gate: k1"},
		"none": {credentials: auth.All()},
	} {
		t.Run(name, func(t *testing.T) {
			agent := newSite(t, c.card)
			check(t, agent.run(t, c.credentials))
			if c.onRPC == "" {
				c.onRPC = c.onFetch
			}
			equal(t, [][]string{agent.saw(cardPath), agent.saw("/rpc")}, [][]string{{c.onFetch}, {c.onRPC}})
		})
	}
}

func TestACardBehindATokenIsReadAtItsOwnURL(t *testing.T) {
	for shown, credentials := range map[string]client.Credentials{
		"Authorization: Bearer tok | ?api-version=a%2Fb": auth.Bearer("tok"),
		"?api-version=a%2Fb&code=k1":                     auth.APIKeyQuery("code", "k1"),
	} {
		agent := newSite(t, "")
		agent.routes["/p1/agentCard/v1.0"] = agent.routes[cardPath]
		agent.demand("/p1/agentCard/v1.0", only(shown))
		url := agent.URL + "/p1/agentCard/v1.0?api-version=a%2Fb"
		wantError(t, run(t, agent.entry(), url, nil), a2a.ErrUnauthenticated, "credentials")
		check(t, run(t, agent.entry(), url, credentials))
	}
}

func TestACallsCredentialsReplaceTheAgentsForThatCallOnly(t *testing.T) {
	s := newSite(t, "")
	agent := must(newClient(t, s.entry()).Agent(t.Context(), s.URL, client.WithCredentials(auth.Bearer("service"))))
	check(t, greet(t.Context(), agent, client.WithCredentials(auth.APIKey("user"))))
	check(t, greet(t.Context(), agent))
	equal(t, s.saw("/rpc"), []string{"X-Api-Key: user", "Authorization: Bearer service"})
}

func TestACredentialThatCannotBeSentSaysWhy(t *testing.T) {
	failing := auth.Signer(func(*http.Request, []byte) error { return errors.New("no session") })
	for naming, credentials := range map[string]client.Credentials{
		"token is empty":       auth.Bearer(" \n"),
		"key is empty":         auth.APIKey(""),
		"line break":           auth.Bearer("s3cret\r\nX-Evil: 1"),
		"colon":                auth.Basic("a:b", "s3cret"),
		"cookie":               auth.APIKeyCookie("sid", "s3cret;x"),
		"named header":         auth.APIKeyHeader("", "s3cret"),
		"Authorization header": auth.All(auth.Bearer("s3cret"), auth.Basic("u", "s3cret")),
		"private key":          auth.MutualTLS(tls.Certificate{}),
		"https URL":            auth.ClientCredentials("id", "s3cret", auth.OAuth2{TokenURL: "ftp://127.0.0.1/token?s3cret"}),
		"give one":             auth.ClientCredentials("id", "s3cret", auth.OAuth2{TokenURL: "https://127.0.0.1", Issuer: "https://127.0.0.1"}),
		"no access token":      auth.TokenSource(oauth2.StaticTokenSource(&oauth2.Token{})),
		"no session":           failing,
	} {
		agent := newSite(t, "")
		err := agent.run(t, credentials)
		wantError(t, err, nil, naming)
		wantHidden(t, err)
		equal(t, agent.requests(), 0)
	}
}

func everyKind() []client.Credentials {
	return []client.Credentials{
		auth.Bearer("s3cret"), auth.Basic("u", "s3cret"), auth.APIKey("s3cret"),
		auth.APIKeyQuery("key", "s3cret/+"), auth.APIKeyCookie("sid", "s3cret"),
		auth.TokenSource(oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "s3cret"})),
		auth.Signer(func(r *http.Request, _ []byte) error { r.Header.Set("X-Signature", "V4 s3cret"); return nil }),
		auth.All(auth.Bearer("s3cret")), auth.Schemes(map[string]client.Credentials{"k": auth.Bearer("s3cret")}),
	}
}

func TestPrintingOrLoggingACredentialShowsNoSecret(t *testing.T) {
	for _, c := range append(everyKind(), auth.ClientCredentials("id", "s3cret", auth.OAuth2{})) {
		var out bytes.Buffer
		type settings struct{ private, Public client.Credentials }
		for _, v := range []any{c, settings{c, c}} {
			for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
				fmt.Fprintf(&out, verb, v)
			}
			slog.New(slog.NewJSONHandler(&out, nil)).Info("m", "c", v)
			slog.New(slog.NewTextHandler(&out, nil)).Info("m", "c", v)
			out.Write(must(json.Marshal(v)))
		}
		if strings.Contains(out.String(), "s3cret") || !strings.HasPrefix(out.String(), "auth.") {
			t.Errorf("got %s", &out)
		}
	}
}

func TestAnAgentThatRepeatsASecretCannotPutItInAnError(t *testing.T) {
	for _, path := range []string{cardPath, "/rpc"} {
		for _, credentials := range everyKind() {
			agent := newSite(t, "")
			agent.demand(path, only("something else"))
			err := agent.run(t, credentials)
			wantError(t, err, a2a.ErrUnauthenticated, "[redacted]")
			wantHidden(t, err)
		}
	}
}

func TestASignerCoversTheBodyAndTheOtherCredentialsOfEachAttempt(t *testing.T) {
	signature := func(r *http.Request, body []byte) string {
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(body, r.Method, r.URL.RequestURI(), r.Header.Get("X-Api-Key"))))
	}
	agent := newSite(t, "")
	agent.routes["/rpc"] = func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		if equal(t, r.Header["X-Signature"], []string{signature(r, body)}); len(body) == 0 || len(agent.saw("/rpc")) == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		answer(w, r)
	}
	signer := auth.Signer(func(r *http.Request, body []byte) error {
		r.Header.Add("X-Signature", signature(r, body))
		return nil
	})
	check(t, agent.run(t, auth.All(signer, auth.APIKey("k1"))))
	equal(t, len(agent.saw("/rpc")), 2)
}
