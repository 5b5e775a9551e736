package trust_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/a2agate/a2agate/trust"
)

func TestAPreviewFetchesACardOfItsOwnWhereTheGateWouldHave(t *testing.T) {
	for name, outdate := range map[string]func(*vendor){
		"the seal names a new key":   func(v *vendor) { v.key["keyId"] = "next" },
		"the card has grown too old": func(v *vendor) { v.advance(2 * time.Minute); v.params["issuedAt"] = stamp(2 * time.Minute) },
	} {
		for want, serve := range map[string]func(*vendor){
			"PASSED":     (*vendor).publish,
			"NO_VERDICT": func(v *vendor) { v.status(cardURL, http.StatusServiceUnavailable) },
		} {
			t.Run(name+", "+want, func(t *testing.T) {
				v := newVendor(t)
				v.entry.Verify, v.entry.Preview, v.entry.MaxCardAge = trust.VerifyTransport, trust.VerifyArtifacts, 90*time.Second
				v.params["issuedAt"] = stamp(0)
				v.publish()
				must(v.judge(v.deliver("t-1", "Sulfide cells lead.")))
				held := must(v.admit())
				outdate(v)
				serve(v)
				e := must(v.judge(v.deliver("t-2", "Sodium follows."))).Evidence()
				if e.Preview.Result != want || v.count(cardURL) != 2 || must(v.admit()) != held {
					t.Errorf("got %+v after %d fetches", e.Preview, v.count(cardURL))
				}
			})
		}
	}
}

func TestAPreviewIsOfAHigherLevelThatTheEntryCanCheck(t *testing.T) {
	const head = "agents:\n  - url: https://a.example\n"
	for keys, want := range map[string]string{
		"    preview: card\n    verify: card\n":                              `line 3: preview: "verify: card" already enforces`,
		"    preview: artifacts\n":                                           `line 3: preview: "verify: artifacts" already enforces`,
		"    preview: artifacts\n    verify: card\n":                         "line 3: preview: a preview of artifacts needs",
		"    preview: true\n    verify: transport\n":                         `line 3: preview: expected artifacts or card, found "true"`,
		"    issuers: a.example\n    preview: card\n    verify: transport\n": "line 3: issuers: ",
	} {
		_, err := trust.ParsePolicy([]byte(head+keys), ".")
		wantText(t, err, want)
	}
}
