package auth_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/oauth2"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/auth"
)

const discoveryPath = "/.well-known/openid-configuration"

// issuing makes a site an OpenID provider too. A token is "t", its number, and
// whatever scope and audience were asked for.
func (s *site) issuing() *site {
	var n atomic.Int32
	s.routes["/token"] = func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id != "id" || secret != "s3cret" || r.FormValue("grant_type") != "client_credentials" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":"unknown: %s"}`, r.FormValue("client_secret"))
			return
		}
		fmt.Fprintf(w, `{"access_token":"t%d%s%s","token_type":"bearer","expires_in":3600}`, n.Add(1), r.FormValue("scope"),
			r.FormValue("audience"))
	}
	return s.naming(s.URL, s.URL+"/token")
}

func (s *site) naming(issuer, endpoint string) *site {
	s.routes[discoveryPath] = func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer":%q,"token_endpoint":%q}`, issuer, endpoint)
	}
	return s
}

func requiring(scheme string) string {
	return `,"security":[{"sso":[":read"]}],"securitySchemes":{"sso":` + scheme + `}`
}

func flowAt(base string) string {
	return requiring(`{"type":"oauth2","flows":{"clientCredentials":{"tokenUrl":"` + base + `/token"}}}`)
}

func openIDAt(base string) string {
	return requiring(`{"type":"openIdConnect","openIdConnectUrl":"` + base + discoveryPath + `"}`)
}

func metadataAt(base string) string {
	return requiring(`{"type":"oauth2","oauth2MetadataUrl":"` + base + discoveryPath + `"}`)
}

func grant(config auth.OAuth2) client.Credentials {
	return auth.ClientCredentials("id", "s3cret", config)
}

func TestTheCallersTokenEndpointIsUsedWhateverTheCardSays(t *testing.T) {
	for name, config := range map[string]func(idp string) auth.OAuth2{
		"a token URL":          func(idp string) auth.OAuth2 { return auth.OAuth2{TokenURL: idp + "/token"} },
		"an issuer":            func(idp string) auth.OAuth2 { return auth.OAuth2{Issuer: idp + "/"} },
		"a discovery document": func(idp string) auth.OAuth2 { return auth.OAuth2{Issuer: idp + discoveryPath} },
	} {
		t.Run(name, func(t *testing.T) {
			idp, agent := newSite(t, "").issuing(), newSite(t, flowAt("SELF")).issuing()
			config := config(idp.URL)
			config.Scopes, config.Params = []string{":own"}, url.Values{"audience": {"@b"}}
			check(t, agent.run(t, grant(config)))
			equal(t, [][]string{agent.saw(cardPath), agent.saw("/rpc"), agent.saw("/token")},
				[][]string{{"Authorization: Bearer t1:own@b"}, {"Authorization: Bearer t1:own@b"}, nil})
		})
	}
}

func TestACardsTokenEndpointIsUsedOnlyIfThePolicyNamesItsOrigin(t *testing.T) {
	for name, card := range map[string]func(string) string{"a flow": flowAt, "OpenID Connect": openIDAt, "OAuth 2 metadata": metadataAt} {
		t.Run(name, func(t *testing.T) {
			for _, base := range []string{"SELF", ""} {
				own := newSite(t, card(base)).issuing()
				check(t, own.run(t, grant(auth.OAuth2{})))
				equal(t, own.saw("/rpc"), []string{"Authorization: Bearer t1:read"})
			}

			idp := newSite(t, "").issuing()
			agent := newSite(t, card(idp.URL))
			for _, credentials := range []client.Credentials{grant(auth.OAuth2{}),
				auth.Schemes(map[string]client.Credentials{"sso": grant(auth.OAuth2{})})} {
				wantError(t, agent.run(t, credentials), auth.ErrUnmet, "only the agent vouches for \""+idp.URL)
			}
			equal(t, idp.requests()+len(agent.saw("/rpc")), 0)

			entry := agent.entry()
			entry.Endpoints = []string{idp.URL}
			check(t, run(t, entry, agent.URL, grant(auth.OAuth2{})))
		})
	}
}

func TestAClientSecretIsNotLedElsewhere(t *testing.T) {
	thief := newSite(t, "").issuing()
	redirecting := newSite(t, flowAt("SELF"))
	redirecting.routes["/token"] = func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, thief.URL+"/token", http.StatusTemporaryRedirect)
	}
	for naming, err := range map[string]error{
		"isn't sent there":       newSite(t, flowAt(thief.URL)).run(t, grant(auth.OAuth2{})),
		"only the agent vouches": newSite(t, openIDAt("SELF")).naming("", thief.URL+"/token").run(t, grant(auth.OAuth2{})),
		"another origin":         redirecting.run(t, grant(auth.OAuth2{})),
		"never followed":         redirecting.run(t, grant(auth.OAuth2{TokenURL: redirecting.URL + "/token", HTTP: new(http.Client)})),
		"expected the issuer":    newSite(t, "").run(t, grant(auth.OAuth2{Issuer: newSite(t, "").naming(thief.URL, thief.URL+"/token").URL})),
		"https token_endpoint":   newSite(t, "").run(t, grant(auth.OAuth2{Issuer: newSite(t, "").naming("", "").URL + discoveryPath})),
	} {
		wantError(t, err, nil, naming)
		wantHidden(t, err)
	}
	equal(t, thief.requests(), 0)
}

func TestOneAgentsTokenIsNotShownToAnotherWithItsOwnIssuer(t *testing.T) {
	shared := grant(auth.OAuth2{})
	for range 2 {
		agent := newSite(t, flowAt("SELF")).issuing()
		check(t, agent.run(t, shared))
		check(t, agent.run(t, shared))
		equal(t, len(agent.saw("/token")), 1)
	}
}

func TestATokenEndpointsRefusalIsFinalAndItsOutageIsNot(t *testing.T) {
	agent := newSite(t, flowAt("SELF")).issuing()
	err := agent.run(t, auth.ClientCredentials("id", "wrong-s3cret", auth.OAuth2{}))
	wantError(t, err, a2a.ErrUnauthenticated, "invalid_client: unknown: [redacted]")
	wantHidden(t, err)
	equal(t, len(agent.saw("/token")), 2) // the secret in a header, and then in the form

	agent = newSite(t, flowAt("SELF")).issuing()
	issue := agent.routes["/token"]
	agent.routes["/token"] = func(w http.ResponseWriter, r *http.Request) {
		if len(agent.saw("/token")) <= 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		issue(w, r)
	}
	check(t, agent.run(t, grant(auth.OAuth2{})))
	equal(t, len(agent.saw("/rpc")), 1)
}

func TestATokenEndpointMayWantTheSecretInTheForm(t *testing.T) {
	agent := newSite(t, flowAt("SELF")).issuing()
	issue := agent.routes["/token"]
	agent.routes["/token"] = func(w http.ResponseWriter, r *http.Request) {
		r.SetBasicAuth(r.FormValue("client_id"), r.FormValue("client_secret"))
		issue(w, r)
	}
	check(t, agent.run(t, grant(auth.OAuth2{})))
	equal(t, agent.saw("/rpc"), []string{"Authorization: Bearer t1:read"})
}

// counting gives t1, t2 and so on.
type counting struct {
	n    atomic.Int32
	life time.Duration
	gate chan struct{} // unless nil, holds each token back until it is closed
}

func (c *counting) Token() (*oauth2.Token, error) {
	if c.gate != nil {
		<-c.gate
	}
	token := &oauth2.Token{AccessToken: fmt.Sprint("t", c.n.Add(1))}
	if c.life > 0 {
		token.Expiry = time.Now().Add(c.life)
	}
	return token, nil
}

func TestConcurrentCallersShareOneRefreshHoweverLateTheir401Comes(t *testing.T) {
	const callers = 20
	s := newSite(t, "").issuing()
	var stale sync.WaitGroup
	var first atomic.Bool
	renewed := make(chan struct{})
	announce := sync.OnceFunc(func() { close(renewed) })
	stale.Add(callers)
	s.demand("/rpc", func(shown string) bool {
		if !strings.HasSuffix(shown, "t1") {
			announce()
			return true
		}
		stale.Done()
		if stale.Wait(); first.Swap(true) {
			<-renewed
		}
		return false
	})
	agent := must(newClient(t, s.entry()).Agent(t.Context(), s.URL, client.WithCredentials(grant(auth.OAuth2{TokenURL: s.URL + "/token"}))))
	var group sync.WaitGroup
	for range callers {
		group.Go(func() { equal(t, greet(t.Context(), agent), nil) })
	}
	group.Wait()
	equal(t, []int{len(s.saw("/token")), len(s.saw("/rpc"))}, []int{2, 2 * callers})
}

func TestA401EarnsOneMoreTryAndOnlyWhereATokenCanChange(t *testing.T) {
	for _, c := range []struct {
		credentials client.Credentials
		want        []string
	}{
		{auth.Bearer("t1"), []string{"Authorization: Bearer t1"}},
		{auth.All(auth.TokenSource(new(counting))), []string{"Authorization: Bearer t1", "Authorization: Bearer t2"}},
	} {
		agent := newSite(t, "")
		agent.demand("/rpc", only("something else"))
		wantError(t, agent.run(t, c.credentials), a2a.ErrUnauthenticated, "401")
		equal(t, agent.saw("/rpc"), c.want)
	}
	agent := newSite(t, "")
	agent.demand(cardPath, only("Authorization: Bearer t2"))
	check(t, agent.run(t, auth.TokenSource(new(counting))))
}

func apply(ctx context.Context, c client.Credentials) (string, error) {
	req := must(http.NewRequestWithContext(ctx, http.MethodGet, "https://agent.example", nil))
	_, err := c.Apply(req, client.Audience{})
	return req.Header.Get("Authorization"), err
}

func TestATokenIsKeptUntilJustBeforeItExpires(t *testing.T) {
	for life, keptFor := range map[time.Duration]time.Duration{time.Hour: time.Hour - 10*time.Second, 4 * time.Second: 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			credentials := auth.TokenSource(&counting{life: life})
			var shown []string
			for _, wait := range []time.Duration{0, keptFor - 1, 1} {
				time.Sleep(wait)
				shown = append(shown, must(apply(t.Context(), credentials)))
			}
			equal(t, shown, []string{"Bearer t1", "Bearer t1", "Bearer t2"})
		})
	}
}

func TestACallerThatGivesUpDoesNotEndTheFetchForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &counting{gate: make(chan struct{})}
		credentials := auth.TokenSource(source)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := apply(ctx, credentials); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		close(source.gate)
		equal(t, must(apply(t.Context(), credentials)), "Bearer t1")
	})
}
