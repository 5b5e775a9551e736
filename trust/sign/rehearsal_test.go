package sign_test

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/conformance/wiretest"
	forms "github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust"
	"github.com/a2agate/a2agate/trust/sign"
)

// keyService has one public key, and signs as it likes.
type keyService struct {
	crypto.Signer
	sign func(digest []byte, options crypto.SignerOpts) ([]byte, error)
}

func (k keyService) Sign(_ io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	return k.sign(digest, options)
}

func miswired(key crypto.Signer) crypto.Signer {
	other := pki.Must(pki.NewKey(pki.Must(pki.TypeOf(key.Public()))))
	return keyService{key, func(digest []byte, options crypto.SignerOpts) ([]byte, error) {
		return other.Sign(rand.Reader, digest, options)
	}}
}

func authority(parent *pki.Identity, alter func(*x509.Certificate)) *pki.Identity {
	return pki.Must(pkitest.Intermediate(parent, pki.Spec{Name: "middle", Alter: alter}))
}

// asStepCA gives an intermediate the usages that step-ca does by default.
func asStepCA(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageCertSign | x509.KeyUsageCRLSign }

func TestKeysThatTheGateWouldRefuseAreRefusedAtLoad(t *testing.T) {
	root := pki.Must(pki.NewRoot(pki.Spec{Name: "root"}))
	under := func(alter func(*x509.Certificate)) sign.SealKey { return sealKey(authority(root, alter), pki.Spec{}) }
	followedBy := func(key sign.SealKey, cert *x509.Certificate) sign.SealKey {
		key.Chain = append(key.Chain, cert)
		return key
	}
	selfSigned := pki.Must(pkitest.SelfSigned(pki.Spec{Name: "signing.example"}))
	wrong := under(nil)
	wrong.Signer = miswired(wrong.Signer)
	for name, c := range map[string]struct {
		key    sign.SealKey
		code   trust.Code
		advice string
	}{
		"step-ca's intermediate": {under(asStepCA), trust.ChainKeyUsage, "step-ca"},
		"the same, and its root": {followedBy(under(asStepCA), root.Cert), trust.ChainKeyUsage, "as their root"},
		"the same, not yet begun": {
			sealKey(authority(root, asStepCA), pki.Spec{NotBefore: time.Now().Add(time.Hour)}),
			trust.ChainKeyUsage, "digitalSignature",
		},
		"a name that the intermediate may not certify": {
			under(func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"other.example"} }),
			trust.ChainUntrusted, "signing.example",
		},
		"an intermediate that has not begun": {
			under(func(c *x509.Certificate) { c.NotBefore = time.Now().Add(time.Hour) }), trust.ChainExpired, "clock",
		},
		"another authority's intermediate": {
			followedBy(sealKey(root, pki.Spec{}), authority(root, nil).Cert), trust.ChainUntrusted, "issued by the next",
		},
		"a self-signed leaf": {
			sign.SealKey{Signer: selfSigned.Key, Chain: selfSigned.Chain}, trust.ChainUntrusted, "keys init",
		},
		"a service that signs with another key": {wrong, trust.SignatureInvalid, "key service"},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVendor(t)
			signer := pki.Must(sign.NewSigner(v.card, v.config))
			v.config.Keys.Seal = append(v.config.Keys.Seal, c.key)
			_, atStart := sign.NewSigner(v.card, v.config)
			for _, err := range []error{atStart, signer.SetKeys(v.config.Keys)} {
				if !errors.Is(err, c.code) || !strings.Contains(err.Error(), c.advice) ||
					!strings.Contains(err.Error(), "seal key 2") {
					t.Errorf("got %v, want %s and %q", err, c.code, c.advice)
				}
			}
			if keys := declared(t, signer).Keys; len(keys) != 1 {
				t.Errorf("after the refusal the card declares %d keys", len(keys))
			}
		})
	}
}

func TestEachCardKeyMustSignACardThatIsAdmitted(t *testing.T) {
	for _, keyType := range []pki.KeyType{pki.ES256, pki.RS256} {
		v := newVendor(t)
		v.config.Keys.Card = append(v.config.Keys.Card, miswired(pki.Must(pki.NewKey(keyType))))
		if _, err := sign.NewSigner(v.card, v.config); err == nil || !strings.Contains(err.Error(), "card key 2") {
			t.Errorf("%s: got %v", keyType, err)
		}
	}
}

func TestTheWaysOutOfARefusedIntermediateWork(t *testing.T) {
	root := pki.Must(pki.NewRoot(pki.Spec{Name: "root", Alter: asStepCA}))
	middle := authority(root, asStepCA)
	refused, reissued := sealKey(middle, pki.Spec{}), sealKey(authority(root, nil), pki.Spec{})
	reissued.Chain = append(reissued.Chain, root.Cert)
	leafOnly := sign.SealKey{Signer: refused.Signer, Chain: refused.Chain[:1]}
	expired := sealKey(root, pki.Spec{NotBefore: time.Now().AddDate(-2, 0, 0), KeyType: pki.RS256})
	expired.Signer = keyService{expired.Signer, func([]byte, crypto.SignerOpts) ([]byte, error) {
		return nil, errors.New("this key is disabled")
	}}
	for name, c := range map[string]struct {
		root *x509.Certificate
		keys []sign.SealKey
	}{
		"clients take it as their root": {middle.Cert, []sign.SealKey{leafOnly}},
		"a newer key takes over":        {root.Cert, []sign.SealKey{expired, refused, reissued}},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVendor(t)
			v.root, v.config.Keys.Seal = c.root, c.keys
			caller := v.start(wiretest.Echo(nil)).dial(jsonrpc)
			caller.Verified(caller.Do(wire.Send, "echo"))
		})
	}
}

func TestAnRSAKeySignsWithThePaddingThatItCan(t *testing.T) {
	root := pki.Must(pki.NewRoot(pki.Spec{Name: "root"}))
	seal := sealKey(root, pki.Spec{KeyType: pki.RS256})
	key := seal.Signer.(*rsa.PrivateKey)
	pss := &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash, Hash: crypto.SHA256}
	calls := 0
	for name, c := range map[string]struct {
		alg  string
		sign func([]byte, crypto.SignerOpts) ([]byte, error)
	}{
		"it ignores what is asked": {"PS256", func(digest []byte, _ crypto.SignerOpts) ([]byte, error) {
			return key.Sign(rand.Reader, digest, pss)
		}},
		"it refuses anything else": {"PS256", func(digest []byte, options crypto.SignerOpts) ([]byte, error) {
			if asked, _ := options.(*rsa.PSSOptions); asked == nil || *asked != *pss {
				return nil, errors.New("unsupported padding")
			}
			return key.Sign(rand.Reader, digest, pss)
		}},
		"it does both, but fails once": {"RS256", func(digest []byte, options crypto.SignerOpts) ([]byte, error) {
			if calls++; calls == 1 {
				return nil, errors.New("throttled")
			}
			return key.Sign(rand.Reader, digest, options)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			v, service := newVendor(t), keyService{key, c.sign}
			v.root = root.Cert
			v.config.Keys.Card = []crypto.Signer{service}
			v.config.Keys.Seal = []sign.SealKey{{Signer: service, Chain: seal.Chain}}
			caller := v.start(wiretest.Echo(nil)).dial(jsonrpc)
			caller.Verified(caller.Do(wire.Send, "echo"))
			if alg := pki.Must(trust.ParseCardKeys(pki.Must(v.config.Keys.JWKS())))[0].Algorithm; alg != c.alg {
				t.Errorf("the key is published for %s", alg)
			}

			// RFC 7518 fixes the salt's length, and other verifiers hold a signer to it.
			var card a2a.AgentCard
			var value map[string]any
			served := pki.Must(v.Card())
			wiretest.Check(t, errors.Join(json.Unmarshal(served, &card), json.Unmarshal(served, &value)))
			sum, signed := crypto.SHA256.New(), card.Signatures[0]
			raw := pki.Must(forms.Payloads(value))[0].Bytes
			sum.Write([]byte(signed.Protected + "." + base64.RawURLEncoding.EncodeToString(raw)))
			signature := pki.Must(base64.RawURLEncoding.DecodeString(signed.Signature))
			err := rsa.VerifyPSS(&key.PublicKey, crypto.SHA256, sum.Sum(nil), signature, pss)
			if (err == nil) != (c.alg == "PS256") {
				t.Errorf("as PS256, the card's signature gave %v", err)
			}
		})
	}
}
