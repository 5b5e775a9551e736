package trust_test

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-jose/go-jose/v4"
	"go.uber.org/goleak"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/opaque"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/internal/view"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	home     = "https://research.vendor-b.example"
	cardURL  = home + profile.CardPath
	keysURL  = home + profile.JWKSPath
	relayURL = "https://relay.org-b.example/cards/b.json"
	issuer   = "vendor-b-signing.example"
	ok       = trust.Code("OK")
)

var start = time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC)

type object = map[string]any

func must[T any](v T, err error) T { return pki.Must(v, err) }

func encode(v any) []byte { return must(json.Marshal(v)) }

func decode(b []byte) object { return must(jsonval.Parse(b, 128)).(object) }

func stamp(offset time.Duration) string { return start.Add(offset).Format(time.RFC3339) }

func wantCode(t testing.TB, err error, want trust.Code) {
	t.Helper()
	refusal, typed := errors.AsType[*trust.Error](err)
	switch {
	case want == ok && err == nil:
	case !typed || refusal.Code != want || !errors.Is(err, want):
		t.Fatalf("want %s, got %v", want, err)
	case !retry.Terminal(err):
		t.Fatalf("%v is not terminal", err)
	}
}

func wantText(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("want an error with %q, got %v", part, err)
		}
	}
}

// web serves hosts that no DNS knows, and lists what it was asked for.
type web struct {
	mu    sync.Mutex
	pages map[string]http.HandlerFunc
	asked []string
}

func (w *web) handle(url string, page http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pages == nil {
		w.pages = map[string]http.HandlerFunc{}
	}
	w.pages[url] = page
}

func (w *web) serve(url string, body []byte) {
	w.handle(url, func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write(body) })
}

func (w *web) status(url string, code int) {
	w.handle(url, func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(code) })
}

func (w *web) redirect(url, to string) {
	w.handle(url, http.RedirectHandler(to, http.StatusFound).ServeHTTP)
}

func (w *web) RoundTrip(req *http.Request) (*http.Response, error) {
	w.mu.Lock()
	page := w.pages[req.URL.String()]
	w.asked = append(w.asked, req.URL.String())
	w.mu.Unlock()
	if page == nil {
		page = http.NotFound
	}
	recorder := httptest.NewRecorder()
	page(recorder, req)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}

func (w *web) requests() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.asked)
}

func (w *web) count(url string) int {
	return len(slices.DeleteFunc(w.requests(), func(asked string) bool { return asked != url }))
}

// site is a policy entry, the web that it points into, and a client's resolver.
type site struct {
	web
	entry    trust.Entry
	url      string // what the client asks for
	scope    string
	config   resolver.Config
	elapsed  atomic.Int64
	resolver func() *resolver.Resolver
}

func (s *site) init(t testing.TB, entry trust.Entry) {
	s.entry, s.url, s.config.Logger = entry, entry.URL, slog.New(slog.DiscardHandler)
	s.config.Now = func() time.Time { return start.Add(time.Duration(s.elapsed.Load())) }
	s.resolver = sync.OnceValue(func() *resolver.Resolver { return resolver.New(s.config) })
	t.Cleanup(func() { s.resolver().Close() })
}

func newSite(t testing.TB, entry trust.Entry) *site {
	s := &site{}
	s.init(t, entry)
	return s
}

func (s *site) advance(d time.Duration) { s.elapsed.Add(int64(d)) }

func (s *site) policy() *trust.Policy { return must(trust.NewPolicy(s.entry)) }

func (s *site) lookup() resolver.Lookup {
	return resolver.Lookup{Route: must(resolver.Route(s.policy(), s.url)), Scope: s.scope, Transport: &s.web,
		Retry: attempt.New(retry.Config{Attempts: 1}, nil)}
}

func (s *site) cards(ctx context.Context, outdated *resolver.Card) (*resolver.Card, error) {
	if _, err := resolver.Route(s.policy(), s.url); err != nil {
		return nil, err
	}
	return s.resolver().Card(ctx, s.lookup(), outdated)
}

func (s *site) admit() (*resolver.Card, error) { return s.cards(context.Background(), nil) }

// vendor is an honest signing agent, whose every field a test may spoil. It
// signs with go-jose, and so shares no JWS code with the gate.
type vendor struct {
	site
	root, ca, leaf *pki.Identity
	cardKey        crypto.Signer
	cardHeader     object
	card, params   object
	key            object // as the card declares it
}

func spec(name string, alter func(*x509.Certificate)) pki.Spec {
	return pki.Spec{Name: name, NotBefore: start.Add(-time.Hour), NotAfter: start.Add(48 * time.Hour), Alter: alter}
}

func newVendor(t testing.TB) *vendor {
	v := &vendor{root: must(pki.NewRoot(spec("root", nil))), cardKey: must(pki.NewKey(pki.ES256)), cardHeader: object{"kid": "card-1"}}
	v.init(t, trust.Entry{URL: home, Roots: []*x509.Certificate{v.root.Cert}, CardKeys: v.cardKeys()})
	v.ca = must(pkitest.Intermediate(v.root, spec("delegation", nil)))
	v.key = object{"keyId": "k1", "issuer": issuer}
	v.delegate(must(v.ca.Leaf(spec(issuer, nil))))
	v.params = object{"agentUrl": home, "issuedAt": stamp(0), "keys": []any{v.key}}
	v.card = object{
		"name": "Research", "description": "Surveys a topic.", "version": "1",
		"provider":            object{"organization": "Vendor B", "url": home},
		"supportedInterfaces": []any{rpc(home + "/a2a")},
		"capabilities":        object{"extensions": []any{object{"uri": profile.ExtensionURI, "params": v.params}}},
		"skills":              []any{object{"id": "survey", "name": "Survey"}},
	}
	v.params["securityDigest"] = must(profile.SecurityDigest(v.card))
	return v
}

func rpc(url string) object {
	return object{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
}

func (v *vendor) cardKeys() []jose.JSONWebKey {
	return []jose.JSONWebKey{{Key: v.cardKey.Public(), KeyID: v.cardHeader["kid"].(string)}}
}

func (v *vendor) jwks() []byte { return encode(jose.JSONWebKeySet{Keys: v.cardKeys()}) }

func (v *vendor) delegate(leaf *pki.Identity) {
	v.leaf = leaf
	v.declare(leaf.Chain...)
}

func (v *vendor) declare(chain ...*x509.Certificate) { v.key["delegationCert"] = pki.X5C(chain...) }

func (v *vendor) useRelay() {
	v.url, v.entry.Relays = relayURL, []trust.Relay{{URL: relayURL, MaxAge: 5 * time.Minute, Reason: "latency"}}
}

func signJWS(key any, alg string, header object, payload []byte) string {
	options := &jose.SignerOptions{}
	for name, value := range header {
		options.WithHeader(jose.HeaderKey(name), value)
	}
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(alg), Key: key}, options))
	return must(must(signer.Sign(payload)).CompactSerialize())
}

// sign returns a card with a signature over all of it.
func (v *vendor) sign(card object) object {
	signed := decode(encode(card))
	parts := strings.Split(signJWS(v.cardKey, "ES256", v.cardHeader, must(jsonval.Canonical(signed))), ".")
	signed["signatures"] = []any{object{"protected": parts[0], "signature": parts[2]}}
	return signed
}

func (v *vendor) post(card object) {
	v.serve(cardURL, encode(card))
	v.serve(relayURL, encode(card))
}

func (v *vendor) publish() { v.post(v.sign(v.card)) }

// delivery is a completed task on its way to the gate.
type delivery struct {
	artifacts      []*a2a.Artifact
	claim          gate.Claim
	sent           gate.Sent
	header, claims object
	alg            string
	key            any
	spoil          func(seal string) any
}

func userMessage(id string, parts ...*a2a.Part) gate.Request {
	m := &a2a.Message{ID: id, Role: a2a.MessageRoleUser, Parts: parts}
	return gate.Request{Digest: must(digest.Request(m)), Message: m}
}

// deliver seals an answer to a request made of parts.
func (v *vendor) deliver(taskID, answer string, parts ...*a2a.Part) *delivery {
	request := userMessage("m-"+taskID, append(parts, a2a.NewTextPart("Survey batteries"))...)
	d := &delivery{
		artifacts: []*a2a.Artifact{
			{ID: "report", Name: "Report", Parts: a2a.ContentParts{a2a.NewTextPart(answer)}},
			{ID: "table", Parts: a2a.ContentParts{a2a.NewDataPart(object{"rows": []any{1.5}}), a2a.NewRawPart([]byte{0, 1, 2, 3})}},
		},
		claim: gate.Claim{TaskID: a2a.TaskID(taskID), ContextID: "c-1",
			Message: &a2a.Message{ID: "done", Parts: a2a.ContentParts{a2a.NewTextPart("Done.")}}},
		sent:   gate.Sent{Requests: []gate.Request{request}, First: v.config.Now()},
		header: object{"kid": v.key["keyId"], "typ": profile.SealType},
		alg:    string(must(pki.TypeOf(v.leaf.Key.Public()))), key: v.leaf.Key,
		spoil: func(seal string) any { return seal },
	}
	d.claims = object{
		"iss": v.key["issuer"], "agent": home + "/a2a", "createdAt": v.config.Now().Format(time.RFC3339),
		"taskId": taskID, "contextId": "c-1", "requests": []string{request.Digest},
	}
	d.sealContent()
	return d
}

func (d *delivery) sealContent() {
	var listed []profile.SealedArtifact
	for _, a := range d.artifacts {
		listed = append(listed, profile.SealedArtifact{ID: string(a.ID), Digest: must(digest.Artifact(a))})
	}
	d.claims["artifacts"], d.claims["message"] = listed, must(digest.Message(d.claim.Message))
}

func (d *delivery) sealed() gate.Claim {
	claim := d.claim
	claim.Artifacts = new(digest.Assembly)
	claim.Artifacts.Snapshot(d.artifacts)
	claim.Metadata = object{profile.SealKey: d.spoil(signJWS(d.key, d.alg, maps.Clone(d.header), encode(d.claims)))}
	return claim
}

// judged is a result as a user has it.
type judged struct{ *task.Completed }

func judge(ctx context.Context, cards resolver.CardFunc, claim gate.Claim, sent gate.Sent) (*judged, error) {
	result, err := resolver.Judge(ctx, cards, claim, sent)
	if err != nil {
		return nil, err
	}
	return &judged{new(task.Completed(opaque.Wrap(view.Result{Judged: result})))}, nil
}

func (j *judged) Forward() []*a2a.Part { return must(j.Verified()).Forward() }

func (j *judged) Receipt(options trust.ReceiptOptions) ([]byte, error) {
	verified, err := j.Verified()
	if err != nil {
		return nil, err
	}
	return verified.Receipt(options)
}

func (v *vendor) judge(d *delivery) (*judged, error) {
	return judge(context.Background(), v.cards, d.sealed(), d.sent)
}
