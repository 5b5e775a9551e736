package trust

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/option"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/policy"
)

// Policy says which agents may be called, and how each is checked. It never
// changes. A nil or zero Policy knows no agent.
type Policy policy.Policy

// NewPolicy checks entries and makes a policy of them.
func NewPolicy(entries ...Entry) (*Policy, error) {
	p, index, err := newPolicy(entries)
	if err != nil {
		return nil, fmt.Errorf("policy entry %d: %w", index+1, err)
	}
	return p, nil
}

func newPolicy(entries []Entry) (_ *Policy, index int, _ *entryError) {
	p, shared := new(policy.Policy), newMaterial()
	for i, e := range entries {
		r, fault := newRule(e, shared)
		if fault != nil {
			return nil, i, fault
		}
		if err := p.CheckNames(r); err != nil {
			return nil, i, faultAt(err, "name")
		}
		if relay, err := p.Add(r); err != nil && relay < 0 {
			return nil, i, faultAt(err, "url")
		} else if err != nil {
			return nil, i, faultAt(err, "relays", relay, "url")
		}
	}
	return (*Policy)(p), 0, nil
}

// Entry is the policy for one agent, or for all under a URL. Each field is the
// policy file's key of the same name.
type Entry struct {
	// Name, if set, stands for URL wherever an agent is asked for. It has up to 40
	// lower-case letters and digits, a letter first, with "-" or "_" between words.
	Name string
	// URL is an origin, or a prefix of whole path segments.
	URL string
	// Verify is the level, [VerifyArtifacts] if empty.
	Verify Assurance
	// Preview is a level above Verify whose checks run too, and are only reported:
	// see [Evidence.Preview]. The entry needs what that level does, such as Roots.
	Preview Assurance
	// Roots anchor this agent's delegation chains. [VerifyArtifacts] needs them.
	Roots []*x509.Certificate
	// Issuers, if any, are the only names that may seal results. Like Revoked
	// and CRLs, they need [VerifyArtifacts], or a preview of it.
	Issuers []string
	// CardKeys pin the keys that sign the card. Without them, the keys are
	// fetched from the agent's origin.
	CardKeys []jose.JSONWebKey
	// MaxCardAge is 24 hours if zero.
	MaxCardAge time.Duration
	// AllowUndatedCard admits a directly fetched card without an issuedAt.
	AllowUndatedCard bool
	// Provider is the site that the card names, where that is not URL's origin.
	Provider string
	// Endpoints are other origins (for gRPC, host:port) that the card may name.
	Endpoints []string
	// Endpoint is called in place of the card's URL.
	Endpoint string
	// TLSRoots replace the system's, for this agent and its relays.
	TLSRoots []*x509.Certificate
	// AllowPlaintext permits http beyond loopback.
	AllowPlaintext bool
	// Revoked lists certificates by their SHA-256, in hex.
	Revoked []string
	// CRLs revoke certificates, and must be current.
	CRLs []*x509.RevocationList
	// Relays may serve this agent's card. They need CardKeys.
	Relays []Relay
}

// Relay is another party's copy of an agent's card.
type Relay struct {
	// URL is the copy's own.
	URL string
	// MaxAge bounds the time since the card was signed. It is required.
	MaxAge time.Duration
	// Reason is required, and logged with each admission.
	Reason string
}

const defaultMaxCardAge = 24 * time.Hour

// rule checks an Entry, and fills in what admission and the gate read of it.
type rule struct{ *policy.Rule }

// entryError names the key at fault, so that a policy file can give its line.
type entryError struct {
	path []any // keys and list indexes, from the entry down
	err  error
}

func (e *entryError) Error() string {
	var name strings.Builder
	for _, step := range e.path {
		if i, ok := step.(int); ok {
			fmt.Fprintf(&name, "[%d]", i)
		} else {
			fmt.Fprintf(&name, ".%s", step)
		}
	}
	return strings.TrimPrefix(name.String(), ".") + ": " + e.err.Error()
}

func (e *entryError) Unwrap() error { return e.err }

func faultAt(err error, path ...any) *entryError { return &entryError{path, err} }

func fault(key, format string, args ...any) *entryError {
	return faultAt(fmt.Errorf(format, args...), key)
}

func newRule(e Entry, shared *material) (*policy.Rule, *entryError) {
	r := rule{&policy.Rule{
		Name:           e.Name,
		Level:          check.Level(cmp.Or(e.Verify, VerifyArtifacts)),
		MaxCardAge:     cmp.Or(e.MaxCardAge, defaultMaxCardAge),
		AllowUndated:   e.AllowUndatedCard,
		AllowPlaintext: e.AllowPlaintext,
	}}
	for _, set := range []func(Entry) *entryError{r.setURLs, r.setLevel, r.setNames, r.setRelays} {
		if err := set(e); err != nil {
			return nil, err
		}
	}
	if err := r.setMaterial(e, shared); err != nil {
		return nil, err
	}
	// These keys forbid some seals.
	listed := []int{len(e.Issuers), len(e.Revoked), len(e.CRLs)}
	for i, key := range []string{"issuers", "revoked", "crls"} {
		if listed[i] > 0 && r.Level != check.Artifacts && e.Preview != VerifyArtifacts {
			return nil, fault(key, `"verify: %s" checks no seal, so this would refuse nothing: choose "verify: artifacts", or remove it`, r.Level)
		}
	}
	if e.Preview != "" {
		r.SetPreview(check.Level(e.Preview))
	}
	return r.Rule, nil
}

// callable parses a URL that the client would connect to.
func (r rule) callable(raw string) (policy.Address, error) {
	if policy.IsHostPort(raw) && r.At.URL != nil {
		raw = r.WithScheme(raw)
	}
	a, err := policy.ParseAddress(raw)
	if err == nil && a.Plaintext() && !r.AllowPlaintext {
		err = option.Errorf("allowPlaintext", "%s is not encrypted: use https, or set allowPlaintext", a.Site())
	}
	return a, err
}

func (r rule) setURLs(e Entry) *entryError {
	if e.URL == "" {
		return fault("url", "it is required: name the agent, such as https://agent.example")
	}
	var err error
	if r.At, err = r.callable(e.URL); err != nil {
		return faultAt(err, "url")
	}
	if e.Provider != "" {
		if r.Provider, err = origin.Parse(strings.TrimSpace(e.Provider)); err != nil {
			return faultAt(err, "provider")
		}
	}
	for i, raw := range e.Endpoints {
		a, err := r.callable(raw)
		if err == nil && (a.Path != "" || a.URL.RawQuery != "") {
			err = fmt.Errorf("expected an origin, found a path or query: write %s, or use endpoint to call one URL", a.Site())
		}
		if err != nil {
			return faultAt(err, "endpoints", i)
		}
		r.Endpoints = append(r.Endpoints, a.Origin)
	}
	if e.Endpoint != "" {
		if r.Endpoint, err = r.callable(e.Endpoint); err != nil {
			return faultAt(err, "endpoint")
		}
		r.GRPCEndpoint = policy.IsHostPort(e.Endpoint)
	}
	return nil
}

func (r rule) setLevel(e Entry) *entryError {
	switch {
	case !r.Level.AtLeast(""):
		return fault("verify", "expected artifacts, card or transport, found %s", check.Quote(e.Verify))
	case e.Preview != "" && e.Preview != VerifyCard && e.Preview != VerifyArtifacts:
		return fault("preview", "expected artifacts or card, found %s", check.Quote(e.Preview))
	case e.Preview != "" && r.Level.AtLeast(check.Level(e.Preview)):
		return fault("preview", `"verify: %s" already enforces the checks of %s: remove this, or set a lower "verify"`, r.Level, e.Preview)
	case e.Preview == VerifyArtifacts && len(e.Roots) == 0:
		return fault("preview", `a preview of artifacts needs the agent's delegation roots: name them under "roots"`)
	case r.Level == check.Artifacts && len(e.Roots) == 0:
		return fault("roots", `"verify: artifacts", the default, needs the agent's delegation roots: `+
			`name them, or choose "verify: card" or "verify: transport"`)
	case r.MaxCardAge < 0:
		return fault("maxCardAge", "expected a positive duration, found %v", e.MaxCardAge)
	}
	return nil
}

func (r rule) setNames(e Entry) *entryError {
	if err := policy.CheckName(e.Name); err != nil && e.Name != "" {
		return faultAt(err, "name")
	}
	for i, issuer := range e.Issuers {
		if issuer = strings.TrimSpace(issuer); issuer == "" || strings.ContainsAny(issuer, "/:*, ") {
			return faultAt(fmt.Errorf("expected one DNS name, such as signing.example, found %s", check.Quote(issuer)), "issuers", i)
		}
		r.Issuers = append(r.Issuers, issuer)
	}
	r.Revoked = map[string]bool{}
	for i, written := range e.Revoked {
		// openssl and browsers print fingerprints in capitals, with colons or spaces.
		sum, err := hex.DecodeString(strings.NewReplacer(":", "", " ", "").Replace(written))
		if err != nil || len(sum) != sha256.Size {
			return faultAt(fmt.Errorf("expected a certificate's SHA-256 as 64 hex digits, found %s", check.Quote(written)), "revoked", i)
		}
		r.Revoked[hex.EncodeToString(sum)] = true
	}
	return nil
}

func (r rule) setRelays(e Entry) *entryError {
	switch {
	case len(e.Relays) == 0:
		return nil
	case r.Level == check.Transport:
		return fault("relays", `"verify: transport" allows none, since TLS to a relay says nothing of the agent: `+
			`choose "verify: card" or higher`)
	case len(e.CardKeys) == 0:
		return fault("relays", "a relayed card is checked against pinned keys only: set cardKeys")
	}
	for i, relay := range e.Relays {
		at, err := r.callable(relay.URL)
		switch {
		case err != nil:
			return faultAt(err, "relays", i, "url")
		case relay.MaxAge <= 0:
			return faultAt(fmt.Errorf("expected how old a relayed card may be, such as 5m, found %v", relay.MaxAge), "relays", i, "maxAge")
		case strings.TrimSpace(relay.Reason) == "":
			return faultAt(fmt.Errorf("it is required: say why %s may serve this card", at.Site()), "relays", i, "reason")
		}
		r.Relays = append(r.Relays, policy.Relay{At: at, MaxAge: relay.MaxAge, Reason: relay.Reason})
	}
	return nil
}
