package trust_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/trust"
)

// taggedPage is a page with an ETag, which lists the validators that it was sent.
type taggedPage struct {
	body   []byte
	header http.Header
	sent   []string
}

func (v *vendor) tag(url string, body []byte) *taggedPage {
	page := &taggedPage{body: body, header: http.Header{"Etag": {`"1"`}}}
	v.handle(url, func(w http.ResponseWriter, req *http.Request) {
		page.sent = append(page.sent, req.Header.Get("If-None-Match"))
		for name, values := range page.header {
			w.Header()[name] = values
		}
		http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(page.body))
	})
	return page
}

func (v *vendor) tagCard(url string) *taggedPage { return v.tag(url, encode(v.sign(v.card))) }

func (p *taggedPage) wantSent(t *testing.T, want ...string) {
	t.Helper()
	if got := fmt.Sprintf("%q", p.sent); got != fmt.Sprintf("%q", want) {
		t.Errorf("If-None-Match was %s, want %q", got, want)
	}
}

func (v *vendor) renew(t *testing.T, want trust.Code) *resolver.Card {
	t.Helper()
	v.advance(5 * time.Minute)
	card, err := v.admit()
	wantCode(t, err, want)
	return card
}

func TestAnUnchangedCardAndKeySetAreNotDownloadedAgain(t *testing.T) {
	v := newVendor(t)
	v.entry.CardKeys = nil
	card, keys := v.tagCard(cardURL), v.tag(keysURL, v.jwks())
	keys.header.Set("ETag", `W/"k"`)
	for range 3 {
		v.renew(t, ok)
	}
	card.wantSent(t, "", `"1"`, `"1"`)
	keys.wantSent(t, "", `W/"k"`, `W/"k"`)
	_, err := v.judge(v.deliver("t-1", "Sulfide cells lead."))
	wantCode(t, err, ok)

	v.card["name"] = "Renamed"
	card.body, card.header["Etag"] = encode(v.sign(v.card)), []string{`"2"`}
	if name := v.renew(t, ok).AgentCard().Name; name != "Renamed" {
		t.Errorf("the changed card is named %q", name)
	}
}

func TestAnUnchangedCardIsAdmittedAgainInFull(t *testing.T) {
	for name, c := range map[string]struct {
		prepare, then func(*vendor)
		want          trust.Code
	}{
		"past its age": {func(v *vendor) { v.entry.MaxCardAge = 7 * time.Minute }, func(*vendor) {}, trust.CardStale},
		"expired": {
			func(v *vendor) { v.params["expires"] = stamp(7 * time.Minute) }, func(*vendor) {}, trust.CardStale,
		},
		"its key withdrawn": {
			func(v *vendor) { v.entry.CardKeys = nil },
			func(v *vendor) { v.serve(keysURL, newVendor(t).jwks()) },
			trust.CardSignatureInvalid,
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVendor(t)
			c.prepare(v)
			v.serve(keysURL, v.jwks())
			card := v.tagCard(cardURL)
			v.renew(t, ok)
			c.then(v)
			v.renew(t, c.want)
			card.wantSent(t, "", `"1"`, "")
		})
	}
}

// The specification lets an ETag come from the card's version, which a new
// date or key leaves as it is.
func TestAnETagThatMissesAChangeCostsOnlyAFetch(t *testing.T) {
	t.Run("a new date", func(t *testing.T) {
		v := newVendor(t)
		v.entry.MaxCardAge = 7 * time.Minute
		card := v.tagCard(cardURL)
		v.renew(t, ok)
		v.params["issuedAt"] = stamp(10 * time.Minute)
		card.body = encode(v.sign(v.card))
		v.renew(t, ok)
	})
	t.Run("a new card key", func(t *testing.T) {
		v := newVendor(t)
		v.entry.CardKeys = nil
		keys := v.tag(keysURL, v.jwks())
		v.publish()
		v.renew(t, ok)
		v.cardKey = must(pki.NewKey(pki.ES256))
		keys.body = v.jwks()
		v.publish()
		v.renew(t, ok)
	})
	t.Run("a new seal key and card key", func(t *testing.T) {
		v := newVendor(t)
		v.entry.CardKeys = nil
		card, keys := v.tagCard(cardURL), v.tag(keysURL, v.jwks())
		v.renew(t, ok)
		v.key["keyId"], v.cardKey = "k2", must(pki.NewKey(pki.ES256))
		card.body, keys.body = encode(v.sign(v.card)), v.jwks()
		_, err := v.judge(v.deliver("t-1", "Sulfide cells lead."))
		wantCode(t, err, ok)
	})
}

func TestAnETagServesOnlyTheLookupThatGotIt(t *testing.T) {
	for name, change := range map[string]func(*vendor, *taggedPage){
		"another scope": func(v *vendor, _ *taggedPage) { v.scope = "other" },
		"another entry": func(v *vendor, _ *taggedPage) { v.entry.MaxCardAge = time.Hour },
	} {
		t.Run(name, func(t *testing.T) {
			v := newVendor(t)
			card := v.tagCard(cardURL)
			v.renew(t, ok)
			change(v, card)
			v.renew(t, ok)
			card.wantSent(t, "", "")
		})
	}
	const old, moved = home + profile.OldCardPath, home + "/moved.json"
	for url, move := range map[string]func(*vendor){
		old:   func(v *vendor) { v.status(cardURL, http.StatusNotFound) },
		moved: func(v *vendor) { v.redirect(cardURL, moved) },
	} {
		t.Run(url, func(t *testing.T) {
			v := newVendor(t)
			v.tagCard(cardURL)
			v.renew(t, ok)
			move(v)
			v.card["name"] = "Moved"
			v.tagCard(url)
			if name := v.renew(t, ok).AgentCard().Name; name != "Moved" {
				t.Errorf("the same ETag at another URL gave the card %q", name)
			}
		})
	}
}

// withKey adds a credential, as a client's transport does.
type withKey struct {
	next http.RoundTripper
	key  string
}

func (k withKey) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("X-Api-Key", k.key)
	req.Header.Set("Traceparent", rand.Text())
	return k.next.RoundTrip(req)
}

func TestA304IsNotTakenForAnotherCredentialsCard(t *testing.T) {
	v := newVendor(t)
	page := v.tagCard(cardURL)
	for _, key := range []string{"a", "a", "b"} {
		v.advance(5 * time.Minute)
		v.card["name"] = key
		page.body = encode(v.sign(v.card))
		lookup := v.lookup()
		lookup.Transport = withKey{&v.web, key}
		if name := must(v.resolver().Card(t.Context(), lookup, nil)).AgentCard().Name; name != key {
			t.Errorf("%s got the card of %s", key, name)
		}
	}
	page.wantSent(t, "", `"1"`, `"1"`, "")
}

func TestACardIsNotHeldAgainstItsHeaders(t *testing.T) {
	for name, value := range map[string]string{
		"Cache-Control": "private, no-store",
		"Etag":          `"` + strings.Repeat("x", 2000) + `"`,
	} {
		v := newVendor(t)
		card := v.tagCard(cardURL)
		card.header.Set(name, value)
		v.renew(t, ok)
		v.renew(t, ok)
		card.wantSent(t, "", "")
	}
}

func TestA304KeepsTheLifetimeThatItDoesNotReplace(t *testing.T) {
	v := newVendor(t)
	card := v.tagCard(cardURL)
	card.header.Set("Cache-Control", "max-age=10")
	v.renew(t, ok)
	card.header.Del("Cache-Control")
	renewed := v.renew(t, ok)
	if v.advance(10 * time.Second); renewed.Fresh() {
		t.Error("the card outlived its max-age")
	}
}

func TestA304ThatWasNotAskedForIsNoCard(t *testing.T) {
	v := newVendor(t)
	v.status(cardURL, http.StatusNotModified)
	_, err := v.admit()
	wantText(t, err, "no agent card", "304")
}
