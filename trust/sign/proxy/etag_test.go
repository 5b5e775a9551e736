package proxy_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust/sign"
)

func TestTheCardAndKeySetAreServedOnlyIfChanged(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	get := func(path, etag string, want int) string {
		t.Helper()
		req := pki.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, r.config.URL+path, nil))
		req.Header.Set("If-None-Match", etag)
		req.Close = true
		resp, err := http.DefaultClient.Do(req)
		wiretest.Check(t, err)
		defer resp.Body.Close()
		body, header := pki.Must(io.ReadAll(resp.Body)), resp.Header
		if resp.StatusCode != want || (len(body) > 0) != (want == http.StatusOK) || header.Get("ETag") == "" ||
			header.Get("Cache-Control") == "" || header.Get("Access-Control-Allow-Origin") != "*" {
			t.Fatalf("%s: want %d, got %s with %d bytes and %v", path, want, resp.Status, len(body), header)
		}
		return header.Get("ETag")
	}
	card, keys := get(profile.CardPath, "", http.StatusOK), get(profile.JWKSPath, "", http.StatusOK)
	get(profile.CardPath, card, http.StatusNotModified)

	r.ahead.Store(int64(time.Hour))
	get(profile.CardPath, card, http.StatusOK) // it has a new date
	get(profile.JWKSPath, keys, http.StatusNotModified)

	rotated, _, err := sign.GenerateKeys("signing.example")
	wiretest.Check(t, err)
	wiretest.Check(t, r.proxy.SetKeys(rotated))
	get(profile.JWKSPath, keys, http.StatusOK)
}
