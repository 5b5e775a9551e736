package trust_test

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/trust"
)

const plainCard = `{"name":"Plain","url":"/rpc"}`

func TestCardURLsAreTriedInTurnWhileTheAnswerIsA4xx(t *testing.T) {
	const base = "https://hub.example/agents/arn%2F77"
	tried := []string{base + profile.CardPath + "?t=1", base + profile.OldCardPath + "?t=1", base + "/?t=1"}
	hub := func() *site {
		s := newSite(t, trust.Entry{URL: "https://hub.example", Verify: trust.VerifyTransport})
		s.url = tried[2]
		s.status(tried[0], http.StatusMethodNotAllowed)
		s.status(tried[1], http.StatusUnauthorized)
		return s
	}
	s := hub()
	_, err := s.admit()
	wantText(t, err, base+profile.CardPath, base+profile.OldCardPath, base+"/?", "405", "401", "404", "credentials")
	if !errors.Is(err, a2a.ErrUnauthenticated) || errors.Is(err, a2a.ErrTaskNotFound) || errors.As(err, new(*trust.Error)) {
		t.Errorf("%v matches the wrong errors", err)
	}

	s = hub()
	s.serve(tried[2], []byte(plainCard))
	if must(s.admit()); !slices.Equal(s.requests(), tried) {
		t.Errorf("asked for %s", s.requests())
	}

	s = hub()
	s.status(tried[0], http.StatusInternalServerError)
	if _, err := s.admit(); err == nil || len(s.requests()) != 1 {
		t.Errorf("after a 500, asked for %s: %v", s.requests(), err)
	}

	s = hub()
	s.url = base + "/card.json"
	s.status(s.url, http.StatusForbidden)
	if _, err := s.admit(); !errors.Is(err, a2a.ErrUnauthorized) || !slices.Equal(s.requests(), []string{s.url}) {
		t.Errorf("for a card's own URL, asked for %s: %v", s.requests(), err)
	}
}

func TestACardIsFetchedOverTLSWithTheEntrysRoots(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		if _, _ = io.WriteString(zipped, plainCard); r.URL.Path == "/bomb.json" {
			_, _ = zipped.Write(make([]byte, 2<<20))
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	s := newSite(t, trust.Entry{URL: server.URL, Verify: trust.VerifyTransport})
	fetch := func() error {
		route := s.lookup().Route
		network := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: route.Rule.TLSRoots.Pool}}
		_, err := s.resolver().Card(t.Context(), resolver.Lookup{Route: route, Transport: network}, nil)
		return err
	}
	wantText(t, fetch(), "certificate", "tlsRoots")
	s.entry.TLSRoots = []*x509.Certificate{server.Certificate()}
	wantCode(t, fetch(), ok)
	s.url += "/bomb.json"
	wantCode(t, fetch(), trust.LimitExceeded)
	wantText(t, fetch(), "Limits.CardBytes")
}

func TestACardIsUsedUntilItsWindowEnds(t *testing.T) {
	for _, c := range []struct {
		name, cacheControl, param, value string
		window                           time.Duration
	}{
		{name: "five minutes", window: 5 * time.Minute},
		{name: "a shorter lifetime", cacheControl: "public, Max-Age=30", window: 30 * time.Second},
		{name: "a longer lifetime", cacheControl: "max-age=99999999999999999999", window: 5 * time.Minute},
		{name: "no lifetime", cacheControl: "no-store", window: time.Second},
		{name: "the max age", param: "issuedAt", value: stamp(time.Minute - 24*time.Hour), window: time.Minute + 1},
		{name: "the expiry", cacheControl: "max-age=3600", param: "expires", value: stamp(time.Minute), window: time.Minute},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := newVendor(t)
			v.params[c.param] = c.value
			v.handle(cardURL, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Cache-Control", c.cacheControl)
				_, _ = w.Write(encode(v.sign(v.card)))
			})
			card := must(v.admit())
			if v.advance(c.window - 1); !card.Fresh() || must(v.admit()) != card {
				t.Fatal("the window ended early")
			}
			v.advance(1)
			if again, _ := v.admit(); card.Fresh() || again == card || v.count(cardURL) != 2 {
				t.Fatal("the window didn't end")
			}
		})
	}
}

func TestSlowKeysDontUseUpAShortWindow(t *testing.T) {
	v := newVendor(t)
	v.entry.CardKeys = nil
	uncached := func(body []byte, takes time.Duration) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			v.advance(takes)
			w.Header().Set("Cache-Control", "no-store")
			_, _ = w.Write(body)
		}
	}
	v.handle(cardURL, uncached(encode(v.sign(v.card)), time.Second))
	v.handle(keysURL, uncached(v.jwks(), time.Second))
	_, err := v.judge(v.deliver("t-1", "Sulfide cells lead."))
	wantCode(t, err, ok)
}

func TestCachedCardsAreKeptApart(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*vendor)
		fetches int
	}{
		"not by an equal policy": {func(*vendor) {}, 1},
		"by scope":               {func(v *vendor) { v.scope = "another customer" }, 2},
		"by relay":               {func(v *vendor) { v.url = relayURL }, 2},
		"by revocation":          {func(v *vendor) { v.entry.Revoked = []string{trust.Fingerprint(v.leaf.Cert)} }, 2},
		"by roots":               {func(v *vendor) { v.entry.Roots = []*x509.Certificate{v.ca.Cert} }, 2},
		"by level":               {func(v *vendor) { v.entry.Verify = trust.VerifyCard }, 2},
	} {
		v := newVendor(t)
		v.useRelay()
		v.url = home
		v.publish()
		must(v.admit())
		c.change(v)
		if card := must(v.admit()); len(v.requests()) != c.fetches || card.Provenance().Relayed != (v.url == relayURL) {
			t.Errorf("%s: asked for %s, and got %+v", name, v.requests(), card.Provenance())
		}
	}
}

func TestARefusedCardIsNotCached(t *testing.T) {
	v := newVendor(t)
	v.post(v.card)
	_, err := v.admit()
	wantCode(t, err, trust.CardUnsigned)
	v.publish()
	must(v.admit())
}

func TestACachedRelayedCardFallsToANewerDirectOne(t *testing.T) {
	v := newVendor(t)
	v.useRelay()
	v.publish()
	must(v.admit())
	v.url, v.params["issuedAt"] = home, stamp(time.Second)
	v.serve(cardURL, encode(v.sign(v.card)))
	must(v.admit())
	v.url = relayURL
	_, err := v.admit()
	wantCode(t, err, trust.CardStale)
}

func TestKeysAreFetchedAgainOnlyWhenACardNeedsIt(t *testing.T) {
	v := newVendor(t)
	v.entry.CardKeys = nil
	v.serve(keysURL, v.jwks())
	v.publish()
	card := must(v.admit())
	again := func(want trust.Code, fetches int) {
		t.Helper()
		v.advance(time.Second)
		_, err := v.cards(t.Context(), card)
		if wantCode(t, err, want); v.count(keysURL) != fetches {
			t.Fatalf("%d key fetches", v.count(keysURL))
		}
		card = must(v.admit())
	}
	again(ok, 1)
	v.cardKey, v.cardHeader["kid"] = must(pki.NewKey(pki.ES256)), "card-2"
	v.publish()
	again(trust.CardSignatureInvalid, 2)
	v.serve(keysURL, v.jwks())
	again(ok, 3)
}

func TestKeysThatCantBeFetchedAreNoRefusal(t *testing.T) {
	v := newVendor(t)
	v.entry.CardKeys = nil
	v.status(keysURL, http.StatusServiceUnavailable)
	v.publish()
	_, err := v.admit()
	if wantText(t, err, keysURL, "503"); errors.As(err, new(*trust.Error)) {
		t.Fatalf("%v is a refusal", err)
	}
}

func TestAGivenCardIsTakenOnlyAtTheTransportLevel(t *testing.T) {
	v := newVendor(t)
	give := func(card []byte) (*resolver.Card, error) {
		l := v.lookup()
		l.Given = card
		return v.resolver().Card(t.Context(), l, nil)
	}
	_, err := give(encode(v.sign(v.card)))
	wantText(t, err, "verify: transport")
	v.entry.Verify = trust.VerifyTransport
	first, second := must(give(encode(v.card))), must(give([]byte(plainCard)))
	if first.AgentCard().Name != "Research" || second.AgentCard().Name != "Plain" || len(v.requests()) > 0 {
		t.Fatalf("asked for %s", v.requests())
	}
}

// slowly makes the card take a second to arrive.
func (v *vendor) slowly() {
	card := encode(v.sign(v.card))
	v.handle(cardURL, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(time.Second):
			_, _ = w.Write(card)
		case <-r.Context().Done():
		}
	})
}

func TestConcurrentCallersShareOneFetchThoughTheFirstLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newVendor(t)
		v.entry.CardKeys = nil
		v.serve(keysURL, v.jwks())
		v.slowly()
		l := v.lookup()
		first, leave := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		call := func(ctx context.Context, want error) {
			wg.Go(func() {
				if _, err := v.resolver().Card(ctx, l, nil); !errors.Is(err, want) {
					t.Errorf("want %v, got %v", want, err)
				}
			})
		}
		call(first, context.Canceled)
		synctest.Wait()
		for range 1000 {
			call(t.Context(), nil)
		}
		synctest.Wait()
		leave()
		if wg.Wait(); len(v.requests()) != 2 {
			t.Fatalf("asked for %s", v.requests())
		}
	})
}

func TestAFetchStopsWhenNoOneWaitsOrTheResolverCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newVendor(t)
		hanging := make(chan struct{}, 1)
		v.handle(cardURL, func(_ http.ResponseWriter, r *http.Request) {
			hanging <- struct{}{}
			<-r.Context().Done()
			<-hanging
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := v.cards(ctx, nil)
		if synctest.Wait(); !errors.Is(err, context.DeadlineExceeded) || len(hanging) > 0 {
			t.Fatalf("the fetch went on after %v", err)
		}
		waiter := make(chan error)
		go func() {
			_, err := v.admit()
			waiter <- err
		}()
		synctest.Wait()
		if v.resolver().Close(); len(hanging) > 0 {
			t.Fatal("the fetch outlived Close")
		}
		wantText(t, <-waiter, "closed")
		_, err = v.admit()
		wantText(t, err, "closed")
	})
}

func TestUnknownKeysForceSharedAndSpacedFetches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newVendor(t)
		began := time.Now()
		v.config.Now = func() time.Time { return start.Add(time.Since(began)) }
		v.publish()
		must(v.admit())
		d := v.deliver("t-1", "Sulfide cells lead.")
		d.header["kid"] = "k2"
		_, err := v.judge(d)
		if wantCode(t, err, trust.SignerMismatch); v.count(cardURL) != 2 || time.Since(began) != 0 {
			t.Fatalf("the first took %v and %d fetches", time.Since(began), v.count(cardURL)-1)
		}
		var wg sync.WaitGroup
		for range 50 {
			claim := d.sealed()
			wg.Go(func() {
				if _, err := resolver.Judge(t.Context(), v.cards, claim, d.sent); !errors.Is(err, trust.SignerMismatch) {
					t.Error(err)
				}
			})
		}
		if wg.Wait(); v.count(cardURL) != 3 || time.Since(began) != time.Second {
			t.Fatalf("the rest took %v and %d fetches", time.Since(began), v.count(cardURL)-2)
		}
	})
}

func TestAnExtendedCardAddsSkillsAndNeverKeysOrInterfaces(t *testing.T) {
	v := newVendor(t)
	v.publish()
	public := must(v.admit())
	v.card["description"], v.card["skills"] = "More.", []any{object{"id": "secret"}}
	v.card["supportedInterfaces"], v.key["keyId"] = []any{rpc(home + "/other")}, "k2"
	want := public.AgentCard()
	want.Description, want.Skills = "More.", append(want.Skills, a2a.AgentSkill{ID: "secret", Tags: []string{}})
	signed := v.sign(v.card)
	for _, served := range []object{v.card, signed} {
		if got := must(v.resolver().Extended(t.Context(), v.lookup(), public, encode(served))); string(encode(got)) != string(encode(want)) {
			t.Errorf("got %s", encode(got))
		}
	}
	signed["description"] = "Changed."
	_, err := v.resolver().Extended(t.Context(), v.lookup(), public, encode(signed))
	wantCode(t, err, trust.CardSignatureInvalid)
}
