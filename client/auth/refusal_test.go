package auth_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/auth"
	"github.com/a2agate/a2agate/trust"
)

func TestATokenEndpointsOwnReasonIsReported(t *testing.T) {
	for _, c := range []struct {
		header, form string // the status and code for a secret in each place
		naming       string
		kind         error
		requests     int
	}{
		{"400 invalid_scope", "401 invalid_client", `400 "invalid_scope"`, a2a.ErrUnauthorized, 1},
		{"401 invalid_client", "400 invalid_scope", `400 "invalid_scope"`, a2a.ErrUnauthorized, 2},
		{"400 unauthorized_client", "401 invalid_client", `400 "unauthorized_client"`, a2a.ErrUnauthorized, 2},
		{"400 unsupported_grant_type", "401 invalid_client", `400 "unsupported_grant_type"`, nil, 1},
		{"400 invalid_request", "401 invalid_client", `400 "invalid_request"`, nil, 2},
		{"401 invalid_client", "400 invalid_request", `401 "invalid_client"`, a2a.ErrUnauthenticated, 2},
		{"404 ", "404 ", "404", nil, 2},
	} {
		t.Run(c.header+", "+c.form, func(t *testing.T) {
			agent := newSite(t, flowAt("SELF"))
			agent.routes["/token"] = func(w http.ResponseWriter, r *http.Request) {
				said := c.form
				if _, _, ok := r.BasicAuth(); ok {
					said = c.header
				}
				status, code, _ := strings.Cut(said, " ")
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(must(strconv.Atoi(status)))
				fmt.Fprintf(w, `{"error":%q}`, code)
			}
			err := agent.run(t, grant(auth.OAuth2{}))
			wantError(t, err, c.kind, "the token endpoint answered HTTP "+c.naming)
			equal(t, errors.Is(err, a2a.ErrUnauthenticated), errors.Is(c.kind, a2a.ErrUnauthenticated))
			equal(t, len(agent.saw("/token")), c.requests)
		})
	}
}

// inMemory serves requests with no connection, so that a test can run on synctest's clock.
type inMemory http.HandlerFunc

func (h inMemory) RoundTrip(req *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	h(recorder, req)
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}

func TestNoCallerAsksForATokenBeforeItsRetryAfter(t *testing.T) {
	const url, wait = "https://agent.example", 30 * time.Second
	seconds := func(time.Time) string { return "30" }
	date := func(layout string) func(time.Time) string {
		return func(at time.Time) string { return at.UTC().Format(layout) }
	}
	for name, c := range map[string]struct {
		path       string
		status     int
		retryAfter func(until time.Time) string
	}{
		"seconds":     {"/token", http.StatusTooManyRequests, seconds},
		"a date":      {"/token", http.StatusServiceUnavailable, date(http.TimeFormat)},
		"an old date": {"/token", http.StatusServiceUnavailable, date(time.ANSIC)},
		"discovery":   {discoveryPath, http.StatusTooManyRequests, seconds},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				until := time.Now().Add(wait)
				var early atomic.Int32
				web := inMemory(func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set("Content-Type", "application/json")
					switch {
					case r.URL.Path == c.path && time.Now().Before(until):
						early.Add(1)
						w.Header().Set("Retry-After", c.retryAfter(until))
						w.WriteHeader(c.status)
					case r.URL.Path == discoveryPath:
						fmt.Fprintf(w, `{"issuer":%q,"token_endpoint":%q}`, url, url+"/token")
					case r.URL.Path == "/token":
						fmt.Fprint(w, `{"access_token":"t1","token_type":"bearer"}`)
					case r.URL.Path == cardPath:
						fmt.Fprintf(w, `{"name":"n","protocolVersion":"0.3.0","url":%q}`, url+"/rpc")
					default:
						answer(w, r)
					}
				})
				policy := must(trust.NewPolicy(trust.Entry{URL: url, Verify: trust.VerifyTransport}))
				caller := must(client.New(policy, client.WithTransport(web)))
				defer caller.Close()
				agent := must(caller.Agent(t.Context(), url))
				credentials := client.WithCredentials(grant(auth.OAuth2{Issuer: url}))
				var callers sync.WaitGroup
				for range 10 {
					callers.Go(func() { equal(t, greet(t.Context(), agent, credentials), nil) })
					time.Sleep(time.Second)
				}
				callers.Wait()
				equal(t, early.Load(), 1)
				equal(t, time.Since(until) < time.Second, true)
			})
		})
	}
}
