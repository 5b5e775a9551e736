package agenttest_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

func TestAClientRenewsTheSignersKeySetWithA304(t *testing.T) {
	var ahead, downloads, confirmations atomic.Int64
	now := func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	agent := start(t, agenttest.Clock(now), agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, req)
			if answer.Code == http.StatusNotModified {
				confirmations.Add(1)
			} else if req.URL.Path == profile.JWKSPath {
				downloads.Add(1)
			}
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = answer.Body.WriteTo(w)
		})
	}))
	entry := agent.Entry()
	entry.CardKeys = nil
	c := pki.Must(client.New(pki.Must(trust.NewPolicy(entry)), client.WithClock(now)))
	defer c.Close()
	for range 3 {
		if _, err := c.Agent(t.Context(), agent.URL); err != nil {
			t.Fatal(err)
		}
		ahead.Add(int64(time.Hour))
	}
	if downloads.Load() != 1 || confirmations.Load() != 2 {
		t.Errorf("%d downloads and %d 304s", downloads.Load(), confirmations.Load())
	}
}
