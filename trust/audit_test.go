package trust_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/trust"
)

func TestEachDecisionIsOneRecordOfSchemaVersion1(t *testing.T) {
	var records bytes.Buffer
	logger := slog.New(slog.NewJSONHandler(&records, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
	byName := map[string]vector{}
	for _, v := range append(vectors(t, "cards"), vectors(t, "gate")...) {
		byName[v.Name] = v
	}
	audited := func(name string) (vector, *site) {
		s := byName[name].site(t)
		s.config.Logger, s.scope = logger, "customer-7"
		return byName[name], s
	}
	for _, name := range []string{"allowed relay, fresh card", "forty minutes stale through a relay",
		"relay listed as an agent serves another's card"} {
		_, s := audited(name)
		_, _ = s.admit()
	}
	v, s := audited("issuer differs from the transport host")
	must(v.judge(s))
	s.entry.Verify = trust.VerifyCard
	must(v.judge(s))
	v, s = audited("text altered")
	_, err := v.judge(s)
	wantCode(t, err, trust.DigestMismatch)
	must(s.admit()).Refuse(t.Context(), &trust.Error{Code: trust.BindingMismatch, TaskID: "t-2"})
	_, err = resolver.Route(s.policy(), "https://unlisted.example?tenant=7")
	unknown, _ := errors.AsType[*trust.Error](err)
	s.resolver().Refuse(t.Context(), s.scope, unknown)
	wantGolden(t, "audit-v1.jsonl", records.Bytes())
}

func TestWithoutALoggerOnlyTheRelayDecisionIsLogged(t *testing.T) {
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged) // where slog's default writes
	v := newVendor(t)
	v.config.Logger = nil
	v.publish()
	must(v.judge(v.deliver("t-1", "Sulfide cells lead.")))
	v.useRelay()
	must(v.judge(v.deliver("t-2", "Sulfide cells lead.")))
	if got := logged.String(); strings.Count(got, "\n") != 1 ||
		!strings.Contains(got, "provider="+home+" peer=https://relay.org-b.example relayed=true reason=latency") {
		t.Fatalf("logged %s", got)
	}
}

func TestAQueryReachesNoErrorRecordOrReceipt(t *testing.T) {
	const query = "?code=hunter2"
	var written bytes.Buffer
	v := newVendor(t)
	v.config.Logger = slog.New(slog.NewTextHandler(&written, nil))
	v.url, v.entry.URL = home+query, home+query
	for _, page := range []http.HandlerFunc{
		http.NotFound,
		http.RedirectHandler(profile.CardPath+query, http.StatusFound).ServeHTTP,
		http.RedirectHandler(relayURL+query, http.StatusFound).ServeHTTP,
		func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 2<<20)) },
		func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(encode(v.sign(v.card))) }, // its agentUrl has no query
	} {
		v.handle(cardURL+query, page)
		_, err := v.admit()
		wantText(t, err, home)
		fmt.Fprintln(&written, err)
	}
	delete(v.params, "agentUrl")
	receipt := v.receipt(v.deliver("t-1", "Sulfide cells lead."), trust.ReceiptOptions{})
	if written.Write(receipt); strings.Contains(written.String(), "hunter2") {
		t.Fatalf("the query is in:\n%s", &written)
	}
	must(trust.VerifyReceipt(v.policy(), receipt, yearsLater()))
	v.entry.URL = home + "?code=other"
	_, err := trust.VerifyReceipt(v.policy(), receipt, yearsLater())
	wantCode(t, err, trust.AgentUnknown)
}
