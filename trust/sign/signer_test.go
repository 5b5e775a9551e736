package sign_test

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/conformance/wiretest"
	forms "github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust"
	"github.com/a2agate/a2agate/trust/sign"
)

// remoteKey shows only what a key service does.
type remoteKey struct {
	key   crypto.Signer
	down  atomic.Bool
	calls atomic.Int32
}

func (k *remoteKey) Public() crypto.PublicKey { return k.key.Public() }

func (k *remoteKey) Sign(random io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	if k.calls.Add(1); k.down.Load() {
		return nil, errors.New("vault.internal is sealed")
	}
	return k.key.Sign(random, digest, options)
}

type onlyKey struct{ crypto.PublicKey }

func (k onlyKey) ResolveKey(context.Context, string, string) (crypto.PublicKey, error) {
	return k.PublicKey, nil
}

func sealKey(root *pki.Identity, spec pki.Spec) sign.SealKey {
	spec.Name = "signing.example"
	leaf := pki.Must(root.Leaf(spec))
	return sign.SealKey{Signer: leaf.Key, Chain: leaf.Chain}
}

func TestEveryKindOfRemoteKeySignsForEachSDK(t *testing.T) {
	root := pki.Must(pki.NewRoot(pki.Spec{Name: "root"}))
	middle := pki.Must(pkitest.Intermediate(root, pki.Spec{Name: "middle"}))
	for _, keyType := range []pki.KeyType{pki.ES256, pki.ES384, pki.EdDSA, pki.RS256} {
		t.Run(string(keyType), func(t *testing.T) {
			seal := sealKey(middle, pki.Spec{KeyType: keyType})
			key := &remoteKey{key: seal.Signer}
			seal.Signer = key
			v := newVendor(t)
			v.root, v.config.Keys = root.Cert, sign.Keys{Card: []crypto.Signer{key}, Seal: []sign.SealKey{seal}}
			v.card.SecuritySchemes = a2a.NamedSecuritySchemes{"mtls": a2a.MutualTLSSecurityScheme{}}
			c := v.start(wiretest.Echo(nil)).dial(jsonrpc)

			before := key.calls.Load()
			if c.Verified(c.Do(wire.SendStreaming, "chunks 20")); key.calls.Load() != before+1 {
				t.Errorf("a task took %d signatures", key.calls.Load()-before)
			}

			stock := agentcard.Resolver{Client: v.server.Client(),
				Verifier: a2acrypto.NewVerifier(a2acrypto.VerifierConfig{KeyResolver: onlyKey{key.Public()}})}
			card, err := stock.Resolve(t.Context(), v.url)
			wiretest.Check(t, err)

			var served map[string]any
			wiretest.Check(t, json.Unmarshal(pki.Must(v.Card()), &served))
			payloads := pki.Must(forms.Payloads(served))
			if len(payloads) != 3 || len(card.Signatures) != 3 {
				t.Fatalf("%d signatures for %d forms", len(card.Signatures), len(payloads))
			}
			for i, signature := range card.Signatures {
				compact := signature.Protected + "." + base64.RawURLEncoding.EncodeToString(payloads[i].Bytes) + "." + signature.Signature
				if _, err := pki.Must(jose.ParseSignedCompact(compact,
					[]jose.SignatureAlgorithm{jose.SignatureAlgorithm(keyType)})).Verify(key.Public()); err != nil {
					t.Errorf("the %s form: %v", payloads[i].Form, err)
				}
			}
		})
	}
}

func declared(t *testing.T, signer *sign.Signer) profile.Params {
	t.Helper()
	var card struct {
		Capabilities struct {
			Extensions []struct{ Params profile.Params }
		}
	}
	served, err := signer.Card()
	wiretest.Check(t, errors.Join(err, json.Unmarshal(served, &card)))
	return card.Capabilities.Extensions[len(card.Capabilities.Extensions)-1].Params
}

func TestTheCardIsRedatedOnDemandAndOutlivesAKeyOutage(t *testing.T) {
	v, now := newVendor(t), time.Now()
	key := &remoteKey{key: v.config.Keys.Card[0]}
	v.config.Keys.Card[0], v.config.Now = key, func() time.Time { return now }
	signer := pki.Must(sign.NewSigner(v.card, v.config))
	first, calls := declared(t, signer), key.calls.Load()

	now = now.Add(59 * time.Second)
	if declared(t, signer); key.calls.Load() != calls {
		t.Error("the card was signed again within a minute")
	}
	now = now.Add(time.Hour)
	fresh := declared(t, signer)
	if want := now.UTC().Format(time.RFC3339); fresh.IssuedAt != want || fresh.Expires <= first.Expires {
		t.Errorf("at %s the card is dated %s, and expires %s", want, fresh.IssuedAt, fresh.Expires)
	}

	key.down.Store(true)
	now = now.Add(23 * time.Hour)
	if got := declared(t, signer); got.IssuedAt != fresh.IssuedAt {
		t.Errorf("during the outage the card is dated %s", got.IssuedAt)
	}
	calls = key.calls.Load()
	if declared(t, signer); key.calls.Load() != calls || signer.Check() == nil {
		t.Errorf("the failing key was asked again at once, or Check gave %v", signer.Check())
	}
	now = now.Add(time.Hour)
	if _, err := signer.Card(); err == nil {
		t.Error("an expired card was served")
	}
	key.down.Store(false)
	now = now.Add(time.Minute)
	if got := declared(t, signer); got.IssuedAt <= fresh.IssuedAt || signer.Check() != nil {
		t.Errorf("after the outage the card is dated %s, and Check gave %v", got.IssuedAt, signer.Check())
	}
}

func TestAKeyOutageFailsTheTaskWithoutDescribingTheService(t *testing.T) {
	v := newVendor(t)
	key := &remoteKey{key: v.config.Keys.Seal[0].Signer}
	v.config.Keys.Seal[0].Signer = key
	v.start(wiretest.Echo(nil))
	key.down.Store(true)
	status := v.dial(jsonrpc).Do(wire.Send, "echo")[0].(*a2a.Task).Status
	if status.State != a2a.TaskStateFailed || status.Message.Parts[0].Text() != sign.ErrKeyFailed.Error() {
		t.Errorf("got %s, %+v", status.State, status.Message.Parts[0])
	}
}

func TestRotationKeepsStreamsAndEarlierResults(t *testing.T) {
	root := pki.Must(pki.NewRoot(pki.Spec{Name: "root"}))
	old, next := sealKey(root, pki.Spec{}), sealKey(root, pki.Spec{})
	old.ID, next.ID = "old", "next"
	v, release := newVendor(t), make(chan struct{})
	v.root, v.config.Keys.Seal = root.Cert, []sign.SealKey{old}
	v.start(wiretest.Echo(release))

	earlier := v.dial(jsonrpc)
	earlier.Do(wire.Send, "echo")
	during := v.dial(jsonrpc)
	_, rest, err := during.Open(t.Context(), during.Request(wire.SendStreaming, "hold"), 2)
	wiretest.Check(t, err)

	old.Signer = nil
	wiretest.Check(t, v.SetKeys(sign.Keys{Card: v.config.Keys.Card, Seal: []sign.SealKey{old, next}}))
	close(release)
	if got := during.Verified(pki.Must(rest())).Evidence().KeyID; got != "next" {
		t.Errorf("the open stream was sealed by %q", got)
	}
	later := v.dial(jsonrpc)
	later.Sent = earlier.Sent
	if got := later.Verified(later.Do(wire.GetTask, "")).Evidence().KeyID; got != "old" {
		t.Errorf("the earlier result was sealed by %q", got)
	}

	old.Until = time.Now()
	wiretest.Check(t, v.SetKeys(sign.Keys{Card: v.config.Keys.Card, Seal: []sign.SealKey{old, next}}))
	later = v.dial(jsonrpc)
	later.Sent = earlier.Sent
	if _, err := later.Judge(later.Do(wire.GetTask, "")); !errors.Is(err, trust.SignerMismatch) {
		t.Errorf("once the old key had aged out, its result gave %v", err)
	}
}

func TestAKeyIsDeclaredBeforeItsCertificateBegins(t *testing.T) {
	root := pki.Must(pki.NewRoot(pki.Spec{Name: "root"}))
	v := newVendor(t)
	v.root, v.config.Keys.Seal = root.Cert,
		[]sign.SealKey{sealKey(root, pki.Spec{}), sealKey(root, pki.Spec{NotBefore: time.Now().Add(time.Hour)})}
	c := v.start(wiretest.Echo(nil)).dial(jsonrpc)
	keys := declared(t, v.Signer).Keys
	if used := c.Verified(c.Do(wire.Send, "echo")).Evidence().KeyID; len(keys) != 2 || used != keys[0].KeyID {
		t.Errorf("sealed with %q, of %v", used, keys)
	}
}

func TestAConfigThatCouldNeverVerifyIsRefused(t *testing.T) {
	root := pki.Must(pki.NewRoot(pki.Spec{Name: "root"}))
	minted := func(spec pki.Spec) func(*vendor) {
		return func(v *vendor) { v.config.Keys.Seal[0] = sealKey(root, spec) }
	}
	for want, spoil := range map[string]func(*vendor){
		"one or two card keys":   func(v *vendor) { v.config.Keys.Card = nil },
		"none of the 0":          func(v *vendor) { v.config.Keys.Seal = nil },
		"no certificate":         func(v *vendor) { v.config.Keys.Seal[0].Chain = nil },
		"put the leaf first":     func(v *vendor) { v.config.Keys.Seal[0].Chain = []*x509.Certificate{root.Cert} },
		"is for another key":     func(v *vendor) { v.config.Keys.Seal[0].Signer = root.Key },
		`"other.example"`:        func(v *vendor) { v.config.Keys.Seal[0].Issuer = "other.example" },
		"printable ASCII":        func(v *vendor) { v.config.Keys.Seal[0].ID = "clé" },
		"two seal keys have":     func(v *vendor) { v.config.Keys.Seal = append(v.config.Keys.Seal, v.config.Keys.Seal[0]) },
		"expired at":             minted(pki.Spec{NotBefore: time.Now().AddDate(-2, 0, 0)}),
		"digitalSignature":       minted(pki.Spec{Alter: func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageKeyAgreement }}),
		"set Config.URL":         func(v *vendor) { v.config.URL = "" },
		"absolute http or https": func(v *vendor) { v.config.URL = "agent.example" },
		"without credentials":    func(v *vendor) { v.config.URL = "https://me:secret@agent.example" },
		"no interface of A2A 1.0": func(v *vendor) {
			v.card.SupportedInterfaces = []*a2a.AgentInterface{{URL: v.url, ProtocolBinding: jsonrpc, ProtocolVersion: "0.3"}}
		},
	} {
		v := newVendor(t)
		spoil(v)
		if _, err := sign.New(v.card, wiretest.Echo(nil), v.config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mention of %q", err, want)
		}
	}
}
